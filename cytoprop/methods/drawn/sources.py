"""What is kept of each gated source: its gates, and histograms in place of its events."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct, structs

from cytoprop.formats.sample import Sample
from cytoprop.gates.axis import Axis
from cytoprop.gates.shapes import GatePath
from cytoprop.gates.tree import GateTree, Plot
from cytoprop.methods.drawn.plots import SourcePlot, learn_plot
from cytoprop.panel.axes import panel_places, parameter_reader
from cytoprop.panel.events import BLOCK_ROWS, Events

MARKER_EVENTS = 3000


class SourceGates(Struct, frozen=True, eq=False, dict=True):
    """`scaled` is a small draw."""

    fingerprint: str
    tree: GateTree
    plots: tuple[SourcePlot, ...]
    scaled: np.ndarray
    counts: np.ndarray
    taught: tuple[int, ...]

    @cached_property
    def by_gates(self) -> dict[tuple[int, ...], SourcePlot]:
        return {plot.gates: plot for plot in self.plots}

    def is_sample(self, sample: Sample) -> bool:
        return sample.fingerprint == self.fingerprint


def pooled_values(tree: GateTree, tubes: Sequence[Events], seed: int = 0) -> np.ndarray:
    """The finite values of the tree's parameters, (events, parameters), for a block of events drawn from the tubes."""
    draws = [parameter_reader(tree, tube).read(tube.draw(-(-BLOCK_ROWS // len(tubes)), seed)) for tube in tubes]
    values = draws[0] if len(draws) == 1 else np.concatenate(draws)
    finite = np.isfinite(values).all(axis=1)
    return np.asfortranarray(values if finite.all() else values[finite])


def learn_source(tree: GateTree, events: Events, counts: np.ndarray, teaches: Sequence[GatePath] | None) -> SourceGates:
    plots = [plot for plot in tree.plots if teaches is None or any(tree.gates[at].path in teaches for at in plot.gates)]
    values = pooled_values(tree, [events])
    inside, places = tree.membership(values), panel_places(tree, events.markers)

    def source_plot(plot: Plot) -> SourcePlot | None:
        markers = [at for axis in plot.axes if not axis.ratio and (at := places[axis.parameter]) is not None]
        if not len(values) or not len(markers) == len(plot.axes) <= 2:
            return None
        parent = np.arange(len(values)) if plot.parent is None else np.flatnonzero(inside[plot.parent])
        gates = {place: tree.gates[place] for place in plot.gates}
        return learn_plot(gates, plot.axes, [events.markers[at].kind for at in markers], values, parent)

    rows = _in_time(tree, events, events.draw(8 * MARKER_EVENTS))
    scaled = events.scaled(rows[:: -(-len(rows) // MARKER_EVENTS)])
    return SourceGates(
        fingerprint=events.sample.fingerprint,
        tree=tree,
        plots=tuple(filter(None, map(source_plot, plots))),
        scaled=scaled[np.isfinite(scaled).all(axis=1)],
        counts=counts,
        taught=tuple(range(len(tree.gates))) if teaches is None else tuple(at for plot in plots for at in plot.gates),
    )


def _in_time(tree: GateTree, events: Events, rows: np.ndarray) -> np.ndarray:
    """The rows without those that the time gates cut out, unless that is nearly all."""
    if not tree.time_gates:
        return rows
    values = parameter_reader(tree, events).read(rows)
    kept = rows[(tree.membership(values) >= tree.without_time().membership(values)).all(axis=0)]
    return kept if 10 * len(kept) > len(rows) else rows


def like_first(tree: GateTree, first: GateTree) -> GateTree:
    """The same gates in the order of the `first` tree's, and on its parameters followed by any others."""
    parameters = tuple(dict.fromkeys([*first.parameters, *tree.parameters]))
    places = [parameters.index(parameter) for parameter in tree.parameters]

    def renumbered(axis: Axis) -> Axis:
        ratio = axis.ratio and structs.replace(axis.ratio, denominator=places[axis.ratio.denominator])
        return structs.replace(axis, parameter=places[axis.parameter], ratio=ratio)

    gates = (tree.gates[tree.places[gate.path]] for gate in first.gates)
    return GateTree(parameters, tuple(structs.replace(gate, axes=tuple(map(renumbered, gate.axes))) for gate in gates))
