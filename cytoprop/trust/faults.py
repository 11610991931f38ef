"""Which of an acquisition's segments are faulty: those unlike its steady state, which the source helps to choose."""

from itertools import pairwise

import numpy as np

from cytoprop.formats.channels import Role
from cytoprop.panel.events import Events
from cytoprop.trust.segments import cumulative_angles, departures
from cytoprop.trust.signal import brightness_units

TOLERANCE = 0.25  # A change of 28% in brightness, which the gap between two populations absorbs.
_STANDARD_ERRORS = 3.0
_CANDIDATES = 12
_LEAST_KEPT = 0.05
_MUCH_LOST, _MOST_LOST = 0.2, 0.5
_OTHER_CELLS = 1.0  # in log brightness


def faulty_segments(
    events: Events, markers: np.ndarray, rows: np.ndarray, values: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, str]:
    """The gaps, (segments, markers), that put segments out, zero for those kept; and any reason to doubt the choice.

    `values` are those of `rows` and `markers`, in tolerances. `edges` are places in `rows`.
    """
    angles, sizes = cumulative_angles(values, edges), np.diff(edges)
    shares = sizes / sizes.sum()

    def telling_gaps(reference: int) -> np.ndarray:
        gaps = departures(angles, reference)
        chance = 0.5 * np.sqrt(1 / sizes + 1 / sizes[reference])
        return gaps * (gaps > _STANDARD_ERRORS * chance[:, None])

    candidates = np.argsort(-sizes, kind="stable")[:_CANDIDATES].tolist()
    support = {each: shares[~departures(angles, each).any(axis=1)].sum() for each in candidates}
    # Its own length counts too, or the early part of a fade would outvote the steady signal before it.
    usual = max(candidates, key=lambda each: support[each] + shares[each])
    gaps = telling_gaps(usual)
    out, moved = gaps.sum(axis=1) > 0, markers[gaps.any(axis=0)]
    if not out.any():
        return gaps, ""

    # A fault dims stains or brightens them. Long runs that each have a stain of their own are sorted populations.
    offsets = _offsets_from_source(events, moved, rows, edges)
    stains = [events.markers[marker].channel.role is Role.SIGNAL for marker in moved]
    long = offsets[[each for each in candidates if shares[each] >= _LEAST_KEPT]][:, 2, stains]
    brighter = (long[:, None] > long + _OTHER_CELLS).any(axis=2)
    if (brighter & brighter.T).any():
        return np.zeros_like(gaps), ""

    # The longest state is not always the right one: a laser may be out for most of a tube.
    distances = np.sqrt((offsets**2).mean(axis=(1, 2)))
    better = [each for each in candidates if out[each] and _much_nearer(distances[each], distances[usual])]
    if ample := [each for each in better if support[each] >= _LEAST_KEPT]:
        return telling_gaps(min(ample, key=distances.__getitem__)), "the smaller part is kept, being like the source"
    if better:
        return gaps, "they are more like the source than those kept, so the fault may be in the rest"
    if shares[out].sum() > _MOST_LOST:
        return gaps, "that is most of the tube"
    confirmed = _much_nearer(distances[usual], np.average(distances[out], weights=shares[out]))
    return gaps, "" if confirmed or shares[out].sum() < _MUCH_LOST else "it is not clear which part is right"


def _offsets_from_source(events: Events, markers: np.ndarray, rows: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """The detectors' 50th, 75th, 90th and 99th percentiles less the source's, (segments, 4, markers), as logs."""
    chosen = [events.markers[marker] for marker in markers]
    stored = events.sample.read([events.columns[marker] or 0 for marker in markers], rows)
    stored = np.nan_to_num(stored, posinf=0, neginf=0)
    found = np.array([np.quantile(stored[start:stop], (0.5, 0.75, 0.9, 0.99), 0) for start, stop in pairwise(edges)])
    for place, marker in enumerate(chosen):
        source = marker.scale(np.array([marker.shape.median, marker.shape.p75, marker.shape.p90, marker.shape.p99]))
        found[:, :, place] = marker.scale(found[:, :, place].ravel()).reshape(len(found), -1) - source
    return found / brightness_units(chosen)


def _much_nearer(distance: float, other: float) -> bool:
    """By more than ordinary drift between tubes would explain."""
    return distance < other - 2 * TOLERANCE and distance < 0.7 * other
