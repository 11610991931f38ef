"""The published algorithm's fixed point under a truncated loss, in few evaluations."""

import numpy as np

from cytoprop.solver import simplex
from cytoprop.solver.anderson import Anderson
from cytoprop.solver.sinkhorn import SinkhornObjective
from cytoprop.solver.solution import Evaluation

MOST_STEPS = 120
MEMORY = 10
DAMPING = 1e-4


def find_fixed_point(objective: SinkhornObjective, start: np.ndarray, tolerance: float) -> Evaluation:
    """Every evaluation restarts Sinkhorn from zero, as the loss demands; only the steps in θ are accelerated."""
    loss = objective.loss
    # Each Sinkhorn iteration moves a class's potential by at most λ per unit of log θ, and the own term by half that.
    steepest = loss.reg * ((loss.iterations or 0) + loss.debiased / 2)
    logs = simplex.starting_logs(start)
    anderson = Anderson(len(logs), MEMORY, DAMPING)
    settling = simplex.Settling(tolerance)

    steps, converged = 0, False
    while not converged and steps < MOST_STEPS:
        steps += 1
        proportions = np.exp(logs) / np.exp(logs).sum()
        evaluation = objective.evaluate(proportions)
        step = simplex.mirror_step(logs, evaluation.gradient / steepest)
        converged = settling.reached(proportions, step)
        logs = simplex.normalise(anderson.next_point(logs, simplex.normalise(logs + step), proportions))
    return evaluation.after(steps, converged)
