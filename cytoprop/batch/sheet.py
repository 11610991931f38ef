"""Sample sheets, for every command: a row per file."""

import os
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from cytoprop.errors import InputError, some_of
from cytoprop.formats.columns import plain, spelt_alike
from cytoprop.formats.numbers import parse_number
from cytoprop.formats.tables import Table, read_table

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
    table = _read(sheet, FILE_HEADINGS)

    def filled(*headings: str) -> int:
        column = table.column(*headings)
        if column is None:
            raise InputError(f"{sheet}: has no column headed {headings[0]!r}. Add it, with a path in each row.")
        for line, row in zip(table.lines, table.rows, strict=True):
            if not row[column]:
                raise InputError(f"{sheet}: line {line} has no {headings[0]}. Fill it in, or delete the line.")
        return column

    return _rows(sheet, table, filled(*FILE_HEADINGS), filled("labels", "label") if gated else None)


def look_up(sheet: Path, files: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """The columns of each sample that the sheet lists: by its name, else by its file. The files need not be at hand."""
    table = _read(sheet, ("sample", *FILE_HEADINGS))
    filed = table.column(*FILE_HEADINGS)
    by_name, by_file = defaultdict(list), defaultdict(list)
    for row, cells in zip(_rows(sheet, table, filed, None), table.rows, strict=True):
        by_name[row.sample].append(row)
        # A file's name may be typed under `sample`, and a sample's under `file`.
        if parts := _parts(row.sample if filed is None else cells[filed]):
            by_file[parts[-1]].append((parts, row))

    found, claims = {}, defaultdict(list)
    for sample, file in files.items():
        own, rows = _parts(file or sample), by_name[plain(sample)]
        if not rows:
            # One path must be the end of the other: day1/A01.fcs is not day2/A01.fcs. The longest agreement wins.
            fitting = defaultdict(list)
            for parts, row in by_file[own[-1]] if own else []:
                if row.sample not in files and parts[-len(own) :] == own[-len(parts) :]:
                    fitting[min(len(parts), len(own))].append(row)
            rows = fitting[max(fitting, default=0)]
            for row in rows:
                claims[row.line].append(sample)
        if len(different := {tuple(row.covariates.values()) for row in rows}) > 1:
            raise InputError(f"{sheet}: has {len(different)} different rows for {sample!r}. Keep one.")
        if rows:
            found[sample] = rows[0].covariates
    for line, samples in claims.items():
        if len(samples) > 1:
            raise InputError(
                f"{sheet}: line {line} fits {some_of(samples, 3)}. Add each file's folder, or a `sample` column."
            )
    return found


def _read(sheet: Path, headings: tuple[str, ...]) -> Table:
    table = read_table(sheet, headings)
    if repeated := [heading for heading, uses in Counter(map(str.casefold, table.header)).items() if uses > 1]:
        raise InputError(f"{sheet}: has two columns headed {repeated[0]!r}. Rename one of them.")
    rows = {line: row for line, row in zip(table.lines, table.rows, strict=True) if not _is_total(row)}
    if not rows:
        raise InputError(f"{sheet}: lists no files. Add a row for each sample.")
    return Table([*map(plain, table.header)], [*rows.values()], [*rows])


def _rows(sheet: Path, table: Table, file: int | None, labels: int | None) -> list[SheetRow]:
    sample = table.column("sample")
    paths = ["" if file is None else row[file] for row in table.rows]
    folder = _base_folder(sheet, paths)
    covariates = {
        name: spelt_alike([row[at] for row in table.rows])
        for at, name in enumerate(table.header)
        if at not in (file, sample, labels)
    }
    return [
        SheetRow(
            line,
            _locate(folder, paths[place]),
            "" if sample is None or row[sample] == "NA" else plain(row[sample]),
            None if labels is None else _locate_labels(folder, row[labels]),
            {name: values[place] for name, values in covariates.items()},
        )
        for place, (line, row) in enumerate(zip(table.lines, table.rows, strict=True))
    ]


def _parts(file: str) -> tuple[str, ...]:
    path = PureWindowsPath(plain(file).removesuffix(".fcs"))
    return tuple(part for part in path.parts if part not in ("..", "~"))


def _is_total(row: list[str]) -> bool:
    """A closing row of a spreadsheet or of FlowJo's table: the word, and nothing else but numbers."""
    words = [cell.casefold().rstrip(":") for cell in row if cell and parse_number(cell) is None]
    return words in (["total"], ["sum"], ["mean"], ["sd"])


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
