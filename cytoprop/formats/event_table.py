"""Events in a CSV or TSV table, as FlowJo and R export them."""

import io
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.cells import TextTable, open_table
from cytoprop.formats.channels import Channel, real_markers
from cytoprop.formats.numbers import Marks, either_way, find_marks, parse_number
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover import MAX_CHANNELS
from cytoprop.formats.tables import find_header, usual_width

_MISSING = {"", "NA", "na", "N/A", "n/a", "#N/A", "NULL", "null", "None"}
# FlowJo can put all of a file's keywords above the header.
_HEAD_ROWS = 3000
_BLOCK_CELLS = 200_000
_WORTH_PANDAS = 2**21  # Smaller files are read cell by cell in less time than importing it takes.

_NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True, eq=False, kw_only=True)
class TableSample(Sample):
    values: np.ndarray
    text_columns: tuple[str, ...] = ()

    def read(self, columns: Sequence[int], rows: np.ndarray | None = None, dtype: type = np.float64) -> np.ndarray:
        values: np.ndarray = np.empty((len(columns), self.event_count if rows is None else len(rows)), dtype)
        with np.errstate(over="ignore"):
            for out, column in zip(values, columns, strict=True):
                out[:] = self.values[:, column] if rows is None else self.values[:, column][rows]
        return values.T


def open_event_table(path: Path) -> TableSample:
    table = open_table(path)
    stripped = ([*map(str.strip, row)] for row in table.rows())
    rows: Iterator[_NumberedRow] = ((line, row) for line, row in enumerate(stripped, 1) if any(row))
    head = list(islice(rows, _HEAD_ROWS))
    header, first = _header(path, [row for _, row in head])
    head = head[first:]
    body = [row for _, row in head if len(row) == len(header)]
    named = [column for column, name in enumerate(header) if name]
    numeric = [column for column in named if _is_numeric([row[column] for row in body[:200]])]
    if not 0 < len(numeric) <= MAX_CHANNELS:
        raise InputError(
            f"{path}: is not a table of events: it has {len(numeric):,} columns of numbers, and from 1 to "
            f"{MAX_CHANNELS:,} can be read. Give a column for each marker and a row for each event."
        )
    first_cells = [[row[column] for row in body] for column in numeric]
    values = None
    if isinstance(table, TextTable) and len(table.content) > _WORTH_PANDAS:
        values = _read_at_once(table, head[0][0] - 1, len(header), numeric, find_marks(first_cells))
    if values is None:
        rows = chain(head, rows)
        blocks = iter(lambda: list(islice(rows, 1 + _BLOCK_CELLS // len(header))), [])
        values = np.concatenate([_read_cells(path, block, header, numeric, first_cells) for block in blocks])
    sample = from_array(path, [header[column] for column in numeric], values)
    return replace(sample, text_columns=tuple(header[column] for column in named if column not in numeric))


def from_array(name: Path | str, headings: Sequence[str], values: np.ndarray) -> TableSample:
    """Events in memory, a row each. `name` stands for the file in messages."""
    if values.ndim != 2 or values.shape[1] != len(headings) or not values.size:
        raise InputError(
            f"{name}: has values of shape {values.shape} for {len(headings)} names. "
            "Give a row for each event and a column for each name."
        )
    if values.shape[1] > MAX_CHANNELS:
        raise InputError(
            f"{name}: has {values.shape[1]:,} columns, and the limit is {MAX_CHANNELS:,}. Give a row for each event."
        )
    # FlowJo heads a column `channel :: marker`.
    names, _, descriptions = zip(*(heading.partition("::") for heading in headings), strict=True)
    markers = real_markers(names, descriptions)
    channels = tuple(Channel(text.strip(), marker) for text, marker in zip(names, markers, strict=True))
    return TableSample(path=Path(name), channels=channels, event_count=len(values), values=values)


def _header(path: Path, head: list[list[str]]) -> tuple[list[str], int]:
    """The names above the events, and the row of the first event."""
    if len(head) < 2:
        raise InputError(f"{path}: has no events. Give a header of marker names and a row for each event.")
    width = usual_width(head)
    last = [row for row in head[-(len(head) // 2) :] if len(row) == width][:200]
    numeric = [column for column in range(width) if _is_numeric([row[column] for row in last])]
    events = (at for at, row in enumerate(head) if len(row) == width and _is_event([row[each] for each in numeric]))
    first = next(events, 1)
    # A separator at the end of every event leaves a column that needs no heading.
    filled = width - (not any(row[-1] for row in last))
    found = find_header(
        head[:first], filled, lambda _, row: _is_heading([row[column] for column in numeric if column < len(row)])
    )
    if found is None:
        raise InputError(f"{path}: has no header above its numbers. Add a row of marker or channel names.")
    # One row of units may follow it. Any other row there is a faulty event, to be reported.
    units = found.row + 1 < first and _is_units(head[found.row + 1], numeric)
    return [*found.cells, ""][:width], found.row + 1 + units


def _is_heading(cells: list[str]) -> bool:
    words = [cell for cell in cells if cell not in _MISSING and parse_number(cell) is None]
    return 2 * len(words) >= len(cells)


def _is_units(row: list[str], numeric: list[int]) -> bool:
    cells = {row[column] for column in numeric if column < len(row)} - _MISSING
    return bool(cells) and all(parse_number(cell) is None for cell in cells)


def _is_event(cells: list[str]) -> bool:
    return 2 * sum(parse_number(cell) is not None for cell in cells) > len(cells)


def _is_numeric(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell not in _MISSING]
    return 2 * sum(parse_number(cell) is not None for cell in filled) > len(filled)


def _read_at_once(table: TextTable, skipped: int, width: int, numeric: list[int], marks: Marks) -> np.ndarray | None:
    """A large table of plain numbers, by pandas. None if anything is amiss, which `_read_cells` mends or names."""
    import pandas as pd

    if marks.doubtful or len(marks.decimal) > 1 or len(marks.thousands) > 1:
        return None
    try:
        with warnings.catch_warnings(action="error"):
            frame = pd.read_csv(
                io.BytesIO(table.content),
                encoding=table.encoding,
                sep=table.separator,
                skiprows=skipped,
                header=None,
                index_col=False,
                skipinitialspace=True,
                dtype={column: float if column in numeric else "S1" for column in range(width)},
                na_values=sorted(_MISSING),
                decimal=marks.decimal or ("," if marks.thousands == "." else "."),
                thousands=marks.thousands or None,
            )
    except (ValueError, Warning):
        return None
    # pandas fills up short rows, and lets two stray quotes swallow the rows between them.
    content, start = table.content, 0
    for _ in range(skipped):
        start = content.find(b"\n", start) + 1
    end = len(content) - len(content[-1000:]) + len(content[-1000:].rstrip(b"\r\n\0"))
    quoted = content.find(b'"', start) >= 0
    if frame.shape[1] != width or (quoted and len(frame) != content.count(b"\n", start, end) + 1):
        return None
    values = frame[numeric].to_numpy() if len(numeric) < width else frame.to_numpy()
    if np.isnan(values[:, -1]).any():
        ragged = content.count(table.separator.encode(), start) != len(values) * (width - 1)
        if ragged or np.isnan(values).all(axis=1).any():
            return None
    # The first rows had no mark to judge the later ones by.
    return None if not (marks.decimal or marks.thousands) and content.find(b".", start) >= 0 else values


def _read_cells(
    path: Path, block: list[_NumberedRow], header: list[str], numeric: list[int], first_cells: list[list[str]]
) -> np.ndarray:
    for line, row in block:
        if len(row) != len(header) and (len(row) <= numeric[-1] or any(row[len(header) :])):
            raise InputError(
                f"{path}: line {line:,} has {len(row)} cells under a header of {len(header)}. Mend or delete it."
            )
    columns = [[row[column] for _, row in block] for column in numeric]
    marks = find_marks([first + later for first, later in zip(first_cells, columns, strict=True)])

    def number(line: int, heading: str, cell: str) -> float:
        for mark in marks.thousands + marks.doubtful:
            if mark in cell and re.fullmatch(either_way(mark), cell):
                if mark in marks.doubtful:
                    raise InputError(
                        f"{path}: line {line:,} has {cell!r} under {heading!r}, which could be thousands or a "
                        "fraction. Export the values with one decimal mark and no thousands separators."
                    )
                cell = cell.replace(mark, "")
        if (value := np.nan if cell in _MISSING else parse_number(cell)) is None:
            raise InputError(
                f"{path}: line {line:,} has {cell[:30]!r} under {heading!r}, which is not a plain number. "
                "Export the values without units."
            )
        return value

    def numbers(heading: str, cells: list[str]) -> list[float]:
        if "." not in marks.thousands + marks.doubtful:
            with suppress(ValueError):
                return list(map(float, cells))
        return [number(line, heading, cell) for (line, _), cell in zip(block, cells, strict=True)]

    return np.array([numbers(header[column], cells) for column, cells in zip(numeric, columns, strict=True)]).T
