"""How far each border should shift, from the density of events across it in the source and in the target."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cytoprop.drift.histograms import blur
from cytoprop.methods.drawn.borders import OFFSETS, REACH
from cytoprop.methods.drawn.parameters import PARAMETERS
from cytoprop.methods.drawn.plots import WELL_FILLED, SourcePlot

_FURTHEST = 20  # Bins. A border that belongs further away is left to the user.
_TRIED = np.arange(-_FURTHEST, _FURTHEST + 1, dtype=np.float32)
_COMPARED = slice(_FURTHEST, -_FURTHEST)


def credence(setup: float) -> float:
    """From 0 to 1: whether this probability of another setup is reason enough to follow the cells at all."""
    return setup**2 / (setup**2 + PARAMETERS.setup_needed**2)


def one_sided(plot: SourcePlot) -> np.ndarray:
    """The borders with next to no cells on one side in the source, such as thresholds on a negative control."""
    return plot.profiles.reshape(-1, 2, REACH).sum(axis=2).min(axis=1) < PARAMETERS.nearly_empty


def valleys(plot: SourcePlot, counts: np.ndarray) -> np.ndarray:
    """The borders that lie between two clouds, both in the source and in a target with these `counts`."""
    depths = [_depths(each)[:, _FURTHEST] for each in _log_densities(plot, plot.borders.strips(counts), counts.sum())]
    return np.min(depths, axis=0) > PARAMETERS.valley_depth


def local_moves(
    plot: SourcePlot, strips: np.ndarray, events: int, setup: float, unlike: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each border's mean shift if it follows valleys and if it follows cells, and the spread of the first."""
    units, cells = plot.units[:, None], _cells_moves(plot, strips, events)[:, None]
    source, target = _log_densities(plot, strips, events)
    drawn, crossing = _on_edges(source)[:, _FURTHEST, None], _on_edges(target)
    valley = np.tanh(_depths(source)[:, _FURTHEST, None] / PARAMETERS.valley_depth)
    # A border in a valley was placed by the cells. One on a slope may have been placed by a control.
    by_cells = (1 + 3 * valley) / 4
    shapes = _shape_gaps(source[:, _COMPARED], target, OFFSETS[_COMPARED] / units / PARAMETERS.neighbourhood)
    logs = -PARAMETERS.shape_evidence * np.log(shapes + PARAMETERS.shape_noise)
    logs[0] *= by_cells
    # A border that cuts through cells in the source was meant to, so nothing is gained by a much cleaner one.
    logs -= PARAMETERS.valley_evidence * np.maximum(crossing, drawn - PARAMETERS.valley_depth)
    # Where the gains leave the plot just like the source's, there is little left for a border to follow.
    usual = PARAMETERS.usual_move * units * unlike + 0.25
    gaps = (_TRIED - np.array([PARAMETERS.cells_share * by_cells * cells, cells])) / usual
    logs -= 5.5 * np.log1p(gaps**2 / 10)  # Student's distribution with ten degrees of freedom.
    weights = np.exp(logs - logs.max(axis=2, keepdims=True))
    weights /= weights.sum(axis=2, keepdims=True)
    spread = np.sqrt((weights[0] @ _TRIED**2 - (weights[0] @ _TRIED) ** 2).clip(0))
    # From one valley to a cleaner one, a border is only tidied. The end of a tail is no valley: any other move needs
    # another setup, and a likelier one the more of the parent it takes across.
    hollow = valley * np.tanh(_depths(target) / PARAMETERS.valley_depth)
    totals = plot.borders.profiles(strips).cumsum(axis=1)
    cleared = (np.exp(crossing[:, _FURTHEST, None]) - np.exp(np.maximum(crossing, drawn))) / PARAMETERS.worth_tidying
    passed = (totals[:, REACH - 1 + _TRIED.astype(int)] - totals[:, REACH - 1, None]) / events
    allowed = 1 / (1 + (passed / (PARAMETERS.usual_crossing * (setup**1.5 + hollow / 3) + 1 / events)) ** 4)
    weights[0] *= allowed * np.maximum(credence(setup), hollow * np.clip(cleared - 1, 0, 1))
    return weights @ _TRIED, spread


def _cells_moves(plot: SourcePlot, strips: np.ndarray, events: int) -> np.ndarray:
    """How far the medians of the regions on each border's two sides have moved. The nearer cloud counts for more."""
    (drawn, before), (found, after) = plot.sides, plot.borders.sides(strips)
    known = drawn * found / (drawn * found + PARAMETERS.fewest_events * (drawn + found) + 1e-9)
    nearness = 1 / (before + 2)
    weights = known * nearness * np.minimum(drawn / plot.events, found / events) ** 0.25
    return ((after - before) * weights) @ (-1, 1) / (weights + nearness / 20).sum(axis=1)


def _log_densities(plot: SourcePlot, strips: np.ndarray, events: int) -> np.ndarray:
    """Across each border, in the source and in the target."""
    floor = PARAMETERS.fewest_events / 3 / max(min(events, plot.events, WELL_FILLED), 1)
    profiles = np.array([plot.profiles, plot.borders.profiles(strips) / max(events, 1)])
    return np.log(profiles @ blur(2 * REACH, plot.smoothing(events)).T * plot.units[:, None] + floor)


def _on_edges(profiles: np.ndarray) -> np.ndarray:
    """The profiles' values at the shifts that are tried."""
    near = profiles[:, REACH - _FURTHEST - 1 : REACH + _FURTHEST + 1]
    return (near[:, 1:] + near[:, :-1]) / 2


def _depths(logs: np.ndarray) -> np.ndarray:
    """At each shift, how far the profile is below the lower of the peaks on its two sides: 0 anywhere on a tail."""
    peaks = np.minimum(np.maximum.accumulate(logs, axis=1), np.maximum.accumulate(logs[:, ::-1], axis=1)[:, ::-1])
    return _on_edges(peaks - logs)


def _shape_gaps(source: np.ndarray, target: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """At each shift, the mean squared gap between log densities near the border, less its level and its slope.

    Those are what more or fewer cells on either side would change, so composition is not taken for a move. The second
    set keeps the slope, which is all that shows the move of a cloud that a border cuts through.
    """
    weights = np.exp(-(distances**2) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    slope = distances / np.sqrt((weights * distances**2).sum(axis=1, keepdims=True))
    gaps = sliding_window_view(target, source.shape[1], axis=1) - source[:, None]
    explained = gaps @ np.stack([weights, weights * slope], axis=2)
    level, tilt = explained.transpose(2, 0, 1) ** 2
    return ((gaps**2 @ weights[..., None])[..., 0] - np.array([level + tilt, level])).clip(0)
