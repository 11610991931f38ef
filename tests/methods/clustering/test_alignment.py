import numpy as np
import pytest

from cytoprop.methods.clustering.alignment import Reference

MEANS = np.array([[0.7, 0.7, 0, 0, 0], [0.7, 0, 0.7, 0, 0], [0, 0, 0, 0.7, 0], [0, 0, 0, 0, 0], [0.7, 0.7, 0, 0, 0.7]])
SHIFTS, STRETCHES = np.array([0.2, -0.15, 0.1, 0, -0.1]), np.array([0.85, 1.2, 1, 1.1, 1])


def sample(counts, seed):
    return np.random.default_rng(seed).normal(np.repeat(MEANS, counts, axis=0), 0.06)


def drift(points, fixed=(False,) * 5):
    return Reference.of(sample([900, 500, 300, 300, 0], 0)).drift(points, np.array(fixed))


@pytest.mark.parametrize("drifted", [0, 1])
@pytest.mark.parametrize(
    "counts", [[900, 500, 300, 300, 0], [100, 200, 1500, 200, 0], [900, 700, 0, 400, 0], [200, 150, 100, 100, 1500]]
)
def test_removes_drift_but_no_change_of_populations(counts, drifted):
    true = sample(counts, 1)
    measured = true * STRETCHES**drifted + SHIFTS * drifted
    shifts, stretches = drift(measured)
    assert np.abs((measured - shifts) / stretches - true).mean(axis=0).max() < 0.025


def test_fixed_markers_stay():
    shifts, stretches = drift(sample([900, 500, 300, 300, 0], 1) + 0.05, [True, False, False, False, False])
    assert (shifts[0], stretches[0]) == (0, 1)
    assert shifts[1:] == pytest.approx(0.05, abs=0.015)
