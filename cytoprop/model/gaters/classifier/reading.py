"""One target as one template reads it."""

from dataclasses import dataclass

import numpy as np

from cytoprop.model.drift.drift import Drift
from cytoprop.model.gaters.classifier.alignment import Alignment, align
from cytoprop.model.gaters.classifier.gates import MOST_PROBABILITIES
from cytoprop.model.gaters.classifier.template import Template

FITTED_EVENTS = 30_000


@dataclass(frozen=True)
class Reading:
    """`shares` are the template's classes in the target before `slides`, which has a distance for each boundary."""

    template: Template
    alignment: Alignment
    corrects_drift: bool
    shares: np.ndarray
    slides: tuple[float, ...]

    @property
    def drift(self) -> Drift:
        return _removed_drift(self.template, self.alignment, self.corrects_drift)

    def probabilities(self, values: np.ndarray) -> np.ndarray:
        """(the template's classes, events)."""
        points = self.drift.remove(values)
        probabilities = self.template.gates.probabilities(points, self.shares)
        for boundary, distance in zip(self.template.boundaries, self.slides, strict=True):
            if distance:
                boundary.slide(distance, points, probabilities)
        return probabilities


def read(template: Template, values: np.ndarray, correct_drift: bool) -> Reading:
    """`values` are the target's events in random order."""
    values = values[: min(FITTED_EVENTS, MOST_PROBABILITIES // len(template.present))]
    alignment = align(template, values)
    points = _removed_drift(template, alignment, correct_drift).remove(values)
    probabilities = template.gates.probabilities(points)
    freedom = alignment.reshaped if correct_drift else 0.0
    slides = tuple(freedom and freedom * each.best_slide(points, probabilities) for each in template.boundaries)
    return Reading(template, alignment, correct_drift, template.gates.likeliest_shares(probabilities), slides)


def _removed_drift(template: Template, alignment: Alignment, correct_drift: bool) -> Drift:
    return alignment.accepted if correct_drift else template.unmoved
