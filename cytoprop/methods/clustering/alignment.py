"""The drift between two ungated samples, from the populations that they share.

Each of the reference's regions votes on every marker's shift and stretch, so neither a change of proportions nor a
population that only one sample has is taken for drift. Unlike a gain, this needs no known zero.
"""

from dataclasses import dataclass

import numpy as np

from cytoprop.drift.regions import Regions

STEPS = 20
# A region has a full vote once the sample holds this much of its share of the reference.
PRESENT = 0.1
MATCH_BONUS = 3.0
# These three are in marker ranges: the spread expected of a shift, of a stretch, and between donors in one population.
DRIFT_SPREAD = 0.2
STRETCH_SPREAD = 0.2
DONOR_SPREAD = 0.04
# Of the first guess, from percentiles. A marker that stretches more is likelier to have gained a population.
LARGEST_STRETCH = 1.6


def marker_ranges(samples: list[np.ndarray], own_units: np.ndarray) -> np.ndarray:
    """One range for all stains, so that a channel of noise weighs little, and its own for each of the others."""
    ranges = np.median([np.ptp(np.quantile(values, [0.01, 0.99], axis=0), axis=0) for values in samples], axis=0)
    ranges = np.where(own_units, ranges, np.quantile(ranges[~own_units], 0.75) if not own_units.all() else 1)
    return np.where(ranges > 0, ranges, 1)


def most_typical(samples: list[np.ndarray], ranges: np.ndarray) -> int:
    """The sample whose percentiles are nearest to all the others', among those that are not unusually small."""
    percentiles = np.array([np.quantile(values, [0.03, 0.25, 0.5, 0.75, 0.97], axis=0) for values in samples]) / ranges
    distances = np.abs(percentiles[:, None] - percentiles).sum(axis=(1, 2, 3))
    sizes = np.array([len(values) for values in samples])
    return int(np.where(sizes >= np.median(sizes) / 2, distances, np.inf).argmin())


@dataclass(frozen=True)
class Reference:
    """All points are (events, markers), centred on the reference's medians and in units of the markers' ranges."""

    points: np.ndarray
    regions: Regions

    @classmethod
    def of(cls, points: np.ndarray) -> "Reference":
        return cls(points, Regions.of(np.ascontiguousarray(points.T, np.float32), np.ones(points.shape[1], np.float32)))

    def drift(self, points: np.ndarray, fixed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each marker's shift and stretch, such that `(points - shift) / stretch` lies on the reference."""
        ours, theirs = (np.quantile(each, [0.03, 0.97], axis=0) for each in (self.points, points))
        ratios = (np.ptp(ours, axis=0) + DONOR_SPREAD) / (np.ptp(theirs, axis=0) + DONOR_SPREAD)
        slopes = np.where(fixed | (np.abs(np.log(ratios)) > np.log(LARGEST_STRETCH)), 1, ratios)
        offsets = np.where(fixed, 0, ours[0] - slopes * theirs[0])
        starts = (np.ones(len(fixed)), np.zeros(len(fixed))), (slopes, offsets)
        _, slopes, offsets = max((self._fit(points, fixed, *start) for start in starts), key=lambda fit: fit[0])
        return -offsets / slopes, 1 / slopes

    def _fit(
        self, points: np.ndarray, fixed: np.ndarray, slopes: np.ndarray, offsets: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The line through the regions' means, by reweighted least squares, after how well the regions then agree."""
        shares, means = self._regions(self.points)
        for _ in range(STEPS):
            held, found = self._regions(points * slopes + offsets)
            votes = np.sqrt(shares) / np.sqrt(shares).mean() * held / (held + PRESENT * shares + 1e-12)
            agreement = 1 / (1 + ((found - means) / DONOR_SPREAD) ** 2)
            weights = votes[:, None] * agreement / DONOR_SPREAD**2
            slopes, offsets = _line((found - offsets) / slopes, means, weights)
            slopes, offsets = np.where(fixed, 1, slopes), np.where(fixed, 0, offsets)
        # Never below zero, so that a region that is matched badly counts as one that the sample lacks.
        matches = np.maximum(MATCH_BONUS + (1 + np.log(agreement)).sum(axis=1) / 2, 0)
        prior = (np.log(slopes) / STRETCH_SPREAD) ** 2 + (offsets / DRIFT_SPREAD) ** 2
        return votes @ matches - prior.sum() / 2, slopes, offsets

    def _regions(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The share of `points` in each region, and their mean."""
        held = self.regions.hold(np.ascontiguousarray(points.T, np.float32), np.ones(points.shape[1], bool))
        return held.events[:, 0] / len(points), held.means


def _line(found: np.ndarray, expected: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the slope and offset from `found` to `expected`, drawn towards one and zero."""
    count, first = weights.sum(axis=0) + DRIFT_SPREAD**-2, (weights * found).sum(axis=0)
    second = (weights * found**2).sum(axis=0) + STRETCH_SPREAD**-2
    misses = weights * (expected - found)
    slopes = (count * (misses * found).sum(axis=0) - first * misses.sum(axis=0)) / (count * second - first**2)
    slopes = slopes.clip(-0.6, 1.5)
    return 1 + slopes, (misses.sum(axis=0) - slopes * first) / count
