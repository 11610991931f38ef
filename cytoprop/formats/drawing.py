"""All that a file of drawn gates says about a source and its fellow samples, in a form that names no one."""

from collections.abc import Sequence
from enum import StrEnum

from msgspec import Struct
from msgspec.structs import replace

from cytoprop.formats.identity import Acquisition, find_acquisition
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover import Spillover
from cytoprop.gates.shapes import GatePath
from cytoprop.gates.tree import Gate, GateTree


class GateState(StrEnum):
    """Who put a sample's gate where it is. Only a proposed gate may move, and only drawn and corrected ones teach."""

    DRAWN = "drawn"
    PROPOSED = "proposed"
    ACCEPTED = "accepted"
    CORRECTED = "corrected"


class SettledGate(Struct, frozen=True):
    """On the parameters of the drawing's tree."""

    gate: Gate
    state: GateState


class Listed(Struct, frozen=True):
    """What belongs to one acquisition alone."""

    acquisition: Acquisition
    matrix: int | None = None  # a place in the drawing's matrices
    time_gates: tuple[Gate, ...] = ()
    settled: tuple[SettledGate, ...] = ()
    excluded: str = ""  # why a reviewer left the sample out
    unstable: tuple[tuple[int, int], ...] | None = None  # the rows left out when a person gated it; None if no one did


class Drawing(Struct, frozen=True):
    tree: GateTree  # the source's, as drawn
    sources: tuple[Listed, ...] = ()  # this one first
    others: tuple[Listed, ...] = ()
    matrices: tuple[Spillover, ...] = ()
    marker_cuts: tuple[Gate, ...] = ()  # what remains of time gates that select cells by their other axis
    teaches: tuple[GatePath, ...] | None = None  # the gates that a person placed in this source; None is all
    pinned: tuple[Gate, ...] = ()  # templates, which every sample gets as they are unless it has settled that gate
    misread: tuple[GatePath, ...] = ()  # far from FlowJo's own count in a source, or dependent on such a gate

    def listed(self, sample: Sample) -> Listed | None:
        return self._find(Acquisition.of(sample))

    def settled_for(self, sample: Sample) -> tuple[SettledGate, ...]:
        """The gates that a person accepted or corrected in this very sample."""
        listed = any(each.settled for each in (*self.sources, *self.others)) and self.listed(sample)
        return listed.settled if listed else ()

    def tree_for(self, sample: Sample) -> GateTree:
        """The unmoved gates for any sample. Time gates pass all of it, unless that acquisition has its own."""
        if not self.tree.time_gates:
            return self.tree
        listed = self.listed(sample)
        return self.tree.without_time().with_gates([*self.marker_cuts, *(listed.time_gates if listed else ())])

    def matrix_for(self, sample: Sample) -> Spillover | None:
        listed = self.listed(sample) if self.matrices else None
        return None if listed is None or listed.matrix is None else self.matrices[listed.matrix]

    def with_sources(self, drawings: Sequence["Drawing"]) -> "Drawing":
        """Knowing the matrices with which other sources were gated, perhaps in other files."""
        sources, matrices = list(self.sources), list(self.matrices)
        for drawing in drawings:
            for source in drawing.sources[:1]:
                if source.matrix is not None:
                    known = self._find(source.acquisition) or Listed(source.acquisition)
                    sources.append(replace(known, acquisition=source.acquisition, matrix=len(matrices)))
                    matrices.append(drawing.matrices[source.matrix])
        misread = dict.fromkeys(path for drawing in (self, *drawings) for path in drawing.misread)
        return replace(self, sources=tuple(sources), matrices=tuple(matrices), misread=tuple(misread))

    def only(self, paths: Sequence[GatePath]) -> "Drawing":
        return replace(
            self,
            tree=self.tree.only(paths),
            teaches=self.teaches and tuple(path for path in self.teaches if path in paths),
            pinned=tuple(gate for gate in self.pinned if gate.path in paths),
            misread=tuple(path for path in self.misread if path in paths),
        )

    def _find(self, file: Acquisition) -> Listed | None:
        listed = (*self.sources, *self.others)
        found = find_acquisition(file, [each.acquisition for each in listed])
        # A file may be listed twice, and gated only once.
        found = [at for at in found if at < len(self.sources) or listed[at].settled or listed[at].excluded] or found
        alike = len({(listed[at].matrix, listed[at].time_gates, listed[at].settled) for at in found}) == 1
        return listed[found[0]] if found and (alike or found[0] < len(self.sources)) else None
