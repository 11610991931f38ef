"""Counting every event of a target under its moved gates and under the source's, a block at a time."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from cytoprop.errors import InputError
from cytoprop.gates.tree import GateTree, GridCells, downstream
from cytoprop.panel.axes import ParameterReader, parameter_reader
from cytoprop.panel.events import Events

Block = tuple[np.ndarray, np.ndarray, np.ndarray | None]  # Rows, their values, and their membership if it is known.

_MOST_REMEMBERED = 2**29  # bits


@dataclass(frozen=True, eq=False)
class Counter:
    """The populations are the tree's gates and then, if there is one more, the events in none of them.

    It remembers the members of each block that it counts, a bit each, so that further outputs need not gate it again.
    """

    tree: GateTree
    reader: ParameterReader
    populations: int
    _counted: dict[tuple[int, int, int], np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, tree: GateTree, events: Events, populations: int) -> "Counter":
        return cls(tree, parameter_reader(tree, events), populations)

    def block(self, rows: np.ndarray) -> Block:
        return rows, self.reader.read(rows), None

    def members(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) and (packed := self._counted.get(_extent(rows))) is not None:
            return np.unpackbits(packed, axis=1, count=len(rows)).view(bool)
        values = self.reader.read(rows)
        return self._populations(self.tree.membership(values), finite_rows(values))

    def count(self, blocks: Iterable[Block], unmoved: "Counter") -> tuple[int, np.ndarray, np.ndarray]:
        """The usable events, and each population's under these gates and under the `unmoved` ones."""
        same_values = self.reader.spillover is unmoved.reader.spillover
        differing = [at for at, gate in enumerate(self.tree.gates) if not same_values or gate != unmoved.tree.gates[at]]
        changed = downstream(unmoved.tree, differing)
        usable, counts = 0, np.zeros((2, self.populations), np.int64)
        seen = np.zeros(len(self.tree.parameters), bool)
        for rows, values, known in blocks:
            cells: GridCells = {}
            inside = self.tree.membership(values, cells) if known is None else known
            finite = finite_rows(values)
            if not finite.any():
                seen |= np.isfinite(values).any(axis=0)
            as_drawn, read = inside.copy(), values if same_values else unmoved.reader.read(rows)
            for place in changed:
                as_drawn[place] = unmoved.tree.members(place, read, as_drawn, cells if same_values else None)
            usable += int(np.count_nonzero(finite))
            members = self._populations(inside, finite)
            for totals, each in zip(counts, (members, self._populations(as_drawn, finite)), strict=True):
                totals += [np.count_nonzero(row) for row in each]
            if len(rows) and self.populations * self.reader.sample.event_count <= _MOST_REMEMBERED:
                self._counted[_extent(rows)] = np.packbits(members, axis=1)
        if not usable:
            empty = [each.label for each, some in zip(self.tree.parameters, seen, strict=True) if not some]
            raise InputError(
                f"{self.reader.sample.path}: no event has a finite value for "
                f"{', '.join(empty) or 'every marker of the gates'}. Check the export."
            )
        return usable, counts[0], counts[1]

    def _populations(self, inside: np.ndarray, finite: np.ndarray) -> np.ndarray:
        if self.populations > len(inside):
            inside = np.vstack([inside, ~inside.any(axis=0)])
        return inside if finite.all() else inside & finite


def _extent(rows: np.ndarray) -> tuple[int, int, int]:
    return int(rows[0]), int(rows[-1]), len(rows)


def finite_rows(values: np.ndarray) -> np.ndarray:
    return np.asarray(np.isfinite(values).all(axis=1))
