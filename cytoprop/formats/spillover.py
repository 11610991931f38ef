"""Spillover matrices, from an FCS keyword or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.channels import Channel, detector_key
from cytoprop.formats.tables import MAX_TITLE_ROWS, parse_number, read_rows

MAX_CHANNELS = 1000
_MAX_CONDITION = 1e8
_MAX_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Spillover:
    """`matrix[i, j]` is the share of dye i's signal seen in detector j, so that `true @ matrix = measured`."""

    channels: tuple[str, ...]
    matrix: np.ndarray

    @property
    def is_identity(self) -> bool:
        """Up to a token spill, such as the millionth that unmixed spectral files can carry."""
        return bool(np.abs(self.matrix - np.eye(len(self.channels))).max() < 5e-5)

    @property
    def is_invertible(self) -> bool:
        return bool(np.isfinite(self.matrix).all() and np.linalg.cond(self.matrix) < _MAX_CONDITION)

    def same_as(self, other: "Spillover") -> bool:
        """Equal up to the order of channels and the rounding of a saved matrix."""
        mine, theirs = ([detector_key(name) for name in each.channels] for each in (self, other))
        if sorted(mine) != sorted(theirs):
            return False
        order = [theirs.index(key) for key in mine]
        return bool(np.allclose(self.matrix, other.matrix[np.ix_(order, order)], rtol=0, atol=1e-4))

    def columns(self, channels: Sequence[Channel]) -> list[int | None]:
        """Where each of the matrix's detectors is among the channels that are not compensated yet."""
        plain = [(index, channel) for index, channel in enumerate(channels) if not channel.compensated]
        exact = {channel.name: index for index, channel in plain}
        # Diva names a detector without the -A of its area.
        loose = {detector_key(channel.name).removesuffix("a"): index for index, channel in plain}
        loose |= {detector_key(channel.marker): index for index, channel in plain if channel.marker}
        loose |= {detector_key(channel.name): index for index, channel in plain}
        return [exact.get(name, loose.get(detector_key(name))) for name in self.channels]


def parse_spillover_keyword(text: str, names: Sequence[str]) -> Spillover | None:
    """The matrix in `$SPILLOVER`; None if it lists no values. Raises ValueError if it is damaged."""
    count, *cells = (cell.strip() for cell in text.strip(", ").split(","))
    size = int(count or 0)
    if size == 0 or len(cells) == size:
        return None
    if not 0 < size <= MAX_CHANNELS or len(cells) != size * (size + 1):
        raise ValueError(f"{len(cells)} entries for {size} channels")
    listed = cells[:size]
    if all(cell.isdecimal() and cell not in names and 1 <= int(cell) <= len(names) for cell in listed):
        listed = [names[int(cell) - 1] for cell in listed]
    matrix = np.array(cells[size:], float).reshape(size, size)
    if not (np.abs(matrix) < 1e9).all():
        raise ValueError("entries that are not finite")
    return Spillover(tuple(listed), _in_fractions(matrix))


def _in_fractions(matrix: np.ndarray) -> np.ndarray:
    return matrix / 100 if np.allclose(np.diag(matrix), 100, rtol=0.01) else matrix


def read_spillover_file(path: Path) -> Spillover:
    """A square table in fractions or percent, as FlowJo, Diva and R save it, or Diva's list of spectral overlaps."""
    rows = list(islice(filter(any, read_rows(path)), _MAX_ROWS))
    spillover = _from_overlaps(rows) or _from_square(path, rows)
    if not np.allclose(np.diag(spillover.matrix), 1, rtol=0.002) or not spillover.is_invertible:
        raise InputError(
            f"{path}: a spillover matrix has 1 (or 100%) along its diagonal and can be inverted; this one does not. "
            "Export the spillover matrix itself, not its inverse."
        )
    return spillover


def _percent_or_number(cell: str) -> float | None:
    number = parse_number(cell.removesuffix("%"))
    return number / 100 if number and cell.endswith("%") else number


def _from_overlaps(rows: list[list[str]]) -> Spillover | None:
    """Rows such as `PE, FITC, 17.5`, which Diva reads as: PE minus 17.5% of FITC."""
    overlaps = {
        (row[1], row[0]): percent / 100
        for row in ([cell for cell in each if cell] for each in rows)
        if len(row) == 3
        and all(_percent_or_number(cell) is None for cell in row[:2])
        and (percent := parse_number(row[2].removesuffix("%"))) is not None
    }
    names = list(dict.fromkeys(name for pair in overlaps for name in pair))
    if 2 * len(overlaps) < len(rows) - MAX_TITLE_ROWS or not 2 <= len(names) <= min(MAX_CHANNELS, len(overlaps) + 1):
        return None
    return Spillover(
        tuple(names), np.array([[overlaps.get((dye, at), dye == at) for at in names] for dye in names], float)
    )


def _from_square(path: Path, rows: list[list[str]]) -> Spillover:
    counts = [sum(_percent_or_number(cell) is not None for cell in row) for row in rows]
    enough = max(2, max(counts, default=0) - 1)
    numbered = [at for at, count in enumerate(counts) if count >= enough]
    body = [rows[at] for at in numbered]
    width = max(map(len, body), default=0)
    above = reversed(rows[: numbered[0]] if body else [])
    header = next((row for row in above if len(set(map(detector_key, row)) - {""}) > 1), [])
    # R's write.table leaves out the heading of the row names.
    header = [""] * (len(header) == width - 1) + header
    columns = [[cell.split("::")[0].strip() for cell in column] for column in zip_longest(header, *body, fillvalue="")]
    numeric = [
        column
        for column in columns
        if column[0] and 2 * sum(_percent_or_number(cell) is not None for cell in column) > len(body)
    ]
    if not body or len(numeric) != len(body) or len(body) > MAX_CHANNELS:
        raise InputError(
            f"{path}: is not a spillover matrix: it has {len(numeric)} named columns and {len(body)} rows of numbers. "
            "Give a square table with the channel names in its first row."
        )
    matrix = np.array([[_entry(path, column[0], cell) for cell in column[1:]] for column in numeric]).T
    keys = [detector_key(column[0]) for column in numeric]
    for row_keys in ([detector_key(cell) for cell in column[1:]] for column in columns):
        if sorted(row_keys) == sorted(keys):
            matrix = matrix[[row_keys.index(key) for key in keys]]
            break
    return Spillover(tuple(column[0] for column in numeric), _in_fractions(matrix))


def _entry(path: Path, channel: str, cell: str) -> float:
    number = _percent_or_number(cell)
    if number is None or not abs(number) < 1e9:
        raise InputError(
            f"{path}: has {cell[:30]!r} under {channel!r}. Give every cell of the spillover matrix a number."
        )
    return number
