"""Events so far from the rest that they must not shape the clusters."""

import numpy as np

from cytoprop.solver.self_transport.costs import nearest_costs

NEIGHBOURS = 4
# Both are distances, as multiples of the one that nine events in ten stay within.
ISOLATED = 2.5
REMOTE = 5.0
SMALLEST_CLOUD = 20


def isolated(points: np.ndarray) -> np.ndarray:
    """Which points lack close company. They would exchange their mass with each other, and pass for clusters."""
    costs = nearest_costs(points, min(NEIGHBOURS, len(points) - 1))[:, -1]
    return costs > ISOLATED**2 * _usual(costs)


def diffuse_cloud(lonely: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The isolated points that lie together, away from all `others`, if they are enough to be a population."""
    if len(lonely) < SMALLEST_CLOUD:
        return lonely[:0]
    centre = np.median(lonely, axis=0)
    inside = np.linalg.norm(lonely - centre, axis=1) < np.linalg.norm(others - centre, axis=1).min()
    return lonely[inside & (inside.sum() >= SMALLEST_CLOUD)]


def remote(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Which events are so far from their cluster's median that a few of them would decide its variance."""
    squares, own_spread = np.empty((2, len(values)))
    for label in np.unique(labels):
        members = labels == label
        squares[members] = ((values[members] - np.median(values[members], axis=0)) ** 2).sum(axis=1)
        own_spread[members] = np.median(squares[members])
    return squares > REMOTE**2 * np.maximum(_usual(squares), own_spread)


def _usual(squares: np.ndarray) -> float:
    """For markers whose range is about one. Infinite if nearly all events coincide: nothing then says what is far."""
    usual = float(np.quantile(squares, 0.9))
    return usual if usual > 1e-12 else np.inf
