"""Testing a study's populations between groups."""

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

from cytoprop.errors import UsageError, some_of
from cytoprop.files import check_outputs
from cytoprop.formats.columns import find_column
from cytoprop.formats.tables import Table
from cytoprop.stats.comparison import GroupComparison, compare_groups
from cytoprop.stats.question import Question
from cytoprop.store.results import PopulationEstimate, SampleResult
from cytoprop.workflows.study_counts import read_study, study_of_table, with_medians, with_sheet

if TYPE_CHECKING:
    import pandas as pd

_OWN_COLUMNS = {"loss", *(each.name for each in (*fields(PopulationEstimate), *fields(SampleResult)))} - {"date"}


def compare_results(
    results: "Path | pd.DataFrame",
    question: Question,
    *,
    sheet: Path | None = None,
    medians: Path | None = None,
    corrected: bool = False,
    output: Path | None = None,
    report: Path | None = None,
) -> GroupComparison:
    """`output` and `report` are only checked here, before the work. Columns may be typed in any letter case."""
    if corrected and not medians:
        raise UsageError("--corrected is for medians. Add --medians FILE, or leave it out.")
    if medians and (question.net or question.of_parent):
        raise UsageError("--medians tests no frequency. Leave out --net and --of-parent.")
    if isinstance(results, Path):
        study = read_study(results)
    else:
        rows = results.astype("string").fillna("").to_numpy().tolist()
        study = study_of_table(Table([*map(str, results.columns)], rows, [*range(2, len(rows) + 2)]), "the table")
    if medians:
        column = "median_corrected" if corrected else "median"
        study, question = with_medians(study, medians, column), replace(question, medians=column)
    check_outputs([output], filter(None, [*study.files, sheet]), report=report)
    study = with_sheet(study, sheet) if sheet else study
    columns = list(dict.fromkeys(name for sample in study.samples for name in sample.covariates))
    by = _column("--by", question.by, columns)
    pair = None if question.pair is None else _column("--pair", question.pair, columns)
    adjust = tuple(_column("--adjust", name, columns) for name in question.adjust)
    if by in (pair, *adjust):
        raise UsageError(f"{by} is what is tested, so it cannot be --pair or --adjust too. Leave it out of those.")
    has_net = any(sample.net for sample in study.samples)
    if question.net and not has_net:
        raise UsageError("--net: the results have no net responses. Give --background to estimate or merge.")
    found = compare_groups(study.samples, study.parents, replace(question, by=by, pair=pair, adjust=adjust))
    unused = has_net and not (question.net or question.medians)
    notes = ("These tests are of the frequencies as counted. --net tests them less the background.",) * unused
    return replace(found, notes=found.notes + notes, warnings=study.warnings + found.warnings)


def _column(option: str, typed: str, columns: list[str]) -> str:
    if found := find_column(typed, columns):
        return found
    described = [name for name in columns if name not in _OWN_COLUMNS and not name.startswith("seconds_")]
    raise UsageError(
        f"{option} {typed!r}: the results have no such column with one value for each sample"
        f"{f', only {some_of(described)}' if described else ''}. Add it with --sheet, a table with a `sample` column."
    )
