"""One sample's gates as Gating-ML 2.0."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from math import log10
from pathlib import Path

import numpy as np
from lxml import etree
from msgspec.structs import replace

from cytoprop.files import write_gates
from cytoprop.formats.gate_files.document import DATA_TYPE, GATING, NAMESPACES, TRANSFORMS, Element
from cytoprop.formats.gate_files.record import REMARK, gate_remark, sample_remark
from cytoprop.formats.gate_files.stable import under_stable_gate
from cytoprop.formats.gate_files.writing import add, add_points, text, written_sides, written_vertices
from cytoprop.formats.sample_gates import SampleGates
from cytoprop.gates.axis import Axis, Matrix
from cytoprop.gates.scales import Arcsinh, Biex, Hyperlog, Linear, Log, Logicle, Scale
from cytoprop.gates.shapes import Boolean, Ellipse, GatePath, Rectangle
from cytoprop.gates.tree import Gate

_DYE = "Comp-"


def write_gatingml(path: Path, gates: SampleGates) -> None:
    gates = gates.with_gain(False)
    root = etree.Element(GATING + "Gating-ML", nsmap=NAMESPACES)
    add(add(root, DATA_TYPE + "custom_info"), REMARK).text = sample_remark(gates)
    writer = _Writer(root, under_stable_gate(gates) if gates.unstable else gates)
    identifiers = {gate.path: writer.identifier(gate.identifier or gate.path[-1]) for gate in writer.gates.tree.gates}
    for gate in writer.gates.tree.gates:
        writer.add_gate(gate, identifiers)
    write_gates(path, etree.tostring(root, encoding="UTF-8", xml_declaration=True, pretty_print=True))


@dataclass
class _Writer:
    root: Element
    gates: SampleGates
    taken: set[str] = field(default_factory=lambda: {"root", "FCS", "uncompensated"})
    defined: dict[object, str] = field(default_factory=dict)  # the identifiers of matrices and transformations

    def identifier(self, name: str) -> str:
        """As near to the name as XML allows, since some programs show nothing else."""
        stem = re.sub(r"[^A-Za-z0-9_.-]+", "_", name.replace("+", "pos"))
        stem = found = stem if re.match("[A-Za-z_]", stem) else f"_{stem}"
        number = 1
        while found in self.taken:
            found = f"{stem}_{(number := number + 1)}"
        self.taken.add(found)
        return found

    def add_gate(self, gate: Gate, identifiers: dict[GatePath, str]) -> None:
        own, parent = identifiers[gate.path], identifiers.get(gate.path[:-1])
        if isinstance(gate.shape, Boolean):
            operands = [(identifiers[path], negated) for path, negated in gate.shape.operands]
            self._add_boolean(own, parent, gate.path[-1], gate.shape.operator, operands)
        elif gate.inverted:
            inside = self.identifier(f"{own}_inside")
            add(self._add_region(inside, parent, gate)[0], "outline_of").text = own
            self._add_boolean(own, parent, gate.path[-1], "not", [(inside, False)])
        else:
            self._add_region(own, parent, gate)

    def _start(self, tag: str, identifier: str, parent: str | None, name: str) -> Element:
        element = add(self.root, GATING + tag, {GATING + "id": identifier, GATING + "parent_id": parent})
        add(add(element, DATA_TYPE + "custom_info"), "name").text = text(name)
        return element

    def _add_boolean(
        self, own: str, parent: str | None, name: str, operator: str, operands: list[tuple[str, bool]]
    ) -> None:
        # The standard's `not` takes one operand, and its `and` and `or` at least two.
        if operator == "not" and len(operands) > 1:
            operator, operands = "and", [(other, not negated) for other, negated in operands]
        holder = add(self._start("BooleanGate", own, parent, name), GATING + operator)
        for other, negated in operands * (2 if operator != "not" and len(operands) == 1 else 1):
            add(
                holder,
                GATING + "gateReference",
                {GATING + "ref": other, GATING + "use-as-complement": "true" if negated else None},
            )

    def _add_region(self, own: str, parent: str | None, gate: Gate) -> Element:
        shape, name = gate.shape, gate.path[-1]
        axes = [_standard(axis) for axis in gate.axes]
        if isinstance(shape, Rectangle):
            element = self._start("RectangleGate", own, parent, name)
            for axis, (low, high) in zip(gate.axes, written_sides(shape, gate.axes), strict=True):
                self._add_dimension(element, axis, {GATING + "min": low, GATING + "max": high})
        else:
            round_ = isinstance(shape, Ellipse) and [axis.scale for axis in axes] == [axis.scale for axis in gate.axes]
            element = self._start("EllipsoidGate" if round_ else "PolygonGate", own, parent, name)
            for axis in axes:
                self._add_dimension(element, axis, {GATING + "transformation-ref": self._transformation(axis)})
            if isinstance(shape, Ellipse) and round_:
                _add_ellipse(element, shape)
            else:
                vertices = written_vertices(gate, [axis.scale for axis in axes])
                add_points(
                    element,
                    np.column_stack([axis.scale.forward(at) for axis, at in zip(axes, vertices.T, strict=True)]),
                )
        add(element[0], REMARK).text = gate_remark(gate, element)
        return element

    def _add_dimension(self, element: Element, axis: Axis, attributes: dict[str, object]) -> None:
        parameters = [self.gates.tree.parameters[at] for at in axis.parameters]
        matrix = parameters[0].matrix or self.gates.matrix if any(each.compensated for each in parameters) else None
        reference = {GATING + "compensation-ref": self._matrix(matrix) if matrix else "uncompensated"}
        dimension = add(element, GATING + "dimension", reference | attributes)
        # A compensated axis is a fluorochrome. Given its detector, CytoML counts on uncompensated values.
        names = [_DYE * bool(matrix and each.channel in matrix.channels) + each.channel for each in parameters]
        if axis.ratio is None:
            _add_names(dimension, names)
            return
        identifier = self.identifier("Ratio")
        values = {"A": axis.ratio.factor, "B": axis.ratio.above, "C": axis.ratio.below}
        ratio = add(
            add(self.root, TRANSFORMS + "transformation", {TRANSFORMS + "id": identifier}),
            TRANSFORMS + "fratio",
            _qualified(values),
        )
        _add_names(ratio, names)
        add(dimension, DATA_TYPE + "new-dimension", {DATA_TYPE + "transformation-ref": identifier})

    def _matrix(self, matrix: Matrix) -> str:
        if matrix not in self.defined:
            self.defined[matrix] = self.identifier("Matrix")
            element = add(self.root, TRANSFORMS + "spectrumMatrix", {TRANSFORMS + "id": self.defined[matrix]})
            _add_names(add(element, TRANSFORMS + "fluorochromes"), (_DYE + name for name in matrix.channels))
            _add_names(add(element, TRANSFORMS + "detectors"), matrix.channels)
            for row in matrix.rows:
                spectrum = add(element, TRANSFORMS + "spectrum")
                for value in row:
                    add(spectrum, TRANSFORMS + "coefficient", {TRANSFORMS + "value": value})
        return self.defined[matrix]

    def _transformation(self, axis: Axis) -> str:
        if (key := (axis.scale, axis.floor, axis.ceiling)) not in self.defined:
            self.defined[key] = self.identifier("Scale")
            attributes = {"id": self.defined[key], "boundMin": axis.floor, "boundMax": axis.ceiling}
            tag, values = _parameters(axis.scale)
            add(
                add(self.root, TRANSFORMS + "transformation", _qualified(attributes)),
                TRANSFORMS + tag,
                _qualified(values),
            )
        return self.defined[key]


def _standard(axis: Axis) -> Axis:
    """Gating-ML has no biex, its log loses values below zero, and its linear scale cannot begin above zero."""
    scale = axis.scale
    if (axis.floor, axis.ceiling) != (0, 1):
        return axis
    if isinstance(scale, Biex):
        width = min(log10(-scale.width) / 2, scale.decades / 2)
        scale = Logicle(scale.top, width, scale.decades) if width > 0 else Arcsinh(scale.top, scale.decades)
    elif isinstance(scale, Log):
        scale = Arcsinh(scale.bottom * 10**scale.decades, scale.decades + 1)
    elif isinstance(scale, Linear):
        scale = Linear(min(scale.bottom, 0.0), scale.top)
    return replace(axis, scale=scale, floor=None, ceiling=None)


def _parameters(scale: Scale) -> tuple[str, dict[str, float]]:
    if isinstance(scale, Linear):
        return "flin", {"T": scale.top, "A": 0.0 - scale.bottom}
    if isinstance(scale, Log):
        return "flog", {"T": scale.bottom * 10**scale.decades, "M": scale.decades}
    values = {"T": scale.top, "M": scale.decades, "A": scale.negative}
    if isinstance(scale, Logicle):
        return "hyperlog" if isinstance(scale, Hyperlog) else "logicle", values | {"W": scale.width}
    return "fasinh", values


def _qualified(attributes: Mapping[str, object]) -> dict[str, object]:
    return {TRANSFORMS + name: value for name, value in attributes.items()}


def _add_names(parent: Element, names: Iterable[str]) -> None:
    for name in names:
        add(parent, DATA_TYPE + "fcs-dimension", {DATA_TYPE + "name": name})


def _add_ellipse(element: Element, ellipse: Ellipse) -> None:
    mean, matrix = add(element, GATING + "mean"), add(element, GATING + "covarianceMatrix")
    for centre, entries in zip(ellipse.centre, ellipse.covariance, strict=True):
        add(mean, GATING + "coordinate", {DATA_TYPE + "value": centre})
        row = add(matrix, GATING + "row")
        for entry in entries:
            add(row, GATING + "entry", {DATA_TYPE + "value": entry})
    add(element, GATING + "distanceSquare", {DATA_TYPE + "value": 1.0})
