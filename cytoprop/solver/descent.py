"""The published algorithm: gradient descent on softmax weights with a constant step."""

import numpy as np

from cytoprop.settings import Descent, Loss
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.objective import make_objective
from cytoprop.solver.problem import Problem
from cytoprop.solver.solution import Minimum

SETTLED_DRIFT = 1e-3


def descend(problem: Problem, loss: TransportLoss, descent: Descent) -> Minimum:
    """Takes every one of its steps. `converged` says whether θ stayed within 0.001 over the last tenth of them.

    A constant step never settles on W0, so there the answer is the best iterate.
    """
    steps, step_size = descent.steps, descent.step_size
    objective = make_objective(problem, loss)
    z = np.zeros(problem.class_count)
    answer = current = objective.evaluate(problem.equal_proportions())
    lowest = highest = answer.proportions
    for step in range(steps):
        proportions, gradient = current.proportions, current.gradient
        z -= step_size * proportions * (gradient - proportions @ gradient)
        weights = np.exp(z - z.max())
        current = objective.evaluate(weights / weights.sum())
        if step <= 0.9 * (steps - 1):
            lowest = highest = proportions
        if loss.kind != Loss.EXACT or current.partial_value < answer.partial_value:
            answer = current
        lowest, highest = np.minimum(lowest, current.proportions), np.maximum(highest, current.proportions)
    return Minimum.at(answer, steps, (highest - lowest).max() <= SETTLED_DRIFT)
