"""`cytoprop merge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from cytoprop.cli.destination import Destination, Disjoint, Output, OutputFormat, Wide
from cytoprop.cli.messages import Narrator, announce_status, tally, warn
from cytoprop.cli.options import GatesOut, GroupBy, Medians, Quiet, Report
from cytoprop.files import write_each
from cytoprop.output.tables import check_measure, covariate_names
from cytoprop.settings import Outputs
from cytoprop.store.results import Status


def merge(
    folder: Annotated[Path, Argument(metavar="DIR", help="The --out-dir of estimate.")],
    output: Output = None,
    output_format: OutputFormat = None,
    wide: Wide = None,
    disjoint: Disjoint = False,
    report: Report = None,
    group_by: GroupBy = None,
    gates_out: GatesOut = None,
    medians: Medians = None,
    quiet: Quiet = False,
) -> None:
    """Join the results in an --out-dir, and name the targets that are missing or failed."""
    destination = Destination.choose(output, output_format, wide, disjoint)
    outputs = Outputs(report=report, group_by=group_by, medians=medians, gates_out=gates_out)

    from cytoprop.batch.merge import merge_folder
    from cytoprop.workflows.checks import check_run_files
    from cytoprop.workflows.outputs import grouping_column, write_outputs

    merged = merge_folder(folder, previews=bool(report), ignored=output)
    run = merged.run
    check_run_files([result.sample for result in run.results], outputs, output, merged.files)
    group_by = grouping_column(outputs, covariate_names(run))
    check_measure(wide, run)
    for warning in merged.warnings:
        warn(warning)
    for result in run.results:
        announce_status(result)
    write_each(lambda: write_outputs(run, outputs, group_by), lambda: destination.write_run(run))
    Narrator(quiet).say(tally(run.results))
    if any(result.status is Status.FAILED for result in run.results):
        raise Exit(1)
