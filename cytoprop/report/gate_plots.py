"""Plot data for drawn gates: the events of each plot's parent on its own axes, and the outlines of its gates.

The first source fixes the plots and their axes for the whole run. assets/gate_plot.js draws them, for the report and
the editor alike.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from cytoprop.gates.axis import Axis
from cytoprop.gates.polygons import cell_of
from cytoprop.gates.scales import Linear
from cytoprop.gates.shapes import Rectangle
from cytoprop.gates.tree import Gate, GateTree, Plot
from cytoprop.methods.gated import RowsMap
from cytoprop.panel.axes import panel_places, parameter_reader
from cytoprop.panel.events import BLOCK_ROWS, Events
from cytoprop.report.axes import AxisRecord, scale_axis
from cytoprop.report.packing import LEVELS, encode_grid, encode_histograms

EVENTS_SHOWN = 30_000
# More events are read until the smallest parent has this many, but no more than the most.
_ENOUGH_IN_PARENT = 2000
_MOST_READ = 2_000_000
_FINE_EVENTS = 6000  # More than these fill cells of two levels well enough.
_ODD_EVENTS = 600
_SHARE_EVENTS = 5000

Record = dict[str, Any]


@dataclass(frozen=True)
class Display:
    """One or two axes as they are shown. A place on one is a fraction of its length."""

    axes: Sequence[Axis]
    times: Sequence[bool] = ()

    @classmethod
    def of(cls, tree: GateTree, plot: Plot, described: Record, events: Events) -> Self:
        """As `layout` described the plot, but time runs as long as this acquisition did."""
        axes = []
        for axis, record in zip(plot.axes, described["axes"], strict=False):
            if _is_time(tree, axis):
                axis = replace(axis, scale=_span(axis.linear(parameter_reader(tree, events).read(events.draw(2000)))))
            elif isinstance(axis.scale, Linear):
                axis = replace(axis, scale=Linear(record["low"], record["high"]))
            axes.append(axis)
        return cls(axes, [_is_time(tree, axis) for axis in axes])

    def to_display(self, linear: np.ndarray) -> np.ndarray:
        """Both are (points, axes)."""
        return np.column_stack([axis.scale.forward(at) for axis, at in zip(self.axes, linear.T.copy(), strict=False)])

    def to_linear(self, places: np.ndarray) -> np.ndarray:
        return np.column_stack([axis.scale.inverse(at) for axis, at in zip(self.axes, places.T.copy(), strict=False)])

    def ends(self) -> Record:
        """The ends of its time axes, which are not the layout's."""
        ends = zip(self.to_linear(np.array([[0.0, 0], [1, 1]])).T.tolist(), self.times, strict=False)
        return {"ends": [own if time else None for own, time in ends]} if any(self.times) else {}

    def levels(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(axes, rows), from the values of the tree's parameters."""
        return np.array([cell_of(axis.linear(values, rows), axis.scale, LEVELS) for axis in self.axes], np.uint8)

    def picture(self, values: np.ndarray, rows: np.ndarray) -> Record:
        return _picture(self.levels(values, rows[:: max(1, ceil(len(rows) / EVENTS_SHOWN))]))

    def outline(self, gate: Gate) -> list[int] | None:
        """x and y in turn, in thousandths. None for a gate that a further source has on other parameters."""
        places = {(axis.parameter, axis.ratio): at for at, axis in enumerate(gate.axes)}
        if any((axis.parameter, axis.ratio) not in places for axis in self.axes) or len(self.axes) == 1 < len(places):
            return None
        if isinstance(gate.shape, Rectangle):
            # An open side lies on the edge of the axis that is shown, which may not be the gate's own.
            limits = np.array(gate.shape.limits(gate.axes))[[places[each.parameter, each.ratio] for each in self.axes]]
            shown = self.to_display(np.nan_to_num(limits.T, posinf=0, neginf=0)).T
            (left, right), (bottom, top) = np.clip([*np.where(np.isinf(limits), limits, shown), (0, 1)][:2], 0, 1)
            corners = np.array([[left, bottom], [right, bottom], [right, top], [left, top]])
        else:
            corners = gate.outline(self.axes).clip(-10, 10)
        return np.rint(1000 * corners).astype(int).ravel().tolist()


def describe_axis(name: str, axis: Axis) -> AxisRecord:
    return scale_axis(name, axis.scale, None)


def layout(tree: GateTree, source: Events) -> list[Record]:
    """Each plot's parent, gates and axes."""
    markers, values = panel_places(tree, source.markers), parameter_reader(tree, source).read(source.draw(EVENTS_SHOWN))
    names = [
        each.label if at is None else source.markers[at].name for each, at in zip(tree.parameters, markers, strict=True)
    ]

    def described(plot: Plot, place: int) -> AxisRecord:
        axis = plot.axes[place]
        name, scale = " / ".join(names[at] for at in axis.parameters), axis.scale
        if isinstance(scale, Linear) and axis.floor is None:
            # Gating-ML does not say how much of a linear axis to show. A side on its edge is open.
            corners = np.concatenate([tree.gates[at].outline(plot.axes)[:, place] for at in plot.gates])
            scale = _span(axis.linear(values), scale.inverse(corners[(corners > 0) & (corners < 1)]))
        return scale_axis(name + " (s)" * _is_time(tree, axis), scale, markers[axis.parameter])

    return [
        {
            "parent": plot.parent,
            "gates": list(plot.gates),
            "axes": [described(plot, place) for place in range(len(plot.axes))[:2]],
            "outside": [at for at in plot.gates if tree.gates[at].inverted],
            "time": plot.time,
        }
        for plot in tree.plots
    ]


def gate_preview(
    first: GateTree, plots: Sequence[Record], tree: GateTree, events: Events, counts: np.ndarray, odd: RowsMap | None
) -> tuple[list[Record], np.ndarray]:
    """A sample under its own `tree` on the `first` source's `plots`, and the membership of a small draw."""
    total = events.stable_count
    parents = [total if plot.parent is None else int(counts[plot.parent]) for plot in first.plots]
    wanted = _ENOUGH_IN_PARENT * total // min(filter(None, parents), default=total)
    rows = events.draw(min(max(wanted, EVENTS_SHOWN), _MOST_READ))
    strides = [max(1, ceil(count * len(rows) / total / EVENTS_SHOWN)) for count in parents]
    shown = [Display.of(tree, plot, each, events) for plot, each in zip(first.plots, plots, strict=True)]

    levels: list[list[np.ndarray]] = [[] for _ in plots]
    members = []
    for values, inside, is_odd in _blocks(tree, events, rows, odd):
        members.append(inside[:, :: ceil(len(rows) / _SHARE_EVENTS)].copy())
        for plot, display, stride, found in zip(first.plots, shown, strides, levels, strict=True):
            own = (np.arange(len(values)) if plot.parent is None else np.flatnonzero(inside[plot.parent]))[::stride]
            found.append(np.vstack([display.levels(values, own), is_odd.take(own)]))

    records = []
    for plot, display, found in zip(first.plots, shown, map(np.hstack, levels), strict=True):
        outlines = [display.outline(tree.gates[at]) for at in plot.gates]
        records.append(_picture(found[:-1], np.flatnonzero(found[-1])) | {"outlines": outlines} | display.ends())
    return records, np.hstack(members)


def _blocks(
    tree: GateTree, events: Events, rows: np.ndarray, odd: RowsMap | None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """The finite events' values, their gates, and which are odd."""
    reader = parameter_reader(tree, events)
    for start in range(0, len(rows), BLOCK_ROWS):
        block = rows[start : start + BLOCK_ROWS]
        values = reader.read(block)
        if not (finite := np.isfinite(values).all(axis=1)).all():
            values, block = np.asfortranarray(values[finite]), block[finite]
        yield values, tree.membership(values), odd(block) if odd and len(block) else np.zeros(len(block), bool)


def _is_time(tree: GateTree, axis: Axis) -> bool:
    return tree.parameters[axis.parameter].time


def _span(values: np.ndarray, *corners: np.ndarray) -> Linear:
    """From zero or below to past nearly all the values, and past every corner."""
    finite = values[np.isfinite(values)]
    ends = np.concatenate([[0], np.quantile(finite, [0.0005, 0.9995]) if len(finite) else [], *corners])
    margin = 0.04 * (np.ptp(ends) or 25)
    return Linear(float(ends.min() - margin * (ends.min() < 0)), float(ends.max() + margin))


def _picture(levels: np.ndarray, odd: np.ndarray | None = None) -> Record:
    """`levels` are (axes, events), and `odd` the events to point out."""
    x, y = np.vstack([levels, np.zeros_like(levels)])[:2].astype(np.intp)
    record: Record = {"events": len(x)}
    if len(levels) == 1:
        record["histogram"] = encode_histograms(np.bincount(x, minlength=LEVELS))
    else:
        record["grid"] = encode_grid(x, y, 1 if len(x) <= _FINE_EVENTS else 2)
    if odd is not None and len(odd):
        odd = odd[:: ceil(len(odd) / _ODD_EVENTS)]
        record["odd"] = encode_grid(x[odd], y[odd], 1)
    return record
