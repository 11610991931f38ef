"""What one plot looks like in a source: its parent's events, and the regions into which its gates cut them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec import Struct

from cytoprop.drift.histograms import SINGLE, Bins, Transform, blur, histogram
from cytoprop.gates.axis import Axis
from cytoprop.gates.tree import Gate
from cytoprop.methods.drawn.parameters import TUNING
from cytoprop.panel.scales import Kind

_MOST_REGIONS = 40  # The smallest beyond these share one weight.
_ENOUGH_FOR_RANGE = 200
_WELL_FILLED = 1000  # Events for which a blur of one bin is enough.


class SourcePlot(Struct, frozen=True, eq=False, dict=True):
    """`counts` and `regions` have a value for each pair of bins; a region is a combination of the plot's gates.

    `holds` is the share of each region that each of `gates` covers, (gates, regions).
    """

    gates: tuple[int, ...]
    axes: tuple[Axis, ...]
    bins: tuple[Bins, Bins]
    counts: np.ndarray
    regions: np.ndarray
    holds: np.ndarray

    @cached_property
    def events(self) -> int:
        return int(self.counts.sum())

    @property
    def units(self) -> np.ndarray:
        return np.array([bins.transform.unit for bins in self.bins])

    @property
    def masks(self) -> np.ndarray:
        """Booleans, (regions, bins, bins)."""
        return self.regions == np.arange(self.holds.shape[1])[:, None, None]

    @cached_property
    def borders(self) -> np.ndarray:
        """Weights that turn a histogram into the events that cross a border for each unit of gain."""
        weights = np.zeros(self.regions.shape, np.float32)
        for bins, regions, view in zip(self.bins, (self.regions, self.regions.T), (weights, weights.T), strict=True):
            crossed = (regions[1:] != regions[:-1]) * np.float32(bins.transform.unit / bins.width / 2)
            view[1:] += crossed
            view[:-1] += crossed
        return weights

    @cached_property
    def unfilled(self) -> np.ndarray:
        """The regions in gates that are drawn for cells that the source lacks, as on an unstimulated tube."""
        events = self.holds @ np.bincount(self.regions.ravel(), self.counts.ravel())
        return self.holds[events < min(TUNING.fewest_events, self.events / 100)].any(axis=0)

    @cached_property
    def empty_bins(self) -> np.ndarray:
        """The bins where no event is expected."""
        near = blur(self.bins[0].count, 2.0) @ self.counts @ blur(self.bins[1].count, 2.0).T
        return (near < 0.005) & ~self.unfilled[self.regions] & (self.events >= TUNING.enough_events)

    def comparable_with(self, events: int) -> bool:
        return min(events, self.events) >= TUNING.fewest_events

    def smooth(self, counts: np.ndarray, events: int) -> np.ndarray:
        """Blurred as much as the smaller of the source and a target of `events` needs, by Scott's rule."""
        width = round(max(_WELL_FILLED / max(min(events, self.events), 1), 1) ** (1 / 6), 1)
        return blur(self.bins[0].count, width) @ counts @ blur(self.bins[1].count, width).T

    def misfit(self, columns: np.ndarray, gains: np.ndarray) -> float:
        """From 0 to 1: how little a target, with these log gains removed, overlaps the source under the best weights.

        It is the squared Hellinger distance's best case, which needs no iteration.
        """
        events = columns.shape[1]
        source, target = (
            self.smooth(each, events).ravel() for each in (self.counts, histogram(self.bins, columns, gains))
        )
        overlaps, sizes, found = (
            np.bincount(self.regions.ravel(), each) for each in (np.sqrt(source * target), source, target)
        )
        # Cells in an unfilled gate are no fault, unless they are most of the parent.
        new = found[self.unfilled].sum() / events
        return float(1 - (overlaps**2 / (sizes + 1e-9))[~self.unfilled].sum() / events - new * (1 - new))


def plot_columns(axes: Sequence[Axis], values: np.ndarray, rows: np.ndarray | None) -> np.ndarray:
    """Linear values, (2, rows). The second row of a plot with one axis is zero."""
    columns = [axis.linear(values, rows) for axis in axes]
    return np.array([*columns, np.zeros(len(columns[0]))][:2])


def learn_plot(
    gates: dict[int, Gate], axes: tuple[Axis, ...], kinds: Sequence[Kind], values: np.ndarray, parent: np.ndarray
) -> SourcePlot:
    """From the source's finite `values`, (events, parameters), and the rows of the plot's `parent`."""
    corners = [gate.outline(axes) for gate in gates.values()]
    bins = []
    for at, (axis, kind) in enumerate(zip(axes, kinds, strict=True)):
        column = axis.linear(values)
        probe = column[:: 1 + len(column) // 10_000]
        transform = Transform.of(probe, kind)
        # A stain that the parent lacks in the source may be there in a target. Scatter needs its detail more.
        narrow = kind is Kind.LINEAR and len(parent) >= _ENOUGH_FOR_RANGE
        low, high = transform.span(column[parent] if narrow else probe, 0.15)
        sides = transform.forward(
            axis.scale.inverse(np.array([(each[:, at].min(), each[:, at].max()) for each in corners]))
        )
        # A gate beyond all the source's events still gets its bins.
        room = 0.05 * (high - low)
        low, high = min(low, float(sides[:, 1].min()) - room), max(high, float(sides[:, 0].max()) + room)
        bins.append(Bins(transform, low, high))
    x, y = [*bins, SINGLE][:2]

    centres = np.zeros((x.count * y.count, values.shape[1]), order="F")
    for axis, grid, own in zip(axes, np.meshgrid(x.centres, y.centres, indexing="ij"), bins, strict=False):
        centres[:, axis.parameter] = own.transform.inverse(grid.ravel())
    inside = np.array([gate.contains(centres) for gate in gates.values()])
    regions = np.zeros(len(centres), np.intp)
    for row in inside:
        regions = np.unique(2 * regions + row, return_inverse=True)[1]
    regions = np.minimum(np.argsort(np.argsort(-np.bincount(regions), kind="stable")), _MOST_REGIONS - 1)[regions]
    holds = np.array([np.bincount(regions, row) for row in inside]) / np.bincount(regions)
    counts = histogram((x, y), plot_columns(axes, values, parent), np.zeros(2))
    return SourcePlot(tuple(gates), axes, (x, y), counts, regions.astype(np.uint8).reshape(counts.shape), holds)
