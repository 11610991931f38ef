import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cytoprop.errors import SolverError
from cytoprop.model.draws import draw_evenly, points_per_class, source_rows, target_rows
from cytoprop.model.drift.drift import Drift
from cytoprop.model.drift.scaling import Scaling
from cytoprop.model.gaters.classifier import network
from cytoprop.model.gaters.classifier.boundaries import find_boundaries
from cytoprop.model.gaters.classifier.gates import learn_gates
from cytoprop.model.memory import check_memory
from cytoprop.settings import ModelSettings


def test_the_networks_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    net, points = network.untrained(3, 4, rng), rng.normal(0, 0.3, (50, 3)).astype(np.float32)
    steps = 2e-4 * np.eye(3, dtype=np.float32)
    margins = [np.subtract(*(net.logits(points + step) - net.logits(points - step))[[2, 1]]) / 4e-4 for step in steps]
    assert np.median(np.abs(net.margin_gradients(points, 2, 1) - np.transpose(margins))) < 0.005


@given(st.lists(st.floats(-0.3, 0.3), min_size=6, max_size=6))
def test_adding_a_drift_and_removing_it_cancel(terms):
    values = np.random.default_rng(0).normal(2, 1.5, (200, 2)).astype(np.float32)
    scaling = Scaling.fit(values)
    drift = Drift(scaling, np.array([True, False]), np.reshape(terms, (2, 3)))
    assert drift.remove(drift.add(scaling.apply(values))) == pytest.approx(scaling.apply(values), abs=1e-4)


def test_one_outlier_does_not_rule_the_scale():
    values = np.random.default_rng(0).random((1000, 1))
    values[0] = 1e9
    assert Scaling.fit(values).spread == pytest.approx([0.98], abs=0.02)


def test_a_gate_slides_to_where_the_populations_part():
    rng = np.random.default_rng(0)

    def draw(sizes, shift):
        classes = np.repeat([0, 1], sizes)
        points = rng.normal(0, 0.12, (len(classes), 2)).astype(np.float32)
        points[:, 0] += np.where(classes, 0.2, -0.2)
        classes = (points[:, 0] > 0).astype(int)
        points[:, 0] += shift
        return points, classes

    source, classes = draw((3000, 3000), 0)
    gates = learn_gates(source, classes, np.bincount(classes) / len(classes))
    (boundary,) = find_boundaries(gates, source, classes)
    assert abs(boundary.normal[0]) == pytest.approx(1, abs=0.01)

    target, truth = draw((6000, 3000), 0.08)
    probabilities = gates.probabilities(target)
    before = abs(probabilities[1].mean() - truth.mean())
    boundary.slide(boundary.best_slide(target, probabilities), target, probabilities)
    assert abs(probabilities[1].mean() - truth.mean()) < before / 2


def test_an_even_draw_is_fair_and_steadier_than_a_random_one():
    rng = np.random.default_rng(0)
    points, classes = rng.normal(size=(2000, 2)), np.zeros(2000, int)
    draws = [draw_evenly(points, classes, np.array([50]), rng) for _ in range(40)]
    assert {len(set(rows)) for rows in draws} == {50}
    means = np.array([points[rows].mean(axis=0) for rows in draws])
    assert means.mean(axis=0) == pytest.approx(points.mean(axis=0), abs=0.03)
    assert means.std(axis=0).max() < 0.5 / np.sqrt(50)


def test_large_classes_get_more_points_and_small_ones_all_of_theirs():
    largest, middle, tiny = points_per_class(np.array([40_000, 2500, 4]))
    assert (largest / middle, tiny) == (pytest.approx(4, rel=0.02), 4)


def test_draws_from_large_files_are_not_their_first_rows():
    settings = ModelSettings()
    assert target_rows(1_000_000, settings).mean() == pytest.approx(500_000, rel=0.01)
    classes = np.repeat([0, 1], [200_000, 7])
    rows = source_rows(classes, settings)
    assert np.bincount(classes[rows]).tolist() == [30_000, 7]
    assert rows.mean() == pytest.approx(100_000, rel=0.02)


def test_a_problem_that_cannot_fit_is_refused_with_its_size():
    counts, memory = np.array([300_000, 200_000]), 16 * 2**30
    check_memory(ModelSettings(), counts, 10_000_000, 40, memory)
    with pytest.raises(
        SolverError, match=r"500,000 source events and 900,000 target events needs [\d,.]+ GiB.*--per-c"
    ):
        check_memory(ModelSettings(per_class="all", target_events="all"), counts, 900_000, 7, memory)
