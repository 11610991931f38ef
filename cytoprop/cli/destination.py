"""Where a command's results go, and in what form."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from cytoprop.errors import InputError, UsageError
from cytoprop.files import write_text
from cytoprop.output.documents import json_text, without_previews
from cytoprop.output.tables import Measure, csv_text, evaluation_table, long_table, wide_table
from cytoprop.output.text import some_of
from cytoprop.results import Evaluation, Run


class Format(StrEnum):
    CSV = "csv"
    JSON = "json"
    TABLE = "table"


Output = Annotated[
    Path | None,
    Option("--output", "-o", metavar="FILE", help="A .csv or .json file.", show_default="standard output"),
]
OutputFormat = Annotated[
    Format | None,
    Option("--format", case_sensitive=False, help="Of standard output.", show_default="table on a terminal, else csv"),
]
Wide = Annotated[
    Measure | None,
    Option(
        metavar="MEASURE",
        case_sensitive=False,
        help="CSV with a row per sample and a column per population, of count, proportion or of_parent.",
    ),
]
GroupBy = Annotated[str | None, Option(metavar="COLUMN", help="Sheet column by which the report groups samples.")]


def grouping_column(typed: str | None, report: Path | None, columns: Collection[str]) -> str | None:
    """The column that `--group-by` names, as the sheet spells it."""
    if typed is None:
        return None
    if not report:
        raise UsageError("--group-by arranges the report. Add --report FILE, or leave it out.")
    alike = [typed] if typed in columns else [name for name in columns if name.casefold() == typed.casefold()]
    if len(alike) != 1:
        known = f"one of {some_of(list(columns))}" if columns else "a column of a --sheet"
        raise UsageError(f"--group-by must be {known}, not {typed!r}.")
    return alike[0]


@dataclass(frozen=True)
class Destination:
    path: Path | None
    format: Format
    wide: Measure | None

    @classmethod
    def choose(cls, path: Path | None, asked: Format | None, wide: Measure | None = None) -> "Destination":
        if path is None:
            chosen = asked or (Format.TABLE if sys.stdout.isatty() and not wide else Format.CSV)
        elif (suffix := path.suffix.lower()) in (".csv", ".json"):
            chosen = Format(suffix[1:])
        else:
            raise UsageError(f"--output must end in .csv or .json, not {path.name!r}.")
        if asked not in (None, chosen):
            raise UsageError(f"--format {asked} contradicts --output {path}. Leave --format out.")
        if wide and chosen is not Format.CSV:
            raise UsageError("--wide writes CSV. Give an --output that ends in .csv, and no other --format.")
        return cls(path, chosen, wide)

    def check_measure(self, run: Run) -> None:
        if self.wide is Measure.OF_PARENT and not any(gate.parent for gate in run.sources[0].populations):
            raise UsageError("--wide of_parent needs nested gates, and these labels are flat. Use --wide proportion.")

    def write_run(self, run: Run) -> None:
        if self.format is Format.TABLE:
            from cytoprop.output.terminal import print_run

            print_run(run)
        elif self.format is Format.JSON:
            self.write(json_text(without_previews(run)))
        else:
            self.write(csv_text(*(wide_table(run, self.wide) if self.wide else long_table(run))))

    def write_evaluation(self, evaluation: Evaluation) -> None:
        if self.format is Format.TABLE:
            from cytoprop.output.terminal import print_evaluation

            print_evaluation(evaluation)
        else:
            self.write(json_text(evaluation) if self.format is Format.JSON else csv_text(*evaluation_table(evaluation)))

    def write(self, text: str) -> None:
        if self.path:
            write_text(self.path, text)
            return
        try:
            # UTF-8 whatever the locale, so that a pipe gives the same bytes as a file.
            sys.stdout.buffer.write(text.encode())
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            raise
        except OSError as fault:
            raise InputError(f"Standard output cannot be written ({fault.strerror}). Check the free space.") from fault
