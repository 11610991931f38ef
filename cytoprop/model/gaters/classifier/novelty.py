"""Events that no mixture of the source's populations explains."""

import numpy as np

from cytoprop.model.draws import rows_by_class
from cytoprop.model.drift.scaling import FURTHEST
from cytoprop.model.gaters.classifier.reading import Reading

EVENTS = 3000
PROBES = 1000
NEIGHBOURS = 20
SOURCE_NEIGHBOURS = 15
FEWEST_TO_SHIFT = 10
CLASS_SHIFT_PER_MISFIT = 2
BIN_WIDTH = 0.1  # In marker ranges.
# The source's density over the target's, below which an event is unexplained.
LEAST_RATIO_ON_ONE_MARKER = 0.1
LEAST_RATIO_JOINTLY = 0.2
HALVING_MISFIT = 0.02  # The joint test relaxes for a sample that fits loosely everywhere.


def unexplained_share(reading: Reading, values: np.ndarray) -> float:
    """The share of events where the target is many times denser than the source with the same class shares.

    Density is taken jointly over the gates' markers, and on each marker alone: a new population may show only on a
    marker that no gate needed. `values` are events in random order.
    """
    template, misfit = reading.template, reading.alignment.typical_misfit
    gates, medians = template.gates, template.landmarks.medians
    points = reading.alignment.drift.remove(values[:EVENTS])
    labels = gates.deal(points, reading.shares)
    allowed = CLASS_SHIFT_PER_MISFIT * misfit
    for median, rows in zip(medians, rows_by_class(labels, len(medians)), strict=True):
        if len(rows) >= FEWEST_TO_SHIFT:
            points[rows] -= np.clip(np.median(points[rows], axis=0) - median, -allowed, allowed)
    shares = np.bincount(labels, minlength=len(medians)) / len(labels)
    masses = (shares / np.bincount(template.survey_classes))[template.survey_classes].astype(np.float32)

    # How far a gated negative population spreads below zero depends on compensation, not on the cells.
    floor = np.where(gates.used, template.dim, -FURTHEST).astype(np.float32)
    target, source = np.maximum(points, floor), np.maximum(template.survey, floor)
    singly = np.min([_histogram_ratios(*columns, masses) for columns in zip(target.T, source.T, strict=True)], axis=0)
    weights = gates.marker_weights[gates.used]
    jointly = _neighbourhood_ratios(target[:, gates.used] * weights, source[:, gates.used] * weights, masses)
    least_jointly = LEAST_RATIO_JOINTLY / (1 + (misfit / HALVING_MISFIT) ** 2)
    return float(((singly[:PROBES] < LEAST_RATIO_ON_ONE_MARKER) | (jointly < least_jointly)).mean())


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    distances = first @ (-2 * second.T)
    distances += (second * second).sum(axis=1)
    distances += (first * first).sum(axis=1)[:, None]
    return distances


def _histogram_ratios(target: np.ndarray, source: np.ndarray, masses: np.ndarray) -> np.ndarray:
    last = round(2 * FURTHEST / BIN_WIDTH)
    target_bins, source_bins = (((each + FURTHEST) / BIN_WIDTH).astype(int).clip(0, last) for each in (target, source))
    found = np.convolve(np.bincount(target_bins, minlength=last + 1), np.ones(3), "same") / len(target)
    expected = np.convolve(np.bincount(source_bins, masses, last + 1), np.ones(3), "same")
    return expected[target_bins] / found[target_bins]


def _neighbourhood_ratios(target: np.ndarray, source: np.ndarray, masses: np.ndarray) -> np.ndarray:
    # Wide enough to hold several of the source's points too, or chance alone would leave some empty.
    neighbours = min(int(max(NEIGHBOURS, SOURCE_NEIGHBOURS * len(target) * masses @ masses)), len(target) - 1)
    probes = target[:PROBES]
    radii = np.partition(squared_distances(probes, target), neighbours, axis=1)[:, neighbours, None]
    return (squared_distances(probes, source) <= radii + 1e-5) @ masses * len(target) / max(neighbours, 1)
