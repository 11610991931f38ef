"""Where one source's borders would go in a target, under each rule that a user might have."""

from dataclasses import dataclass
from enum import IntEnum
from statistics import median

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cytoprop.drift.detectors import Gains
from cytoprop.drift.histograms import blur
from cytoprop.methods.drawn.borders import OFFSETS, REACH
from cytoprop.methods.drawn.parameters import Parameters
from cytoprop.methods.drawn.plots import SourcePlot

_FURTHEST = 20  # Bins. A border that belongs further away is left to the user.
_TRIED = np.arange(-_FURTHEST, _FURTHEST + 1, dtype=np.float32)
_COMPARED = slice(_FURTHEST, -_FURTHEST)


class Rule(IntEnum):
    """What a gate follows. Each adds to the one before."""

    TEMPLATE = 0
    DETECTORS = 1
    VALLEYS = 2
    CELLS = 3


@dataclass(frozen=True, eq=False)
class Evidence:
    """What the ungated events say of a plot's two axes. `setup` is the probability of another instrument or stain."""

    logs: np.ndarray
    spreads: np.ndarray
    change: np.ndarray
    setup: float
    free: np.ndarray
    retuned: np.ndarray

    @classmethod
    def of(cls, gains: Gains, markers: tuple[int, ...], fixed: np.ndarray) -> "Evidence":
        at = [*markers, 0][:2]
        free = ~fixed[at] & (np.arange(2) < len(markers))
        return cls(
            gains.logs[at] * free,
            gains.spreads[at] * free,
            gains.change[at],
            setup_of(gains),
            free,
            gains.differs[at] > 0,
        )


def setup_of(gains: Gains) -> float:
    return float(median(gains.change.tolist()))


@dataclass(frozen=True, eq=False)
class Proposal:
    """The target is seen with the log `gains` removed: its `strips` are shares of the parent.

    `shifts` are in bins, (rules, borders), and `errors` are what to expect of them before anything is learnt.
    """

    plot: SourcePlot
    gains: np.ndarray
    strips: np.ndarray
    misfit: float
    shifts: np.ndarray
    errors: np.ndarray
    free: np.ndarray

    def chosen(self, rules: np.ndarray) -> np.ndarray:
        """The shifts under a weight for each rule, (axes, rules)."""
        return (rules[self.plot.borders.axes].T * self.shifts).sum(axis=0)

    def offsets(self, outlines: np.ndarray) -> np.ndarray:
        """The shifts that would take the borders to other `outlines` of the same gates in the target."""
        return self.plot.borders.offsets(self.plot.extents, self.plot.extents_of(outlines, self.gains), self.strips)

    def moved(self, axis: int, shifts: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """Coordinates of the source's gates, in the target."""
        bins = self.plot.bins[axis]
        return bins.linear(self.plot.borders.shifted(axis, shifts, bins.places(linear)), self.gains[axis])


def followed_gains(plot: SourcePlot, evidence: Evidence, tuning: Parameters) -> np.ndarray:
    """Cells all on one side of a border look the same after a gain as after a response, so other channels decide."""
    divided = np.bincount(plot.borders.axes, ~_one_sided(plot, tuning), 2) > 0
    change = np.where(divided, evidence.change, np.minimum(evidence.change, evidence.setup))
    gains = evidence.logs * np.where(evidence.retuned, 1, change**tuning.gain_caution)
    return gains * (np.abs(gains) > tuning.least_move * np.array([bins.transform.unit for bins in plot.bins]))


def propose(
    plot: SourcePlot, gains: np.ndarray, counts: np.ndarray, misfit: float, evidence: Evidence, tuning: Parameters
) -> Proposal:
    """`counts` are the target's histogram under the `gains`."""
    borders, units, events = plot.borders, plot.units, int(counts.sum())
    strips, free = borders.strips(counts), evidence.free[borders.axes]
    shifts, spread = np.zeros((len(Rule), len(units))), 0 * units
    shifts[Rule.TEMPLATE] = _shifts_by(plot, -gains)
    setup = evidence.setup**2 / (evidence.setup**2 + tuning.setup_needed**2)
    if min(events, plot.events) >= tuning.fewest_events:
        cells = _cells_moves(plot, borders.sides(strips), events, tuning)
        shifts[Rule.VALLEYS :], spread = _local_moves(plot, borders.profiles(strips), events, cells, setup, tuning)
        shifts[Rule.VALLEYS :] *= (
            np.where(_one_sided(plot, tuning), evidence.setup**tuning.gain_caution, 1) * free * borders.slants
        )
    unsure = _shifts_by(plot, tuning.gs * np.hypot(evidence.spreads, evidence.logs - gains))
    errors = np.sqrt(
        units**2 * (tuning.hand_error**2 + setup * tuning.setup_error**2 * misfit)
        + setup * (tuning.post * spread) ** 2
        + unsure**2
    )
    return Proposal(plot, gains, strips / max(events, 1), misfit, shifts, errors * free, free)


def _shifts_by(plot: SourcePlot, gains: np.ndarray) -> np.ndarray:
    """What these log gains would do to each border."""
    places = plot.borders.places
    moved = [
        bins.places(bins.linear(places, gain)) if gain else places for bins, gain in zip(plot.bins, gains, strict=True)
    ]
    return np.where(plot.borders.axes, moved[1], moved[0]) - places


def _one_sided(plot: SourcePlot, tuning: Parameters) -> np.ndarray:
    """The borders with next to no cells on one side in the source, such as thresholds on a negative control."""
    return plot.profiles.reshape(-1, 2, REACH).sum(axis=2).min(axis=1) < tuning.nearly_empty


def _cells_moves(plot: SourcePlot, sides: tuple[np.ndarray, np.ndarray], events: int, tuning: Parameters) -> np.ndarray:
    """How far the medians of the regions on each border's two sides have moved. The nearer cloud counts for more."""
    (drawn, before), (found, after) = plot.sides, sides
    known = drawn * found / (drawn * found + tuning.fewest_events * (drawn + found) + 1e-9)
    nearness = 1 / (before + 2)
    weights = known * nearness * np.minimum(drawn / plot.events, found / events) ** 0.25
    return ((after - before) * weights) @ (-1, 1) / (weights + nearness / 20).sum(axis=1)


def _local_moves(
    plot: SourcePlot, profiles: np.ndarray, events: int, cells: np.ndarray, setup: float, tuning: Parameters
) -> tuple[np.ndarray, np.ndarray]:
    """Each border's shift under the last two rules, as the mean over those tried, and the spread of the first."""
    units, smooth = plot.units[:, None], blur(2 * REACH, plot.smoothing(events)).T
    floor = np.float32(tuning.floor + tuning.cnt / min(events, plot.events))
    source, target = (np.log(each @ smooth * units + floor) for each in (plot.profiles, profiles / events))
    drawn, crossing = _on_edges(source)[:, _FURTHEST, None], _on_edges(target)
    valley = np.tanh(_depths(source)[:, _FURTHEST, None] / tuning.valley_depth)
    unlike = _shape_gaps(source[:, _COMPARED], target, OFFSETS[_COMPARED] / units / tuning.neighbourhood)
    logs = -tuning.shape_evidence / 2 * (tuning.base + (1 - tuning.base) * valley) * np.log(unlike + tuning.shape_noise)
    logs -= tuning.valley_evidence * np.maximum(crossing, drawn + np.log(tuning.tol))
    # Between two clouds in both samples, a border can be tidied. Anywhere else, a move takes part of a cloud across it.
    cleared = (crossing[:, _FURTHEST, None] - np.maximum(crossing, drawn)).clip(0)
    tidy = valley * np.tanh(np.minimum(_depths(target), cleared) / tuning.valley_depth) ** 2
    totals = profiles.cumsum(axis=1)[:, REACH - _FURTHEST - 1 : REACH + _FURTHEST] / events
    logs -= (1 - tidy) * np.abs(totals - totals[:, _FURTHEST, None]) / tuning.usual_crossing
    expected = cells[:, None] * np.array(
        [tuning.cn + (tuning.cells_share - tuning.cn) * valley, 0 * valley + tuning.cc]
    )
    usual = tuning.usual_move * units * np.array([1, tuning.cw])[:, None, None]
    logs = tuning.sharp * (logs - 2.5 * np.log1p(((_TRIED - expected) / usual) ** 2 / 4))
    weights = np.exp(logs - logs.max(axis=2, keepdims=True))
    weights /= weights.sum(axis=2, keepdims=True)
    spread = np.sqrt((weights[0] @ _TRIED**2 - (weights[0] @ _TRIED) ** 2).clip(0))
    weights[0] *= np.maximum(tidy, setup)
    return weights @ _TRIED, spread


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

    Those two are what more or fewer cells on either side would change, so composition is not taken for a move.
    """
    weights = np.exp(-(distances**2) / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    slope = distances / np.sqrt((weights * distances**2).sum(axis=1, keepdims=True))
    gaps = sliding_window_view(target, source.shape[1], axis=1) - source[:, None]
    explained = gaps @ np.stack([weights, weights * slope], axis=2)
    return ((gaps**2 @ weights[..., None])[..., 0] - (explained**2).sum(axis=2)).clip(0)
