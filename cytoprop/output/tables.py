"""Results as rows and columns, and those as CSV."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import astuple
from enum import StrEnum

from cytoprop.output.text import spreadsheet_text
from cytoprop.results import Evaluation, Run

Cell = str | float | int | bool | None
Table = tuple[list[str], Iterable[Sequence[Cell]]]


class Measure(StrEnum):
    COUNT = "count"
    PROPORTION = "proportion"
    OF_PARENT = "of_parent"


_POPULATION_COLUMNS = ("proportion", "low", "high", "count", "parent", "of_parent", "transport")
_SAMPLE_COLUMNS = ("unexplained", "events", "dropped_events", "file")
_SOLVER_COLUMNS = ("reg", "iterations", "solver_iterations", "converged")
_LONG_COLUMNS = (
    "population",
    *_POPULATION_COLUMNS,
    "status",
    "flags",
    *_SAMPLE_COLUMNS,
    "loss",
    *_SOLVER_COLUMNS,
    *(f"seconds_{stage}" for stage in ("read", "prepare", "solve", "total")),
)


def long_table(run: Run) -> Table:
    """A row per sample and population. A failed sample has one row, without a population."""
    covariates = covariate_names(run)

    def rows() -> Iterator[list[Cell]]:
        for result in run.results:
            before = [result.sample, *map(result.covariates.get, covariates)]
            after = [
                result.status.value,
                "; ".join(result.flags),
                *(getattr(result, column) for column in _SAMPLE_COLUMNS),
                run.settings.get("loss"),
                *(getattr(result, column) for column in _SOLVER_COLUMNS),
                *astuple(result.timings),
            ]
            for population in result.populations:
                yield [*before, population.name, *(getattr(population, name) for name in _POPULATION_COLUMNS), *after]
            if not result.populations:
                yield [*before, None, *[None] * len(_POPULATION_COLUMNS), *after]

    return ["sample", *_apart(covariates, _LONG_COLUMNS, "sheet_"), *_LONG_COLUMNS], rows()


def wide_table(run: Run, measure: Measure) -> Table:
    """A row per sample and a column per population. A failed sample keeps its row, with the populations empty."""
    covariates = covariate_names(run)
    populations = [population.name for population in run.sources[0].populations]
    headings = _apart(populations, ("sample", "status"), "population_")

    def rows() -> Iterator[list[Cell]]:
        for result in run.results:
            values = {population.name: getattr(population, measure) for population in result.populations}
            yield [
                result.sample,
                *map(result.covariates.get, covariates),
                result.status.value,
                *map(values.get, populations),
            ]

    return ["sample", *_apart(covariates, ("status", *headings), "sheet_"), "status", *headings], rows()


def evaluation_table(evaluation: Evaluation) -> Table:
    """A row per sample and population, with the sample's error and the population's agreement beside it."""
    agreements = {agreement.name: agreement for agreement in evaluation.populations}

    def rows() -> Iterator[list[Cell]]:
        for sample in evaluation.samples:
            after: list[Cell] = [sample.error, sample.status.value, "; ".join(sample.flags)]
            for comparison in sample.populations:
                agreement = agreements[comparison.name]
                limits = agreement.bias, agreement.lower_limit, agreement.upper_limit
                yield [sample.sample, *astuple(comparison), comparison.covered, *limits, *after]
            if not sample.populations:
                yield [sample.sample, *[None] * 9, *after]

    compared = ["population", "manual", "estimate", "low", "high", "covered"]
    return ["sample", *compared, "bias", "lower_limit", "upper_limit", "error", "status", "flags"], rows()


def covariate_names(run: Run) -> list[str]:
    return list(dict.fromkeys(name for result in run.results for name in result.covariates))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_csv_cell, header))
    writer.writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def _csv_cell(value: Cell) -> str:
    match value:
        case None:
            return ""
        case bool():
            return str(value).lower()
        case float():
            return f"{value:.10g}"
        case str():
            return spreadsheet_text(value)
    return str(value)


def _apart(names: Sequence[str], taken: Collection[str], prefix: str) -> list[str]:
    """`names` as headings, prefixed where another column has the name: a sheet may well have its own `status`."""
    headings: list[str] = []
    for name in names:
        heading = name
        while heading in taken or heading in headings or (heading != name and heading in names):
            heading = prefix + heading
        headings.append(heading)
    return headings
