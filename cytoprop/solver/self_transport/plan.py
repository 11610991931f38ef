"""What a self-transport solver returns."""

from dataclasses import dataclass

from scipy import sparse


@dataclass(frozen=True)
class SelfPlan:
    """A symmetric plan with an empty diagonal whose rows sum to one."""

    matrix: sparse.csr_array
    epsilon: float
    iterations: int
    converged: bool
