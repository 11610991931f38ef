"""Gates as classes of events. A class is a set of gates; a population is the classes that include its gate."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.drawing import Drawing
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover import Spillover
from cytoprop.settings import MAX_CLASSES

UNGATED = "Ungated"
MAX_POPULATIONS = 1000

GatePath = tuple[str, ...]
ClassKey = tuple[GatePath, ...]  # sorted; empty for events in no gate


@dataclass(frozen=True)
class Population:
    name: str
    parent: str | None
    classes: tuple[int, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Gating:
    origin: Path
    classes: np.ndarray  # for each event, an index into class_keys
    class_keys: tuple[ClassKey, ...]
    gates: tuple[GatePath, ...]  # parents before their children
    hierarchical: bool = False  # from drawn gates, not from flat labels
    markers: tuple[str, ...] = ()  # the channels that the gates are drawn on
    label_channel: str | None = None
    spillover: Spillover | None = None
    drawing: Drawing | None = None  # if the gates have shapes
    recorded_counts: tuple[int | None, ...] = ()  # FlowJo's own, for each gate
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @cached_property
    def populations(self) -> tuple[Population, ...]:
        """One for each gate, then Ungated if any event is in none."""
        names = unique_names(self.gates)
        members: dict[GatePath, list[int]] = {gate: [] for gate in self.gates}
        for index, key in enumerate(self.class_keys):
            for gate in key:
                members[gate].append(index)
        populations = [Population(names[gate], names.get(gate[:-1]), tuple(members[gate])) for gate in self.gates]
        if () in self.class_keys:
            populations.append(Population(UNGATED, None, (self.class_keys.index(()),)))
        return tuple(populations)

    @cached_property
    def class_counts(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=len(self.class_keys))

    @property
    def counts(self) -> np.ndarray:
        """Each population's events."""
        return self.membership @ self.class_counts

    @property
    def membership(self) -> np.ndarray:
        """Booleans, (populations, classes)."""
        matrix = np.zeros((len(self.populations), len(self.class_keys)), bool)
        for row, population in zip(matrix, self.populations, strict=True):
            row[list(population.classes)] = True
        return matrix

    def record(self) -> list[dict[str, object]]:
        """Each population with its events in the source, beside FlowJo's count where there is one."""
        recorded = dict(enumerate(self.recorded_counts))
        counts = self.membership @ self.class_counts
        return [
            {"name": population.name, "parent": population.parent, "events": int(counts[index])}
            | ({"flowjo_events": recorded[index]} if recorded.get(index) is not None else {})
            for index, population in enumerate(self.populations)
        ]


def unique_names(gates: Sequence[GatePath]) -> dict[GatePath, str]:
    """Each gate's name, with as much of its path as sets it apart from the others and from Ungated."""
    depth = dict.fromkeys(gates, 1)
    while True:
        names = {gate: "/".join(("", *gate)[-depth[gate] :]) for gate in gates}
        uses = Counter([UNGATED, *names.values()])
        clashing = [gate for gate in gates if uses[names[gate]] > 1]
        # A leading slash is the last resort, so a top gate keeps its name while a deeper one can still grow.
        growing = [gate for gate in clashing if depth[gate] < len(gate)] or [
            gate for gate in clashing if depth[gate] == len(gate)
        ][:1]
        if not growing:
            return names
        for gate in growing:
            depth[gate] += 1


def _natural_order(gate: GatePath) -> tuple[list[str], GatePath]:
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(12), name.casefold()) for name in gate], gate


def from_labels(origin: Path, labels: Sequence[str], codes: np.ndarray) -> Gating:
    """Flat gates, where event i has the label `labels[codes[i]]`."""
    uses = np.bincount(codes)
    used = sorted(np.flatnonzero(uses).tolist(), key=lambda code: (-uses[code], labels[code]))
    usual = _usual_spellings(labels[code] for code in used)
    keys = {code: () if _is_ungated(labels[code]) else ((usual[labels[code]],),) for code in used}
    gates = sorted({key[0] for key in keys.values() if key}, key=_natural_order)
    if not gates:
        raise InputError(f"{origin}: gives no event a population: every label is blank, NA or Ungated.")
    if len(gates) > MAX_POPULATIONS:
        raise InputError(
            f"{origin}: has {len(gates):,} different labels, and the limit is {MAX_POPULATIONS:,}. "
            "Check that the column holds population names."
        )
    class_keys: list[ClassKey] = [(gate,) for gate in gates]
    if () in keys.values():
        class_keys.append(())
    lookup = np.zeros(len(labels), np.int32)
    lookup[used] = [class_keys.index(keys[code]) for code in used]
    warnings = [
        *(f"the label {typed!r} is taken to be {name!r}" for typed, name in usual.items() if typed != name),
        *(f"{name!r} and {name[:-1]!r} are kept apart" for name in usual if name[-1:] == "." and name[:-1] in usual),
    ]
    return Gating(
        origin=origin,
        classes=lookup[codes],
        class_keys=tuple(class_keys),
        gates=tuple(gates),
        warnings=tuple(f"{origin}: {warning}" for warning in warnings[:10]),
    )


def _usual_spellings(labels: Iterable[str]) -> dict[str, str]:
    """For each label, the first that differs from it only in case, spacing or the encoding of its letters."""

    def spelling(label: str) -> str:
        words = " ".join(unicodedata.normalize("NFKC", label).split())
        return words.casefold() if len(words) > 1 else words  # clusters may be lettered a to z, then A to Z

    first: dict[str, str] = {}
    return {label: first.setdefault(spelling(label), label) for label in labels}


def from_sequence(sample: Sample, labels: Iterable[object]) -> Gating:
    """Flat gates from labels in memory, one for each event. None and NaN are ungated."""
    code_of: dict[str, int] = defaultdict(count().__next__)
    texts = ("" if label is None or str(label) in ("nan", "<NA>") else str(label).strip() for label in labels)
    codes = np.fromiter((code_of[text] for text in texts), np.int32)
    if len(codes) != sample.event_count:
        raise InputError(
            f"{sample.path}: has {sample.event_count:,} events, but {len(codes):,} labels came with it. Give one each."
        )
    return from_labels(sample.path, list(code_of), codes)


def _is_ungated(label: str) -> bool:
    return label in ("", "NA", "#N/A") or label.casefold() == UNGATED.casefold()


def from_membership(origin: Path, gates: Sequence[GatePath], inside: np.ndarray) -> Gating:
    """Nested or overlapping gates. `inside` has a row per event, of one bit per gate, as `np.packbits` gives."""
    patterns, classes = np.unique(np.ascontiguousarray(inside).view(f"V{inside.shape[1]}")[:, 0], return_inverse=True)
    if len(patterns) > MAX_CLASSES:
        raise InputError(
            f"{origin}: its overlapping gates split the source into {len(patterns):,} combinations, and the limit is "
            f"{MAX_CLASSES:,}. Delete the gates whose frequencies you do not need."
        )
    bits = np.unpackbits(patterns.view(np.uint8).reshape(len(patterns), -1), axis=1)
    keys = tuple(tuple(sorted(gates[index] for index in np.flatnonzero(row).tolist())) for row in bits)
    if not any(keys):
        raise InputError(f"{origin}: no event of the source lies in any gate. Check that these are its gates.")
    return Gating(
        origin=origin, classes=classes.astype(np.int32), class_keys=keys, gates=tuple(gates), hierarchical=True
    )


def unite(gatings: Sequence[Gating]) -> list[Gating]:
    """The same gatings over one shared list of classes and populations."""
    if not any(gating.hierarchical for gating in gatings):
        usual = _usual_spellings(name for gating in gatings for (name,) in gating.gates)
        gatings = [
            replace(
                gating,
                gates=tuple((usual[name],) for (name,) in gating.gates),
                class_keys=tuple(tuple((usual[name],) for (name,) in key) for key in gating.class_keys),
            )
            for gating in gatings
        ]
    first = gatings[0]
    for other in gatings[1:]:
        # A label may be missing because a sample lacks those cells; a gate is missing because it was not drawn.
        differing = set(first.gates) ^ set(other.gates)
        if differing and (first.hierarchical or other.hierarchical):
            raise InputError(
                f"{other.origin}: its gates differ from those in {first.origin}: only one of them has "
                f"{'/'.join(min(differing))!r}. Give every source the same gate tree."
            )
    gates = first.gates
    if not first.hierarchical:
        gates = tuple(sorted({gate for gating in gatings for gate in gating.gates}, key=_natural_order))
    place = {gate: index for index, gate in enumerate(gates)}
    keys = sorted(
        {key for gating in gatings for key in gating.class_keys},
        key=lambda key: (not key, sorted(place[gate] for gate in key)),
    )
    index = {key: position for position, key in enumerate(keys)}
    united = []
    for gating in gatings:
        lookup = np.array([index[key] for key in gating.class_keys], np.int32)
        recorded = dict(zip(gating.gates, gating.recorded_counts, strict=False))
        united.append(
            replace(
                gating,
                classes=lookup[gating.classes],
                class_keys=tuple(keys),
                gates=gates,
                recorded_counts=tuple(recorded.get(gate) for gate in gates),
            )
        )
    return united
