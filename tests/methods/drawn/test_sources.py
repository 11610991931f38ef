import shutil
from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from cytoprop.formats.drawing import GateState, Listed, SettledGate
from cytoprop.formats.identity import Acquisition
from cytoprop.formats.opening import open_sample
from cytoprop.gates.shapes import Polygon
from cytoprop.gates.tree import Gate
from tests.methods.drawn.tubes import AXES, GATES, VOLTS, box, cells, gains, gate, true_counts, worst_gap


def with_t_from(threshold):
    return (GATES[0], box("Cells/T", CD3=(threshold, None)), *GATES[2:])


def autofluorescent(seed):
    """Another kind of sample, whose negative cells reach into the usual gate."""
    values = cells(seed=seed)
    values[:, 2:5] += np.random.default_rng(seed).lognormal(6.7, 0.3, (len(values), 1)) * [1.5, 0.3, 0.5]
    return values


def test_a_correction_helps_samples_like_it_and_no_others(bench):
    first, odd = bench.source(bench.acquire(cells())), bench.acquire(autofluorescent(1))
    alone, both = bench.model(first), bench.model(first, bench.source(odd, with_t_from(4500)))
    like, unlike = bench.acquire(autofluorescent(2)), bench.acquire(cells(seed=3))
    truth = true_counts(autofluorescent(2), with_t_from(4500))
    assert worst_gap(gate(both, like).counts, truth) < 0.02 < 0.1 < worst_gap(gate(alone, like).counts, truth)
    assert np.abs(gate(both, unlike).counts - gate(alone, unlike).counts).max() <= 3
    assert gate(both.of_sources([0]), like).gates.gates == gate(alone, like).gates.gates


def test_sources_that_are_alike_are_averaged_and_their_disagreement_widens_the_interval(bench):
    sources = [bench.source(bench.acquire(cells(seed=seed)), with_t_from(at)) for seed, at in enumerate((2000, 3000))]
    target = bench.acquire(cells(seed=4))
    one, both = gate(bench.model(sources[0]), target), gate(bench.model(*sources), target)
    assert 2150 < both.gates.gates[1].shape.sides[0][0] < 2850
    assert (both.of_parent.high - both.of_parent.low)[1] > 2 * (one.of_parent.high - one.of_parent.low)[1]


def test_a_source_gets_exactly_its_own_gates_under_any_name(bench, tmp_path):
    second = bench.source(bench.acquire(cells(seed=5), gains(CD3=1.4)), with_t_from(4000))
    model = bench.model(bench.source(bench.acquire(cells())), second)
    gated = gate(model, shutil.copy(second.sample.path, tmp_path / "renamed.fcs"))
    assert gated.counts.tolist() == second.gating.counts.tolist()
    assert not gated.flags


def test_tubes_that_share_gates_get_the_same_ones(bench, model):
    tubes = [
        bench.acquire(cells(responding=responding, seed=6), gains(CD3=gain, CD4=0.6, TNF=1.7))
        for responding, gain in ((0, 0.5), (0.3, 0.7))
    ]
    apart, shared = ([gate(model, tube, group) for tube in tubes] for group in ((), tubes))
    assert apart[0].gates.gates != apart[1].gates.gates
    assert shared[0].gates.gates == shared[1].gates.gates != model.gater.sources[0].tree.gates
    assert [each.of_parent.value[6] for each in shared] == pytest.approx([0, 0.3], abs=0.03)


def test_a_time_gate_cleans_the_source_and_passes_all_of_a_target(bench):
    values, target = cells(), cells(seed=7)
    values[3000:, 2:6] *= 0.2
    timed = [type(each)(("Stable", *each.path), each.shape, each.axes) for each in GATES]
    model = bench.model(bench.source(bench.acquire(values), (box("Stable", Time=(0, 3000)), *timed)))
    gated = gate(model, bench.acquire(target))
    assert gated.counts[0] == len(target)
    assert worst_gap(gated.counts[1:], true_counts(target)) < 0.003


def with_drawing(source, **changes):
    return replace(source, gating=replace(source.gating, drawing=structs.replace(source.gating.drawing, **changes)))


def threshold(gated, place=1):
    return gated.gates.gates[place].shape.sides[0][0]


def test_identical_gates_on_unlike_samples_are_a_template(bench):
    drifts = [gains(CD3=by, CD4=by, CD8=1 / by, TNF=by) for by in (1, 0.55, 1.7, 0.45)]
    paths = [bench.acquire(cells(seed=seed), drift) for seed, drift in enumerate(drifts)]
    model = bench.model(*map(bench.source, paths[:3]))
    kept, followed = gate(model, paths[3]), gate(model.of_sources([0]), paths[3])
    assert kept.counts.tolist() == kept.unmoved.tolist() != followed.counts.tolist()
    assert (kept.rules[1], followed.rules[1]) == ("nothing (a template)", "the detectors and valleys")


def test_a_user_who_moves_a_border_with_the_cells_is_followed_beyond_their_sources(bench):
    def donor(brighter, seed):
        values = cells(seed=seed)
        values[values[:, 2] > 600, 2] *= brighter
        return bench.acquire(values, volts=VOLTS)

    sources = [
        bench.source(donor(by, seed), (GATES[0], box("Cells/Bright", CD3=(3800 * by, None))))
        for seed, by in enumerate((1, 1.25, 0.8))
    ]
    model, target = bench.model(*sources), donor(1.5, 4)
    taught, untaught = gate(model, target), gate(model.of_sources([1]), target)
    assert taught.rules[1] == "the cells"
    assert abs(np.log(threshold(taught) / 5700)) < 0.5 * abs(np.log(threshold(untaught) / 5700))


def test_a_source_helps_although_its_polygon_has_other_corners(bench):
    def from_left(left, *more):
        corners = ((left, 12e3), (left, 50e3), *more, (120e3, 60e3), (120e3, 12e3))
        return (Gate(("Cells",), Polygon(corners), (AXES["FSC"], AXES["SSC"])),)

    shapes = (from_left(48e3), from_left(60e3, (70e3, 62e3), (90e3, 64e3)))
    model = bench.model(*(bench.source(bench.acquire(cells(seed=seed)), each) for seed, each in enumerate(shapes)))
    assert 50e3 < gate(model, bench.acquire(cells(seed=3))).gates.gates[0].shape.vertices[0][0] < 58e3


def test_a_source_teaches_only_the_plots_that_a_person_placed(bench):
    gates = (*with_t_from(2500)[:6], box("Cells/T/CD4/TNF+", TNF=(2000, None)))
    second = with_drawing(bench.source(bench.acquire(cells(seed=1)), gates), teaches=(("Cells", "T"),))
    model = bench.model(bench.source(bench.acquire(cells())), second)
    other, own = gate(model, bench.acquire(cells(seed=2))), gate(model, second.sample.path)
    assert 1650 < threshold(other) < threshold(own) == 2500
    assert threshold(other, 6) == threshold(own, 6) == 420
    assert own.states[:3] == (GateState.PROPOSED, GateState.DRAWN, GateState.PROPOSED)


def test_settled_gates_hold_for_a_tube_and_its_fellows_and_pinned_ones_for_all(bench):
    drift = gains(CD3=0.5, CD4=0.5, CD8=1.6, TNF=1.7)
    tubes = [bench.acquire(cells(seed=seed), drift) for seed in (1, 2)]
    source = bench.source(bench.acquire(cells()))
    drawn = source.gating.drawing.tree.gates
    accepted = Listed(Acquisition.of(open_sample(tubes[0])), settled=(SettledGate(drawn[1], GateState.ACCEPTED),))
    pinned = drawn[source.gating.drawing.tree.places["Cells", "T", "CD4"]]
    model = bench.model(with_drawing(source, others=(accepted,), pinned=(pinned,)))
    own, fellow, apart = gate(model, tubes[0]), gate(model, tubes[1], tubes), gate(model, tubes[1])
    assert threshold(own) == threshold(fellow) == 1500 > 1.5 * threshold(apart)
    assert (own.states[1], fellow.states[1]) == (GateState.ACCEPTED, GateState.PROPOSED)
    assert apart.gates.gates[5].shape == pinned.shape
    # The quadrant beside a pinned one keeps the border that they share.
    assert apart.gates.gates[4].shape.sides[0][1] == pytest.approx(900, rel=0.002)


def test_a_later_sources_unmoved_counts_are_those_of_its_own_gates(bench):
    values, gates = (
        cells(seed=21),
        tuple(box("Cells/T", CD3=(3000, None)) if at == 1 else each for at, each in enumerate(GATES)),
    )
    path = bench.acquire(values)
    gated = gate(bench.model(bench.source(bench.acquire(cells())), bench.source(path, gates)), path)
    assert gated.unmoved[: len(gates)].tolist() == true_counts(values, gates).tolist()
