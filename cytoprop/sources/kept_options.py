"""The options that a workspace was reviewed under. Its proposed gates are the same only under those."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cytoprop.formats.sample_gates import GatedFile

OPTIONS = "options"  # Their key among a record's notes.


def kept_options(workspace: Path, files: Sequence[GatedFile]) -> dict[str, Any]:
    """As they were typed, but that files are found from the workspace's folder."""
    found = (file.record.notes.get(OPTIONS) for file in files)
    return {
        name: os.path.normpath(workspace.parent / str(value)) if names_file(name, value) else value
        for name, value in next((options for options in found if isinstance(options, dict)), {}).items()
    }


def names_file(option: str, value: object) -> bool:
    return option in ("sheet", "compensation", "aliases") and str(value).lower() not in ("auto", "none")
