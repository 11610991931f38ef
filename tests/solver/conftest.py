import numpy as np
import pytest

from cytoprop.solver.problem import Problem


@pytest.fixture(scope="session")
def make_problem():
    """Overlapping Gaussian classes of unequal sizes on a unit scale, with a target of the given counts."""

    def make(target_counts=(18, 6, 12), markers=3, spread=0.15, seed=0, weighted=False):
        rng = np.random.default_rng(seed)
        count = len(target_counts)
        means = rng.random((count, markers))
        classes = rng.permutation(np.repeat(np.arange(count), 8 + 3 * (np.arange(count) % 3)))
        source = rng.normal(means[classes], spread)
        target = rng.normal(np.repeat(means, target_counts, axis=0), spread)
        weights = [rng.uniform(0.2, 1, len(points)) for points in (source, target)] if weighted else []
        return Problem(source, classes, target, *weights)

    return make
