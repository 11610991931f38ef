"""Where one source's borders would go in a target, under each rule that a user might have."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from statistics import median

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cytoprop.drift.detectors import Gains
from cytoprop.drift.histograms import blur
from cytoprop.methods.drawn.borders import OFFSETS, REACH
from cytoprop.methods.drawn.parameters import Parameters
from cytoprop.methods.drawn.plots import WELL_FILLED, SourcePlot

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
    """What the ungated events say against one source. Arrays are for the panel's markers, and `free` ones may move.

    `certain` and `possible`, from 0 to 1, are how sure and how credible another instrument, setting or stain is.
    """

    gains: Gains
    free: np.ndarray
    certain: float
    possible: float

    @classmethod
    def of(cls, gains: Gains, fixed: np.ndarray, tuning: Parameters) -> "Evidence":
        # Stains differ where a third of the markers are each shifted alike in all cells. A response shifts only some.
        exact = np.sort(np.abs(gains.logs) / gains.spreads * ~(gains.differs < 0))[::-1]
        clear = (exact[max(1, len(exact) // 3 - 1) :][:1].sum() / tuning.clear_gain) ** 4
        setup = median(gains.change.tolist())
        certain = max(setup**tuning.gain_caution, clear / (1 + clear))
        return cls(gains, ~fixed, certain, max(certain, setup**2 / (setup**2 + tuning.setup_needed**2)))

    def along(self, plot: SourcePlot, values: np.ndarray) -> np.ndarray:
        """The values of a plot's two axes, or zero where one may not move."""
        return np.array([*(values[at] * self.free[at] for at in plot.markers), 0][:2])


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


def nearest(sources: Iterable[int], evidence: Sequence[Evidence]) -> list[int]:
    """Those that are most like the target first."""
    return sorted(sources, key=lambda at: evidence[at].gains.distance)


def _followed_gains(plot: SourcePlot, evidence: Evidence, tuning: Parameters) -> np.ndarray:
    """One cloud looks the same after a gain as after a response. So a detector that changed alone is followed only if
    its voltage says so, or if a border has a cloud on each side to show it."""
    found, smooth = evidence.gains, _log_densities(plot, plot.profiles, plot.events, tuning)
    divided = np.bincount(plot.borders.axes, _depths(smooth)[:, _FURTHEST] > tuning.valley_depth, 2) > 0
    alone = np.maximum(evidence.along(plot, found.differs > 0), divided * evidence.along(plot, found.change))
    gains = evidence.along(plot, found.logs) * np.maximum(evidence.certain, alone**tuning.gain_caution)
    return gains * (np.abs(gains) > tuning.least_move * np.array([bins.transform.unit for bins in plot.bins]))


def propose(plot: SourcePlot, columns: np.ndarray, evidence: Evidence, tuning: Parameters) -> Proposal:
    """For the linear values of the parent's events in the target, (2, events)."""
    borders, units, events = plot.borders, plot.units, columns.shape[1]
    gains = _followed_gains(plot, evidence, tuning)
    counts = plot.histogram(columns, gains)
    misfit = plot.misfit(counts)
    strips, free = borders.strips(counts), evidence.along(plot, evidence.free)[borders.axes] > 0
    shifts, spread = np.zeros((len(Rule), len(units))), 0 * units
    shifts[Rule.TEMPLATE] = _shifts_by(plot, -gains)
    if min(events, plot.events) >= tuning.fewest_events:
        cells = _cells_moves(plot, borders.sides(strips), events, tuning)
        moves, spread = _local_moves(plot, borders.profiles(strips), events, cells, evidence.possible, tuning)
        shifts[Rule.VALLEYS :] = moves * np.where(_one_sided(plot, tuning), evidence.certain, 1) * free * borders.slants
    logs, spreads = (evidence.along(plot, each) for each in (evidence.gains.logs, evidence.gains.spreads))
    unsure = _shifts_by(plot, tuning.gs * np.hypot(spreads, logs - gains))
    if_other = (units * tuning.setup_error) ** 2 * misfit + (tuning.post * spread) ** 2
    errors = np.sqrt((units * tuning.hand_error) ** 2 + evidence.possible * if_other + unsure**2)
    return Proposal(plot, gains, strips / max(events, 1), misfit, shifts, errors * free, free)


def _log_densities(plot: SourcePlot, profiles: np.ndarray, events: int, tuning: Parameters) -> np.ndarray:
    """In shares of the parent for each unit, above a floor that a few stray events cannot reach."""
    floor = np.float32(tuning.stray_events / np.clip(min(events, plot.events), 1, WELL_FILLED))
    return np.log(profiles @ blur(2 * REACH, plot.smoothing(events)).T * plot.units[:, None] + floor)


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
    plot: SourcePlot, profiles: np.ndarray, events: int, cells: np.ndarray, possible: float, tuning: Parameters
) -> tuple[np.ndarray, np.ndarray]:
    """Each border's shift under the last two rules, as the mean over those tried, and the spread of the first."""
    units = plot.units[:, None]
    source, target = (_log_densities(plot, each, events, tuning) for each in (plot.profiles, profiles / events))
    drawn, crossing = _on_edges(source)[:, _FURTHEST, None], _on_edges(target)
    valley = np.tanh(_depths(source)[:, _FURTHEST, None] / tuning.valley_depth)
    # A border in a valley was placed by the cells. One on a slope may have been placed by a control.
    by_cells = (1 + 3 * valley) / 4
    unlike = _shape_gaps(source[:, _COMPARED], target, OFFSETS[_COMPARED] / units / tuning.neighbourhood)
    logs = -tuning.shape_evidence * by_cells * np.log(unlike + tuning.shape_noise)
    # A border that cuts through cells in the source was meant to, so little is gained by a much cleaner one.
    logs -= tuning.valley_evidence * np.maximum(crossing, drawn - np.log(2))
    expected = np.array([tuning.cells_share * by_cells * cells[:, None], cells[:, None]])
    # Student's distribution with four degrees of freedom.
    logs = logs - 2.5 * np.log1p(((_TRIED - expected) / (tuning.usual_move * units)) ** 2 / 4)
    # From one valley to a cleaner one, a border is only tidied. Any other move takes part of a cloud across it.
    cleared = (crossing[:, _FURTHEST, None] - np.maximum(crossing, drawn)).clip(0)
    tidy = valley * np.tanh(np.minimum(_depths(target), cleared) / tuning.valley_depth) ** 2
    weights = np.exp(logs - logs.max(axis=2, keepdims=True))
    weights /= weights.sum(axis=2, keepdims=True)
    spread = np.sqrt((weights[0] @ _TRIED**2 - (weights[0] @ _TRIED) ** 2).clip(0))
    weights[0] *= np.maximum(tidy, possible)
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
