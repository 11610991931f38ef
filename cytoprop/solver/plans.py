"""Transport plans, kept in the compact form that their solver left them in."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cytoprop.solver.kernel import Kernel, Side, log_weights


class Plan(Protocol):
    def matrix(self) -> np.ndarray:
        """The mass that each source point (row) sends to each target point (column)."""

    def mean_destination(self, values: np.ndarray) -> np.ndarray:
        """For each source point, the mean of `values` (a row per target point) over where its mass goes."""

    def mean_origin(self, values: np.ndarray) -> np.ndarray:
        """For each target point, the mean of `values` (a row per source point) over where its mass comes from."""


@dataclass(frozen=True)
class EntropicPlan:
    """P_ij = a_i b_j exp(f_i + g_j - C_ij/λ)."""

    kernel: Kernel
    a: np.ndarray
    b: np.ndarray
    f: np.ndarray
    g: np.ndarray

    def matrix(self) -> np.ndarray:
        return self.a[:, None] * self.kernel.shares(Side.SOURCE, log_weights(self.b) + self.g)

    def mean_destination(self, values: np.ndarray) -> np.ndarray:
        return self.kernel.reduce(Side.SOURCE, log_weights(self.b) + self.g, values)[1]

    def mean_origin(self, values: np.ndarray) -> np.ndarray:
        return self.kernel.reduce(Side.TARGET, log_weights(self.a) + self.f, values)[1]


@dataclass(frozen=True)
class SparsePlan:
    """`masses` flow from `rows` to `columns`. A point with no mass takes its partner of least reduced cost."""

    rows: np.ndarray
    columns: np.ndarray
    masses: np.ndarray
    best_column: np.ndarray
    best_row: np.ndarray

    def matrix(self) -> np.ndarray:
        plan = np.zeros((len(self.best_column), len(self.best_row)))
        plan[self.rows, self.columns] = self.masses
        return plan

    def mean_destination(self, values: np.ndarray) -> np.ndarray:
        return self._means(self.rows, values[self.columns], values[self.best_column])

    def mean_origin(self, values: np.ndarray) -> np.ndarray:
        return self._means(self.columns, values[self.rows], values[self.best_row])

    def _means(self, points: np.ndarray, flow_values: np.ndarray, fallback: np.ndarray) -> np.ndarray:
        sums = np.zeros(fallback.shape)
        np.add.at(sums, points, self.masses[:, None] * flow_values)
        totals = np.bincount(points, self.masses, len(sums))[:, None]
        return np.divide(sums, totals, out=fallback.astype(np.float64), where=totals > 0)
