"""Anderson acceleration of a fixed-point iteration on logarithms."""

import numpy as np

LONGEST_LEAP = 3.0  # The iteration is close to linear only over a few units of log.


class Anderson:
    """Extrapolates from the last `memory` steps to the combination with the least weighted residual."""

    def __init__(self, size: int, memory: int, damping: float) -> None:
        self._image_changes = np.empty((memory, size))
        self._residual_changes = np.empty((memory, size))
        self._damping = damping
        self._steps = 0
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def next_point(self, point: np.ndarray, image: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Where to go next, given that one plain step takes `point` to `image`."""
        residual = image - point
        last, self._last = self._last, (image, residual)
        if last is None:
            return image
        slot = self._steps % len(self._image_changes)
        self._image_changes[slot], self._residual_changes[slot] = image - last[0], residual - last[1]
        self._steps += 1

        changes = self._residual_changes[: self._steps]
        weighted = changes * weights
        gram = weighted @ changes.T
        # On a plateau the residual barely changes; damping by its size keeps the fit from chasing that noise.
        gram.flat[:: len(gram) + 1] += 1e-6 * gram.diagonal() + self._damping * (weights @ residual**2) + 1e-30
        mixture = np.linalg.solve(gram, weighted @ residual)
        return image - (mixture @ self._image_changes[: self._steps]).clip(-LONGEST_LEAP, LONGEST_LEAP)
