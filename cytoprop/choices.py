"""Settings from what a user typed or passed, checked alike for the command line and for Python."""

import math
from collections.abc import Callable, Iterable, Mapping
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from cytoprop.errors import UsageError
from cytoprop.settings import Loss, ModelSettings, Normalize, PanelSettings, Solver, Transform

Settings = TypeVar("Settings", PanelSettings, ModelSettings)

# The transport kernels are in single precision, which holds nothing useful beyond these.
_SMALLEST_NUMBER, _LARGEST_NUMBER = 1e-12, 1e12


def parse_settings(kind: type[Settings], choices: Mapping[str, Any]) -> Settings:
    """`choices` maps field names to text or Python values. `None` keeps the default."""
    return kind(**{name: _PARSERS[name](name, value) for name, value in choices.items() if value is not None})


def ignored_options(settings: ModelSettings) -> list[str]:
    """A warning for each option that was changed from its default, but that the others leave without effect."""
    truncated = settings.loss in (Loss.TRUNCATED, Loss.TRUNCATED_DIVERGENCE)
    idle = [("reg", "--loss exact")] * (settings.loss is Loss.EXACT)
    idle += [("iterations", f"--loss {settings.loss}")] * (not truncated)
    idle += [("steps", "--solver fast"), ("step_size", "--solver fast")] * (settings.solver is Solver.FAST)
    return [
        f"{option_name(name)} has no effect with {cause}"
        for name, cause in idle
        if getattr(settings, name) != getattr(ModelSettings(), name)
    ]


def option_name(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def positive_number(option: str, value: object, words: tuple[str, ...] = ()) -> Any:
    """A number above zero, or one of `words`."""
    if _word(value) in words:
        return _word(value)
    number = _number(value)
    if not _SMALLEST_NUMBER <= number <= _LARGEST_NUMBER:
        raise _refusal(option, value, [*words, f"a positive number from {_SMALLEST_NUMBER:g} to {_LARGEST_NUMBER:g}"])
    return number


def whole_number(option: str, value: object, words: tuple[str, ...] = (), least: int = 1) -> Any:
    """A whole number of at least `least`, or one of `words`."""
    if _word(value) in words:
        return _word(value)
    number = _number(value)
    if not (number.is_integer() and least <= number <= _LARGEST_NUMBER):
        raise _refusal(option, value, [*words, f"a whole number from {least} to {_LARGEST_NUMBER:g}"])
    return int(number)


def _member(option: str, value: object, kind: type[StrEnum]) -> StrEnum:
    try:
        return kind(_word(value))
    except ValueError:
        raise _refusal(option, value, list(kind)) from None


def _switch(option: str, value: object) -> bool:
    if value not in (True, False):
        raise _refusal(option, value, ["True", "False"])
    return bool(value)


def _markers(option: str, value: str | Iterable[str]) -> tuple[str, ...] | None:
    if _word(value) == "auto":
        return None
    names = tuple(filter(None, (str(name).strip() for name in (value.split(",") if isinstance(value, str) else value))))
    if not names or len(set(names)) < len(names):
        raise _refusal(option, value, ["auto", "comma-separated names, each given once"])
    return names


def _compensation(option: str, value: str | Path) -> str | Path:
    return _word(value) if _word(value) in ("auto", "none") else Path(value)


def _word(value: object) -> str:
    return value.strip().lower() if isinstance(value, str) else ""


def _number(value: object) -> float:
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def _refusal(option: str, value: object, allowed: list[str]) -> UsageError:
    listed = " or ".join(filter(None, [", ".join(allowed[:-1]), allowed[-1]]))
    return UsageError(f"{option_name(option)} must be {listed}, not {value!r}.")


_PARSERS: dict[str, Callable[[str, Any], Any]] = {
    "markers": _markers,
    "compensation": _compensation,
    "transform": partial(_member, kind=Transform),
    "cofactor": positive_number,
    "aliases": lambda option, value: Path(value),
    "dataset": whole_number,
    "loss": partial(_member, kind=Loss),
    "reg": partial(positive_number, words=("auto", "theory")),
    "iterations": partial(whole_number, words=("theory",)),
    "solver": partial(_member, kind=Solver),
    "steps": whole_number,
    "step_size": positive_number,
    "per_class": partial(whole_number, words=("auto", "all")),
    "target_events": partial(whole_number, words=("auto", "all")),
    "normalize": partial(_member, kind=Normalize),
    "refine": _switch,
    "seed": partial(whole_number, least=0),
}
