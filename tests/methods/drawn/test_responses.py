"""Cells that respond must not be taken for drift."""

import numpy as np
import pytest

from tests.methods.drawn.tubes import GATES, VOLTS, box, cells, gains, gate, true_counts

REPORTER = (GATES[0], box("Cells/On", TNF=(420, None)))


def dosed(median, share, seed):
    values, rng = cells(seed=seed), np.random.default_rng(seed)
    values[:, 5] += (rng.random(len(values)) < share) * median * rng.lognormal(0, 0.6, len(values))
    return values


@pytest.mark.parametrize("volts", [(), VOLTS])
@pytest.mark.parametrize("control", [(0, 0), (3000, 0.04), (150, 1)], ids=["negative", "some positive", "low dose"])
def test_a_threshold_stays_at_every_dose(bench, control, volts):
    model = bench.model(bench.source(bench.acquire(dosed(*control, 0), volts=volts), REPORTER))
    for seed, dose in enumerate([(150, 1), (300, 1), (600, 1), (3000, 1), (400, 0.5), (1000, 0.5), (5000, 0.5)], 1):
        values = dosed(*dose, seed)
        gated, truth = gate(model, bench.acquire(values, volts=volts)), true_counts(values, REPORTER)
        # A border in a valley may be tidied towards where the cells that responded really begin.
        tidied = control[1] == 0.04 and dose == (1000, 0.5)
        assert gated.of_parent.value[1] == pytest.approx(truth[1] / truth[0], abs=0.04 if tidied else 0.005), dose


def test_a_response_survives_a_change_of_detectors(bench):
    model, drift = bench.model(gates=REPORTER), gains(FSC=0.8, SSC=1.15, CD3=0.55, CD4=0.6, CD8=1.5, TNF=1.8)
    values = dosed(2000, 0.5, 1)
    gated, truth = gate(model, bench.acquire(values, drift)), true_counts(values, REPORTER)
    assert gated.of_parent.value[1] == pytest.approx(truth[1] / truth[0], abs=0.02)


def test_a_second_control_does_not_teach_a_threshold_to_follow_cells(bench):
    model = bench.model(*(bench.source(bench.acquire(cells(seed=seed)), REPORTER) for seed in (0, 1)))
    gated = gate(model, bench.acquire(dosed(400, 1, 2)))
    assert gated.counts[1] == pytest.approx(gated.unmoved[1], rel=0.01)


def test_an_interval_reaches_the_unmoved_figure_unless_drift_is_certain(bench, model):
    values = cells(seed=3)
    alone, together = (
        gate(model, bench.acquire(values, gains(CD3=0.4, **others)))
        for others in ({}, {"CD4": 2, "CD8": 0.5, "TNF": 2})
    )
    for gated, reaches in ((alone, True), (together, False)):
        assert gated.counts[1] > 1.5 * gated.unmoved[1]
        assert (gated.of_all.low[1] <= gated.unmoved[1] / gated.usable) == reaches
        assert (gated.of_parent.low[1] <= gated.unmoved[1] / gated.unmoved[0]) == reaches
