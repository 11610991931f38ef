"""How alike ungated samples are, and which few stand best for all the others."""

from collections.abc import Sequence

import numpy as np

_LEAST_SHARE = 1e-3  # An emptier bin is empty by chance.
_MOST_COVERED = 1000  # So many samples show what a study of any size is like.
# A gate is nearly empty with fewer events than this, and under this share of the usual sample's.
_FEW_EVENTS, _OF_USUAL = 20, 0.2
_MANY_GATES = 1 / 6


def distances(sources: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How badly each source (rows) covers each target, from histograms on common bins, (samples, markers, bins).

    The Kullback-Leibler divergence is not symmetric: a source must have cells wherever a target has them, and not the
    reverse. Its roots are averaged, so that no one marker decides.
    """
    total = np.zeros((len(sources), len(targets)), np.float32)
    for weight, source, target in zip(weights, sources.swapaxes(0, 1), targets.swapaxes(0, 1), strict=True):
        divergence = (target * np.log(target + _LEAST_SHARE)).sum(axis=1) - np.log(source + _LEAST_SHARE) @ target.T
        total += weight * np.sqrt(divergence.clip(0))
    return total**2


def most_helpful(
    histograms: np.ndarray, given: np.ndarray, weights: np.ndarray, among: Sequence[int], count: int
) -> list[int]:
    """One by one, the sample `among` these that leaves the least total distance from each to its nearest source."""
    covered = histograms[:: 1 + len(histograms) // _MOST_COVERED]
    nearest = distances(given, covered, weights).min(axis=0, initial=np.inf)
    apart, chosen = distances(histograms[list(among)], covered, weights), list[int]()
    while len(chosen) < min(count, len(among)):
        totals = np.minimum(apart, nearest).sum(axis=1)
        totals[chosen] = np.inf
        chosen.append(int(totals.argmin()))
        nearest = np.minimum(nearest, apart[chosen[-1]])
    return [among[at] for at in chosen]


def too_empty(counts: np.ndarray) -> np.ndarray:
    """From `counts`, (samples, gates): the nearly empty gates of each sample that has many of them."""
    empty = (counts < _FEW_EVENTS) & (counts < _OF_USUAL * np.median(counts, axis=0))
    return empty & (empty.mean(axis=1, keepdims=True) >= _MANY_GATES)
