"""How alike ungated samples are, and which few stand best for all the others."""

from collections.abc import Sequence

import numpy as np

from cytoprop.panel.events import Events

PROFILE_EVENTS = 5000
BINS = 24
MARGIN = 0.2  # Of a marker's range, on either side of it.
LEAST_SHARE = 1e-3  # An emptier bin is empty by chance.


def profile(events: Events) -> np.ndarray:
    """Each marker's histogram, (markers, bins), over the sample's own range, as drift of the range is corrected."""
    values, _ = events.finite(events.draw(PROFILE_EVENTS))
    low, high = np.percentile(values, [1, 99], axis=0)
    places = ((values - low) / np.where(high > low, high - low, 1) + MARGIN) / (1 + 2 * MARGIN)
    bins = (places * BINS).clip(0, BINS - 1).astype(int)
    return np.array([np.bincount(column, minlength=BINS) for column in bins.T], np.float32) / len(values)


def distances(profiles: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How badly each sample, as a source (rows), covers each other (columns): the Kullback-Leibler divergence.

    It is not symmetric, since a source must have cells wherever a target has them, and not the reverse.
    """
    logs = np.log(profiles + LEAST_SHARE).reshape(len(profiles), -1)
    weighted = (profiles * weights[:, None].astype(np.float32)).reshape(len(profiles), -1)
    return ((weighted * logs).sum(axis=1) - logs @ weighted.T).clip(0)


def medoids(apart: np.ndarray, given: Sequence[int], count: int) -> list[int]:
    """`count` more samples that leave the least total distance from each sample to its nearest; most useful first."""

    def best(held: Sequence[int], among: Sequence[int]) -> int:
        nearest = apart[list(held)].min(axis=0, initial=np.inf)
        return among[int(np.minimum(apart[list(among)], nearest).sum(axis=1).argmin())]

    def one_by_one(among: Sequence[int]) -> list[int]:
        chosen: list[int] = []
        while len(chosen) < min(count, len(among)):
            chosen.append(best([*given, *chosen], [each for each in among if each not in chosen]))
        return chosen

    free = [each for each in range(len(apart)) if each not in given]
    chosen = one_by_one(free)
    # An early choice may lie between two kinds of sample that later ones serve better.
    for place in [*range(len(chosen))] * 2:
        others = chosen[:place] + chosen[place + 1 :]
        chosen[place] = best([*given, *others], [each for each in free if each not in others])
    return one_by_one(chosen)
