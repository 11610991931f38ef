"""Fitting a spillover matrix to detector gains that changed after it was made.

With the right matrix, the cells that are bright in one dye lie in every other channel where the source's do. That
holds however many such cells there are, and however well they stained.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

_BRIGHT_SHARE = 0.05
_FEWEST_BRIGHT = 10
_MOST_BRIGHT = 300
_ROUNDS = 5
# Between samples, a median moves by this share of the cells' interquartile range, and of itself.
_PLAY = 0.3
# Each dye's spill varies a little by itself, between lots and as a tandem ages: this much for a log gain.
_DYE_SPREAD = 0.03
_CONVINCING = 10.0  # The log odds on which a user's matrix is changed.


class BrightCells(Struct, frozen=True, eq=False):
    """Of the source's cells above each dye's threshold: `medians` and interquartile `ranges`, (dyes, channels)."""

    thresholds: np.ndarray
    medians: np.ndarray
    ranges: np.ndarray

    @classmethod
    def of(cls, compensated: np.ndarray) -> "BrightCells":
        values = np.nan_to_num(compensated, posinf=0, neginf=0)
        thresholds = np.sort(values, axis=0)[int((1 - _BRIGHT_SHARE) * len(values))]
        low, medians, high = np.stack([_quartiles(values[bright]) for bright in (values >= thresholds).T], axis=1)
        return cls(thresholds, medians, high - low)


@dataclass(frozen=True, eq=False)
class SpillFit:
    """`measured` are a target's values before compensation, and `unmixing` is the inverse of its matrix.

    `mixed` marks the markers that the matrix has. `compensate` gives the same events under the matrix rescaled to some
    log gains.
    """

    source: BrightCells
    measured: np.ndarray
    unmixing: np.ndarray
    mixed: np.ndarray
    compensate: Callable[[np.ndarray], np.ndarray]

    def stale_gains(self, expected: np.ndarray, spreads: np.ndarray) -> np.ndarray | None:
        """The log gains to rescale the matrix by, near those `expected`; None if it is as good as it stands."""
        unchanged = self.compensate(np.zeros_like(expected))
        before, _, variances = self._compare(unchanged, expected)
        if _surprise(before, variances) < _CONVINCING:
            return None
        gains, prior = expected, np.diag(spreads**-2.0)
        for _ in range(_ROUNDS):
            gaps, effects, variances = self._compare(self.compensate(gains), gains)
            weighted = effects.T * (1.25 / (variances + gaps**2 / 4))
            gains = gains + np.linalg.solve(weighted @ effects + prior, prior @ (expected - gains) - weighted @ gaps)
        before = np.abs([before, self._compare(unchanged, gains)[0]]).min(axis=0)
        left = _surprise(self._compare(self.compensate(gains), gains)[0], variances)
        explained = _surprise(before, variances) - left - (gains - expected) @ prior @ (gains - expected) / 2
        # Gaps that gains explain only in part have some other cause.
        return gains if explained > max(_CONVINCING, left) else None

    def _compare(self, compensated: np.ndarray, gains: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pair of a dye and another channel: the gap in medians, each gain's effect on it, its variance."""
        source, size, factors = self.source, len(gains), np.exp(-gains)
        values = compensated * factors
        usable = np.isfinite(values + self.measured).all(axis=1)
        gaps, variances, effects = np.zeros((size, size)), np.ones((size, size)), np.zeros((size, size, size))
        for dye in np.flatnonzero(self.mixed):
            rows = np.flatnonzero((values[:, dye] >= source.thresholds[dye]) & usable)
            if len(rows) < _FEWEST_BRIGHT:
                continue
            rows = rows[:: -(-len(rows) // _MOST_BRIGHT)]
            bright = values[rows]
            low, median, high = _quartiles(bright)
            middle = (bright >= low) & (bright <= high)
            effects[dye] = -(middle.T @ self.measured[rows]) / middle.sum(axis=0)[:, None] * factors * self.unmixing.T
            gaps[dye] = median - source.medians[dye]
            variances[dye] = (
                (_PLAY**2 + 1 / len(rows)) * source.ranges[dye] ** 2
                + (_PLAY * source.medians[dye]) ** 2
                + (_DYE_SPREAD * effects[dye, :, dye]) ** 2
            )
        pairs = np.outer(self.mixed, self.mixed) & ~np.eye(size, dtype=bool)
        return gaps[pairs], effects[pairs], variances[pairs] + 1e-12


def _surprise(gaps: np.ndarray, variances: np.ndarray) -> float:
    """Minus the log likelihood, by Student's distribution with four degrees of freedom."""
    return float(2.5 * np.log1p(gaps**2 / variances / 4).sum())


def _quartiles(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=0)[np.arange(1, 4) * len(values) // 4]
