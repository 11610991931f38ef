"""Carrying a partition of the drawn events over to many more, and joining the clusters that no valley separates."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from cytoprop.methods.clustering.density import valley_between

SETTLING_STEPS = 5
# Clusters this many standard deviations apart are distinct without a look at the density.
PLAINLY_APART = 8.0
# In typical ranges. Neighbours that differ by less in every marker would be drawn in one gate.
LEAST_SHIFT = 0.2


@dataclass(frozen=True)
class Boundaries:
    """Linear discriminants: Gaussians of one shared shape, which put a boundary where the density is lowest."""

    means: np.ndarray  # (clusters, markers)
    weights: np.ndarray  # (clusters, markers): the means times the inverse covariance
    offsets: np.ndarray

    @classmethod
    def fit(cls, points: np.ndarray, labels: np.ndarray) -> "Boundaries":
        sizes = np.bincount(labels)
        members = sparse.csc_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
        means = members @ points / sizes[:, None]
        covariance = (points.T @ points - (means.T * sizes) @ means) / len(points)
        weights = np.linalg.solve(_shrunk(covariance, 1e-3 + len(covariance) / len(points)), means.T).T
        return cls(means, weights, np.log(sizes) - 0.5 * (means * weights).sum(axis=1))

    def predict(self, points: np.ndarray) -> np.ndarray:
        return (points @ self.weights.T + self.offsets).argmax(axis=1)

    def pairs_by_distance(self) -> list[tuple[float, int, int]]:
        """Every two clusters after their Mahalanobis distance, the closest first."""
        products = self.means @ self.weights.T
        lengths = products.diagonal()
        distances = np.sqrt(np.maximum(lengths[:, None] + lengths - 2 * products, 0))
        return sorted((distances[one, other], one, other) for other in range(len(lengths)) for one in range(other))


def settle(points: np.ndarray, start: Boundaries, clusters: int | None, most: int) -> Boundaries:
    """Boundaries fitted to `points`, and joined until a valley separates every two.

    Given `clusters`, joining stops there, or goes on to it. Otherwise it goes on to `most`, unless all are far apart.
    """
    boundaries = start
    while True:
        boundaries, labels = refit(points, boundaries, least=min(clusters or 1, len(boundaries.means)))
        count, pairs = len(boundaries.means), boundaries.pairs_by_distance()
        if count <= (clusters or 1):
            return boundaries
        groups = [points[labels == label] for label in range(count)]
        near = [pair for pair in pairs if pair[0] < PLAINLY_APART]
        pair = next(((one, other) for _, one, other in near if not _separated(groups[one], groups[other])), None)
        if pair is None and not (clusters or (near and count > most)):
            return boundaries
        pair = pair or _cheapest_pair(pairs if clusters else near, np.bincount(labels, minlength=count))
        boundaries = Boundaries.fit(points, renumbered(np.where(labels == pair[1], pair[0], labels)))


def _cheapest_pair(pairs: list[tuple[float, int, int]], sizes: np.ndarray) -> tuple[int, int]:
    """Ward's rule. By distance alone, two main populations would be joined to spare a distant speck."""
    costs = [distance**2 * sizes[one] * sizes[other] / (sizes[one] + sizes[other]) for distance, one, other in pairs]
    return pairs[int(np.argmin(costs))][1:]


def refit(points: np.ndarray, boundaries: Boundaries, least: int) -> tuple[Boundaries, np.ndarray]:
    """Label and fit in turn. A cluster that loses all its events goes, unless fewer than `least` would be left."""
    labels = boundaries.predict(points)
    steps = 0
    while steps < SETTLING_STEPS or not np.bincount(labels, minlength=len(boundaries.means)).all():
        refitted = Boundaries.fit(points, renumbered(labels))
        relabelled = refitted.predict(points)
        if np.count_nonzero(np.bincount(relabelled)) < least:
            break
        boundaries, labels, steps = refitted, relabelled, steps + 1
    return boundaries, labels


def renumbered(labels: np.ndarray) -> np.ndarray:
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def discriminant(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Both groups along the direction that best tells them apart."""
    covariance = np.atleast_2d(np.cov(one.T, bias=True) + np.cov(other.T, bias=True))
    shrinkage = 0.05 + len(covariance) / (len(one) + len(other))
    direction = np.linalg.solve(_shrunk(covariance, shrinkage), other.mean(axis=0) - one.mean(axis=0))
    return one @ direction, other @ direction


def _separated(one: np.ndarray, other: np.ndarray) -> bool:
    if not (len(one) and len(other)) or np.abs(one.mean(axis=0) - other.mean(axis=0)).max() < LEAST_SHIFT:
        return False
    return valley_between(*discriminant(one, other), one.shape[1])


def _shrunk(covariance: np.ndarray, share: float) -> np.ndarray:
    """The floor is for clusters of identical events, among points whose range is about one."""
    return covariance + (share * covariance.diagonal().mean() + 1e-8) * np.eye(len(covariance))
