"""The four regularised losses at a given θ, by Sinkhorn's iterations from zero."""

from functools import cached_property

import numpy as np

from cytoprop.solver.kernel import Kernel, Side, log_weights
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.problem import Problem
from cytoprop.solver.solution import Evaluation

VALUE_TOLERANCE = 1e-9  # The published stopping rule.
POTENTIAL_TOLERANCE = 1e-10
MOST_ITERATIONS = 20_000
LARGEST_STORED_TARGET = 5_000  # Past this, W_λ(ν, ν) is summed afresh at each iteration to save n² memory.
LARGEST_VALUED_TARGET = 40_000  # Past this, it would take minutes, for a constant that changes no estimate.


class SinkhornObjective:
    """A regularised loss on one problem. Inside, potentials f, g and `own` are in units of λ."""

    def __init__(self, problem: Problem, loss: TransportLoss, dtype: type) -> None:
        self.problem = problem
        self.loss = loss
        self.kernel = Kernel(problem.source, problem.target, loss.reg, dtype)
        self.own_kernel = Kernel(problem.source, problem.source, loss.reg, dtype) if loss.debiased else None
        self.dtype = dtype

    def evaluate(self, proportions: np.ndarray) -> Evaluation:
        a = self.problem.source_weights(proportions)
        f, g = self._iterate(self.kernel, a, self.problem.target_weights)
        if self.own_kernel is None:
            return self.evaluation(proportions, f, g, np.zeros(len(a)))
        own_f, own_g = self._iterate(self.own_kernel, a, a)
        return self.evaluation(proportions, f, g, (own_f + own_g) / 2)

    def linearise(self, proportions: np.ndarray) -> tuple[Evaluation, np.ndarray]:
        """The loss, and the derivative of its gradient in log θ (K x K, in units of λ)."""
        problem = self.problem
        a = problem.source_weights(proportions)
        d_log_a = np.eye(problem.class_count)[problem.classes]
        f, g, d_f, _ = self._differentiate(self.kernel, a, problem.target_weights, d_log_a, 0.0)
        own = np.zeros(len(a))
        if self.own_kernel is not None:
            own_f, own_g, d_own_f, d_own_g = self._differentiate(self.own_kernel, a, a, d_log_a, d_log_a)
            own, d_f = (own_f + own_g) / 2, d_f - (d_own_f + d_own_g) / 2
        return self.evaluation(proportions, f, g, own), (d_log_a.T * problem.shares) @ d_f

    def evaluation(self, proportions: np.ndarray, f: np.ndarray, g: np.ndarray, own: np.ndarray) -> Evaluation:
        """The loss as these potentials give it."""
        reg, a, b = self.loss.reg, self.problem.source_weights(proportions), self.problem.target_weights
        value, gradient = reg * float(a @ (f - own) + b @ g), reg * self.problem.class_means(f - own)
        return Evaluation(proportions, value, gradient, reg * f, reg * g, reg * own, lambda: self._constant)

    def _iterate(self, kernel: Kernel, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        log_a, log_b = log_weights(a), log_weights(b)
        f, value = np.zeros(len(a)), np.inf
        for _ in range(self.loss.iterations or MOST_ITERATIONS):
            g = kernel.softmin(Side.TARGET, log_a + f)
            f = kernel.softmin(Side.SOURCE, log_b + g)
            if self.loss.iterations is None:
                previous, value = value, self.loss.reg * (a @ f + b @ g)
                if abs(value - previous) < VALUE_TOLERANCE:
                    break
        return f, g

    def _differentiate(
        self, kernel: Kernel, a: np.ndarray, b: np.ndarray, d_log_a: np.ndarray, d_log_b: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The potentials and their derivatives. A flat loss needs them more exactly than the published rule gives."""
        log_a, log_b = log_weights(a), log_weights(b)
        f, d_f = np.zeros(len(a)), np.zeros(d_log_a.shape)
        for _ in range(self.loss.iterations or MOST_ITERATIONS):
            previous = f
            g, d_g = kernel.reduce(Side.TARGET, log_a + f, -d_log_a - d_f)
            f, d_f = kernel.reduce(Side.SOURCE, log_b + g, -d_log_b - d_g)
            if self.loss.iterations is None and a @ np.abs(f - previous) < POTENTIAL_TOLERANCE:
                break
        return f, g, d_f, d_g

    @cached_property
    def _constant(self) -> float | None:
        """-½ W_λ(ν, ν) for the debiased losses."""
        target, b = self.problem.target, self.problem.target_weights
        if not self.loss.debiased:
            return 0.0
        if len(b) > LARGEST_VALUED_TARGET:
            return None
        kernel = Kernel(target, target, self.loss.reg, self.dtype, stored=len(b) <= LARGEST_STORED_TARGET)
        f, g = self._iterate(kernel, b, b) if self.loss.iterations else _symmetric_potentials(kernel, b)
        return -self.loss.reg * float(b @ (f + g)) / 2


def _symmetric_potentials(kernel: Kernel, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The potentials of W_λ(ν, ν). Averaging halves the error at least, and the value's error is its square."""
    log_b, f = log_weights(b), np.zeros(len(b))
    for _ in range(60):
        g = kernel.softmin(Side.TARGET, log_b + f)
        if b @ (g - f) ** 2 < 1e-6:
            break
        f = (f + g) / 2
    return f, g
