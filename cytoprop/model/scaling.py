"""Putting markers on one footing by the source's spread."""

from dataclasses import dataclass

import numpy as np

# Under a squared cost, one far outlier would otherwise drive its whole population to zero.
FURTHEST = 1.5


@dataclass(frozen=True)
class Scaling:
    """Each marker less the source's median, over the source's 1st to 99th percentile range."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Scaling":
        least, low, centre, high, most = np.percentile(values, [0, 1, 50, 99, 100], axis=0)
        spread = np.where(high > low, high - low, np.where(most > least, most - least, 1))
        return cls(centre.astype(np.float32), spread.astype(np.float32))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.clip((values - self.centre) / self.spread, -FURTHEST, FURTHEST)

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        return scaled * self.spread + self.centre
