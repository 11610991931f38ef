"""Peaks and valleys of a one-dimensional density.

Densities are kept as effective counts, whose square roots have a standard error of one half at any height.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d

BINS_PER_BANDWIDTH = 4
MAX_BINS = 4000
# In square roots of counts. A peak must stand about three standard errors above the valley beside it.
PEAK_PROMINENCE = 2.0
# Two groups that were cut apart for other reasons need less proof, or a gap that is all but empty.
VALLEY_DEPTH = 0.5
EMPTY_GAP = 0.1
FEWEST_CHOICES = 7
# As a share of the distance between the two groups.
VALLEY_BANDWIDTH = 0.12


def outer_peaks(values: np.ndarray, bandwidth: float) -> tuple[float, float]:
    """The places of the lowest and the highest peak, which are one place if there is no valley."""
    low, high = np.quantile(values, [0.001, 0.999], method="nearest")
    middle, reach = np.median(values), MAX_BINS * bandwidth / (2 * BINS_PER_BANDWIDTH)
    places, counts = _smoothed_counts(values, max(low, middle - reach), min(high, middle + reach), bandwidth)
    deep = np.flatnonzero(np.sqrt(_rims(counts)) - np.sqrt(counts) > PEAK_PROMINENCE)
    if not len(deep):
        return (float(places[counts.argmax()]),) * 2
    return float(places[counts[: deep[0]].argmax()]), float(places[deep[-1] + counts[deep[-1] :].argmax()])


def valley_between(one: np.ndarray, other: np.ndarray, markers: int) -> bool:
    """Whether the density of two groups dips between their medians, on a line that was chosen among `markers`."""
    start, end = np.median(one), np.median(other)
    if start == end:
        return False
    places, counts = _smoothed_counts((np.concatenate([one, other]) - start) / (end - start), -1, 2, VALLEY_BANDWIDTH)
    between = (places > 0) & (places < 1)
    floors, rims = counts[between], _rims(counts)[between]
    # A cut among few events finds a chance dip, the more easily the more markers it has to choose from.
    depth = VALLEY_DEPTH + max(markers, FEWEST_CHOICES) / np.sqrt(len(one) + len(other))
    return bool(((np.sqrt(rims) - np.sqrt(floors) > depth) | (floors < EMPTY_GAP * rims)).any())


def two_gaussians_fit(one: np.ndarray, other: np.ndarray, markers: int) -> bool:
    """Whether a Gaussian for each group beats one for both, by more than choosing a line among `markers` gives."""
    both = np.concatenate([one, other])

    def log_density(group: np.ndarray) -> np.ndarray:
        variance = group.var() + 1e-6 * both.var()
        return np.log(len(group) / np.sqrt(variance)) - (both - group.mean()) ** 2 / (2 * variance)

    return bool((np.logaddexp(log_density(one), log_density(other)) - log_density(both)).sum() > markers)


def _smoothed_counts(values: np.ndarray, low: float, high: float, bandwidth: float) -> tuple[np.ndarray, np.ndarray]:
    low, high = low - 3 * bandwidth, high + 3 * bandwidth
    counts, edges = np.histogram(values, round((high - low) / bandwidth * BINS_PER_BANDWIDTH), (low, high))
    smoothed = gaussian_filter1d(counts.astype(float), BINS_PER_BANDWIDTH, mode="constant")
    return (edges[:-1] + edges[1:]) / 2, smoothed * 2 * np.sqrt(np.pi) * BINS_PER_BANDWIDTH


def _rims(counts: np.ndarray) -> np.ndarray:
    """The level to which water would fill each place."""
    return np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
