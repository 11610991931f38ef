"""The commands that repeat a run, and that open it for review."""

import os
import shlex
import subprocess
from collections.abc import Collection, Sequence
from dataclasses import fields

from cytoprop.settings import Assay, ModelSettings, PanelSettings
from cytoprop.settings.parsing import option_name, requested_settings
from cytoprop.store.results import Run

_WIDTH = 100
_ASSAY = [each.name for each in fields(Assay)]
# A model file holds all the other settings.
_BESIDE_A_MODEL = ("dataset", "fixed_markers", "clean", *_ASSAY)


def repeating_command(run: Run) -> str:
    """Every setting is spelled out, since a later release may have other defaults."""
    options = _BESIDE_A_MODEL if run.model_file else run.settings["requested"]
    return _command(["cytoprop", "estimate"], _sources(run), run, options)


def review_command(run: Run, targets: Sequence[str] | None = None) -> str:
    """With only the settings that were changed. A run of a workspace alone came from a review, which goes on.

    `targets` are as they were typed, if that is known.
    """
    usual, requested = requested_settings(PanelSettings(), ModelSettings()), run.settings["requested"]
    changed = [name for name, value in usual.items() if requested.get(name, value) != value]
    options = [*_ASSAY, *(name for name in changed if name in _BESIDE_A_MODEL or not run.model_file)]
    if run.named_sources == 0 and not run.model_file and not requested.get("own_gates"):
        return _command(["cytoprop", "review", run.sources[0].labels], [], run, options, targets)
    return _command(["cytoprop", "review", "study.wsp"], _sources(run), run, options, targets)


def _sources(run: Run) -> list[list[str]]:
    if run.model_file:
        return [["--model", run.model_file]]
    named = [["--source", source.file, "--labels", source.labels] for source in run.sources[: run.named_sources]]
    return named or [["--labels", run.sources[0].labels]]


def _command(
    start: list[str], sources: list[list[str]], run: Run, options: Collection[str], targets: Sequence[str] | None = None
) -> str:
    phrases = [start, *sources]
    for name, value in run.settings["requested"].items():
        if name not in options or value in (None, [], ()) or (name, value) == ("own_gates", False):
            continue
        if isinstance(value, bool):
            phrases.append([option_name(name if value else f"no_{name}")])
        elif name == "combine":
            phrases += [["--combine", gates] for gates in value]
        else:
            phrases.append([option_name(name), ",".join(value) if isinstance(value, list | tuple) else str(value)])
    if run.sheet:
        phrases.append(["--sheet", run.sheet])
    # A sheet's rows have its columns. A file that is named twice is estimated once.
    files = [result.file for result in run.results if not (run.sheet and result.covariates)]
    phrases += [[f"./{file}" if file.startswith("-") else file] for file in (files if targets is None else targets)]
    if os.sep != "/":
        return subprocess.list2cmdline(word for phrase in phrases for word in phrase)
    lines: list[str] = []
    for phrase in map(shlex.join, phrases):
        if lines and len(lines[-1]) + len(phrase) < _WIDTH:
            lines[-1] += f" {phrase}"
        else:
            lines.append(phrase)
    return " \\\n  ".join(lines)
