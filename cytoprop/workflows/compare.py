"""Testing a study's populations between groups."""

from dataclasses import replace
from pathlib import Path

from cytoprop.errors import UsageError, some_of
from cytoprop.formats.channels import name_key
from cytoprop.stats.comparison import GroupComparison, compare_groups
from cytoprop.stats.design import Question
from cytoprop.workflows.study_counts import CountedStudy, with_sheet

_OWN_COLUMNS = (
    "flags", "doubt", "unexplained", "dropped_events", "unstable_events", "loss", "reg", "iterations",
    "solver_iterations", "converged", "of_parent", "of_parent_low", "of_parent_high", "unmoved", "transport",
)  # fmt: skip


def compare_study(study: CountedStudy, question: Question, sheet: Path | None = None) -> GroupComparison:
    """The question's columns may be typed in any letter case."""
    study = with_sheet(study, sheet) if sheet else study
    columns = list(dict.fromkeys(name for sample in study.samples for name in sample.covariates))
    by = _column("--by", question.by, columns)
    pair = None if question.pair is None else _column("--pair", question.pair, columns)
    adjust = tuple(_column("--adjust", name, columns) for name in question.adjust)
    if by in (pair, *adjust):
        raise UsageError(f"{by} is what is tested, so it cannot be --pair or --adjust too. Leave it out of those.")
    found = compare_groups(study.samples, study.parents, replace(question, by=by, pair=pair, adjust=adjust))
    return replace(found, warnings=study.warnings + found.warnings)


def _column(option: str, typed: str, columns: list[str]) -> str:
    alike = [typed] if typed in columns else [name for name in columns if name_key(name) == name_key(typed)]
    if len(alike) == 1:
        return alike[0]
    described = [name for name in columns if name not in _OWN_COLUMNS and not name.startswith("seconds_")]
    raise UsageError(
        f"{option} {typed!r}: the results have no such column with one value for each sample"
        f"{f', only {some_of(described)}' if described else ''}. Add it with --sheet, a table with a `sample` column."
    )
