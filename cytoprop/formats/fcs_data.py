"""The DATA segment of an FCS data set, as linear values.

It is read a window at a time and never mapped: a mapped file that shrinks ends the process with a bus error.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import BinaryIO

import numpy as np

_WINDOW_BYTES = 2**19  # small enough to be turned into columns within the processor's cache
_GAP_BYTES = 2**14  # Rows further apart than this are cheaper to fetch one by one.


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


@dataclass(frozen=True)
class DataSegment:
    start: int
    byte_order: str
    storage: tuple[Storage, ...]

    @cached_property
    def offsets(self) -> list[int]:
        """Of each channel within a row, and of the row's end."""
        return [0, *accumulate(each.size for each in self.storage)]

    def read(self, handle: BinaryIO, columns: Sequence[int], rows: np.ndarray, dtype: type) -> np.ndarray:
        """(rows, columns), with each column contiguous. Raises EOFError if the file ends early."""
        values: np.ndarray = np.empty((len(columns), len(rows)), dtype)
        step = max(1, _WINDOW_BYTES // self.offsets[-1])
        with np.errstate(all="ignore"):  # non-finite events are counted later
            for first in range(0, len(rows), step):
                raw = self._fetch(handle, rows[first : first + step])
                for out, column in zip(values[:, first : first + step], columns, strict=True):
                    own = raw[:, self.offsets[column] : self.offsets[column + 1]]
                    out[:] = self.storage[column].decode(own, self.byte_order)
        return values.T

    def _fetch(self, handle: BinaryIO, rows: np.ndarray) -> np.ndarray:
        """The bytes of these sorted rows, (rows, bytes)."""
        row_bytes = self.offsets[-1]
        raw = np.empty((len(rows), row_bytes), np.uint8)
        for low, high, first, count, contiguous in self._runs(rows):
            window = raw[low:high] if contiguous else np.empty((count, row_bytes), np.uint8)
            handle.seek(self.start + first * row_bytes)
            if handle.readinto(window) < window.size:  # type: ignore[attr-defined]
                raise EOFError
            if not contiguous:
                raw[low:high] = window[rows[low:high] - first]
        return raw

    def _runs(self, rows: np.ndarray) -> Iterator[tuple[int, int, int, int, bool]]:
        """Rows to fetch at once: their ends in `rows`, the first row and the count spanned, and if none is skipped."""
        gaps = np.diff(rows)
        if (gaps == 1).all():
            yield 0, len(rows), int(rows[0]), len(rows), True
            return
        windows = rows * self.offsets[-1] // _WINDOW_BYTES
        cuts = np.flatnonzero((gaps * self.offsets[-1] > _GAP_BYTES) | (np.diff(windows) > 0)) + 1
        listed = rows.tolist()
        for low, high in pairwise([0, *cuts.tolist(), len(rows)]):
            yield low, high, listed[low], listed[high - 1] - listed[low] + 1, high - low == 1
