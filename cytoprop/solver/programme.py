"""Minimising W0 as one linear programme in the plan and θ, on a sparse support that grows until it is proven enough."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from cytoprop.errors import SolverError
from cytoprop.settings import Loss
from cytoprop.solver.exact import ExactObjective
from cytoprop.solver.joint import minimise_jointly
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.solution import Solution

MOST_ROUNDS = 50


def minimise_exactly(objective: ExactObjective, tolerance: float) -> Solution:
    """Stops when the proven gap is below `tolerance` times the value."""
    problem = objective.problem
    smooth = TransportLoss(Loss.ENTROPIC, 0.004 * objective.unit)
    guess = minimise_jointly(problem, smooth, None, 1e-2)
    support = objective.evaluate(guess.proportions).plan.matrix() > 0
    potentials = guess.potentials
    rounds, converged = 0, False
    while not converged and rounds < MOST_ROUNDS:
        rounds += 1
        reduced = objective.cost - (potentials.source[:, None] + potentials.target) / objective.unit
        for axis in (0, 1):
            count = min(4, reduced.shape[axis])
            best = np.argpartition(reduced, count - 1, axis=axis).take(range(count), axis=axis)
            np.put_along_axis(support, best, True, axis)
        rows, columns = support.nonzero()
        proportions, masses, g = _solve(objective, rows, columns)
        evaluation = objective.evaluation(proportions, rows, columns, masses, g)
        potentials = evaluation.potentials
        gap = max(evaluation.partial_value - evaluation.gradient.min() - problem.target_weights @ potentials.target, 0)
        converged = gap <= tolerance * evaluation.partial_value + 1e-9 * objective.unit
    return Solution.at(evaluation, rounds, converged, float(gap))


def _solve(objective: ExactObjective, rows: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, ...]:
    problem = objective.problem
    (m, n), flows = objective.cost.shape, np.arange(len(rows))
    constraints = sparse.csc_array(
        (
            np.concatenate([np.ones(2 * len(rows)), -problem.shares]),
            (
                np.concatenate([rows, m + columns, np.arange(m)]),
                np.concatenate([flows, flows, len(rows) + problem.classes]),
            ),
        )
    )
    result = linprog(
        np.concatenate([objective.cost[rows, columns], np.zeros(problem.class_count)]),
        A_eq=constraints,
        b_eq=np.concatenate([np.zeros(m), n * problem.target_weights]),
    )
    if result.status != 0:
        raise SolverError(f"Exact transport failed ({result.message}). Choose a regularised loss.")
    masses, proportions = np.split(np.maximum(result.x, 0) / n, [len(rows)])
    return proportions / proportions.sum(), masses, result.eqlin.marginals[m:]
