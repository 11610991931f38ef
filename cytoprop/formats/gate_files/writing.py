"""What the writers of workspaces and of Gating-ML share."""

import re
from collections.abc import Mapping

import numpy as np
from lxml import etree

from cytoprop.formats.gate_files.document import DATA_TYPE, GATING, Element
from cytoprop.gates.axis import Axis
from cytoprop.gates.redrawing import off_the_grid, on_scales
from cytoprop.gates.scales import Scale
from cytoprop.gates.shapes import Polygon, Rectangle
from cytoprop.gates.tree import Gate

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def text(value: object) -> str:
    """A number keeps all its digits; a character that XML cannot hold is replaced."""
    return repr(float(value)) if isinstance(value, float) else _NOT_XML.sub("\ufffd", str(value))


def add(parent: Element, tag: str, qualified: Mapping[str, object] | None = None, /, **plain: object) -> Element:
    """A child element. Attributes that are None are left out."""
    attributes = {**(qualified or {}), **plain}
    return etree.SubElement(parent, tag, {name: text(value) for name, value in attributes.items() if value is not None})


def add_points(parent: Element, points: np.ndarray) -> None:
    for point in points.tolist():
        vertex = add(parent, GATING + "vertex")
        for value in point:
            add(vertex, GATING + "coordinate", {DATA_TYPE + "value": value})


def written_sides(shape: Rectangle, axes: tuple[Axis, ...]) -> list[tuple[float | None, float | None]]:
    """Sides on the edge of an axis are left out, since other programs do not pile events there. One must remain."""
    sides: list[tuple[float | None, float | None]] = []
    for axis, drawn, (low, high) in zip(axes, shape.sides, shape.limits(axes), strict=True):
        bottom, top = axis.scale.inverse(np.array([0.0, 1.0])).tolist()
        if low == np.inf:
            edge = next(side for side in drawn if side is not None)
            sides.append((edge, edge))
        elif high == np.inf or axis.at_ceiling(axis.scale.forward(np.array([high])))[0]:
            sides.append((low if low > -np.inf else bottom - 1000 * (top - bottom), None))
        else:
            sides.append((low if low > -np.inf else None, high))
    return sides


def written_vertices(gate: Gate, scales: list[Scale]) -> np.ndarray:
    """The linear vertices of a polygon or a flat ellipse, for edges that are straight on `scales`."""
    drawn_on = [axis.scale for axis in gate.axes]
    if isinstance(gate.shape, Polygon):
        vertices = off_the_grid(gate.shape, gate.axes) if gate.shape.grid else np.array(gate.shape.vertices)
    else:
        vertices = np.column_stack([scale.inverse(at) for scale, at in zip(drawn_on, gate.outline().T, strict=True)])
    return vertices if scales == drawn_on else on_scales(vertices, drawn_on, scales)
