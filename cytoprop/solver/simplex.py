"""Multiplicative steps on the simplex, and the test of when they have settled."""

import numpy as np

LEAST_LOG_PROPORTION = -20.0  # An absent class rests here, where it weighs nothing yet can come back.
LONGEST_STEP = 3.0
LEAST_START = 1e-4
FEWEST_SETTLING_STEPS = 4


def normalise(logs: np.ndarray) -> np.ndarray:
    """Shift log proportions so that the proportions sum to 1."""
    logs = logs - logs.max()
    return np.maximum(logs - np.log(np.exp(logs).sum()), LEAST_LOG_PROPORTION)


def starting_logs(proportions: np.ndarray) -> np.ndarray:
    return normalise(np.log(np.maximum(proportions, LEAST_START)))


def final_proportions(logs: np.ndarray) -> np.ndarray:
    proportions = np.where(logs > LEAST_LOG_PROPORTION + 1, np.exp(logs), 0)
    return proportions / proportions.sum()


def mirror_step(logs: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The change in log proportions that descends `slopes`, bounded so that an outlier cannot throw it."""
    return (-slopes - np.logaddexp.reduce(logs - slopes)).clip(-LONGEST_STEP, LONGEST_STEP)


class Settling:
    """θ has settled once it stays within `tolerance` for a while and no class, however small, wants to grow.

    The longer a run has taken, the slower its modes, so the while is a quarter of the run.
    """

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._path: list[np.ndarray] = []
        self._least_errors = [np.inf]

    def reached(self, proportions: np.ndarray, step: np.ndarray, marginal_error: float = 0.0) -> bool:
        error = marginal_error + proportions @ np.abs(step)
        self._path.append(proportions)
        self._least_errors.append(min(error, self._least_errors[-1]))
        recent = self._path[-max(FEWEST_SETTLING_STEPS, len(self._path) // 4) :]
        return bool(
            error <= self._tolerance
            and step.max() <= 10 * self._tolerance
            and np.ptp(recent, axis=0).max() <= self._tolerance
        )

    def stalled(self, patience: int) -> bool:
        """Whether the last `patience` steps have failed to halve the error."""
        errors = self._least_errors
        return len(errors) > patience and errors[-1] > errors[-1 - patience] / 2
