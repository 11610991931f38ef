"""`cytoprop cluster`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cytoprop.choices import positive_number
from cytoprop.cli.destination import Destination, Format, Output, OutputFormat
from cytoprop.cli.messages import Narrator, warn
from cytoprop.cli.options import Quiet, Report, Seed
from cytoprop.clustering.options import MAX_CLUSTERS, ClusterSettings
from cytoprop.files import check_outputs
from cytoprop.output.documents import json_text
from cytoprop.output.tables import csv_text
from cytoprop.settings import PanelSettings, Penalty

_METHOD = "Method"


def cluster(
    file: Annotated[Path, Argument(metavar="FILE", help="An FCS file or a table of events.")],
    output: Output = None,
    output_format: OutputFormat = None,
    labels_out: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV with each event's cluster, for estimate --labels.")
    ] = None,
    report: Report = None,
    clusters: Annotated[
        int | None,
        Option(
            min=1,
            max=MAX_CLUSTERS,
            metavar="K",
            help="How many clusters to make.",
            show_default="from the spectrum",
            rich_help_panel=_METHOD,
        ),
    ] = None,
    penalty: Annotated[
        Penalty, Option(case_sensitive=False, help="What smooths the transport plan.", rich_help_panel=_METHOD)
    ] = Penalty.QUADRATIC,
    epsilon: Annotated[
        str,
        Option(
            metavar="auto|theory|NUMBER",
            help="Weight of the penalty. A larger one spreads each event over more neighbours.",
            rich_help_panel=_METHOD,
        ),
    ] = "auto",
    mixture: Annotated[
        bool, Option("--mixture", help="Finish with Gaussian-mixture EM from the clusters.", rich_help_panel=_METHOD)
    ] = False,
    seed: Seed = 0,
    quiet: Quiet = False,
    *,
    panel: PanelSettings,
) -> None:
    """Find populations and their proportions in a sample that has no gates."""
    weight = positive_number("epsilon", epsilon, words=("auto", "theory"))
    settings = ClusterSettings(clusters, penalty, weight, mixture, seed)
    destination = Destination.choose(output, output_format)
    inputs = [path for path in (file, panel.compensation, panel.aliases) if isinstance(path, Path)]
    check_outputs([output, labels_out, report], inputs)

    from cytoprop.formats.opening import open_sample
    from cytoprop.output.clusters import cluster_table, print_clusters
    from cytoprop.output.event_labels import write_event_labels
    from cytoprop.workflows.cluster import cluster_sample

    clustered = cluster_sample(open_sample(file, panel.dataset), panel, settings, preview=bool(report))
    result, narrator = clustered.result, Narrator(quiet)
    for note in result.notes:
        narrator.say(note)
    for warning in result.warnings:
        warn(warning)
    narrator.say(f"{result.clusters} cluster{'s' * (result.clusters > 1)} in {result.events:,} events")

    if labels_out:
        write_event_labels(labels_out, [population.name for population in result.populations], [clustered.labels])
    if report:
        from cytoprop.output.report.cluster import write_report

        write_report(report, clustered)
    if destination.format is Format.TABLE:
        print_clusters(result)
    else:
        destination.write(json_text(result) if destination.format is Format.JSON else csv_text(*cluster_table(result)))
