"""One axis of a plot as bins, and what each gain that is tried does to a histogram on them."""

from functools import lru_cache

import numpy as np
from msgspec import Struct

from cytoprop.model.gaters.drawn.rulers import Ruler

_BINS = 64
_MARGIN = 12  # Bins on each side, from which a gain can bring events into view.
_TRIED = np.arange(-5, 6)
_PARTS = 4
_FINER = np.arange(-5 * _PARTS, 5 * _PARTS + 1) / _PARTS
_LONGEST_STEP = 0.15


class Bins(Struct, frozen=True):
    """`count` bins between two places on a ruler; the outer ones reach to infinity. A range gate has 1 for its y."""

    ruler: Ruler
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
        return min(_LONGEST_STEP * self.ruler.unit, 1.6 * self.width)

    def gains_around(self, gain: float) -> np.ndarray:
        """The log gains to which `between` interpolates. They are whole steps from zero, so that it can be one."""
        if self.count == 1:
            return np.zeros(1)
        return (np.round(gain / self.step * _PARTS) / _PARTS + _FINER) * self.step

    def with_margins(self) -> "Bins":
        room = _MARGIN * self.width
        return Bins(self.ruler, self.low - room, self.high + room, self.count + 2 * _MARGIN) if self.count > 1 else self

    def index(self, values: np.ndarray, gain: float = 0.0) -> np.ndarray:
        """The bin of each linear value, once a log gain is removed."""
        places = (self.ruler.forward(values, gain) - np.float32(self.low)) / np.float32(self.width)
        return np.fmax(np.fmin(places, self.count - 1), 0).astype(np.intp)


SINGLE = Bins(Ruler(1.0, 1.0), -1.0, 1.0, 1)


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
def between(count: int) -> np.ndarray:
    """(offsets, gains tried): cubic interpolation, after Catmull and Rom."""
    if count == 1:
        return np.ones((1, 1))
    gap = np.abs(_FINER[:, None] - _TRIED)
    weights = np.where(gap < 1, (1.5 * gap - 2.5) * gap**2 + 1, -0.5 * (gap - 1) * (gap - 2) ** 2 * (gap < 2))
    return weights / weights.sum(axis=1, keepdims=True)
