"""Telling drift from composition: transport finds the target's populations, and their quantiles settle the drift."""

from dataclasses import dataclass

import numpy as np

from cytoprop.model.drift.drift import PRIOR_SPREADS, Drift
from cytoprop.model.gaters.classifier.landmarks import LEVELS, Landmarks
from cytoprop.model.gaters.classifier.template import Template
from cytoprop.settings import Loss
from cytoprop.solver.losses import TransportLoss
from cytoprop.solver.problem import Problem
from cytoprop.solver.solve import solve

ROUGH_EVENTS = 1000
ROUGH_ROUNDS = 6
ROUGH_REG_PER_MARKER = 0.006
ROUGH_TOLERANCE = 1e-2
ROUGH_NOISE = 0.013  # In marker ranges, as is LEAST_NOISE.
ROUGH_PRIOR_SPREADS = np.array([0.3, 0.05, 0.05])  # Transport cannot yet tell a shift from a change in composition.

FINE_EVENTS = 10_000
FINE_ROUNDS = 5
LOOSE_FIT = 0.06  # The misfit from which shifts and stretches get their whole prior spread.
LEAST_ROOM = 0.1
MOST_EVIDENCE = 30  # A population differs between samples by about the error of a mean of this many events.
SMALL_SHARE = 0.01  # Below about this share, a class may be only the spill from its neighbours.
LEAST_NOISE = 0.02
OUTLIER_DEGREES = 2  # Of the Student t by which odd classes are discounted.


@dataclass(frozen=True)
class DriftFit:
    """`gaps` (classes, levels, markers) is what remains between the landmarks, and `counts` the events behind each."""

    drift: Drift
    gaps: np.ndarray
    counts: np.ndarray


def fit_drift(template: Template, values: np.ndarray) -> DriftFit:
    """`values` are the target's events in random order."""
    drift, transported = _follow_transport(template, values[:ROUGH_EVENTS])
    values = values[:FINE_EVENTS]
    shares = (transported + template.gates.shares) / 2
    for _ in range(FINE_ROUNDS):
        points = drift.remove(values)
        found = Landmarks.of(points, template.gates.deal(points, shares), len(shares))
        shares = (found.counts + 0.5) / len(values)
        # Events that transport does not credit to a class were spilt there by a misplaced gate.
        counts = np.minimum(found.counts, transported * len(values)) * (template.landmarks.counts > 0) + 1e-6
        gaps = found.quantiles - template.landmarks.quantiles
        drift = _close_gaps(template, drift, gaps, counts, len(values))
    return DriftFit(drift, gaps, counts)


def mean_misfit(template: Template, gaps: np.ndarray, counts: np.ndarray) -> float:
    """The root mean square gap, weighted by the classes' events and by how much the gates rely on each marker."""
    importance = template.gates.importance
    return float(np.sqrt(counts @ (gaps**2).mean(axis=1) @ importance / counts.sum() / importance.sum()))


def _follow_transport(template: Template, values: np.ndarray) -> tuple[Drift, np.ndarray]:
    """Alternate between θ, which explains composition, and the drift that explains what the plan still moves."""
    used = template.gates.used
    weights = template.gates.marker_weights[used]
    source = template.points[:, used]
    loss = TransportLoss(Loss.DIVERGENCE, ROUGH_REG_PER_MARKER * float(weights @ weights))
    drift, solution = template.unmoved, None
    effects = drift.effects(template.points)[:, used].transpose(1, 0, 2)
    for _ in range(ROUGH_ROUNDS):
        target = drift.remove(values)[:, used]
        problem = Problem(source * weights, template.classes, target * weights)
        solution = solve(problem, loss, solution, ROUGH_TOLERANCE)
        assert solution.own_plan is not None
        # Less the source's transport onto itself, which has the same blur.
        moves = solution.plan.mean_destination(target) - solution.own_plan.mean_destination(source)
        weighted = effects.transpose(0, 2, 1) * problem.source_weights(solution.proportions) / ROUGH_NOISE**2
        terms = drift.terms.copy()
        pull = weighted @ moves.T[..., None] - (terms[used] / ROUGH_PRIOR_SPREADS**2)[..., None]
        terms[used] += np.linalg.solve(weighted @ effects + np.diag(ROUGH_PRIOR_SPREADS**-2), pull)[..., 0]
        drift = drift.with_terms(terms)
    assert solution is not None
    return drift, solution.proportions


def _close_gaps(template: Template, drift: Drift, gaps: np.ndarray, counts: np.ndarray, events: int) -> Drift:
    """One step of robust generalised least squares. Tight, well-filled classes count most."""
    markers = gaps.shape[2]
    doubt = (2 + SMALL_SHARE * events) / counts + 2 / (template.landmarks.counts + 1e-6) + 1 / MOST_EVIDENCE
    noise = template.covariances * doubt[:, None, None] + LEAST_NOISE**2 * np.eye(markers)
    precision = np.linalg.inv(noise * len(LEVELS) / 2)
    # A class that moved alone changed for biological reasons.
    surprise = (gaps**2).mean(axis=1) * np.diagonal(precision, axis1=1, axis2=2)
    trust = np.sqrt((OUTLIER_DEGREES + 1) / (OUTLIER_DEGREES + surprise))
    precision *= trust[:, :, None] * trust[:, None]

    effects = drift.effects(template.landmarks.quantiles)
    flat = effects.reshape(*gaps.shape[:2], -1)
    products = (flat.transpose(0, 2, 1) @ flat).reshape(len(gaps), markers, 3, markers, 3)
    curvature = np.einsum("kiajb,kij->iajb", products, precision).reshape(3 * markers, -1)
    prior = _prior_spreads(template, drift, gaps, counts).ravel() ** -2
    pull = np.einsum("kqia,kqi->ia", effects, gaps @ precision).ravel() - prior * drift.terms.ravel()
    return drift.with_terms(drift.terms + np.linalg.solve(curvature + np.diag(prior), pull).reshape(markers, 3))


def _prior_spreads(template: Template, drift: Drift, gaps: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """(markers, 3). Where gains alone fit well, shifts and stretches would only chase the biology."""
    misfit = mean_misfit(template, gaps, counts)
    room = np.hypot(np.clip((misfit / LOOSE_FIT) ** 2, LEAST_ROOM, 1) * PRIOR_SPREADS, drift.terms)
    room[:, 0] = PRIOR_SPREADS[0]
    return np.minimum(room, PRIOR_SPREADS)
