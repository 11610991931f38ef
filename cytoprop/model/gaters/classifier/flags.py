"""Reasons not to trust an estimate, in words for the user."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from cytoprop.model.gaters.classifier.alignment import align
from cytoprop.model.gaters.classifier.novelty import squared_distances
from cytoprop.model.gaters.classifier.reading import Reading
from cytoprop.model.gaters.classifier.template import Template

FEWEST_EVENTS = 500
LEAST_SEPARATION = 0.45
# Distances are in marker ranges.
LARGEST_DRIFT = 0.4
LARGEST_GAIN = 8  # Times brighter or dimmer.
MODEST_CHANGE = 0.4
LARGEST_MISFIT = 0.16
# A sample from another instrument fits loosely everywhere, and may leave more unexplained.
UNEXPLAINED_LIMIT = 0.025
UNEXPLAINED_PER_MISFIT = 1.0
LEAST_SPREAD_RATIO = 0.2
SPREAD_EVENTS = 3000

SWAP_PROBES = 250
SWAP_SOURCE_POINTS = 400
SWAP_EVENTS = 2000
LEAST_SWAP_WEIGHT = 0.3
SUSPECT_RATIO = 0.95
GOOD_FIT = 0.04  # Two like channels, such as pulse widths, may merely have drifted past each other.
SWAPPED_RATIO = 0.85


def flags(reading: Reading, values: np.ndarray, unexplained: float, markers: Sequence[str]) -> Iterator[str]:
    """`values` are the target's events in random order. A cause is named rather than all of its symptoms."""
    if len(values) < FEWEST_EVENTS:
        yield f"too few events ({len(values)})"
        return
    if reading.template.separation < LEAST_SEPARATION:
        yield "the markers hardly tell the source's populations apart"
        return
    if dead := _dead_markers(reading, values[:SPREAD_EVENTS]):
        yield f"little or no signal in {', '.join(markers[marker] for marker in dead)}"
        return
    if pair := _swapped_pair(reading.template, values[:SWAP_EVENTS]):
        yield f"{markers[pair[0]]} and {markers[pair[1]]} look swapped, or one has failed"
        return
    alignment = reading.alignment
    if drifted := _drifted_markers(reading):
        yield f"extreme drift in {', '.join(markers[marker] for marker in drifted)}"
    if unexplained > UNEXPLAINED_LIMIT + UNEXPLAINED_PER_MISFIT * alignment.typical_misfit:
        yield f"{unexplained:.0%} of events are unlike the source's"
    elif alignment.misfit > LARGEST_MISFIT:
        yield "populations are shaped unlike the source's"


def _drifted_markers(reading: Reading) -> list[int]:
    template, drift = reading.template, reading.alignment.drift
    before, after = drift.scaling.undo(template.bright), drift.add(template.bright[None])[0]
    change = np.abs(after - before)
    far = reading.alignment.distances * np.sqrt(template.gates.marker_weights) > LARGEST_DRIFT
    # A modest gain moves a narrow linear channel, such as a pulse width, by many of its ranges.
    modest = change < MODEST_CHANGE * np.abs(before)
    extreme = np.where(drift.logarithmic, far | (change > np.log(LARGEST_GAIN)), far & ~modest)
    return np.flatnonzero(template.gates.used & extreme).tolist()


def _dead_markers(reading: Reading, values: np.ndarray) -> list[int]:
    """Markers that spread far less than the source's would, with its classes in the target's proportions."""
    template = reading.template
    weights = (reading.shares / np.bincount(template.classes))[template.classes]
    low, high = np.quantile(template.points, [0.02, 0.98], axis=0, weights=weights, method="inverted_cdf")
    found = np.ptp(np.quantile(values, [0.005, 0.995], axis=0), axis=0) / template.unmoved.scaling.spread
    return np.flatnonzero(found < LEAST_SPREAD_RATIO * (high - low)).tolist()


def _swapped_pair(template: Template, values: np.ndarray) -> tuple[int, int] | None:
    """Two markers whose exchange brings events closer to the source's, and populations too once aligned."""
    weights = np.maximum(template.gates.marker_weights, LEAST_SWAP_WEIGHT)
    source = template.points[:: max(1, len(template.points) // SWAP_SOURCE_POINTS)] * weights

    def remoteness(events: np.ndarray) -> float:
        nearest = squared_distances(source, template.unmoved.scaling.apply(events) * weights).min(axis=0)
        return float(np.sqrt(nearest.clip(1e-12)).mean())

    def misfit(events: np.ndarray) -> float:
        return float(np.linalg.norm(weights * align(template, events).misfits) / np.linalg.norm(weights))

    def exchanged(events: np.ndarray, pair: tuple[int, int]) -> np.ndarray:
        order = np.arange(events.shape[1])
        order[list(pair)] = pair[::-1]
        return events[:, order]

    probes = values[:SWAP_PROBES]
    pairs = [pair for pair in combinations(range(values.shape[1]), 2) if template.gates.used[list(pair)].any()]
    if not pairs:
        return None
    least, pair = min((remoteness(exchanged(probes, pair)), pair) for pair in pairs)
    ratio = least / remoteness(probes)
    if ratio > SUSPECT_RATIO or (as_named := misfit(values)) < GOOD_FIT:
        return None
    return pair if ratio * misfit(exchanged(values, pair)) < SWAPPED_RATIO * as_named else None
