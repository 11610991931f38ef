"""Events that are unlike any of the sources'. Points are (markers, events), on the sources' transforms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cytoprop.drift.parameters import PARAMETERS
from cytoprop.panel.draws import draw_by_class
from cytoprop.trust.neighbours import nearest

_KNOWN, _PROBES, _FELLOWS = 1000, 350, 900
_NEIGHBOURS = 2
_UNUSED_WEIGHT = 0.6  # A new population may show only on a marker that no gate needed.
_SIZE_WEIGHT = 3.0
_LOOSEST = 1.6  # If the typical event is more remote than this, it may be odd itself.
_USUAL = 1.2  # The remoteness of another donor's typical event.


def known_rows(classes: np.ndarray) -> np.ndarray:
    """Rows that stand for a source. Small classes get more than their share, since a target may be full of them."""
    roots = np.sqrt(np.bincount(classes + 1)[1:])
    return np.sort(draw_by_class(classes, (_KNOWN * roots / roots.sum()).round().astype(int), np.random.default_rng(0)))


def marker_weights(known: np.ndarray, stains: np.ndarray, used: np.ndarray) -> np.ndarray:
    """One over each marker's range. That of a stain is at least the usual one, so that noise weighs little."""
    ordered = np.sort(known)
    ranges = ordered[:, -1 - known.shape[1] // 100] - ordered[:, known.shape[1] // 100] + 1e-6
    usual = np.median(ranges[stains & used]) if (stains & used).any() else 0
    return np.where(used, 1, _UNUSED_WEIGHT) / np.maximum(ranges, usual * stains)


@dataclass(frozen=True, eq=False)
class Novelty:
    """An event is odd if its neighbours in the target lie apart from, and closer than, those in every source.

    `sources` are their known points, the nearest first. `target` is a draw whose gains from them have been removed.
    """

    sources: Sequence[np.ndarray]
    target: np.ndarray
    weights: np.ndarray

    @cached_property
    def probes(self) -> np.ndarray:
        """The places in `target` of the events that are judged."""
        return np.arange(0, self.target.shape[1], max(3, self.target.shape[1] // _PROBES))

    @cached_property
    def found(self) -> np.ndarray:
        """Which of the `probes` are odd."""
        return self._odd(self.target[:, self.probes], *self._compared)

    def furthest(self, chosen: np.ndarray, stains: np.ndarray) -> np.ndarray:
        """For the `chosen` probes, the marker on which each differs most from the source's cells of its own size."""
        # Doublets have any two stains, so they would be the nearest to many a new cell.
        stress = np.where(stains, 1, _SIZE_WEIGHT)
        by_size = replace(self, weights=self.weights * stress)
        return (by_size._compare(self.sources[0], self.target[:, self.probes[chosen]])[1] / stress).argmax(axis=1)

    @property
    def tolerated(self) -> float:
        """The share that may be odd. It is larger where all the cells lie loosely, as in another tissue."""
        return PARAMETERS.odd_share + PARAMETERS.odd_per_looseness * max(self._typical - _USUAL, 0)

    def odd(self, points: np.ndarray) -> np.ndarray:
        return self._odd(points, *self._compare(self.sources[0], points))

    @cached_property
    def _compared(self) -> tuple[np.ndarray, np.ndarray]:
        return self._compare(self.sources[0], self.target[:, self.probes])

    @cached_property
    def _typical(self) -> float:
        return min(float(np.median(self._compared[0])), _LOOSEST)

    @cached_property
    def _fellows(self) -> np.ndarray:
        others = np.delete(self.target, self.probes, axis=1)
        return others[:, :: -(-others.shape[1] // _FELLOWS)]

    def _odd(self, points: np.ndarray, remoteness: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        def apart(remoteness: np.ndarray, gaps: np.ndarray) -> np.ndarray:
            return (remoteness > PARAMETERS.odd_remoteness * self._typical) & (gaps.max(axis=1) > PARAMETERS.odd_gap)

        odd = apart(remoteness, gaps)
        for other in self.sources[1:]:
            if odd.any():
                odd[odd] = apart(*self._compare(other, points[:, odd]))
        return odd

    def _compare(self, source: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many times further each event's neighbours are in the source, and their gaps along each marker."""
        events, *sides = (each.T * self.weights.astype(np.float32) for each in (points, self._fellows, source))
        own, theirs = (side[nearest(events, side, _NEIGHBOURS)] for side in sides)
        near, far = (np.square(side - events[:, None]).sum(axis=2).mean(axis=1) + 1e-3 for side in (own, theirs))
        return np.sqrt(far / near), np.abs((own - theirs).mean(axis=1))
