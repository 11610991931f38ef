import numpy as np
import pytest

from cytoprop.settings import Loss
from cytoprop.solver import grid
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.problem import Problem
from cytoprop.solver.solve import solve

SIDE = (np.arange(16) + 0.5) / 16
PLACES = np.stack(np.meshgrid(SIDE, SIDE, indexing="ij"), axis=-1)


def cloud(x, y):
    density = np.exp(-((PLACES - [x, y]) ** 2).sum(axis=-1) / 0.012)
    return density / density.sum()


CLASSES = np.array([cloud(0.3, 0.3), cloud(0.65, 0.6)])
TARGET = 0.8 * cloud(0.35, 0.27) + 0.2 * cloud(0.7, 0.57)


def test_it_tells_a_move_from_a_change_of_weights():
    fit = grid.minimise_on_grid(CLASSES, TARGET, (SIDE, SIDE), 0.016, np.ones(2))
    assert fit.converged
    assert fit.proportions == pytest.approx([0.8, 0.2], abs=0.02)
    assert (fit.moves * fit.mass).sum(axis=(1, 2)) == pytest.approx([0.05, -0.03], abs=0.01)


def test_it_agrees_with_the_general_solver(monkeypatch):
    monkeypatch.setattr(grid, "TOLERANCE", 1e-5)
    points = PLACES.reshape(-1, 2)
    problem = Problem(np.tile(points, (2, 1)), np.repeat([0, 1], len(points)), points, CLASSES.ravel(), TARGET.ravel())
    general = solve(problem, TransportLoss(Loss.DIVERGENCE, 0.03))
    fit = grid.minimise_on_grid(CLASSES, TARGET, (SIDE, SIDE), 0.03, np.ones(2))
    assert fit.proportions == pytest.approx(general.proportions, abs=1e-3)
    assert fit.value == pytest.approx(general.value, rel=0.02)
