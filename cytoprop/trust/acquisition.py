"""The stretches of an acquisition whose signal departs enough to change the answer: a lost laser, a clog, fading."""

from dataclasses import dataclass

import numpy as np

from cytoprop.formats.channels import Role
from cytoprop.formats.gating import runs_of
from cytoprop.formats.sample import Sample
from cytoprop.panel.events import Events, Stretch
from cytoprop.panel.marker import Marker
from cytoprop.panel.scales import arcsinh
from cytoprop.trust.faults import TOLERANCE, faulty_segments
from cytoprop.trust.flags import Flag, Trace
from cytoprop.trust.segments import steady_segments
from cytoprop.trust.signal import brightness_units

_BIN_EVENTS = 100
_MIN_BINS, _USUAL_BINS, _MAX_BINS = 5, 64, 128
_MAX_BIN_EVENTS = 400
_NOISE_ZONE = 4.0  # Cofactors. The baseline of negative cells wanders, and changes no count by doing so.
_TRACED_MARKERS = 3
_BEYOND_ANY_DETECTOR = 1e15  # Such values are damage, and their squares would overflow.


@dataclass(frozen=True)
class Acquisition:
    """`unstable` is for `Events.unstable`. A file whose rows are not in order of time has no trace."""

    unstable: tuple[Stretch, ...] = ()
    trace: Trace | None = None
    notes: tuple[str, ...] = ()
    flags: tuple[Flag, ...] = ()


def check_acquisition(events: Events, used: np.ndarray) -> Acquisition:
    """`used` marks the markers that the gates depend on. The cost is bounded, whatever the size of the file."""
    count, markers = events.sample.event_count, np.flatnonzero(used & events.present)
    bins = min(count // _BIN_EVENTS, int(np.clip(count // 1000, _USUAL_BINS, _MAX_BINS)))
    if bins < _MIN_BINS or not len(markers):
        return Acquisition()
    size = min(count // bins, int(np.clip(count // (10 * bins), _BIN_EVENTS, _MAX_BIN_EVENTS)))
    rows = np.linspace(0, count - 1, bins * size).astype(np.int64)
    times = _clock(events.sample, rows)
    if times is None:
        return Acquisition()
    linear = _without_outliers(events.linear(rows, markers))
    values = _in_tolerances(linear, [events.markers[marker] for marker in markers])
    edges = steady_segments(values, bins) * size
    moved = np.ptp(values.reshape(bins, size, -1).mean(axis=1), axis=0)
    stretches: tuple[Stretch, ...] = ()
    notes, flags = [], []
    if len(edges) > 2:
        gaps, doubt = faulty_segments(events, markers, rows, values, edges)
        if gaps.any():
            moved = np.diff(edges) @ gaps
            # A fault starts within a bin, and may be too small a part of it to be seen there.
            stretches = _stretches(edges[:-1][gaps.any(axis=1)], edges[1:][gaps.any(axis=1)], size // 2, rows, count)
            culprits = markers[np.argsort(-moved)[: min(np.count_nonzero(moved), _TRACED_MARKERS)]].tolist()
            lost = sum(stop - start for start, stop in stretches)
            names = ", ".join(events.markers[marker].name for marker in culprits)
            text = f"{lost:,} events ({lost / count:.0%}) were left out, as the signal of {names} changed over time"
            if doubt:
                advice = "Look at the sample against time; --no-clean keeps every event"
                flags.append(Flag(f"{text}; {doubt}. {advice}", "unstable acquisition", markers=tuple(culprits)))
            else:
                notes.append(text)
    traced = [(events.markers[markers[at]], linear[:, at]) for at in np.argsort(-moved)[:_TRACED_MARKERS]]
    levels = {marker.name: marker.scale(column).reshape(bins, size).mean(axis=1) for marker, column in traced}
    return Acquisition(stretches, _trace(rows, times, bins, levels, stretches), tuple(notes), tuple(flags))


def _clock(sample: Sample, rows: np.ndarray) -> np.ndarray | None:
    """Seconds from the first event, if the rows are in the order in which they were acquired."""
    columns = [column for column, channel in enumerate(sample.channels) if channel.role is Role.TIME]
    for ticks in sample.read(columns, rows).T:
        if np.isfinite(ticks).all() and ticks[-1] > ticks[0]:
            latest = np.maximum.accumulate(ticks)
            # Some instruments store neighbouring events slightly out of turn.
            if (latest - ticks).max() <= (ticks[-1] - ticks[0]) / _MAX_BINS:
                return (latest - ticks[0]) * sample.time_step
    return None


def _without_outliers(values: np.ndarray) -> np.ndarray:
    """Clipped to all but the extreme thousandths, with missing values at the bottom."""
    values = np.where(np.abs(values) < _BEYOND_ANY_DETECTOR, values, np.nan).astype(np.float32)
    ordered = np.sort(values.T, axis=1)
    last = (np.isfinite(ordered).sum(axis=1) - 1).clip(0)
    low, high = np.nan_to_num(np.take_along_axis(ordered, np.outer(last, (0.001, 0.999)).round().astype(int), 1)).T
    return np.minimum(np.fmax(values, low), high)


def _in_tolerances(linear: np.ndarray, markers: list[Marker]) -> np.ndarray:
    values = np.empty_like(linear)
    for place, (marker, unit) in enumerate(zip(markers, brightness_units(markers), strict=True)):
        column = linear[:, place]
        values[:, place] = arcsinh(column, _NOISE_ZONE * marker.cofactor) if marker.cofactor else column / unit
    return values / TOLERANCE


def _stretches(starts: np.ndarray, stops: np.ndarray, margin: int, rows: np.ndarray, count: int) -> tuple[Stretch, ...]:
    """Spans of places in `rows`, widened and joined, as rows of the file."""
    out = np.zeros(len(rows), bool)
    for start, stop in zip(starts, stops, strict=True):
        out[max(start - margin, 0) : stop + margin] = True
    edges = np.append(rows, count)
    return tuple((int(edges[start]), int(edges[stop])) for start, stop in runs_of(out))


def _trace(
    rows: np.ndarray, times: np.ndarray, bins: int, levels: dict[str, np.ndarray], stretches: tuple[Stretch, ...]
) -> Trace:
    # A coarse clock gives many events one time; they are spread evenly up to its next tick.
    ticks, first = np.unique(times, return_index=True)
    marks = np.append(rows[first], rows[-1] + 1), np.append(ticks, 2 * ticks[-1] - ticks[-2])
    edges = np.interp(np.linspace(0, rows[-1] + 1, bins + 1), *marks)
    spans = [_rounded(np.interp(stretch, *marks), 6) for stretch in stretches]
    return Trace(
        _rounded(edges, 6),
        _rounded((rows[-1] + 1) / bins / np.diff(edges), 3),
        {name: _rounded(level, 4) for name, level in levels.items()},
        tuple((start, stop) for start, stop in spans),
    )


def _rounded(values: np.ndarray, digits: int) -> tuple[float, ...]:
    return tuple(float(f"{value:.{digits}g}") for value in values.tolist())
