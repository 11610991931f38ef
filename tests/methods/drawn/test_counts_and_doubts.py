import numpy as np
import pytest

from cytoprop.errors import InputError
from cytoprop.gates.shapes import Boolean
from cytoprop.gates.tree import Gate, GateTree
from cytoprop.methods.drawn.gater import recount
from cytoprop.methods.drawn.uncertainty import frequencies
from cytoprop.panel.events import BLOCK_ROWS
from tests.methods.drawn.tubes import GATES, PARAMETERS, box, cells, gains, gate, true_counts, worst_gap


def doubted(gated):
    return {gated.gates.gates[place].path[-1] for flag in gated.flags for place in flag.populations}


def test_every_finite_event_of_several_blocks_is_counted(bench, model):
    values = cells(2 * BLOCK_ROWS + 17, seed=1)
    values[::1000, 2] = np.nan
    gated = gate(model, bench.acquire(values, gains(CD3=0.5, CD4=0.6)))
    members = gated.members(np.arange(len(values)))
    assert gated.usable == len(values) - 201 == gated.counts[0] + gated.counts[-1]
    assert members.sum(axis=1).tolist() == gated.counts.tolist()
    assert not members[:, ::1000].any()
    assert worst_gap(gated.counts, true_counts(values)) < 0.01 < worst_gap(gated.unmoved, true_counts(values))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("events", "shares"), [(1, (1, 0, 0, 0)), (25, (0.4, 0.3, 0.2, 0.1)), (500, (0, 0, 0, 1))])
def test_tiny_targets_and_empty_parents_are_counted_as_drawn(bench, model, events, shares):
    gated = gate(model, bench.acquire(cells(events, shares, seed=2)))
    assert gated.counts.tolist() == gated.unmoved.tolist()
    assert np.isfinite([gated.of_all.low, gated.of_all.high]).all()
    few = {at for flag in gated.flags if flag.doubt == "too few events" for at in flag.populations}
    assert few == set(range(8) if events < 50 else range(1, 7))


def test_a_marker_without_any_finite_value_is_named(bench, model):
    values = cells(seed=2)
    values[:, 3] = np.nan
    with pytest.raises(InputError, match="finite value for CD4\\."):
        gate(model, bench.acquire(values))


def test_intervals_cover_the_truth_under_drift_and_are_wider_where_a_border_cuts_cells(bench):
    gates = (*GATES[:2], box("Cells/T/Bright", CD3=(3800, None)))
    model, rng, covered = bench.model(gates=gates), np.random.default_rng(0), []
    for seed in range(1, 11):
        values = cells(seed=seed)
        gated = gate(model, bench.acquire(values, rng.lognormal(0, [0.1, 0.1, 0.3, 0.3, 0.3, 0.3, 0])))
        truth, within = true_counts(values, gates), gated.of_parent
        covered.append(within.low[2] < truth[2] / truth[1] < within.high[2])
    counting = 2 * 1.96 * np.sqrt(within.value * (1 - within.value))[1:3] / np.sqrt(gated.counts[:2])
    in_valley, cutting = (within.high - within.low)[1:3] / counting
    assert np.mean(covered) >= 0.9
    assert in_valley < 1.3 < 2 < cutting


def test_an_interval_reaches_towards_cells_that_moved_without_their_gate(bench):
    gates = (*GATES[:2], box("Cells/T/Bright", CD3=(3800, None)))
    volts = (500,) * 6
    source = bench.source(bench.acquire(cells(), volts=volts), gates)
    values = cells(seed=1)
    truth = true_counts(values, gates)
    values[values[:, 2] > 1000, 2] *= 1.25
    target = bench.acquire(values, volts=volts)
    free, pinned = (gate(bench.model(source, fixed_markers=names), target) for names in ((), ("CD3",)))
    assert free.counts[2] == free.unmoved[2] > 1.3 * truth[2]
    low, value, high = (each[2] for each in (free.of_parent.low, free.of_parent.value, free.of_parent.high))
    assert value - low > 1.5 * (high - value)
    assert "Bright" in doubted(free) - doubted(pinned)


def test_a_failed_stain_puts_its_gates_and_those_under_them_in_doubt(bench, model):
    values = cells(seed=3)
    values[:, 3] = np.random.default_rng(1).normal(0, 100, len(values))
    gated = gate(model, bench.acquire(values))
    assert "no CD4 signal" in [flag.doubt for flag in gated.flags]
    assert doubted(gated) == {"CD4", "CD8", "DP", "DN", "TNF+"}


def test_swapped_names_are_flagged(bench, model):
    gated = gate(model, bench.acquire(cells(seed=4)[:, [0, 1, 3, 2, 4, 5, 6]]))
    assert any("swapped" in flag.doubt for flag in gated.flags)
    assert "T" in doubted(gated)


def test_a_large_move_is_made(bench, model):
    values = cells(seed=6)
    gated = gate(model, bench.acquire(values, gains(CD3=5)))
    assert worst_gap(gated.counts, true_counts(values)) < 0.01


def test_a_doubt_passes_to_the_gates_below_and_to_no_others(bench):
    gates = (*GATES[:2], box("Cells/T/Bright", CD3=(3800, None)), box("Cells/T/Bright/CD4", CD4=(900, None)))
    values = cells(seed=1)
    values[values[:, 2] > 1000, 2] *= np.random.default_rng(0).lognormal(0.3, 0.4, (values[:, 2] > 1000).sum())
    flags = gate(bench.model(gates=gates), bench.acquire(values)).flags
    assert {flag.doubt: flag.populations for flag in flags} == {
        "its border's place is uncertain": (2,),
        "a gate above it is in doubt": (3,),
    }


def test_a_recount_keeps_the_intervals_of_the_gates_that_it_leaves(bench, model):
    values = cells(responding=0.2, seed=7)
    gated = gate(model, bench.acquire(values, gains(CD3=0.5, CD4=0.6)))
    tree = gated.gates.with_gates([box("Cells/T/CD4/TNF+", TNF=(3000, None))])
    again = recount(gated, tree)
    assert (
        again.counts[:7].tolist() == true_counts((values * gains(CD3=0.5, CD4=0.6)).astype("f4"), tree.gates).tolist()
    )
    assert again.counts[6] < 0.7 * gated.counts[6]
    assert again.of_parent.low[:6].tolist() == gated.of_parent.low[:6].tolist()


def test_a_boolean_gate_does_not_take_its_parents_error_for_its_own():
    either = Gate(("Cells", "T", "Either"), Boolean("or", ((GATES[2].path, False), (GATES[5].path, False))))
    tree, errors = GateTree(PARAMETERS, (*GATES[:6], either)), np.zeros((2, 7))
    errors[:, 1] = 0.2
    counts = np.array([9000, 4000, 1990, 10, 10, 1990, 3980])
    within = frequencies(tree, errors, counts, 10_000, np.full(7, np.nan))[1]
    assert within.low[6] > 0.9
