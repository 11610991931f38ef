"""How alike ungated samples are, and which few stand best for all the others."""

from collections.abc import Sequence

import numpy as np

from cytoprop.panel.events import Events

PROFILE_EVENTS = 5000
LEVELS = (np.arange(32) + 0.5) / 32


def profile(events: Events) -> np.ndarray:
    """Quantiles of each marker, (markers, levels)."""
    values, _ = events.finite(events.draw(PROFILE_EVENTS))
    return np.sort(values.T, axis=1)[:, (LEVELS * len(values)).astype(int)]


def distances(profiles: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Between each two samples, the transport distance along a marker, in its usual span, averaged over markers."""
    spans = np.median(np.ptp(profiles, axis=2), axis=0)
    units = weights / weights.sum() / np.where(spans > 0, spans, np.inf) / len(LEVELS)
    scaled = (profiles * units[:, None]).reshape(len(profiles), -1).astype(np.float32)
    return np.array([np.abs(scaled - each).sum(axis=1) for each in scaled])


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
