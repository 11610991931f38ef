"""The gater for drawn gates: it moves the sources' own gates for each target, and counts with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from cytoprop.drift.estimate import Drift
from cytoprop.drift.gains import remove_gains
from cytoprop.formats.drawing import Drawing, GateState
from cytoprop.gates.tree import Gate, GateTree
from cytoprop.methods.drawn.counting import Counter
from cytoprop.methods.drawn.doubts import plot_flags, sharing_flags, size_flags, source_warnings, stain_flags
from cytoprop.methods.drawn.moving import GatePlacer, PlacedPlot, odd_events
from cytoprop.methods.drawn.sources import MARKER_EVENTS, SourceGates, learn_source, like_first, pooled_values
from cytoprop.methods.drawn.transport import GRID_LOSS
from cytoprop.methods.drawn.uncertainty import frequencies, placement_errors
from cytoprop.methods.gated import GatedSource, GatedTarget, RowsMap, TransportFit
from cytoprop.panel.axes import in_panel_names, panel_places
from cytoprop.panel.events import Events
from cytoprop.panel.marker import logarithmic
from cytoprop.settings import ModelSettings


@dataclass(frozen=True, eq=False)
class DrawnGater:
    """All the sources' trees have the same parameters, and the same gates in the same order.

    `drawing` is the first source's, which knows each acquisition's own time gates.
    """

    drawing: Drawing
    sources: tuple[SourceGates, ...]
    names: tuple[str, ...]
    marker_weights: np.ndarray

    @property
    def warnings(self) -> tuple[str, ...]:
        return source_warnings(self.sources, self.names)

    def of_sources(self, chosen: Sequence[int]) -> Self:
        return replace(self, sources=tuple(self.sources[at] for at in chosen))

    def gate(
        self, target: Events, group: Sequence[Events], drift: Drift, fixed: np.ndarray, settings: ModelSettings
    ) -> GatedTarget:
        sources = self.sources
        nearest = sources[drift.nearest]
        to_first = _corrector(target, np.where(fixed, 0, drift.detectors[0].drift))
        to_nearest = _corrector(target, drift.detectors[drift.nearest].drift)
        # The user has gated a source, and with it every tube that shares its gates.
        own = next((each for tube in (target, *group) for each in sources if each.is_sample(tube.sample)), None)
        held, states = self._held(target, group)
        if own and len(own.taught) == len(own.tree.gates):
            sources, drift, fixed = (own,), Drift([drift.detectors[sources.index(own)]], None), np.ones_like(fixed)

        as_drawn, events = self._tree_for(sources[0], target), drift.read(target)
        values = pooled_values(as_drawn, [drift.read(tube) for tube in group], settings.seed)
        markers = panel_places(as_drawn, target.markers)
        placer = GatePlacer(sources, drift.detectors, values, markers, fixed, settings, held)
        # Tubes that share their gates must place them on the same events, whatever their own time gates.
        tree, plots, inside = placer.move(as_drawn if len(group) == 1 else sources[0].tree.without_time())
        tree = tree.with_gates(as_drawn.gates[place] for place in tree.time_gates)

        counter = Counter.of(tree, events, len(self.names))
        whole = len(group) == 1 and len(values) == events.stable_count
        blocks = [(events.draw(len(values)), values, inside)] if whole else map(counter.block, events.blocks())
        usable, counts, unmoved = counter.count(blocks, Counter.of(as_drawn, target, len(self.names)))

        judged = plots
        errors = placement_errors(tree, judged, values)
        of_all, of_parent = frequencies(tree, judged, errors, counts, usable)
        flags = (
            *size_flags(usable, len(self.names)),
            *sharing_flags(group, len(self.names)),
            *stain_flags(tree, judged, nearest, events, to_nearest),
            *plot_flags(tree, judged, errors, self.names),
        )
        few = slice(None, None, 1 + len(values) // MARKER_EVENTS)
        return GatedTarget(
            events=events,
            usable=usable,
            counts=counts,
            of_all=of_all,
            of_parent=of_parent,
            members=counter.members,
            correct=to_first,
            transport=_transport_fit(tree, plots, np.nan_to_num(of_parent.value)),
            flags=flags,
            unexplained=float(odd_events(judged, values[few], inside[:, few]).mean()) if len(values) else None,
            odd=lambda rows: odd_events(judged, *counter.block(rows)[1:]),
            unmoved=unmoved,
            gates=tree,
            states=states,
            rules=tuple(
                "is pinned" if gate.path in self.drawing.pinned else "follows the detectors" for gate in tree.gates
            ),
        )

    def _held(self, target: Events, group: Sequence[Events]) -> tuple[dict[int, Gate], tuple[GateState, ...]]:
        """The gates that may not move, by their place, and each gate's state. The target's own come first."""
        first = self.sources[0].tree
        held = {
            first.places[path]: first.gates[first.places[path]] for path in self.drawing.pinned if path in first.places
        }
        states = [GateState.PROPOSED] * len(first.gates)
        for tube in (*reversed(group), target):
            for source in self.sources:
                if source.is_sample(tube.sample):
                    held |= {at: source.tree.gates[at] for at in source.taught}
                    if len(source.taught) == len(states):
                        states = [GateState.DRAWN] * len(states)
            for settled in self.drawing.settled_for(tube.sample):
                if (at := first.places.get(settled.gate.path)) is not None:
                    held[at], states[at] = settled.gate, settled.state
        return {at: gate for at, gate in held.items() if at not in first.time_gates}, tuple(states)

    def _tree_for(self, source: SourceGates, target: Events) -> GateTree:
        """The source's gates, unmoved, with the time gates that belong to the target."""
        if source.tree.time_gates and not source.is_sample(target.sample):
            timed = self.drawing.tree_for(target.sample)
            return source.tree.without_time().with_gates(timed.gates[place] for place in timed.time_gates)
        return source.tree


def learn(sources: Sequence[GatedSource], settings: ModelSettings) -> DrawnGater:
    """Every source must have a `drawing`."""
    drawings = [source.gating.drawing for source in sources if source.gating.drawing]
    trees = [in_panel_names(drawing.tree, source.events) for drawing, source in zip(drawings, sources, strict=True)]
    shared = GateTree(tuple(dict.fromkeys(each for tree in trees for each in tree.parameters)), trees[0].gates)
    learnt: list[SourceGates] = []
    for tree, drawing, source in zip(trees, drawings, sources, strict=True):
        learnt.append(learn_source(like_first(tree, shared), source.events, source.gating.counts, drawing.teaches))
    markers = sources[0].events.markers
    weights = np.isin(np.arange(len(markers)), [at for at in panel_places(shared, markers) if at is not None])
    names = tuple(population.name for population in sources[0].gating.populations)
    return DrawnGater(drawings[0], tuple(learnt), names, weights.astype(np.float32))


def recount(gated: GatedTarget, tree: GateTree) -> GatedTarget:
    """The same target under these gates in place of its own."""
    counter = Counter.of(tree, gated.events, len(gated.counts))
    usable, counts, _ = counter.count(map(counter.block, gated.events.blocks()), counter)
    of_all, of_parent = frequencies(tree, [], np.zeros((2, len(tree.gates))), counts, usable)
    return replace(gated, counts=counts, of_all=of_all, of_parent=of_parent, members=counter.members, gates=tree)


def _corrector(target: Events, gains: np.ndarray) -> RowsMap:
    return partial(remove_gains, logarithmic(target.markers), gains)


def _transport_fit(tree: GateTree, plots: Sequence[PlacedPlot], counted: np.ndarray) -> TransportFit:
    """The plots' weights multiplied down the tree. A gate without one keeps its `counted` share of its parent."""
    weights, fits = counted.copy(), [placed.placement.transport for placed in plots if placed.placement.transport]
    for placed in plots:
        if placed.placement.transport:
            weights[list(placed.plot.gates)] = placed.placement.transport.of_parent
    if len(weights) > len(tree.gates):
        top = [place for place, parent in enumerate(tree.parents) if parent is None]
        weights[-1] += (counted[top] - weights[top]).sum()
    for place, parent in enumerate(tree.parents):
        weights[place] *= 1 if parent is None else weights[parent]
    values = [fit.value for fit in fits if fit.value is not None]
    return TransportFit(
        proportions=weights.clip(0, 1),
        loss=fits[0].loss if fits else GRID_LOSS,
        value=float(np.mean(values)) if values else None,
        iterations=max((fit.iterations for fit in fits), default=0),
        converged=all(fit.converged for fit in fits),
        seconds=sum(fit.seconds for fit in fits),
    )
