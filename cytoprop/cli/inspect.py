"""`cytoprop inspect`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from cytoprop.cli.messages import warn
from cytoprop.settings import PanelSettings


class View(StrEnum):
    TABLE = "table"
    JSON = "json"


def inspect(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="An FCS file, a table of events or labels, a gate file or a model.")
    ],
    labels: Annotated[
        str | None, typer.Option(metavar="GATES", help="Gates to apply to FILE, as for estimate, to see their counts.")
    ] = None,
    view: Annotated[View, typer.Option("--format", case_sensitive=False, help="Of standard output.")] = View.TABLE,
    *,
    panel: PanelSettings,
) -> None:
    """Show what a file holds, and what estimate would do with it."""
    from cytoprop.output.documents import json_text
    from cytoprop.output.inspection import print_inspection
    from cytoprop.workflows.inspect import inspect_file

    contents = inspect_file(file, panel, labels)
    for warning in contents.get("warnings", ()):
        warn(warning)
    if view is View.JSON:
        sys.stdout.write(json_text({"file": str(file)} | contents))
    else:
        print_inspection(str(file), contents)
