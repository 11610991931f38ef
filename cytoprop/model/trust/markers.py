"""Faults of single markers that no drift accounts for: a stain that failed, and two names that were exchanged."""

from collections.abc import Sequence

import numpy as np

from cytoprop.model.drift.scaling import Scaling
from cytoprop.model.gated import Flag

FEWEST_EVENTS = 200
SOURCE_EVENTS, TARGET_EVENTS = 600, 200  # Compared one by one.
FADED = 0.5  # Of the way from the dim cells to the bright ones that are expected.
FLAT = 0.2  # Of the expected spread.
SWAPS_TRIED = 16
SWAPPED = 0.8  # The distance to the source after an exchange, over that before.


def marker_flags(
    source: np.ndarray, target: np.ndarray, corrected: np.ndarray, names: Sequence[str], used: np.ndarray
) -> list[Flag]:
    """From a few thousand finite, scaled events of each sample. `corrected` is `target` with its drift removed.

    Only faults that touch a `used` marker are reported. Leave out the markers that the target lacks.
    """
    if len(target) < FEWEST_EVENTS or len(names) < 2:
        return []
    scaling = Scaling.fit(source)
    known = scaling.apply(_thinned(source, SOURCE_EVENTS))
    swap = _likeliest_swap(known, target, corrected, scaling, used)
    if swap and swap[0] < SWAPPED:
        first, second = (names[marker] for marker in swap[1])
        text = (
            f"{first} and {second} look swapped: the sample is more like the source with their names exchanged. "
            "This was not corrected. Check the names in the file"
        )
        return [Flag(text, f"{first} and {second} may be swapped", markers=swap[1])]
    return [
        Flag(
            f"little or no signal in {names[marker]}, though by their other markers many cells should have it. This "
            "was not corrected. Check the stain and the detector, unless those cells were removed",
            f"no {names[marker]} signal",
            markers=(marker,),
        )
        for marker in _failed_stains(known, scaling.apply(target), scaling.apply(corrected), used)
    ]


def squared_distances(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    distances = first @ (-2 * second.T)
    distances += (second * second).sum(axis=1)
    distances += (first * first).sum(axis=1)[:, None]
    return distances


def _thinned(values: np.ndarray, size: int) -> np.ndarray:
    return values[:: -(-len(values) // size)]


def _failed_stains(source: np.ndarray, target: np.ndarray, corrected: np.ndarray, used: np.ndarray) -> list[int]:
    """Markers that lack what the most similar cells of the source have. Sorted cells lack nothing of their own."""
    lowest, highest = np.sort(target, axis=0)[[len(target) // 200, -1 - len(target) // 200]]
    failed = []
    for marker in np.flatnonzero(used).tolist():
        dim, bright = np.sort(source[:, marker])[[len(source) // 20, -1 - len(source) // 50]]
        if highest[marker] > dim + FADED * (bright - dim) and highest[marker] - lowest[marker] > FLAT:
            continue
        others = np.arange(len(used)) != marker
        nearest = squared_distances(_thinned(corrected, TARGET_EVENTS)[:, others], source[:, others]).argmin(axis=1)
        low, high = np.quantile(source[nearest, marker], [0.1, 0.9])
        faded = highest[marker] < dim + FADED * (high - dim) and high - dim > FADED
        if faded or highest[marker] - lowest[marker] < FLAT * (high - low):
            failed.append(marker)
    return failed


def _likeliest_swap(
    source: np.ndarray, target: np.ndarray, corrected: np.ndarray, scaling: Scaling, used: np.ndarray
) -> tuple[float, tuple[int, int]] | None:
    """The exchange that brings the target's events closest to the source's, and by what factor."""
    target, corrected = _thinned(target, TARGET_EVENTS), _thinned(corrected, TARGET_EVENTS)
    points = scaling.apply(corrected)
    distances = squared_distances(points, source)
    gaps = (points - source[distances.argmin(axis=1)]) ** 2
    # Two exchanged markers account for much of the distance, whichever cells the sample holds.
    first, second = np.nonzero(np.triu(used | used[:, None], 1))
    suspicion = gaps.mean(axis=0) + ((points - scaling.apply(target)) ** 2).mean(axis=0)
    found = []
    for place in np.argsort(-suspicion[first] * suspicion[second])[:SWAPS_TRIED]:
        pair, exchanged = (int(first[place]), int(second[place])), corrected.copy()
        exchanged[:, pair] = target[:, pair[::-1]]
        after = squared_distances(scaling.apply(exchanged), source).min(axis=1).mean()
        found.append((float((after + 1e-4) / (gaps.sum(axis=1).mean() + 1e-4)), pair))
    return min(found, default=None)
