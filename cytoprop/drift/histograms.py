"""The scales and bins on which samples are compared, whatever their gates were drawn on, and what a gain does there."""

from functools import lru_cache

import numpy as np
from msgspec import Struct

from cytoprop.panel.scales import COUNTS_COFACTOR, Kind, arcsinh, fluorescence_cofactors

# Scatter drifts about a third as much as fluorescence. So do values that are logarithms already.
_LINEAR_UNIT = 1 / 3
_BINS = 64
_MARGIN = 12  # Bins on each side, from which a gain can bring events into view.
_TRIED = np.arange(-5, 6)
_PARTS = 4
_FINER = np.arange(-5 * _PARTS, 5 * _PARTS + 1) / _PARTS
_LONGEST_STEP = 0.15


class Transform(Struct, frozen=True):
    """Arcsinh, on which a gain shifts bright events and widens dim ones. `unit` is the usual size of a log gain."""

    cofactor: float
    unit: float

    @classmethod
    def of(cls, values: np.ndarray, kind: Kind) -> "Transform":
        if kind is Kind.COUNTS:
            return cls(COUNTS_COFACTOR, 1.0)
        if kind is Kind.FLUORESCENCE:
            return cls(fluorescence_cofactors(values[:, None])[0] or 1.0, 1.0)
        return cls(float(np.abs(values).mean()) or 1.0, _LINEAR_UNIT)

    def forward(self, values: np.ndarray, gain: float = 0.0) -> np.ndarray:
        """The places of linear values from which a log gain is removed."""
        with np.errstate(over="ignore"):
            return arcsinh(values, self.cofactor * np.exp(gain))

    def inverse(self, places: np.ndarray) -> np.ndarray:
        return self.cofactor * np.sinh(places)

    def span(self, values: np.ndarray, margin: float) -> tuple[float, float]:
        """The places between which nearly all the values lie, with a share of their distance added on each side."""
        ordered = np.sort(values)
        outliers = len(ordered) // 700
        low, high = np.arcsinh(ordered[[outliers, -1 - outliers]] / self.cofactor).tolist()
        room = margin * max(high - low, 0.05)
        return low - room, high + room


class Bins(Struct, frozen=True):
    """`count` bins between two transformed values; the outer ones reach to infinity. A range gate has 1 for its y."""

    transform: Transform
    low: float
    high: float
    count: int = _BINS

    @property
    def width(self) -> float:
        return (self.high - self.low) / self.count

    @property
    def centres(self) -> np.ndarray:
        return self.low + (np.arange(self.count) + 0.5) * self.width

    @property
    def cells(self) -> np.ndarray:
        """The centres of the cells that transport works on, each of which is two bins wide."""
        return self.centres.reshape(-1, min(self.count, 2)).mean(axis=1)

    @property
    def step(self) -> float:
        """Between the gains that are tried. Smoothing hides anything much finer."""
        return min(_LONGEST_STEP * self.transform.unit, 1.6 * self.width)

    def gains_around(self, gain: float) -> np.ndarray:
        """The log gains of the rows of `interpolation`. They are whole steps from zero, so that it can be one."""
        if self.count == 1:
            return np.zeros(1)
        return (np.round(gain / self.step * _PARTS) / _PARTS + _FINER) * self.step

    def with_margins(self) -> "Bins":
        room = _MARGIN * self.width
        wider = Bins(self.transform, self.low - room, self.high + room, self.count + 2 * _MARGIN)
        return wider if self.count > 1 else self

    def index(self, values: np.ndarray, gain: float = 0.0) -> np.ndarray:
        """The bin of each linear value, once a log gain is removed."""
        places = (self.transform.forward(values, gain) - np.float32(self.low)) / np.float32(self.width)
        return np.fmax(np.fmin(places, self.count - 1), 0).astype(np.intp)


SINGLE = Bins(Transform(1.0, 1.0), -1.0, 1.0, 1)


def histogram(bins: tuple[Bins, Bins], columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Counts of linear values, (2, events), once a log gain is removed from each row."""
    x, y = map(Bins.index, bins, columns, gains)
    shape = bins[0].count, bins[1].count
    return np.bincount(x * shape[1] + y, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float32)


@lru_cache(maxsize=256)
def warps(bins: Bins) -> np.ndarray:
    """(gains, bins, bins with margins): the share of each bin's events that removing a gain puts in each other."""
    if bins.count == 1:
        return np.ones((1, 1, 1), np.float32)
    wide = bins.with_margins()
    edges = np.arcsinh(np.outer(np.exp(_TRIED * bins.step), np.sinh(bins.centres[1:] - bins.width / 2)))
    below = (((edges - wide.low) / wide.width)[:, :, None] - np.arange(wide.count)).astype(np.float32).clip(0, 1)
    return np.diff(below, axis=1, prepend=np.float32(0), append=np.float32(1))


@lru_cache(maxsize=2)
def interpolation(count: int) -> np.ndarray:
    """(offsets, gains tried): cubic interpolation, after Catmull and Rom."""
    if count == 1:
        return np.ones((1, 1))
    gap = np.abs(_FINER[:, None] - _TRIED)
    weights = np.where(gap < 1, (1.5 * gap - 2.5) * gap**2 + 1, -0.5 * (gap - 1) * (gap - 2) ** 2 * (gap < 2))
    return weights / weights.sum(axis=1, keepdims=True)


def gaussian(rows: np.ndarray, columns: np.ndarray, width: float) -> np.ndarray:
    """A Gaussian kernel between two sets of places, along the last axis of each."""
    return np.exp(-0.5 * ((rows[..., :, None] - columns[..., None, :]) / width) ** 2)


@lru_cache(maxsize=64)
def blur(bins: int, width: float) -> np.ndarray:
    """The matrix that smooths a histogram and keeps its total."""
    kernel = gaussian(np.arange(bins), np.arange(bins), width)
    kernel[kernel < 1e-9] = 0  # Products of smaller numbers are denormal, and slow.
    return (kernel / kernel.sum(axis=0)).astype(np.float32)
