"""Events that are unlike any of the sources'."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cytoprop.methods.labels.consensus import Consensus
from cytoprop.methods.labels.estimate import Estimate
from cytoprop.trust.neighbours import nearest

PROBES, FELLOWS = (
    500,
    1100,
)  # Of the target's events: those that are judged, and those among which they have neighbours.
NEIGHBOURS = 6
LEAST_WEIGHT = 0.4  # A new population may show only on a marker that no gate needed.
LEAST_GAP = 0.1  # In marker ranges.
LEAST_REMOTENESS = 1.2  # Over that of the target's typical event.
MOST_USUAL_REMOTENESS = 1.6  # Beyond this, the typical event may be odd itself.


@dataclass(frozen=True, eq=False)
class Novelty:
    """An event is odd if its neighbours in the target lie apart from, and closer than, those in every source.

    `present` marks the markers that the target has.
    """

    consensus: Consensus
    present: np.ndarray

    @property
    def probes(self) -> np.ndarray:
        return self.consensus.values[:PROBES]

    @cached_property
    def found(self) -> tuple[np.ndarray, np.ndarray]:
        """Which of the `probes` are odd, and the marker on which each is furthest from the closest source."""
        remoteness, gaps = self._compared
        return self._odd(self.probes, remoteness, gaps), gaps.argmax(axis=1)

    def odd(self, values: np.ndarray) -> np.ndarray:
        return self._odd(values, *self._compare(self.consensus.estimates[0], values))

    @cached_property
    def _compared(self) -> tuple[np.ndarray, np.ndarray]:
        return self._compare(self.consensus.estimates[0], self.probes)

    def _odd(self, values: np.ndarray, remoteness: np.ndarray, gaps: np.ndarray) -> np.ndarray:
        least = LEAST_REMOTENESS * min(float(np.median(self._compared[0])), MOST_USUAL_REMOTENESS)
        odd = (remoteness > least) & (gaps.max(axis=1) > LEAST_GAP)
        for other in self.consensus.estimates[1:]:
            remoteness, gaps = self._compare(other, values[odd])
            odd[odd] = (remoteness > least) & (gaps.max(axis=1) > LEAST_GAP)
        return odd

    def _compare(self, source: Estimate, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How many times further each event's neighbours are in the source, and their gaps along each marker."""
        weights = np.maximum(source.reference.boundaries.marker_weights, LEAST_WEIGHT) * self.present
        fellows = self.consensus.values[-FELLOWS:]
        events, fellows = (source.fit.full.drift.remove(each).T * weights for each in (values, fellows))
        sides = fellows, source.reference.subsets.points.T[::2] * weights
        own, theirs = (side[nearest(events, side, NEIGHBOURS)] for side in sides)
        near, far = (np.square(side - events[:, None]).sum(axis=2).mean(axis=1) + 1e-3 for side in (own, theirs))
        return np.sqrt(far / near), np.abs(own.mean(axis=1) - theirs.mean(axis=1))
