"""Where a command's results go, and in what form."""

import os
import stat
import sys
from dataclasses import dataclass
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from cytoprop.cli.messages import discard, warn
from cytoprop.errors import OutputError, UsageError
from cytoprop.files import csv_start, rescue, write_output
from cytoprop.formats.columns import sheet_column
from cytoprop.output.documents import for_reading, json_text
from cytoprop.output.tables import (
    Measure,
    check_wide,
    covariate_names,
    csv_text,
    evaluation_table,
    long_table,
    wide_table,
)
from cytoprop.store.results import Evaluation, Run


class Format(StrEnum):
    CSV = "csv"
    JSON = "json"
    TABLE = "table"
    XLSX = "xlsx"


_output = partial(Option, rich_help_panel="Results")

Output = Annotated[
    Path | None,
    _output("--output", "-o", metavar="FILE", help="A .csv, .json or .xlsx file.", show_default="standard output"),
]
OutputFormat = Annotated[
    Format | None,
    _output(
        "--format",
        metavar="csv|json|table",
        case_sensitive=False,
        help="Of standard output.",
        show_default="table on a terminal, else csv",
    ),
]
Wide = Annotated[
    Measure | None,
    _output(
        metavar="MEASURE",
        case_sensitive=False,
        help="CSV with a row per sample and a column per population, of count, proportion, of_parent, "
        "net_of_parent or per_ul.",
    ),
]
Disjoint = Annotated[
    bool, _output("--disjoint", help='With --wide: populations that do not overlap, with "rest of X" for a parent.')
]


@dataclass(frozen=True)
class Destination:
    path: Path | None
    format: Format
    wide: Measure | None
    disjoint: bool

    @classmethod
    def choose(
        cls, path: Path | None, asked: Format | None, wide: Measure | None = None, disjoint: bool = False
    ) -> "Destination":
        if path is None:
            chosen = asked or (Format.TABLE if sys.stdout.isatty() and not wide else Format.CSV)
        elif (suffix := path.suffix.lower()) in (".csv", ".json", ".xlsx"):
            chosen = Format(suffix[1:])
        else:
            raise UsageError(f"--output must end in .csv, .json or .xlsx, not {path.name!r}.")
        if chosen is Format.XLSX and not path:
            raise UsageError("A workbook needs a name. Give -o FILE.xlsx in place of --format.")
        if asked not in (None, chosen):
            raise UsageError(f"--format {asked} contradicts --output {path}. Leave --format out.")
        if wide and chosen is not Format.CSV:
            raise UsageError("--wide writes CSV. Give an --output that ends in .csv, and no other --format.")
        check_wide(wide, disjoint)
        return cls(path, chosen, wide, disjoint)

    def check_open(self) -> None:
        if self.path is None and sys.__stdout__ is None:
            raise OutputError("Standard output is closed. Name a file for the results with -o.")

    def write_run(self, run: Run, group_by: str | None = None) -> None:
        if self.format is Format.TABLE:
            from cytoprop.output.terminal import print_run

            print_run(run)
        elif self.path and self.format is Format.XLSX:
            from cytoprop.output.workbook import run_workbook, sheet_cells

            for doubt in sheet_cells(run)[1]:
                warn(doubt)
            write_output(
                self.path, run_workbook(run, group_by and sheet_column("--group-by", group_by, covariate_names(run)))
            )
        elif self.format is Format.JSON:
            self.write(json_text(for_reading(run)))
        else:
            self.write(csv_text(*(wide_table(run, self.wide, self.disjoint) if self.wide else long_table(run))))

    def write_evaluation(self, evaluation: Evaluation) -> None:
        if self.format is Format.TABLE:
            from cytoprop.output.terminal import print_evaluation

            print_evaluation(evaluation)
        else:
            self.write(json_text(evaluation) if self.format is Format.JSON else csv_text(*evaluation_table(evaluation)))

    def write(self, text: str) -> None:
        if self.format is Format.XLSX:
            raise UsageError("Only estimate, merge and compare write .xlsx. Give an --output that ends in .csv.")
        start = csv_start(text) if self.format is Format.CSV else b""
        if self.path:
            write_output(self.path, start + text.encode())
            return
        try:
            # UTF-8 whatever the locale.
            sys.stdout.buffer.write((start if _output_is_new_file() else b"") + text.encode())
            sys.stdout.buffer.flush()
        except OSError as fault:
            discard(sys.stdout)
            if isinstance(fault, BrokenPipeError):
                raise
            kept = rescue(Path(f"results.{self.format}"), start + text.encode())
            raise OutputError(f"Standard output cannot be written ({fault.strerror}). {kept}") from fault


def _output_is_new_file() -> bool:
    """As after `> results.csv`, which may be opened in Excel, unlike a pipe or the middle of a file."""
    try:
        status = os.fstat(sys.stdout.fileno())
    except OSError:
        return False
    return stat.S_ISREG(status.st_mode) and not status.st_size
