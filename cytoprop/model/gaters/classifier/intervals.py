"""How far the proportions could be from those that the source's analyst would get by gating the target."""

import numpy as np

from cytoprop.model.gaters.classifier.consensus import Consensus
from cytoprop.model.gaters.classifier.reading import Reading
from cytoprop.model.gaters.classifier.template import NUDGE, Template

NORMAL_QUANTILE = 1.96
COVERAGE = 0.95
# How far a gate may be from where the analyst would put it, in marker ranges. These sizes are empirical.
LEAST_GATE_DOUBT = 0.006
GATE_DOUBT_PER_MISFIT = 0.4
GATE_DOUBT_PER_DRIFT = 0.1
GATE_DOUBT_IF_REDRAWN = 0.03
# Events that no nudge reaches, such as a cloud that the analyst would give to another population.
STRAYS_PER_MISFIT = 0.3
STRAYS_IF_REDRAWN = 0.03
RARE_CLASS_STRAYS = 0.025  # Once gates are redrawn, even an empty class is as doubtful as one of this share.
OVERLAP_DOUBT = 0.25  # Of the events that overlapping labels leave open.
PRIOR_COMPARISONS = 15  # The weight of the built-in widths against those that left-out sources suggest.


def standard_errors(consensus: Consensus, shares: np.ndarray, membership: np.ndarray, events: int) -> np.ndarray:
    """For each population, of sampling and gate placement together."""
    proportions = np.clip(membership @ shares, 0, 1)
    binomial = proportions * (1 - proportions)
    gating = sum(
        weight * _gating_variance(reading, shares, membership, binomial)
        for weight, reading in zip(consensus.weights, consensus.readings, strict=True)
    )
    # Averaging sources takes out their own gating noise, but not that of the gating that we are compared with.
    averaged = (1 + consensus.weights @ consensus.weights) / 2
    return np.sqrt((binomial + 2 / events) / events + averaged * gating)


def interval(proportions: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    reach = NORMAL_QUANTILE * errors
    return np.clip(proportions - reach, 0, 1), np.clip(proportions + reach, 0, 1)


def widening(standard_scores: np.ndarray) -> float:
    """The factor on the standard errors that would have covered the left-out sources, shrunk towards one."""
    if not len(standard_scores):
        return 1.0
    level = min(1.0, COVERAGE * (1 + 1 / len(standard_scores)))
    needed = max(np.quantile(np.abs(standard_scores), level) / NORMAL_QUANTILE, 0.5)
    return float(needed ** (len(standard_scores) / (len(standard_scores) + PRIOR_COMPARISONS)))


def _gating_variance(reading: Reading, shares: np.ndarray, membership: np.ndarray, binomial: np.ndarray) -> np.ndarray:
    template, alignment = reading.template, reading.alignment
    redrawn = alignment.reshaped
    inside = membership[:, template.present]
    moved = shares[template.present] @ template.leaks @ inside.T
    sensitivity = (moved**2).sum(axis=0) / 2 / NUDGE**2  # Each marker is nudged both ways.
    misplaced = GATE_DOUBT_PER_MISFIT * alignment.misfit + GATE_DOUBT_IF_REDRAWN * redrawn
    uncorrected = 0 if reading.corrects_drift else alignment.distance
    gate_variance = LEAST_GATE_DOUBT**2 + misplaced**2 + (GATE_DOUBT_PER_DRIFT * alignment.distance + uncorrected) ** 2
    strays = STRAYS_PER_MISFIT * (alignment.misfit + uncorrected) + STRAYS_IF_REDRAWN * redrawn
    floor = redrawn * RARE_CLASS_STRAYS * min(1, 10 / len(shares))
    source_sampling = binomial / template.counts.sum()
    overlap = OVERLAP_DOUBT * _exchanged(template, shares[template.present], inside)
    return gate_variance * sensitivity + strays**2 * (binomial + floor) + source_sampling + overlap**2


def _exchanged(template: Template, shares: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """For each population, the share of events that the markers cannot place on one side of its border."""
    counted_inside = inside @ template.confusion.T
    return np.where(inside, 1 - counted_inside, counted_inside) @ shares / 2
