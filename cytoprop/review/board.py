"""A study at one moment. Nothing here changes in place, so a request can read it while the work goes on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.sample_gates import GatedFile
from cytoprop.gates.shapes import GatePath
from cytoprop.gates.tree import GateTree
from cytoprop.panel.events import Events
from cytoprop.review.fitting import Fitted, is_target
from cytoprop.store.results import PopulationEstimate, Run, SampleResult
from cytoprop.trust.intervals import FEWEST_IN_PARENT
from cytoprop.workflows.assay import with_derived


@dataclass(frozen=True)
class Figure:
    """`value` and its interval are fractions of the parent."""

    value: float | None
    count: int
    low: float | None = None
    high: float | None = None
    doubt: str = ""
    rule: str | None = None

    @classmethod
    def of(cls, estimate: PopulationEstimate) -> "Figure":
        low, high = estimate.of_parent_low, estimate.of_parent_high
        return cls(estimate.of_parent, estimate.count, low, high, estimate.doubt, estimate.rule)


@dataclass(frozen=True, eq=False)
class Entry:
    """One sample. `tree` has its file's gates on the panel's parameters, once they are placed on its `events`.

    `result` is None until they are placed under the present model. `before` has the figures before the last change.
    The rest are ticks: when anything last changed, when its plots did, and when each gate did.
    """

    file: GatedFile
    events: Events | None = None
    tree: GateTree = field(default_factory=lambda: GateTree((), ()))
    figures: Mapping[GatePath, Figure] = field(default_factory=dict)
    result: SampleResult | None = None
    flags: tuple[str, ...] = ()
    error: str = ""
    before: Mapping[GatePath, float | None] = field(default_factory=dict)
    renewed: bool = False  # its file has other events than the workspace knew
    tick: int = 0
    version: int = 0
    moved: Mapping[GatePath, int] = field(default_factory=dict)

    def placed(self, *paths: GatePath) -> Events:
        """Its events, if it has these gates."""
        if self.events is None or any(path and path not in self.tree.places for path in paths):
            raise InputError(f"{self.file.name}: {self.error or 'its gates are still being placed. Try again.'}")
        return self.events

    def with_counts(self, tree: GateTree, usable: int, counts: np.ndarray) -> "Entry":
        """Under other gates. A figure that changes has no interval until the sample is placed again."""
        figures = {}
        for gate, parent, count in zip(tree.gates, tree.parents, counts.tolist(), strict=True):
            whole, former = usable if parent is None else int(counts[parent]), self.figures.get(gate.path)
            new = Figure(count / whole if whole >= FEWEST_IN_PARENT else None, count)
            figures[gate.path] = former if former and (former.value, former.count) == (new.value, count) else new
        return replace(self, tree=tree, figures=figures)

    def after(self, former: "Entry", tick: int) -> "Entry":
        """With its ticks, as it takes the place of `former`."""
        earlier = {gate.path: gate for gate in former.tree.gates}
        moved = {gate.path: tick for gate in self.tree.gates if gate != earlier.get(gate.path)}
        same = self.tree == former.tree and self._reading == former._reading
        return replace(self, tick=tick, version=former.version if same else tick, moved={**former.moved, **moved})

    @property
    def _reading(self) -> object:
        return self.events and (self.events.unstable, self.file.gates.matrix)


@dataclass(frozen=True)
class Deed:
    """A change as the page tells of it. `tab` is empty for one that was made outside cytoprop."""

    label: str
    tab: str


@dataclass(frozen=True, eq=False)
class Board:
    """`tick` counts all news, and `revision` the changes that people made.

    The model is `outdated` if it does not list what has been accepted since, though it would learn nothing from that.
    The work is `finished` once all is placed and saved; `derived` are then the results by sample.
    """

    entries: tuple[Entry, ...]
    fitted: Fitted
    tick: int = 0
    revision: int = 0
    outdated: bool = False
    finished: bool = False
    last: Deed = Deed("", "")
    undo: Deed | None = None
    redo: Deed | None = None
    derived: Mapping[str, SampleResult] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()
    fault: str = ""

    @cached_property
    def pending(self) -> list[int]:
        return [place for place, entry in enumerate(self.entries) if entry.result is None]

    @property
    def files(self) -> list[GatedFile]:
        return [entry.file for entry in self.entries]

    def place_of(self, name: str) -> int:
        for place, entry in enumerate(self.entries):
            if entry.file.name == name:
                return place
        raise InputError(f"The study has no sample {name!r}.")

    def check_gates(self, *paths: GatePath) -> None:
        for path in paths:
            if path not in self.fitted.tree.places:
                raise InputError(f"The study has no gate {'/'.join(path)!r}.")

    def results(self) -> Run | None:
        """As `estimate` gives them, once every sample is placed."""
        if not self.fitted.analysis:
            return None
        results = tuple(entry.result for entry in self.entries if entry.result and is_target(entry.file))
        return with_derived(replace(self.fitted.analysis.run, results=results), self.fitted.assay)

    def with_entries(self, entries: Mapping[int, Entry]) -> "Board":
        tick = self.tick + 1
        new = (entries[at].after(old, tick) if at in entries else old for at, old in enumerate(self.entries))
        return replace(self, entries=tuple(new), tick=tick)
