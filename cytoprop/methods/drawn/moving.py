"""Going down the tree: each plot's gates are placed on the events that its moved parent holds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cytoprop.drift.detectors import Gains
from cytoprop.drift.histograms import Bins
from cytoprop.gates.axis import Axis, Map
from cytoprop.gates.tree import Gate, GateTree, Plot
from cytoprop.methods.drawn.blending import blend, form_of
from cytoprop.methods.drawn.parameters import TUNING
from cytoprop.methods.drawn.placement import Placement, Prior, place_gates
from cytoprop.methods.drawn.plots import SourcePlot, plot_columns
from cytoprop.methods.drawn.sources import SourceGates
from cytoprop.settings import ModelSettings

_PLOT_EVENTS = 8000


@dataclass(frozen=True, eq=False)
class PlacedPlot:
    """`markers` are the panel's places of the plot's axes, and `parent` the rows of its events in the draw.

    `source` is the same plot in the nearest source. One of more than two axes, or of a ratio, has none, and its gates
    follow the detectors alone. `versions` has the moved gates of each source that had a say, with its `weights`.
    """

    plot: Plot
    markers: list[int | None]
    parent: np.ndarray
    source: SourcePlot | None
    placement: Placement
    versions: Sequence[Sequence[Gate]] = ()
    weights: Sequence[float] = ()


@dataclass(frozen=True, eq=False)
class GatePlacer:
    """`values` are a draw of the target, (events, parameters). `markers` has each parameter's place in the panel."""

    sources: Sequence[SourceGates]
    detectors: Sequence[Gains]
    values: np.ndarray
    markers: Sequence[int | None]
    fixed: np.ndarray
    settings: ModelSettings
    held: dict[int, Gate]

    def move(self, tree: GateTree) -> tuple[GateTree, list[PlacedPlot], np.ndarray]:
        """The moved tree, how each plot was placed, and the draw's membership. `tree` has the first source's gates."""
        inside = np.zeros((len(tree.gates), len(self.values)), bool)
        tree = tree.with_gates(self.held.values())
        plots, placed = {place: plot for plot in tree.plots for place in plot.gates}, {}
        for place in tree.order:
            plot = plots.get(place)
            if plot and not plot.time and plot.gates not in placed and not set(plot.gates) <= set(self.held):
                gates, placed[plot.gates] = self._place(plot, _parent_rows(plot, inside))
                tree = tree.with_gates([*gates, *self.held.values()])
            inside[place] = tree.members(place, self.values, inside)
        return tree, list(placed.values()), inside

    def _place(self, plot: Plot, parent: np.ndarray) -> tuple[list[Gate], PlacedPlot]:
        rows = parent[:: 1 + len(parent) // _PLOT_EVENTS]
        weights = self._weigh_sources(plot, rows)
        if not weights:
            gains = np.array([prior.drift for prior in self._priors(plot.axes, 0)])
            placed = PlacedPlot(plot, self._markers(plot.axes), parent, None, Placement(gains, np.diag(0 * gains)))
            return self._moved(0, plot, plot.axes, gains), placed

        plots = [self.sources[at].by_gates[plot.gates] for at in weights]
        placements = [
            place_gates(each, plot_columns(each.axes, self.values, rows), self._priors(each.axes, at), self.settings)
            for at, each in zip(weights, plots, strict=True)
        ]
        moved = [
            self._moved(at, plot, each.axes, placement.gains)
            for at, each, placement in zip(weights, plots, placements, strict=True)
        ]
        best = plots[0]
        bins = {axis.parameter: own for axis, own in zip(best.axes, best.bins, strict=False)}
        shares = list(weights.values())
        gates = [blend(versions, np.array(shares), bins) for versions in zip(*moved, strict=True)]
        plot = replace(plot, axes=best.axes)
        return gates, PlacedPlot(plot, self._markers(best.axes), parent, best, placements[0], moved, shares)

    def _weigh_sources(self, plot: Plot, rows: np.ndarray) -> dict[int, float]:
        """Those most like the target, as whole samples and on this plot, the best first."""
        plots = {at: found for at, each in enumerate(self.sources) if (found := each.by_gates.get(plot.gates))}
        if len(plots) < 2:
            return dict.fromkeys(plots, 1.0)

        def distance(at: int) -> float:
            each, misfit = plots[at], 1.0
            if each.comparable_with(len(rows)):
                gains = np.array([prior.drift for prior in self._priors(each.axes, at)])
                misfit = each.misfit(plot_columns(each.axes, self.values, rows), gains)
            return (misfit + 0.01) * self.detectors[at].distance

        def forms(at: int) -> list[object]:
            return [form_of(self.sources[at].tree.gates[place]) for place in plot.gates]

        distances = {at: distance(at) for at in plots}
        best, *others = sorted(distances, key=distances.__getitem__)
        weights = {at: (distances[best] / distances[at]) ** TUNING.likeness_power for at in others}
        alike = [at for at in others if weights[at] > TUNING.least_weight and forms(at) == forms(best)]
        return {best: 1.0} | {at: weights[at] for at in alike[: TUNING.most_sources - 1]}

    def _markers(self, axes: Sequence[Axis]) -> list[int | None]:
        return [None if axis.ratio else self.markers[axis.parameter] for axis in axes]

    def _priors(self, axes: Sequence[Axis], source: int) -> list[Prior]:
        """One for each axis, and at least two."""
        found = self.detectors[source]
        return [
            Prior()
            if at is None or self.fixed[at]
            else Prior(found.drift[at], found.change[at], partial(found.log_probability, at))
            for at in self._markers(axes) + [None] * (len(axes) == 1)
        ]

    def _moved(self, source: int, plot: Plot, axes: Sequence[Axis], gains: np.ndarray) -> list[Gate]:
        """A source's gates on the plot, where a log gain along each axis would put them."""
        maps: dict[Axis, Map] = {
            axis: partial(_amplified, axis, gain) for axis, gain in zip(axes, gains, strict=False) if gain
        }
        return [self.sources[source].tree.gates[place].moved(maps) for place in plot.gates]


def odd_events(plots: Sequence[PlacedPlot], values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Which events lie, on some plot of theirs, where the source has none. `inside` is their membership."""
    odd = np.zeros(len(values), bool)
    for placed in plots:
        if source := placed.source:
            rows = _parent_rows(placed.plot, inside)
            columns = plot_columns(source.axes, values, rows)
            odd[rows] |= source.empty_bins[tuple(map(Bins.index, source.bins, columns, placed.placement.gains))]
    return odd


def _parent_rows(plot: Plot, inside: np.ndarray) -> np.ndarray:
    return np.arange(inside.shape[1]) if plot.parent is None else np.flatnonzero(inside[plot.parent])


def _amplified(axis: Axis, gain: float, places: np.ndarray) -> np.ndarray:
    return axis.scale.forward(axis.scale.inverse(places) * np.exp(gain))
