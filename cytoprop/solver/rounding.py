"""Proportions as whole numbers of events."""

import numpy as np
from numpy.typing import ArrayLike


def apportion(proportions: ArrayLike, events: int) -> np.ndarray:
    """Whole counts that sum to `events`, by largest remainder. The proportions need not sum to one."""
    weights = np.asarray(proportions, dtype=float)
    weights = weights / weights.max()
    shares = events * weights / weights.sum()
    counts = np.floor(shares).astype(int)
    counts[np.argsort(counts - shares, kind="stable")[: events - counts.sum()]] += 1
    return counts
