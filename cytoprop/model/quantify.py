"""One target against a reference."""

from dataclasses import dataclass

import numpy as np

from cytoprop.model.reference import Reference
from cytoprop.settings import ModelSettings
from cytoprop.solver.minimise import minimise
from cytoprop.solver.problem import Problem


@dataclass(frozen=True)
class Quantification:
    proportion: np.ndarray
    transport: np.ndarray
    low: np.ndarray
    high: np.ndarray
    flags: tuple[str, ...]
    unexplained: float
    loss_value: float | None
    reg: float
    sinkhorn_iterations: int | None
    solver_iterations: int
    converged: bool
    reference: Reference

    def align(self, values: np.ndarray) -> np.ndarray:
        return values

    def label(self, values: np.ndarray) -> np.ndarray:
        points = self.reference.points
        distances = (points**2).sum(axis=1) - 2 * self.reference.scaling.apply(values) @ points.T
        return self.reference.present[self.reference.classes[distances.argmin(axis=1)]]


def target_rows(event_count: int, settings: ModelSettings) -> np.ndarray:
    return np.sort(np.random.default_rng(settings.seed).choice(event_count, min(event_count, 200_000), replace=False))


def check_memory(reference: Reference, event_count: int) -> None:
    pass


def quantify(reference: Reference, values: np.ndarray, event_count: int) -> Quantification:
    drawn = np.random.default_rng(reference.settings.seed).permutation(len(values))[:2000]
    loss = reference.loss
    solution = minimise(Problem(reference.points, reference.classes, reference.scaling.apply(values[drawn])), loss)
    shares = np.zeros(reference.membership.shape[1])
    shares[reference.present] = solution.proportions
    totals = np.clip(reference.membership @ shares, 0, 1)
    margin = 2 * np.sqrt(totals * (1 - totals) / len(drawn))
    low, high = np.clip(totals - margin, 0, 1), np.clip(totals + margin, 0, 1)
    return Quantification(
        shares, shares, low, high, (), 0.0, solution.value, loss.reg, loss.iterations, solution.iterations,
        solution.converged, reference,
    )  # fmt: skip
