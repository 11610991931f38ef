"""A tree of drawn gates, applied to a sample a block of events at a time."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from cytoprop.errors import InputError
from cytoprop.formats.channels import Role, detector_key, name_key
from cytoprop.formats.gating import MAX_POPULATIONS, GatePath, Gating, from_membership
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover import Spillover
from cytoprop.panel.compensation import Compensation
from cytoprop.panel.matching import usable_columns

_BLOCK_ROWS = 200_000


@dataclass(frozen=True)
class Axis:
    """A channel, or two that `transform` makes into their ratio."""

    channels: tuple[str, ...]
    spillover: Spillover | Literal["own"] | None = None
    transform: Callable[[np.ndarray], np.ndarray] | None = None
    time_step: float | None = None  # if the gates were drawn with another than the file's


@dataclass(frozen=True)
class Region:
    axes: dict[str, Axis]  # by the names that `shape` knows them by
    shape: Any  # a FlowKit gate
    quadrant: str | None = None


@dataclass(frozen=True)
class Combination:
    operator: str  # and, or, not
    operands: tuple[tuple[GatePath, bool], ...]  # each with whether it is negated


@dataclass(frozen=True)
class Gate:
    path: GatePath
    rule: Region | Combination

    @property
    def axes(self) -> list[Axis]:
        return list(self.rule.axes.values()) if isinstance(self.rule, Region) else []

    @property
    def channels(self) -> list[str]:
        return [name for axis in self.axes for name in axis.channels]


def check_gate_count(origin: Path, count: int) -> None:
    if not 1 <= count <= MAX_POPULATIONS:
        raise InputError(
            f"{origin}: has {count:,} gates for the source, and from 1 to {MAX_POPULATIONS:,} can be used. "
            "Check that the gates are drawn on this sample."
        )


def apply_gates(origin: Path, gates: Sequence[Gate], sample: Sample) -> Gating:
    """`gates` lists parents before their children."""
    order = _evaluation_order(origin, gates)
    axes = {axis for gate in gates for axis in gate.axes}
    columns = {name: _column(origin, sample, name, axis) for axis in axes for name in axis.channels}
    blocks = []
    for start in range(0, sample.event_count, _BLOCK_ROWS):
        rows = np.arange(start, min(start + _BLOCK_ROWS, sample.event_count))
        values = _axis_values(sample, rows, axes, columns)
        inside: dict[GatePath, np.ndarray] = {(): np.ones(len(rows), bool)}
        for gate in order:
            inside[gate.path] = _members(gate.rule, inside[gate.path[:-1]], inside, values)
        blocks.append(np.packbits(np.column_stack([inside[gate.path] for gate in gates]), axis=1))
    gating = from_membership(origin, [gate.path for gate in gates], np.concatenate(blocks))
    matrices = {axis.spillover for axis in axes if isinstance(axis.spillover, Spillover)}
    return replace(
        gating,
        markers=tuple(sample.channels[column].name for column in sorted(set(columns.values()))),
        spillover=matrices.pop() if len(matrices) == 1 else None,
    )


def _evaluation_order(origin: Path, gates: Sequence[Gate]) -> list[Gate]:
    by_path = {gate.path: gate for gate in gates}
    if len(by_path) < len(gates):
        twice = Counter(gate.path for gate in gates).most_common(1)[0][0]
        raise InputError(f"{origin}: has two gates named {'/'.join(twice)!r}. Rename one.")
    needs = {gate.path: [gate.path[:-1]] + [path for path, _ in getattr(gate.rule, "operands", ())] for gate in gates}
    try:
        return [by_path[path] for path in TopologicalSorter(needs).static_order() if path]
    except CycleError as error:
        raise InputError(f"{origin}: the gate {'/'.join(error.args[1][0])!r} depends on itself. Redraw it.") from error


def _column(origin: Path, sample: Sample, name: str, axis: Axis) -> int:
    channels = sample.channels
    candidates = usable_columns(channels) if axis.spillover else range(len(channels))
    for found in (
        [index for index in candidates if channels[index].name == name],
        [index for index in candidates if detector_key(channels[index].name) == detector_key(name)],
        [index for index in candidates if name_key(channels[index].label) == detector_key(name)],
    ):
        if found:
            return found[0]
    raise InputError(
        f"{origin}: has a gate on {name!r}, which is not a channel of {sample.path}. If it is a derived parameter, "
        "export a file per population and give their folder as --labels."
    )


def _axis_values(sample: Sample, rows: np.ndarray, axes: set[Axis], columns: dict[str, int]) -> dict[Axis, np.ndarray]:
    values = {}
    for spillover in {axis.spillover for axis in axes}:
        group = [axis for axis in axes if axis.spillover == spillover]
        needed = sorted({columns[name] for axis in group for name in axis.channels})
        matrix = sample.spillover if spillover == "own" else spillover
        linear = Compensation(matrix, "as the gates were drawn").read(sample, needed, rows)
        for axis in group:
            own = linear[:, [needed.index(columns[name]) for name in axis.channels]]
            if sample.channels[columns[axis.channels[0]]].role is Role.TIME:
                own *= axis.time_step or sample.time_step
            with np.errstate(all="ignore"):
                scaled = axis.transform(own) if axis.transform else own
            values[axis] = np.where(np.isnan(own).any(axis=1), np.nan, scaled.ravel())
    return values


def _members(
    rule: Region | Combination, parent: np.ndarray, inside: dict[GatePath, np.ndarray], values: dict[Axis, np.ndarray]
) -> np.ndarray:
    if isinstance(rule, Combination):
        operands = np.array([inside[path] ^ negated for path, negated in rule.operands])
        combined = operands.all(axis=0) if rule.operator == "and" else operands.any(axis=0)
        return parent & (~combined if rule.operator == "not" else combined)
    members = parent.copy()
    if parent.any():
        found = rule.shape.apply(pd.DataFrame({name: values[axis][parent] for name, axis in rule.axes.items()}))
        members[parent] = found[rule.quadrant] if rule.quadrant else found
    return members
