"""Gate trees with gates added, renamed and taken out."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from cytoprop.gates.axis import Axis, Parameter
from cytoprop.gates.shapes import GatePath
from cytoprop.gates.tree import Gate, GateTree


def is_under(path: GatePath, top: GatePath) -> bool:
    """A gate is under itself."""
    return path[: len(top)] == top


def with_axes(tree: GateTree, axes: Iterable[Axis], of: Sequence[Parameter]) -> tuple[GateTree, tuple[Axis, ...]]:
    """Axes on the parameters `of` another tree, put on this one's, which gains any that it lacks."""
    parameters = tuple(dict.fromkeys(of[axis.parameter] for axis in axes if of[axis.parameter] not in tree.parameters))
    tree = GateTree(tree.parameters + parameters, tree.gates) if parameters else tree
    return tree, tuple(replace(axis, parameter=tree.parameters.index(of[axis.parameter])) for axis in axes)


def with_gates_of(tree: GateTree, other: GateTree, paths: Iterable[GatePath]) -> GateTree:
    """Another tree's gates, in place of those with their paths, or else after the last of their parents' gates."""
    for gate in (other.gates[other.places[path]] for path in paths):
        tree, axes = with_axes(tree, gate.axes, other.parameters)
        tree = with_gate(tree, replace(gate, axes=axes))
    return tree


def with_gate(tree: GateTree, gate: Gate) -> GateTree:
    if gate.path in tree.places:
        return tree.with_gates([gate])
    family = [place for place, each in enumerate(tree.gates) if is_under(each.path, gate.path[:-1])]
    place = family[-1] + 1 if family else len(tree.gates)
    return GateTree(tree.parameters, (*tree.gates[:place], gate, *tree.gates[place:]))


def without(tree: GateTree, paths: Iterable[GatePath]) -> GateTree:
    gone = set(paths)
    return GateTree(tree.parameters, tuple(gate for gate in tree.gates if gate.path not in gone))
