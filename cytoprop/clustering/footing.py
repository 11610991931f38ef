"""Putting markers on a common footing, without giving a marker of pure noise the weight of one that separates.

What tells populations apart lies between a marker's lowest and highest peak. Beyond them is the spread of the
negative and the bright cells, which can be wider than the gap between them, and there lie the far outliers.
"""

from dataclasses import dataclass

import numpy as np

from cytoprop.clustering.density import outer_peaks

# These three are shares of the typical marker's range.
BANDWIDTH = 0.04
NARROWEST_TAIL = 0.07
WIDEST_TAIL = 0.3
TAIL_WEIGHT = 0.5
# A tail turns logarithmic at this many of its own widths. Any sooner would pile its events into a false peak.
TAIL_KNEE = 2.0
FEWEST_IN_TAIL = 10
FENCE = 2.0


@dataclass(frozen=True)
class Units:
    """The way from markers on scales of their own, such as scatter, into the units that the others share."""

    own: np.ndarray  # bool per marker
    cofactors: np.ndarray  # of those markers
    gains: np.ndarray
    typical_range: float

    @classmethod
    def fit(cls, values: np.ndarray, own: np.ndarray) -> "Units":
        ranges = _ranges(values)
        shared = ranges[~own & (ranges > 0)]
        # The upper quartile, since a panel may hold many channels without a stain.
        typical = float(np.quantile(shared, 0.75)) if len(shared) else 1.0
        # Scatter, like fluorescence, spreads in proportion to its size.
        cofactors = np.maximum(np.median(np.abs(values[:, own]), axis=0) / 2, ranges[own] / 100).clip(min=1e-30)
        spans = _ranges(np.arcsinh(values[:, own] / cofactors))
        return cls(own, cofactors, typical / np.where(spans > 0, spans, np.inf), typical)

    def apply(self, values: np.ndarray) -> np.ndarray:
        levelled = values.astype(float)
        levelled[:, self.own] = self.gains * np.arcsinh(levelled[:, self.own] / self.cofactors)
        return levelled


@dataclass(frozen=True)
class Tails:
    """Draws in what lies beyond each marker's outer peaks."""

    peaks: np.ndarray  # (2, markers): the lowest and the highest
    widths: np.ndarray  # (2, markers): of the tails below and above them
    typical_range: float

    @classmethod
    def fit(cls, levelled: np.ndarray, typical_range: float) -> "Tails":
        peaks = np.array([outer_peaks(column, BANDWIDTH * typical_range) for column in levelled.T]).T
        widths = [
            [_tail_width(side * (column - peak)) for column, peak in zip(levelled.T, ends, strict=True)]
            for side, ends in zip((-1, 1), peaks, strict=True)
        ]
        return cls(peaks, np.maximum(widths, NARROWEST_TAIL * typical_range), typical_range)

    def apply(self, levelled: np.ndarray) -> np.ndarray:
        """The result is in typical ranges."""
        core = levelled.clip(*self.peaks)
        widths = np.where(levelled < core, *self.widths)
        narrowed = TAIL_WEIGHT * np.minimum(widths, WIDEST_TAIL * self.typical_range)
        beyond = TAIL_KNEE * narrowed * np.arcsinh((levelled - core) / (TAIL_KNEE * widths))
        return (core - self.peaks[0] + beyond) / self.typical_range


def _ranges(values: np.ndarray) -> np.ndarray:
    return np.array([_range(column) for column in values.T])


def _range(values: np.ndarray) -> float:
    """From the 1st to the 99th percentile of what lies within a wide fence, since more than 1% may be outliers."""
    low, high = np.quantile(values, [0.05, 0.95], method="nearest")
    fence = FENCE * (high - low) or np.inf
    inside = values[(values >= low - fence) & (values <= high + fence)]
    return float(np.ptp(np.quantile(inside, [0.01, 0.99], method="nearest")) or np.ptp(inside))


def _tail_width(beyond: np.ndarray) -> float:
    """The standard deviation of a half Gaussian, from a quantile that outliers do not move."""
    tail = beyond[beyond > 0]
    return float(np.quantile(tail, 0.68)) if len(tail) >= FEWEST_IN_TAIL else 0.0
