"""The one reader of users' tables: CSV, TSV or Excel, as cells of text."""

import csv
import io
import math
import re
import unicodedata
import warnings
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import charset_normalizer

from cytoprop.errors import InputError
from cytoprop.formats.access import read_bytes
from cytoprop.formats.channels import name_key

MAX_TABLE_BYTES = 2**30
MAX_TITLE_ROWS = 50
_ENCODINGS = ("utf_8", "utf_16", "cp1252")
_NO_SEPARATOR = "\x1f"
_NUMBER = re.compile(r"[-+]?(\d*[.,])?\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. '])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")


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


def parse_number(cell: str) -> float | None:
    """A number with a decimal point or comma, and perhaps grouped thousands; or None."""
    try:
        return float(cell)
    except ValueError:
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if not _NUMBER.fullmatch(cell) and (grouped := _GROUPED.fullmatch(cell)):
        cell = cell.replace(grouped[1], "")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def read_table(path: Path, header_names: Collection[str]) -> Table:
    """A small table whose header is the first row with one of `header_names`. Titles and empty rows are dropped."""
    keys = {name_key(name) for name in header_names}
    rows = [(line, row) for line, row in enumerate(read_rows(path, keys), 1) if any(row)]
    top = next((at for at, (_, row) in enumerate(rows[:MAX_TITLE_ROWS]) if keys & set(map(name_key, row))), None)
    if top is None:
        raise InputError(f"{path}: has no column headed {next(iter(header_names))!r}. Add a header row that names it.")
    header, body = rows[top][1], rows[top + 1 :]
    for line, row in body:
        if any(row[len(header) :]):
            raise InputError(
                f"{path}: line {line} has {len(row)} cells under a header of {len(header)}. "
                "Put quotes around text that contains the separator."
            )
    # Columns without a heading are R's row names, or are left by a spreadsheet.
    kept = [column for column, name in enumerate(header) if name]
    return Table(
        [header[column] for column in kept],
        [[row[column] if column < len(row) else "" for column in kept] for _, row in body],
        [line for line, _ in body],
    )


def read_rows(path: Path, header_keys: Collection[str] = ()) -> Iterator[list[str]]:
    """Every row, empty ones too, with cells stripped. A header that is one of `header_keys` alone means one column."""
    return ([*map(str.strip, row)] for row in read_unstripped_rows(path, header_keys))


def read_unstripped_rows(path: Path, header_keys: Collection[str]) -> Iterator[list[str]]:
    """For millions of rows, where stripping every cell would cost more than reading it."""
    content = read_bytes(path, MAX_TABLE_BYTES)
    if content.startswith(b"PK\x03\x04"):
        return _excel_rows(path, content)
    return _text_rows(path, content, header_keys)


def _encoding(path: Path, content: bytes) -> str:
    # By order, not by how natural the text looks: names of markers and populations are no natural text.
    matches = charset_normalizer.from_bytes(content, cp_isolation=[*_ENCODINGS], threshold=math.inf)
    match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if match is None or "\0" in str(match):
        raise InputError(f"{path}: is not a table of text. Save it as CSV or as an .xlsx workbook.")
    return "utf-8-sig" if match.encoding == "utf_8" else match.encoding


def _text_rows(path: Path, content: bytes, header_keys: Collection[str]) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(content), _encoding(path, content), newline="")
    try:
        separator = _separator(list(islice(lines, 200)), header_keys)
        lines.seek(0)
        yield from csv.reader(lines, delimiter=separator, skipinitialspace=True)
    except csv.Error as error:
        raise InputError(f"{path}: cannot be read as a table ({error}). Look for an unclosed quote.") from error


def _separator(lines: list[str], header_keys: Collection[str]) -> str:
    """The separator that splits most rows alike. Commas come last, since they also occur in names and numbers."""
    lines = [line for line in lines if line.strip()]
    if not lines:
        return _NO_SEPARATOR
    alone = next((at for at, line in enumerate(lines[:MAX_TITLE_ROWS]) if name_key(line) in header_keys), None)
    # A lone heading may be a title above the real header.
    for line in lines[: MAX_TITLE_ROWS if alone is None else alone + 3]:
        for separator in "\t;,":
            cells = next(csv.reader([line], delimiter=separator))
            if len(cells) > 1 and any(name_key(cell) in header_keys for cell in cells):
                return separator
    if alone is not None:
        # R's write.table leaves the row names without a heading.
        numbered = (re.match(r'"\d+"([\t;, ])|\d+(\t)', line) for line in lines[alone + 1 :][:1])
        return next((match[1] or match[2] for match in numbered if match), _NO_SEPARATOR)
    agreeing = {}
    for separator in "\t;,":
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
        agreeing[separator] = max((count for width, count in widths.items() if width > 1), default=0)
    best = max(agreeing, key=agreeing.__getitem__)
    return best if agreeing[best] >= max(len(lines) - 10, 0.5 * len(lines)) else _NO_SEPARATOR


def _excel_rows(path: Path, content: bytes) -> Iterator[list[str]]:
    """The first sheet that has anything in it."""
    import openpyxl

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
                raise ValueError(f"it unpacks to over {MAX_TABLE_BYTES >> 30} GiB")
        with warnings.catch_warnings(action="ignore"):  # about styles and other things that are not read
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        for sheet in book.worksheets:
            sheet.reset_dimensions()
            if any(cell is not None for row in sheet.iter_rows(values_only=True) for cell in row):
                for row in sheet.iter_rows(values_only=True):
                    yield ["" if cell is None else str(cell).removesuffix(" 00:00:00") for cell in row]
                return
    except Exception as error:  # openpyxl has no common base for its errors
        raise InputError(f"{path}: cannot be read as an Excel workbook ({error}). Save it as CSV.") from error
