"""One interface to the five losses."""

from typing import Protocol

import numpy as np

from cytoprop.settings import Loss
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.problem import Problem
from cytoprop.solver.sinkhorn import SinkhornObjective
from cytoprop.solver.solution import Evaluation


class Objective(Protocol):
    def evaluate(self, proportions: np.ndarray) -> Evaluation:
        """The loss and its gradient at θ, with potentials computed afresh from zero."""


def make_objective(problem: Problem, loss: TransportLoss) -> Objective:
    if loss.kind == Loss.EXACT:
        from cytoprop.solver.exact import ExactObjective  # POT takes seconds to import.

        return ExactObjective(problem)
    # The published stopping rule is finer than single precision can tell, but a truncated loss does not use it.
    return SinkhornObjective(problem, loss, np.float32 if loss.iterations else np.float64)
