"""One target by one source: align it, remove the drift that an analyst would follow, and count."""

from dataclasses import dataclass

import numpy as np

from cytoprop.model.drift.drift import GAIN, Drift
from cytoprop.model.gaters.classifier.alignment import FULL_ROUNDS, GAIN_ROUNDS, Alignment, align
from cytoprop.model.gaters.classifier.counting import likeliest_ratios, reweighted
from cytoprop.model.gaters.classifier.parameters import Parameters
from cytoprop.model.gaters.classifier.reference import Reference
from cytoprop.model.gaters.classifier.transport import transport_weights
from cytoprop.settings import ModelSettings

ALIGNED_EVENTS = 2000


@dataclass(frozen=True, eq=False)
class Estimate:
    """`drift` is the part of the alignment's that is removed; `noticed`, from 0 to 1, is whether there is any.

    `sharp` and `soft` are the two classifiers' probabilities, (the source's classes, events), and `softness` is the
    second's weight. `ratios` are the factors on the source's class shares under which the first counts.
    """

    reference: Reference
    gains: Alignment
    alignment: Alignment
    drift: Drift
    noticed: float
    ratios: np.ndarray
    sharp: np.ndarray
    soft: np.ndarray
    softness: float

    @property
    def probabilities(self) -> np.ndarray:
        return self.sharp + np.float32(self.softness) * (self.soft - self.sharp)


def estimate(
    reference: Reference, values: np.ndarray, fixed: np.ndarray, settings: ModelSettings, parameters: Parameters
) -> Estimate:
    """`values` are the target's events in random order. No drift is removed from the `fixed` markers."""
    return count(
        reference, *fit_drift(reference, values[:ALIGNED_EVENTS], settings, parameters), values, fixed, parameters
    )


def fit_drift(
    reference: Reference, values: np.ndarray, settings: ModelSettings, parameters: Parameters
) -> tuple[Alignment, Alignment]:
    """By detector gains alone, and then with shifts and stretches too. A named loss weighs the classes for that."""
    gains, held = align(reference, values, np.arange(3) == GAIN, GAIN_ROUNDS, parameters), None
    if settings.loss and settings.gates_count:
        held = transport_weights(reference, gains.drift.remove(values), settings)[0].proportions
    return gains, align(reference, values, np.ones(3, bool), FULL_ROUNDS, parameters, gains, held)


def count(
    reference: Reference,
    gains: Alignment,
    alignment: Alignment,
    values: np.ndarray,
    fixed: np.ndarray,
    parameters: Parameters,
) -> Estimate:
    boundaries, shares, moved = reference.boundaries, reference.shares, alignment.moved

    # Tubes of one run differ a little, and an analyst leaves their gates alone; one marker must move twice as far as
    # all do to be seen. Its drift is then believed as far as it exceeds the subsets' own movements, which are biology.
    noticed = _step(boundaries.overall(moved) / parameters.noticeable_drift)
    belief = np.maximum(noticed, _step(moved / (2 * parameters.noticeable_drift)))
    belief *= ~fixed * moved**2 / (moved**2 + alignment.scatter**2 + 1e-12)
    drift = alignment.drift.with_terms(alignment.drift.terms * belief[:, None])
    points = drift.of_markers(boundaries.used).remove(values[:, boundaries.used])
    sharp, soft = boundaries.sharp.probabilities(points), boundaries.soft.probabilities(points)

    # Near a border, an event more likely belongs to the class that has grown. That outweighs the noise that it adds
    # only if the composition has really changed; and the looser the fit, the wider the borders are.
    ratios = likeliest_ratios(sharp, shares)
    change = float(np.abs(ratios * shares - shares).sum() / 2)
    ratios **= min(1, change / parameters.changed_composition)
    softness = min(1, change**2 * boundaries.overall(alignment.misfits) / parameters.loose_fit)
    sharp, soft = reweighted(sharp, ratios), reweighted(soft, likeliest_ratios(soft, shares))
    return Estimate(reference, gains, alignment, drift, float(noticed), ratios, sharp, soft, softness)


def _step(ratio: np.ndarray | float) -> np.ndarray | float:
    """A threshold at 1 that gives no jump in the estimate."""
    return ratio**8 / (1 + ratio**8)
