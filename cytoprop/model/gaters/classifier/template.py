"""Everything learnt from one gated sample."""

from dataclasses import dataclass

import numpy as np

from cytoprop.model.draws import Purpose, draw_by_class, draw_evenly, generator, points_per_class
from cytoprop.model.drift.drift import Drift
from cytoprop.model.drift.scaling import Scaling
from cytoprop.model.gaters.classifier.boundaries import Boundary, find_boundaries
from cytoprop.model.gaters.classifier.gates import MOST_PROBABILITIES, Gates, learn_gates
from cytoprop.model.gaters.classifier.landmarks import Landmarks, class_covariances

NUDGE = 0.03  # In marker ranges.
TYPICAL_EVENTS = 40_000
SURVEY_PER_POINT = 4


@dataclass(frozen=True)
class GatedEvents:
    """Events in the panel's units with their classes. `class_counts` are the whole file's, if these are a draw."""

    values: np.ndarray
    classes: np.ndarray
    class_counts: np.ndarray | None = None


@dataclass(frozen=True)
class Template:
    """A source's gates and the shapes of its populations, on its own scale.

    Its classes are numbered from 0 without gaps; `present` gives their numbers among all the sources' classes.
    `points` are a seeded draw for transport and `survey` a larger, fixed one. `dim` and `bright` are each marker's
    2nd and 99.9th percentiles.
    `confusion[k, l]` is the share of class k counted as l, and `leaks[i]` its change when every event gets the i-th
    nudge (a used marker, up or down).
    """

    present: np.ndarray
    counts: np.ndarray
    unmoved: Drift
    gates: Gates
    boundaries: tuple[Boundary, ...]
    landmarks: Landmarks
    covariances: np.ndarray
    points: np.ndarray
    classes: np.ndarray
    survey: np.ndarray
    survey_classes: np.ndarray
    dim: np.ndarray
    bright: np.ndarray
    confusion: np.ndarray
    leaks: np.ndarray

    @property
    def separation(self) -> float:
        """From 0, if the markers say nothing about the labels, to 1, if they settle them."""
        shares = self.gates.shares
        missed, by_chance = 1 - shares @ np.diagonal(self.confusion), 1 - shares @ shares
        return float(1 - missed / by_chance) if len(shares) > 1 else 1.0


def learn_template(source: GatedEvents, logarithmic: np.ndarray, seed: int) -> Template:
    present, classes = np.unique(source.classes, return_inverse=True)
    counts = np.bincount(classes)
    totals = counts if source.class_counts is None else source.class_counts[present]
    shares = totals / totals.sum()
    fixed = np.random.default_rng(0)
    typical_events = min(TYPICAL_EVENTS, MOST_PROBABILITIES // len(shares), totals.sum())
    typical = draw_by_class(classes, np.ceil(shares * typical_events).astype(int), fixed)

    scaling = Scaling.fit(source.values[typical]).covering(source.values, classes)
    points = scaling.apply(source.values)
    gates = learn_gates(points, classes, shares)
    # As the gates label them, since that is how a target's landmarks are found.
    labels = gates.deal(points)
    landmarks = Landmarks.of(points, labels, len(shares))
    sizes = points_per_class(counts)
    drawn = draw_evenly(
        points * gates.marker_weights, classes, (sizes + 1) // 2, generator(seed, Purpose.SOURCE_POINTS)
    )
    surveyed = draw_by_class(classes, SURVEY_PER_POINT * sizes, fixed)
    survey, survey_classes = points[surveyed], classes[surveyed]
    nudges = NUDGE * np.eye(points.shape[1], dtype=np.float32)[gates.used]
    confusion, *nudged = (_confusion(gates, survey + nudge, survey_classes) for nudge in (0, *nudges, *-nudges))
    return Template(
        present=present,
        counts=counts,
        unmoved=Drift.none(scaling, logarithmic),
        gates=gates,
        boundaries=find_boundaries(gates, points[typical], classes[typical]),
        landmarks=landmarks,
        covariances=class_covariances(points, labels, landmarks, gates.used),
        points=points[drawn],
        classes=classes[drawn],
        survey=survey,
        survey_classes=survey_classes,
        dim=np.percentile(points[typical], 2, axis=0),
        bright=np.percentile(points[typical], 99.9, axis=0),
        confusion=confusion,
        leaks=np.array(nudged) - confusion,
    )


def _confusion(gates: Gates, points: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """`classes` must be sorted."""
    counts = np.bincount(classes)
    totals = np.add.reduceat(gates.probabilities(points), np.cumsum(counts) - counts, axis=1)
    return (totals / counts).T.astype(np.float32)
