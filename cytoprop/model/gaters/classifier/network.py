"""The source's gates as a small neural network, which gives any event a probability for each class.

It is as sharp as a gate where the labels are, soft where they overlap, and ten times quicker to apply than a forest.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

HIDDEN_UNITS = (64, 48)
BATCH = 256
STEPS_AT_TEN_CLASSES = 3000
FEWEST_STEPS, MOST_STEPS = 400, 8000
MOST_PASSES = 80  # Over the events; more would only learn them by heart.
LEARNING_RATE = 0.02
WARM_UP_STEPS = 100
INPUT_GAIN = 4  # Brings a range of one to about unit variance.
MARKER_PENALTY = 7e-4  # On each marker's weights as a group, so that a useless marker drops out whole.
WEIGHT_PENALTY = 7e-5
# Weight decay by number of events. Few events need smooth boundaries; many can afford sharp ones.
DECAYS = {1000: 4e-3, 5000: 8e-4, 30_000: 1e-5}
CHUNK = 4096  # Events whose activations fit in the processor's cache.


@dataclass(frozen=True)
class Network:
    weights: tuple[np.ndarray, ...]
    biases: tuple[np.ndarray, ...]

    def logits(self, points: np.ndarray) -> np.ndarray:
        """(classes, events) from scaled (events, markers); reductions over classes are quick in that layout."""
        logits = np.empty((len(self.biases[-1]), len(points)), np.float32)
        for start in range(0, len(points), CHUNK):
            hidden = self._activations(points[start : start + CHUNK])[-1]
            logits[:, start : start + CHUNK] = (hidden @ self.weights[-1] + self.biases[-1]).T
        return logits

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        return softmax(self.logits(points), axis=0)

    def margin_gradients(self, points: np.ndarray, first: int, second: int) -> np.ndarray:
        """For each point, the gradient of the log odds of class `first` against `second`."""
        gradients = self.weights[-1][:, first] - self.weights[-1][:, second]
        for weights, hidden in zip(self.weights[-2::-1], self._activations(points)[:0:-1], strict=True):
            gradients = (gradients * (hidden > 0)) @ weights.T
        return INPUT_GAIN * gradients

    def with_offsets(self, offsets: np.ndarray) -> "Network":
        return replace(self, biases=(*self.biases[:-1], (self.biases[-1] + offsets).astype(np.float32)))

    def keeping(self, markers: np.ndarray) -> "Network":
        """The network that sees only `markers`, with the others at the source's median."""
        return replace(self, weights=(self.weights[0][markers], *self.weights[1:]))

    def _activations(self, points: np.ndarray) -> list[np.ndarray]:
        layers = [np.multiply(points, INPUT_GAIN, dtype=np.float32)]
        for weights, biases in zip(self.weights[:-1], self.biases[:-1], strict=True):
            hidden = layers[-1] @ weights
            hidden += biases
            layers.append(np.maximum(hidden, 0, out=hidden))
        return layers


def softmax(scores: np.ndarray, axis: int) -> np.ndarray:
    # The floor keeps denormal numbers, which are slow, out of later products.
    shares = np.exp(np.maximum(scores - scores.max(axis=axis, keepdims=True), -40))
    shares /= shares.sum(axis=axis, keepdims=True)
    return shares


def untrained(markers: int, class_count: int, rng: np.random.Generator) -> Network:
    shapes = list(pairwise((markers, *HIDDEN_UNITS, class_count)))
    return Network(
        tuple(rng.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32) for inputs, outputs in shapes),
        tuple(np.zeros(outputs, np.float32) for _, outputs in shapes),
    )


def training_steps(events: int, class_count: int) -> int:
    wanted = STEPS_AT_TEN_CLASSES * max(1, class_count / 10) ** 0.5
    return int(np.clip(min(wanted, MOST_PASSES * events / BATCH), FEWEST_STEPS, MOST_STEPS))


def train(start: Network, points: np.ndarray, classes: np.ndarray, batches: np.ndarray) -> Network:
    """Minimise cross-entropy and the penalties by Adam, with a step for each row of event numbers in `batches`."""
    parameters = np.concatenate([part.ravel() for part in (*start.weights, *start.biases)])
    gradient, mean, square = np.zeros((3, len(parameters)), np.float32)
    network, slopes = _viewed(parameters, start), _viewed(gradient, start)
    decay = float(np.exp(np.interp(np.log(len(points)), np.log([*DECAYS]), np.log([*DECAYS.values()]))))
    for step, rows in enumerate(batches, 1):
        _backpropagate(network, points[rows], classes[rows], slopes)
        gradient += decay * parameters
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient * gradient - square)
        rate = LEARNING_RATE * min(step / WARM_UP_STEPS, 1 - step / len(batches))
        parameters -= rate * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-7)
        if step % 50 == 0:
            # Dead units decay into denormal numbers.
            for numbers in (parameters, mean):
                numbers[np.abs(numbers) < 1e-12] = 0
            np.maximum(square, 1e-24, out=square)
    return network


def _backpropagate(network: Network, points: np.ndarray, classes: np.ndarray, slopes: Network) -> None:
    layers = network._activations(points)
    scores = network.weights[-1].T @ layers[-1].T + network.biases[-1][:, None]
    errors = softmax(scores, axis=0).T
    errors[np.arange(len(classes)), classes] -= 1
    errors /= len(classes)
    ones = np.ones(len(classes), np.float32)
    for depth in reversed(range(len(layers))):
        np.matmul(layers[depth].T, errors, out=slopes.weights[depth])
        np.matmul(ones, errors, out=slopes.biases[depth])
        if depth:
            errors = errors @ network.weights[depth].T
            errors *= layers[depth] > 0
    first = network.weights[0]
    norms = np.sqrt((first * first).sum(axis=1, keepdims=True)) + 1e-6
    slopes.weights[0][:] += MARKER_PENALTY * first / norms + WEIGHT_PENALTY * np.sign(first)


def _viewed(numbers: np.ndarray, like: Network) -> Network:
    parts = (*like.weights, *like.biases)
    pieces = np.split(numbers, np.cumsum([part.size for part in parts])[:-1])
    views = tuple(piece.reshape(part.shape) for piece, part in zip(pieces, parts, strict=True))
    return Network(views[: len(like.weights)], views[len(like.weights) :])
