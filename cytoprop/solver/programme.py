"""Minimising W0 as one linear programme in the plan and θ, over a sparse set of routes that grows until it suffices."""

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from cytoprop.errors import SolverError
from cytoprop.settings import Loss
from cytoprop.solver.exact import ExactObjective
from cytoprop.solver.joint import minimise_jointly
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.solution import Evaluation

MOST_ROUNDS = 100
GUESS_REG = 0.0015  # As a share of the median cost.
GUESS_TOLERANCE = 3e-3
ROUTES_PER_POINT = 3


def minimise_exactly(objective: ExactObjective, tolerance: float) -> Evaluation:
    """Stops when the proven gap is at most `tolerance` times the value.

    Any target potential ψ bounds the minimum from below, by ⟨b, ψ⟩ plus the least class mean of its c-transform.
    """
    problem = objective.problem
    routes = _first_routes(objective)
    rounds, converged = 0, False
    while not converged and rounds < MOST_ROUNDS:
        rounds += 1
        best = _solve(objective, *routes.nonzero())
        bound = best.gradient.min() + problem.target_weights @ best.g
        gap = max(best.partial_value - float(bound), 0.0)
        converged = gap <= tolerance * best.partial_value + 1e-7 * objective.unit  # HiGHS's own tolerance.
        if not converged:
            _add_cheapest(routes, objective, best)
    return best.after(rounds, converged, gap)


def _first_routes(objective: ExactObjective) -> np.ndarray:
    """The routes that W_λ favours at a small λ, and an exact plan at its θ, which makes the programme feasible."""
    smooth = TransportLoss(Loss.ENTROPIC, GUESS_REG * objective.unit)
    guess = minimise_jointly(objective.problem, smooth, GUESS_TOLERANCE)
    routes = objective.plan(guess.proportions)[0] > 0
    _add_cheapest(routes, objective, guess)
    return routes


def _add_cheapest(routes: np.ndarray, objective: ExactObjective, at: Evaluation) -> None:
    """Open each point's routes of least reduced cost."""
    reduced = objective.cost - at.f[:, None] / objective.unit
    reduced -= np.where(objective.problem.target_weights > 0, at.g / objective.unit, -np.inf)
    for axis, length in enumerate(reduced.shape):
        count = min(ROUTES_PER_POINT, length)
        cheapest = np.argpartition(reduced, count - 1, axis=axis).take(range(count), axis=axis)
        np.put_along_axis(routes, cheapest, True, axis)


def _solve(objective: ExactObjective, rows: np.ndarray, columns: np.ndarray) -> Evaluation:
    """The best plan and θ over these routes. Masses are scaled to about 1, since HiGHS's tolerances are absolute."""
    problem = objective.problem
    (m, n), flows = objective.cost.shape, np.arange(len(rows))
    entries = np.concatenate([np.ones(2 * len(flows)), -problem.shares])
    equations = np.concatenate([rows, m + columns, np.arange(m)])
    unknowns = np.concatenate([flows, flows, len(flows) + problem.classes])
    result = linprog(
        np.concatenate([objective.cost[rows, columns], np.zeros(problem.class_count)]),
        A_eq=sparse.csc_array((entries, (equations, unknowns))),
        b_eq=np.concatenate([np.zeros(m), n * problem.target_weights]),
        method="highs-ds",
        options={"presolve": False, "simplex_dual_edge_weight_strategy": "devex"},  # Twice as fast as the defaults.
    )
    if result.status != 0:
        raise SolverError(f"Exact transport failed ({result.message}). Choose a regularised loss.")
    masses, proportions = np.split(np.maximum(result.x, 0) / n, [len(flows)])
    cost = float(masses @ objective.cost[rows, columns])
    return objective.evaluation(proportions / proportions.sum(), cost, result.eqlin.marginals[m:])
