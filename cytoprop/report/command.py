"""The command that repeats a run."""

import shlex

from cytoprop.settings.parsing import option_name
from cytoprop.store.results import Run

_WIDTH = 100
# A model file holds all the other settings.
_BESIDE_A_MODEL = ("dataset", "fixed_markers", "clean", "share_gates")


def repeating_command(run: Run) -> str:
    """Every setting is spelled out, since a later release may have other defaults."""
    phrases, requested = [["cytoprop", "estimate"]], run.settings["requested"]
    if run.model_file:
        phrases.append(["--model", run.model_file])
        requested = {name: value for name, value in requested.items() if name in _BESIDE_A_MODEL}
    else:
        phrases += [["--source", source.file, "--labels", source.labels] for source in run.sources]
    for name, value in requested.items():
        if isinstance(value, bool):
            phrases.append([option_name(name if value else f"no_{name}")])
        elif value not in (None, [], ()):
            phrases.append([option_name(name), ",".join(value) if isinstance(value, list | tuple) else str(value)])
    if run.sheet:
        phrases.append(["--sheet", run.sheet])
    # A sheet's rows have its columns. A file that is named twice is estimated once.
    files = [result.file for result in run.results if not (run.sheet and result.covariates)]
    phrases += [[f"./{file}" if file.startswith("-") else file] for file in files]
    lines: list[str] = []
    for phrase in map(shlex.join, phrases):
        if lines and len(lines[-1]) + len(phrase) < _WIDTH:
            lines[-1] += f" {phrase}"
        else:
            lines.append(phrase)
    return " \\\n  ".join(lines)
