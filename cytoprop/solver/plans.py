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


@dataclass(frozen=True)
class EntropicPlan:
    """P_ij = a_i b_j exp(f_i + g_j - C_ij/λ), where f makes each row sum to a_i."""

    kernel: Kernel
    a: np.ndarray
    b: np.ndarray
    g: np.ndarray

    def matrix(self) -> np.ndarray:
        return self.a[:, None] * self.kernel.shares(Side.SOURCE, log_weights(self.b) + self.g)

    def mean_destination(self, values: np.ndarray) -> np.ndarray:
        return self.kernel.reduce(Side.SOURCE, log_weights(self.b) + self.g, values)[1]


@dataclass(frozen=True)
class SparsePlan:
    """`masses` flow from `rows` to `columns`. A row with no mass takes its column of least reduced cost."""

    rows: np.ndarray
    columns: np.ndarray
    masses: np.ndarray
    best_column: np.ndarray
    column_count: int

    def matrix(self) -> np.ndarray:
        plan = np.zeros((len(self.best_column), self.column_count))
        plan[self.rows, self.columns] = self.masses
        return plan

    def mean_destination(self, values: np.ndarray) -> np.ndarray:
        means = values[self.best_column].astype(np.float64)
        sums = np.zeros_like(means)
        np.add.at(sums, self.rows, self.masses[:, None] * values[self.columns])
        totals = np.bincount(self.rows, self.masses, len(sums))[:, None]
        return np.divide(sums, totals, out=means, where=totals > 0)
