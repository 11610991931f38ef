"""The Python entry point, for notebooks."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cytoprop.batch.run import Runner
from cytoprop.batch.targets import Target, gather_targets
from cytoprop.choices import parse_settings, whole_number
from cytoprop.errors import InputError, UsageError
from cytoprop.formats.event_table import from_array
from cytoprop.formats.gating import from_sequence
from cytoprop.formats.opening import open_sample
from cytoprop.formats.sample import Sample
from cytoprop.output.tables import long_table
from cytoprop.results import Status
from cytoprop.settings import ModelSettings, PanelSettings
from cytoprop.sources.reading import read_gating
from cytoprop.workflows.fit import GatedSample, pair_up, prepare

FilePath = str | os.PathLike[str]
Events = FilePath | pd.DataFrame | np.ndarray
Labels = FilePath | ArrayLike

_WHOLE_COLUMNS = ("count", "events", "dropped_events", "iterations", "solver_iterations")
_FRACTION_COLUMNS = ("proportion", "low", "high", "of_parent", "transport", "unexplained", "reg")


def estimate(
    source: Events | Sequence[Events],
    labels: Labels | Sequence[Labels],
    targets: Events | Sequence[Events] | Mapping[str, Events] = (),
    *,
    sheet: FilePath | None = None,
    columns: Sequence[str] | None = None,
    jobs: int = 1,
    **options: Any,
) -> pd.DataFrame:
    """Estimate the proportion of each gated population in ungated samples.

    Args:
        source: A gated sample: a path, or a DataFrame or array with a row per event. A list gives several.
        labels: Its gates: whatever `--labels` takes, or a label for each event. A list if `source` is one.
        targets: A path, folder, DataFrame or array; a list of them; or a dict of them by sample name.
        sheet: A sample sheet of further targets.
        columns: The marker names of plain arrays. Without them, arrays are matched by position.
        jobs: Worker processes.
        **options: The marker and method options of `cytoprop estimate`, such as `per_class=500` or `refine=False`.

    Returns:
        The CSV of `cytoprop estimate`: a row per sample and population. `attrs["settings"]` holds what each `auto`
        became. A target that fails or needs a check has that `status`, and causes a warning.

    Raises:
        cytoprop.errors.CytopropError: For a fault in the sources, labels or options.
    """
    panel, model = (
        parse_settings(PanelSettings, {field.name: options.pop(field.name, None) for field in fields(PanelSettings)}),
        parse_settings(ModelSettings, {field.name: options.pop(field.name, None) for field in fields(ModelSettings)}),
    )
    if options:
        raise TypeError(f"estimate() got an unexpected keyword argument {next(iter(options))!r}")
    jobs = whole_number("jobs", jobs)
    listed = _targets(targets, sheet, columns)
    pairs = _pairs(source, labels)
    gated = [_gated(f"source {number}", *pair, columns, panel.dataset) for number, pair in enumerate(pairs, 1)]
    prepared = prepare(gated, panel, model)

    finished = {outcome.result.sample: outcome.result for outcome in Runner(prepared, listed).run(jobs)}
    run = replace(prepared.run, results=tuple(finished[target.sample] for target in listed))
    flagged = [result for result in run.results if result.status is not Status.OK]
    for message in [*run.warnings, *(f"{each.sample} ({each.status}): {'; '.join(each.flags)}" for each in flagged)]:
        warnings.warn(message, stacklevel=2)

    header, rows = long_table(run)
    types = dict.fromkeys(_WHOLE_COLUMNS, "Int64") | dict.fromkeys(_FRACTION_COLUMNS, "float64")
    table = pd.DataFrame(list(rows), columns=header).astype(types | {"converged": "boolean"})
    notes = [*run.notes, *(f"{result.sample}: {note}" for result in run.results for note in result.notes)]
    table.attrs = {"version": run.version, "settings": run.settings, "notes": notes}
    return table


def _pairs(source: Any, labels: Any) -> list[tuple[Events, Labels]]:
    if not isinstance(source, list | tuple):
        return [(source, labels)]
    return pair_up(source, labels if isinstance(labels, list | tuple) else [labels])


def _gated(name: str, events: Events, labels: Any, columns: Sequence[str] | None, dataset: int | None) -> GatedSample:
    if isinstance(events, pd.DataFrame):
        # Labels that are one of the columns must not also be a marker.
        if isinstance(labels, str) and labels in events.columns:
            labels = events[labels]
        if isinstance(labels, pd.Series) and labels.name in events.columns and labels.equals(events[labels.name]):
            events = events.drop(columns=[labels.name])
    sample = open_sample(Path(events), dataset) if _is_path(events) else _in_memory(name, events, columns)
    if _is_path(labels):
        return GatedSample(sample, read_gating(Path(labels), sample))
    if np.ndim(labels) != 1:
        raise UsageError(f"The labels of {name} must be a path, or one label for each event.")
    return GatedSample(sample, from_sequence(sample, labels))


def _targets(given: Any, sheet: FilePath | None, columns: Sequence[str] | None) -> list[Target]:
    def target(name: str, events: Any) -> Target:
        if _is_path(events):
            return Target(name, Path(events))
        sample = _in_memory(f"<{name}>", events, columns)
        return Target(name, sample.path, events=sample)

    if isinstance(given, Mapping):
        paths, named = [], [target(str(name), events) for name, events in given.items()]
    else:
        items = [given] if _is_path(given) or isinstance(given, pd.DataFrame | np.ndarray) else list(given)
        paths = [Path(item) for item in items if _is_path(item)]
        named = [target(f"target {number}", item) for number, item in enumerate(items, 1) if not _is_path(item)]
    targets = [*gather_targets(paths, Path(sheet) if sheet else None), *named]
    if not targets:
        raise UsageError("No targets. Pass paths or arrays, or a sheet.")
    if len({each.sample for each in targets}) < len(targets):
        raise UsageError("Two targets have the same name. Pass them as a dict, each under its own.")
    return targets


def _in_memory(name: str, events: Any, columns: Sequence[str] | None) -> Sample:
    if isinstance(events, pd.DataFrame):
        numeric = events.select_dtypes("number")
        return from_array(name, list(map(str, numeric.columns)), numeric.to_numpy(float, na_value=np.nan))
    values = np.asarray(events)
    if values.ndim != 2 or values.dtype.kind not in "fiu":
        raise InputError(f"{name}: must be a path, or numbers with a row per event and a column per marker.")
    positions = [f"marker {number}" for number in range(1, values.shape[1] + 1)]
    return from_array(name, positions if columns is None else list(columns), values)


def _is_path(value: object) -> TypeGuard[FilePath]:
    return isinstance(value, str | os.PathLike)
