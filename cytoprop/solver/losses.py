"""The five losses, and the rules that choose their λ and ℓ."""

import math
from dataclasses import dataclass
from typing import Literal

from cytoprop.errors import SolverError
from cytoprop.settings import Loss

DEBIASED = frozenset({Loss.DIVERGENCE, Loss.TRUNCATED_DIVERGENCE})
TRUNCATED = frozenset({Loss.TRUNCATED, Loss.TRUNCATED_DIVERGENCE})
FEWEST_THEORY_MARKERS = 4
MOST_TRUNCATED_ITERATIONS = 20_000

# Costs add up over markers, so λ does too. The debiased losses bear more blur; the truncated ones need some.
AUTO_REG_PER_MARKER = {
    Loss.DIVERGENCE: 0.0015,
    Loss.ENTROPIC: 0.001,
    Loss.TRUNCATED: 0.003,
    Loss.TRUNCATED_DIVERGENCE: 0.003,
}


@dataclass(frozen=True)
class TransportLoss:
    """A loss with its λ (`reg`) and ℓ (`iterations`), under the cost C_ij = |x_i - y_j|².

    W0 is the least ⟨C, P⟩ over plans with marginals a and b; W_λ adds λ KL(P ‖ a⊗b); and
    S_λ(μ, ν) = W_λ(μ, ν) - ½ W_λ(μ, μ) - ½ W_λ(ν, ν). The truncated losses stop each term after ℓ Sinkhorn
    iterations from zero. A setting that the loss does not use becomes 0 (λ) or None (ℓ).
    """

    kind: Loss
    reg: float = 0.0
    iterations: int | None = None

    def __post_init__(self) -> None:
        if self.kind == Loss.EXACT:
            object.__setattr__(self, "reg", 0.0)
        elif not 0 < self.reg < math.inf:
            raise SolverError(f"The {self.kind} loss needs a positive, finite λ, not {self.reg}.")
        if self.kind not in TRUNCATED:
            object.__setattr__(self, "iterations", None)
        elif self.iterations is None or not 1 <= self.iterations <= MOST_TRUNCATED_ITERATIONS:
            raise SolverError(
                f"The {self.kind} loss takes 1 to {MOST_TRUNCATED_ITERATIONS:,} Sinkhorn iterations, not "
                f"{self.iterations}. For more, choose a loss that is not truncated."
            )

    @property
    def debiased(self) -> bool:
        return self.kind in DEBIASED


def choose_loss(
    kind: Loss,
    reg: float | Literal["auto", "theory"],
    iterations: int | Literal["theory"],
    markers: int,
    smallest: int,
    spread: float = 1.0,
) -> TransportLoss:
    """Turn `auto` and `theory` into numbers.

    `smallest` is the least of the class sizes and the target's size, after subsampling. `spread` is the root mean
    square of the markers' ranges (1st to 99th percentile); only `auto` heeds it.
    """
    if reg == "auto":
        reg = AUTO_REG_PER_MARKER.get(kind, 0.0) * markers * spread**2
    elif reg == "theory":
        reg = theory_reg(kind, markers, smallest)
    if iterations == "theory":
        iterations = theory_iterations(kind, markers, smallest)
    return TransportLoss(kind, reg, iterations)


def theory_reg(kind: Loss, markers: int, smallest: int) -> float:
    """λ = n^(-2/d) for W and n^(-1/d) for S."""
    return smallest ** (-(1 if kind in DEBIASED else 2) / max(markers, FEWEST_THEORY_MARKERS))


def theory_iterations(kind: Loss, markers: int, smallest: int) -> int:
    """ℓ = ⌈n^(4/d)⌉ for W and ⌈n^(3/d)⌉ for S."""
    power = smallest ** ((3 if kind in DEBIASED else 4) / max(markers, FEWEST_THEORY_MARKERS))
    return math.ceil(round(power, 9))  # A whole power must not be pushed up by its rounding error.


def theory_note(markers: int) -> str | None:
    """What to tell a user who asked for `theory` where the published rules do not reach."""
    if markers > FEWEST_THEORY_MARKERS:
        return None
    return f"The theory's rules are for more than 4 markers; with {markers}, they are applied as if there were 4."
