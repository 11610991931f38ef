"""The one reader of users' tables: CSV, TSV or Excel, as rows of text cells."""

import csv
import io
import re
import warnings
import zipfile
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.access import read_bytes
from cytoprop.formats.channels import name_key

MAX_TABLE_BYTES = 2**30
MAX_TITLE_ROWS = 50
NO_SEPARATOR = "\x1f"
# What spreadsheets save. Among all encodings, a few names of populations would fit dozens.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252", "mac_roman")
_GARBLED = re.compile(r"[A-Za-z]*[a-z][•‰†‡ƒˆ˜ŠŒŽŸÀ-Þ¸·][a-z]+")


@dataclass(frozen=True)
class TextTable:
    path: Path
    content: bytes
    encoding: str
    separator: str

    def rows(self) -> Iterator[list[str]]:
        """Every row, empty ones too. Cells are not stripped, which for millions would cost more than reading them."""
        reader = csv.reader(_lines(self.content, self.encoding), delimiter=self.separator, skipinitialspace=True)
        lines, done, passed = _lines(self.content, self.encoding), 0, 0
        try:
            for row in reader:
                # A quoted cell may hold line breaks, but a stray quote must not swallow the rows after it.
                if reader.line_num > done + 1:
                    if self._swallows(list(islice(lines, done - passed, reader.line_num - passed))):
                        raise csv.Error
                    passed = reader.line_num
                done = reader.line_num
                yield row
        except csv.Error as error:
            raise InputError(
                f"{self.path}: line {done + 1:,} has an unclosed quote, or a cell of over "
                f"{csv.field_size_limit():,} characters. Mend or delete it."
            ) from error

    def single_column(self) -> tuple[list[str], np.ndarray] | None:
        """The different cells of a one-column table, and each row's place among them. None for any other table."""
        if self.separator != NO_SEPARATOR:
            return None
        place_of: dict[str, int] = defaultdict(count().__next__)
        places = np.fromiter(map(place_of.__getitem__, _lines(self.content, self.encoding)), np.int32)
        try:
            rows = [next(csv.reader([line], delimiter=NO_SEPARATOR, skipinitialspace=True)) for line in place_of]
        except csv.Error:
            return None
        cells = [row[0] if row else "" for row in rows]
        return None if any(cell.endswith(("\n", "\r")) for cell in cells) else (cells, places)

    def _swallows(self, lines: list[str]) -> bool:
        """Whether these lines, which a quote joins into one row, are badly quoted or could each be a whole row."""
        try:
            row = next(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return True
        return all(line.count(self.separator) >= len(row) - 1 for line in lines if line.strip())


@dataclass(frozen=True)
class Workbook:
    path: Path
    content: bytes

    def rows(self) -> Iterator[list[str]]:
        """Of the first sheet that has anything in it."""
        import openpyxl

        try:
            with zipfile.ZipFile(io.BytesIO(self.content)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
                    raise ValueError(f"it unpacks to over {MAX_TABLE_BYTES >> 30} GiB")
            with warnings.catch_warnings(action="ignore"):  # about styles and other things that are not read
                book = openpyxl.load_workbook(io.BytesIO(self.content), read_only=True, data_only=True)
            for sheet in book.worksheets:
                sheet.reset_dimensions()
                if any(cell is not None for row in sheet.iter_rows(values_only=True) for cell in row):
                    for row in sheet.iter_rows(values_only=True):
                        yield ["" if cell is None else str(cell).removesuffix(" 00:00:00") for cell in row]
                    return
        except Exception as error:  # openpyxl has no common base for its errors
            raise InputError(f"{self.path}: cannot be read as an Excel workbook ({error}). Save it as CSV.") from error


def open_table(path: Path, header_keys: Collection[str] = ()) -> TextTable | Workbook:
    """A header that is one of `header_keys` alone means one column."""
    content = read_bytes(path, MAX_TABLE_BYTES)
    if content.startswith(b"PK\x03\x04"):
        return Workbook(path, content)
    encoding = _encoding(path, content)
    head = [line[:20_000] for line in islice(_lines(content, encoding), 200)]
    return TextTable(path, content, encoding, _separator(head, header_keys))


def read_rows(path: Path, header_keys: Collection[str] = ()) -> Iterator[list[str]]:
    """Every row, empty ones too, with cells stripped."""
    return ([*map(str.strip, row)] for row in open_table(path, header_keys).rows())


def _lines(content: bytes, encoding: str) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(content), encoding, newline="")


def _encoding(path: Path, content: bytes) -> str:
    if content.isascii() and b"\0" not in content:
        return "ascii"  # which spares most runs the tenth of a second that chardet takes to start
    import chardet

    try:
        encoding = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content))["encoding"] or ""
        text = content.decode(encoding)
    except (LookupError, UnicodeDecodeError):
        text = "\0"
    if "\0" in text:
        raise InputError(f"{path}: is not a table of text. Save it as CSV or as an .xlsx workbook.")
    if not encoding.lower().startswith("utf") and (word := _GARBLED.search(text)):
        raise InputError(f"{path}: its accents cannot be read for certain, as in {word[0]!r}. Save it as CSV UTF-8.")
    return encoding


def _separator(lines: list[str], header_keys: Collection[str]) -> str:
    """The separator that splits most rows alike. Commas come last, since they also occur in names and numbers."""
    lines = [line for line in lines if line.strip()]
    if not lines:
        return NO_SEPARATOR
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
        return next((match[1] or match[2] for match in numbered if match), NO_SEPARATOR)
    agreeing = {}
    for separator in "\t;,":
        widths = Counter(len(next(csv.reader([line], delimiter=separator, skipinitialspace=True))) for line in lines)
        agreeing[separator] = max((uses for width, uses in widths.items() if width > 1), default=0)
    best = max(agreeing, key=agreeing.__getitem__)
    return best if agreeing[best] >= max(len(lines) - 10, 0.5 * len(lines)) else NO_SEPARATOR
