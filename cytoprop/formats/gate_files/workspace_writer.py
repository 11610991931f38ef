"""A FlowJo workspace in which every sample has its own gates, scales and matrix."""

import uuid
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from urllib.parse import quote

import numpy as np
from lxml import etree
from msgspec.structs import astuple, replace

from cytoprop.errors import InputError
from cytoprop.files import write_gates
from cytoprop.formats.gate_files.document import DATA_TYPE, GATING, NAMESPACES, TRANSFORMS, Element
from cytoprop.formats.gate_files.flowjo_gates import DISPLAY, SCALES
from cytoprop.formats.gate_files.record import REMARK, Saved, Written, sample_remark
from cytoprop.formats.gate_files.stable import under_stable_gate
from cytoprop.formats.gate_files.workspace import OPERATORS
from cytoprop.formats.gate_files.writing import add, add_points, text, written_sides, written_vertices
from cytoprop.formats.gating import unique_names
from cytoprop.formats.sample_gates import GatedFile, SampleGates
from cytoprop.gates.axis import Axis, Matrix, Parameter
from cytoprop.gates.scales import Arcsinh, Hyperlog, Linear, Logicle, Scale
from cytoprop.gates.shapes import Boolean, Ellipse, GatePath, Polygon, Rectangle, Region
from cytoprop.gates.tree import Gate, GateTree

_PREFIX = "Comp-"
_NODES = {operator: tag for tag, operator in OPERATORS.items()}
_XMLNS = [f' xmlns:{prefix}="{namespace}"'.encode() for prefix, namespace in NAMESPACES.items()]


def check_writable(path: Path, tree: GateTree) -> None:
    """Gating-ML can say things that a workspace cannot."""
    for gate in tree.gates:
        negated = isinstance(gate.shape, Boolean) and any(negated for _, negated in gate.shape.operands)
        derived = any(axis.ratio or tree.parameters[axis.parameter].matrix for axis in gate.axes)
        if negated or derived or len(gate.axes) > 2:
            raise InputError(
                f"{path}: FlowJo has no gate like {gate.path[-1]!r}, which uses a ratio, a second matrix, a complement "
                "or over two axes. Give --gates-out a folder, for Gating-ML."
            )


def write_workspace(path: Path, samples: Sequence[GatedFile]) -> None:
    for sample in samples:
        check_writable(path, sample.gates.tree)
    write_gates(path, WorkspaceWriter().render(samples))


class WorkspaceWriter:
    """It keeps each sample's text, so that a workspace in which few samples have changed is quickly made again."""

    def __init__(self) -> None:
        self._root = etree.Element(
            "Workspace", version="20.0", flowJoVersion="10.8.1", curGroup="All Samples", nsmap=NAMESPACES
        )
        self._matrices: dict[Matrix, tuple[int, bytes]] = {}
        self._samples: dict[int, tuple[tuple[GatedFile, str, bool], Matrix | None, bytes]] = {}

    def render(self, samples: Sequence[GatedFile]) -> bytes:
        # All samples get the gate or none does, so that a population has one path in FlowJo's tables.
        any_unstable = any(sample.gates.unstable for sample in samples)
        made, parts = [], []
        for number, (sample, name) in enumerate(zip(samples, _names(samples), strict=True), 1):
            if number not in self._samples or self._samples[number][0] != (sample, name, any_unstable):
                self._samples[number] = (sample, name, any_unstable), *self._sample(sample, name, number, any_unstable)
            made.append(self._samples[number])
        parts += [etree.tostring(self._root, encoding="UTF-8", xml_declaration=True).removesuffix(b"/>")]
        matrices = dict.fromkeys(self._matrices[matrix][1] for _, matrix, _ in made if matrix)
        _add_groups(self._root, samples)
        parts += [b">\n<Matrices>\n", *matrices, b"</Matrices>\n", _taken(self._root), b"<SampleList>\n"]
        return b"".join([*parts, *(written for *_, written in made), b"</SampleList>\n</Workspace>\n"])

    def _sample(self, sample: GatedFile, name: str, number: int, stable: bool) -> tuple[Matrix | None, bytes]:
        gates = sample.gates.with_gain(True)
        if gates.matrix and gates.matrix not in self._matrices:
            _add_matrix(self._root, gates.matrix, len(self._matrices) + 1)
            self._matrices[gates.matrix] = len(self._matrices) + 1, _taken(self._root)
        element = add(self._root, "Sample")
        add(element, "DataSet", uri=_uri(sample.file), sampleID=number)
        written = _add_sample(element, name, number, under_stable_gate(gates) if stable and gates.tree.gates else gates)
        saved = Saved(text(sample.name), sample.gates, tuple(sample.groups), sample.record, tuple(written))
        add(element.find("Keywords"), "Keyword", name=REMARK.upper(), value=sample_remark(gates, saved))
        if sample.name != Path(name).stem:  # The name that results give it, by which users will look for it.
            element.find("SampleNode").set("annotation", text(sample.name))
        head, tag, rest = _taken(self._root).partition(b"<Transformations")
        return gates.matrix, head + (self._matrices[gates.matrix][1] if gates.matrix else b"") + tag + rest


def _names(samples: Sequence[GatedFile]) -> list[str]:
    """The files' names, with as many of their folders as set them apart."""
    names = unique_names([sample.file.parts for sample in samples])
    return [names[sample.file.parts].strip("/").replace("/", "_") for sample in samples]


def _taken(root: Element) -> bytes:
    """The root's only child, removed from it: elements take ten times the memory of their text."""
    etree.indent(root[0], " ")
    written = etree.tostring(root[0], encoding="utf-8")
    del root[0]
    for declaration in _XMLNS:
        written = written.replace(declaration, b"", 1)
    return written + b"\n"


def _uri(file: Path) -> str:
    """As Java writes it: `file:/C:/data/a%20b.fcs`, and four slashes before a server's name."""
    if not file.is_absolute():
        return "file:./" + quote(file.as_posix(), errors="surrogateescape")
    uri = file.as_uri()
    return uri.replace("file:///", "file:/", 1) if uri.startswith("file:///") else uri.replace("//", "////", 1)


def _label(channel: str, compensated: bool = False) -> str:
    return _PREFIX * compensated + channel.replace("/", "_")


def _name(parameter: Parameter) -> str:
    return _label(parameter.channel, parameter.compensated)


def _add_groups(root: Element, samples: Sequence[GatedFile]) -> None:
    groups = add(root, "Groups")
    for name in dict.fromkeys(["All Samples", *(group for sample in samples for group in sample.groups)]):
        everyone = name == "All Samples"
        node = add(groups, "GroupNode", name=name, annotation="", owningGroup=name, expanded=1, count=-1)
        group = add(node, "Group", name=name, live=int(everyone), role="ws.group.dlog.test", key="", synchronized=0)
        add(group, "Criteria")
        references = add(group, "SampleRefs")
        for number, sample in enumerate(samples, 1):
            if everyone or name in sample.groups:
                add(references, "SampleRef", sampleID=number)


def _add_matrix(parent: Element, matrix: Matrix, number: int) -> None:
    identifier, names = {TRANSFORMS + "id": uuid.UUID(int=number)}, list(map(_label, matrix.channels))
    attributes = {"spectral": 0, "prefix": _PREFIX, "suffix": "", "editable": 1, "status": "FINALIZED"}
    element = add(parent, TRANSFORMS + "spilloverMatrix", identifier, name=f"Matrix {number}", **attributes)
    listed = add(element, DATA_TYPE + "parameters")
    for dye, row in zip(names, matrix.rows, strict=True):
        add(listed, DATA_TYPE + "parameter", {DATA_TYPE + "name": dye}, userProvidedCompInfix=_PREFIX + dye)
        spill = add(
            element, TRANSFORMS + "spillover", {DATA_TYPE + "parameter": dye}, userProvidedCompInfix=_PREFIX + dye
        )
        for detector, value in zip(names, row, strict=True):
            add(spill, TRANSFORMS + "coefficient", {DATA_TYPE + "parameter": detector, TRANSFORMS + "value": value})


def _add_sample(element: Element, name: str, number: int, gates: SampleGates) -> list[Written]:
    tree, scales, written = gates.tree, _add_scales(element, gates), []
    keywords = add(element, "Keywords")
    for key, value in _keywords(name, gates).items():
        if value is not None:
            add(keywords, "Keyword", name=key, value=value)
    common = {"annotation": "", "owningGroup": "", "expanded": 1, "sortPriority": 10}
    nodes: dict[GatePath, Element] = {
        (): add(element, "SampleNode", name=name, count=gates.acquisition.events, sampleID=number, **common)
    }
    # A population opens on the plot of its first child.
    views = {gate.path[:-1]: gate.axes for gate in reversed(tree.gates) if gate.axes}
    _add_graph(nodes[()], tree, views.get((), ()))
    serials, identifiers = count(number * 10_000), {}
    for gate, events in zip(tree.gates, gates.counts, strict=True):
        parent = nodes[gate.path[:-1]]
        below = parent[-1] if parent[-1].tag == "Subpopulations" else add(parent, "Subpopulations")
        tag = _NODES[gate.shape.operator] if isinstance(gate.shape, Boolean) else "Population"
        node = nodes[gate.path] = add(below, tag, name=gate.path[-1], count=events, **common)
        _add_graph(node, tree, views.get(gate.path, gate.axes))
        operands = [path for path, _ in gate.shape.operands] if isinstance(gate.shape, Boolean) else []
        # FlowJo's Not holds its operand's shape too, and goes blank without it.
        shown = tree.gates[tree.places[operands[0]]] if tag == "NotNode" and len(operands) == 1 else gate
        names, shape = [_name(tree.parameters[axis.parameter]) for axis in shown.axes], gate.shape
        if names:
            identifiers[gate.path] = f"ID{next(serials)}"
            links = {GATING + "id": identifiers[gate.path], GATING + "parent_id": identifiers.get(gate.path[:-1])}
            shape = _add_shape(add(node, "Gate", links), shown, names, scales)
        if operands:
            dependents = add(node, "Dependents")
            for path in operands:
                add(dependents, "Dependent", name="/".join(path))
        written.append(Written(gate, tuple(names), gate.shape if operands else shape))
    return written


def _keywords(name: str, gates: SampleGates) -> dict[str, object]:
    keywords: dict[str, object] = {"$FIL": name, "$TOT": gates.acquisition.events, "$PAR": len(gates.channels)}
    for number, channel in enumerate(gates.channels, 1):
        top = channel.range and f"{channel.range:.12g}"
        values = {"N": channel.name, "S": channel.marker, "R": top, "G": channel.gain if channel.gain != 1 else None}
        keywords |= {f"$P{number}{letter}": value for letter, value in (values | {"E": channel.decades}).items()}
    clocked = any(channel.time for channel in gates.channels)
    return keywords | gates.clock | {"$TIMESTEP": gates.time_step if clocked else None}


def _add_scales(element: Element, gates: SampleGates) -> dict[str, Scale]:
    """A channel has one scale in FlowJo: that of its first gate, a polygon or an ellipse if there is one."""
    scales: dict[str, Scale] = {}
    for gate in sorted(gates.tree.gates, key=lambda gate: (isinstance(gate.shape, Rectangle), _is_open(gate))):
        for axis in gate.axes:
            parameter, scale = gates.tree.parameters[axis.parameter], axis.scale
            if parameter.time and _is_open(gate):
                scale = Linear(0.0, gates.duration or 1.0)
            scales.setdefault(_name(parameter), Logicle(*astuple(scale)) if isinstance(scale, Hyperlog) else scale)
    listed, clocks = add(element, "Transformations"), {_label(each.name) for each in gates.channels if each.time}
    raw = {_label(each.channel): scales[_name(each)] for each in gates.tree.parameters if _name(each) in scales}
    for name, scale in (raw | scales).items():
        tag, attributes = next((tag, names) for tag, (kind, names) in SCALES.items() if type(scale) is kind)
        values: dict[str, object] = {
            TRANSFORMS + key: value for key, value in zip(attributes, astuple(scale), strict=True)
        }
        if tag == "linear":
            values["gain"] = gates.time_step if name in clocks else 1
        elif tag != "log":
            values[TRANSFORMS + "length"] = DISPLAY
        if isinstance(scale, Arcsinh):
            values |= {TRANSFORMS + "maxRange": scale.top, TRANSFORMS + "W": -scale.top}
        add(add(listed, TRANSFORMS + tag, values), DATA_TYPE + "parameter", {DATA_TYPE + "name": name})
    return scales


def _is_open(gate: Gate) -> bool:
    return gate.shape == Rectangle.everything(len(gate.axes))


def _add_graph(node: Element, tree: GateTree, axes: Sequence[Axis]) -> None:
    kind = "Histogram" if len(axes) == 1 else "Pseudocolor"
    graph = add(node, "Graph", smoothing=0, backColor="#ffffff", foreColor="#000000", type=kind, fast=1)
    names = [_name(tree.parameters[axis.parameter]) for axis in axes]
    for dimension, name in zip("xy", [*names, "", ""], strict=False):
        add(graph, "Axis", dimension=dimension, name=name, label="", auto="auto")


def _add_shape(holder: Element, gate: Gate, names: list[str], by_name: dict[str, Scale]) -> Region:
    """Returns the shape that was written, which may only come close to the gate's."""
    shape, scales = gate.shape, [by_name[name] for name in names]
    axes = tuple(
        replace(axis, scale=scale, floor=0.0, ceiling=1.0) for axis, scale in zip(gate.axes, scales, strict=True)
    )
    sides, written = Rectangle.everything(len(names)).sides, shape
    attributes = {"eventsInside": int(not gate.inverted), "tint": "#000000", "isTinted": 0, "userDefined": 1}
    if isinstance(shape, Rectangle):
        element = add(holder, GATING + "RectangleGate", **attributes)
        written = Rectangle(sides := tuple(written_sides(shape, gate.axes)))
    elif isinstance(shape, Ellipse) and scales == [axis.scale for axis in gate.axes]:
        element = add(holder, GATING + "EllipsoidGate", **attributes)
    else:
        grid = shape.grid if isinstance(shape, Polygon) and axes == gate.axes else 0
        element = add(holder, GATING + "PolygonGate", quadId=-1, gateResolution=grid or None, **attributes)
        written = Polygon(tuple(map(tuple, written_vertices(gate, scales).tolist())), grid)
    for name, (low, high) in zip(names, sides, strict=True):
        dimension = add(element, GATING + "dimension", {GATING + "min": low, GATING + "max": high})
        add(dimension, DATA_TYPE + "fcs-dimension", {DATA_TYPE + "name": name})
    if isinstance(written, Polygon):
        add_points(element, np.array(written.vertices))
    elif isinstance(written, Ellipse):
        _add_ellipse(element, written)
    assert not isinstance(written, Boolean)
    return written


def _add_ellipse(element: Element, ellipse: Ellipse) -> None:
    (short, long), directions = np.linalg.eigh(np.array(ellipse.covariance) * DISPLAY**2)
    across, along = directions.T
    centre, both = np.array(ellipse.centre) * DISPLAY, np.array([[-1], [1]])
    element.set(GATING + "distance", repr(float(2 * np.sqrt(long))))
    # FlowKit fails on an exact circle.
    add_points(add(element, GATING + "foci"), centre + both * along * np.sqrt(max(long - short, 1e-10)))
    edge = np.vstack([both * along * np.sqrt(long), both * across * np.sqrt(short)])
    add_points(add(element, GATING + "edge"), centre + edge)
