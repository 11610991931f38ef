"""One sample as a panel reads it. Values are fetched when asked for, so a file of any size costs one block."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.sample import Sample
from cytoprop.panel.compensation import Compensation
from cytoprop.panel.marker import Marker

BLOCK_ROWS = 100_000

Stretch = tuple[int, int]  # Rows from the first up to, but not including, the second.


@dataclass(frozen=True, eq=False)
class Events:
    """`columns` has each marker's channel in the sample, or None for one that the gates do not need and it lacks.

    `unstable` stretches are sorted and apart; `draw` and `blocks` leave them out. Wherever `rows` are taken, they are
    sorted, and None means all; `markers` are places in the panel.
    """

    sample: Sample
    markers: tuple[Marker, ...]
    columns: tuple[int | None, ...]
    compensation: Compensation
    notes: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    unstable: tuple[Stretch, ...] = ()

    @property
    def present(self) -> np.ndarray:
        return np.array([column is not None for column in self.columns])

    @property
    def stable_count(self) -> int:
        return self.sample.event_count - sum(stop - start for start, stop in self.unstable)

    def draw(self, size: int, seed: int = 0) -> np.ndarray:
        """Sorted rows, drawn at random from the stable ones; all of those if there are no more than `size`."""
        count = self.stable_count
        rows = np.arange(count) if size >= count else np.sort(np.random.default_rng(seed).choice(count, size, False))
        for start, stop in self.unstable:
            rows[np.searchsorted(rows, start) :] += stop - start
        return rows

    def blocks(self) -> Iterator[np.ndarray]:
        """Every stable row, a run of neighbours at a time."""
        edges = [0, *(edge for stretch in self.unstable for edge in stretch), self.sample.event_count]
        for start, stop in zip(edges[::2], edges[1::2], strict=True):
            for first in range(start, stop, BLOCK_ROWS):
                yield np.arange(first, min(first + BLOCK_ROWS, stop))

    def linear(
        self, rows: np.ndarray | None = None, markers: np.ndarray | None = None, dtype: type = np.float64
    ) -> np.ndarray:
        """Compensated values, (rows, markers). A marker that the sample lacks is zero."""
        columns = self.columns if markers is None else [self.columns[marker] for marker in markers]
        found = self.compensation.read(self.sample, [column for column in columns if column is not None], rows, dtype)
        if None not in columns:
            return found
        values: np.ndarray = np.zeros((len(found), len(columns)), dtype, order="F")
        values[:, [column is not None for column in columns]] = found
        return values

    def scaled(self, rows: np.ndarray | None = None, markers: np.ndarray | None = None) -> np.ndarray:
        """The same on the panel's scales, in single precision. Values that are not finite stay so in a required marker.

        In the others they become zero, so that no event is lost to a marker that the gates do not use.
        """
        rows = np.arange(self.sample.event_count) if rows is None else rows
        chosen = self.markers if markers is None else [self.markers[marker] for marker in markers]
        values = np.empty((len(rows), len(chosen)), np.float32, order="F")
        with np.errstate(all="ignore"):
            for start in range(0, len(rows), BLOCK_ROWS):
                block = slice(start, start + BLOCK_ROWS)
                linear = self.linear(rows[block], markers, np.float32)
                for marker, column, out in zip(chosen, linear.T, values[block].T, strict=True):
                    out[:] = marker.scale(column)
        for marker, column in zip(chosen, values.T, strict=True):
            if not marker.required:
                column[~np.isfinite(column)] = 0
        return values

    def finite(self, rows: np.ndarray, markers: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The scaled values of those `rows` that have no missing or infinite one, and those rows. Never empty."""
        values = self.scaled(rows, markers)
        finite = np.isfinite(values).all(axis=1)
        if not finite.any():
            chosen = self.markers if markers is None else [self.markers[marker] for marker in markers]
            empty = [marker.name for marker, column in zip(chosen, values.T, strict=True) if np.isnan(column).all()]
            raise InputError(
                f"{self.sample.path}: no event has a finite value for {', '.join(empty) or 'every marker'}. "
                "Check the export, or choose other --markers."
            )
        return (values, rows) if finite.all() else (values[finite], rows[finite])
