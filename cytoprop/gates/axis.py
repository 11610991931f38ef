"""What a gate is drawn on: a parameter of the sample, shown on a scale."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from cytoprop.gates.scales import Scale

Map = Callable[[np.ndarray], np.ndarray]  # Rising, from places on a display to places on it.

_ROUNDING = 1e-9


class Matrix(Struct, frozen=True):
    """A spillover matrix in plain numbers: a row for each dye, a column for each detector."""

    channels: tuple[str, ...]
    rows: tuple[tuple[float, ...], ...]

    @classmethod
    def of(cls, channels: tuple[str, ...], values: np.ndarray) -> "Matrix":
        return cls(channels, tuple(map(tuple, values.tolist())))


class Parameter(Struct, frozen=True, omit_defaults=True):
    """One column of linear values. Time is in seconds."""

    channel: str  # as the gated file names it
    marker: str | None = None
    compensated: bool = True  # by the sample's matrix, if it has one for this channel
    time: bool = False
    with_gain: bool = False  # FlowJo leaves $PnG in the values, where Gating-ML divides it out
    matrix: Matrix | None = None  # in place of the sample's, where Gating-ML uses several

    @property
    def label(self) -> str:
        return self.marker or self.channel


class Ratio(Struct, frozen=True):
    """Makes an axis `factor * (its parameter - above) / (denominator - below)`."""

    denominator: int
    factor: float = 1.0
    above: float = 0.0
    below: float = 0.0


class Axis(Struct, frozen=True, omit_defaults=True):
    """Events beyond `floor` and `ceiling`, which are places on the display, lie on them. FlowJo's are 0 and 1."""

    parameter: int  # a place in the tree's parameters
    scale: Scale
    floor: float | None = None
    ceiling: float | None = None
    ratio: Ratio | None = None

    @property
    def parameters(self) -> tuple[int, ...]:
        return (self.parameter, self.ratio.denominator) if self.ratio else (self.parameter,)

    def linear(self, values: np.ndarray, rows: np.ndarray | None = None) -> np.ndarray:
        """This axis's values, from those of the tree's parameters, (events, parameters)."""
        own, *other = (values[:, at] if rows is None else values[:, at].take(rows) for at in self.parameters)
        if self.ratio is None:
            return own
        with np.errstate(all="ignore"):
            return self.ratio.factor * (own - self.ratio.above) / (other[0] - self.ratio.below)

    def display(self, linear: np.ndarray) -> np.ndarray:
        """Where events with these values of the axis are shown."""
        places = self.scale.forward(linear)
        return places if self.floor is None and self.ceiling is None else np.clip(places, self.floor, self.ceiling)

    def at_floor(self, places: np.ndarray) -> np.ndarray:
        return places <= (-np.inf if self.floor is None else self.floor + _ROUNDING)

    def at_ceiling(self, places: np.ndarray) -> np.ndarray:
        return places >= (np.inf if self.ceiling is None else self.ceiling - _ROUNDING)

    def move(self, linear: np.ndarray, along: Map | None) -> np.ndarray:
        """A gate's coordinates after a move. Those on an edge stay, so that they keep the events piled up there."""
        if along is None:
            return linear
        places = self.scale.forward(linear)
        moved = along(places)
        stays = self.at_floor(places) | self.at_ceiling(places) | (moved == places)
        return np.where(stays, linear, self.scale.inverse(moved))

    def times(self, factor: float) -> "Axis":
        return replace(self, scale=self.scale.times(factor))
