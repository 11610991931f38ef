"""Self-transport with the penalty (ε/2)|P|², by a semismooth Newton method on the pairs likely to carry mass.

The plan is P_ij = max(u_i + u_j - C_ij, 0) / ε, where u maximises the concave dual
F(u) = ε Σ u_i - ½ Σ_{i<j} max(u_i + u_j - C_ij, 0)².
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from cytoprop.solver.self_transport.costs import reduced_cost_blocks, smallest
from cytoprop.solver.self_transport.plan import SelfPlan

MAX_SCANS = 30
MAX_NEWTON_STEPS = 100
MAX_HALVINGS = 60
# Pairs that miss carrying mass by this share of their row's largest slack are kept in view.
CANDIDATE_MARGIN = 0.25


@dataclass(frozen=True)
class Pairs:
    """Pairs of events, first < second, and their costs."""

    first: np.ndarray
    second: np.ndarray
    costs: np.ndarray

    def slack(self, potentials: np.ndarray) -> np.ndarray:
        return potentials[self.first] + potentials[self.second] - self.costs

    def row_sums(self, amounts: np.ndarray, size: int) -> np.ndarray:
        return np.bincount(self.first, amounts, size) + np.bincount(self.second, amounts, size)

    def symmetric(self, amounts: np.ndarray, size: int) -> sparse.csr_array:
        used = amounts > 0
        upper = sparse.csr_array((amounts[used], (self.first[used], self.second[used])), shape=(size, size))
        return upper + upper.T


def solve_quadratic(points: np.ndarray, epsilon: float, tolerance: float = 1e-6) -> SelfPlan:
    """The optimal plan among two or more `points` (n, d), with row sums within `tolerance` of one."""
    size = len(points)
    potentials = np.zeros(size)
    for _ in range(3):
        potentials += _row_corrections(points, potentials, epsilon) / 2

    # A ring through all events keeps the problem on the candidates feasible.
    ring = np.arange(size)
    known = _pair_keys(ring, np.roll(ring, 1), size)
    steps = 0
    for _ in range(MAX_SCANS):
        # By sorting, since np.union1d hashes, which is several times slower.
        known = np.sort(np.append(known, _scan(points, potentials)))
        known = known[np.diff(known, prepend=-1) > 0]
        pairs = _pairs(points, known)
        plan = np.maximum(pairs.slack(potentials), 0) / epsilon
        error = np.abs(pairs.row_sums(plan, size) - 1).max()
        if error < tolerance:
            break
        potentials, taken = _newton(pairs, potentials, epsilon, tolerance)
        steps += taken
    return SelfPlan(pairs.symmetric(plan, size), epsilon, steps, bool(error < tolerance))


def _row_corrections(points: np.ndarray, potentials: np.ndarray, epsilon: float) -> np.ndarray:
    """What each potential must gain, the others held still, for its row to sum to one."""
    corrections = np.empty(len(points))
    others = len(points) - 1
    count = min(128, others)
    for rows, block in reduced_cost_blocks(points, potentials):
        while True:
            lowest = smallest(block, count)
            level = ((epsilon + lowest.cumsum(axis=1)) / np.arange(1, count + 1)).min(axis=1)
            if count == others or (level <= lowest[:, -1]).all():
                break
            count = min(4 * count, others)
        corrections[rows] = level
    return corrections


def _pair_keys(one: np.ndarray, other: np.ndarray, size: int) -> np.ndarray:
    return np.minimum(one, other) * size + np.maximum(one, other)


def _scan(points: np.ndarray, potentials: np.ndarray) -> np.ndarray:
    """Keys of all pairs that carry mass or nearly do, and of each row's best pair."""
    size = len(points)
    found = []
    for rows, block in reduced_cost_blocks(points, potentials):
        best = block.min(axis=1, keepdims=True)
        row, column = np.divmod(np.flatnonzero(block <= np.maximum(best, -CANDIDATE_MARGIN * best)), size)
        found.append(_pair_keys(row + rows.start, column, size))
    return np.concatenate(found)


def _pairs(points: np.ndarray, keys: np.ndarray) -> Pairs:
    first, second = np.divmod(keys, len(points))
    costs = np.zeros(len(keys))
    for marker in np.ascontiguousarray(points.T):
        costs += (marker[first] - marker[second]) ** 2
    return Pairs(first, second, costs / 2)


def _newton(pairs: Pairs, potentials: np.ndarray, epsilon: float, tolerance: float) -> tuple[np.ndarray, int]:
    """Maximise the dual over `pairs` alone. Returns the potentials and the steps taken."""
    size = len(potentials)
    for step in range(MAX_NEWTON_STEPS):
        potentials = _revive_empty_rows(pairs, potentials, epsilon)
        slack = pairs.slack(potentials)
        gradient = epsilon - pairs.row_sums(np.maximum(slack, 0), size)
        error = np.abs(gradient).max() / epsilon
        if error < tolerance:
            return potentials, step
        active = pairs.symmetric((slack > 0).astype(float), size)
        # The ridge matters where the active pairs form a two-sided graph, whose Hessian is singular.
        diagonal = active.sum(axis=1) + 1e-3 * min(1.0, error) + 1e-9
        hessian = active + sparse.diags_array(diagonal)
        direction, _ = cg(hessian, gradient, rtol=1e-3, maxiter=200, M=sparse.diags_array(1 / diagonal))
        change = direction[pairs.first] + direction[pairs.second]
        potentials = potentials + _step_length(slack, change, gradient @ direction) * direction
    return potentials, MAX_NEWTON_STEPS


def _revive_empty_rows(pairs: Pairs, potentials: np.ndarray, epsilon: float) -> np.ndarray:
    """Give mass to the rows that have none, such as far outliers': the dual has no curvature there to guide Newton."""
    potentials = potentials.copy()
    for row in np.flatnonzero(pairs.row_sums(pairs.slack(potentials) > 0, len(potentials)) == 0):
        own = (pairs.first == row) | (pairs.second == row)
        reduced = np.sort(pairs.costs[own] - potentials[pairs.first[own] + pairs.second[own] - row])
        potentials[row] = ((epsilon + reduced.cumsum()) / np.arange(1, len(reduced) + 1)).min()
    return potentials


def _step_length(slack: np.ndarray, change: np.ndarray, slope: float) -> float:
    """Armijo's rule. The gain is the slope's less a sum of squares: a difference of two F would drown in rounding."""
    mass = np.maximum(slack, 0)
    length = 1.0
    for _ in range(MAX_HALVINGS):
        moved = slack + length * change
        curvature = 0.5 * np.sum((np.maximum(moved, 0) - mass) ** 2) - mass @ np.minimum(moved, 0)
        if curvature <= (1 - 1e-4) * length * slope:
            break
        length /= 2
    return length
