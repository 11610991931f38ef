"""W0 at a given θ, by POT's network simplex."""

import os
import warnings

import numpy as np
from scipy.spatial.distance import cdist

from cytoprop.errors import SolverError
from cytoprop.solver.plans import SparsePlan
from cytoprop.solver.problem import Problem
from cytoprop.solver.solution import Evaluation, Potentials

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

    def evaluate(self, proportions: np.ndarray) -> Evaluation:
        a, b = self.problem.source_weights(proportions), self.problem.target_weights
        plan, log = ot.emd(a, b, self.cost, numItermax=2**62, log=True)
        if log["result_code"] != 1:
            raise SolverError(f"Exact transport failed ({log['warning']}). Choose a regularised loss.")
        rows, columns = plan.nonzero()
        return self.evaluation(proportions, rows, columns, plan[rows, columns], log["v"])

    def evaluation(
        self, proportions: np.ndarray, rows: np.ndarray, columns: np.ndarray, masses: np.ndarray, g: np.ndarray
    ) -> Evaluation:
        """The loss as this plan and this target potential give it."""
        # A solver's duals are not tight at points without mass, so the source's is taken as a c-transform.
        reduced = self.cost - np.where(self.problem.target_weights > 0, g, -np.inf)
        best_column = reduced.argmin(axis=1)
        f = reduced[np.arange(len(reduced)), best_column]
        return Evaluation(
            proportions=proportions,
            partial_value=self.unit * float(masses @ self.cost[rows, columns]),
            gradient=self.unit * self.problem.class_means(f),
            potentials=Potentials(self.unit * f, self.unit * g, np.zeros(len(f))),
            plan=SparsePlan(rows, columns, masses, best_column, len(g)),
            own_plan=None,
            constant=lambda: 0.0,
        )
