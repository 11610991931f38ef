"""Events in a CSV or TSV table, as FlowJo and R export them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.channels import Channel, name_key, real_markers
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover import MAX_CHANNELS
from cytoprop.formats.tables import parse_number, read_rows

_MISSING = {"", "NA", "na", "N/A", "n/a", "#N/A", "NULL", "null", "None"}
# FlowJo can put all of a file's keywords above the header.
_HEAD_ROWS = 3000
_BLOCK_CELLS = 200_000
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")

_NumberedRow = tuple[int, list[str]]


@dataclass(frozen=True, eq=False, kw_only=True)
class TableSample(Sample):
    values: np.ndarray
    text_columns: tuple[str, ...] = ()

    def read(self, columns: Sequence[int], rows: np.ndarray | None = None, dtype: type = np.float64) -> np.ndarray:
        values = np.empty((len(columns), self.event_count if rows is None else len(rows)), dtype)
        with np.errstate(over="ignore"):
            for out, column in zip(values, columns, strict=True):
                out[:] = self.values[:, column] if rows is None else self.values[:, column][rows]
        return values.T


def open_event_table(path: Path) -> TableSample:
    rows: Iterator[_NumberedRow] = ((line, row) for line, row in enumerate(read_rows(path), 1) if any(row))
    head = list(islice(rows, _HEAD_ROWS))
    header, top = _header(path, [row for _, row in head])
    body = [row for _, row in head[top + 1 :] if len(row) == len(header)]
    named = [column for column, name in enumerate(header) if name]
    numeric = [column for column in named if _is_numeric([row[column] for row in body[:200]])]
    if not 0 < len(numeric) <= MAX_CHANNELS:
        raise InputError(
            f"{path}: is not a table of events: it has {len(numeric):,} columns of numbers, and from 1 to "
            f"{MAX_CHANNELS:,} can be read. Give a column for each marker and a row for each event."
        )
    rows = chain(head[top + 1 :], rows)
    blocks = iter(lambda: list(islice(rows, 1 + _BLOCK_CELLS // len(header))), [])
    values = np.concatenate([_numbers(path, block, header, numeric) for block in blocks])
    sample = from_array(path, [header[column] for column in numeric], values)
    return replace(sample, text_columns=tuple(header[column] for column in named if column not in numeric))


def from_array(name: Path | str, headings: Sequence[str], values: np.ndarray) -> TableSample:
    """Events in memory, a row each. `name` stands for the file in messages."""
    if values.ndim != 2 or values.shape[1] != len(headings) or not values.size:
        raise InputError(
            f"{name}: has values of shape {values.shape} for {len(headings)} names. "
            "Give a row for each event and a column for each name."
        )
    # FlowJo heads a column `channel :: marker`.
    names, _, descriptions = zip(*(heading.partition("::") for heading in headings), strict=True)
    markers = real_markers(names, descriptions)
    channels = tuple(Channel(text.strip(), marker) for text, marker in zip(names, markers, strict=True))
    return TableSample(path=Path(name), channels=channels, event_count=len(values), values=values)


def _header(path: Path, head: list[list[str]]) -> tuple[list[str], int]:
    """The names above the events, and the last row before the events."""
    if len(head) < 2:
        raise InputError(f"{path}: has no events. Give a header of marker names and a row for each event.")
    last = head[-(len(head) // 2) :][:200]
    width = Counter(map(len, last)).most_common(1)[0][0]
    last = [row for row in last if len(row) == width]
    numeric = [column for column in range(width) if _is_numeric([row[column] for row in last])]
    events = (at for at, row in enumerate(head) if len(row) == width and _is_event([row[each] for each in numeric]))
    first = next(events, 1)
    for at in reversed(range(first)):
        # R's write.table leaves out the heading of the row names.
        row = [""] * (len(head[at]) == width - 1) + head[at]
        if len(row) >= width and (not numeric or _is_heading([row[column] for column in numeric])):
            names = [name_key(row[column]) for column in numeric]
            # Units repeat; the names are above them.
            if at and at == first - 1 and len(set(names)) < len(names) and len(head[at - 1]) == width:
                return head[at - 1], at
            return row[:width], at
    raise InputError(f"{path}: has no header above its numbers. Add a row of marker or channel names.")


def _is_heading(cells: list[str]) -> bool:
    words = [cell for cell in cells if cell not in _MISSING and parse_number(cell) is None]
    return 2 * len(words) >= len(cells)


def _is_event(cells: list[str]) -> bool:
    return 2 * sum(parse_number(cell) is not None for cell in cells) > len(cells)


def _is_numeric(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell not in _MISSING]
    return 2 * sum(parse_number(cell) is not None for cell in filled) > len(filled)


def _numbers(path: Path, block: list[_NumberedRow], header: list[str], numeric: list[int]) -> np.ndarray:
    for line, row in block:
        if len(row) != len(header) and (len(row) <= numeric[-1] or any(row[len(header) :])):
            raise InputError(
                f"{path}: line {line:,} has {len(row)} cells under a header of {len(header)}. Mend or delete it."
            )
    values = np.empty((len(block), len(numeric)))
    for place, column in enumerate(numeric):
        try:
            values[:, place] = [float(row[column]) for _, row in block]
        except ValueError:
            values[:, place] = [_number(path, line, header[column], row[column]) for line, row in block]
            _refuse_thousands(path, header[column], {line: row[column] for line, row in block})
    return values


def _refuse_thousands(path: Path, heading: str, cells: dict[int, str]) -> None:
    """`1,234` is a fraction only among decimal commas, and `1.234` only among decimal points."""
    plain = [cell for cell in cells.values() if not _THOUSANDS.fullmatch(cell)]
    marks = {cell.rstrip("0123456789")[-1:] for cell in plain}
    whole = 20 * sum(cell.lstrip("-").isdecimal() for cell in plain) > len(cells)
    doubtful = "." if "," in marks else "," if "." in marks or whole else None
    for line, cell in cells.items():
        if doubtful and doubtful in cell and _THOUSANDS.fullmatch(cell):
            raise InputError(
                f"{path}: line {line:,} has {cell!r} under {heading!r}, which could be thousands or a fraction. "
                "Export the values with one decimal mark and no thousands separators."
            )


def _number(path: Path, line: int, heading: str, cell: str) -> float:
    number = np.nan if cell in _MISSING else parse_number(cell)
    if number is None:
        raise InputError(
            f"{path}: line {line:,} has {cell[:30]!r} under {heading!r}, which is not a plain number. "
            "Export the values without units or thousands separators."
        )
    return number
