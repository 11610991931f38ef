"""`--gates-out`: each sample's own gates, kept with its result and written for FlowJo or as Gating-ML."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from cytoprop.batch.targets import absolute, file_stem
from cytoprop.errors import InputError, UsageError
from cytoprop.files import make_folder, remove_earlier
from cytoprop.formats.sample_gates import GatedFile, SampleGates
from cytoprop.gates.tree import GateTree
from cytoprop.methods.gated import GatedSource
from cytoprop.methods.model import Model
from cytoprop.panel.events import Events
from cytoprop.panel.gate_export import sample_gates
from cytoprop.store.results import Run, Status

DOUBTFUL_GROUP, SOURCE_GROUP = "To check", "Sources"
_NO_DRAWN_GATES = (
    "--gates-out needs a count within drawn gates: give a workspace or Gating-ML as --labels, and add --refine to a "
    "named --loss. For labels, use --fcs-out or --event-labels."
)


class StoredGates(msgspec.Struct, frozen=True):
    """`path` is absolute, so that FlowJo finds the file from wherever the workspace is written."""

    path: str
    gates: SampleGates


def stored_gates(model: Model, events: Events, tree: GateTree, counts: np.ndarray) -> dict[str, Any]:
    gates = sample_gates(tree, events, counts, model.panel.aliases)
    return {"path": str(absolute(events.sample.path)), "gates": msgspec.to_builtins(gates)}


def source_gates(model: Model, sources: Sequence[GatedSource]) -> dict[str, Any]:
    """The sources go into the workspace too, so that it alone can serve as `--labels` once a sample is corrected."""
    drawn = [(each, each.gating.drawing) for each in sources if each.events.sample.path.is_file()]
    return {"sources": [stored_gates(model, each.events, own.tree, each.gating.counts) for each, own in drawn if own]}


def names_workspace(path: Path) -> bool:
    """Otherwise `--gates-out` names a folder for Gating-ML."""
    return path.suffix.lower() == ".wsp"


def check_gates_out(model: Model, path: Path) -> None:
    if not (model.drawn and model.counts_in_drawn_gates):
        raise UsageError(_NO_DRAWN_GATES)
    if names_workspace(path):
        from cytoprop.formats.gate_files.workspace_writer import check_writable

        check_writable(path, model.drawn.drawing.tree)


def write_gates_out(path: Path, run: Run) -> None:
    from cytoprop.formats.gate_files.gatingml_writer import write_gatingml
    from cytoprop.formats.gate_files.workspace_writer import write_workspace

    if any(result.populations and not result.gates for result in run.results):
        raise UsageError(_NO_DRAWN_GATES)
    if not names_workspace(path):
        make_folder(path)
        for result in run.results:
            file = path / f"{file_stem(result.sample)}.xml"
            if result.gates:
                write_gatingml(file, _parsed(path, result.gates).gates)
            elif os.path.isfile(result.file):  # noqa: PTH113  (a drive that is away keeps its samples' gates)
                remove_earlier(file)
        return
    files = []
    for result in run.results:
        if result.gates:
            stored, groups = _parsed(path, result.gates), (DOUBTFUL_GROUP,) * (result.status is Status.CHECK)
            files.append(GatedFile(result.sample, Path(stored.path), stored.gates, groups))
    listed = {each.file for each in files}
    for source in (_parsed(path, each) for each in (run.gates or {}).get("sources", ())):
        if (file := Path(source.path)) not in listed:
            files.append(GatedFile(file.name, file, source.gates, (SOURCE_GROUP,)))
    write_workspace(path, files)


def _parsed(path: Path, stored: dict[str, Any]) -> StoredGates:
    try:
        return msgspec.convert(stored, StoredGates)
    except msgspec.ValidationError as fault:
        raise InputError(f"{path}: the results' gates are damaged. Estimate them again.") from fault
