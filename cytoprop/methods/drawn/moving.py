"""Going down the tree: each plot's gates are placed on the events that its moved parent holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cytoprop.gates.axis import Axis, Map
from cytoprop.gates.tree import Gate, GateTree, Plot
from cytoprop.methods.drawn.following import Evidence, Proposal, Rule, nearest, propose
from cytoprop.methods.drawn.lessons import UNTAUGHT, Habit
from cytoprop.methods.drawn.parameters import Parameters
from cytoprop.methods.drawn.plots import OPEN, outlines_of, plot_columns
from cytoprop.methods.drawn.sources import SourceGates, parent_rows

_MOST_SOURCES = 8  # Beyond the nearest so many, sources would weigh little and cost as much.


@dataclass(frozen=True, eq=False)
class Placed:
    """One plot: the `errors` of its gates' shares of their parent, downwards and upwards, and its `sources`' number."""

    errors: np.ndarray
    sources: int


@dataclass(frozen=True, eq=False)
class Mover:
    """`evidence` is the target's against each source, and `markers` has each parameter's place in the panel."""

    sources: Sequence[SourceGates]
    habits: Mapping[int, Habit]
    evidence: Sequence[Evidence]
    markers: Sequence[int | None]
    tuning: Parameters

    def move(
        self, tree: GateTree, held: Mapping[int, Gate], values: np.ndarray
    ) -> tuple[GateTree, dict[Plot, Placed], np.ndarray]:
        """The tree for a draw of the target's `values`, how each plot was placed, and the draw's membership."""
        plots = {place: plot for plot in tree.plots for place in plot.gates if not plot.time and place not in held}
        tree, placed = tree.with_gates(held.values()), dict[Plot, Placed]()
        inside = np.zeros((len(tree.gates), len(values)), bool)
        for place in tree.order:
            if (plot := plots.get(place)) and plot not in placed:
                gates, placed[plot] = self._place(plot, held, values, parent_rows(plot, inside))
                tree = tree.with_gates(held.get(at, gate) for at, gate in zip(plot.gates, gates, strict=True))
            inside[place] = tree.members(place, values, inside)
        return tree, placed, inside

    def _place(
        self, plot: Plot, held: Mapping[int, Gate], values: np.ndarray, rows: np.ndarray
    ) -> tuple[list[Gate], Placed]:
        """The nearest source lends its shapes, and their borders go to the mean of where each source would put them."""
        key, tuning = plot.gates[0], self.tuning
        plots = {at: source.plots[key] for at, source in enumerate(self.sources) if key in source.plots}
        if not plots:
            return self._with_detectors(plot), Placed(np.zeros((2, len(plot.gates))), 1)
        columns, habit = plot_columns(plot.axes, values, rows), self.habits.get(key, UNTAUGHT)
        found = {
            at: propose(plots[at], columns, self.evidence[at], tuning)
            for at in nearest(plots, self.evidence)[:_MOST_SOURCES]
        }
        likeness = {
            at: 1 / (each.misfit + 0.01) / (self.evidence[at].gains.distance + 1e-6) for at, each in found.items()
        }
        sources = sorted(found, key=lambda at: -likeness[at])
        best, *others = (found[at] for at in sources)
        versions = np.array([best.chosen(habit.rules), *(best.offsets(_outlines(each, habit)) for each in others)])
        weights = np.array([likeness[at] for at in sources])[:, None] * np.isfinite(versions)
        weights[1:] *= best.free
        weights, versions = weights / weights.sum(axis=0), np.nan_to_num(versions)
        shifts = (weights * versions).sum(axis=0)
        disagreement = (weights * (versions - shifts) ** 2).sum(axis=0)
        errors = np.sqrt(
            (habit.errors * best.errors) ** 2 * (1 + (weights**2).sum(axis=0)) / 2 + tuning.dis * disagreement
        )
        if kept := [at in held for at in plot.gates if held.keys() & plot.gates]:
            # A border that a gate shares with one that may not move stays with it.
            outlines = outlines_of(
                [held.get(at, self.sources[sources[0]].tree.gates[at]) for at in plot.gates], best.plot.axes
            )
            shared = best.offsets(np.where(np.array(kept)[:, None], outlines, np.nan))
            shifts, errors = np.where(np.isnan(shared), shifts, shared), errors * np.isnan(shared)
        maps: dict[Axis, Map] = {}
        for at, axis in enumerate(best.plot.axes):
            moves = np.abs(shifts - best.shifts[Rule.TEMPLATE]) / best.plot.units
            if (moves[best.plot.borders.axes == at] > tuning.least_move).any():
                maps[axis] = _on_display(axis, partial(best.moved, at, shifts), best.plot.outlines[at])
        gates = [self.sources[sources[0]].tree.gates[at].moved(maps) for at in plot.gates]
        return gates, Placed(_share_errors(best, shifts, errors, habit, tuning), len(plots))

    def _with_detectors(self, plot: Plot) -> list[Gate]:
        """For a plot that has no borders to follow."""
        teachers = [at for at, source in enumerate(self.sources) if plot.gates[0] in source.taught] or [0]
        source = nearest(teachers, self.evidence)[0]
        evidence = self.evidence[source]
        maps: dict[Axis, Map] = {}
        for axis in plot.axes:
            marker = None if axis.ratio else self.markers[axis.parameter]
            if marker is not None and evidence.free[marker] and (gain := evidence.gains.drift[marker]):
                maps[axis] = partial(_amplified, axis, gain)
        return [self.sources[source].tree.gates[at].moved(maps) for at in plot.gates]


def _outlines(proposal: Proposal, habit: Habit) -> np.ndarray:
    shifts = proposal.chosen(habit.rules)
    return np.array([proposal.moved(axis, shifts, linear) for axis, linear in enumerate(proposal.plot.outlines)])


def _amplified(axis: Axis, gain: float, places: np.ndarray) -> np.ndarray:
    return axis.scale.forward(axis.scale.inverse(places) * np.exp(gain))


def _on_display(axis: Axis, move: Map, corners: np.ndarray) -> Map:
    """A move of linear values, as a table that is exact at the gates' `corners`. A scale is dear to call for each."""
    corners = np.sort(corners[np.abs(corners) < OPEN])
    before, after = axis.scale.forward(np.append(corners, move(corners))).reshape(2, -1)
    return lambda places: places + np.interp(places, before, after - before) if len(corners) else places


def _share_errors(
    best: Proposal, shifts: np.ndarray, errors: np.ndarray, habit: Habit, tuning: Parameters
) -> np.ndarray:
    """Counts again with each border at the ends of its 95% range, which is longer towards where the cells have gone."""
    lean = tuning.lean * min(habit.errors, 1) * (errors > 0) * (best.shifts[Rule.CELLS] - best.chosen(habit.rules))
    ends = 2 * np.hypot(errors, [lean.clip(max=0), lean.clip(0)]) * [[-1], [1]]
    changes = best.plot.borders.changes(best.strips, np.vstack([shifts, shifts + ends]))
    changes = (changes[1:] - changes[0]) / 2
    found = np.linalg.norm([changes.min(axis=0).clip(max=0), changes.max(axis=0).clip(0)], axis=2)
    # On a plot that is unlike the source's, people also reshape gates, and a gate may have missed its cells altogether.
    shares = best.plot.shares
    return np.hypot(
        found,
        tuning.reshaping * min(habit.errors, 1) * errors.any() * best.misfit**2 * np.abs(shares * (1 - shares)) ** 0.25,
    )
