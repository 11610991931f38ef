"""The fast solver: the method that suits each loss."""

from cytoprop.settings import Loss
from cytoprop.solver.joint import minimise_jointly
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.problem import Problem
from cytoprop.solver.solution import Solution
from cytoprop.solver.truncated import find_fixed_point

TOLERANCE = 1e-4


def minimise(
    problem: Problem, loss: TransportLoss, start: Solution | None = None, tolerance: float = TOLERANCE
) -> Solution:
    """The θ that minimises `loss` or, for a truncated loss, the published algorithm's fixed point.

    `tolerance` bounds the last movements of θ and the plan's misplaced mass; for W0, the relative gap.
    `start` is the solution of a similar problem with the same classes: points may have moved, or changed in number.
    """
    if loss.kind == Loss.EXACT:
        # POT and SciPy take seconds to import.
        from cytoprop.solver.exact import ExactObjective
        from cytoprop.solver.programme import minimise_exactly

        return minimise_exactly(ExactObjective(problem), tolerance)
    solve = find_fixed_point if loss.iterations else minimise_jointly
    return solve(problem, loss, start, tolerance)
