"""Putting markers on one footing by the source's spread."""

from dataclasses import dataclass

import numpy as np

from cytoprop.panel.draws import rows_by_class

# Under a squared cost, one far outlier would otherwise drive its whole population to zero.
FURTHEST = 1.5
FEWEST_TO_COVER = 10


@dataclass(frozen=True)
class Scaling:
    """Each marker less the source's median, over the source's 1st to 99th percentile range."""

    centre: np.ndarray
    spread: np.ndarray

    @classmethod
    def fit(cls, values: np.ndarray) -> "Scaling":
        # Sorting first is three times as fast as selecting from events in their own order.
        least, low, centre, high, most = np.percentile(np.sort(values.T.copy()), [0, 1, 50, 99, 100], axis=1)
        spread = np.where(high > low, high - low, np.where(most > least, most - least, 1))
        return cls(centre.astype(np.float32), spread.astype(np.float32))

    def covering(self, values: np.ndarray, classes: np.ndarray) -> "Scaling":
        """Widened to reach every class's median, since a rare population can lie wholly beyond the percentiles."""
        groups = (rows for rows in rows_by_class(classes, classes.max() + 1) if len(rows) >= FEWEST_TO_COVER)
        reaches = [np.abs(np.median(values[rows], axis=0) - self.centre) for rows in groups]
        return Scaling(self.centre, np.max([self.spread, *reaches], axis=0).astype(np.float32))

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.clip((values - self.centre) / self.spread, -FURTHEST, FURTHEST)

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        return scaled * self.spread + self.centre
