"""What the user may choose about a clustering. Imports nothing numerical, so that `--help` stays quick."""

from dataclasses import dataclass
from typing import Literal

from cytoprop.settings import Penalty

MAX_CLUSTERS = 100

Epsilon = float | Literal["auto", "theory"]


@dataclass(frozen=True)
class ClusterSettings:
    clusters: int | None = None
    penalty: Penalty = Penalty.QUADRATIC
    epsilon: Epsilon = "auto"
    mixture: bool = False
    seed: int = 0
    bare: bool = False
