"""The leading eigenpairs of a plan, and the partitions that they suggest."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackError, eigsh
from scipy.special import entr

from cytoprop.solver.kmeans import k_means

SHORTLIST = 3
# Gaps are judged relative to the distance from just above one, so that late gaps must be wider than early ones.
GAP_ORIGIN = 1.1
DENSE_BELOW = 400
# Components joined by less mass than this are solved apart: Lanczos can miss an eigenvalue that all but repeats.
NEGLIGIBLE_MASS = 1e-5


@dataclass(frozen=True)
class Spectrum:
    values: np.ndarray  # falling
    vectors: np.ndarray  # (events, eigenvalues)

    @classmethod
    def of(cls, plan: sparse.csr_array, count: int) -> "Spectrum":
        """The `count` leading eigenpairs, found a component at a time since each has the eigenvalue one."""
        size = plan.shape[0]
        _, component = connected_components(plan > NEGLIGIBLE_MASS, directed=False)
        found = []
        for label in np.argsort(-np.bincount(component), kind="stable")[:count]:
            rows = np.flatnonzero(component == label)
            values, vectors = _leading_pairs(plan[rows][:, rows], count)
            found += [(value, rows, vector) for value, vector in zip(values, vectors.T, strict=True)]
        # Rounded, so that among the eigenvalues of one the large components stay first.
        leading = sorted(found, key=lambda pair: -round(pair[0], 5))[:count]
        vectors = np.zeros((size, len(leading)))
        for column, (_, rows, vector) in enumerate(leading):
            vectors[rows, column] = vector
        return cls(np.sort([min(value, 1.0) for value, _, _ in leading])[::-1], vectors)

    def shortlist(self, most: int) -> list[int]:
        """The numbers of clusters, up to `most`, after which the eigenvalues drop furthest; the best first."""
        distances = GAP_ORIGIN - self.values[: most + 1]
        return (np.argsort(-distances[1:] / distances[:-1], kind="stable")[:SHORTLIST] + 1).tolist()

    def cut(self, clusters: int, rng: np.random.Generator) -> np.ndarray:
        """Labels from k-means on the directions of the events in the first `clusters` eigenvectors."""
        if clusters == 1:
            return np.zeros(len(self.vectors), int)
        embedding = self.vectors[:, :clusters]
        directions = embedding / np.maximum(np.linalg.norm(embedding, axis=1, keepdims=True), 1e-12)
        return k_means(directions, clusters, rng, starts=5)


def _leading_pairs(block: sparse.csr_array, count: int) -> tuple[np.ndarray, np.ndarray]:
    size = block.shape[0]
    if size >= DENSE_BELOW and block.nnz < size**2 / 3:
        # Lanczos stalls on the crowded spectrum of a plan with very few partners per event, and breaks down on ties.
        with suppress(ArpackError):
            return eigsh(block, count, which="LA", tol=1e-6, maxiter=100, v0=np.random.default_rng(0).random(size))
    # All pairs, by divide and conquer: LAPACK's routines for a subset fail on the repeated eigenvalues of tied events.
    values, vectors = np.linalg.eigh(block.toarray())
    return values[-count:], vectors[:, -count:]


def information_criterion(points: np.ndarray, labels: np.ndarray) -> float:
    """The lower BIC of the labelled points as round Gaussians of one size, and as Gaussians of any shape."""
    events, markers = points.shape
    sizes = np.bincount(labels)
    groups = (points[labels == label] for label in range(len(sizes)))
    scatters = [len(group) * np.atleast_2d(np.cov(group.T, bias=True)) for group in groups]
    variance = max(sum(map(np.trace, scatters)) / points.size, 1e-12)
    round_fit = points.size * (np.log(variance) + 1)
    shaped_fit = len(sizes) * markers * (markers + 1) / 2 * np.log(events)
    for size, scatter in zip(sizes, scatters, strict=True):
        covariance = (scatter + variance * np.eye(markers)) / (size + 1)
        shaped_fit += size * np.linalg.slogdet(covariance)[1] + np.trace(np.linalg.solve(covariance, scatter))
    shared = 2 * events * entr(sizes / events).sum() + len(sizes) * (markers + 1) * np.log(events)
    return float(shared + min(round_fit, shaped_fit))
