"""`cytoprop estimate`."""

import os
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from cytoprop.batch.shards import parse_shard
from cytoprop.cli.destination import Destination, Disjoint, Output, OutputFormat, Wide
from cytoprop.cli.messages import Narrator, quoted, tally
from cytoprop.cli.options import (
    Absolute,
    Background,
    Combine,
    Controls,
    ControlTail,
    Drift,
    GatesOut,
    GivenOptions,
    GroupBy,
    Jobs,
    Labels,
    Medians,
    ModelFile,
    Quiet,
    Report,
    ShareGates,
    Sheet,
    Sources,
    Targets,
)
from cytoprop.errors import UsageError
from cytoprop.runtime import cpus_given
from cytoprop.settings import Assay, Outputs, PanelSettings
from cytoprop.settings.parsing import parse_settings

_output = partial(Option, rich_help_panel="Other outputs")
_batch = partial(Option, rich_help_panel="Batches")


def estimate(
    paths: Targets = None,
    *,
    source: Sources = None,
    labels: Labels = None,
    model: ModelFile = None,
    output: Output = None,
    output_format: OutputFormat = None,
    wide: Wide = None,
    disjoint: Disjoint = False,
    report: Report = None,
    group_by: GroupBy = None,
    gates_out: GatesOut = None,
    medians: Medians = None,
    drift: Drift = None,
    event_labels: Annotated[
        Path | None, _output(metavar="DIR", help="Each event's population, in DIR/SAMPLE.predicted.csv.")
    ] = None,
    gate_columns: Annotated[
        bool, _output("--gate-columns", help="Give --event-labels a column of 0 and 1 for each gate.")
    ] = False,
    fcs_out: Annotated[
        Path | None, _output(metavar="DIR", help="A copy of each target with a population channel.")
    ] = None,
    sheet: Sheet = None,
    share_gates: ShareGates = None,
    controls: Controls = None,
    control_tail: ControlTail = None,
    background: Background = None,
    combine: Combine = None,
    absolute: Absolute = None,
    out_dir: Annotated[
        Path | None, _batch(metavar="DIR", help="Keep a JSON file per target, to resume from and to join with merge.")
    ] = None,
    shard: Annotated[
        str | None,
        _batch(metavar="I/N|auto", help="This task's share of the targets. auto, or auto/N, asks the scheduler."),
    ] = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
    options: GivenOptions,
) -> None:
    """Estimate the proportion of each gated population in ungated samples."""
    if not paths and not sheet:
        raise UsageError("No targets. Name FCS files or folders, or give a --sheet.")
    destination = Destination.choose(output, output_format, wide, disjoint)
    outputs = Outputs(
        report=report,
        group_by=group_by,
        medians=medians,
        drift=drift,
        gates_out=gates_out,
        event_labels=event_labels,
        gate_columns=gate_columns,
        fcs_out=fcs_out,
        out_dir=out_dir,
        disjoint=disjoint,
    )
    assay = parse_settings(Assay, locals())
    share = None if shard is None else parse_shard(shard, os.environ)

    wants_table = bool(output or output_format or wide or not out_dir)
    if wants_table:
        destination.check_open()

    from cytoprop.batch.folder import ResultFolder, batch_name
    from cytoprop.batch.targets import gather_targets
    from cytoprop.workflows.estimate import Request, estimate_study
    from cytoprop.workflows.fit import fit_or_load
    from cytoprop.workflows.sources import input_files

    request = Request(
        targets=gather_targets(paths or [], sheet),
        outputs=outputs,
        inputs=input_files(source or [], labels or [], parse_settings(PanelSettings, options), sheet, model),
        jobs=jobs or cpus_given(),
        sheet=sheet,
        assay=assay,
        measure=wide,
        shard=share,
        batch=batch_name(paths or [], sheet),
        table=output,
        write_table=partial(destination.write_run, group_by=group_by) if wants_table else None,
    )
    files = [target.path for target in request.targets]
    analyse = partial(fit_or_load, source or [], labels or [], model, options, files, previews=bool(report or out_dir))
    narrator = Narrator(quiet)
    study = estimate_study(request, analyse, narrator)
    if len(results := study.analysis.run.results) > 1 or study.reused:
        narrator.say(tally(results) + (f" ({study.reused} reused from an earlier run)" if study.reused else ""))
    if study.failed:
        raise Exit(1)
    if out_dir and (lacking := ResultFolder(out_dir).lacking(study.targets)):
        narrator.say(f"{out_dir} lacks {len(lacking)} of the {len(study.targets)} targets so far; merge names them.")
    elif out_dir and not output:
        narrator.say(f"{out_dir} has a file for every target. Next: cytoprop merge {quoted(out_dir)} -o results.csv")
    elif not (out_dir or shard) and study.analysis.model.counts_in_drawn_gates:
        from cytoprop.report.command import review_command

        command = review_command(study.analysis.run, [*map(str, paths or ())])
        narrator.say(f"Next, look at the gates and correct any that are wrong:\n  {command}")
    elif not (out_dir or shard or report):
        narrator.say("Next, see each sample's populations: add --report report.html")
