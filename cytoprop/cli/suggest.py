"""`cytoprop suggest`."""

from dataclasses import astuple
from typing import Annotated

from typer import Option

from cytoprop.cli.destination import Destination, Format, Output, OutputFormat
from cytoprop.cli.messages import Narrator, warn
from cytoprop.cli.options import GivenOptions, Jobs, Labels, ModelFile, Quiet, Sheet, Sources, Targets
from cytoprop.errors import UsageError
from cytoprop.files import check_outputs
from cytoprop.output.documents import json_text
from cytoprop.output.tables import csv_text
from cytoprop.runtime import cpus_given
from cytoprop.settings import PanelSettings
from cytoprop.settings.parsing import parse_settings


def suggest(
    paths: Targets = None,
    *,
    count: Annotated[
        int, Option("--count", "-n", min=1, max=100, metavar="N", rich_help_panel="Results", help="Samples to suggest.")
    ] = 3,
    source: Sources = None,
    labels: Labels = None,
    model: ModelFile = None,
    sheet: Sheet = None,
    output: Output = None,
    output_format: OutputFormat = None,
    jobs: Jobs = None,
    quiet: Quiet = False,
    options: GivenOptions,
) -> None:
    """Pick the samples to gate first or, given those gated so far, next."""
    if not paths and not sheet:
        raise UsageError("No targets. Name FCS files or folders, or give a --sheet.")
    destination, panel = Destination.choose(output, output_format), parse_settings(PanelSettings, options)

    from cytoprop.batch.targets import gather_targets
    from cytoprop.workflows import suggest as workflow
    from cytoprop.workflows.fit import fit_or_load
    from cytoprop.workflows.sources import input_files

    targets, narrator = gather_targets(paths or [], sheet), Narrator(quiet)
    inputs = input_files(source or [], labels or [], panel, sheet, model, *(target.path for target in targets))
    check_outputs([output], inputs)
    gated, files = None, [target.path for target in targets]
    if source or labels or model:
        gated = fit_or_load(source or [], labels or [], model, options, files, previews=False)
    with narrator.progress("Reading", len(targets)) as advance:
        found = workflow.suggest(targets, count, gated.model if gated else None, panel, jobs or cpus_given(), advance)
    for sample, reason in found.passed_over.items():
        warn(f"{sample} is passed over: {reason}")
    header, rows = ["sample", "file", "reason"], [astuple(each) for each in found.samples]
    if destination.format is Format.TABLE:
        from cytoprop.output.terminal import print_table

        print_table("Samples to gate, best first", ["Sample", "Why"], [row[::2] for row in rows], text_columns=2)
    else:
        destination.write(json_text(found) if destination.format is Format.JSON else csv_text(header, rows))
