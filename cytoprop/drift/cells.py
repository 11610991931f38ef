"""The size of each gain, from how much brighter the same kinds of cell have become."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
from msgspec import Struct

from cytoprop.drift.histograms import Transform
from cytoprop.drift.parameters import PARAMETERS
from cytoprop.drift.regions import Regions
from cytoprop.panel.scales import arcsinh

_REWEIGHTINGS = 3
_SAME_CELLS = 0.5  # Two draws of one tube disagree less than this.
_FURTHEST = 30.0  # No detector spans e ** 30, and damaged values must not overflow.


class Cells(Struct, frozen=True, eq=False, dict=True):
    """A draw of a source's finite, compensated events, as `points` on their `transforms`, (markers, events)."""

    transforms: tuple[Transform, ...]
    points: np.ndarray

    @classmethod
    def of(cls, transforms: Sequence[Transform], values: np.ndarray) -> "Cells":
        return cls(tuple(transforms), _places(transforms, values, np.zeros(len(transforms))))

    @cached_property
    def units(self) -> np.ndarray:
        return np.array([transform.unit for transform in self.transforms])

    @cached_property
    def regions(self) -> Regions:
        scales = np.where(self.units < 1, self.points.std(axis=1) + 1e-6, 1).astype(np.float32)
        return _regions(self.points.astype(np.float32).tobytes(), scales.tobytes())

    def places(self, values: np.ndarray, logs: np.ndarray) -> np.ndarray:
        """Linear values, (events, markers), as points, once these log gains are removed."""
        return _places(self.transforms, values, logs)

    def gains(self, values: np.ndarray, present: np.ndarray, near: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each marker's log gain and its standard error, from gains `near` enough for events to find their regions."""
        own, found = self.regions.own, self.regions.hold(self.places(values, near), present)
        # On an arcsinh scale a gain moves the bright cells, and leaves those near zero where they are.
        gaps, effects = found.means - own.means, np.tanh(own.means)
        variances = own.variances * (1 / found.events + 1 / own.events + PARAMETERS.region_wander**2)
        variances = variances + (PARAMETERS.expression_spread * self.units * effects) ** 2
        steps = np.zeros(len(near))
        for _ in range(_REWEIGHTINGS):
            misfits = (gaps - effects * steps) ** 2 / variances * present
            # Student's weights, for a marker that some cells changed, and for a region that took in other cells.
            weights = 1.25 / variances / (1 + misfits / 4) / (1 + misfits.mean(axis=1, keepdims=True) / 4)
            precisions = (weights * effects**2).sum(axis=0) + 1e-6
            steps = (weights * effects * gaps).sum(axis=0) / precisions
        # Where the regions disagree, it is the cells that changed, and their mean says less of the detector.
        filled = found.events / (found.events + 10)
        discord = (filled * np.minimum(misfits, 25)).sum(axis=0) / filled.sum()
        # Cells that differ in many markers are another donor's or tissue's, and may differ in all regions alike.
        shared = (PARAMETERS.donor_spread * self.units) ** 2 * max(np.median(discord[present]) - _SAME_CELLS, 0)
        return near + steps, np.sqrt(np.maximum(discord, 1) / precisions + shared)


def _places(transforms: Sequence[Transform], values: np.ndarray, logs: np.ndarray) -> np.ndarray:
    cofactors = np.exp(logs) * [transform.cofactor for transform in transforms]
    with np.errstate(over="ignore"):
        places = arcsinh(np.divide(values.T, cofactors[:, None], dtype=np.float32, order="C"), 1)
    return places.clip(-_FURTHEST, _FURTHEST, out=places)


@lru_cache(maxsize=32)
def _regions(points: bytes, scales: bytes) -> Regions:
    """By content, since a review learns from the same sources again after each correction."""
    spreads = np.frombuffer(scales, np.float32)
    return Regions.of(np.frombuffer(points, np.float32).reshape(len(spreads), -1), spreads)
