"""All that a file of drawn gates says about a source and its fellow samples, in a form that names no one."""

from msgspec import Struct

from cytoprop.formats.identity import Acquisition, find_acquisition
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover import Spillover
from cytoprop.gates.tree import Gate, GateTree


class Listed(Struct, frozen=True):
    """What belongs to one acquisition alone."""

    acquisition: Acquisition
    matrix: int | None = None  # a place in the drawing's matrices
    time_gates: tuple[Gate, ...] = ()


class Drawing(Struct, frozen=True):
    """`tree` is the source's, as drawn. The source is among the `listed`."""

    tree: GateTree
    listed: tuple[Listed, ...] = ()
    matrices: tuple[Spillover, ...] = ()

    def tree_for(self, sample: Sample) -> GateTree:
        """The unmoved gates for any sample. Time gates pass all of it, unless that acquisition has its own."""
        listed = self._find(sample)
        return self.tree.without_time().with_gates(listed.time_gates if listed else ())

    def matrix_for(self, sample: Sample) -> Spillover | None:
        listed = self._find(sample)
        return None if listed is None or listed.matrix is None else self.matrices[listed.matrix]

    def _find(self, sample: Sample) -> Listed | None:
        found = [self.listed[at] for at in find_acquisition(sample, [each.acquisition for each in self.listed])]
        return found[0] if len({(each.matrix, each.time_gates) for each in found}) == 1 else None
