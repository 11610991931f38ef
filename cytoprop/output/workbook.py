"""Results as Excel workbooks, laid out to be pasted into Prism. Names stay text; numbers and dates are themselves."""

import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from openpyxl import Workbook
from openpyxl.cell import WriteOnlyCell
from openpyxl.styles import Font
from openpyxl.utils import get_column_letter

from cytoprop.formats.columns import find_column, in_order, is_blank, sheet_dates
from cytoprop.output.tables import covariate_names
from cytoprop.output.text import printable
from cytoprop.store.results import Run

if TYPE_CHECKING:
    from cytoprop.stats.comparison import GroupComparison

# Each worksheet's field of a population, and what that is multiplied by.
_MEASURES = {
    "% of parent": ("of_parent", 100),
    "% of total": ("proportion", 100),
    "Counts": ("count", 1),
    "Net % of parent": ("net_of_parent", 100),
    "Responders": ("responder", 1),
    "Cells per µl": ("per_ul", 1),
}
_MOST_COLUMNS = 16_384  # Excel's
# Not 007, 1e5 or a barcode, which are names, nor 1,000, which could be either of two numbers.
_PLAIN_NUMBER = re.compile(r"(?!-?[1-9]\d{0,2}[.,]\d{3}$)-?(0|[1-9]\d{0,9})([.,]\d+)?")

Rows = list[Sequence[Any]]


def run_workbook(run: Run, group_by: str | None) -> bytes:
    """A worksheet for each measure, with a row per sample. They are grouped by `group_by`, else by a `group` column."""
    columns, (typed, doubts) = covariate_names(run), sheet_cells(run)
    group_by = group_by or find_column("group", columns)
    donor = run.settings.get("share_gates") or find_column("donor", columns)
    groups, donors = ([each.covariates.get(name or "", "") for each in run.results] for name in (group_by, donor))
    order = _sorted(groups, in_order(groups), donors) if group_by else range(len(groups))
    results = [run.results[at] for at in order]
    about = [[run.results[at].sample, *(cells[at] for cells in typed), run.results[at].status.value] for at in order]
    samples = [(groups[at], run.results[at].sample) for at in order]
    names = list(dict.fromkeys(row.name for result in results for row in result.rows))

    sheets: dict[str, Rows] = {}
    by_group = {}
    for title, (field, factor) in _MEASURES.items():
        known = [{row.name: getattr(row, field) for row in result.rows} for result in results]
        values = [[_times(own.get(name), factor) for name in names] for own in known]
        if any(value is not None for row in values for value in row):
            sheets[title] = [["sample", *columns, "status", *names], *map(list.__add__, about, values)]
            if group_by and field not in ("count", "responder"):
                turned = dict(zip(names, zip(*values, strict=True), strict=True))
                by_group[f"{title} by group"] = _side_by_side(samples, turned)
    flags: Rows = [["sample", "status", "population", "flag"]]
    for result in results:
        flags += [[result.sample, result.status.value, None, flag] for flag in result.flags]
        flags += [[result.sample, result.status.value, row.name, row.doubt] for row in result.rows if row.doubt]
    settings: Rows = [["setting", "value"], ["cytoprop", run.version], ["methods", run.methods_paragraph]]
    settings += [["source", f"{source.file}, gated in {source.labels}"] for source in run.sources]
    settings += [[name, _as_text(value)] for name, value in run.settings.items() if name != "requested"]
    settings += [["warning", text] for text in (*run.warnings, *doubts)]
    return _saved(sheets | by_group | {"Flags": flags, "Settings": settings})


def comparison_workbook(comparison: "GroupComparison") -> bytes:
    from cytoprop.output.comparison import comparison_table, describe, findings, method

    header, rows = comparison_table(comparison)
    measure, samples = comparison.question.measure, comparison.samples
    order = _sorted([each.group for each in samples], comparison.groups, [each.pair or "" for each in samples])
    values = {test.label: [_times(test.values[at], measure.factor) for at in order] for test in comparison.populations}
    said = describe(comparison), findings(comparison), method(comparison), *comparison.notes, *comparison.warnings
    return _saved(
        {
            "Tests": [header, *rows],
            measure.unit.capitalize(): _side_by_side([(samples[at].group, samples[at].name) for at in order], values),
            "Method": [["method"], *([text] for text in said)],
        }
    )


def sheet_cells(run: Run) -> tuple[list[list[Any]], list[str]]:
    """Each of the sheet's columns as dates or as numbers, if it is so throughout, and warnings of ambiguous dates."""
    columns: list[list[Any]] = []
    warnings = []
    for name in covariate_names(run):
        cells = [result.covariates.get(name, "") for result in run.results]
        try:
            dates = sheet_dates(cells)
        except ValueError as doubt:
            dates = None
            warnings.append(f"The sheet's {name} stays text, and does not sort as dates: {doubt}.")
        filled = {cell for cell in cells if not is_blank(cell)}
        numbers = {cell: float(cell.replace(",", ".")) for cell in filled if _PLAIN_NUMBER.fullmatch(cell)}
        # Wells 1.1 and 1.10 would become one.
        columns.append(dates or ([*map(numbers.get, cells)] if len({*numbers.values()}) == len(filled) else [*cells]))
    return columns, warnings


def _sorted(groups: Sequence[str], order: Sequence[str], donors: Sequence[str]) -> list[int]:
    """The samples' places, group by group. Prism pairs samples by their place, so donors are in one order in each."""
    of_group, of_donor = ({name: at for at, name in enumerate(names)} for names in (order, in_order(donors)))
    return sorted(range(len(groups)), key=lambda at: (is_blank(groups[at]), of_group[groups[at]], of_donor[donors[at]]))


def _side_by_side(samples: Sequence[tuple[str, str]], values: Mapping[str, Sequence[Any]]) -> Rows:
    """Prism's grouped table: a row per population, and equally many columns for each group of the sorted `samples`."""
    members: dict[str, list[int]] = {}
    for place, (group, _) in enumerate(samples):
        members.setdefault(group, []).append(place)
    width = max(map(len, members.values()))
    if width * len(members) >= _MOST_COLUMNS:
        return [["There are too many samples to set side by side."]]

    def spread(cells: Sequence[Any]) -> list[Any]:
        return [cells[own[at]] if at < len(own) else None for own in members.values() for at in range(width)]

    groups, names = zip(*samples, strict=True)
    return [[label, *spread(cells)] for label, cells in [("group", groups), ("sample", names), *values.items()]]


def _times(value: Any, factor: int) -> Any:
    return value if value is None or factor == 1 else value * factor


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _saved(sheets: Mapping[str, Iterable[Sequence[Any]]]) -> bytes:
    book, bold, content = Workbook(write_only=True), Font(bold=True), io.BytesIO()
    for title, (header, *rows) in sheets.items():
        sheet = book.create_sheet(title)
        sheet.freeze_panes = "B2"
        for place, column in enumerate(zip(header, *rows, strict=True), 1):
            longest = max(len(cell) if isinstance(cell, str) else 16 * isinstance(cell, datetime) for cell in column)
            sheet.column_dimensions[get_column_letter(place)].width = min(max(longest + 3, 10), 80)
        for row in (header, *rows):
            cells = [WriteOnlyCell(sheet, printable(each) or None if isinstance(each, str) else each) for each in row]
            for cell in cells:
                if isinstance(cell.value, str):
                    cell.data_type, cell.number_format = "s", "@" if len(cell.value) < 256 else "General"
                elif isinstance(cell.value, datetime):
                    cell.number_format = "yyyy-mm-dd hh:mm" if cell.value.hour or cell.value.minute else "yyyy-mm-dd"
                if row is header:
                    cell.font = bold
            sheet.append(cells)
    book.save(content)
    return content.getvalue()
