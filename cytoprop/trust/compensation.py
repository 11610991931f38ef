"""Spillover that was taken off wrongly. Points are (markers, events), on the sources' transforms, without drift.

The cells that lack a marker lie along zero, however bright they are in another dye. A wrong matrix tilts that lower
edge into a narrow line through the origin. Cells that gain the marker spread far more widely, and none go below zero.
"""

from dataclasses import dataclass

import numpy as np

from cytoprop.drift.parameters import PARAMETERS

_EDGE = np.array([0.03, 0.06, 0.12])  # Quantiles: the edge's lower side, its middle and its upper side.
_FEWEST, _MOST = 40, 300
_BRIGHT_SPAN, _DIMMEST = 1.2, 2.0  # Bright cells are within a factor of three of the brightest, and clear of the noise.
_BASELINE = 0.3  # If the dim cells moved by this share as much, the marker's background changed instead.


@dataclass(frozen=True, eq=False)
class Edges:
    """Of the `points` above each dye's threshold: their level, and the `slopes` of their lower edge in `used` markers.

    `slopes` are (quantiles, dyes, markers), and NaN for too few cells.
    """

    points: np.ndarray
    thresholds: np.ndarray
    levels: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(
        cls, points: np.ndarray, dyes: np.ndarray, used: np.ndarray, thresholds: np.ndarray | None = None
    ) -> "Edges":
        if thresholds is None:
            thresholds = np.maximum(np.sort(points)[:, int(0.97 * points.shape[1])] - _BRIGHT_SPAN, _DIMMEST)
        size, linear = len(points), np.sinh(points[used])
        levels, slopes = np.full((size, 1), np.nan), np.full((len(_EDGE), size, size), np.nan)
        for dye in np.flatnonzero(dyes):
            rows = np.flatnonzero(points[dye] > thresholds[dye])
            if len(rows := rows[:: 1 + len(rows) // _MOST]) >= _FEWEST:
                own = np.sinh(points[dye, rows])
                slopes[:, dye, used] = np.sort(linear.take(rows, axis=1) / own)[:, (_EDGE * len(rows)).astype(int)].T
                levels[dye] = np.sort(own)[len(rows) // 2]
        return cls(points, thresholds, levels, slopes)

    def baseline(self, dye: int, marker: int) -> float:
        """The same edge among the cells that are dim in the dye."""
        dim = self.points[marker, self.points[dye] < self.thresholds[dye] - 1]
        return float(np.sinh(np.quantile(dim, _EDGE[1]))) if len(dim) >= _FEWEST else np.nan


def wrong_spill(source: Edges, target: Edges) -> tuple[int, int, float] | None:
    """The dye and the marker of the clearest fault, and the slope that is left, in units of their cofactors."""
    (low, edge, high), (usual_low, usual, _) = (each.slopes * target.levels for each in (target, source))
    shifts = edge - usual
    clarity = np.abs(shifts) / (high - low + 1e-6)
    faulty = (np.abs(shifts) > PARAMETERS.spill_shift) & (clarity > PARAMETERS.spill_clarity)
    # An edge that came nearer to zero was wrong in the source, and one of positive cells may well move.
    faulty &= (np.abs(edge) > np.abs(usual)) & ((edge < 0) | (usual_low < 0.5))
    for dye, marker in np.argwhere(faulty)[np.argsort(-clarity[faulty])].tolist():
        if abs(target.baseline(dye, marker) - source.baseline(dye, marker)) < _BASELINE * abs(shifts[dye, marker]):
            return dye, marker, float(shifts[dye, marker] / target.levels[dye, 0])
    return None
