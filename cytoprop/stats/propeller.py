"""propeller's test (Phipson et al. 2022): a linear model of each population's logit, with moderated variances."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, stats

from cytoprop.stats.moderation import moderate

_LEAST_VARIANCE = 1e-12
_RARE = 25  # events
_MOST_COUNTING_VARIANCE = 0.5  # About the most that the logarithm of a Poisson count plus a half can have.


@dataclass(frozen=True, eq=False)
class Tests:
    """A row for each population, NaN for one that cannot be tested. Effects have a column per group but the control.

    With one such group `p_value` is the moderated t-test's, and with more the F-test's. Intervals are of 95%.
    """

    effect: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray
    fdr: np.ndarray


def logits(counts: np.ndarray, totals: np.ndarray, classes: int = 2) -> np.ndarray:
    """Half an event is added to each of the `classes` into which a total falls, so that a zero has a logit."""
    return np.log((counts + 0.5) / (totals + classes / 2 - counts - 0.5))


def counting_variances(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """What counting alone adds to the variance of each rare population's logit; zero for the others.

    Moderation pulls a rare population's variance towards those of the common ones, and so can take it below this.
    """
    each = np.minimum(1 / (counts + 0.5) + 1 / (totals - counts + 0.5), _MOST_COUNTING_VARIANCE)
    variances = np.ma.masked_invalid(each).mean(axis=1).filled(0)
    return variances * (variances > 1 / _RARE)


def moderated_tests(values: np.ndarray, groups: np.ndarray, nuisance: np.ndarray, floors: np.ndarray) -> Tests:
    """`values` are (populations, samples), NaN where missing. `groups` and `nuisance` are columns of the design.

    No population's variance is moderated to below its entry in `floors`.
    """
    shape = len(values), groups.shape[1]
    effect, unscaled = np.full(shape, np.nan), np.full(shape, np.nan)
    explained, variance, freedom = np.zeros((3, len(values)))
    patterns, pattern_of = np.unique(np.isfinite(values), axis=0, return_inverse=True)
    for pattern, known in enumerate(patterns):
        if min(groups[known].sum(axis=0).min(), known.sum() - groups[known].sum()) < 2:
            continue
        basis = linalg.orth(nuisance[known])
        contrasts = groups[known] - basis @ (basis.T @ groups[known])
        left = known.sum() - basis.shape[1] - shape[1]
        if left < 1 or np.linalg.matrix_rank(contrasts, 1e-8) < shape[1]:
            continue
        rows = np.flatnonzero(pattern_of == pattern)
        adjusted = values[np.ix_(rows, known)]
        adjusted -= adjusted @ basis @ basis.T
        covariance = np.linalg.inv(contrasts.T @ contrasts)
        effect[rows], unscaled[rows] = adjusted @ contrasts @ covariance, covariance.diagonal()
        fitted = effect[rows] @ contrasts.T
        explained[rows], freedom[rows] = (fitted**2).sum(axis=1), left
        variance[rows] = ((adjusted - fitted) ** 2).sum(axis=1) / left

    tested = freedom > 0
    reach, (p_value, fdr) = np.full(shape, np.nan), np.full((2, len(values)), np.nan)
    if tested.any():
        variance, added = moderate(np.maximum(variance[tested], _LEAST_VARIANCE), freedom[tested])
        variance = np.maximum(variance, floors[tested])
        total = freedom[tested] + added
        capped = np.minimum(total, freedom.sum())  # limma caps the t-test's degrees of freedom, and not the F-test's.
        p_value[tested] = stats.f.sf(
            explained[tested] / shape[1] / variance, shape[1], total if shape[1] > 1 else capped
        )
        fdr[tested] = stats.false_discovery_control(p_value[tested])
        reach[tested] = stats.t.ppf(0.975, capped)[:, None] * np.sqrt(unscaled[tested] * variance[:, None])
    return Tests(effect, effect - reach, effect + reach, p_value, fdr)
