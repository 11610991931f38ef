"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cytoprop.choices import parse_settings
from cytoprop.settings import Loss, ModelSettings, Normalize, PanelSettings, Solver, Transform

Quiet = Annotated[bool, Option("--quiet", "-q", help="Say only warnings and errors.")]
Seed = Annotated[int, Option(min=0, metavar="N", help="Seed of every random draw.")]
Jobs = Annotated[
    int | None, Option("--jobs", "-j", min=1, metavar="N", help="Worker processes.", show_default="the CPUs given")
]
Report = Annotated[Path | None, Option(metavar="FILE", help="Also write a self-contained HTML report.")]

_marker_option = functools.partial(Option, rich_help_panel="Markers")
_method_option = functools.partial(Option, rich_help_panel="Method", case_sensitive=False)

_SETTING_OPTIONS: dict[str, Any] = {
    "markers": Annotated[
        str | None, _marker_option(metavar="NAMES", help="Comma-separated markers or channels.", show_default="auto")
    ],
    "compensation": Annotated[
        str, _marker_option(metavar="auto|none|FILE", help="Each file's own spillover matrix, none, or a matrix file.")
    ],
    "transform": Annotated[Transform, _marker_option(case_sensitive=False, help="Scale of the marker values.")],
    "cofactor": Annotated[
        float | None, _marker_option(metavar="NUMBER", help="Cofactor of asinh.", show_default="auto")
    ],
    "aliases": Annotated[Path | None, _marker_option(metavar="FILE", help="Table of names that mean the same marker.")],
    "dataset": Annotated[int | None, _marker_option(metavar="N", help="Data set (from 1) of files that hold several.")],
    "loss": Annotated[Loss, _method_option(metavar="LOSS", help=f"Transport loss to minimise: {', '.join(Loss)}.")],
    "reg": Annotated[
        str, _method_option(metavar="auto|theory|X", help="Regularisation λ, in squared units of the scaled markers.")
    ],
    "iterations": Annotated[str, _method_option(metavar="N|theory", help="Sinkhorn iterations of a truncated loss.")],
    "solver": Annotated[Solver, _method_option(help="descent is the published algorithm.")],
    "steps": Annotated[int, _method_option(metavar="N", help="Steps of --solver descent.")],
    "step_size": Annotated[float, _method_option(metavar="NUMBER", help="Step size of --solver descent.")],
    "per_class": Annotated[
        str, _method_option(metavar="auto|all|N", help="Events of each source population to transport.")
    ],
    "target_events": Annotated[str, _method_option(metavar="auto|all|N", help="Events of a target to transport.")],
    "normalize": Annotated[
        Normalize, _method_option(help="source scales by the source's spread; auto also corrects the target's drift.")
    ],
    "refine": Annotated[bool, _method_option(help="Count events along the gates' boundaries after the transport.")],
    "seed": Seed,
}


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command one option per field in place of each `PanelSettings` or `ModelSettings` parameter."""
    signature = inspect.signature(command, eval_str=True)
    groups = {
        name: parameter.annotation
        for name, parameter in signature.parameters.items()
        if parameter.annotation in (PanelSettings, ModelSettings)
    }
    parameters = [parameter for name, parameter in signature.parameters.items() if name not in groups] + [
        inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=_SETTING_OPTIONS[field.name]
        )
        for kind in groups.values()
        for field in fields(kind)
    ]

    @functools.wraps(command)
    def run(**options: Any) -> None:
        for name, kind in groups.items():
            options[name] = parse_settings(kind, {field.name: options.pop(field.name) for field in fields(kind)})
        command(**options)

    run.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
