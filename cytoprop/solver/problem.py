"""The data of one estimation: labelled source points, and target points."""

import numpy as np
from numpy.typing import ArrayLike

from cytoprop.errors import SolverError


class Problem:
    """Find θ such that the source, with class k weighing θ_k, is closest to the target under the cost |x - y|².

    `source` is (m, d), `target` is (n, d), and `classes` numbers each source point's class from 0 to K - 1, none empty.
    Source weights count only within their class; both kinds default to equal.
    """

    def __init__(
        self,
        source: ArrayLike,
        classes: ArrayLike,
        target: ArrayLike,
        source_weights: ArrayLike | None = None,
        target_weights: ArrayLike | None = None,
    ) -> None:
        self.source = _points(source, "source")
        self.target = _points(target, "target")
        if self.source.shape[1] != self.target.shape[1]:
            raise SolverError(f"The source has {self.source.shape[1]} markers and the target {self.target.shape[1]}.")
        self.classes = np.asarray(classes)
        if self.classes.shape != (len(self.source),) or self.classes.dtype.kind not in "iu" or self.classes.min() < 0:
            raise SolverError("Each source point needs one class, numbered from 0.")
        self.classes = self.classes.astype(np.intp)

        source_weights = _weights(source_weights, len(self.source), "source")
        totals = np.bincount(self.classes, source_weights)
        if not totals.all():
            raise SolverError(f"Class {totals.argmin()} has no source point with any weight.")
        self.class_count = len(totals)
        self.shares = source_weights / totals[self.classes]
        self.target_weights = _weights(target_weights, len(self.target), "target")

    def source_weights(self, proportions: np.ndarray) -> np.ndarray:
        """The weight of each source point in μ_θ."""
        return proportions[self.classes] * self.shares

    def class_means(self, values: np.ndarray) -> np.ndarray:
        """Each class's weighted mean of `values`, which has a number or a row per source point."""
        if values.ndim == 1:
            return np.bincount(self.classes, self.shares * values)
        return np.column_stack([self.class_means(column) for column in values.T])

    def equal_proportions(self) -> np.ndarray:
        return np.full(self.class_count, 1 / self.class_count)


def _points(values: ArrayLike, side: str) -> np.ndarray:
    points = np.array(values, dtype=np.float64)
    if points.ndim != 2 or points.size == 0:
        raise SolverError(f"The {side} needs at least one point and one marker, but has shape {points.shape}.")
    if not np.isfinite(points).all():
        raise SolverError(f"The {side} has values that are not finite.")
    return points


def _weights(values: ArrayLike | None, count: int, side: str) -> np.ndarray:
    weights = np.ones(count) if values is None else np.asarray(values, dtype=np.float64)
    if weights.shape != (count,) or not np.isfinite(weights).all() or weights.min() < 0 or not weights.any():
        raise SolverError(f"The {side} needs one finite, non-negative weight for each point, not all zero.")
    return weights / weights.sum()
