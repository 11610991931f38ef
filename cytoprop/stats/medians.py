"""Each population's median of every marker, over all of its events."""

from collections.abc import Sequence

import numpy as np

from cytoprop.formats.channels import Role, without_compensation_prefix
from cytoprop.methods.gated import GatedTarget
from cytoprop.panel.events import Events
from cytoprop.panel.marker import Marker
from cytoprop.panel.matching import usable_columns
from cytoprop.panel.selection import find_bookkeeping
from cytoprop.stats.selection import Block, middles, streamed_middles
from cytoprop.store.results import Median

_VALUES_AT_ONCE = 3_000_000
_PROBE = 2000


def population_medians(gated: GatedTarget, populations: Sequence[str]) -> tuple[Median, ...]:
    """Of every marker that the target has, in single precision, as FCS files hold their values.

    Those of the panel come first. No drift is known for the others, so they have no corrected median.
    """
    events = gated.events
    own = {column: name for column, name in zip(events.columns, gated.marker_names, strict=True) if column is not None}
    markers = own | _other_markers(events, {*own.values()})

    def read(rows: np.ndarray) -> Block:
        values = events.compensation.read(events.sample, list(markers), rows).T.astype(np.float32)
        values[np.isinf(values)] = np.nan
        return values, gated.members(rows)

    rows = events.draw(_VALUES_AT_ONCE // len(markers))
    if len(rows) == events.stable_count:
        found = middles(*read(rows))
    else:
        found = streamed_middles(read(rows), lambda: map(read, events.blocks()))
    linear, corrected = found.astype(float), np.full(found.shape, np.nan)
    for middle in range(2):
        corrected[:, : len(own), middle] = _corrected(gated, linear[:, : len(own), middle])
    counts = gated.by_loss.in_gates if gated.by_loss else gated.counts
    channels = [without_compensation_prefix(events.sample.channels[column].name) for column in markers]
    return tuple(
        Median(name, marker, _mean(linear[row, place]), _mean(corrected[row, place]), int(counts[row]), channels[place])
        for row, name in enumerate(populations)
        for place, marker in enumerate(markers.values())
    )


def _other_markers(events: Events, taken: set[str]) -> dict[int, str]:
    """By column, those that the source lacks or `--markers` leaves out. None takes the name of another."""
    sample = events.sample
    spare = [
        column
        for column in usable_columns(sample.channels)
        if column not in events.columns and sample.channels[column].role is not Role.TIME
    ]
    unused = find_bookkeeping(sample, sample.probe(_PROBE), None, None) if spare else set()
    names = {}
    for column in sorted(set(spare) - unused):
        label = sample.channels[column].label
        names[column] = f"{label} (channel {column + 1})" if label in taken else label
        taken.add(label)
    return names


def _corrected(gated: GatedTarget, linear: np.ndarray) -> np.ndarray:
    """For linear values, (rows, markers present). A correction keeps each marker's order, so a middle stays one."""
    markers, present = gated.events.markers, np.flatnonzero(gated.events.present)
    scaled, corrected = np.zeros((len(linear), len(markers)), np.float32), linear.copy()
    with np.errstate(all="ignore"):
        for place, column in zip(present, linear.T, strict=True):
            scaled[:, place] = markers[place].scale(column)
        after = gated.correct(scaled)
    for place, column in zip(present, corrected.T, strict=True):
        moved = np.abs(after[:, place] - scaled[:, place]) > 1e-5
        column[moved] = _unscaled(markers[place], after[moved, place])
    return corrected


def _unscaled(marker: Marker, scaled: np.ndarray) -> np.ndarray:
    if marker.cofactor is None:
        return scaled
    grid = marker.cofactor * np.sinh(np.linspace(-20, 20, 8001))
    return np.interp(scaled, marker.scale(grid), grid)


def _mean(pair: np.ndarray) -> float | None:
    return None if np.isnan(pair).any() else float(f"{pair.mean():.7g}")
