"""Sources and targets as Python passes them: paths, tables, AnnData and arrays."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
import pandas as pd

from cytoprop.batch.targets import Target, gather_targets
from cytoprop.errors import InputError, UsageError
from cytoprop.formats.anndata import from_anndata, is_anndata
from cytoprop.formats.event_table import from_array
from cytoprop.formats.gating import from_sequence
from cytoprop.formats.opening import XML_SUFFIXES, open_sample
from cytoprop.formats.sample import Sample
from cytoprop.sources.reading import read_gating
from cytoprop.sources.stretches import without_blank_stretches
from cytoprop.workflows.sources import GatedSample, pair_up, with_workspaces

FilePath = str | os.PathLike[str]


def gated_samples(
    source: Any,
    labels: Any,
    columns: Sequence[str] | None,
    dataset: int | None,
    targets: Sequence[Path],
    own_gates: bool,
) -> list[GatedSample]:
    several = isinstance(labels, list | tuple) and (source is None or isinstance(source, list | tuple))
    listed = labels if several else [labels]
    pairs = pair_up(source, listed) if isinstance(source, list | tuple) else [(source, labels)] * (source is not None)
    named = [_gated(f"source {number}", *pair, columns, dataset) for number, pair in enumerate(pairs, 1)]
    paths = dict.fromkeys(Path(each) for each in listed if _is_path(each))
    gate_files = [path for path in paths if path.suffix.lower() in XML_SUFFIXES and path.is_file()]
    if not (named or gate_files):
        raise UsageError("Pass a source with its labels, or as `labels` a workspace that cytoprop wrote.")
    return with_workspaces(named, gate_files, dataset, targets, own_gates)


def _gated(name: str, events: Any, labels: Any, columns: Sequence[str] | None, dataset: int | None) -> GatedSample:
    if isinstance(events, pd.DataFrame):
        # Labels that are one of the columns must not also be a marker.
        if isinstance(labels, str) and labels in events.columns:
            labels = events[labels]
        if isinstance(labels, pd.Series) and labels.name in events.columns and labels.equals(events[labels.name]):
            events = events.drop(columns=[labels.name])
    elif is_anndata(events) and isinstance(labels, str) and labels in events.obs.columns:
        labels = events.obs[labels]
    if _is_path(events) and _is_path(labels):
        return GatedSample.open(Path(events), Path(labels), dataset)
    sample = open_sample(Path(events), dataset) if _is_path(events) else _in_memory(name, events, columns)
    if _is_path(labels):
        return GatedSample(sample, read_gating(Path(labels), sample))
    if np.ndim(labels) != 1:
        raise UsageError(f"The labels of {name} must be a path, or one label for each event.")
    return GatedSample(sample, without_blank_stretches(from_sequence(sample, labels), sample))


def named_targets(given: Any, sheet: FilePath | None, columns: Sequence[str] | None) -> list[Target]:
    def target(name: str, events: Any) -> Target:
        if _is_path(events):
            return Target(name, Path(events))
        sample = _in_memory(f"<{name}>", events, columns)
        return Target(name, sample.path, events=sample)

    if isinstance(given, Mapping):
        paths, named = [], [target(str(name), events) for name, events in given.items()]
    else:
        single = _is_path(given) or is_anndata(given) or isinstance(given, pd.DataFrame | np.ndarray)
        items = [given] if single else list(given)
        paths = [Path(item) for item in items if _is_path(item)]
        named = [target(f"target {number}", item) for number, item in enumerate(items, 1) if not _is_path(item)]
    targets = [*gather_targets(paths, Path(sheet) if sheet else None), *named]
    if not targets:
        raise UsageError("No targets. Pass paths or arrays, or a sheet.")
    if len({each.sample for each in targets}) < len(targets):
        raise UsageError("Two targets have the same name. Pass them as a dict, each under its own.")
    return targets


def _in_memory(name: str, events: Any, columns: Sequence[str] | None) -> Sample:
    if is_anndata(events):
        return from_anndata(name, events)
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
