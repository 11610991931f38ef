"""What the page may ask for. Samples are named, gates have their paths, and corners are fractions of the axes."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from cytoprop.gates.shapes import GatePath

MOST_CORNERS = 1000
MOST_TILES = 200

Fraction = Annotated[float, Meta(ge=-11, le=11)]
Corners = Annotated[list[tuple[Fraction, Fraction]], Meta(min_length=3, max_length=MOST_CORNERS)]
Name = Annotated[str, Meta(max_length=100)]
Paths = Annotated[list[GatePath], Meta(min_length=1)]
ScaleName = Literal["drawn", "linear", "biex", "arcsinh", "log"]


class ChosenAxis(Struct, frozen=True):
    """The linear part around zero, or a linear or log scale's free end, is 2 ** `spread` times the usual."""

    channel: str
    scale: ScaleName
    spread: Annotated[float, Meta(ge=-4, le=4)] = 0.0


class View(Struct):
    """A sample on the plot of a `gate`, or the events of `parent` on chosen `axes`.

    `overlay` is "source", "control" or "sample:" and a name.
    """

    sample: str
    gate: GatePath = ()
    parent: GatePath = ()
    axes: Annotated[list[ChosenAxis], Meta(max_length=2)] = []
    overlay: str = ""
    backgate: GatePath | None = None


class Outline(Struct):
    gate: GatePath
    corners: Corners


class Sketch(Struct):
    name: Name
    corners: Corners


class Seen(Struct):
    """Gates of a sample, as they were drawn for that `version` of it."""

    sample: str
    gates: Paths
    version: int


class Move(Struct, tag="move"):
    view: View
    outlines: Annotated[list[Outline], Meta(min_length=1)]
    scope: Literal["sample", "group", "all"] = "sample"


class Accept(Struct, tag="accept"):
    plots: Annotated[list[Seen], Meta(min_length=1)]


class Reopen(Struct, tag="reopen"):
    sample: str
    gates: Paths


class Pin(Struct, tag="pin"):
    sample: str
    gates: Paths
    pinned: bool


class Exclude(Struct, tag="exclude"):
    """Without a reason, the sample is taken back."""

    sample: str
    reason: Annotated[str, Meta(max_length=300)]


class Draw(Struct, tag="draw"):
    view: View
    polygon: bool
    gates: Annotated[list[Sketch], Meta(min_length=1, max_length=4)]


class Rename(Struct, tag="rename"):
    gate: GatePath
    name: Name


class Delete(Struct, tag="delete"):
    gate: GatePath


class Copy(Struct, tag="copy"):
    gates: Paths
    parent: GatePath


class Combine(Struct, tag="combine"):
    parent: GatePath
    name: Name
    operator: Literal["and", "or", "not"]
    operands: list[GatePath]


class Undo(Struct, tag="undo"):
    pass


class Redo(Struct, tag="redo"):
    pass


Action = Move | Accept | Reopen | Pin | Exclude | Draw | Rename | Delete | Copy | Combine | Undo | Redo


class ChangeRequest(Struct):
    """`seen` is the revision that the tab showed when the change was begun, and `since` the last tick that it has."""

    action: Action
    tab: Name
    seen: int
    since: int = -1


Tiles = Annotated[list[View], Meta(max_length=MOST_TILES)]
ExportKind = Literal["table", "wide", "workbook", "report"]
