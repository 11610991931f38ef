"""Multiplicative steps on the simplex, and the test of when they have settled."""

from collections import deque

import numpy as np

LEAST_LOG_PROPORTION = -20.0  # An absent class rests here, where it weighs nothing yet can come back.
LONGEST_STEP = 3.0
LEAST_START = 1e-4
SETTLING_STEPS = 5


def normalise(logs: np.ndarray) -> np.ndarray:
    """Shift log proportions so that the proportions sum to 1."""
    logs = logs - logs.max()
    return np.maximum(logs - np.log(np.exp(logs).sum()), LEAST_LOG_PROPORTION)


def starting_logs(proportions: np.ndarray) -> np.ndarray:
    return normalise(np.log(np.maximum(proportions, LEAST_START)))


def final_proportions(logs: np.ndarray) -> np.ndarray:
    proportions = np.where(logs > LEAST_LOG_PROPORTION + 1, np.exp(logs), 0)
    return proportions / proportions.sum()


def mirror_step(proportions: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The change in log proportions that descends `slopes`, bounded so that an outlier cannot throw it."""
    return (proportions @ slopes - slopes).clip(-LONGEST_STEP, LONGEST_STEP)


class Settling:
    """θ has settled once it stays within `tolerance` for a few steps and no class, however small, wants to grow."""

    def __init__(self, tolerance: float) -> None:
        self._tolerance = tolerance
        self._recent: deque[np.ndarray] = deque(maxlen=SETTLING_STEPS)

    def reached(self, proportions: np.ndarray, step: np.ndarray, marginal_error: float = 0.0) -> bool:
        self._recent.append(proportions)
        return bool(
            marginal_error + proportions @ np.abs(step) <= self._tolerance
            and step.max() <= 10 * self._tolerance
            and np.ptp(self._recent, axis=0).max() <= self._tolerance
        )
