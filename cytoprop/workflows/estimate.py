"""Estimating a study: its outputs are checked first, then its targets are run, then the outputs are written."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cytoprop.batch.folder import Origin, ResultFolder, recipe_of
from cytoprop.batch.listing import announce, check_free
from cytoprop.batch.parts import folder_keeps, keep_earlier
from cytoprop.batch.run import Runner
from cytoprop.batch.shards import Shard
from cytoprop.batch.targets import FILE_KINDS, Target, file_stem, sharing_gates, target_files
from cytoprop.errors import UsageError
from cytoprop.files import Output, check_outputs, make_folder
from cytoprop.output.event_labels import write_key
from cytoprop.output_kinds import Kind
from cytoprop.settings import Outputs
from cytoprop.workflows.fit import Analysis
from cytoprop.workflows.gates_out import check_gates_out
from cytoprop.workflows.outputs import sheet_column
from cytoprop.workflows.target import estimate_target

_KEY = "populations.csv"


def share_gates(analysis: Analysis, targets: list[Target], typed: str | None) -> tuple[Analysis, list[Target]]:
    """The targets with their groups by a sheet's column, and the analysis with that on record."""
    if typed is None:
        return analysis, targets
    column = sheet_column("--share-gates", typed, targets[0].covariates)
    settings, shared = analysis.run.settings, {"share_gates": column}
    run = replace(analysis.run, settings=settings | shared | {"requested": settings["requested"] | shared})
    return replace(analysis, run=run), sharing_gates(targets, column)


def check_files(
    targets: Sequence[Target], outputs: Outputs, table: Path | None, inputs: Sequence[Path], batch: str = ""
) -> None:
    """Refuse, before any work, outputs that cannot be written or would replace something. `batch` names the command."""
    if outputs.gate_columns and not outputs.event_labels:
        raise UsageError("--gate-columns changes the files of --event-labels. Add that, or leave it out.")
    folder = ResultFolder(outputs.out_dir) if outputs.out_dir else None
    written: list[Output] = [
        (folder.result_path(each.sample), Kind.STORED_RESULT) for each in targets if folder is not None
    ]
    for target in targets:
        written += [(path, FILE_KINDS[name]) for name, path in target_files(outputs, target.sample).items()]
    written += [(outputs.fcs_out and outputs.fcs_out / _KEY, Kind.FCS_KEY)]
    check_run_files(
        [target.sample for target in targets], outputs, table, [*inputs, *(each.path for each in targets)], written
    )
    if folder:
        check_free(folder, batch, targets)


def check_run_files(
    samples: Sequence[str], outputs: Outputs, table: Path | None, inputs: Sequence[Path], others: Sequence[Output] = ()
) -> None:
    """The same for the outputs that are made from a whole run, which `merge` writes too."""
    written = [*others, table, (outputs.report, Kind.REPORT), outputs.medians]
    folders = _folders(outputs)
    if outputs.gates_out and not _workspace(outputs):
        written += [(outputs.gates_out / f"{file_stem(sample)}.xml", Kind.GATES) for sample in samples]
        folders.append(outputs.gates_out)
    else:
        written.append((outputs.gates_out, Kind.GATES))
    check_outputs(written, inputs, folders)


def run_files(outputs: Outputs, table: Path | None) -> list[Path]:
    """The files that hold all the targets of a run."""
    return [path for path in (table, outputs.medians, outputs.report, _workspace(outputs)) if path]


def keep_results(analysis: Analysis, targets: Sequence[Target], outputs: Outputs, table: Path | None) -> list[Path]:
    """Keep the earlier results of targets that are out of reach. Gives the copies that this took."""
    recipe = recipe_of(analysis.model.recipe, analysis.run)
    if outputs.out_dir and folder_keeps(ResultFolder(outputs.out_dir), recipe, targets):
        return []
    return keep_earlier(targets, run_files(outputs, table))


def without_run_files(outputs: Outputs) -> Outputs:
    return replace(outputs, medians=None, report=None, gates_out=None if _workspace(outputs) else outputs.gates_out)


def start(
    analysis: Analysis, targets: Sequence[Target], outputs: Outputs, shard: Shard | None = None, batch: str = ""
) -> Runner:
    """The first step that writes anything. The runner has this shard's targets."""
    if outputs.gates_out:
        check_gates_out(analysis.model, outputs.gates_out)
    for each in _folders(outputs):
        make_folder(each)
    folder = origin = None
    if outputs.out_dir:
        folder, origin = ResultFolder(outputs.out_dir), Origin(recipe_of(analysis.model.recipe, analysis.run), batch)
        announce(folder, origin, targets, analysis.run)
    if outputs.fcs_out:
        write_key(outputs.fcs_out / _KEY, analysis.model.populations)
    own = (shard or Shard()).select([target.sample for target in targets])
    chosen = [target for target in targets if target.sample in own]
    return Runner(partial(estimate_target, analysis.model), analysis.run, chosen, outputs, folder, origin)


def _workspace(outputs: Outputs) -> Path | None:
    return outputs.gates_out if outputs.gates_out and outputs.gates_out.suffix.lower() == ".wsp" else None


def _folders(outputs: Outputs) -> list[Path]:
    return [folder for folder in (outputs.out_dir, outputs.event_labels, outputs.fcs_out) if folder]
