"""Self-transport with the penalty ε Σ P ln P, by Newton's method on the dense plan P_ij = exp((u_i + u_j - C_ij) / ε).

Sinkhorn's iteration would do, but it needs thousands of steps once a few events exchange mass only with each other.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from cytoprop.solver.self_transport.costs import reduced_cost_blocks
from cytoprop.solver.self_transport.plan import SelfPlan

LOG_DOMAIN_STEPS = 5
MAX_NEWTON_STEPS = 60
MAX_HALVINGS = 60
# The most that one step may change the logarithm of a scaling, which keeps their products finite.
MAX_LOG_CHANGE = 30.0
# Subnormal numbers are slow on some processors.
LOWEST_EXPONENT = -200.0


def solve_entropic(points: np.ndarray, epsilon: float, tolerance: float = 1e-6) -> SelfPlan:
    """The optimal plan among two or more `points` (n, d), with row sums within `tolerance` of one."""
    size = len(points)
    potentials = np.zeros(size)
    for _ in range(LOG_DOMAIN_STEPS):
        blocks = reduced_cost_blocks(points, potentials)
        potentials = potentials + np.concatenate([_soft_minimum(block, epsilon) for _, block in blocks]) / 2

    plan = np.empty((size, size))
    steps = 0
    while True:
        for rows, block in reduced_cost_blocks(points, potentials):
            plan[rows] = _exp(-block / epsilon)
        np.fill_diagonal(plan, 0)
        sums = plan.sum(axis=1)
        converged = bool(np.abs(sums - 1).max() < tolerance / 2)
        if converged or steps == MAX_NEWTON_STEPS:
            break
        potentials = potentials + epsilon * _newton_step(plan, sums)
        steps += 1
    plan[plan < tolerance / (2 * size)] = 0
    return SelfPlan(sparse.csr_array(plan), epsilon, steps, converged)


def _exp(exponents: np.ndarray) -> np.ndarray:
    return np.exp(exponents.clip(LOWEST_EXPONENT, -LOWEST_EXPONENT))


def _soft_minimum(block: np.ndarray, epsilon: float) -> np.ndarray:
    lowest = block.min(axis=1)
    return lowest - epsilon * np.log(_exp((lowest[:, None] - block) / epsilon).sum(axis=1))


def _newton_step(plan: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """A change of u / ε that raises the dual, Σ u_i / ε - ½ Σ P_ij."""
    gradient = 1 - sums
    diagonal = sums + 1e-3 * min(1.0, np.abs(gradient).max()) + 1e-9
    hessian = LinearOperator(plan.shape, matvec=lambda vector: diagonal * vector + plan @ vector, dtype=float)
    step, _ = cg(hessian, gradient, rtol=1e-3, maxiter=100, M=sparse.diags_array(1 / diagonal))
    step *= min(1.0, MAX_LOG_CHANGE / np.abs(step).max())
    for _ in range(MAX_HALVINGS):
        growth = np.expm1(step)
        curvature = sums @ (growth - step) + 0.5 * growth @ (plan @ growth)
        if curvature <= (1 - 1e-4) * (gradient @ step):
            break
        step /= 2
    return step
