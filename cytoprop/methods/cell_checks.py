"""A target's events beside the sources', once drift is removed: a wrong spillover matrix, and new kinds of cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from cytoprop.drift.cells import Cells
from cytoprop.drift.estimate import Drift
from cytoprop.formats.channels import Role
from cytoprop.formats.drawing import GateState
from cytoprop.gates.tree import downstream
from cytoprop.methods.gated import GatedSource, GatedTarget
from cytoprop.panel.axes import panel_places
from cytoprop.panel.events import Events
from cytoprop.panel.scales import Kind
from cytoprop.trust.compensation import Edges, wrong_spill
from cytoprop.trust.flags import Flag, FlagKind, largest, listed
from cytoprop.trust.novelty import Novelty, known_rows, marker_weights

_EVENTS, _FEWEST_EVENTS = 3000, 100
_NEARLY_EMPTY = 0.005  # A gate with fewer of the source's events was drawn for cells that it hardly has.


@dataclass(frozen=True, eq=False)
class Known:
    """Linear values that stand for a source, (events, markers), and each population's share of it."""

    values: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(cls, source: GatedSource) -> "Known":
        values, gating = source.events.linear(known_rows(source.gating.classes), None, np.float32), source.gating
        return cls(np.nan_to_num(values, posinf=0, neginf=0), gating.counts / gating.class_counts.sum())


@dataclass(frozen=True, eq=False)
class CellComparison:
    """`rows` of the target, as `points` with the `logs` of its gains removed. `cells` are the nearest source's."""

    gated: GatedTarget
    rows: np.ndarray
    points: np.ndarray
    logs: np.ndarray
    cells: Cells
    novelty: Novelty
    used: np.ndarray
    shares: np.ndarray

    @classmethod
    def of(
        cls, gated: GatedTarget, drift: Drift, cells: Cells, known: Sequence[Known], used: np.ndarray
    ) -> "CellComparison | None":
        events, logs = gated.events, drift.detectors[drift.nearest].logs
        rows = events.draw(_EVENTS)
        values = events.linear(rows, None, np.float32)
        finite = np.isfinite(values).all(axis=1)
        if finite.sum() < _FEWEST_EVENTS or cells.points.shape[1] < _FEWEST_EVENTS:
            return None
        order = np.argsort([each.distance for each in drift.detectors])
        sources = [cells.places(known[at].values, logs - drift.detectors[at].logs) for at in order]
        points, used = cells.places(values[finite], logs), used & events.present
        novelty = Novelty(sources, points, marker_weights(sources[0], _stains(events), used) * events.present)
        return cls(gated, rows[finite], points, logs, cells, novelty, used, np.max([each.shares for each in known], 0))

    def odd(self, rows: np.ndarray) -> np.ndarray:
        values = self.gated.events.linear(rows, None, np.float32)
        finite = np.isfinite(values).all(axis=1)
        finite[finite] = self.novelty.odd(self.cells.places(values[finite], self.logs))
        return finite

    def spill_flag(self, names: Sequence[str]) -> Flag | None:
        markers = self.gated.events.markers
        dyes = np.array([marker.kind is Kind.FLUORESCENCE for marker in markers]) & self.gated.events.present
        usual = _edges(self.cells, tuple(dyes.tolist()))
        if not (fault := wrong_spill(usual, Edges.of(self.points, dyes, dyes & self.used, usual.thresholds))):
            return None
        dye, marker, slope = fault
        factors = np.exp(self.logs) * [transform.cofactor for transform in self.cells.transforms]
        bright = self.points[dye, self.novelty.probes] > usual.thresholds[dye]
        if not (affected := self._affected(bright, [marker])):
            return None
        text = (
            f"its spillover matrix looks wrong: the cells that are bright in {markers[dye].name} lie too "
            f"{'high' if slope > 0 else 'low'} in {markers[marker].name}, by "
            f"{abs(slope) * factors[marker] / factors[dye]:.0%} of their brightness. This was not corrected, and "
            f"affects {listed('population', names, affected)}. Check the matrix, or give one to --compensation"
        )
        return Flag(text, f"{markers[marker].name} is compensated wrongly", affected, (marker, dye))

    def novelty_flag(self, names: Sequence[str]) -> Flag | None:
        odd, gates = self.novelty.found, self.gated.gates
        if gates and odd.mean() > self.novelty.tolerated:
            awaited = self.shares[: len(gates.gates)] < _NEARLY_EMPTY
            odd = odd & ~self._members[: len(gates.gates)][awaited].any(axis=0)
        if odd.mean() <= self.novelty.tolerated:
            return None
        showing = largest(np.bincount(self.novelty.furthest(odd, _stains(self.gated.events))), 1 / 2)
        if not (affected := self._affected(odd, showing)):
            return None
        markers = listed("marker", [marker.name for marker in self.gated.events.markers], showing)
        text = f"{odd.mean():.0%} of events are unlike the source's, mostly in {markers}. " + (
            f"Look at {listed('gate', names, affected)}, and if need be correct the gates with cytoprop review"
            if gates
            else f"They are counted in {listed('population', names, affected)}. Add a source that has such cells"
        )
        return Flag(text, "cells unlike the source's", affected, showing, FlagKind.NEW_CELLS)

    @cached_property
    def _members(self) -> np.ndarray:
        return self.gated.members(self.rows[self.novelty.probes])

    def _affected(self, chosen: np.ndarray, markers: Sequence[int]) -> tuple[int, ...]:
        """The populations that hold the `chosen` probes; or the proposed gates on these markers whose parents do."""
        held, gates = self._members[:, chosen].sum(axis=1), self.gated.gates
        if not gates:
            return largest(held, 1 / 4)
        offered = np.array([chosen.sum() if parent is None else held[parent] for parent in gates.parents])
        unseen = [state is GateState.PROPOSED for state in self.gated.states] or True
        return largest(offered * (_drawn_on(self.gated, markers) & unseen & (5 * offered > chosen.sum())), 1 / 4)


def resting_on(gated: GatedTarget, markers: Sequence[int]) -> tuple[int, ...]:
    """The drawn gates on these markers, and all that depend on those."""
    assert gated.gates
    return tuple(sorted(downstream(gated.gates, np.flatnonzero(_drawn_on(gated, markers)).tolist())))


def _drawn_on(gated: GatedTarget, markers: Sequence[int]) -> np.ndarray:
    assert gated.gates
    places = panel_places(gated.gates, gated.events.markers)
    return np.array([any(places[axis.parameter] in markers for axis in gate.axes) for gate in gated.gates.gates])


@lru_cache(maxsize=32)
def _edges(cells: Cells, dyes: tuple[bool, ...]) -> Edges:
    return Edges.of(cells.points, np.array(dyes), np.array(dyes))


def _stains(events: Events) -> np.ndarray:
    return np.array([marker.channel.role is Role.SIGNAL for marker in events.markers])
