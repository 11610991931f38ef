"""Choosing the two-marker plots that best show a gated sample's populations."""

from collections.abc import Sequence

import numpy as np

_COARSE_BINS = 16
_MOST_POPULATIONS = 100
_MOST_PAIRS = 4
# Markers often repeat each other, so a second one that parts the same two populations counts for only this much.
_SECOND_OPINION = 0.25


def telling_pairs(histograms: np.ndarray, shares: np.ndarray) -> list[list[int]]:
    """Pairs of markers, best first.

    `histograms` are counts (populations, markers, bins). Each marker in turn is the one that best parts the
    populations which the earlier ones leave confused. The leading markers are then paired with the one they vary
    with most, since that is what their separate histograms cannot show.
    """
    largest = np.argsort(-shares, kind="stable")[:_MOST_POPULATIONS]
    densities = _densities(histograms[largest])
    # The fourth root lets rare populations count, though less than common ones.
    weights = shares[largest] ** 0.25
    ranking = _rank(densities, weights, 2 * _MOST_PAIRS)
    return [[0, 0]] if len(ranking) == 1 else _pair(ranking, _covariation(densities, weights))


def population_pairs(histograms: np.ndarray, shares: np.ndarray, parents: Sequence[int | None]) -> list[list[int]]:
    """For each population, the two markers that best part it from the rest of its parent. Parents come first."""
    within = np.eye(len(shares), dtype=bool)
    for child, parent in reversed(list(enumerate(parents))):
        if parent is not None:
            within[parent] |= within[child]
    largest = np.argsort(-shares, kind="stable")
    densities, pairs = _densities(histograms), []
    for inside, parent in zip(within, parents, strict=True):
        around = ~inside if parent is None else within[parent] & ~inside
        others = largest[around[largest]][:_MOST_POPULATIONS]
        own = np.tensordot(shares[inside] / max(shares[inside].sum(), 1e-12), densities[inside], 1)
        overlaps, weights = np.sqrt(own * densities[others]).sum(axis=-1), np.sqrt(shares[others])
        best = int((weights @ overlaps).argmin())
        left = weights @ _together(overlaps, overlaps[:, [best]])
        left[best] = np.inf
        pairs.append([best, int(left.argmin())])
    return pairs


def _densities(histograms: np.ndarray) -> np.ndarray:
    coarse = histograms.reshape(*histograms.shape[:2], _COARSE_BINS, -1).sum(axis=-1)
    return coarse / np.maximum(coarse.sum(axis=-1, keepdims=True), 1)


def _together(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The overlap that two markers leave, from that of each."""
    return np.minimum(one, other) * np.maximum(one, other) ** _SECOND_OPINION


def _rank(densities: np.ndarray, weights: np.ndarray, count: int) -> list[int]:
    roots = np.sqrt(densities).transpose(1, 0, 2)
    # Bhattacharyya coefficients (markers, populations, populations): 1 for the same histogram, 0 for disjoint ones.
    overlaps = roots @ roots.transpose(0, 2, 1)
    importance = np.triu(np.outer(weights, weights), 1)
    confusion = np.ones_like(importance)
    ranking: list[int] = []
    while len(ranking) < min(count, len(overlaps)):
        with_each = _together(overlaps, confusion)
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
