"""The table of names that mean one marker."""

from itertools import islice
from pathlib import Path

from cytoprop.errors import InputError
from cytoprop.formats.cells import MAX_TITLE_ROWS, read_rows
from cytoprop.formats.channels import name_key
from cytoprop.formats.tables import find_header
from cytoprop.panel.matching import spelling_of

_HEADINGS = {
    "alias", "aliases", "marker", "markers", "name", "names", "source", "target", "from", "to", "channel", "canonical",
    "synonym", "old", "new",
}  # fmt: skip
_MAX_NAMES = 5000


def read_aliases(path: Path) -> dict[str, str]:
    """From the key of each name to that of its group. Rows that share a name are one group."""
    rows = list(islice(filter(any, read_rows(path, _HEADINGS)), _MAX_NAMES + 1))
    if sum(map(bool, (cell for row in rows for cell in row))) > _MAX_NAMES:
        raise InputError(f"{path}: lists over {_MAX_NAMES:,} names, which is the limit. Check the file.")
    ignored: set[int] = set()
    if header := find_header(rows[:MAX_TITLE_ROWS], 0, lambda _, row: sum(map(_is_heading, row)) > 1):
        # Remarks or row numbers in other columns would join markers that have nothing in common.
        ignored = {at for at, cell in enumerate(header.cells) if (cell or not at) and not _is_heading(cell)}
        rows = rows[header.row + 1 :]
    aliases: dict[str, str] = {}
    for row in rows:
        keys = [key for column, key in enumerate(map(spelling_of, row)) if key and column not in ignored]
        keys = [key for key in keys if key not in ("na", "none")]  # what R and Python write in an empty cell
        if len(keys) > 1:
            groups = {aliases.get(key, key) for key in keys}
            aliases |= dict.fromkeys([*keys, *(key for key, group in aliases.items() if group in groups)], min(groups))
    if not aliases:
        raise InputError(f"{path}: lists no aliases. Put the names of one marker side by side, a row for each marker.")
    return aliases


def _is_heading(cell: str) -> bool:
    return name_key(cell).rstrip("0123456789") in _HEADINGS
