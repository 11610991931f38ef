"""Changes to the study's gate tree, which reach every sample. Each gives its wording."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from msgspec import structs

from cytoprop.errors import InputError
from cytoprop.formats.drawing import GateState
from cytoprop.formats.gate_files.stable import STABLE, with_paths
from cytoprop.formats.gating import MAX_POPULATIONS
from cytoprop.gates.shapes import Boolean, GatePath
from cytoprop.gates.tree import Gate, GateTree, downstream
from cytoprop.review.board import Entry
from cytoprop.review.edit import Edit
from cytoprop.review.log import Row
from cytoprop.review.requests import Combine, Copy, Delete, Draw, Rename
from cytoprop.review.scene import Scene
from cytoprop.review.shapes import new_gate
from cytoprop.review.signing import named
from cytoprop.review.trees import is_under, with_gate, without

MOST_DEPTH = 40


def draw(edit: Edit, action: Draw) -> str:
    scene = Scene.of(edit.board, action.view)
    if action.polygon and len(scene.display.axes) != 2:
        raise InputError("A polygon needs two axes.")
    paths = _new_paths(edit, [(*scene.parent, _name(each.name)) for each in action.gates])
    gates = [
        new_gate(at, scene.display, each.corners, action.polygon) for at, each in zip(paths, action.gates, strict=True)
    ]
    _add(edit, scene.place, scene.tree, gates)
    return f"Drew {named(paths)} on {action.view.sample}"


def combine(edit: Edit, action: Combine) -> str:
    operands = list(dict.fromkeys(action.operands))
    if len(operands) < 1 + (action.operator != "not"):
        raise InputError("Tick the gates to combine: two or more, or for NOT one or more.")
    edit.board.check_gates(*operands)
    (path,) = _new_paths(edit, [(*action.parent, _name(action.name))])
    edit[place := edit.board.fitted.source_place].placed(action.parent, *operands)
    _add(edit, place, edit[place].tree, [Gate(path, Boolean(action.operator, tuple((at, False) for at in operands)))])
    return f"Added the Boolean gate {path[-1]}"


def copy(edit: Edit, action: Copy) -> str:
    """Each sample that teaches one of the gates teaches its copy too."""
    edit.board.check_gates(*action.gates)

    def moved(path: GatePath) -> GatePath:
        top = next((top for top in action.gates if is_under(path, top)), None)
        return path if top is None else (*action.parent, *path[len(top) - 1 :])

    originals = [path for path in edit.board.fitted.tree.places if any(is_under(path, top) for top in action.gates)]
    _new_paths(edit, [*map(moved, originals)])
    for place in edit.places:
        entry = edit[place]
        if (taught := [path for path in originals if path in entry.file.teaches]) and not entry.file.record.excluded:
            entry.placed(action.parent, *originals)
            gates = [with_paths(entry.tree.gates[entry.tree.places[path]], moved) for path in originals]
            _add(edit, place, entry.tree, gates, [*map(moved, taught)])
    return f"Copied {named(action.gates)} to {action.parent[-1] if action.parent else 'all events'}"


def rename(edit: Edit, action: Rename) -> str:
    edit.board.check_gates(old := action.gate)
    (new,) = _new_paths(edit, [(*old[:-1], _name(action.name))])
    for place in edit.places:
        edit.entries[place] = rebuilt(edit[place], (), lambda at: new + at[len(old) :] if is_under(at, old) else at)
    edit.rows.append(Row(gate="/".join(new)))
    return f"Renamed {old[-1]} to {new[-1]}"


def delete(edit: Edit, action: Delete) -> str:
    edit.board.check_gates(action.gate)
    tree = edit.board.fitted.tree
    gone = [tree.gates[at].path for at in downstream(tree, [tree.places[action.gate]])]
    edit.entries |= {place: rebuilt(edit[place], gone) for place in edit.places}
    edit.log(edit.board.fitted.source_place, gone)
    return f"Deleted {named(gone)}"


def rebuilt(entry: Entry, gone: Collection[GatePath], path_of: Callable[[GatePath], GatePath] = tuple) -> Entry:
    """Without the gates that are `gone`, and with the others under new paths, wherever the sample has them."""

    def changed(tree: GateTree) -> GateTree:
        return GateTree(tree.parameters, tuple(with_paths(gate, path_of) for gate in without(tree, gone).gates))

    gates, record = entry.file.gates, entry.file.record
    kept = [at for path, at in gates.tree.places.items() if path not in gone]
    gates = structs.replace(gates, tree=changed(gates.tree), counts=tuple(gates.counts[at] for at in kept))
    record = structs.replace(
        record,
        states=record.states and tuple(record.states[at] for at in kept),
        taught=record.taught and changed(record.taught),
        pinned=changed(record.pinned) if record.pinned and changed(record.pinned).gates else None,
    )
    figures = {path_of(path): figure for path, figure in entry.figures.items() if path not in gone}
    return replace(
        entry, file=replace(entry.file, gates=gates, record=record), tree=changed(entry.tree), figures=figures
    )


def _add(edit: Edit, place: int, tree: GateTree, gates: Sequence[Gate], drawn: Sequence[GatePath] = ()) -> None:
    """All the `gates` count as drawn on this sample, unless some are named."""
    for gate in gates:
        tree = with_gate(tree, gate)
    edit.teach(place, tree, dict.fromkeys(drawn or [gate.path for gate in gates], GateState.DRAWN))


def _name(typed: str) -> str:
    name = " ".join(typed.split())
    if not name or not name.isprintable() or name.endswith(STABLE.rpartition(" ")[2]):
        raise InputError(f"{typed!r} cannot be the name of a gate. Give it another.")
    return name


def _new_paths(edit: Edit, paths: list[GatePath]) -> list[GatePath]:
    known = set(edit.board.fitted.tree.places)
    for path in paths:
        if path in known:
            raise InputError(f"{path[-2] if path[1:] else 'The study'} has a gate {path[-1]!r} already. Rename one.")
        if path[1:] and path[:-1] not in known:
            edit.board.check_gates(path[:-1])
        known.add(path)
    if len(known) > MAX_POPULATIONS or max(map(len, known)) > MOST_DEPTH:
        raise InputError(f"A study can have {MAX_POPULATIONS:,} gates, nested {MOST_DEPTH} deep.")
    return paths
