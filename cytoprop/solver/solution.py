"""What evaluating a loss, and minimising it, return."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.plans import Plan


@dataclass(frozen=True)
class Potentials:
    """Dual variables in units of cost. `own` belongs to W_λ(μ_θ, μ_θ), and is zero unless the loss is debiased."""

    source: np.ndarray
    target: np.ndarray
    own: np.ndarray


@dataclass(frozen=True)
class Evaluation:
    """A loss at one θ.

    `partial_value` lacks the debiased losses' constant, -½ W_λ(ν, ν). Only differences between the entries of
    `gradient` have meaning; for a truncated loss it is the published direction, not the value's derivative.
    `own_plan` couples μ_θ with itself, for the debiased losses.
    """

    proportions: np.ndarray
    partial_value: float
    gradient: np.ndarray
    potentials: Potentials
    plan: Plan
    own_plan: Plan | None
    constant: Callable[[], float | None] = field(repr=False)

    @property
    def value(self) -> float | None:
        """Computed on demand, as the constant costs n² work; None for a target too large for that."""
        constant = self.constant()
        return None if constant is None else self.partial_value + constant


@dataclass(frozen=True)
class Minimum(Evaluation):
    """Where a search for θ ended. `gap`, where known, is a proven bound on how far `value` is above the minimum."""

    iterations: int
    converged: bool
    gap: float | None = None

    @classmethod
    def at(cls, evaluation: Evaluation, iterations: int, converged: bool, gap: float | None = None) -> "Minimum":
        return cls(**vars(evaluation), iterations=iterations, converged=bool(converged), gap=gap)


@dataclass(frozen=True, eq=False)
class Solution:
    """The weights that minimise a loss, and how the solve went. `seconds` leave out imports and the loss's constant."""

    proportions: np.ndarray
    loss: TransportLoss
    value: float | None
    iterations: int
    converged: bool
    seconds: float
    minimum: Minimum | None = field(default=None, repr=False)

    def __getattr__(self, name: str) -> Plan:
        """`plan` and `own_plan`."""
        if name not in ("plan", "own_plan"):
            raise AttributeError(name)
        return getattr(self.minimum, name)
