import msgspec
import numpy as np
import pytest

from cytoprop.formats.opening import open_sample
from cytoprop.panel.panel import choose_panel
from cytoprop.settings import PanelSettings
from cytoprop.trust.acquisition import check_acquisition
from cytoprop.trust.flags import Trace
from tests.builders import CHANNELS, MARKERS, stained, write

EVENTS = 20_000
HLA_DR = 4


@pytest.fixture
def check(tmp_path):
    panel = choose_panel(open_sample(write(tmp_path / "source.fcs", stained(seed=1), markers=MARKERS)), PanelSettings())

    def check(values, unused=()):
        path = write(tmp_path / "target.fcs", values, CHANNELS[: values.shape[1]], MARKERS)
        events = panel.events(open_sample(path))
        return check_acquisition(events, ~np.isin(panel.markers, unused))

    return check


def dimmed(start, stop, gain=0.01, columns=(HLA_DR,)):
    values = stained(EVENTS)
    values[start:stop, columns] *= gain
    return values


def assert_left_out(found, start, stop):
    ((first, last),) = found.unstable
    assert start - 500 <= first <= start and stop <= last <= stop + 500


@pytest.mark.parametrize("events", [10, 600, 5000, 100_000])
def test_a_stable_tube_loses_nothing(check, events):
    for seed in range(4):
        found = check(stained(events, seed))
        assert (found.unstable, found.notes, found.flags) == ((), (), ())


def test_a_lost_laser_is_left_out_and_named(check):
    found = check(dimmed(14_000, EVENTS))
    assert_left_out(found, 14_000, EVENTS)
    assert "HLA-DR" in found.notes[0] and not found.flags
    assert next(iter(found.trace.levels)) == "HLA-DR"
    assert found.trace.left_out[0] == pytest.approx(found.unstable[0], rel=1e-3)
    assert msgspec.json.decode(msgspec.json.encode(found.trace), type=Trace) == found.trace


def test_a_short_clog_is_left_out(check):
    assert_left_out(check(dimmed(9100, 9600, 0.3, (0, 1, 2, 3, 4))), 9100, 9600)


def test_the_end_of_a_fade_is_left_out(check):
    ((first, last),) = check(dimmed(10_000, EVENTS, np.linspace(1, 0.1, 10_000)[:, None])).unstable
    assert 12_000 < first < 17_000 and last == EVENTS


def test_the_source_tells_that_the_majority_is_the_faulty_part(check):
    found = check(dimmed(4000, EVENTS))
    assert_left_out(found, 4000, EVENTS)
    assert "smaller part is kept" in found.flags[0].text


def test_a_laser_lost_almost_at_once_is_flagged(check):
    assert "fault may be in the rest" in check(dimmed(600, EVENTS)).flags[0].text


def test_two_states_equally_like_the_source_are_flagged(check):
    values = dimmed(12_000, EVENTS, 0.25)
    values[:, HLA_DR] *= 2
    assert "not clear which part" in check(values).flags[0].text


def test_changes_that_move_no_count_cost_nothing(check):
    assert not check(dimmed(14_000, EVENTS, 0.85)).unstable
    assert not check(dimmed(14_000, EVENTS), unused=["HLA-DR"]).unstable


def test_rows_that_are_not_in_order_of_time_lose_nothing(check):
    faulty, stable = dimmed(14_000, EVENTS), stained(EVENTS)
    by_population = stable[np.argsort(stable[:, HLA_DR] > 2000, kind="stable")]
    stopped_clock = np.column_stack([faulty[:, :-1], np.zeros(EVENTS)])
    for values in (np.random.default_rng(0).permutation(faulty), by_population, stopped_clock, faulty[:, :-1]):
        found = check(values)
        assert not found.unstable and found.trace is None


def test_populations_one_after_another_are_no_fault_even_under_a_running_clock(check):
    values = stained(EVENTS)
    values[:, :-1] = values[np.argsort((values[:, 2:5] > 2000) @ [1, 2, 4]), :-1]
    assert not check(values).unstable


def test_missing_values_and_a_coarse_clock_are_borne(check):
    values = dimmed(14_000, EVENTS)
    values[::50, 2], values[::77, 3] = np.nan, np.inf
    values[:, -1] //= 4000
    found = check(values)
    assert_left_out(found, 14_000, EVENTS)
    assert found.trace.rates == pytest.approx([4000] * len(found.trace.rates), rel=0.01)


def test_real_stable_tubes_lose_nothing(shared):
    for path in (shared / "studies/activation").glob("*.fcs"):
        sample = open_sample(path)
        events = choose_panel(sample, PanelSettings()).events(sample)
        found = check_acquisition(events, events.present)
        assert found.trace and not found.unstable


def test_damaged_values_near_the_largest_float_hide_no_fault(check):
    values = dimmed(14_000, EVENTS)
    values[::50, 0], values[1::50, 2] = 3e38, -3e38
    assert_left_out(check(values), 14_000, EVENTS)
