"""Minimising W_λ or S_λ by iterating on θ and the potentials together.

With θ free, a Sinkhorn iteration need not force each class's mass onto the target: it can take the class's mean
potential out of the potentials and put it into θ. That removes the slowest modes of Sinkhorn's algorithm, those that
move mass between classes, and Anderson acceleration deals with the rest.
"""

from dataclasses import replace

import numpy as np

from cytoprop.solver import simplex
from cytoprop.solver.anderson import Anderson
from cytoprop.solver.kernel import Side, log_weights
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.problem import Problem
from cytoprop.solver.sinkhorn import SinkhornObjective
from cytoprop.solver.solution import Evaluation

MOST_ITERATIONS = 5_000
PATIENCE = 100
REG_FACTOR = 4.0
MOST_STAGES = 30
MEMORY = 10
DAMPING = 1e-3


def minimise_jointly(problem: Problem, loss: TransportLoss, tolerance: float) -> Evaluation:
    """Iterate at the loss's λ; if that stalls, raise λ until it does not, and lower it again in stages.

    Potentials move by about λ an iteration, so they need a larger one to carry mass to far points.
    """
    potentials, proportions = np.zeros(2 * len(problem.source)), problem.equal_proportions()
    stage, iterations, rising = 0, 0, True
    while True:
        staged = replace(loss, reg=loss.reg * REG_FACTOR**stage)
        patience = PATIENCE * (1 if rising else 3 if stage else 20)
        state = np.concatenate([potentials / staged.reg, simplex.starting_logs(proportions)])
        solution = _iterate(SinkhornObjective(problem, staged, np.float32), state, tolerance, patience)
        iterations += solution.iterations
        rising = rising and not solution.converged and stage < MOST_STAGES
        if stage == 0 and not rising:
            return replace(solution, iterations=iterations)
        stage += 1 if rising else -1
        potentials, proportions = np.append(solution.f, solution.own), solution.proportions
        del solution  # It holds its kernels.


def _iterate(objective: SinkhornObjective, state: np.ndarray, tolerance: float, patience: int) -> Evaluation:
    """`state` is the potential of the source, its own potential and log θ, end to end."""
    problem = objective.problem
    m = len(problem.source)
    log_shares, log_b = log_weights(problem.shares), log_weights(problem.target_weights)
    anderson = Anderson(len(state), MEMORY, DAMPING)
    settling = simplex.Settling(tolerance)

    iterations, converged = 0, False
    while not (converged or settling.stalled(patience) or iterations == MOST_ITERATIONS):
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
        step = simplex.mirror_step(logs, problem.class_means(new_f - new_own))

        converged = settling.reached(proportions, step, a @ (np.abs(new_f - f) + np.abs(new_own - own)))
        image = np.concatenate([new_f + step[problem.classes], new_own, simplex.normalise(logs + step)])
        state = anderson.next_point(state, image, np.concatenate([a, a, proportions]))
    return objective.evaluation(simplex.final_proportions(logs), new_f, g, new_own).after(iterations, converged)
