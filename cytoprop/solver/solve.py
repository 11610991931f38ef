"""The one entry point: the published algorithm, or the fast method that suits each loss."""

import time
from dataclasses import replace
from importlib import import_module

import numpy as np

from cytoprop.settings import Descent, Loss
from cytoprop.solver.descent import descend
from cytoprop.solver.joint import minimise_jointly
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.newton import newton
from cytoprop.solver.problem import Problem
from cytoprop.solver.sinkhorn import SinkhornObjective
from cytoprop.solver.solution import Evaluation, Solution
from cytoprop.solver.truncated import find_fixed_point

# Past these shares of the points' variance, λ blurs the classes together and a loss is flat enough to repay Newton's
# method, which costs less on a truncated loss.
FLAT_REG = 0.7
FLAT_TRUNCATED_REG = 0.2
MOST_NEWTON_CLASSES = 300  # Each of its steps costs K³.


def solve(
    problem: Problem, loss: TransportLoss, tolerance: float = 1e-4, descent: Descent | None = None, damped: bool = False
) -> Solution:
    """The θ that minimises `loss` or, for a truncated loss, the published algorithm's fixed point.

    `tolerance` bounds the last movements of θ and the plan's misplaced mass; for W0, the relative gap.
    With `descent`, the published algorithm runs instead, and does not heed it.
    """
    if loss.kind == Loss.EXACT:
        import_module("cytoprop.solver.programme")  # POT and SciPy take seconds to import.
    start = time.perf_counter()
    found = descend(problem, loss, descent, damped) if descent else _minimise(problem, loss, tolerance)
    seconds = time.perf_counter() - start
    return Solution(found.proportions, loss, found.value, found.iterations, found.converged, seconds, found)


def _minimise(problem: Problem, loss: TransportLoss, tolerance: float) -> Evaluation:
    if loss.kind == Loss.EXACT:
        from cytoprop.solver.exact import ExactObjective
        from cytoprop.solver.programme import minimise_exactly

        return minimise_exactly(ExactObjective(problem), tolerance)
    proportions = problem.equal_proportions()
    few_classes = problem.class_count <= MOST_NEWTON_CLASSES
    variance = np.vstack([problem.source, problem.target]).var(axis=0).sum()
    if few_classes and loss.reg > (FLAT_TRUNCATED_REG if loss.iterations else FLAT_REG) * variance:
        return newton(SinkhornObjective(problem, loss, np.float64), proportions, tolerance)
    if not loss.iterations:
        return minimise_jointly(problem, loss, tolerance)

    solution = find_fixed_point(SinkhornObjective(problem, loss, np.float32), proportions, tolerance)
    if solution.converged or not few_classes:
        return solution
    # Classes that overlap make a loss flat at any λ.
    proportions, spent = solution.proportions, solution.iterations
    del solution
    solution = newton(SinkhornObjective(problem, loss, np.float64), proportions, tolerance)
    return replace(solution, iterations=spent + solution.iterations)
