import numpy as np
import pytest
from scipy.stats import binomtest

from cytoprop.trust.intervals import shares


@pytest.mark.parametrize(("count", "total"), [(0, 50), (3, 1000), (40, 80), (80, 80)])
def test_counting_noise_alone_gives_wilsons_interval(count, total):
    found = shares(np.array([count]), total, np.zeros(1))
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert (found.low[0], found.high[0]) == pytest.approx(expected, abs=1e-4)


def test_placement_widens_each_side_and_an_empty_parent_has_no_share():
    found = shares(np.array([5 * 10**8, 0]), np.array([10**9, 0]), (np.full(2, 0.01), np.full(2, 0.1)))
    assert (found.low[0], found.high[0]) == pytest.approx((0.5 - 0.0196, 0.5 + 0.196), abs=1e-5)
    assert np.isnan(found.value[1])
