"""S_λ with free class weights between two-dimensional histograms, on which the kernel is two small products."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

TOLERANCE = 1e-2
MOST_ITERATIONS = 100
_TINY = 1e-250


@dataclass(frozen=True, eq=False)
class GridSolution:
    """`mass` is the source under these `proportions`. `moves`, (2, x, y), is where the plan sends each of its cells,
    less where the source's plan to itself does."""

    proportions: np.ndarray
    mass: np.ndarray
    moves: np.ndarray
    value: float
    iterations: int
    converged: bool


def minimise_on_grid(
    classes: np.ndarray, target: np.ndarray, sides: Sequence[np.ndarray], reg: float, start: np.ndarray
) -> GridSolution:
    """`classes` are histograms, (classes, x, y), none empty; `sides` are the cells' places along x and along y.

    `start` has a positive weight for each class. The square of the grid's diagonal must be under 500 λ.
    """
    across, down = (np.exp(-((side[:, None] - side) ** 2) / reg) for side in sides)

    def spread(mass: np.ndarray) -> np.ndarray:
        return across @ mass @ down + _TINY

    shapes = classes.reshape(len(classes), -1)
    shapes = shapes / shapes.sum(axis=1, keepdims=True)
    b, proportions = target / target.sum(), start / start.sum()
    # Each of u, v, own and other is exp(-potential / λ): of the plan to the target, and of each side's to itself.
    other = np.sqrt(spread(b))
    for _ in range(4):
        other = np.sqrt(other * spread(b / other))
    u, own, iterations, error = other, other, 0, np.inf
    while error > TOLERANCE and iterations < MOST_ITERATIONS:
        a = (proportions @ shapes).reshape(b.shape)
        own = np.sqrt(own * spread(a / own))
        v = spread(a / u)
        previous, u = u, spread(b / v)
        proportions = proportions * np.exp((shapes @ np.log(u / own).ravel()).clip(-1, 1))
        proportions /= proportions.sum()
        iterations, error = iterations + 1, np.vdot(a, np.abs(u / previous - 1))

    places = np.array(np.meshgrid(*sides, indexing="ij"))
    moves = spread(places * (b / v)) / u - spread(places * (a / own)) / spread(a / own)
    value = reg * (np.vdot(a, np.log(own / u)) + np.vdot(b, np.log(other / v)))
    return GridSolution(proportions, a, moves, float(value), iterations, bool(error <= TOLERANCE))
