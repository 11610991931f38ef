"""What a sweep measures."""

from dataclasses import dataclass

import numpy as np

from cytoprop.solver.losses import TransportLoss


@dataclass(frozen=True)
class Trial:
    """`seconds` is the solver's CPU time."""

    squared_error: float
    seconds: float
    solver_iterations: int
    converged: bool


@dataclass(frozen=True)
class Series:
    """One loss at one λ, with a trial for each repeat."""

    loss: TransportLoss
    trials: tuple[Trial, ...]

    @property
    def errors(self) -> np.ndarray:
        return np.array([trial.squared_error for trial in self.trials])

    @property
    def mean_seconds(self) -> float:
        return float(np.mean([trial.seconds for trial in self.trials]))
