"""Results as rows and columns, and those as CSV."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import astuple, fields
from enum import StrEnum
from itertools import chain
from operator import attrgetter
from typing import Any

from cytoprop.errors import InputError, UsageError
from cytoprop.output.text import spreadsheet_text
from cytoprop.store.results import Evaluation, Median, Run, SampleResult

Cell = str | float | int | bool | None
Table = tuple[list[str], Iterable[Sequence[Cell]]]


class Measure(StrEnum):
    COUNT = "count"
    PROPORTION = "proportion"
    OF_PARENT = "of_parent"
    NET_OF_PARENT = "net_of_parent"
    PER_UL = "per_ul"


_POPULATION_COLUMNS = (
    "proportion", "low", "high", "count", "parent", "of_parent", "of_parent_low", "of_parent_high", "unmoved",
    "transport", "doubt",
)  # fmt: skip
_ASSAY_COLUMNS = {"background": ("net_of_parent", "net_low", "net_high", "responder"), "absolute": ("per_ul",)}
_SAMPLE_COLUMNS = ("unexplained", "events", "dropped_events", "unstable_events", "file")
_SOLVER_COLUMNS = ("reg", "iterations", "solver_iterations", "converged")
_LONG_COLUMNS = (
    "population",
    *_POPULATION_COLUMNS,
    "status",
    "flags",
    *_SAMPLE_COLUMNS,
    "loss",
    *_SOLVER_COLUMNS,
    *(f"seconds_{stage}" for stage in ("read", "prepare", "solve", "total", "transport")),
)


def long_table(run: Run) -> Table:
    """A row per sample and population. A failed sample has one row, without a population."""
    covariates = covariate_names(run)
    later = [
        "gate_state",
        "rule",
        *(name for key in _ASSAY_COLUMNS if run.settings.get(key) for name in _ASSAY_COLUMNS[key]),
    ]
    last = ["spillover_rescaled", *["negative_for"] * bool(run.settings.get("controls"))]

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
                result.seconds_transport,
            ]
            own: list[Cell] = [bool(result.rescaled_spillover), "; ".join(result.negative_for)]
            for population in result.rows:
                figures, more = attrgetter(*_POPULATION_COLUMNS)(population), attrgetter(*later)(population)
                yield [*before, population.name, *figures, *after, *more, *own[: len(last)]]
            if not result.populations:
                yield [*before, None, *[None] * len(_POPULATION_COLUMNS), *after, *[None] * len(later + last)]

    columns = [*_LONG_COLUMNS, *later, *last]
    return ["sample", *_apart(covariates, columns, "sheet_"), *columns], rows()


def check_wide(measure: Measure | None, disjoint: bool) -> None:
    if disjoint and measure not in (Measure.COUNT, Measure.PROPORTION):
        raise UsageError("--disjoint needs --wide count or --wide proportion.")


def check_measure(measure: Measure | None, run: Run) -> None:
    for option, columns in _ASSAY_COLUMNS.items():
        if measure in columns and not run.settings.get(option):
            raise UsageError(f"--wide {measure} needs --{option}.")
    if measure is Measure.OF_PARENT and not any(gate.parent for gate in run.sources[0].populations):
        raise UsageError("--wide of_parent needs nested gates, and these labels are flat. Use --wide proportion.")


def wide_table(run: Run, measure: Measure, disjoint: bool = False) -> Table:
    """A row per sample and a column per population. A failed sample keeps its row, with the populations empty."""
    covariates = covariate_names(run)
    if disjoint:
        populations, cells = _disjoint_cells(run, measure)
    else:
        cells = [{each.name: getattr(each, measure) for each in result.rows} for result in run.results]
        populations = list(dict.fromkeys(chain((each.name for each in run.sources[0].populations), *cells)))
    headings = _apart(populations, ("sample", "status"), "population_")
    rows = (
        [result.sample, *map(result.covariates.get, covariates), result.status.value, *map(values.get, populations)]
        for result, values in zip(run.results, cells, strict=True)
    )
    return ["sample", *_apart(covariates, ("status", *headings), "sheet_"), "status", *headings], rows


def medians_table(run: Run) -> Table:
    covariates, columns = covariate_names(run), [field.name for field in fields(Median)]
    rows = (
        [result.sample, *map(result.covariates.get, covariates), *astuple(median)]
        for result in run.results
        for median in result.medians or ()
    )
    return ["sample", *_apart(covariates, columns, "sheet_"), *columns], rows


def drift_table(run: Run) -> Table:
    rows = ([result.sample, *astuple(gain), result.acquired] for result in run.results for gain in result.gains)
    return ["sample", "marker", "gain", "low", "high", "date"], rows


def evaluation_table(evaluation: Evaluation) -> Table:
    """A row per sample and population, with the population's agreement and the sample's figures beside it."""
    agreements = {agreement.name: agreement for agreement in evaluation.populations}
    compared = ("manual", "estimate", "low", "high", "covered", "f1", "unmoved", "unmoved_f1")
    limits, overall = ("bias", "lower_limit", "upper_limit"), ("error", "unmoved_error", "mean_f1")

    def rows() -> Iterator[list[Cell]]:
        for sample in evaluation.samples:
            after: list[Cell] = [*attrgetter(*overall)(sample), sample.status.value, "; ".join(sample.flags)]
            for each in sample.populations:
                figures = [*attrgetter(*compared)(each), *attrgetter(*limits)(agreements[each.name])]
                yield [sample.sample, each.name, *figures, *after, each.manual_events]
            if not sample.populations:
                yield [sample.sample, None, *[None] * len(compared + limits), *after, None]

    return ["sample", "population", *compared, *limits, *overall, "status", "flags", "manual_events"], rows()


def covariate_names(run: Run) -> list[str]:
    return list(dict.fromkeys(name for result in run.results for name in result.covariates))


def csv_text(header: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_csv_cell, header))
    writer.writerows(map(_csv_cell, row) for row in rows)
    return text.getvalue()


def _disjoint_cells(run: Run, measure: Measure) -> tuple[list[str], list[dict[str, Any]]]:
    """Overlaps have a column if any sample has an event in them."""
    parts = [_disjoint_counts(result) for result in run.results]
    names = list(dict.fromkeys(name for own in parts for name in own))
    cells: list[dict[str, Any]] = []
    for own in parts:
        counts = dict.fromkeys(names, 0) | own if own else {}
        total = sum(counts.values())
        cells.append(counts if measure is Measure.COUNT else {name: count / total for name, count in counts.items()})
    return names, cells


def _disjoint_counts(result: SampleResult) -> dict[str, int]:
    """Flat labels are disjoint as they are."""
    if result.disjoint:
        return result.disjoint
    counts = {population.name: population.count for population in result.populations}
    if any(population.parent for population in result.populations) or sum(counts.values()) != (result.events or 0):
        raise InputError("--disjoint: these results do not say how their gates overlap. Estimate them again.")
    return counts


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
