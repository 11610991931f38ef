"""The files that are made from a whole run, whether it was just estimated or merged from a folder."""

from collections.abc import Collection

from cytoprop.errors import InputError, UsageError
from cytoprop.files import write_text
from cytoprop.output.tables import csv_text, medians_table
from cytoprop.output.text import some_of
from cytoprop.results import Run
from cytoprop.settings import Outputs


def sheet_column(option: str, typed: str, columns: Collection[str]) -> str:
    """The column that an option names, as the sheet spells it."""
    alike = [typed] if typed in columns else [name for name in columns if name.casefold() == typed.casefold()]
    if len(alike) != 1:
        known = f"one of {some_of(list(columns))}" if columns else "a column of a --sheet"
        raise UsageError(f"{option} must be {known}, not {typed!r}.")
    return alike[0]


def grouping_column(outputs: Outputs, columns: Collection[str]) -> str | None:
    if outputs.group_by is None:
        return None
    if not outputs.report:
        raise UsageError("--group-by arranges the report. Add --report FILE, or leave it out.")
    return sheet_column("--group-by", outputs.group_by, columns)


def write_outputs(run: Run, outputs: Outputs, group_by: str | None) -> None:
    if outputs.medians:
        if any(result.populations and result.medians is None for result in run.results):
            raise InputError(f"{outputs.medians}: these results hold no medians. Estimate them again.")
        write_text(outputs.medians, csv_text(*medians_table(run)))
    if outputs.report:
        from cytoprop.output.report.estimate import write_report

        write_report(outputs.report, run, group_by)
