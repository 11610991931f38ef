"""`cytoprop merge`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit

from cytoprop.cli.destination import Destination, Disjoint, Output, OutputFormat, Wide
from cytoprop.cli.messages import Narrator, announce_status, tally, warn
from cytoprop.cli.options import Absolute, Background, Combine, Drift, GatesOut, GroupBy, Medians, Quiet, Report
from cytoprop.files import write_each
from cytoprop.output.tables import check_measure, covariate_names
from cytoprop.settings import Assay, Outputs
from cytoprop.settings.parsing import parse_settings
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
    drift: Drift = None,
    background: Background = None,
    combine: Combine = None,
    absolute: Absolute = None,
    quiet: Quiet = False,
) -> None:
    """Join the results in an --out-dir, and name the targets that are missing or failed."""
    destination = Destination.choose(output, output_format, wide, disjoint)
    outputs = Outputs(report=report, group_by=group_by, medians=medians, drift=drift, gates_out=gates_out)

    from cytoprop.batch.merge import merge_folder
    from cytoprop.workflows.assay import with_derived
    from cytoprop.workflows.output_checks import check_run_files
    from cytoprop.workflows.outputs import grouping_column, write_outputs

    merged = merge_folder(folder, previews=bool(report), ignored=output)
    # An option that is not given is as estimate had it.
    given = {"background": background, "combine": combine, "absolute": absolute}
    asked = merged.run.settings.get("requested", {}) | {name: value for name, value in given.items() if value}
    run = with_derived(merged.run, parse_settings(Assay, asked))
    check_run_files([result.sample for result in run.results], outputs, output, merged.files)
    group_by = grouping_column(outputs, covariate_names(run), output)
    check_measure(wide, run)
    for warning in (*merged.warnings, *run.warnings[len(merged.run.warnings) :]):
        warn(warning)
    for result in run.results:
        announce_status(result)
    write_each(lambda: write_outputs(run, outputs, group_by), lambda: destination.write_run(run, group_by))
    Narrator(quiet).say(tally(run.results))
    if any(result.status is Status.FAILED for result in run.results):
        raise Exit(1)
