"""Numbers as tables write them, with a decimal point or comma, and perhaps grouped thousands."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

_NUMBER = re.compile(r"[-+]?(\d*[.,])?\d+([eE][-+]?\d+)?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([,. '’])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?")
# Fractions that lose their last zeros would have three decimals in so many cells running one time in 40,000.
_CONVINCING = 100


@dataclass(frozen=True)
class Marks:
    """What a table's points and commas mean in a cell such as `85.457`, which alone could be either."""

    decimal: str
    thousands: str
    doubtful: str


def parse_number(cell: str) -> float | None:
    """The cell's number, or None. A lone point or comma is a decimal mark."""
    try:
        return float(cell)
    except ValueError:
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    if not _NUMBER.fullmatch(cell) and (grouped := _GROUPED.fullmatch(cell)):
        cell = cell.replace(grouped[1], "")
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def either_way(mark: str) -> str:
    """The pattern of a cell in which `mark` could be a decimal mark or separate thousands."""
    return rf"[-+−]?[1-9]\d{{0,2}}[{mark}]\d{{3}}"


def find_marks(columns: Sequence[Sequence[str]]) -> Marks:
    """The cells that can be read in one way only speak for the others."""
    texts = ["\n".join(column) for column in columns]
    whole_table = "\n".join(texts)

    def has(pattern: str, text: str = whole_table) -> bool:
        return re.search(f"^(?:{pattern})$", text, re.MULTILINE) is not None

    decimal = "".join(
        mark
        for mark in ".,"
        if mark in whole_table and has(rf"(?!{either_way(mark)}$)[^{mark}\n]*[{mark}]\d+([eE][-+]?\d+)?")
    )
    thousands = doubtful = ""
    for mark, other in (".,", ",."):
        if mark in decimal or mark not in whole_table:
            continue
        count = len(re.findall(f"^{either_way(mark)}$", whole_table, re.MULTILINE))
        # A fixed number of decimals would be there in the small numbers too.
        among_whole = any(mark in text and has(r"[-−]?[1-9]\d{0,2}", text) for text in texts)
        if has(rf".*\d[{mark}]\d{{3}}[.,]\d+") or ((among_whole or other in decimal) and count >= _CONVINCING):
            thousands += mark
        elif among_whole or other in decimal:
            doubtful += mark
        else:
            decimal += mark
    return Marks(decimal, thousands, doubtful)
