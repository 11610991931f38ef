"""Going down the tree: each plot's gates are placed on the events that its moved parent holds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from cytoprop.gates.axis import Axis
from cytoprop.gates.tree import GateTree, Plot
from cytoprop.model.gaters.drawn.detectors import Beliefs
from cytoprop.model.gaters.drawn.placement import Prior, plot_evidence, plot_misfit, prior_chances
from cytoprop.model.gaters.drawn.sources import SourceGates
from cytoprop.model.gaters.drawn.templates import Template, plot_columns
from cytoprop.model.gaters.drawn.tuning import TUNING
from cytoprop.model.gaters.drawn.weights import PlotTransport, transport_plot
from cytoprop.settings import ModelSettings

_PLOT_EVENTS = 10_000


@dataclass(frozen=True, eq=False)
class PlacedPlot:
    """`gains` are the log gains by which the gates were moved along `plot.axes`, and `covariance` is their doubt.

    `parent` are the rows of the parent's events. Where there was too little to compare, `template` may be there but
    `misfit` is None.
    """

    plot: Plot
    markers: list[int | None]
    parent: np.ndarray
    gains: np.ndarray
    covariance: np.ndarray
    template: Template | None = None
    misfit: float | None = None
    transport: PlotTransport | None = None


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
                parent = np.arange(len(self.values)) if plot.parent is None else np.flatnonzero(inside[plot.parent])
                source, placed[plot.gates] = self._place(plot, parent)
                tree = tree.with_gates(source.tree.gates[each] for each in plot.gates)
                tree = moved_by(tree, placed[plot.gates].plot, placed[plot.gates].gains)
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
        if template is None:
            gains = np.array([prior.mean for prior in priors[: len(markers)]])
            return source, PlacedPlot(plot, markers, parent, gains, np.zeros((len(gains), len(gains))))

        columns, chances = plot_columns(plot.axes, self.values, rows), prior_chances(template, priors)
        comparable = min(len(rows), template.events) >= TUNING.fewest_events
        named = self.settings.loss is not None and self.settings.gates_count
        transport = None
        if comparable and any(prior.log_chance for prior in priors):
            overlap, valley = plot_evidence(template, columns, chances)
            chances = chances.times(valley if named else overlap + valley)
        if len(rows):
            transport = transport_plot(template, columns, chances.moments()[0], self.settings)
        units = np.array([bins.ruler.unit for bins in template.bins])
        if transport and comparable:
            spread = np.hypot(TUNING.transport_scatter * transport.scatter, TUNING.transport_spread * units)
            x, y = (
                np.log1p(((at - gain) / by) ** 2 / 4)
                for at, gain, by in zip((chances.x, chances.y), transport.gains, spread)
            )
            chances = chances.times(-TUNING.transport_evidence * (x[:, None] + y))
        gains, covariance = chances.moments()
        gains[np.abs(gains) < TUNING.least_move * units] = 0
        misfit = plot_misfit(template, columns, gains) if comparable else None
        return source, PlacedPlot(plot, markers, parent, gains, covariance, template, misfit, transport)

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
            if min(len(rows), template.events) >= TUNING.fewest_events:
                gains = np.array([prior.mean for prior in self._priors(template.axes, beliefs)[1]])
                misfit = plot_misfit(template, plot_columns(template.axes, self.values, rows), gains)
            return (misfit + 0.01) * beliefs.distance**TUNING.sample_weight

        return min(templates, key=distance)


def moved_by(tree: GateTree, plot: Plot, gains: np.ndarray) -> GateTree:
    """The plot's gates where a log gain along each of its axes would put them."""
    return tree.moved(
        plot, [partial(_amplified, axis, gain) if gain else None for axis, gain in zip(plot.axes, gains, strict=False)]
    )


def _amplified(axis: Axis, gain: float, places: np.ndarray) -> np.ndarray:
    return axis.scale.forward(axis.scale.inverse(places) * np.exp(gain))
