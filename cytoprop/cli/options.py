"""Options that several commands share."""

import functools
import inspect
import os
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, NewType

from typer import Argument, Option

from cytoprop.errors import DEBUG_VARIABLE
from cytoprop.settings import Assay, Loss, ModelSettings, Normalize, PanelSettings, Solver, Transform
from cytoprop.settings.parsing import parse_settings

GivenOptions = NewType("GivenOptions", dict[str, Any])

_source_option = functools.partial(Option, rich_help_panel="Gated samples", readable=False)
_output_option = functools.partial(Option, rich_help_panel="Other outputs")
_assay_option = functools.partial(Option, rich_help_panel="Assay")
_marker_option = functools.partial(Option, rich_help_panel="Markers")
_drift_option = functools.partial(Option, rich_help_panel="Drift and cleaning", case_sensitive=False)
_loss_option = functools.partial(Option, rich_help_panel="Transport losses", case_sensitive=False)

Quiet = Annotated[bool, Option("--quiet", "-q", help="Say only warnings and errors.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="Seed of every random draw.")]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", min=1, metavar="N", help="Worker processes.", show_default="the CPUs given")
]
Targets = Annotated[
    list[Path] | None,
    Argument(metavar="TARGET", readable=False, help="Ungated FCS files, event tables, or folders of them."),
]
Sheet = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        rich_help_panel="Batches",
        help="Table of targets with a `file` column, and optionally `sample`. Other columns are carried through.",
    ),
]
Sources = Annotated[list[Path] | None, _source_option(metavar="FILE", help="A gated sample. Repeat it for several.")]
Labels = Annotated[
    list[Path] | None,
    _source_option(
        metavar="GATES",
        help="The source's gates: a FlowJo .wsp, Gating-ML, a table with a row per event, a folder with an FCS file "
        "per population, or a channel of the source. Give one for each source, or one workspace for all. "
        "A workspace that cytoprop wrote needs no --source.",
    ),
]
ModelFile = Annotated[
    Path | None, _source_option(metavar="FILE", help="A model saved by fit, in place of --source and --labels.")
]
Report = Annotated[Path | None, _output_option(metavar="FILE", help="A self-contained HTML report.")]
GroupBy = Annotated[
    str | None, _output_option(metavar="COLUMN", help="Sheet column by which the report groups samples.")
]
Medians = Annotated[Path | None, _output_option(metavar="FILE", help="Each population's median of every marker.")]
GatesOut = Annotated[
    Path | None,
    _output_option(metavar="FILE|DIR", help="Each target's moved gates: a FlowJo .wsp, or a folder of Gating-ML."),
]

Drift = Annotated[Path | None, _output_option(metavar="FILE", help="Each detector's gain in each sample, as CSV.")]
ShareGates = Annotated[
    str | None, _assay_option(metavar="COLUMN", help="Samples with one value in this sheet column get the same gates.")
]
Controls = Annotated[
    str | None,
    _assay_option(metavar="COLUMN", help="Sheet column with the markers that each control tube is negative for."),
]
ControlTail = Annotated[
    str | None,
    _assay_option(
        metavar="FRACTION", help="Of a control's events, left positive.", show_default=str(Assay.control_tail)
    ),
]
Background = Annotated[
    str | None, _assay_option(metavar="COLUMN=VALUE", help="The tube to subtract from those that share its gates.")
]
Combine = Annotated[
    list[str] | None,
    _assay_option(metavar="A,B,C", help="Gates of one parent, to count in each combination. Repeat it for several."),
]
Absolute = Annotated[
    str | None, _assay_option(metavar="volume|GATE", help="Cells a microlitre, from the volume or a gate of beads.")
]

# None stands for an option that was not given, so the defaults are spelled out.
_SETTING_OPTIONS: dict[str, Any] = {
    "own_gates": _source_option(
        "--own-gates", help="Count each sample in its own gates of the workspace, and learn from them for the rest."
    ),
    "markers": _marker_option(metavar="NAMES", help="Comma-separated markers or channels.", show_default="auto"),
    "compensation": _marker_option(
        metavar="auto|none|FILE", help="Each file's own spillover matrix, none, or a matrix file.", show_default="auto"
    ),
    "transform": _marker_option(
        metavar="SCALE", case_sensitive=False, help=f"Of the values: {', '.join(Transform)}.", show_default="auto"
    ),
    "cofactor": _marker_option(metavar="NUMBER", help="Cofactor of asinh.", show_default="auto"),
    "aliases": _marker_option(metavar="FILE", help="Table of names that mean the same marker."),
    "dataset": _marker_option(metavar="N", help="Data set (from 1) of files that hold several."),
    "fixed_markers": _drift_option(metavar="NAMES|all", help="Correct no drift, and move no gate, along these."),
    "clean": _drift_option(help="Leave out unstable stretches of an acquisition.", show_default="clean"),
    "normalize": _drift_option(
        metavar="HOW",
        help="auto corrects drift; source only scales the markers; none does neither.",
        show_default="auto",
    ),
    "loss": _loss_option(
        metavar="LOSS",
        help=f"Make the proportion this loss's own estimate: {', '.join(Loss)}.",
        show_default="auto",
        autocompletion=lambda incomplete: [name for name in ("auto", *Loss) if name.startswith(incomplete)],
    ),
    "refine": _loss_option(
        help="Count within gates, although a loss is named.", show_default="on, unless a loss is named"
    ),
    "reg": _loss_option(
        metavar="auto|theory|X",
        help="Regularisation λ, in units of the cost: 2 parts two populations.",
        show_default="auto",
    ),
    "iterations": _loss_option(
        metavar="N|theory", help="Sinkhorn iterations of a truncated loss.", show_default=str(ModelSettings.iterations)
    ),
    "solver": _loss_option(metavar="SOLVER", help="fast, or descent: the published algorithm.", show_default="fast"),
    "steps": _loss_option(metavar="N", help="Steps of --solver descent.", show_default=str(ModelSettings.steps)),
    "step_size": _loss_option(metavar="NUMBER", help="Their size.", show_default=f"{ModelSettings.step_size:g}"),
    "per_class": _loss_option(
        metavar="auto|all|N", help="Events of each source population to transport.", show_default="auto"
    ),
    "target_events": _loss_option(
        metavar="auto|all|N",
        help="Events of a target to transport; auto is all, as weighted points.",
        show_default="auto",
    ),
    "seed": Option(metavar="N", help="Seed of every random draw.", show_default="0"),
}
_OPTION_TYPES: dict[str, Any] = {"transform": Transform, "normalize": Normalize, "solver": Solver}
_OPTION_TYPES |= dict.fromkeys(("refine", "clean", "own_gates"), bool)
_GROUPS: dict[Any, tuple[Any, ...]] = {
    PanelSettings: (PanelSettings,),
    ModelSettings: (ModelSettings,),
    GivenOptions: (PanelSettings, ModelSettings),
}


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command `--debug`, and an option per field in place of each parameter that is a group of settings.

    A parameter of type `GivenOptions` receives both groups' options as they were typed.
    """
    signature = inspect.signature(command, eval_str=True)
    groups = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if any(parameter.annotation is group for group in _GROUPS)
    }
    names = {field.name for group in groups.values() for kind in _GROUPS[group] for field in fields(kind)}
    added = {
        name: Annotated[_OPTION_TYPES.get(name, str) | None, option]
        for name, option in _SETTING_OPTIONS.items()
        if name in names
    }
    added["debug"] = Annotated[bool | None, Option("--debug", help="Print the traceback of any fault.")]
    parameters = [parameter for name, parameter in signature.parameters.items() if name not in groups] + [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in added.items()
    ]

    @functools.wraps(command)
    def run(**options: Any) -> None:
        given = {name: options.pop(name) for name in added}
        if given.pop("debug"):
            os.environ[DEBUG_VARIABLE] = "1"
        for name, group in groups.items():
            parsed = [parse_settings(kind, given) for kind in _GROUPS[group]]
            options[name] = given if group is GivenOptions else parsed[0]
        command(**options)

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
