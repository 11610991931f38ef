"""The self-transport plan of a set of points, under either penalty."""

import numpy as np

from cytoprop.settings import Penalty
from cytoprop.solver.self_transport.entropic import solve_entropic
from cytoprop.solver.self_transport.epsilon import degree_epsilon
from cytoprop.solver.self_transport.plan import SelfPlan
from cytoprop.solver.self_transport.quadratic import solve_quadratic


def self_transport(
    points: np.ndarray, penalty: Penalty, epsilon: float | None = None, tolerance: float = 1e-6
) -> SelfPlan:
    """The optimal plan among two or more `points` (n, d), with row sums within `tolerance` of one.

    Without an `epsilon`, the points should have a mean variance of about one, and the degree rule chooses it.
    """
    solve = solve_quadratic if penalty is Penalty.QUADRATIC else solve_entropic
    return solve(points, degree_epsilon(points, penalty) if epsilon is None else epsilon, tolerance)
