from dataclasses import replace

import numpy as np
import pytest

from cytoprop.formats.gate_files.workspace_writer import write_workspace
from cytoprop.formats.opening import open_sample
from cytoprop.formats.sample_gates import GatedFile
from cytoprop.gates.axis import Axis
from cytoprop.gates.shapes import Boolean, Ellipse, Rectangle
from cytoprop.gates.tree import Gate, GateTree
from cytoprop.panel.gate_export import gates_of_tree
from cytoprop.workflows.sources import GatedSample
from tests.builders import write
from tests.methods.drawn.tubes import (
    AXES,
    GATES,
    PARAMETERS,
    SPILL,
    VOLTS,
    box,
    cells,
    gains,
    gate,
    true_counts,
    worst_gap,
)

DRIFT = gains(FSC=0.8, SSC=1.15, CD3=0.55, CD4=0.6, CD8=1.5, TNF=1.8)


def test_gates_follow_gains_although_the_composition_changes_too(bench, model):
    values = cells(shares=(0.6, 0.08, 0.1, 0.22), responding=0.1, seed=1)
    gated, truth = gate(model, bench.acquire(values, DRIFT)), true_counts(values)
    assert worst_gap(gated.counts, truth) < 0.01
    assert worst_gap(gated.unmoved, truth) > 0.15
    assert gated.unmoved[:7].tolist() == true_counts((values * DRIFT).astype("f4")).tolist()
    assert not gated.flags


@pytest.mark.parametrize("shares", [(0.05, 0.6, 0.3, 0.05), (0.96, 0.0, 0.02, 0.02), (0.02, 0.02, 0.56, 0.4)])
def test_a_change_in_composition_alone_leaves_the_counts_as_drawn(bench, model, shares):
    gated = gate(model, bench.acquire(cells(shares=shares, seed=2)))
    assert np.abs(gated.counts - gated.unmoved).max() <= 10


def test_one_detector_that_changed_alone_is_followed(bench, model):
    values = cells(seed=3)
    gated = gate(model, bench.acquire(values, gains(CD3=0.5)))
    assert worst_gap(gated.counts, true_counts(values)) < 0.01 < 0.1 < worst_gap(gated.unmoved, true_counts(values))


THROUGH_T_CELLS = (GATES[0], box("Cells/Bright", CD3=(3800, None)))


def test_a_border_through_a_cloud_stays_when_a_donor_is_brighter(bench):
    values = cells(seed=13)
    values[values[:, 2] > 600, 2] *= 1.2
    model = bench.model(bench.source(bench.acquire(cells(), volts=VOLTS), THROUGH_T_CELLS))
    gated = gate(model, bench.acquire(values, volts=VOLTS))
    assert gated.gates.gates[1].shape.sides == THROUGH_T_CELLS[1].shape.sides
    assert gated.counts.tolist() == gated.unmoved.tolist()


def test_a_small_gain_is_followed_if_the_voltage_changed_and_not_otherwise(bench):
    model = bench.model(bench.source(bench.acquire(cells(), volts=VOLTS), THROUGH_T_CELLS))
    values = cells(seed=14)
    same, raised = (
        gate(model, bench.acquire(values, gains(CD3=1.15), volts=(*VOLTS[:2], volts, *VOLTS[3:])))
        for volts in (500, 515)
    )
    truth = true_counts(values, THROUGH_T_CELLS)
    assert same.counts.tolist() == same.unmoved.tolist()
    assert worst_gap(raised.counts, truth) < 0.4 * worst_gap(raised.unmoved, truth)


def test_plain_drift_is_followed_although_the_voltages_are_the_same(bench):
    model, values = bench.model(bench.source(bench.acquire(cells(), volts=VOLTS))), cells(seed=15)
    assert worst_gap(gate(model, bench.acquire(values, DRIFT, volts=VOLTS)).counts, true_counts(values)) < 0.01


def test_a_border_moves_to_the_valley_when_only_the_stain_is_dimmer(bench):
    model = bench.model(gates=(*GATES[:1], box("Cells/T", CD3=(1200, None))))
    values = cells(seed=4)
    truth = true_counts(values)[1]
    values[values[:, 2] > 600, 2] *= 0.45
    gated = gate(model, bench.acquire(values))
    assert abs(gated.counts[1] - truth) < 0.3 * abs(gated.unmoved[1] - truth)


@pytest.mark.parametrize("responding", [0.0, 0.01, 0.4])
def test_a_gate_that_is_empty_in_the_source_travels_with_the_cells_around_it(bench, model, responding):
    values = cells(responding=responding, seed=5)
    gated, truth = gate(model, bench.acquire(values, gains(CD3=1.5, CD4=1.3, CD8=0.7, TNF=2.2))), true_counts(values)[6]
    assert abs(gated.counts[6] - truth) <= 3 + truth / 100 < gated.unmoved[6] - truth
    assert not gated.flags


def test_a_gate_depends_on_nothing_but_its_plot_and_its_ancestors(bench):
    source, target = bench.acquire(cells(), spill=SPILL), bench.acquire(cells(seed=6), DRIFT, SPILL)
    more = (*GATES, box("Cells/T/Large", FSC=(85e3, None), TNF=(None, 100)), box("Cells/Dim", CD4=(50, 400)))
    few, many = (gate(bench.model(bench.source(source, gates)), target) for gates in (GATES[:6], more))
    for place, own in enumerate(few.gates.gates):
        other = many.gates.places[own.path]
        assert many.gates.gates[other].outline() == pytest.approx(own.outline(), rel=1e-9)
        assert own.shape != GATES[place].shape
        assert many.counts[other] == few.counts[place]
        assert many.of_parent.low[other] == few.of_parent.low[place]


def test_quadrants_keep_their_centre_and_boolean_gates_follow_them(bench):
    either = Gate(("Cells", "T", "Either"), Boolean("or", ((GATES[2].path, False), (GATES[5].path, False))))
    model = bench.model(gates=(*GATES[:6], either, box("Cells/T/Either/TNF+", TNF=(420, None))))
    values = cells(responding=0.2, seed=7)
    gated = gate(model, bench.acquire(values, DRIFT))
    assert gated.counts[2:6].sum() == gated.counts[1]
    assert gated.counts[6] == gated.counts[2] + gated.counts[5] > gated.unmoved[6]
    assert gated.counts[7] == pytest.approx(true_counts(values)[6], abs=5)
    assert gated.of_all.low[6] < gated.of_all.value[6] < gated.of_all.high[6]


def test_an_ellipse_moves_too(bench):
    oval = Ellipse.of(np.array([82e3, 32e3]) / 262144, np.diag([25e3, 18e3]) ** 2 / 262144**2)
    gates = (Gate(("Cells",), oval, (AXES["FSC"], AXES["SSC"])),)
    values = cells(seed=8)
    gated, truth = gate(bench.model(gates=gates), bench.acquire(values, DRIFT)), true_counts(values, gates)
    assert worst_gap(gated.counts, truth) < 0.02 < 0.1 < worst_gap(gated.unmoved, truth)


def test_fixed_markers_pin_their_borders_and_their_values(bench, model):
    target = bench.acquire(cells(seed=9), DRIFT)
    pinned = gate(replace(model, settings=replace(model.settings, fixed_markers=("CD4",))), target)
    (cd4, _), (_, cd8) = pinned.gates.gates[5].shape.sides
    assert (cd4, cd8) == (900, pytest.approx(1500 * 1.5, rel=0.15))
    values = pinned.events.scaled()
    assert (pinned.correct(values) == values).all(axis=0)[2:5].tolist() == [False, True, False]
    still = gate(replace(model, settings=replace(model.settings, fixed_markers=("all",))), target)
    assert still.counts.tolist() == still.unmoved.tolist()


def test_correct_removes_the_gains_of_markers_that_no_gate_uses(bench):
    model, values = bench.model(gates=GATES[:2]), cells(seed=10)
    gated = gate(model, bench.acquire(values, DRIFT))
    true, seen = model.panel.rescale(values[:, :6])[:, 3:], gated.events.scaled()
    assert np.abs(gated.correct(seen)[:, 3:] - true).mean() < 0.15 * np.abs(seen[:, 3:] - true).mean()


def test_the_borders_of_one_plot_move_separately_and_shared_ones_stay_shared(bench):
    bands = [
        box(f"Cells/{name}", CD4=sides)
        for name, sides in {"Low": (None, 450), "Mid": (450, 9000), "High": (9000, None)}.items()
    ]

    def three_clouds(top, seed):
        values = cells(20_000, seed=seed)
        values[(values[:, 3] > 900) & (np.arange(len(values)) % 2 == 0), 3] *= top
        return values

    model = bench.model(bench.source(bench.acquire(three_clouds(12, 0), volts=VOLTS), (GATES[0], *bands)))
    gated = gate(model, bench.acquire(three_clouds(5.5, 1), volts=VOLTS))
    low, mid, high = (each.shape.sides[0] for each in gated.gates.gates[1:])
    assert (low[1], mid[1]) == (mid[0], high[0])
    assert mid[0] == pytest.approx(450, rel=0.05)
    assert 5000 < mid[1] < 7500


@pytest.mark.parametrize("median", [120, 200, 400])
def test_two_responding_channels_are_no_evidence_of_another_setup(bench, median):
    def well(level, seed):
        values, rng = cells(6000, seed=seed), np.random.default_rng(seed)
        values[:, 5] = rng.lognormal(np.log(level), 0.5, 6000) + rng.normal(0, 10, 6000)
        stored = np.column_stack([values[:, [0, 1, 5]], rng.lognormal(np.log(10 * level), 0.5, 6000), values[:, 4]])
        return values, write(
            next(bench.paths), stored, ("FSC-A", "SSC-A", "BV421-A", "PE-A", "APC-A"), ("", "", "TNF", "CD25", "CD8")
        )

    (_, control), (values, dosed) = well(60, 0), well(median, 1)
    tree = GateTree(
        (PARAMETERS[5],), (Gate(("TNF+",), Rectangle(((240.0, None),)), (Axis(0, AXES["TNF"].scale, 0, 1),)),)
    )
    workspace = control.with_suffix(".wsp")
    write_workspace(workspace, [GatedFile("control", control, gates_of_tree(tree, open_sample(control)))])
    gated = gate(bench.model(GatedSample.open(control, workspace, None)), dosed)
    assert gated.of_all.value[0] == pytest.approx((values[:, 5] >= 240).mean(), rel=0.15)
