"""The DATA segment of an FCS data set, as linear values.

One that is read all over is held as it is stored, up to a size; any other is read a window at a time. It is never
mapped: a mapped file that shrinks ends the process with a bus error.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path
from typing import BinaryIO
from weakref import WeakKeyDictionary

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.access import opened

_WINDOW_BYTES = 2**19  # small enough to be turned into columns within the processor's cache
_GAP_BYTES = 2**14  # Rows further apart than this are cheaper to fetch one by one.
_MOST_HELD_BYTES = 2**27  # by all the samples of a process together

_held: WeakKeyDictionary["DataSegment", np.ndarray] = WeakKeyDictionary()


@dataclass(frozen=True)
class Storage:
    """How one channel is stored in a row of DATA."""

    size: int
    is_float: bool
    range: float
    decades: float
    log_zero: float
    gain: float

    def decode(self, raw: np.ndarray, order: str) -> np.ndarray:
        """Linear values from this channel's bytes, (events, size)."""
        return self.linear(raw.view(f"{order}f{self.size}")[:, 0] if self.is_float else self._integers(raw, order))

    def linear(self, values: np.ndarray) -> np.ndarray:
        if self.decades:
            return 10 ** (values * (self.decades / self.range)) * self.log_zero
        return values if self.gain == 1 else values / np.float64(self.gain)

    def _integers(self, raw: np.ndarray, order: str) -> np.ndarray:
        if self.size in (1, 2, 4, 8):
            words = raw.view(f"{order}u{self.size}")[:, 0]
        else:
            padded = np.zeros((len(raw), 8), np.uint8)
            padded[:, : self.size] = raw if order == "<" else raw[:, ::-1]
            words = padded.view("<u8")[:, 0]
        # Instruments keep flags in the bits above the range.
        bits = (math.ceil(self.range) - 1).bit_length()
        return words & (2**bits - 1) if self.range > 1 and bits < 8 * self.size else words


@dataclass(frozen=True, eq=False)
class DataSegment:
    path: Path
    start: int
    event_count: int
    byte_order: str
    storage: tuple[Storage, ...]

    @cached_property
    def offsets(self) -> list[int]:
        """Of each channel within a row, and of the row's end."""
        return [0, *accumulate(each.size for each in self.storage)]

    @cached_property
    def _plain_type(self) -> str | None:
        """That of every channel, if they are all floats that need no decoding."""
        sizes = {each.size if each.is_float and each.gain == 1 else 0 for each in self.storage}
        return f"{self.byte_order}f{max(sizes)}" if len(sizes) == 1 and max(sizes) else None

    def read(self, columns: Sequence[int], rows: np.ndarray, dtype: type) -> np.ndarray:
        """(rows, columns), with each column contiguous."""
        values: np.ndarray = np.empty((len(columns), len(rows)), dtype)
        with np.errstate(all="ignore"):  # non-finite events are counted later
            for part, raw in self._windows(rows):
                if self._plain_type:
                    values[:, part] = raw.view(self._plain_type).T[list(columns)]
                    continue
                for out, column in zip(values[:, part], columns, strict=True):
                    own = raw[:, self.offsets[column] : self.offsets[column + 1]]
                    out[:] = self.storage[column].decode(own, self.byte_order)
        return values.T

    def _windows(self, rows: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Parts of these sorted rows, each with its bytes, (rows, bytes)."""
        size, step = self.event_count * self.offsets[-1], max(1, _WINDOW_BYTES // self.offsets[-1])
        parts = [slice(first, first + step) for first in range(0, len(rows), step)]
        if (held := _held.get(self)) is None:
            with opened(self.path, self.offsets[-1] + 1) as handle:
                if size > min(_MOST_HELD_BYTES, 4 * len(rows) * _GAP_BYTES):  # A draw is seldom the last.
                    yield from ((part, self._fetch(handle, rows[part])) for part in parts)
                    return
                if size + sum(each.size for each in list(_held.values())) > _MOST_HELD_BYTES:
                    _held.clear()
                held = _held[self] = self._fill(handle, 0, np.empty((self.event_count, self.offsets[-1]), np.uint8))
        for part in parts:
            own = rows[part]
            yield part, held[own[0] : own[-1] + 1] if _is_run(own) else held.take(own, axis=0)

    def _fetch(self, handle: BinaryIO, rows: np.ndarray) -> np.ndarray:
        row_bytes = self.offsets[-1]
        raw = np.empty((len(rows), row_bytes), np.uint8)
        if _is_run(rows):
            return self._fill(handle, int(rows[0]), raw)
        apart = (np.diff(rows) * row_bytes > _GAP_BYTES) | (np.diff(rows * row_bytes // _WINDOW_BYTES) > 0)
        listed = rows.tolist()
        for low, high in pairwise([0, *(np.flatnonzero(apart) + 1).tolist(), len(rows)]):
            first = listed[low]
            if high - low == 1:
                self._fill(handle, first, raw[low:high])
            else:
                window = self._fill(handle, first, np.empty((listed[high - 1] - first + 1, row_bytes), np.uint8))
                raw[low:high] = window.take(rows[low:high] - first, axis=0)
        return raw

    def _fill(self, handle: BinaryIO, first_row: int, raw: np.ndarray) -> np.ndarray:
        handle.seek(self.start + first_row * self.offsets[-1])
        if handle.readinto(raw) < raw.size:  # type: ignore[attr-defined]
            raise InputError(f"{self.path}: became shorter while it was being read. Run again.")
        return raw


def _is_run(rows: np.ndarray) -> bool:
    return rows[-1] - rows[0] == len(rows) - 1 and bool((rows[1:] > rows[:-1]).all())
