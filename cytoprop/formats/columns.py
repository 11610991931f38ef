"""A sample sheet's columns, for every command: finding one by name, and its cells as words, numbers or dates."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import datetime

from cytoprop.errors import InputError, UsageError, some_of
from cytoprop.formats.numbers import either_way, parse_number

_BLANK = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL")
_UNITS = re.compile(r"^(1 ?(:|/|in) ?|[x×] ?)|( ?[x×]|-? ?fold| ?(beads)? ?/? ?[uµμ]l)$", re.IGNORECASE)
_GENOTYPE = re.compile(r"(?i:(([a-z])/?\2)+)|[a-z][A-Z]")
_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y", "%Y %b %d")
_EITHER_ORDER = ("%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y")
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def find_column(typed: str, columns: Collection[str]) -> str | None:
    """Whatever its case and spacing. A sign is part of a name: `CMV+` is not `CMV-`."""
    alike = [typed] if typed in columns else [name for name in columns if _key(name) == _key(typed)]
    return alike[0] if len(alike) == 1 else None


def sheet_column(option: str, typed: str, columns: Collection[str]) -> str:
    """The column that an option names, as the sheet spells it."""
    if (found := find_column(typed, columns)) is None:
        known = f"one of {some_of(list(columns))}" if columns else "a column of a --sheet"
        raise UsageError(f"{option} must be {known}, not {typed!r}.")
    return found


def sheet_value(option: str, typed: str, values: Sequence[str]) -> str:
    """The value that an option names, as the sheet spells it."""
    alike = [typed] if typed in values else [each for each in values if each.casefold() == plain(typed).casefold()]
    if len(alike) != 1:
        raise UsageError(f"{option} must be among {some_of(values, 20) or 'the values of a column'}, not {typed!r}.")
    return alike[0]


def is_blank(cell: str) -> bool:
    return cell in _BLANK


def plain(text: str) -> str:
    """Spaces and accents that look alike are alike, or they would split a group in two."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def spelt_alike(cells: Sequence[str]) -> list[str]:
    """Words that differ only in case are one, under the commonest spelling. Genotypes such as `Aa` and `aB` are not."""

    def key(value: str) -> str:
        return value if _GENOTYPE.fullmatch(value) else value.casefold()

    values, usual = [*map(plain, cells)], dict[str, str]()
    for value, _ in Counter(values).most_common():
        usual.setdefault(key(value), value)
    return [usual[key(value)] for value in values]


def sheet_amounts(column: str, cells: Mapping[str, str]) -> dict[str, float]:
    """Each sample's number, where it has one. `50 µl` is 50, and a dilution of `1:10` or `10x` is 10."""
    texts = {sample: _UNITS.sub("", cell) for sample, cell in cells.items() if not is_blank(cell)}
    clear = "".join(text for text in texts.values() if not re.fullmatch(either_way(".,"), text))
    amounts = {}
    for sample, text in texts.items():
        number = parse_number(text)
        if number is None or not 0 < number < 1e12:
            raise InputError(f"{sample}: its {column}, {cells[sample]!r}, is not a number over 0. Correct the sheet.")
        if re.fullmatch(either_way(".,"), text) and not re.search(rf"[{text[-4]}]\d", clear):
            raise InputError(
                f"{sample}: its {column}, {text!r}, could be {number:g} or {1000 * number:.0f}. In the sheet, write it "
                "without a thousands separator, or with more or fewer than three decimals."
            )
        amounts[sample] = number
    return amounts


def sheet_dates(cells: Sequence[str]) -> list[datetime | None] | None:
    """None unless one way of writing dates fits all the cells. Raises `ValueError` if two fit, and differ."""
    texts = {cell: re.sub(r"[-/., ]+|(?<=\d)T(?=\d)", " ", cell) for cell in cells if not is_blank(cell)}
    if not texts or not all(text.count(" ") >= 2 for text in texts.values()):
        return None
    readings = []
    for forms in ((*_DAYS, form) for form in _EITHER_ORDER):
        with suppress(ValueError):
            readings.append({cell: _date(text, forms) for cell, text in texts.items()})
    if differing := [cell for cell in texts if len({reading[cell] for reading in readings}) > 1]:
        raise ValueError(f"{differing[0]!r} could have the day or the month first. Write dates as 2025-12-31")
    return [*map(readings[0].get, cells)] if readings else None


def in_order(values: Collection[str]) -> list[str]:
    """The different values, as dates if they plainly are, and otherwise with `day 2` before `day 10`."""
    ordered = sorted(set(values), key=natural_order)
    with suppress(ValueError):
        if dates := sheet_dates(ordered):
            day_of = dict(zip(ordered, dates, strict=True))
            ordered.sort(key=lambda value: day_of[value] or datetime.max)
    return ordered


def natural_order(text: str) -> list[tuple[str, int]]:
    return [(word, int(number or -1)) for word, number in re.findall(r"(\D*)(\d{0,18})", text.casefold())] + [(text, 0)]


def _date(text: str, forms: Sequence[str]) -> datetime:
    for form in forms:
        for time in _TIMES[1:] if ":" in text else _TIMES[:1]:
            with suppress(ValueError):
                return datetime.strptime(text, form + time)
    raise ValueError(text)


def _key(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name).casefold().replace("−", "-").replace("μ", "u")
    return re.sub(r"[\s_.()\[\]]|(?<=\w)-(?=\w)", "", folded.replace("/", "per"))
