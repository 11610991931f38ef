"""Gating-ML 2.0, and the looser form that FlowJo exports under that name."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.channels import Channel, Role, without_compensation_prefix
from cytoprop.formats.gating import GatePath, Gating
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover import Spillover
from cytoprop.sources.document import (
    DATA_TYPE,
    GATING,
    TRANSFORMS,
    Element,
    as_file,
    flowkit_faults,
    local_name,
)
from cytoprop.sources.flowjo_shapes import channel_names, default_scale, read_regions
from cytoprop.sources.tree import Axis, Combination, Gate, Region, apply_gates, check_gate_count

MAX_DEPTH = 100


def read_gatingml(path: Path, root: Element, sample: Sample) -> Gating:
    gates = gatingml_gates(path, root)
    needs_own = any(axis.spillover == "own" for gate in gates for axis in gate.axes)
    from_flowjo = _is_flowjo_export(root)
    if from_flowjo and needs_own and not sample.spillover and not any(each.compensated for each in sample.channels):
        raise InputError(
            f"{path}: has gates on compensated channels, but neither it nor {sample.path} has a spillover matrix. "
            "Give the FlowJo workspace (.wsp) instead."
        )
    with flowkit_faults(path):
        gating = apply_gates(path, gates, sample)
    if not from_flowjo:
        return gating
    warning = (
        f"{path}: FlowJo's Gating-ML export lacks the gates' names, axis scales and compensation, so its counts are "
        "approximate. The workspace (.wsp) has all three"
    )
    return replace(gating, warnings=(warning,))


def gatingml_gates(path: Path, root: Element) -> list[Gate]:
    """Parents before their children, in the file's order."""
    paths = _paths(path, root)
    with flowkit_faults(path):
        rules = _flowjo_rules(path, root) if _is_flowjo_export(root) else _standard_rules(path, root, paths)
        place = {gate: index for index, gate in enumerate(paths.values())}
        return sorted(
            (Gate(gate, rules[identifier]) for identifier, gate in paths.items()),
            key=lambda gate: [place[gate.path[: depth + 1]] for depth in range(len(gate.path))],
        )


def _gate_elements(root: Element) -> list[Element]:
    return [element for element in root.iterfind(GATING + "*") if element.get(GATING + "id")]


def _is_flowjo_export(root: Element) -> bool:
    return any(each.get(GATING + "compensation-ref") is None for each in root.iter(GATING + "dimension"))


def _paths(path: Path, root: Element) -> dict[str, GatePath]:
    """By identifier. A quadrant gate is no population; its quadrants are."""
    names, parents = {}, {}
    for element in _gate_elements(root):
        for gate in element.findall(GATING + "Quadrant") or [element]:
            identifier = gate.get(GATING + "id")
            if identifier is None or identifier in names:
                raise InputError(f"{path}: the gate identifier {identifier!r} is missing or used twice. Export again.")
            names[identifier] = gate.findtext(f"{DATA_TYPE}custom_info//{{*}}name", "").strip() or identifier
            parents[identifier] = element.get(GATING + "parent_id")
    check_gate_count(path, len(names))
    siblings = [(parents[identifier], name) for identifier, name in names.items()]
    for identifier, name in names.items():
        if siblings.count((parents[identifier], name)) > 1:
            names[identifier] = f"{name} ({identifier})"
    paths = {}
    for identifier in names:
        line = [identifier]
        while parents[line[0]] is not None:
            if parents[line[0]] not in names or len(line) >= MAX_DEPTH:
                raise InputError(
                    f"{path}: the gate {identifier!r} has a parent that is missing, or is nested over {MAX_DEPTH} "
                    "deep or in itself. Export the whole gate tree again."
                )
            line.insert(0, parents[line[0]])
        paths[identifier] = tuple(names[each] for each in line)
    return paths


def _flowjo_rules(path: Path, root: Element) -> dict[str, Region | Combination]:
    def axis_of(name: str) -> Axis:
        return Axis((without_compensation_prefix(name),), "own" if Channel(name).compensated else None)

    elements = _gate_elements(root)
    # The export leaves out the axes' scales. An ellipse cannot be placed without them; a polygon's corners can.
    ellipses = any(local_name(element) == "EllipsoidGate" for element in elements)
    signals = [name for name in channel_names(root) if Channel(name).role is Role.SIGNAL and not ellipses]
    regions = read_regions(path, elements, dict.fromkeys(signals, default_scale()), axis_of)
    return {element.get(GATING + "id"): region for element, region in zip(elements, regions, strict=True)}


def _standard_rules(path: Path, root: Element, paths: dict[str, GatePath]) -> dict[str, Region | Combination]:
    import flowkit

    strategy = flowkit.parse_gating_xml(as_file(root))
    matrices = {
        element.get(TRANSFORMS + "id"): _spillover(
            path, element, strategy.get_comp_matrix(element.get(TRANSFORMS + "id"))
        )
        for element in root.iterfind(TRANSFORMS + "spectrumMatrix")
    }
    rules: dict[str, Region | Combination] = {}
    for element in _gate_elements(root):
        identifier = element.get(GATING + "id")
        gate = strategy.get_gate(identifier)
        if local_name(element) == "BooleanGate":
            operands = tuple((paths[operand["ref"]], bool(operand["complement"])) for operand in gate.gate_refs)
            rules[identifier] = Combination(gate.type, operands)
            continue
        axes = dict(_axis(dimension, strategy, matrices) for dimension in gate.dimensions)
        for quadrant in getattr(gate, "quadrants", [None]):
            rules[quadrant or identifier] = Region(axes, gate, quadrant)
    return rules


def _spillover(path: Path, element: Element, matrix: Any) -> Spillover:
    spillover = Spillover(tuple(matrix.detectors), matrix.matrix)
    if matrix.matrix.shape != (len(matrix.detectors),) * 2 or not spillover.is_invertible:
        raise InputError(
            f"{path}: its spectrum matrix is not square, or cannot be inverted. Give exported populations."
        )
    if element.get(TRANSFORMS + "matrix-inverted-already") in ("true", "1"):
        return replace(spillover, matrix=np.linalg.inv(matrix.matrix))
    return spillover


def _axis(dimension: Any, strategy: Any, matrices: dict[str, Spillover]) -> tuple[str, Axis]:
    """The name by which FlowKit's gate asks for the dimension, and how its values are made."""
    scale = strategy.get_transform(dimension.transformation_ref).apply if dimension.transformation_ref else None
    if key := getattr(dimension, "ratio_ref", None):
        for bound in ("min", "max"):
            vars(dimension).setdefault(bound, None)  # FlowKit reads a ratio's open bound without having set it
        ratio = strategy.get_transform(key)
        channels, scale = tuple(ratio.dimensions), partial(_ratio, ratio, scale)
    else:
        key = getattr(dimension, "dimension_ref", None) or dimension.id
        channels = (key,)
    reference = dimension.compensation_ref
    if reference in ("FCS", "uncompensated"):
        return key, Axis(channels, "own" if reference == "FCS" else None, scale)
    matrix = strategy.get_comp_matrix(reference)
    detectors = dict(zip(matrix.fluorochromes, matrix.detectors, strict=True))
    return key, Axis(tuple(detectors.get(name, name) for name in channels), matrices[reference], scale)


def _ratio(ratio: Any, scale: Any, pair: np.ndarray) -> np.ndarray:
    values = ratio.param_a * (pair[:, :1] - ratio.param_b) / (pair[:, 1:] - ratio.param_c)
    return scale(values) if scale else values
