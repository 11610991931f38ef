"""`cytoprop estimate`."""

import os
import shlex
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from cytoprop.batch.shards import Shard, parse_shard
from cytoprop.cli.destination import Destination, GroupBy, Output, OutputFormat, Wide, grouping_column
from cytoprop.cli.messages import Narrator, announce_status, tally, warn
from cytoprop.cli.options import Jobs, Quiet, Report
from cytoprop.errors import UsageError
from cytoprop.output.text import some_of
from cytoprop.results import SampleResult, Status
from cytoprop.runtime import cpus_given
from cytoprop.settings import ModelSettings, PanelSettings

if TYPE_CHECKING:
    from cytoprop.batch.run import Runner

_LABELS_HELP = (
    "The source's gates: a table with a row per event, a FlowJo .wsp, Gating-ML, a folder with an FCS file per "
    "population, or the name of a channel of the source."
)
_BATCHES = "Batches"


def estimate(
    targets: Annotated[
        list[Path] | None,
        Argument(metavar="TARGET", readable=False, help="Ungated FCS files, event tables, or folders of them."),
    ] = None,
    *,
    source: Annotated[
        list[Path], Option(metavar="FILE", readable=False, help="A gated sample. Repeat with --labels for several.")
    ],
    labels: Annotated[list[Path], Option(metavar="GATES", readable=False, help=_LABELS_HELP)],
    output: Output = None,
    output_format: OutputFormat = None,
    wide: Wide = None,
    report: Report = None,
    group_by: GroupBy = None,
    event_labels: Annotated[
        Path | None, Option(metavar="DIR", help="Write each event's population to DIR/SAMPLE.predicted.csv.")
    ] = None,
    quiet: Quiet = False,
    panel: PanelSettings,
    model: ModelSettings,
    sheet: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            rich_help_panel=_BATCHES,
            help="Table of targets with a `file` column, and optionally `sample`. Other columns are carried through.",
        ),
    ] = None,
    out_dir: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            rich_help_panel=_BATCHES,
            help="Keep a JSON file per target, to resume from and to join with merge.",
        ),
    ] = None,
    shard: Annotated[
        str | None,
        Option(
            metavar="I/N|auto|auto/N",
            rich_help_panel=_BATCHES,
            help="This task's share of the targets. auto asks Slurm, Grid Engine, LSF or PBS.",
        ),
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Estimate the proportion of each gated population in ungated samples."""
    if not targets and not sheet:
        raise UsageError("No targets. Name FCS files or folders, or give a --sheet.")
    destination = Destination.choose(output, output_format, wide)
    share = Shard() if shard is None else parse_shard(shard, os.environ)

    from cytoprop.batch.request import Request

    request = Request(source, labels, targets or [], sheet, panel, model, out_dir, event_labels)
    request.check_outputs([output, report])
    group_by = grouping_column(group_by, report, request.targets[0].covariates)
    narrator = Narrator(quiet)
    prepared = request.prepare(previews=bool(report or out_dir))
    destination.check_measure(prepared.run)
    for note in prepared.run.notes:
        narrator.say(note)
    for warning in prepared.run.warnings:
        warn(warning)

    runner = request.start(prepared, share)
    if shard:
        narrator.say(f"Shard {share.index}/{share.count}: {len(runner.targets)} of {len(request.targets)} targets")
    results = _collect(runner, jobs or cpus_given(), narrator, keep_previews=bool(report))
    run = replace(prepared.run, results=results)
    if output or output_format or wide or not out_dir:
        destination.write_run(run)
    if report:
        from cytoprop.output.report.estimate import write_report

        write_report(report, run, group_by)
    if any(result.status is Status.FAILED for result in results):
        raise Exit(1)
    if out_dir and (lacking := request.lacking()):
        narrator.say(f"{out_dir} lacks {len(lacking)} of the {len(request.targets)} targets so far; merge names them.")
    elif out_dir and not output:
        narrator.say(
            f"{out_dir} has a file for every target. Next: cytoprop merge {shlex.quote(str(out_dir))} -o results.csv"
        )


def _collect(runner: "Runner", jobs: int, narrator: Narrator, *, keep_previews: bool) -> tuple[SampleResult, ...]:
    """The results in the order of the targets. Faults are told as they happen, and notes once each at the end."""
    finished, reused = {}, 0
    with narrator.progress("Estimating", len(runner.targets)) as advance:
        for outcome in runner.run(jobs):
            result = outcome.result
            finished[result.sample] = result if keep_previews else replace(result, preview=None)
            reused += outcome.reused
            announce_status(result)
            if result.dropped_events:
                warn(f"{result.sample}: {result.dropped_events:,} events with missing or infinite values dropped")
            advance()
    results = tuple(finished[target.sample] for target in runner.targets)
    samples_by_note = defaultdict(list)
    for result in results:
        for note in result.notes:
            samples_by_note[note].append(result.sample)
    for note, samples in samples_by_note.items():
        narrator.say(f"{some_of(samples, 3)}: {note}")
    if len(results) > 1 or reused:
        narrator.say(tally(results) + (f" ({reused} reused from an earlier run)" if reused else ""))
    return results
