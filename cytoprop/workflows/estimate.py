"""Estimating a study: its outputs are checked first, then its targets are run, then the outputs are written."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from cytoprop.batch.folder import Origin, ResultFolder, make_folder, recipe_of
from cytoprop.batch.run import Runner
from cytoprop.batch.shards import Shard
from cytoprop.batch.targets import Target, absolute, sharing_gates, target_files
from cytoprop.errors import InputError, UsageError
from cytoprop.files import check_outputs
from cytoprop.settings import Outputs
from cytoprop.workflows.fit import Analysis
from cytoprop.workflows.outputs import sheet_column
from cytoprop.workflows.target import estimate_target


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
    written = [folder.result_path(target.sample) for target in targets] if folder else []
    written += [path for target in targets for path in target_files(outputs, target.sample).values()]
    written += filter(None, [table, outputs.report, outputs.medians])
    # In a folder that this command is yet to make, only its own outputs can be in the way.
    unmade = {absolute(each) for each in _folders(outputs) if not each.exists()}
    inputs = [*inputs, *(target.path for target in targets)]
    check_outputs([path for path in written if absolute(path).parent not in unmade], inputs)
    for path, uses in Counter([*unmade, *map(absolute, written)]).items():
        if uses > 1:
            raise InputError(f"{path}: is also another output of this command. Choose another name.")
    if folder:
        folder.check_free(batch, targets)


def start(
    analysis: Analysis, targets: Sequence[Target], outputs: Outputs, shard: Shard | None = None, batch: str = ""
) -> Runner:
    """The first step that writes anything. The runner has this shard's targets."""
    for each in _folders(outputs):
        make_folder(each)
    folder = origin = None
    if outputs.out_dir:
        folder, origin = ResultFolder(outputs.out_dir), Origin(recipe_of(analysis.model.recipe, analysis.run), batch)
        folder.announce(origin, targets, analysis.run)
    own = (shard or Shard()).select([target.sample for target in targets])
    chosen = [target for target in targets if target.sample in own]
    return Runner(partial(estimate_target, analysis.model, outputs), analysis.run, chosen, outputs, folder, origin)


def _folders(outputs: Outputs) -> list[Path]:
    return [folder for folder in (outputs.out_dir, outputs.event_labels, outputs.fcs_out) if folder]
