"""Minimising W_λ or S_λ by iterating on θ and the potentials together.

With θ free, a Sinkhorn iteration need not force each class's mass onto the target: it can take the class's mean
potential out of the potentials and put it into θ. That removes the slowest modes of Sinkhorn's algorithm, those that
move mass between classes, and Anderson acceleration deals with the rest.
"""

import numpy as np

from cytoprop.solver import simplex
from cytoprop.solver.anderson import Anderson
from cytoprop.solver.kernel import Side, log_weights
from cytoprop.solver.sinkhorn import SinkhornObjective
from cytoprop.solver.solution import Solution

MOST_ITERATIONS = 5_000
MEMORY = 10
DAMPING = 1e-3


def minimise_jointly(objective: SinkhornObjective, start: Solution | None, tolerance: float) -> Solution:
    problem = objective.problem
    m = len(problem.source)
    log_shares, log_b = log_weights(problem.shares), log_weights(problem.target_weights)
    state = _starting_state(objective, start)
    anderson = Anderson(len(state), MEMORY, DAMPING)
    settling = simplex.Settling(tolerance)

    iterations, converged = 0, False
    while not converged and iterations < MOST_ITERATIONS:
        iterations += 1
        state[2 * m :] = simplex.normalise(state[2 * m :])
        f, own, logs = state[:m], state[m : 2 * m], state[2 * m :]
        proportions = np.exp(logs)
        a, log_a = problem.source_weights(proportions), logs[problem.classes] + log_shares

        g = objective.kernel.softmin(Side.TARGET, log_a + f)
        new_f = objective.kernel.softmin(Side.SOURCE, log_b + g)
        new_own = own
        if objective.own_kernel is not None:
            new_own = (own + objective.own_kernel.softmin(Side.SOURCE, log_a + own)) / 2
        step = simplex.mirror_step(proportions, problem.class_means(new_f - new_own))

        converged = settling.reached(proportions, step, a @ (np.abs(new_f - f) + np.abs(new_own - own)))
        image = np.concatenate([new_f + step[problem.classes], new_own, simplex.normalise(logs + step)])
        state = anderson.next_point(state, image, np.concatenate([a, a, proportions]))
    return Solution.at(objective.evaluation(simplex.final_proportions(logs), new_f, g, new_own), iterations, converged)


def _starting_state(objective: SinkhornObjective, start: Solution | None) -> np.ndarray:
    """The source potential, the source's own potential and log θ, end to end."""
    problem, loss = objective.problem, objective.loss
    f = own = np.zeros(len(problem.source))
    if start is not None and len(start.potentials.source) == len(f):
        f = start.potentials.source / loss.reg
        own = start.potentials.own / loss.reg if loss.debiased else own
    proportions = problem.equal_proportions() if start is None else start.proportions
    return np.concatenate([f, own, simplex.starting_logs(proportions)])
