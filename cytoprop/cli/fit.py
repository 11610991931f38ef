"""`cytoprop fit`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from cytoprop.cli.messages import Narrator, quoted, warn
from cytoprop.cli.options import GivenOptions, Labels, Quiet, Sources
from cytoprop.files import check_outputs
from cytoprop.settings import PanelSettings
from cytoprop.settings.parsing import parse_settings


def fit(
    *,
    source: Sources = None,
    labels: Labels,
    output: Annotated[
        Path,
        Option("--output", "-o", metavar="FILE", rich_help_panel="Results", help="The model, such as panel.cytoprop."),
    ],
    quiet: Quiet = False,
    options: GivenOptions,
) -> None:
    """Save all that is learnt from the gated samples, for estimate --model."""
    from cytoprop.workflows.fit import fit_or_load
    from cytoprop.workflows.sources import input_files

    check_outputs([], input_files(source or [], labels or [], parse_settings(PanelSettings, options)), model=output)
    analysis = fit_or_load(source or [], labels or [], None, options, previews=True)
    narrator = Narrator(quiet)
    for note in analysis.run.notes:
        narrator.say(note)
    for warning in analysis.run.warnings:
        warn(warning)
    analysis.save(output)
    narrator.say(f"Checksum {analysis.run.model_sha256}")
    narrator.say(f"Next: cytoprop estimate --model {quoted(output)} FOLDER -o results.csv")
