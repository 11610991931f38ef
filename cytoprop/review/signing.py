"""Decisions about samples' own gates: correcting, accepting, pinning and excluding. Each gives its wording."""

from collections.abc import Iterable, Sequence

from cytoprop.errors import InputError, some_of
from cytoprop.formats.drawing import GateState
from cytoprop.gates.shapes import GatePath
from cytoprop.review.edit import Edit
from cytoprop.review.log import Row
from cytoprop.review.requests import Accept, Exclude, Move, Pin, Reopen
from cytoprop.review.scene import Scene
from cytoprop.review.trees import with_gates_of, without


def move(edit: Edit, action: Move) -> str:
    """Correcting a gate signs off its plot, or its neighbours could move into it."""
    scene = Scene.of(edit.board, action.view)
    tree, place, name = scene.with_outlines(action.outlines), scene.place, action.view.sample
    moved = [tree.gates[at].path for at in scene.gates if tree.gates[at] != scene.tree.gates[at]]
    if not moved:
        raise InputError("No gate has moved.")

    def states(at: int) -> dict[GatePath, GateState]:
        return _accepted(edit, at, scene.paths) | dict.fromkeys(moved, GateState.CORRECTED)

    edit.teach(place, tree, states(place))
    said = f"Corrected {named(moved)} in {name}"
    if action.scope == "all":
        _set_pins(edit, place, scene.paths)
        return f"{said}, and pinned that for every sample not yet accepted"
    if any(scene.display.times):
        return said
    fellows = [at for at in edit.board.fitted.group_of(place) if not (edit[at].file.record.excluded or edit[at].error)]
    for at in fellows:
        edit[at].placed(*scene.paths)
        if action.scope == "group":
            edit.teach(at, with_gates_of(edit[at].tree, tree, scene.paths), states(at))
        else:
            edit.mark(at, _accepted(edit, at, scene.paths))
    others = some_of([edit[at].file.name for at in fellows], 3)
    if fellows and action.scope == "sample":
        return f"{said}. To keep them from following it, the gates of {others} are accepted as they were"
    return f"{said}, {others}" if fellows else said


def accept(edit: Edit, action: Accept) -> str:
    accepted: dict[GatePath, None] = {}
    samples: dict[str, None] = {}
    for seen in action.plots:
        entry = edit[place := edit.board.place_of(seen.sample)]
        entry.placed(*seen.gates)
        states = {} if entry.file.record.excluded else _accepted(edit, place, seen.gates)
        if any(entry.moved.get(path, 0) > seen.version for path in states):
            raise InputError(f"The gates of {seen.sample} moved just now, so nothing was accepted. Look again.")
        if states:
            edit.mark(place, states)
            accepted |= dict.fromkeys(states)
            samples[seen.sample] = None
    return f"Accepted {named(accepted)} in {some_of([*samples], 2)}"


def reopen(edit: Edit, action: Reopen) -> str:
    edit[place := edit.board.place_of(action.sample)].placed(*action.gates)
    if settled := [path for path in action.gates if edit[place].file.states[path] is not GateState.PROPOSED]:
        edit.mark(place, dict.fromkeys(settled, GateState.PROPOSED))
    return f"Reopened {named(action.gates)} in {action.sample}"


def pin(edit: Edit, action: Pin) -> str:
    place = edit.board.place_of(action.sample)
    edit.board.check_gates(*action.gates)
    if action.pinned:
        edit[place].placed(*action.gates)
    _set_pins(edit, place if action.pinned else None, action.gates)
    edit.log(place, action.gates)
    return f"Pinned {named(action.gates)} as in {action.sample}" if action.pinned else f"Unpinned {named(action.gates)}"


def exclude(edit: Edit, action: Exclude) -> str:
    place, reason = edit.board.place_of(action.sample), " ".join(action.reason.split())
    unread = not edit[place].file.gates.acquisition.marks
    if reason and unread and not edit[place].error:
        edit[place].placed()
    edit.note(place, excluded=reason)
    row = Row(action.sample, "", "included", "excluded")
    edit.rows.append(row if reason else row.reversed())
    leaves = ". It leaves the study when review next starts, unless it is a target again" * unread
    return f"Excluded {action.sample}: {reason}{leaves}" if reason else f"Included {action.sample} again"


def named(paths: Iterable[GatePath]) -> str:
    return some_of([path[-1] for path in paths], 2)


def _accepted(edit: Edit, place: int, paths: Iterable[GatePath]) -> dict[GatePath, GateState]:
    states = edit[place].file.states
    return {path: GateState.ACCEPTED for path in paths if states.get(path) is GateState.PROPOSED}


def _set_pins(edit: Edit, place: int | None, paths: Sequence[GatePath]) -> None:
    """A pin is kept with the sample that it was taken from, on that one's channels."""
    for at in edit.places:
        pins = edit[at].file.record.pinned
        if pins and not pins.places.keys().isdisjoint(paths):
            edit.note(at, pinned=kept if (kept := without(pins, paths)).gates else None)
    if place is not None:
        own, pins = edit[place].file.gates.tree, edit[place].file.record.pinned
        if any(own.places[path] in own.time_gates for path in paths):
            raise InputError("A gate on time belongs to one acquisition, so it cannot be given to the others.")
        edit.note(place, pinned=with_gates_of(pins, own, paths) if pins else own.only(paths))
