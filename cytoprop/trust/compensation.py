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
    """Of the cells above each dye's `threshold`: their `level`, and the `slopes` of their lower edge in each marker.

    `slopes` are (dyes, quantiles, markers). `baselines` are the edges of the dim cells. NaN stands for too few cells.
    """

    thresholds: np.ndarray
    levels: np.ndarray
    slopes: np.ndarray
    baselines: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, dyes: np.ndarray, thresholds: np.ndarray | None = None) -> "Edges":
        if thresholds is None:
            thresholds = np.maximum(np.sort(points)[:, int(0.97 * points.shape[1])] - _BRIGHT_SPAN, _DIMMEST)
        size, linear = len(points), np.sinh(points)
        levels, slopes, baselines = (np.full(shape, np.nan) for shape in (size, (size, 3, size), (size, size)))
        for dye in np.flatnonzero(dyes):
            sides = points[dye] > thresholds[dye], points[dye] < thresholds[dye] - 1
            bright, dim = (linear[:, rows[:: 1 + len(rows) // _MOST]] for rows in map(np.flatnonzero, sides))
            if min(bright.shape[1], dim.shape[1]) >= _FEWEST:
                levels[dye] = np.sort(bright[dye])[bright.shape[1] // 2]
                slopes[dye] = np.sort(bright / bright[dye])[:, (_EDGE * bright.shape[1]).astype(int)].T
                baselines[dye] = np.sort(dim)[:, int(_EDGE[1] * dim.shape[1])]
        return cls(thresholds, levels, slopes, baselines)


def wrong_spill(source: Edges, points: np.ndarray, dyes: np.ndarray, used: np.ndarray) -> tuple[int, int, float] | None:
    """The dye and the `used` marker of the clearest fault, and the slope that is left, in units of their cofactors."""
    target = Edges.of(points, dyes & np.isfinite(source.levels), source.thresholds)
    (low, edge, high), (usual_low, usual, _) = (
        each.slopes.swapaxes(0, 1) * target.levels[:, None] for each in (target, source)
    )
    shifts = edge - usual
    clarity = np.abs(shifts) / (high - low + 1e-6)
    faulty = (np.abs(shifts) > PARAMETERS.spill_shift) & (clarity > PARAMETERS.spill_clarity) & used & dyes
    faulty &= np.abs(target.baselines - source.baselines) < _BASELINE * np.abs(shifts)
    # An edge that came nearer to zero was wrong in the source, and one of positive cells may well move.
    faulty &= (np.abs(edge) > np.abs(usual)) & ((edge < 0) | (usual_low < 0.5))
    if not faulty.any():
        return None
    dye, marker = np.unravel_index(np.where(faulty, clarity, 0).argmax(), faulty.shape)
    return int(dye), int(marker), float(shifts[dye, marker] / target.levels[dye])
