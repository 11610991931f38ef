"""The study as the page is told of it."""

from typing import Any

from cytoprop.formats.drawing import GateState
from cytoprop.gates.shapes import Boolean, GatePath
from cytoprop.gates.tree import Gate, GateTree
from cytoprop.review.board import Board, Entry
from cytoprop.review.requests import Move
from cytoprop.review.scene import Scene
from cytoprop.review.study import Study

Json = dict[str, Any]

_OPERATORS = {"and": "all", "or": "any", "not": "none"}


def describe(study: Study, since: int) -> Json:
    """Of the samples, only those with news after the tick `since`."""
    board, start = study.board, study.start
    fitted, tree = board.fitted, board.fitted.tree
    pins = {path for file in board.files if file.record.pinned for path in file.record.pinned.places}
    names = [each.name for each in fitted.analysis.model.populations] if fitted.analysis else []
    renewed = [
        f"{each.file.name}: its file has changed, so its gates are placed anew."
        for each in board.entries
        if each.renewed
    ]
    return {
        "name": _text(start.setup.workspace.name),
        "tick": board.tick,
        "revision": board.revision,
        "structure": hash((tree.parameters, *((gate.path, gate.axes) for gate in tree.gates))) % 2**50,
        "last": board.last,
        "undo": board.undo,
        "redo": board.redo,
        "pending": len(board.pending),
        "finished": board.finished,
        "fault": _text(board.fault),
        "warnings": [*map(_text, dict.fromkeys([*start.warnings, *renewed, *board.warnings]))],
        "notice": "" if tree.gates else start.notice,
        "suggested": start.first,
        "shared": fitted.assay.share_gates,
        "hasControls": bool(fitted.assay.controls or fitted.assay.background),
        "command": _text(study.command),
        "gates": [_gate(tree, gate, name, gate.path in pins) for gate, name in zip(tree.gates, names, strict=False)],
        "plots": [
            {
                "parent": plot.parent,
                "gates": plot.gates,
                "channels": [tree.parameters[axis.parameter].channel for axis in plot.axes],
            }
            for plot in tree.plots
        ],
        "channels": [
            {
                "name": name,
                "marker": each.parameter.label,
                "label": name if each.parameter.label == name else f"{each.parameter.label} ({name})",
                "scale": each.usual,
                "minor": each.minor,
            }
            for name, each in fitted.channels.items()
        ],
        "sampleCount": len(board.entries),
        "samples": [_sample(board, at, entry) for at, entry in enumerate(board.entries) if entry.tick > since],
    }


def live_figures(study: Study, move: Move) -> list[Json | None]:
    """One sample's figures under gates that are still being dragged."""
    board = study.board
    scene = Scene.of(board, move.view)
    tree = scene.with_outlines(move.outlines)
    entry = board.entries[scene.place].with_counts(tree, *study.recounter.count(tree, scene.events))
    return [_figure(entry, path) for path in board.fitted.tree.places]


def _gate(tree: GateTree, gate: Gate, name: str, pinned: bool) -> Json:
    shown, formula = gate, ""
    if isinstance(gate.shape, Boolean):
        operands = ", ".join(path[-1] for path, _ in gate.shape.operands)
        formula = f"The events in {_OPERATORS[gate.shape.operator]} of {operands}"
    while isinstance(shown.shape, Boolean):
        shown = tree.gates[tree.places[shown.shape.operands[0][0]]]
    return {
        "name": name,
        "path": gate.path,
        "parent": tree.places.get(gate.path[:-1]),
        "plot": next(at for at, plot in enumerate(tree.plots) if tree.places[shown.path] in plot.gates),
        "kind": type(gate.shape).__name__.lower(),
        "formula": formula,
        "pinned": pinned,
    }


def _sample(board: Board, place: int, entry: Entry) -> Json:
    file, paths, states = entry.file, board.fitted.tree.places, entry.file.states
    figures, derived = [_figure(entry, path) for path in paths], entry.result and board.derived.get(file.name)
    for figure, estimate in zip(figures, derived.populations if derived else (), strict=False):
        if figure:
            figure |= {"net": estimate.net_of_parent, "perUl": estimate.per_ul}
    return {
        "place": place,
        "name": file.name,
        "covariates": board.fitted.targets[place].covariates,
        "excluded": file.record.excluded,
        "error": _text(entry.error),
        "flags": [*map(_text, entry.flags)],
        "stale": entry.result is None,
        "version": entry.version,
        "states": [states.get(path, GateState.PROPOSED) for path in paths],
        "figures": figures,
        "combinations": [
            {"name": each.name, "value": each.of_parent, "net": each.net_of_parent}
            for each in (derived.combinations if derived else ())
        ],
    }


def _figure(entry: Entry, path: GatePath) -> Json | None:
    figure = entry.figures.get(path)
    return vars(figure) | {"before": entry.before.get(path)} if figure else None


def _text(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="replace").decode()
