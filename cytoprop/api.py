"""The Python entry points, for notebooks."""

import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cytoprop.batch.targets import Target
from cytoprop.errors import UsageError
from cytoprop.files import check_outputs
from cytoprop.formats.gating import NO_LABEL
from cytoprop.methods.partition import label_events, member_blocks
from cytoprop.output.tables import (
    Measure,
    Table,
    check_measure,
    check_wide,
    drift_table,
    long_table,
    medians_table,
    wide_table,
)
from cytoprop.runtime import one_thread
from cytoprop.settings import Assay, ModelSettings, Outputs, PanelSettings
from cytoprop.settings.parsing import parse_member, parse_settings, split_names, whole_number
from cytoprop.store.results import Run, SampleResult, Status
from cytoprop.workflows import fit as fitting
from cytoprop.workflows import suggest as suggesting
from cytoprop.workflows.estimate import Request, estimate_study
from cytoprop.workflows.in_memory import FilePath, gated_samples, named_targets
from cytoprop.workflows.output_checks import check_files
from cytoprop.workflows.outputs import grouping_column, write_outputs
from cytoprop.workflows.sources import input_files
from cytoprop.workflows.target import Estimator

_SETTINGS = {field.name for kind in (PanelSettings, ModelSettings) for field in fields(kind)}
_FILES = ("report", "medians", "drift", "gates_out", "event_labels", "fcs_out")
_OUTPUTS = (*_FILES, "group_by", "gate_columns", "disjoint")
_WHOLE_COLUMNS = ("count", "events", "dropped_events", "unstable_events", "iterations", "solver_iterations")
_FRACTION_COLUMNS = (
    "proportion", "low", "high", "of_parent", "of_parent_low", "of_parent_high", "unmoved", "transport",
    "unexplained", "reg", "median", "median_corrected", "net_of_parent", "net_low", "net_high", "per_ul", "gain",
)  # fmt: skip


@dataclass(frozen=True, repr=False)
class Results:
    """Gated targets, from which every output can be had."""

    _analysis: fitting.Analysis
    _assay: Assay
    _targets: dict[str, Target]

    def __repr__(self) -> str:
        return f"<cytoprop results of {len(self._targets)} samples: see .table, .medians, .wide() and .labels()>"

    @property
    def table(self) -> pd.DataFrame:
        """The CSV of `cytoprop estimate`: a row per sample and population."""
        return self._frame(long_table(self._run))

    @property
    def medians(self) -> pd.DataFrame:
        """The table of `--medians`."""
        return self._frame(medians_table(self._run))

    @property
    def drift(self) -> pd.DataFrame:
        """The table of `--drift`."""
        return self._frame(drift_table(self._run))

    def wide(self, measure: str = "count", *, disjoint: bool = False) -> pd.DataFrame:
        """A row per sample and a column per population, of any measure that `--wide` takes."""
        chosen = Measure(str(parse_member("wide", measure, Measure)))
        check_wide(chosen, disjoint)
        check_measure(chosen, self._run)
        header, rows = wide_table(self._run, chosen, disjoint)
        return pd.DataFrame(list(rows), columns=header)

    def members(self, sample: str) -> pd.DataFrame:
        """A row for each of the sample's events, and a Boolean column for each population."""
        return pd.DataFrame(self._members(sample).T, columns=[each.name for each in self._analysis.model.populations])

    def labels(self, sample: str) -> pd.Series:
        """Each event's deepest gate, as `--event-labels` writes it. Missing for an event that was left out."""
        names, codes = label_events(self._members(sample), self._analysis.model.populations)
        return (
            pd.Series([None if name == NO_LABEL else name for name in names], dtype="category")
            .take(codes)
            .reset_index(drop=True)
            .rename("population")
        )

    def write_report(self, path: FilePath, group_by: str | None = None) -> None:
        self._write(Outputs(report=Path(path), group_by=group_by))

    def write_gates(self, path: FilePath) -> None:
        """A FlowJo workspace if `path` ends in .wsp, and else a folder of Gating-ML."""
        self._write(Outputs(gates_out=Path(path)))

    @property
    def _run(self) -> Run:
        return self._analysis.run

    def _members(self, sample: str) -> np.ndarray:
        if sample not in self._targets:
            raise UsageError(f"There is no target named {sample!r}. See the table's `sample` column.")
        with one_thread():
            return np.hstack(
                list(member_blocks(Estimator(self._analysis.model, self._assay).gate(self._targets[sample])))
            )

    def _write(self, outputs: Outputs) -> None:
        targets = list(self._targets.values())
        check_files(targets, outputs, None, [])
        write_outputs(self._run, outputs, grouping_column(outputs, targets[0].covariates))

    def _frame(self, table: Table) -> pd.DataFrame:
        header, rows = table
        types = dict.fromkeys(_WHOLE_COLUMNS, "Int64") | dict.fromkeys(_FRACTION_COLUMNS, "float64")
        types = {
            column: kind
            for column, kind in (types | dict.fromkeys(("converged", "responder"), "boolean")).items()
            if column in header
        }
        frame, run = pd.DataFrame(list(rows), columns=header).astype(types), self._run
        notes = [*run.notes, *(f"{result.sample}: {note}" for result in run.results for note in result.notes)]
        frame.attrs = {"version": run.version, "settings": run.settings, "notes": notes, "model": run.model_sha256}
        frame.attrs["methods"] = run.methods_paragraph
        return frame


@dataclass(frozen=True, repr=False)
class FittedModel:
    """All that was learnt from the gated samples."""

    _analysis: fitting.Analysis
    _columns: Sequence[str] | None = None

    def __repr__(self) -> str:
        model = self._analysis.model
        return f"<cytoprop model: {len(model.populations)} populations on {len(model.panel.markers)} markers>"

    def save(self, path: FilePath) -> None:
        check_outputs([], [], model=Path(path))
        self._analysis.save(Path(path))

    def estimate(self, targets: Any = (), **options: Any) -> pd.DataFrame:
        """`cytoprop.estimate` with this model."""
        return estimate(targets=targets, model=self, **options)

    def gate(self, targets: Any = (), **options: Any) -> Results:
        """The same, keeping all that a report, the medians and each event's label need."""
        listed = named_targets(targets, _path("sheet", options), options.get("columns", self._columns))
        return _run(self, listed, options, keep=True)


def fit(source: Any = None, labels: Any = None, *, columns: Sequence[str] | None = None, **options: Any) -> FittedModel:
    """Learn from gated samples once. The arguments are those of `estimate`."""
    _refuse_unknown(options, ())
    return _fit(source, labels, columns, options, (), previews=True)


def load(path: FilePath) -> FittedModel:
    """A model that `cytoprop fit` or `FittedModel.save` wrote."""
    return FittedModel(fitting.load(Path(path)))


def estimate(
    source: Any = None,
    labels: Any = None,
    targets: Any = (),
    *,
    model: FittedModel | FilePath | None = None,
    wide: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Estimate the proportion of each gated population in ungated samples.

    Args:
        source: A gated sample: a path, or a DataFrame, AnnData or array with a row per event. A list gives several.
        labels: Its gates: whatever `--labels` takes, or a label for each event. A list if `source` is one.
            A workspace that cytoprop wrote needs no `source`.
        targets: A path, folder, DataFrame, AnnData or array; a list of them; or a dict of them by sample name.
        model: A fitted model or its file, in place of `source` and `labels`. The targets may then come first.
        wide: `count`, `proportion` or `of_parent`, for a row per sample.
        **options: `sheet`, `jobs`, `columns` (the marker names of plain arrays), and the other options of
            `cytoprop estimate`, such as `fixed_markers=["CD69"]`, `clean=False` or `report="report.html"`.

    Returns:
        The CSV of `cytoprop estimate`: a row per sample and population. `attrs["settings"]` holds what each `auto`
        became. A target that fails or needs a check has that `status`, and causes a warning.

    Raises:
        cytoprop.errors.CytopropError: For a fault in the sources, labels or options.
    """
    if model is not None and isinstance(targets, tuple) and not targets and source is not None:
        source, targets = None, source
    columns = options.get("columns", model._columns if isinstance(model, FittedModel) else None)
    listed = named_targets(targets, _path("sheet", options), columns)
    results = _run(_fit_or_load(source, labels, model, options, listed), listed, options, keep=False)
    disjoint = bool(options.get("disjoint"))
    return results.wide(wide or "count", disjoint=disjoint) if wide or disjoint else results.table


def suggest(
    targets: Any = (),
    n: int = 3,
    *,
    source: Any = None,
    labels: Any = None,
    model: FittedModel | FilePath | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The `n` samples to gate first or, given sources or a model, next. It takes `sheet` and the marker options."""
    _refuse_unknown(options, ("sheet", "columns"))
    listed = named_targets(targets, _path("sheet", options), options.get("columns"))
    fitted = None
    if any(given is not None for given in (source, labels, model)):
        fitted = fitting.with_options(_fit_or_load(source, labels, model, options, listed)._analysis, options).model
    found = suggesting.suggest(listed, whole_number("n", n), fitted, parse_settings(PanelSettings, options))
    for sample, reason in found.passed_over.items():
        warnings.warn(f"{sample} is passed over: {reason}", stacklevel=2)
    return pd.DataFrame(found.samples)


def compare(
    results: Results | pd.DataFrame | FilePath,
    by: str,
    *,
    pair: str | None = None,
    adjust: str | Sequence[str] | None = None,
    control: str | None = None,
    groups: str | Sequence[str] | None = None,
    of_parent: bool = False,
    ok_only: bool = False,
    sheet: FilePath | None = None,
    report: FilePath | None = None,
    only: str | Sequence[str] = (),
    under: str | Sequence[str] = (),
    net: bool = False,
    medians: FilePath | None = None,
    corrected: bool = False,
) -> pd.DataFrame:
    """Test each population between groups, with the options of `cytoprop compare`.

    `results` are those of `estimate`: its table, its file or folder, or `Results`.
    """
    from cytoprop.output.comparison import comparison_table
    from cytoprop.report.comparison import write_report
    from cytoprop.stats.question import Question
    from cytoprop.workflows.compare import compare_results

    results = results.table if isinstance(results, Results) else results
    table = results if isinstance(results, pd.DataFrame) else Path(results)
    files = {"sheet": sheet, "medians": medians, "report": report}
    sheet, medians, report = (_path(name, files) for name in files)
    only, under = (tuple([each] if isinstance(each, str) else each or ()) for each in (only, under))
    control = None if control is None else str(control)
    question = Question(
        by, pair, split_names(adjust), control, split_names(groups), of_parent, ok_only, only, under, net
    )
    comparison = compare_results(table, question, sheet=sheet, medians=medians, corrected=corrected, report=report)
    for message in comparison.warnings:
        warnings.warn(message, stacklevel=2)
    if report:
        write_report(report, comparison)
    header, rows = comparison_table(comparison)
    return pd.DataFrame(list(rows), columns=header)


def _fit_or_load(
    source: Any, labels: Any, model: FittedModel | FilePath | None, options: dict[str, Any], targets: Sequence[Target]
) -> FittedModel:
    if (labels is None) if model is None else (source is not None or labels is not None):
        raise UsageError("Pass a source and its labels, or a model, but not both.")
    if model is None:
        return _fit(source, labels, options.get("columns"), options, targets, previews=bool(options.get("report")))
    return model if isinstance(model, FittedModel) else load(model)


def _fit(
    source: Any,
    labels: Any,
    columns: Sequence[str] | None,
    options: dict[str, Any],
    targets: Sequence[Target],
    *,
    previews: bool,
) -> FittedModel:
    panel, settings = parse_settings(PanelSettings, options), parse_settings(ModelSettings, options)
    gated = gated_samples(source, labels, columns, panel.dataset, [each.path for each in targets], settings.own_gates)
    return FittedModel(fitting.fit_under(gated, options, previews=previews), columns)


def _run(model: FittedModel, targets: Sequence[Target], options: dict[str, Any], *, keep: bool) -> Results:
    _refuse_unknown(options, (*_OUTPUTS, "sheet", "columns", "jobs", *(field.name for field in fields(Assay))))
    sheet = _path("sheet", options)
    chosen: dict[str, Any] = {
        name: _path(name, options) if name in _FILES else value for name in _OUTPUTS if (value := options.get(name))
    }
    analysis = fitting.with_options(model._analysis, options)
    gated = [Path(name) for source in analysis.run.sources for name in (source.file, source.labels) if name]
    request = Request(
        targets=targets,
        outputs=Outputs(**chosen, keep_all=keep),
        inputs=input_files(gated, [], parse_settings(PanelSettings, options), sheet),
        jobs=whole_number("jobs", options.get("jobs", 1)),
        sheet=sheet,
        assay=parse_settings(Assay, options),
    )
    listener = _Warnings()
    study = estimate_study(request, lambda: analysis, listener)
    for message in listener:
        warnings.warn(message, stacklevel=3)
    return Results(study.analysis, study.assay, {target.sample: target for target in study.targets})


class _Warnings(list[str]):
    """A run's warnings and errors. Its notes are in the table's `attrs`."""

    def say(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        self.append(message)

    error = warn

    def status(self, result: SampleResult) -> None:
        if result.status is not Status.OK:
            self.append(f"{result.sample} ({result.status}): {'; '.join(result.flags)}")

    def progress(self, description: str, total: int) -> nullcontext[Callable[[], None]]:
        return nullcontext(lambda: None)


def _path(name: str, options: dict[str, Any]) -> Path | None:
    if not isinstance(value := options.get(name), str | os.PathLike | None):
        raise UsageError(f"`{name}` takes the path of a file or folder, not a {type(value).__name__}.")
    return Path(value) if value else None


def _refuse_unknown(options: dict[str, Any], also: Sequence[str]) -> None:
    known = _SETTINGS | {*also}
    if unknown := options.keys() - known:
        hint = "".join(f". Did you mean {name!r}?" for name in get_close_matches(min(unknown), known, 1))
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}{hint}")
