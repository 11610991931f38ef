import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from cytoprop.solver.kernel import Kernel, Side


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("reg", [1, 0.01, 1e-4])
def test_sums_match_log_sum_exp_whatever_was_absorbed_before(reg, stored):
    rng = np.random.default_rng(0)
    source, target = 1000 + rng.random((60, 3)), 1000 + rng.random((80, 3))
    source[0] += 50
    target[0] -= 50
    cost = cdist(source, target, "sqeuclidean") / reg
    kernel = Kernel(source, target, reg, stored=stored)
    for size in (0, 1, 300, 1, 30):
        for side, oriented in ((Side.TARGET, cost.T), (Side.SOURCE, cost)):
            weights = size * rng.normal(size=oriented.shape[1])
            weights[rng.random(len(weights)) < 0.2] = -np.inf
            values = rng.random((len(weights), 2))
            potential, means = kernel.reduce(side, weights, values)
            np.testing.assert_allclose(potential, -logsumexp(weights - oriented, axis=1), atol=1e-4, rtol=0)
            np.testing.assert_allclose(means, softmax(weights - oriented, axis=1) @ values, atol=1e-4)
