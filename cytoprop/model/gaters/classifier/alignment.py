"""How well a target fits a template, and how much of its drift is worth correcting."""

from dataclasses import dataclass

import numpy as np

from cytoprop.model.drift.drift import Drift
from cytoprop.model.gaters.classifier.drift_fitting import LEAST_NOISE, fit_drift, mean_misfit
from cytoprop.model.gaters.classifier.template import Template

MEASURED_EVENTS = 3000
# In marker ranges. Below these, tubes of one run differ by as much, and an analyst leaves the gates alone.
NOTICEABLE_DRIFT = 0.02
NOTICEABLE_IN_ONE_MARKER = 0.045
CHANCE_MARGIN = 1.5  # Standard errors.
NOTICEABLE_RESHAPING = 0.16  # In each class's own standard deviations.


@dataclass(frozen=True)
class Alignment:
    """`drift` is what the events suggest and `accepted` the part worth correcting.

    `distances` is how far the drift moves each marker, and `misfits` how far the classes' quantiles still lie from
    the source's. `distance` and `misfit` are their means over the markers that the gates rely on, and `typical_misfit`
    takes medians, which a foreign population hardly moves. All are in marker ranges. `reshaped` runs from 0, if the
    populations have kept their shapes, to 1, if an analyst would redraw the gates.
    """

    drift: Drift
    accepted: Drift
    distances: np.ndarray
    misfits: np.ndarray
    distance: float
    misfit: float
    typical_misfit: float
    reshaped: float


def align(template: Template, values: np.ndarray) -> Alignment:
    """`values` are the target's events in random order."""
    fit, landmarks = fit_drift(template, values), template.landmarks
    by_marker = template.gates.importance / template.gates.importance.sum()
    by_class = fit.counts / fit.counts.sum()
    squares = (fit.gaps**2).mean(axis=1)
    class_misfits = np.sqrt(np.median(fit.gaps**2, axis=1) @ by_marker)
    # The variance that sampling alone would put between the landmarks, and so into a marker's three terms.
    chance_gaps = landmarks.spreads**2 * (2 / fit.counts + 2 / (landmarks.counts + 1))[:, None]
    chance_drift = CHANCE_MARGIN**2 * 3 / (1 / chance_gaps).sum(axis=0)

    distances = fit.drift.distances(values[:MEASURED_EVENTS])
    distance = float(np.sqrt(by_marker @ distances**2))
    belief = np.maximum(
        _ramp(distance / np.sqrt(NOTICEABLE_DRIFT**2 + by_marker @ chance_drift)),
        _ramp(distances / np.sqrt(NOTICEABLE_IN_ONE_MARKER**2 + 4 * chance_drift)),
    )
    reshaping = by_class @ ((squares - chance_gaps) / (landmarks.spreads + LEAST_NOISE) ** 2) @ by_marker
    return Alignment(
        drift=fit.drift,
        accepted=fit.drift.with_terms(belief[:, None] * fit.drift.terms),
        distances=distances,
        misfits=np.sqrt(by_class @ squares),
        distance=distance,
        misfit=mean_misfit(template, fit.gaps, fit.counts),
        typical_misfit=float(np.quantile(class_misfits, 0.5, weights=by_class, method="inverted_cdf")),
        reshaped=float(_ramp(np.sqrt(max(reshaping, 0)) / NOTICEABLE_RESHAPING)),
    )


def _ramp(ratio: np.ndarray | float) -> np.ndarray:
    """From 0 at 0.75 to 1 at 1.5: a threshold at 1 that gives no jump in the estimate."""
    return np.clip(np.asarray(ratio) / 0.75 - 1, 0, 1)
