"""A change in the making: the samples that it has touched so far, and what the log is to say of it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from msgspec import UNSET, structs

from cytoprop.errors import InputError
from cytoprop.formats.drawing import GateState
from cytoprop.gates.shapes import Boolean, GatePath
from cytoprop.gates.tree import GateTree
from cytoprop.panel.gate_export import sample_gates
from cytoprop.review.board import Board, Entry
from cytoprop.review.log import Row
from cytoprop.review.placing import with_gates
from cytoprop.review.recount import Recounter


@dataclass
class Edit:
    board: Board
    recounter: Recounter
    entries: dict[int, Entry] = field(default_factory=dict)
    rows: list[Row] = field(default_factory=list)

    def __getitem__(self, place: int) -> Entry:
        return self.entries.get(place, self.board.entries[place])

    @property
    def places(self) -> range:
        return range(len(self.board.entries))

    def note(self, place: int, **changes: object) -> None:
        """Change a sample's record."""
        file = self[place].file
        self.entries[place] = replace(self[place], file=replace(file, record=structs.replace(file.record, **changes)))

    def mark(self, place: int, states: dict[GatePath, GateState]) -> None:
        """A Boolean gate is signed off with the last of the gates that it combines."""
        file = self[place].file
        known, states = file.states | states, dict(states)
        for gate in (file.gates.tree.gates[at] for at in file.gates.tree.order):
            if isinstance(gate.shape, Boolean) and any(path in states for path, _ in gate.shape.operands):
                open_ = any(known[path] is GateState.PROPOSED for path, _ in gate.shape.operands)
                if gate.path not in states and known[gate.path] in (GateState.PROPOSED, GateState.ACCEPTED):
                    known[gate.path] = states[gate.path] = GateState.PROPOSED if open_ else GateState.ACCEPTED
        self.entries[place] = replace(self[place], file=with_gates(file, file.gates, states))
        self.log(place, states)
        # The matrix under which a person judged the gates stays, in all the tubes that are placed together.
        for tube in (place, *self.board.fitted.group_of(place)):
            if self[tube].file.record.given_matrix is not UNSET:
                self.note(tube, given_matrix=UNSET)

    def teach(self, place: int, tree: GateTree, states: dict[GatePath, GateState]) -> None:
        """Give a sample these gates, count them, and let it teach from them as they now stand."""
        entry = self[place]
        if entry.file.record.excluded:
            raise InputError(f"{entry.file.name} is excluded. Include it again to change its gates.")
        usable, counts = self.recounter.count(tree, events := entry.placed())
        gates = sample_gates(tree, events, counts, self.board.fitted.panel.aliases)
        self.entries[place] = replace(entry.with_counts(tree, usable, counts), file=with_gates(entry.file, gates, {}))
        self.note(place, taught=gates.tree)
        self.mark(place, states)

    def log(self, place: int, paths: Iterable[GatePath]) -> None:
        pair = self.board.entries[place], self[place]
        states = [each.file.states for each in pair]
        for path in paths:
            before, after = (each.figures[path].value if path in each.figures else None for each in pair)
            was, now = (each.get(path, "") for each in states)
            self.rows.append(Row(pair[0].file.name, "/".join(path), was, now, before, after))

    def check_teachers(self, paths: Iterable[GatePath]) -> None:
        """Every gate must be learnt from some sample, and one of those must be the first source."""
        for place in list(self.entries):
            if not self[place].file.teaches:
                self.note(place, source=0, taught=None)
        able = {
            place: file
            for place in self.places
            if (file := self[place].file).teaches and (file.record.source == 1 or not file.record.excluded)
        }
        taught = {path for file in able.values() for path in file.teaches}
        if lost := next((path for path in paths if path not in taught), None):
            raise InputError(
                f"Every other sample's {lost[-1]!r} is learnt from this one. Correct that gate in another sample first."
            )
        if able and not any(file.record.source == 1 for file in able.values()):
            self.note(min(able, key=lambda place: able[place].record.source or len(self.places)), source=1)
