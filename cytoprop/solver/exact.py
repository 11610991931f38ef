"""W0 at a given θ, by POT's network simplex."""

import os
import warnings

import numpy as np
from scipy.spatial.distance import cdist

from cytoprop.errors import SolverError
from cytoprop.solver.problem import Problem
from cytoprop.solver.solution import Evaluation

# POT would otherwise import every deep-learning framework that it finds installed.
for backend in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):
    os.environ.setdefault(f"POT_BACKEND_DISABLE_{backend}", "1")

# POT's docstrings hold escapes that Python warns of whenever it compiles them.
with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
    import ot


class ExactObjective:
    """W0 on one problem. `cost` is in multiples of `unit`, since the solvers' tolerances are absolute."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.cost = cdist(problem.source, problem.target, "sqeuclidean")
        sample = self.cost[:: len(self.cost) // 64 + 1]
        self.unit = float(np.median(sample) or sample.max() or 1)
        self.cost /= self.unit

    def plan(self, proportions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The best plan at this θ, and its target potential."""
        a, b = self.problem.source_weights(proportions), self.problem.target_weights
        plan, log = ot.emd(a, b, self.cost, numItermax=2**62, log=True)
        if log["result_code"] != 1:
            raise SolverError(f"Exact transport failed ({log['warning']}). Choose a regularised loss.")
        return plan, log["v"]

    def evaluate(self, proportions: np.ndarray) -> Evaluation:
        plan, g = self.plan(proportions)
        return self.evaluation(proportions, float(np.vdot(plan, self.cost)), g)

    def evaluation(self, proportions: np.ndarray, cost: float, g: np.ndarray) -> Evaluation:
        """The loss as a plan of this `cost` and this target potential give it."""
        # A solver's duals are not tight at points without mass, so the source's is taken as a c-transform.
        f = self.unit * (self.cost - np.where(self.problem.target_weights > 0, g, -np.inf)).min(axis=1)
        gradient = self.problem.class_means(f)
        return Evaluation(proportions, self.unit * cost, gradient, f, self.unit * g, 0 * f, lambda: 0.0)
