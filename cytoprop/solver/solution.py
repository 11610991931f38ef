"""What evaluating a loss, and minimising it, return."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from cytoprop.solver.losses import TransportLoss


@dataclass(frozen=True)
class Evaluation:
    """A loss at one θ, and the search that led there. `gap` is a proven bound on `value` less the minimum.

    `partial_value` lacks the debiased losses' constant, -½ W_λ(ν, ν). Only differences between the entries of
    `gradient` have meaning; for a truncated loss it is the published direction, not the value's derivative.
    The potentials `f` of the source, `g` of the target and `own`, of W_λ(μ_θ, μ_θ), are in units of cost.
    """

    proportions: np.ndarray
    partial_value: float
    gradient: np.ndarray
    f: np.ndarray
    g: np.ndarray
    own: np.ndarray
    constant: Callable[[], float | None] = field(repr=False)
    iterations: int = 0
    converged: bool = False
    gap: float | None = None

    @property
    def value(self) -> float | None:
        """Computed on demand, as the constant costs n² work; None for a target too large for that."""
        constant = self.constant()
        return None if constant is None else self.partial_value + constant

    def after(self, iterations: int, converged: bool, gap: float | None = None) -> "Evaluation":
        return replace(self, iterations=iterations, converged=bool(converged), gap=gap)


@dataclass(frozen=True, eq=False)
class Solution:
    """The weights that minimise a loss, and how the solve went. `seconds` leave out imports and the loss's constant."""

    proportions: np.ndarray
    loss: TransportLoss
    value: float | None
    iterations: int
    converged: bool
    seconds: float
    minimum: Evaluation | None = field(default=None, repr=False)
