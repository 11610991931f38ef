"""Putting markers on a common scale, without giving a marker of pure noise the weight of one that separates.

Below a marker's lowest peak lies only the spread of its negative cells, which can be wider than the gap to the positive
ones. Above its highest peak lie rare bright populations, and beyond them the far outliers.
"""

from dataclasses import dataclass

import numpy as np

from cytoprop.methods.clustering.density import outer_peaks

# These four are shares of the typical marker's range.
BANDWIDTH = 0.04
NARROWEST_TAIL = 0.07
WIDEST_TAIL = 0.3
BRIGHT_KNEE = 1.0
TAIL_WEIGHT = 0.5
# A negative tail turns logarithmic at this many of its own widths. Any sooner would pile its events into a false peak.
TAIL_KNEE = 2.0
FEWEST_IN_TAIL = 10
FENCE = 2.0


@dataclass(frozen=True)
class CommonScale:
    """The way from markers on scales of their own, such as scatter, into the units that the others share."""

    own: np.ndarray  # bool per marker
    cofactors: np.ndarray  # of those markers
    gains: np.ndarray
    typical_range: float

    @classmethod
    def fit(cls, values: np.ndarray, own: np.ndarray) -> "CommonScale":
        ranges = _ranges(values)
        shared = ranges[~own & (ranges > 0)]
        # The upper quartile, since a panel may hold many channels without a stain.
        typical = float(np.quantile(shared, 0.75)) if len(shared) else 1.0
        # Scatter, like fluorescence, spreads in proportion to its size.
        cofactors = np.maximum(np.median(np.abs(values[:, own]), axis=0) / 2, ranges[own] / 100).clip(min=1e-30)
        spans = _ranges(np.arcsinh(values[:, own] / cofactors))
        return cls(own, cofactors, typical / np.where(spans > 0, spans, np.inf), typical)

    def apply(self, values: np.ndarray) -> np.ndarray:
        levelled = values.copy(order="K")
        levelled[:, self.own] = self.gains * np.arcsinh(levelled[:, self.own] / self.cofactors)
        return levelled


@dataclass(frozen=True)
class TailCompression:
    """Draws in what lies beyond each marker's outer peaks."""

    peaks: np.ndarray  # (2, markers): the lowest and the highest
    widths: np.ndarray  # of the tails below the lowest
    typical_range: float

    @classmethod
    def fit(cls, levelled: np.ndarray, typical_range: float) -> "TailCompression":
        peaks = np.array([outer_peaks(column, BANDWIDTH * typical_range) for column in levelled.T]).T
        widths = [_tail_width(peak - column) for column, peak in zip(levelled.T, peaks[0], strict=True)]
        return cls(peaks, np.maximum(widths, NARROWEST_TAIL * typical_range), typical_range)

    def apply(self, levelled: np.ndarray) -> np.ndarray:
        """The result is in typical ranges."""
        points = np.empty_like(levelled, order="F")
        markers = zip(levelled.T, points.T, *self.peaks.tolist(), self.widths.tolist(), strict=True)
        for values, result, low, high, width in markers:
            core = values.clip(low, high)
            beyond = values - core
            below = beyond < 0
            knees = np.array([BRIGHT_KNEE * self.typical_range, TAIL_KNEE * width], values.dtype)
            heights = knees * np.array(
                [1, TAIL_WEIGHT * min(1, WIDEST_TAIL * self.typical_range / width)], values.dtype
            )
            result[:] = core - low + heights.take(below) * np.arcsinh(beyond / knees.take(below))
        points /= self.typical_range
        return points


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
