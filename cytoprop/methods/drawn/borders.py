"""The borders between a plot's regions, which are what moves, and the events on either side of each.

A border is all of the gates' edges that face along one axis at about one place on it. So the edges that gates share
are one border, and the two halves of a staggered quadrant are two.
"""

from functools import cached_property

import numpy as np
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view

from cytoprop.drift.histograms import blur

BINS = 96  # Along each axis.
REACH = BINS // 2  # The bins on each side of a border that its profile has.
OFFSETS = np.arange(-REACH, REACH, dtype=np.float32) + 0.5
_APART = 4  # Edges within this many bins of a border are part of it.


class Borders(Struct, frozen=True, eq=False, dict=True):
    """`axes`, `places` and `slants` are for each border: a diagonal is moved half by x and half by y.

    A step is where the region changes along a line of the grid. The first `BINS` lines run along x. Each step has its
    `lines`, its place `at` on that line, and the `runs` of its two regions on it, (2, steps). Steps are grouped in
    `stretches`, which have one border, their `owners`, and one pair of regions. `signs`, (gates, stretches), are
    1 where a gate gains events as the border rises, and -1 where it loses them.
    """

    axes: np.ndarray
    places: np.ndarray
    slants: np.ndarray
    lines: np.ndarray
    at: np.ndarray
    runs: np.ndarray
    stretches: np.ndarray
    owners: np.ndarray
    signs: np.ndarray

    @cached_property
    def _in_stretches(self) -> np.ndarray:
        return (self.stretches == np.arange(len(self.owners))[:, None]).astype(np.float32)

    @cached_property
    def _sums(self) -> np.ndarray:
        return (self.owners[self.stretches] == np.arange(len(self.axes))[:, None]).astype(np.float32)

    def strips(self, counts: np.ndarray) -> np.ndarray:
        """The events along each step's line, (steps, `OFFSETS`)."""
        lines = np.zeros((2 * BINS, BINS + 2 * REACH), np.float32)
        lines[:BINS, REACH:-REACH], lines[BINS:, REACH:-REACH] = counts.T, counts
        return sliding_window_view(lines, 2 * REACH, axis=1)[self.lines, self.at]

    def profiles(self, strips: np.ndarray) -> np.ndarray:
        """The events at each distance from each border, (borders, `OFFSETS`)."""
        return self._sums @ strips

    def sides(self, strips: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The events in the regions below and above each border, and their median distance from it, (borders, 2)."""
        profiles = self.profiles(strips * self._in_runs)
        outwards = np.stack([profiles[:, REACH - 1 :: -1], profiles[:, REACH:]], axis=1)
        totals = outwards.cumsum(axis=2)
        return totals[..., -1], (1 - (totals - totals[..., -1:] / 2) / (outwards + 1e-6)).clip(0, 1).sum(axis=2)

    @cached_property
    def _in_runs(self) -> np.ndarray:
        return (-self.runs[0, :, None] < OFFSETS) & (self.runs[1, :, None] > OFFSETS)

    def changes(self, strips: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """The events that each gate gains by each border's shift, (sets, gates, borders), for sets of `shifts`."""
        passed = (shifts.astype(np.float32)[:, self.owners, None] - OFFSETS + 0.5).clip(0, 1) - (OFFSETS < 0)
        crossing = (passed * (self._in_stretches @ strips)).sum(axis=2)
        return (self.signs * crossing[:, None]) @ (self.owners[:, None] == np.arange(len(self.axes)))

    def extents(self, outlines: np.ndarray) -> np.ndarray:
        """Where each step's line enters and leaves each gate, (2, gates, steps), from places, (2, gates, corners)."""
        used, steps = self._used
        axis, level = used // BINS, used[:, None, None] % BINS + 0.5
        edges = np.roll(outlines, -1, axis=2) - outlines
        with np.errstate(all="ignore"):
            along = (level - outlines[1 - axis]) / edges[1 - axis]
            cuts = np.where((along >= 0) & (along <= 1), outlines[axis] + along * edges[axis], np.nan)
        return np.array([np.fmin.reduce(cuts, axis=2).T, np.fmax.reduce(cuts, axis=2).T])[..., steps]

    @cached_property
    def _used(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.lines, return_inverse=True)

    def offsets(self, own: np.ndarray, other: np.ndarray, strips: np.ndarray) -> np.ndarray:
        """How far each border is from the same edges in `other` extents, where the events are. NaN if it has none."""
        gaps = other - own
        matched = (np.abs(own - self.at) < 1) & (np.abs(gaps) < REACH)
        weights = strips[:, REACH - _APART : REACH + _APART].sum(axis=1) + 1e-4
        with np.errstate(invalid="ignore"):
            total = self._sums @ (np.where(matched, gaps, 0).sum(axis=(0, 1)) * weights)
            return self.slants * total / (self._sums @ (matched.sum(axis=(0, 1)) * weights))

    def shifted(self, axis: int, shifts: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Any places on an axis, once its borders are shifted. They keep their order, so shapes stay valid."""
        own = self.axes == axis
        if not shifts[own].any():
            return places
        starts = self.places[own] + np.array([[-1.5], [1.5]])
        # Borders that would meet keep a quarter of their distance, and give way alike.
        slack = (self.places[own] - 3 * np.arange(own.sum())) * 0.75
        ends = slack + shifts[own]
        ends = (np.maximum.accumulate(ends) + np.minimum.accumulate(ends[::-1])[::-1]) / 2
        return places + np.interp(places, starts.T.ravel(), np.repeat(ends - slack, 2))


def find_borders(regions: np.ndarray, holds: np.ndarray) -> Borders:
    """From each bin's region, and whether each gate `holds` each region."""
    grid = np.vstack([regions.T, regions])
    steps = np.diff(grid, prepend=grid[:, :1]) != 0
    near = blur(BINS, 1.5) @ steps.reshape(2, BINS, BINS) @ blur(BINS, 1.5).T
    facing = (near / (near + near[::-1].transpose(0, 2, 1) + 1e-9)).reshape(steps.shape)
    # The steps of an edge that runs nearly along their line belong to the other axis.
    lines, at = np.nonzero(steps & (facing > 1 / 3))
    found = []
    for axis in (0, 1):
        lengths = np.bincount(at[lines // BINS == axis], minlength=BINS)
        while lengths.any():
            found.append(2 * BINS * axis + (place := int(lengths.argmax())))
            lengths[max(place - _APART, 0) : place + _APART + 1] = 0
    places = np.sort(np.array(found, int))
    owners = np.abs((at + 2 * BINS * (lines // BINS))[:, None] - places).argmin(axis=1) if found else at
    keys, stretches = np.unique([owners, grid[lines, at - 1], grid[lines, at]], axis=1, return_inverse=True)
    numbers = steps.cumsum(axis=1)[lines]
    runs = np.array([(numbers == numbers[np.arange(len(at)), at - side, None]).sum(axis=1) for side in (1, 0)])
    upright = np.bincount(owners, facing[lines, at] > 2 / 3) >= np.bincount(owners) / 3
    signs = holds[:, keys[1]].astype(np.int8) - holds[:, keys[2]]
    axes, slants = places // (2 * BINS), np.where(upright, 1, 0.5)
    return Borders(axes, places % (2 * BINS), slants, lines, at, runs, stretches.ravel(), keys[0], signs)
