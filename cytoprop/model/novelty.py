"""Events that no mixture of the source's populations explains."""

import numpy as np

from cytoprop.model.draws import rows_by_class
from cytoprop.model.reading import Reading

EVENTS = 1500
PROBES = 750
NEIGHBOURHOOD = 0.02  # Of the target's events.
FEWEST_NEIGHBOURS = 10
LEAST_DENSITY_RATIO = 0.1
BEYOND_RANGE = 0.25  # In marker ranges.
CLASS_SHIFT_PER_MISFIT = 2


def unexplained_share(reading: Reading, values: np.ndarray) -> float:
    """The share of events that lie beyond the source's range, or where the target is ten times denser than it.

    The source's classes are first given their shares in the target. `values` are events in random order.
    """
    template = reading.template
    least, low, most = template.extremes
    points = reading.alignment.drift.remove(values[:EVENTS])
    beyond = (points > most + BEYOND_RANGE) | (points < least - BEYOND_RANGE) & ~template.gates.used

    labels = template.gates.label(points)
    medians = template.landmarks.quantiles[:, template.landmarks.quantiles.shape[1] // 2]
    allowed = CLASS_SHIFT_PER_MISFIT * reading.alignment.typical_misfit
    for median, rows in zip(medians, rows_by_class(labels, len(medians)), strict=True):
        if len(rows) >= FEWEST_NEIGHBOURS:
            points[rows] -= np.clip(np.median(points[rows], axis=0) - median, -allowed, allowed)

    # How far a negative population spreads below zero depends on compensation, not on the cells.
    used = template.gates.used
    target, source = (
        (np.maximum(each, low) * template.gates.marker_weights)[:, used] for each in (points, template.survey)
    )
    target, source = target.astype(np.float32), source.astype(np.float32)
    shares = np.bincount(labels, minlength=len(medians)) / len(labels)
    masses = (shares / np.bincount(template.survey_classes))[template.survey_classes].astype(np.float32)

    neighbours = min(len(target) - 1, max(FEWEST_NEIGHBOURS, int(NEIGHBOURHOOD * len(target))))
    probes = target[:PROBES]
    radii = np.partition(squared_distances(probes, target), neighbours, axis=1)[:, neighbours, None]
    nearby = (squared_distances(probes, source) <= radii + 1e-5) @ masses
    crowded = nearby < LEAST_DENSITY_RATIO * neighbours / len(target)
    return float((crowded | beyond[:PROBES].any(axis=1)).mean())


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    distances = first @ (-2 * second.T)
    distances += (second * second).sum(axis=1)
    distances += (first * first).sum(axis=1)[:, None]
    return distances
