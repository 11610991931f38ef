"""Counting every event of a target, a block at a time."""

from dataclasses import dataclass

import numpy as np

from cytoprop.gates.tree import GateTree
from cytoprop.panel.axes import ParameterReader, parameter_reader
from cytoprop.panel.events import Events


@dataclass(frozen=True, eq=False)
class Counter:
    """The populations are the tree's gates and then, if there is one more, the events in none of them."""

    tree: GateTree
    reader: ParameterReader
    populations: int

    @classmethod
    def of(cls, tree: GateTree, events: Events, populations: int) -> "Counter":
        return cls(tree, parameter_reader(tree, events), populations)

    def members(self, rows: np.ndarray) -> np.ndarray:
        return self.members_of(self.reader.read(rows))

    def members_of(self, values: np.ndarray) -> np.ndarray:
        inside = self.tree.membership(values)
        if self.populations > len(inside):
            inside = np.vstack([inside, ~inside.any(axis=0)])
        if not (finite := np.isfinite(values).all(axis=1)).all():
            inside &= finite
        return inside


def count_events(events: Events, moved: Counter, unmoved: Counter) -> tuple[int, np.ndarray, np.ndarray]:
    """The usable events, and each population's under both sets of gates."""
    usable, counts = 0, np.zeros((2, moved.populations), np.int64)
    same_values = moved.reader.spillover is unmoved.reader.spillover
    same_gates = same_values and moved.tree.gates == unmoved.tree.gates
    for rows in events.blocks():
        values = moved.reader.read(rows)
        usable += int(np.count_nonzero(np.isfinite(values).all(axis=1)))
        found = _totals(moved.members_of(values))
        counts[0] += found
        counts[1] += (
            found if same_gates else _totals(unmoved.members_of(values) if same_values else unmoved.members(rows))
        )
    return usable, counts[0], counts[1]


def _totals(members: np.ndarray) -> list[int]:
    return [np.count_nonzero(row) for row in members]
