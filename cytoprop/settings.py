"""What the user may choose. Imports nothing numerical, so that `--help` stays quick."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Literal

MAX_CLASSES = 2000  # Distinct labels or combinations of gates, in one source or in all together.


class Loss(StrEnum):
    DIVERGENCE = "divergence"
    EXACT = "exact"
    ENTROPIC = "entropic"
    TRUNCATED = "truncated"
    TRUNCATED_DIVERGENCE = "truncated-divergence"


class Solver(StrEnum):
    FAST = "fast"
    DESCENT = "descent"


class Transform(StrEnum):
    AUTO = "auto"
    NONE = "none"
    ASINH = "asinh"
    LOGICLE = "logicle"


class Normalize(StrEnum):
    AUTO = "auto"
    SOURCE = "source"
    NONE = "none"


class Penalty(StrEnum):
    QUADRATIC = "quadratic"
    ENTROPIC = "entropic"


@dataclass(frozen=True)
class PanelSettings:
    """How files become marker values. `None` leaves the choice to cytoprop."""

    markers: tuple[str, ...] | None = None
    compensation: Literal["auto", "none"] | Path = "auto"
    transform: Transform = Transform.AUTO
    cofactor: float | None = None
    aliases: Path | None = None
    dataset: int | None = None


@dataclass(frozen=True)
class ModelSettings:
    """How marker values become proportions."""

    loss: Loss = Loss.DIVERGENCE
    reg: float | Literal["auto", "theory"] = "auto"
    iterations: int | Literal["theory"] = 10
    solver: Solver = Solver.FAST
    steps: int = 1000
    step_size: float = 10.0
    per_class: int | Literal["auto", "all"] = "auto"
    target_events: int | Literal["auto", "all"] = "auto"
    normalize: Normalize = Normalize.AUTO
    refine: bool = True
    seed: int = 0
