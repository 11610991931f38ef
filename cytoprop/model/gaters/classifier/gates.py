"""Learning which markers the source's gates use and where they cut, and counting events with them."""

from dataclasses import dataclass

import numpy as np

from cytoprop.model.draws import draw_by_class
from cytoprop.model.gaters.classifier.network import BATCH, CHUNK, Network, train, training_steps, untrained

TRAINING_SEED = 0  # The gates are a function of the source alone, like the labels that they stand for.
SELECTION_SHARE = 0.4  # Of the training steps, spent with every marker before the useless ones go.
LEAST_EFFECT = 0.02  # A marker is kept if scrambling it costs some class this share of its events.
STRONG_SHARE = 0.3  # Or if its weights are this large, against the largest.
CHANCE_EVENTS = 20
PROBE_EVENTS = 6000
EM_STEPS = 30
MOST_PROBABILITIES = 20_000_000
GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class Gates:
    """`network` sees the `used` markers, and is calibrated to the source's class `shares`.

    `importance` is, for every marker, the share of the source's events that change class if it is scrambled.
    """

    network: Network
    used: np.ndarray
    importance: np.ndarray
    shares: np.ndarray

    @property
    def marker_weights(self) -> np.ndarray:
        """Factors on the scaled markers in distances; a gentle root, as rare classes' markers count too."""
        return ((self.importance / self.importance.max()) ** 0.25).astype(np.float32)

    def probabilities(self, points: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
        """(classes, events), for a sample whose classes have `shares`."""
        network = self.network if shares is None else self.network.with_offsets(np.log(shares / self.shares + 1e-12))
        return network.probabilities(points[:, self.used])

    def deal(self, points: np.ndarray, shares: np.ndarray | None = None) -> np.ndarray:
        """A class for each event, dealt out by its probabilities, so that overlapping classes keep their shapes."""
        evenly_spread = (np.arange(len(points)) * GOLDEN_RATIO % 1).astype(np.float32)
        chunks = [slice(start, start + CHUNK) for start in range(0, len(points), CHUNK)]
        below = (self.probabilities(points[at], shares).cumsum(axis=0)[:-1] < evenly_spread[at] for at in chunks)
        return np.concatenate([each.sum(axis=0) for each in below])

    def likeliest_shares(self, probabilities: np.ndarray) -> np.ndarray:
        """The class shares under which these events are likeliest (EM).

        Where gates are sharp this is a plain count. Where labels overlap, a count would lean towards the source.
        """
        shares = self.shares
        for _ in range(EM_STEPS):
            ratios = (shares / self.shares + 1e-9).astype(np.float32)
            shares = ratios * (probabilities @ (1 / (ratios @ probabilities))) / probabilities.shape[1]
        return shares.astype(np.float64)


def learn_gates(points: np.ndarray, classes: np.ndarray, shares: np.ndarray) -> Gates:
    """From scaled points of classes 0 to K - 1, which need not be in the whole source's proportions, `shares`."""
    rng = np.random.default_rng(TRAINING_SEED)
    counts = np.bincount(classes)
    # Rare classes are seen more often than their share, but not so often that they are learnt by heart.
    seen = np.sqrt(shares) / np.sqrt(shares).sum()
    batches = rng.choice(len(classes), (training_steps(len(classes), len(shares)), BATCH), p=(seen / counts)[classes])
    selection = int(SELECTION_SHARE * len(batches))
    network = train(untrained(points.shape[1], len(shares), rng), points, classes, batches[:selection])

    probes = rng.permutation(draw_by_class(classes, np.ceil(PROBE_EVENTS * seen).astype(int), rng))
    used, effects = _choose_markers(network, points[probes], classes[probes])
    network = train(network.keeping(used), np.ascontiguousarray(points[:, used]), classes, batches[selection:])
    network = _calibrated(
        network.with_offsets(np.log(shares / seen)), points[:, used], (shares / counts)[classes], shares
    )
    return Gates(network, used, np.where(used, np.maximum(effects.clip(0) @ shares, 1e-4), 0), shares)


def _choose_markers(network: Network, points: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which markers to keep, and (markers, classes) the share of each class lost when one of them is scrambled."""
    events = np.arange(len(classes))
    own = network.probabilities(points)[classes, events]
    of_other_events = np.roll(points, 1, axis=0)
    # A class of a few events can be told apart by any marker, by chance.
    sizes = np.bincount(classes) + CHANCE_EVENTS

    def losses(scrambled: np.ndarray) -> np.ndarray:
        others = network.probabilities(np.where(scrambled, of_other_events, points))
        return np.bincount(classes, own - others[classes, events]) / sizes

    effects = np.array([losses(marker) for marker in np.eye(points.shape[1], dtype=bool)])
    strengths = np.linalg.norm(network.weights[0], axis=1)
    used = (effects.max(axis=1) >= LEAST_EFFECT) | (strengths >= STRONG_SHARE * strengths.max())
    # Markers that stand in for each other are not missed one by one, but may be all together.
    while not used.all() and losses(~used).max() >= LEAST_EFFECT:
        used[np.argmax(np.where(used, -1, strengths))] = True
    return used, effects


def _calibrated(network: Network, points: np.ndarray, weights: np.ndarray, shares: np.ndarray) -> Network:
    """The network whose count of the source itself is right."""
    stride = max(1, len(points) * len(shares) // MOST_PROBABILITIES)
    probabilities = network.probabilities(points[::stride])
    weights = (weights[::stride] / weights[::stride].sum()).astype(np.float32)
    ratios = np.ones(len(shares), np.float32)
    for _ in range(EM_STEPS):
        counted = probabilities @ (weights / (ratios @ probabilities))
        ratios = np.clip(shares / (counted + 1e-12), 0.1, 10).astype(np.float32)
    return network.with_offsets(np.log(ratios))
