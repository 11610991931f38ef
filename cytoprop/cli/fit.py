"""`cytoprop fit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cytoprop.cli.messages import Narrator, quoted, warn
from cytoprop.cli.options import Labels, Quiet, Sources
from cytoprop.files import check_outputs
from cytoprop.settings import ModelSettings, PanelSettings


def fit(
    *,
    source: Sources = None,
    labels: Labels,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", rich_help_panel="Results", help="The model, such as panel.cytoprop."),
    ],
    quiet: Quiet = False,
    panel: PanelSettings,
    settings: ModelSettings,
) -> None:
    """Save all that is learnt from the gated samples, for estimate --model."""
    from cytoprop.workflows import fit as fitting
    from cytoprop.workflows.sources import input_files, open_sources

    check_outputs([], input_files(source or [], labels or [], panel), model=output)
    gated = open_sources(source or [], labels or [], panel.dataset, own_gates=settings.own_gates)
    analysis = fitting.fit(gated, panel, settings)
    narrator = Narrator(quiet)
    for note in analysis.run.notes:
        narrator.say(note)
    for warning in analysis.run.warnings:
        warn(warning)
    analysis.save(output)
    narrator.say(f"Checksum {analysis.run.model_sha256}")
    narrator.say(f"Next: cytoprop estimate --model {quoted(output)} FOLDER -o results.csv")
