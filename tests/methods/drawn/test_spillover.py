import numpy as np
import pytest

from tests.methods.drawn.tubes import SPILL, cells, gains, gate, true_counts, worst_gap

DRIFT = gains(CD3=0.6, CD4=1.6, CD8=0.7)
RIGHT = SPILL * DRIFT[2:6] / DRIFT[2:6, None]


@pytest.fixture(scope="module")
def compensated(bench):
    return bench.model(bench.source(bench.acquire(cells(), spill=SPILL)))


def test_a_matrix_from_before_a_change_of_gains_is_rescaled(bench, compensated):
    values = cells(shares=(0.15, 0.5, 0.25, 0.1), seed=1)
    gated = gate(compensated, bench.acquire(values, DRIFT, SPILL))
    assert gated.events.compensation.spillover.matrix == pytest.approx(RIGHT, rel=0.15, abs=0.01)
    assert any("rescaled" in note for note in gated.events.notes)
    assert worst_gap(gated.counts, true_counts(values)) < 0.01 < 0.3 < worst_gap(gated.unmoved, true_counts(values))


def test_a_matrix_from_after_it_is_left_alone(bench, compensated):
    values = cells(seed=2)
    gated = gate(compensated, bench.acquire(values, DRIFT, SPILL, written=RIGHT))
    assert gated.events.compensation.spillover.matrix == pytest.approx(RIGHT)
    assert worst_gap(gated.counts, true_counts(values)) < 0.01


def test_brighter_stains_leave_the_matrix_alone(bench, compensated):
    values = cells(seed=3)
    values[:, 2:5] *= np.where(values[:, 2:5] > 600, [1.8, 0.7, 1.4], 1)
    gated = gate(compensated, bench.acquire(values, spill=SPILL))
    assert gated.events.compensation.spillover.matrix == pytest.approx(SPILL)


def test_gains_that_act_before_spillover_are_followed_under_the_same_matrix(bench, compensated):
    values, drift = cells(seed=4), gains(CD3=1.6, CD4=0.55, CD8=0.7, TNF=1.5)
    gated = gate(compensated, bench.acquire(values * drift, spill=SPILL))
    true, seen = compensated.panel.rescale(values[:, :6]), gated.events.scaled()
    assert gated.events.compensation.spillover.matrix == pytest.approx(SPILL)
    assert np.abs(gated.correct(seen) - true)[:, 2:].mean(axis=0).max() < 0.04


def test_tubes_of_different_matrices_keep_them_and_are_flagged_if_they_share_gates(bench, compensated):
    stale, right = bench.acquire(cells(seed=5), DRIFT, SPILL), bench.acquire(cells(seed=6), DRIFT, SPILL, RIGHT)
    gated = gate(compensated, right, [stale, right])
    assert gated.events.compensation.spillover.matrix == pytest.approx(RIGHT)
    assert "shared with a tube of other settings" in [flag.doubt for flag in gated.flags]
