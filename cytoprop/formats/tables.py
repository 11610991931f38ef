"""Finding a table's header among titles, units and empty rows; and small tables with named columns."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from cytoprop.errors import InputError
from cytoprop.formats.cells import MAX_TITLE_ROWS, read_rows
from cytoprop.formats.channels import name_key


@dataclass(frozen=True)
class Header:
    row: int
    cells: list[str]  # one for each column of the rows below


@dataclass(frozen=True)
class Table:
    """Rows are as long as the header. `lines` gives the number of each in the file, for messages."""

    header: list[str]
    rows: list[list[str]]
    lines: list[int]

    def column(self, *names: str) -> int | None:
        """The first of these columns that exists, whatever its case and punctuation."""
        keys = [name_key(cell) for cell in self.header]
        return next((keys.index(name_key(name)) for name in names if name_key(name) in keys), None)


def find_header(rows: Sequence[list[str]], width: int, fits: Callable[[int, list[str]], bool]) -> Header | None:
    """The header of a table `width` columns wide, among the rows whose place and cells `fits` accepts.

    It is the last of those with the most different cells: titles have fewer, and units repeat.
    """
    # R's write.table leaves out the heading of the row names.
    padded = (Header(at, [""] * (len(row) == width - 1) + row) for at, row in enumerate(rows) if any(row))
    fitting = [each for each in padded if len(each.cells) >= width and fits(each.row, each.cells)]
    return max(reversed(fitting), key=lambda each: len(set(each.cells) - {""}), default=None)


def usual_width(rows: Sequence[list[str]]) -> int:
    """Of the later rows, which are below any titles."""
    filled = [row for row in rows if any(row)]
    return Counter(map(len, filled[len(filled) // 2 :])).most_common(1)[0][0] if filled else 0


def read_table(path: Path, header_names: Collection[str]) -> Table:
    """A small table whose header has one of `header_names`. Titles and empty rows are dropped."""
    keys = {name_key(name) for name in header_names}
    rows = list(read_rows(path, keys))
    naming = [at for at, row in enumerate(rows[:MAX_TITLE_ROWS]) if keys & set(map(name_key, row))]
    # A title may be one of the names, and so may a cell of the body.
    body = next((at for at in naming if len(set(rows[at]) - {""}) > 1), MAX_TITLE_ROWS) + 1
    found = find_header(rows[:body], 0, lambda at, _: at in naming)
    if found is None:
        raise InputError(f"{path}: has no column headed {next(iter(header_names))!r}. Add a header row that names it.")
    header = found.cells
    below = [(line, row) for line, row in enumerate(rows, 1) if line > found.row + 1 and any(row)]
    # Rows may end early or late, so only their numbers show that R has named them.
    if all(row[0].isdecimal() and len(row) == len(header) + 1 for _, row in below) and any(row[-1] for _, row in below):
        header = ["", *header]
    for line, row in below:
        if any(row[len(header) :]):
            raise InputError(
                f"{path}: line {line} has {len(row)} cells under a header of {len(header)}. "
                "Put quotes around text that contains the separator."
            )
    # Columns without a heading are R's row names, or are left by a spreadsheet.
    kept = [column for column, name in enumerate(header) if name]
    return Table(
        [header[column] for column in kept],
        [[row[column] if column < len(row) else "" for column in kept] for _, row in below],
        [line for line, _ in below],
    )
