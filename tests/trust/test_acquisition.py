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
HLA_DR, LASER = 4, (3, 4)


@pytest.fixture
def check(tmp_path):
    panel = choose_panel(open_sample(write(tmp_path / "source.fcs", stained(seed=1), markers=MARKERS)), PanelSettings())

    def check(values, unused=()):
        path = write(tmp_path / "target.fcs", values, (*CHANNELS, "SampleID")[: values.shape[1]], MARKERS)
        events = panel.events(open_sample(path))
        return check_acquisition(events, ~np.isin(panel.markers, unused))

    return check


def dimmed(start, stop, gain=0.01, columns=LASER):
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
        assert (found.unstable, found.notes, found.flags) == ((), (), ()) and not found.change


def test_a_lost_laser_is_left_out_and_named(check):
    found = check(dimmed(14_000, EVENTS))
    assert_left_out(found, 14_000, EVENTS)
    assert "HLA-DR" in found.notes[0] and not found.flags
    assert set(list(found.trace.levels)[:2]) == {"CD4", "HLA-DR"}
    assert found.trace.left_out[0] == pytest.approx(found.unstable[0], rel=1e-3)
    assert msgspec.json.decode(msgspec.json.encode(found.trace), type=Trace) == found.trace


def test_a_short_clog_is_left_out(check):
    assert_left_out(check(dimmed(9100, 9600, 0.3, (0, 1, 2, 3, 4))), 9100, 9600)


def test_the_end_of_a_fade_is_left_out(check):
    ((first, last),) = check(dimmed(10_000, EVENTS, np.linspace(1, 0.1, 10_000)[:, None])).unstable
    assert 12_000 < first < 17_000 and last == EVENTS


def test_a_laser_lost_for_most_of_the_tube_is_left_out_and_flagged(check):
    found = check(dimmed(4000, EVENTS))
    assert_left_out(found, 4000, EVENTS)
    assert "much of the tube" in found.flags[0].text


def test_a_marker_that_no_gate_uses_shows_that_the_laser_failed(check):
    assert_left_out(check(dimmed(14_000, EVENTS), unused=["CD4"]), 14_000, EVENTS)


def test_a_clog_as_the_tube_opens_is_left_out(check):
    assert_left_out(check(dimmed(0, 3000, 0.3, (2, 3, 4))), 0, 3000)


def test_a_burst_of_debris_is_left_out_if_the_flow_changed_too(check):
    values = stained(EVENTS)
    values[9000:10_000:2, :2] *= 0.2
    assert check(values).change and not check(values).unstable
    values[:, -1] = np.where((values[:, -1] >= 9000) & (values[:, -1] < 10_000), 0.3, 1).cumsum()
    assert_left_out(check(values), 9000, 10_000)


def responding(start, stop, share, columns):
    values = stained(EVENTS)
    values[:, columns] = np.random.default_rng(1).lognormal(6.5, 0.3, (EVENTS, len(columns)))
    values[start + np.flatnonzero(np.random.default_rng(2).random(stop - start) < share)[:, None], columns] *= 15
    return values


def efflux_seen_by_two_detectors():
    values = dimmed(14_000, EVENTS, 0.1, (3,))
    values[:, 4] = 0.3 * values[:, 3]
    return values


def a_dimmer_tube_of_other_cells():
    values = dimmed(14_000, EVENTS, 0.5)
    values[14_000::2, :2] *= 0.3
    return values


def two_donors():
    values = stained(EVENTS)
    values[14_000:, 2], values[14_000:, 3] = values[14_000:, 2] * 3, values[14_000:, 3] * 0.3
    return values


@pytest.mark.parametrize(
    "values",
    [
        responding(12_000, EVENTS, 0.4, [4]),
        responding(4000, EVENTS, 1, [3, 4]),
        responding(3000, 15_000, 1, [3, 4]),
        responding(9000, 9700, 1, [3, 4]),
        dimmed(14_000, EVENTS, columns=(HLA_DR,)),
        dimmed(600, EVENTS),
        efflux_seen_by_two_detectors(),
        two_donors(),
        a_dimmer_tube_of_other_cells(),
    ],
    ids=["late", "early", "passing", "spike", "one dye lost", "lost at once", "efflux", "two donors", "dimmer tube"],
)
def test_what_cells_could_have_done_is_kept_and_flagged(check, values):
    found = check(values)
    assert not found.unstable and "were kept" in found.change.text


def test_changes_that_move_no_count_cost_nothing(check):
    assert not check(dimmed(14_000, EVENTS, 0.85)).unstable
    assert not check(dimmed(14_000, EVENTS), unused=["CD4", "HLA-DR"]).unstable


def test_without_one_running_clock_a_clog_is_kept_and_flagged(check):
    clogged = dimmed(9000, 13_000, 0.2, (2, 3, 4))
    restarting, stopped = (np.column_stack([clogged[:, :-1], clogged[:, -1] % ticks]) for ticks in (7000, 1))
    joined = np.column_stack([clogged, np.searchsorted([9000, 13_000], clogged[:, -1])])
    for values in (clogged[:, :-1], restarting, stopped, joined):
        found = check(values)
        assert not found.unstable and found.trace is None and "no clock" in found.change.text
        assert found.changed[0] == pytest.approx((9000, 13_000), abs=400)


def test_rows_in_another_order_are_no_fault(check):
    stable = stained(EVENTS)
    by_population = stable[np.argsort((stable[:, 2:5] > 2000) @ [1, 2, 4], kind="stable")]
    for values in (np.random.default_rng(0).permutation(dimmed(14_000, EVENTS)), by_population):
        found = check(values)
        assert not found.unstable and not found.change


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
