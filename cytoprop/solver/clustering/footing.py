"""Putting markers on a common footing, without giving a marker of pure noise the weight of one that separates.

What tells populations apart lies between a marker's lowest and highest peak. Beyond them is the spread of the
negative and the bright cells, which can be wider than the gap between them, and there lie the far outliers.
"""

from dataclasses import dataclass

import numpy as np

from cytoprop.solver.clustering.density import outer_peaks

# These three are shares of the typical marker's range.
BANDWIDTH = 0.04
NARROWEST_TAIL = 0.07
WIDEST_TAIL = 0.3
TAIL_WEIGHT = 0.5
# A tail turns logarithmic at this many of its own widths. Any sooner would pile its events into a false peak.
TAIL_KNEE = 2.0
FEWEST_IN_TAIL = 10
OWN_UNITS_RANGE = 1.0


@dataclass(frozen=True)
class Footing:
    gains: np.ndarray  # per marker: into the units that most markers share
    peaks: np.ndarray  # (2, markers): the lowest and the highest, after the gain
    tails: np.ndarray  # (2, markers): the widths of the tails below and above them
    typical_range: float

    @classmethod
    def fit(cls, values: np.ndarray, own_units: np.ndarray) -> "Footing":
        """`own_units` marks the markers, such as scatter, whose values cannot be compared with the others'."""
        low, high = np.quantile(values, [0.01, 0.99], axis=0, method="nearest")
        ranges = np.where(high > low, high - low, np.ptp(values, axis=0))
        shared = ranges[~own_units & (ranges > 0)]
        # The upper quartile, since a panel may hold many channels without a stain.
        typical = float(np.quantile(shared, 0.75)) if len(shared) else float(ranges.max()) or 1.0
        gains = np.where(own_units, OWN_UNITS_RANGE * typical / np.where(ranges > 0, ranges, typical), 1.0)
        columns = (values * gains).T
        peaks = np.array([outer_peaks(column, BANDWIDTH * typical) for column in columns]).T
        tails = [
            [_tail_width(side * (column - peak)) for column, peak in zip(columns, ends, strict=True)]
            for side, ends in zip((-1, 1), peaks, strict=True)
        ]
        return cls(gains, peaks, np.maximum(tails, NARROWEST_TAIL * typical), typical)

    def level(self, values: np.ndarray) -> np.ndarray:
        """The values in shared units, and otherwise as they were."""
        return values * self.gains

    def apply(self, values: np.ndarray) -> np.ndarray:
        """The values in typical ranges, with their tails drawn in."""
        levelled = self.level(values)
        core = levelled.clip(*self.peaks)
        tails = np.where(levelled < core, *self.tails)
        widths = TAIL_WEIGHT * np.minimum(tails, WIDEST_TAIL * self.typical_range)
        beyond = TAIL_KNEE * widths * np.arcsinh((levelled - core) / (TAIL_KNEE * tails))
        return (core - self.peaks[0] + beyond) / self.typical_range


def _tail_width(beyond: np.ndarray) -> float:
    """The standard deviation of a half Gaussian, from a quantile that outliers do not move."""
    tail = beyond[beyond > 0]
    return float(np.quantile(tail, 0.68)) if len(tail) >= FEWEST_IN_TAIL else 0.0
