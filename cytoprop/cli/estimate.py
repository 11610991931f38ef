"""`cytoprop estimate`."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from cytoprop.batch.shards import Shard, parse_shard
from cytoprop.choices import parse_settings
from cytoprop.cli.destination import Destination, Disjoint, Output, OutputFormat, Wide
from cytoprop.cli.messages import Narrator, announce_status, error, quoted, tally, warn
from cytoprop.cli.options import (
    GatesOut,
    GivenOptions,
    GroupBy,
    Jobs,
    Labels,
    Medians,
    ModelFile,
    Quiet,
    Report,
    Sheet,
    Sources,
    Targets,
)
from cytoprop.errors import OutputError, UsageError
from cytoprop.files import write_each
from cytoprop.output.text import some_of
from cytoprop.results import SampleResult, Status
from cytoprop.runtime import cpus_given
from cytoprop.settings import Outputs, PanelSettings

if TYPE_CHECKING:
    from cytoprop.batch.run import Outcome
    from cytoprop.batch.targets import Target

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
    share_gates: Annotated[
        str | None, _batch(metavar="COLUMN", help="Samples with one value in this sheet column get the same gates.")
    ] = None,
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
    outputs = Outputs(report, group_by, medians, gates_out, event_labels, gate_columns, fcs_out, out_dir, disjoint)
    share = None if shard is None else parse_shard(shard, os.environ)

    from cytoprop.batch.folder import ResultFolder, batch_name
    from cytoprop.batch.listing import recall
    from cytoprop.batch.parts import shard_claims
    from cytoprop.batch.targets import gather_targets
    from cytoprop.workflows import estimate as workflow
    from cytoprop.workflows.fit import fit_or_load
    from cytoprop.workflows.outputs import grouping_column, write_outputs
    from cytoprop.workflows.sources import input_files

    targets, batch = gather_targets(paths or [], sheet), batch_name(paths or [], sheet)
    if out_dir:
        targets = recall(ResultFolder(out_dir), batch, targets)
    inputs = input_files(source or [], labels or [], parse_settings(PanelSettings, options), sheet, model)
    workflow.check_files(targets, outputs, output, inputs, batch)
    group_by = grouping_column(outputs, targets[0].covariates)
    files, wants_table = workflow.run_files(outputs, output), bool(output or output_format or wide or not out_dir)
    if wants_table:
        destination.check_open()
    analysis = fit_or_load(source or [], labels or [], model, options, previews=bool(report or out_dir))
    analysis, targets = workflow.share_gates(analysis, targets, share_gates)
    analysis = replace(analysis, run=replace(analysis.run, sheet=str(sheet) if sheet else None))
    destination.check_measure(analysis.run)
    narrator = Narrator(quiet)
    for note in analysis.run.notes:
        narrator.say(note)
    for warning in analysis.run.warnings:
        warn(warning)
    for copy in workflow.keep_results(analysis, targets, outputs, output):
        warn(f"Some targets are out of reach, so the earlier results are kept in {copy}")

    with ExitStack() as claims:
        try:
            claims.enter_context(shard_claims(share or Shard(), batch, files))
        except OutputError:
            if not out_dir:
                raise
            warn(f"{some_of([*map(str, files)])}: left to another shard, whose part alone is there. Use merge for all.")
            outputs, wants_table = workflow.without_run_files(outputs), wants_table and not output
        runner = workflow.start(analysis, targets, outputs, share, batch)
        if share:
            narrator.say(f"Shard {share.index}/{share.count}: {len(runner.targets)} of {len(targets)} targets")
        outcomes = runner.run(jobs or cpus_given(), only_to_folder=not (wants_table or files))
        results, faults = _collect(runner.targets, outcomes, narrator, keep_previews=bool(report))
        run = replace(analysis.run, results=results)
        table = [partial(destination.write_run, run)] if wants_table else []
        write_each(partial(write_outputs, run, outputs, group_by), *table)
    if faults or any(result.status is Status.FAILED for result in results):
        raise Exit(1)
    if runner.folder and (lacking := runner.folder.lacking(targets)):
        narrator.say(f"{out_dir} lacks {len(lacking)} of the {len(targets)} targets so far; merge names them.")
    elif out_dir and not output:
        narrator.say(f"{out_dir} has a file for every target. Next: cytoprop merge {quoted(out_dir)} -o results.csv")


def _collect(
    targets: Sequence["Target"], outcomes: Iterable["Outcome"], narrator: Narrator, *, keep_previews: bool
) -> tuple[tuple[SampleResult, ...], int]:
    """The results in the order of the targets, and how many had faults. Notes are told once each, at the end."""
    finished, reused, faults = {}, 0, 0
    with narrator.progress("Estimating", len(targets)) as advance:
        for outcome in outcomes:
            result = outcome.result
            finished[result.sample] = result if keep_previews else replace(result, preview=None)
            reused += outcome.reused
            announce_status(result)
            if outcome.fault:
                faults += 1
                error(f"{result.sample}: {outcome.fault}")
            if result.dropped_events:
                warn(f"{result.sample}: {result.dropped_events:,} events with missing or infinite values dropped")
            advance()
    results = tuple(finished[target.sample] for target in targets)
    samples_by_note = defaultdict(list)
    for result in results:
        for note in result.notes:
            samples_by_note[note].append(result.sample)
    for note, samples in samples_by_note.items():
        narrator.say(f"{some_of(samples, 3)}: {note}")
    if len(results) > 1 or reused:
        narrator.say(tally(results) + (f" ({reused} reused from an earlier run)" if reused else ""))
    return results, faults
