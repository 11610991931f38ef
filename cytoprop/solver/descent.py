"""The published algorithm: gradient descent on softmax weights with a constant step."""

from collections.abc import Callable

import numpy as np

from cytoprop.settings import Descent, Loss
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.problem import Problem
from cytoprop.solver.sinkhorn import SinkhornObjective
from cytoprop.solver.solution import Evaluation

SETTLED_DRIFT = 1e-3


def evaluator(problem: Problem, loss: TransportLoss) -> Callable[[np.ndarray], Evaluation]:
    """The loss and its gradient at any θ, with potentials computed afresh from zero."""
    if loss.kind == Loss.EXACT:
        from cytoprop.solver.exact import ExactObjective  # POT takes seconds to import.

        return ExactObjective(problem).evaluate
    # The published stopping rule is finer than single precision can tell, but a truncated loss does not use it.
    return SinkhornObjective(problem, loss, np.float32 if loss.iterations else np.float64).evaluate


def descend(problem: Problem, loss: TransportLoss, descent: Descent, damped: bool) -> Evaluation:
    """Takes every one of its steps. `converged` says whether θ stayed within 0.001 over the last tenth of them.

    A constant step never settles on W0, so there the answer is the best iterate. Nor does it between classes that
    lie far apart: if `damped`, a class's step is halved whenever it turns back, and then recovers.
    """
    steps, sizes, evaluate = descent.steps, np.full(problem.class_count, descent.step_size), evaluator(problem, loss)
    z, slopes = np.zeros((2, problem.class_count))
    answer = current = evaluate(problem.equal_proportions())
    lowest = highest = answer.proportions
    for step in range(steps):
        proportions, before = current.proportions, slopes
        slopes = current.gradient - proportions @ current.gradient
        sizes = np.where(damped & (slopes * before < 0), sizes / 2, np.minimum(1.2 * sizes, descent.step_size))
        z -= sizes * proportions * slopes
        weights = np.exp(z - z.max())
        current = evaluate(weights / weights.sum())
        if step <= 0.9 * (steps - 1):
            lowest = highest = proportions
        if loss.kind != Loss.EXACT or current.partial_value < answer.partial_value:
            answer = current
        lowest, highest = np.minimum(lowest, current.proportions), np.maximum(highest, current.proportions)
    return answer.after(steps, (highest - lowest).max() <= SETTLED_DRIFT)
