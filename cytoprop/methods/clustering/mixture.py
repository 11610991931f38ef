"""Gaussian-mixture EM, started from a clustering."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

MAX_STEPS = 200
# The gain in an event's log-likelihood below which EM stops.
TOLERANCE = 1e-3
# Of the pooled variance. Channels that are exactly zero in most events would otherwise collapse a component.
VARIANCE_FLOOR = 1e-3


@dataclass(frozen=True)
class GaussianMixture:
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, memberships: np.ndarray, floor: float) -> "GaussianMixture":
        """From each event's `memberships` (components, events), with `floor` added to every variance."""
        sizes = memberships.sum(axis=1) + 1e-12
        means = memberships @ points / sizes[:, None]
        scatters = [(own * (points - mean).T) @ (points - mean) for own, mean in zip(memberships, means, strict=True)]
        return cls(sizes / sizes.sum(), means, scatters / sizes[:, None, None] + floor * np.eye(points.shape[1]))

    def log_densities(self, points: np.ndarray) -> np.ndarray:
        """Of each weighted component, less a constant: (components, events)."""
        roots = np.linalg.cholesky(self.covariances)
        whitened = ((points - mean) @ root.T for mean, root in zip(self.means, np.linalg.inv(roots), strict=True))
        heights = np.log(self.weights) - np.log(roots.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return heights[:, None] - np.array([np.einsum("ij,ij->i", each, each) for each in whitened]) / 2

    def predict(self, points: np.ndarray) -> np.ndarray:
        return self.log_densities(points).argmax(axis=0)


def fit_mixture(points: np.ndarray, labels: np.ndarray) -> tuple[GaussianMixture, bool]:
    """A full-covariance component for each label, and whether EM converged."""
    memberships = (np.unique(labels)[:, None] == labels).astype(float)
    start = GaussianMixture.of(points, memberships, 0)
    pooled = start.weights @ start.covariances.diagonal(axis1=1, axis2=2).mean(axis=1)
    floor = VARIANCE_FLOOR * pooled + 1e-8 * points.var() or 1.0
    likelihood = -np.inf
    for _ in range(MAX_STEPS):
        mixture = GaussianMixture.of(points, memberships, floor)
        densities = mixture.log_densities(points)
        totals = logsumexp(densities, axis=0)
        if abs(totals.mean() - likelihood) < TOLERANCE:
            return mixture, True
        memberships, likelihood = np.exp((densities - totals).clip(min=-200)), totals.mean()
    return mixture, False
