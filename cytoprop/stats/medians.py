"""Each population's median of every marker, over all of its events."""

from collections.abc import Sequence

import numpy as np

from cytoprop.model.gated import GatedTarget
from cytoprop.panel.marker import Marker
from cytoprop.results import Median
from cytoprop.stats.selection import Block, middles, streamed_middles

_VALUES_AT_ONCE = 3_000_000


def population_medians(gated: GatedTarget, populations: Sequence[str]) -> tuple[Median, ...]:
    """In single precision, as FCS files hold their values. Markers that the target lacks are left out."""
    events = gated.events
    present = np.flatnonzero(events.present)

    def read(rows: np.ndarray) -> Block:
        """Linear values, and below them the corrected ones on the panel's scales."""
        linear = events.linear(rows, present).T.astype(np.float32)
        with np.errstate(all="ignore"):
            corrected = gated.correct(events.scaled(rows)).T[present]
        values = np.concatenate([linear, corrected], dtype=np.float32)
        values[np.tile(~np.isfinite(linear), (2, 1))] = np.nan
        return values, gated.members(rows)

    rows = events.draw(_VALUES_AT_ONCE // len(events.markers))
    if len(rows) == events.stable_count:
        found = middles(*read(rows))
    else:
        found = streamed_middles(read(rows), lambda: map(read, events.blocks()))
    linear, corrected = np.split(found.astype(float), 2, axis=1)
    markers = [events.markers[marker] for marker in present]
    for place, marker in enumerate(markers):
        corrected[:, place] = _unscaled(marker, corrected[:, place], linear[:, place])
    return tuple(
        Median(name, marker.name, _mean(linear[row, place]), _mean(corrected[row, place]), int(gated.counts[row]))
        for row, name in enumerate(populations)
        for place, marker in enumerate(markers)
    )


def _unscaled(marker: Marker, scaled: np.ndarray, uncorrected: np.ndarray) -> np.ndarray:
    """In linear units; exactly `uncorrected` where the correction moved nothing."""
    if marker.cofactor is None:
        return scaled
    grid = marker.cofactor * np.sinh(np.linspace(-20, 20, 8001))
    linear = np.interp(scaled, marker.scale(grid), grid)
    unmoved = np.isclose(scaled, marker.scale(uncorrected.ravel()).reshape(scaled.shape), rtol=0, atol=1e-5)
    return np.where(unmoved, uncorrected, linear)


def _mean(pair: np.ndarray) -> float | None:
    return None if np.isnan(pair).any() else float(f"{pair.mean():.7g}")
