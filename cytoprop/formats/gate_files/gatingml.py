"""Gating-ML 2.0, with Cytobank's populations, and the looser form that FlowJo exports under that name."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from cytoprop.errors import InputError
from cytoprop.formats.channels import Channel
from cytoprop.formats.gate_files.building import TreeBuilder, check_gate_count
from cytoprop.formats.gate_files.document import (
    DATA_TYPE,
    GATING,
    TRANSFORMS,
    Element,
    UnusableGateError,
    channel_names,
    growing_root,
    local_name,
    number,
    points,
    sides,
)
from cytoprop.formats.gate_files.flowjo_gates import FlowJoGates
from cytoprop.formats.gate_files.gatingml_populations import Declared, declared_populations
from cytoprop.formats.gate_files.record import REMARK, exact_gate, read_sample_remark
from cytoprop.formats.identity import Acquisition
from cytoprop.formats.sample import Sample
from cytoprop.formats.spillover import Spillover, squared
from cytoprop.gates.axis import Axis, Matrix, Ratio
from cytoprop.gates.scales import Arcsinh, Hyperlog, Linear, Log, Logicle, Scale, is_usable
from cytoprop.gates.shapes import Boolean, Ellipse, GatePath, Polygon, Rectangle, Region
from cytoprop.gates.tree import Gate

_REMARK = f"{DATA_TYPE}custom_info/{REMARK}"


def read_root(path: Path) -> Element:
    *_, root = growing_root(path)
    return root


def read_gates(path: Path, sample: Sample) -> tuple[TreeBuilder, Spillover | None]:
    """The gates, and the matrix that the file gives in place of the sample's own."""
    root = read_root(path)
    declared = declared_populations(path, root, sample)
    check_gate_count(path, len(declared))
    references = Counter(
        reference for each in declared for reference in each.element.xpath("*/@*[local-name()='compensation-ref']")
    )
    matrices = {element.get(TRANSFORMS + "id"): element for element in root.iterfind(TRANSFORMS + "spectrumMatrix")}
    main = (
        "FCS"
        if "FCS" in references
        else next((name for name, _ in references.most_common() if name in matrices), "FCS")
    )
    spillover = None if main == "FCS" else _spectrum_matrix(matrices[main])
    if main != "FCS" and spillover is None:
        raise InputError(f"{path}: its spectrum matrix is damaged, or cannot be inverted. Export the gates again.")
    from_flowjo = any(each.get(GATING + "compensation-ref") is None for each in root.iter(GATING + "dimension"))
    remark = read_sample_remark(root.findtext(_REMARK))
    builder = TreeBuilder(
        sample,
        spillover or sample.spillover,
        from_flowjo,
        remark.unstable if remark.marks == Acquisition.of(sample).marks else (),
    )
    if from_flowjo:
        needs_matrix = any(Channel(name).compensated for name in channel_names(root))
        if needs_matrix and not sample.spillover and not any(each.compensated for each in sample.channels):
            raise InputError(
                f"{path}: has gates on compensated channels, but neither it nor {sample.path} has a spillover matrix. "
                "Give the FlowJo workspace (.wsp) instead."
            )
        builder.doubts.append(
            "FlowJo's Gating-ML export lacks the gates' names, axis scales and compensation, so its counts are "
            "approximate. The workspace (.wsp) has all three"
        )
    transforms = {element.get(TRANSFORMS + "id"): element for element in root.iterfind(TRANSFORMS + "transformation")}
    paths = {each.identifier: each.path for each in declared}
    reader = _Reader(builder, transforms, matrices, main, paths, from_flowjo)
    for each in declared:
        builder.add(each.path, partial(reader.gate, each))
    return builder, spillover


@dataclass(frozen=True)
class _Reader:
    builder: TreeBuilder
    transforms: dict[str, Element]
    matrices: dict[str, Element]
    main: str
    paths: dict[str, GatePath]
    from_flowjo: bool

    def gate(self, declared: Declared) -> Gate:
        element = declared.element
        if declared.fault:
            raise UnusableGateError(declared.fault)
        if local_name(element) == "BooleanGate":
            gate = Gate(declared.path, self._boolean(element))
        elif self.from_flowjo:
            gate = FlowJoGates(self.builder, {}, None, 1.0).region(declared.path, element)
        else:
            dimensions, limits = _dimensions(element, declared.quadrant)
            axes, units = zip(*map(self._axis, dimensions), strict=True)
            gate = Gate(declared.path, _shape(element, axes, np.array(units), limits), axes, declared.inverted)
            gate = exact_gate(gate, element, element.findtext(_REMARK))
        return replace(gate, identifier=declared.identifier)

    def _boolean(self, element: Element) -> Boolean:
        for operator in ("and", "or", "not"):
            operands = []
            for reference in element.iterfind(f"{GATING}{operator}/{GATING}gateReference"):
                if (name := reference.get(GATING + "ref")) not in self.paths:
                    raise UnusableGateError(f"refers to {name!r}, which is not there")
                operands.append((self.paths[name], reference.get(GATING + "use-as-complement") in ("true", "1")))
            if operands:
                return Boolean(operator, tuple(operands))
        raise UnusableGateError("refers to no other gate")

    def _axis(self, dimension: Element) -> tuple[Axis, float]:
        """The axis, and the length of its display in the file's coordinates."""
        reference, ratio = dimension.get(GATING + "compensation-ref"), None
        derived = dimension.find(DATA_TYPE + "new-dimension")
        holder = dimension if derived is None else self._transform(derived.get(DATA_TYPE + "transformation-ref"))
        parameters = [self._parameter(name, reference) for name in channel_names(holder)]
        if len(parameters) != (1 if derived is None else 2):
            raise UnusableGateError("has an axis without a channel")
        if derived is not None:
            ratio = Ratio(parameters[1], *(number(holder[-1], TRANSFORMS + name) for name in "ABC"))
        if name := dimension.get(GATING + "transformation-ref"):
            transform = self._transform(name)
            return Axis(parameters[0], _scale(transform[-1]), *_bounds(transform, 1), ratio), 1.0
        top = 4.0 if ratio else self.builder.top(parameters[0])
        straight = local_name(dimension.getparent()) in ("PolygonGate", "EllipsoidGate") or ratio
        scale = Linear(0.0, top) if straight else self.builder.usual_scale(parameters[0])
        return Axis(parameters[0], scale, *_bounds(holder, top), ratio), top if straight else 0.0

    def _transform(self, name: str | None) -> Element:
        if name not in self.transforms or not len(self.transforms[name]):
            raise UnusableGateError(f"uses the transformation {name!r}, which is not there")
        return self.transforms[name]

    def _parameter(self, name: str, reference: str | None) -> int:
        if reference in (None, "FCS", "uncompensated"):
            return self.builder.parameter(name, reference == "FCS")
        if reference not in self.matrices:
            raise UnusableGateError(f"uses the matrix {reference!r}, which is not there")
        dyes, detectors = _matrix_names(self.matrices[reference])
        name = dict(zip(dyes, detectors, strict=False)).get(name, name)
        if reference == self.main:
            return self.builder.parameter(name, True)
        if (other := _spectrum_matrix(self.matrices[reference])) is None:
            raise UnusableGateError(f"uses the matrix {reference!r}, which cannot be inverted")
        return self.builder.parameter(name, True, Matrix.of(other.channels, other.matrix))


def _matrix_names(element: Element) -> list[list[str]]:
    return [
        [name for part in element.iterfind(TRANSFORMS + tag) for name in channel_names(part)]
        for tag in ("fluorochromes", "detectors")
    ]


def _spectrum_matrix(element: Element) -> Spillover | None:
    dyes, detectors = _matrix_names(element)
    try:
        values = np.array(
            [[number(cell, TRANSFORMS + "value") for cell in row] for row in element.iterfind(TRANSFORMS + "spectrum")]
        )
        if element.get(TRANSFORMS + "matrix-inverted-already") in ("true", "1"):
            values = np.linalg.pinv(values)
    except (UnusableGateError, ValueError):
        return None
    return squared(tuple(detectors), values) if values.shape == (len(dyes), len(detectors)) else None


def _bounds(transform: Element, unit: float) -> tuple[float | None, float | None]:
    low, high = (
        None if transform.get(name) is None else number(transform, name) / unit
        for name in (TRANSFORMS + "boundMin", TRANSFORMS + "boundMax")
    )
    return low, high


def _scale(element: Element) -> Scale:
    def values(names: str) -> list[float]:
        return [number(element, TRANSFORMS + name) for name in names]

    kind = local_name(element)
    scale: Scale | None = None
    if kind == "flin":
        scale = Linear(0.0 - values("A")[0], values("T")[0])
    elif kind == "flog" and abs(values("M")[0]) < 100:
        scale = Log(values("T")[0] / 10 ** values("M")[0], values("M")[0])
    elif kind == "fasinh":
        scale = Arcsinh(*values("TMA"))
    elif kind in ("logicle", "hyperlog"):
        scale = (Logicle if kind == "logicle" else Hyperlog)(*values("TWMA"))
    if scale is None or not is_usable(scale):
        raise UnusableGateError(f"is on a scale ({kind}) that is damaged or not supported")
    return scale


Sides = tuple[float | None, float | None]


def _dimensions(element: Element, quadrant: Element | None) -> tuple[list[Element], list[Sides]]:
    if quadrant is None:
        dimensions = element.findall(GATING + "dimension")
        limits = list(map(sides, dimensions))
    else:
        dividers = {each.get(GATING + "id"): each for each in element.iterfind(GATING + "divider")}
        dimensions, limits = [], []
        for position in quadrant.iterfind(GATING + "position"):
            try:
                dimensions.append(dividers[position.get(GATING + "divider_ref")])
                cuts = [float(value.text) for value in dimensions[-1].iterfind(GATING + "value")]
            except (KeyError, TypeError, ValueError) as error:
                raise UnusableGateError("has a damaged divider") from error
            at = number(position, GATING + "location")
            below, above = [cut for cut in cuts if cut <= at], [cut for cut in cuts if cut > at]
            limits.append((max(below, default=None), min(above, default=None)))
    if not dimensions:
        raise UnusableGateError("has no axes")
    return dimensions, limits


def _shape(element: Element, axes: tuple[Axis, ...], units: np.ndarray, limits: list[Sides]) -> Region:
    kind = local_name(element)
    if kind in ("RectangleGate", "QuadrantGate"):
        return Rectangle(tuple(_sides(*each) for each in zip(axes, units.tolist(), limits, strict=True)))
    if kind == "PolygonGate" and len(axes) == 2:
        return Polygon(
            tuple((_linear(axes[0], units[0], x), _linear(axes[1], units[1], y)) for x, y in points(element, 3))
        )
    if kind != "EllipsoidGate":
        raise UnusableGateError(f"is a {kind}, which is not supported")
    centre = np.array([number(each, DATA_TYPE + "value") for each in element.iterfind(f"{GATING}mean/*")])
    entries = [number(each, DATA_TYPE + "value") for each in element.iterfind(f"{GATING}covarianceMatrix/*/*")]
    distances = [number(each, DATA_TYPE + "value") for each in element.iterfind(GATING + "distanceSquare")]
    if not 1 < len(axes) == len(centre) or len(entries) != len(axes) ** 2 or len(distances) != 1:
        raise UnusableGateError("is a damaged ellipse")
    covariance = np.reshape(entries, (len(axes), -1)) * distances[0] / np.outer(units, units)
    # Only the symmetric part of its inverse counts.
    precision = np.linalg.pinv(covariance)
    precision = (precision + precision.T) / 2
    if np.linalg.eigvalsh(precision).min() <= 0:
        raise UnusableGateError("is an ellipse without an area")
    return Ellipse.of(centre / units, np.linalg.inv(precision))


def _sides(axis: Axis, unit: float, limits: Sides) -> Sides:
    low, high = limits
    # Events held at the upper bound are outside a gate that ends there, unlike in FlowJo.
    if high is not None and unit and high / unit == axis.ceiling:
        high -= 1e-8 * unit
    # Values below zero have no logarithm, so they are in no gate on that scale.
    lowest = 0.0 if isinstance(axis.scale, Log) and axis.floor is None and high is not None else None
    return lowest if low is None else _linear(axis, unit, low), None if high is None else _linear(axis, unit, high)


def _linear(axis: Axis, unit: float, coordinate: float) -> float:
    if unit != 1:
        return coordinate
    with np.errstate(over="ignore"):
        value = float(np.clip(axis.scale.inverse(np.array([coordinate]))[0], -1e100, 1e100))
    # A whole number on the border must stay on it.
    return float(round(value)) if abs(value - round(value)) < 1e-11 * abs(value) else value
