"""Going down the tree: each plot's gates are placed on the events that its moved parent holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cytoprop.gates.axis import Axis
from cytoprop.gates.tree import GateTree, Plot
from cytoprop.model.gaters.drawn.detectors import Beliefs
from cytoprop.model.gaters.drawn.grids import Bins
from cytoprop.model.gaters.drawn.placement import Placement, Prior, place_gates
from cytoprop.model.gaters.drawn.sources import SourceGates
from cytoprop.model.gaters.drawn.templates import Template, plot_columns
from cytoprop.model.gaters.drawn.tuning import TUNING
from cytoprop.settings import ModelSettings

_PLOT_EVENTS = 10_000


@dataclass(frozen=True, eq=False)
class PlacedPlot:
    """`markers` are the panel's places of the plot's axes, and `parent` the rows of its events in the draw.

    A plot of more than two axes, or of a ratio, has no `template`: its gates follow the detectors alone.
    """

    plot: Plot
    markers: list[int | None]
    parent: np.ndarray
    template: Template | None
    placement: Placement


@dataclass(frozen=True, eq=False)
class Mover:
    """`values` are a draw of the target, (events, parameters). `markers` has each parameter's place in the panel."""

    sources: Sequence[SourceGates]
    beliefs: Sequence[Beliefs]
    values: np.ndarray
    markers: Sequence[int | None]
    fixed: np.ndarray
    settings: ModelSettings

    def move(self, tree: GateTree) -> tuple[GateTree, list[PlacedPlot], np.ndarray]:
        """The moved tree, how each plot was placed, and the draw's membership. `tree` has the first source's gates."""
        inside = np.zeros((len(tree.gates), len(self.values)), bool)
        plots, placed = {place: plot for plot in tree.plots for place in plot.gates}, {}
        for place in tree.order:
            plot = plots.get(place)
            if plot and not plot.time and plot.gates not in placed:
                source, placed[plot.gates] = self._place(plot, _parent_rows(plot, inside))
                tree = tree.with_gates(source.tree.gates[each] for each in plot.gates)
                tree = _moved_by(tree, placed[plot.gates].plot, placed[plot.gates].placement.gains)
            inside[place] = tree.members(place, self.values, inside)
        return tree, list(placed.values()), inside

    def _place(self, plot: Plot, parent: np.ndarray) -> tuple[SourceGates, PlacedPlot]:
        rows = parent[:: 1 + len(parent) // _PLOT_EVENTS]
        chosen = self._most_alike(plot, rows)
        source, beliefs = self.sources[chosen], self.beliefs[chosen]
        template = source.by_gates.get(plot.gates)
        if template:
            plot = Plot(plot.parent, template.axes, plot.gates, False)
            markers, priors = self._priors(plot.axes, beliefs)
            placement = place_gates(template, plot_columns(plot.axes, self.values, rows), priors, self.settings)
        else:
            markers, priors = self._priors(plot.axes, beliefs)
            placement = Placement(np.array([prior.mean for prior in priors]), np.zeros((len(priors), len(priors))))
        return source, PlacedPlot(plot, markers, parent, template, placement)

    def _priors(self, axes: Sequence[Axis], beliefs: Beliefs) -> tuple[list[int | None], list[Prior]]:
        """The axes' markers, and at least two priors."""
        markers = [None if axis.ratio else self.markers[axis.parameter] for axis in axes]
        priors = [
            Prior() if at is None or self.fixed[at] else Prior(beliefs.mean(at), partial(beliefs.log_chance, at))
            for at in markers
        ]
        return markers, priors + [Prior()] * (len(priors) == 1)

    def _most_alike(self, plot: Plot, rows: np.ndarray) -> int:
        templates = {at: found for at, each in enumerate(self.sources) if (found := each.by_gates.get(plot.gates))}
        if len(templates) < 2:
            return next(iter(templates), 0)

        def distance(at: int) -> float:
            template, beliefs = templates[at], self.beliefs[at]
            misfit = 1.0
            if template.comparable_with(len(rows)):
                gains = np.array([prior.mean for prior in self._priors(template.axes, beliefs)[1]])
                misfit = template.misfit(plot_columns(template.axes, self.values, rows), gains)
            return (misfit + 0.01) * beliefs.distance**TUNING.sample_weight

        return min(templates, key=distance)


def odd_events(plots: Sequence[PlacedPlot], values: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Which events lie, on some plot of theirs, where the source has none. `inside` is their membership."""
    odd = np.zeros(len(values), bool)
    for placed in plots:
        if template := placed.template:
            rows = _parent_rows(placed.plot, inside)
            columns = plot_columns(template.axes, values, rows)
            odd[rows] |= template.vacant[tuple(map(Bins.index, template.bins, columns, placed.placement.gains))]
    return odd


def _parent_rows(plot: Plot, inside: np.ndarray) -> np.ndarray:
    return np.arange(inside.shape[1]) if plot.parent is None else np.flatnonzero(inside[plot.parent])


def _moved_by(tree: GateTree, plot: Plot, gains: np.ndarray) -> GateTree:
    """The plot's gates where a log gain along each of its axes would put them."""
    return tree.moved(
        plot, [partial(_amplified, axis, gain) if gain else None for axis, gain in zip(plot.axes, gains, strict=False)]
    )


def _amplified(axis: Axis, gain: float, places: np.ndarray) -> np.ndarray:
    return axis.scale.forward(axis.scale.inverse(places) * np.exp(gain))
