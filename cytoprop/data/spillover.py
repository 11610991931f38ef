"""Spillover matrices, from an FCS keyword or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from cytoprop.data.channels import Channel, detector_key
from cytoprop.data.tables import MAX_TITLE_ROWS, parse_number, read_rows
from cytoprop.errors import InputError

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
        return bool(np.abs(self.matrix - np.eye(len(self.channels))).max() < 1e-6)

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
    filled = ([cell for cell in row if cell] for row in read_rows(path))
    rows = list(islice(filter(None, filled), _MAX_ROWS))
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
        for row in rows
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
    header: list[str] = []
    row_names: list[str] = []
    values: list[list[float]] = []
    for row in rows:
        numbers = [_percent_or_number(cell) for cell in row]
        if len(row) > 1 and None not in numbers[1:] and (values or len(row) + 1 >= len(header) > 1):
            row_names.append(row[0])
            values.append([number for number in numbers if number is not None])
        elif not values:
            header = row
    size = len(values)
    if not size or len(header) not in (size, size + 1) or any(len(row) not in (size, size + 1) for row in values):
        raise InputError(
            f"{path}: is not a spillover matrix: it has {len(header)} channel names above {size} rows of numbers. "
            "Give a square table with the channel names in its first row, and a number in every cell."
        )
    names = [name.split("::")[0].strip() for name in header[-size:]]
    matrix = np.array([row[-size:] for row in values])
    keys, row_keys = ([detector_key(name.split("::")[0]) for name in each] for each in (names, row_names))
    if sorted(keys) == sorted(row_keys):
        matrix = matrix[[row_keys.index(key) for key in keys]]
    return Spillover(tuple(names), _in_fractions(matrix))
