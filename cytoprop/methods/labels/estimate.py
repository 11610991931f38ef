"""One target by one source: fit its drift, follow as much of that as an analyst would, and count."""

from dataclasses import dataclass

import numpy as np

from cytoprop.methods.labels import valleys
from cytoprop.methods.labels.alignment import FULL_ROUNDS, GAIN_ROUNDS, Alignment, align
from cytoprop.methods.labels.counting import likeliest_ratios, reweighted
from cytoprop.methods.labels.parameters import Parameters
from cytoprop.methods.labels.reference import Reference
from cytoprop.methods.labels.warp import GAIN, Warp
from cytoprop.settings import ModelSettings

ALIGNED_EVENTS = 2000
FAR_DRIFT = 0.1  # In marker ranges. A drift this large takes more rounds to settle.


@dataclass(frozen=True, eq=False)
class DriftFit:
    """By detector `gains` alone, and in `full`."""

    reference: Reference
    gains: Alignment
    full: Alignment


@dataclass(frozen=True, eq=False)
class Estimate:
    """`placed` removes the drift that is believed, and slides the boundaries. `noticed`, from 0 to 1, is whether
    there is any drift.

    `sharp` and `soft` are the two classifiers'
    probabilities, (the source's classes, events), and `softness` is the second's weight. `ratios` are the factors on
    the source's class shares under which the first counts.
    """

    reference: Reference
    fit: DriftFit
    placed: Warp
    noticed: float
    ratios: np.ndarray
    sharp: np.ndarray
    soft: np.ndarray
    softness: float

    @property
    def probabilities(self) -> np.ndarray:
        return self.sharp + np.float32(self.softness) * (self.soft - self.sharp)


def fit_drift(reference: Reference, values: np.ndarray, settings: ModelSettings, parameters: Parameters) -> DriftFit:
    """`values` are the target's events in random order. A named loss gives the classes' weights, if it is to refine."""
    values, held = values[:ALIGNED_EVENTS], None
    gains = align(reference, values[: ALIGNED_EVENTS // 2], np.arange(3) == GAIN, GAIN_ROUNDS, parameters)
    if settings.loss and settings.gates_count:
        weights = reference.weigh(reference.probabilities(gains.drift.corrected(values)), settings).proportions
        held = np.bincount(reference.subsets.groups, weights)
    full = align(reference, values, np.ones(3, bool), FULL_ROUNDS, parameters, gains, held)
    if reference.boundaries.overall(full.moved) > FAR_DRIFT:
        full = align(reference, values, np.ones(3, bool), 2 * FULL_ROUNDS, parameters, full, held)
    return DriftFit(reference, gains, full)


def estimate(fit: DriftFit, values: np.ndarray, followed: np.ndarray, parameters: Parameters) -> Estimate:
    """`followed` is the most of each marker's movement that may be taken for drift, from 0 to 1."""
    reference, moved, scatter = fit.reference, fit.full.moved, fit.full.scatter
    boundaries, shares, used = reference.boundaries, reference.shares, reference.boundaries.used

    # Tubes of one run differ a little, and an analyst leaves their gates alone; one marker must move twice as far as
    # all do to be seen. Its drift is then believed as far as it exceeds the subsets' own movements, which are biology.
    noticed = float(_step(boundaries.overall(moved) / parameters.noticeable_drift))
    belief = np.maximum(noticed, _step(moved / (2 * parameters.noticeable_drift)))
    belief *= followed * moved**2 / (moved**2 + (parameters.biology_weight * scatter) ** 2 + 1e-12)
    drift = fit.full.drift.with_terms(fit.full.drift.terms * belief[:, None])

    # The subsets' own movements also say how far a boundary may still be from its valley.
    points, slides = drift.of_markers(used).remove(values[:, used]), np.zeros(len(used))
    ratios = likeliest_ratios(boundaries.soft.probabilities(points[:, :ALIGNED_EVENTS]), shares)
    crowding = valleys.crowding(boundaries, points[:, :ALIGNED_EVENTS], ratios)
    spreads = np.hypot(scatter[used], parameters.resolution / 4)
    slides[used] = valleys.slides(crowding, reference.crowding, spreads, parameters.valley_pull)
    slides *= noticed * followed**2
    points += slides[used, None].astype(np.float32)

    # Near a border, an event more likely belongs to the class that has grown. That outweighs the noise that it adds
    # only as far as the composition has changed, and matters over a wider border if the gates are not the source's.
    sharp, soft = boundaries.sharp.probabilities(points), boundaries.soft.probabilities(points)
    ratios = likeliest_ratios(sharp, shares)
    change = float(np.abs(ratios * shares - shares).sum() / 2)
    ratios **= min(1, change / parameters.sharp_change)
    softness = min(1, (change / parameters.soft_change) ** 3 * max(noticed, parameters.steady_doubt))
    sharp, soft = reweighted(sharp, ratios), reweighted(soft, likeliest_ratios(soft, shares))
    return Estimate(reference, fit, drift.followed_by(slides), noticed, ratios, sharp, soft, softness)


def _step(ratio: np.ndarray | float) -> np.ndarray | float:
    """A threshold at 1 that gives no jump in the estimate."""
    return ratio**8 / (1 + ratio**8)
