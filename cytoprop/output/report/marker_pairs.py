"""Choosing the two-marker plots that best show a gated sample's populations."""

import numpy as np

_COARSE_BINS = 16
_MOST_POPULATIONS = 100
_MOST_PAIRS = 4
# Markers often repeat each other, so a second one that parts the same two populations counts for only this much.
_SECOND_OPINION = 0.25


def telling_pairs(histograms: np.ndarray, shares: np.ndarray, count: int) -> tuple[list[list[int]], list[int]]:
    """Pairs of markers, best first, and the `count` most telling markers, which include those of the pairs.

    `histograms` are counts (populations, markers, bins). Each marker in turn is the one that best parts the
    populations which the earlier ones leave confused. The leading markers are then paired with the one they vary
    with most, since that is what their separate histograms cannot show.
    """
    largest = np.argsort(-shares, kind="stable")[:_MOST_POPULATIONS]
    coarse = histograms[largest].reshape(len(largest), histograms.shape[1], _COARSE_BINS, -1).sum(axis=-1)
    densities = coarse / np.maximum(coarse.sum(axis=-1, keepdims=True), 1)
    # The fourth root lets rare populations count, though less than common ones.
    weights = shares[largest] ** 0.25
    ranking = _rank(densities, weights, count)
    if len(ranking) == 1:
        return [[0, 0]], ranking
    return _pair(ranking[: 2 * _MOST_PAIRS], _covariation(densities, weights)), ranking


def _rank(densities: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    roots = np.sqrt(densities).transpose(1, 0, 2)
    # Bhattacharyya coefficients (markers, populations, populations): 1 for the same histogram, 0 for disjoint ones.
    overlaps = roots @ roots.transpose(0, 2, 1)
    importance = np.triu(np.outer(weights, weights), 1)
    confusion = np.ones_like(importance)
    ranking: list[int] = []
    while len(ranking) < min(count, len(overlaps)):
        with_each = np.minimum(overlaps, confusion) * np.maximum(overlaps, confusion) ** _SECOND_OPINION
        left = np.tensordot(with_each, importance)
        left[ranking] = np.inf
        ranking.append(int(left.argmin()))
        confusion = with_each[ranking[-1]]
    return ranking


def _covariation(densities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The part of the correlation between each two markers that is due to populations, without its sign."""
    bins = np.arange(_COARSE_BINS)
    weights = weights / weights.sum()
    means = densities @ bins
    centre = weights @ means
    spread = np.sqrt(np.maximum(weights @ (densities @ bins**2) - centre**2, 1e-12))
    standard = (means - centre) / spread
    return np.abs((weights * standard.T) @ standard)


def _pair(markers: list[int], covariation: np.ndarray) -> list[list[int]]:
    waiting, pairs = list(markers), []
    while waiting:
        first = waiting.pop(0)
        # An odd one out shares a plot with a marker that already has one.
        second = max(waiting or markers[:1], key=covariation[first].__getitem__)
        waiting = [marker for marker in waiting if marker != second]
        pairs.append([first, second])
    return pairs
