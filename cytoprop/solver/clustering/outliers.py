"""Events so far from the rest that they must not shape the clusters."""

import numpy as np

from cytoprop.solver.clustering.costs import nearest_costs

# Fewer drawn events than this are not a population.
SMALLEST_GROUP = 5
# Both are distances, as multiples of the one that nine events in ten stay within.
ISOLATED = 2.5
REMOTE = 5.0


def isolated(points: np.ndarray) -> np.ndarray:
    """Which points lack close company. They would exchange their mass with each other, and pass for clusters."""
    costs = nearest_costs(points, min(SMALLEST_GROUP, len(points)) - 1)[:, -1]
    return _beyond(costs, ISOLATED)


def remote(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which events are so far from their cluster's median that a few of them would decide its variance."""
    medians = np.array([np.median(values[labels == label], axis=0) for label in range(labels.max() + 1)])
    return _beyond(((values - medians[labels]) ** 2).sum(axis=1), REMOTE)


def _beyond(squares: np.ndarray, factor: float) -> np.ndarray:
    usual = np.quantile(squares, 0.9)
    return squares > (factor**2 * usual if usual > 1e-12 * squares.max() else np.inf)
