import tracemalloc

import numpy as np
import pytest

from cytoprop.settings import Loss, Solver
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.memory import bytes_needed
from cytoprop.solver.problem import Problem
from cytoprop.solver.solve import solve


@pytest.mark.parametrize(("kind", "reg"), [(Loss.DIVERGENCE, 0.02), (Loss.ENTROPIC, 0.02), (Loss.TRUNCATED, 1)])
def test_the_estimate_is_close_to_what_is_allocated(kind, reg):
    rng = np.random.default_rng(0)
    problem, loss = (
        Problem(rng.random((900, 5)), np.arange(900) % 3, rng.random((1500, 5))),
        TransportLoss(kind, reg, 2),
    )
    tracemalloc.start()
    assert solve(problem, loss, tolerance=0.01).value > 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert 0.6 < peak / bytes_needed(loss, Solver.FAST, 900, 1500, 5) < 1.1
