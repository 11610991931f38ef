"""Sample sheets: a row per file."""

import os
import unicodedata
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from cytoprop.errors import InputError
from cytoprop.formats.numbers import parse_number
from cytoprop.formats.tables import read_table

FILE_HEADINGS = ("file", "file_name", "path")


@dataclass(frozen=True)
class SheetRow:
    """`sample` is empty where the sheet leaves it out."""

    line: int
    path: Path
    sample: str
    labels: Path | None
    covariates: dict[str, str]


def read_sheet(sheet: Path, *, gated: bool = False) -> list[SheetRow]:
    """`gated` requires a `labels` column, which is otherwise one more covariate."""
    table = read_table(sheet, FILE_HEADINGS)
    if repeated := [heading for heading, uses in Counter(map(str.casefold, table.header)).items() if uses > 1]:
        raise InputError(f"{sheet}: has two columns headed {repeated[0]!r}. Rename one of them.")
    rows = {line: row for line, row in zip(table.lines, table.rows, strict=True) if not _is_total(row)}
    if not rows:
        raise InputError(f"{sheet}: lists no files. Add a row for each sample.")

    def filled(*headings: str) -> int:
        column = table.column(*headings)
        if column is None:
            raise InputError(f"{sheet}: has no column headed {headings[0]!r}. Add it, with a path in each row.")
        for line, row in rows.items():
            if not row[column]:
                raise InputError(f"{sheet}: line {line} has no {headings[0]}. Fill it in, or delete the line.")
        return column

    file, labels = filled(*FILE_HEADINGS), filled("labels", "label") if gated else None
    sample = table.column("sample")
    folder = _base_folder(sheet, [row[file] for row in rows.values()])
    covariates = {
        name: _spelt_alike([_plain(row[at]) for row in rows.values()])
        for at, name in enumerate(table.header)
        if at not in (file, sample, labels)
    }
    return [
        SheetRow(
            line,
            _locate(folder, row[file]),
            "" if sample is None or row[sample] == "NA" else _plain(row[sample]),
            None if labels is None else _locate_labels(folder, row[labels]),
            {name: values[place] for name, values in covariates.items()},
        )
        for place, (line, row) in enumerate(rows.items())
    ]


def _is_total(row: list[str]) -> bool:
    """A closing row of a spreadsheet or of FlowJo's table: the word, and nothing else but numbers."""
    words = [cell.casefold().rstrip(":") for cell in row if cell and parse_number(cell) is None]
    return words in (["total"], ["sum"], ["mean"], ["sd"])


def _plain(text: str) -> str:
    """Spaces and accents that look alike are alike, or they would split a group in two."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def _spelt_alike(values: list[str]) -> list[str]:
    """Words that differ only in case are one, under the commonest spelling. `aB` and `Ab` may be codes or genotypes."""

    def key(value: str) -> str:
        ordinary = len(value) > 2 and value in (value.lower(), value.upper(), value.capitalize(), value.title())
        return value.casefold() if ordinary and "/" not in value else value

    usual: dict[str, str] = {}
    for value, _ in Counter(values).most_common():
        usual.setdefault(key(value), value)
    return [usual[key(value)] for value in values]


def _base_folder(sheet: Path, cells: list[str]) -> Path:
    """One choice for the whole sheet, so that a missing file is never replaced by its namesake elsewhere."""
    relative = [cell for cell in cells if not _locate(Path(), cell).is_absolute()]
    holding = (
        folder for folder in (sheet.parent, Path()) if any(os.path.lexists(_locate(folder, cell)) for cell in relative)
    )
    return next(holding, sheet.parent)


def _locate_labels(folder: Path, cell: str) -> Path:
    """A bare word that names no file is a channel of the sample."""
    path = _locate(folder, cell)
    return path if path.suffix or os.path.lexists(path) else Path(cell)


def _locate(folder: Path, cell: str) -> Path:
    # Sheets are often typed on Windows and run on a cluster.
    text = cell if os.path.lexists(folder / cell) else cell.replace("\\", "/")
    return folder / (Path.home() / text[2:] if text.startswith("~/") else text)
