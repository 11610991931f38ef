"""One sample's own gates, with all that is needed to write them when its file is no longer at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from cytoprop.formats.drawing import GateState
from cytoprop.formats.identity import Acquisition
from cytoprop.formats.spillover import Spillover
from cytoprop.gates.axis import Matrix
from cytoprop.gates.shapes import GatePath
from cytoprop.gates.tree import GateTree


class ChannelInfo(Struct, frozen=True, omit_defaults=True):
    name: str
    marker: str | None = None
    gain: float = 1.0
    range: float | None = None
    time: bool = False
    decades: str = "0,0"  # $PnE


class Unstable(Struct, frozen=True):
    """A stretch that was left out. Several events can share a time, so only its rows are exact."""

    rows: tuple[int, int]
    seconds: tuple[float, float]


class SampleGates(Struct, frozen=True, omit_defaults=True):
    """The tree's parameters and the matrix bear the sample's own channel names. `msgspec.to_builtins` gives JSON."""

    tree: GateTree
    counts: tuple[int, ...]
    channels: tuple[ChannelInfo, ...]
    acquisition: Acquisition
    matrix: Matrix | None = None
    time_step: float = 1.0
    duration: float = 0.0  # the time of the last event, in seconds
    unstable: tuple[Unstable, ...] = ()
    clock: dict[str, str] = {}  # $BTIM and $ETIM, from which FlowJo makes its time axis

    @property
    def spillover(self) -> Spillover | None:
        return Spillover(self.matrix.channels, np.array(self.matrix.rows)) if self.matrix else None

    def with_gain(self, wanted: bool) -> "SampleGates":
        """The same gates for a program that leaves $PnG in the values, or for one that divides it out."""
        if all(parameter.with_gain == wanted for parameter in self.tree.parameters):
            return self
        factors = {each.name: 1.0 if each.time else each.gain if wanted else 1 / each.gain for each in self.channels}
        by_place = [factors[parameter.channel] for parameter in self.tree.parameters]
        tree = GateTree(
            tuple(replace(parameter, with_gain=wanted) for parameter in self.tree.parameters),
            tuple(gate.times([by_place[axis.parameter] for axis in gate.axes]) for gate in self.tree.gates),
        )
        if self.matrix is None:
            return replace(self, tree=tree)
        own = np.array([factors[name] for name in self.matrix.channels])
        return replace(self, tree=tree, matrix=Matrix.of(self.matrix.channels, self.matrix.rows * own / own[:, None]))


NO_GATES = SampleGates(GateTree((), ()), (), (), Acquisition(None, (), {}))


class Record(Struct, frozen=True, omit_defaults=True):
    """What people decided about a sample.

    `taught` are its gates as they stood at its last correction. It teaches from those, so that placing its other gates
    again changes no model. For the same reason, `given_matrix` is the one that the workspace had for it, or None,
    where placing its gates has since chosen or rescaled the matrix that they are written with.
    """

    states: tuple[GateState, ...] = ()  # for each gate; none if all are proposed
    source: int = 0  # its place among the sources, from 1
    taught: GateTree | None = None
    pinned: GateTree | None = None  # templates for the whole study, without their parents
    excluded: str = ""
    notes: dict[str, Any] = {}  # the editor's own
    given_matrix: Matrix | UnsetType | None = UNSET


@dataclass(frozen=True)
class GatedFile:
    """A sample of a workspace. A relative `file` is taken from the workspace's folder."""

    name: str
    file: Path
    gates: SampleGates = NO_GATES
    groups: Sequence[str] = ()
    record: Record = field(default_factory=Record)

    @property
    def states(self) -> dict[GatePath, GateState]:
        paths = self.gates.tree.places
        return dict.fromkeys(paths, GateState.PROPOSED) | dict(zip(paths, self.record.states, strict=False))

    @property
    def is_settled(self) -> bool:
        """Whether a person has placed or accepted any of its gates."""
        return any(state is not GateState.PROPOSED for state in self.record.states)

    @property
    def as_given(self) -> SampleGates:
        """Its gates with the matrix that a model is to start from."""
        given = self.record.given_matrix
        return self.gates if given is UNSET else replace(self.gates, matrix=given)

    @property
    def teaches(self) -> list[GatePath]:
        return [path for path, state in self.states.items() if state in (GateState.DRAWN, GateState.CORRECTED)]
