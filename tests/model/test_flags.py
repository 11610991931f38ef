import numpy as np
import pytest

from cytoprop.model.gaters.classifier.quantify import quantify
from cytoprop.model.gaters.classifier.template import GatedEvents


def only_flag(reference, values):
    (flag,) = quantify(reference, values).flags
    return flag


@pytest.fixture
def values(blood):
    return blood.draw(blood.other_shares).values


def test_swapped_markers_are_named(reference, values):
    assert only_flag(reference, values[:, [0, 2, 1, 3, 4]]).startswith("B and C look swapped")


@pytest.mark.parametrize("level", [0, 5])
def test_a_dead_channel_is_named(reference, values, level):
    values[:, 1] = level
    assert only_flag(reference, values) == "little or no signal in B"


def test_extreme_drift_is_named(blood, reference):
    assert (
        only_flag(reference, blood.draw(blood.shares, gains=np.array([1, 1, 15, 1, 1])).values) == "extreme drift in C"
    )


def test_too_few_events(reference, values):
    assert only_flag(reference, values[:120]) == "too few events (120)"


def test_a_population_that_the_source_lacks_is_measured(blood):
    reference = blood.fit(blood.draw(blood.shares * (np.arange(6) != 4), seed=0))
    found = quantify(reference, blood.draw(np.array([0.3, 0.25, 0.2, 0.18, 0.06, 0.01])).values)
    assert found.unexplained == pytest.approx(0.06, abs=0.02)
    assert found.flags == (f"{found.unexplained:.0%} of events are unlike the source's",)


def test_a_new_population_is_seen_on_a_marker_that_no_gate_uses(reference, values):
    values[:360, 4] = 0
    assert "unlike the source's" in only_flag(reference, values)


def test_a_depleted_sample_is_not_flagged(blood, reference):
    assert quantify(reference, blood.draw(np.array([0, 0.95, 0, 0.05, 0, 0])).values).flags == ()


def test_a_modest_gain_on_a_narrow_linear_channel_is_corrected_without_alarm(blood):
    def with_scatter(events, gain):
        # The extra marker alone sets class 3 apart from class 0.
        values = events.values.copy()
        values[events.classes == 3] = values[events.classes == 0][: (events.classes == 3).sum()]
        scatter = np.random.default_rng(0).normal(60_000 + 9000 * (events.classes == 3), 1500) * gain
        return GatedEvents(np.column_stack([values, scatter]).astype(np.float32), events.classes)

    reference = blood.fit(with_scatter(blood.draw(blood.shares, seed=0), 1))
    target = with_scatter(blood.draw(blood.shares), 1.15)
    assert quantify(reference, target.values).flags == ()
    assert blood.error(reference, target) < 0.005


def test_labels_of_other_events_do_not_pass_for_an_estimate(blood, source, values):
    shuffled = GatedEvents(source.values, np.random.default_rng(0).permutation(source.classes))
    assert only_flag(blood.fit(shuffled), values) == "the markers hardly tell the source's populations apart"
