"""One target by one source: fit its drift, follow as much of that as an analyst would, and count."""

import time
from dataclasses import dataclass

import numpy as np

from cytoprop.methods.labels import valleys
from cytoprop.methods.labels.alignment import FULL_ROUNDS, GAIN_ROUNDS, PLAN_LOSS, Alignment, align
from cytoprop.methods.labels.counting import likeliest_ratios, reweighted
from cytoprop.methods.labels.parameters import Parameters
from cytoprop.methods.labels.reference import Reference
from cytoprop.methods.labels.transport import solve_named_loss
from cytoprop.methods.labels.warp import GAIN, Warp
from cytoprop.settings import ModelSettings
from cytoprop.solver.solution import Solution

ALIGNED_EVENTS = 2000
FAR_DRIFT = 0.1  # In marker ranges. A drift this large takes more rounds to settle.


@dataclass(frozen=True, eq=False)
class DriftFit:
    """By detector `gains` alone, and in `full`. `transport` has the weights of `Subsets.groups` behind the second."""

    reference: Reference
    gains: Alignment
    full: Alignment
    transport: Solution


@dataclass(frozen=True, eq=False)
class Estimate:
    """`drift` is the part of the fit's that is removed; `noticed`, from 0 to 1, is whether there is any.

    The boundaries count after `placed`, which also slides them. `sharp` and `soft` are the two classifiers'
    probabilities, (the source's classes, events), and `softness` is the second's weight. `ratios` are the factors on
    the source's class shares under which the first counts.
    """

    reference: Reference
    fit: DriftFit
    drift: Warp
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
    values, start = values[:ALIGNED_EVENTS], time.perf_counter()
    gains, named = align(reference, values, np.arange(3) == GAIN, GAIN_ROUNDS, parameters), None
    if settings.loss and settings.gates_count:
        named = solve_named_loss(reference, gains.drift.remove(values), settings)
    full = align(reference, values, np.ones(3, bool), FULL_ROUNDS, parameters, gains, named)
    rounds = len(GAIN_ROUNDS + FULL_ROUNDS)
    if reference.boundaries.overall(full.moved) > FAR_DRIFT:
        full = align(reference, values, np.ones(3, bool), 2 * FULL_ROUNDS, parameters, full, named)
        rounds += 2 * len(FULL_ROUNDS)
    seconds = time.perf_counter() - start
    return DriftFit(
        reference, gains, full, named or Solution(full.weights, PLAN_LOSS, full.cost, rounds, True, seconds)
    )


def estimate(fit: DriftFit, values: np.ndarray, fixed: np.ndarray, parameters: Parameters) -> Estimate:
    """Nothing moves along the `fixed` markers."""
    reference, moved, scatter = fit.reference, fit.full.moved, fit.full.scatter
    boundaries, shares, used = reference.boundaries, reference.shares, reference.boundaries.used

    # Tubes of one run differ a little, and an analyst leaves their gates alone; one marker must move twice as far as
    # all do to be seen. Its drift is then believed as far as it exceeds the subsets' own movements, which are biology.
    noticed = float(_step(boundaries.overall(moved) / parameters.noticeable_drift))
    belief = np.maximum(noticed, _step(moved / (2 * parameters.noticeable_drift)))
    belief *= ~fixed * moved**2 / (moved**2 + (parameters.biology_weight * scatter) ** 2 + 1e-12)
    drift = fit.full.drift.with_terms(fit.full.drift.terms * belief[:, None])

    # The subsets' own movements also say how far a boundary may still be from its valley.
    points, slides = drift.of_markers(used).remove(values[:, used]), np.zeros(len(used))
    ratios = likeliest_ratios(boundaries.soft.probabilities(points[:, :ALIGNED_EVENTS]), shares)
    crowding = valleys.crowding(boundaries, points[:, :ALIGNED_EVENTS], ratios)
    slides[used] = valleys.slides(crowding, reference.crowding, scatter[used], parameters.valley_pull)
    slides *= noticed * ~fixed
    points += slides[used, None].astype(np.float32)

    # Near a border, an event more likely belongs to the class that has grown. That outweighs the noise that it adds
    # only as far as the composition has changed, and matters over a wider border if the gates are not the source's.
    sharp, soft = boundaries.sharp.probabilities(points), boundaries.soft.probabilities(points)
    ratios = likeliest_ratios(sharp, shares)
    change = float(np.abs(ratios * shares - shares).sum() / 2)
    ratios **= min(1, change / parameters.sharp_change)
    softness = min(1, (change / parameters.soft_change) ** 3 * max(noticed, parameters.steady_doubt))
    sharp, soft = reweighted(sharp, ratios), reweighted(soft, likeliest_ratios(soft, shares))
    return Estimate(reference, fit, drift, drift.followed_by(slides), noticed, ratios, sharp, soft, softness)


def _step(ratio: np.ndarray | float) -> np.ndarray | float:
    """A threshold at 1 that gives no jump in the estimate."""
    return ratio**8 / (1 + ratio**8)
