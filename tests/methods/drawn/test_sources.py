import shutil

import numpy as np
import pytest

from tests.methods.drawn.tubes import GATES, box, cells, gains, gate, true_counts, worst_gap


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
