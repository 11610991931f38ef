"""From corners on a display to the shapes of gates."""

import numpy as np
from msgspec.structs import replace

from cytoprop.formats.gate_files.flowjo_gates import DISPLAY
from cytoprop.gates.shapes import Ellipse, GatePath, Polygon, Rectangle
from cytoprop.gates.tree import Gate
from cytoprop.report.gate_plots import Display
from cytoprop.review.requests import Corners

_ROUNDING = 1e-6


def new_gate(path: GatePath, display: Display, corners: Corners, polygon: bool) -> Gate:
    """A polygon is counted on FlowJo's grid, so that both programs give one figure."""
    places, axes = np.array(corners), tuple(display.axes)
    if polygon:
        return Gate(path, Polygon(tuple(map(tuple, display.to_linear(places).tolist())), DISPLAY), axes)
    return Gate(path, Rectangle(tuple((low, high) for low, high in _sides(display, places))), axes)


def with_corners(gate: Gate, display: Display, corners: Corners) -> Gate:
    """Whatever is still where the display showed it keeps its exact value."""
    places, shown = np.array(corners), np.reshape(display.outline(gate) or [], (-1, 2)) / 1000
    if places.shape == shown.shape and np.allclose(places, shown, rtol=0, atol=_ROUNDING):
        return gate
    # The gate may list its axes the other way round.
    order = [[each.parameter for each in display.axes].index(axis.parameter) for axis in gate.axes]
    shape, linear = gate.shape, display.to_linear(places)
    if isinstance(shape, Rectangle):
        sides = _sides(display, places)
        for own, side in zip(shape.sides, order, strict=True):
            for end, corner in enumerate((0, 2)):
                if abs(places[corner, side] - shown[corner, side]) < _ROUNDING:
                    sides[side][end] = own[end]
        return replace(gate, shape=Rectangle(tuple((sides[side][0], sides[side][1]) for side in order)))
    if isinstance(shape, Polygon):
        same = np.abs(places[:, None, order] - shown[:, order]) < _ROUNDING
        nearest = (same * 2 + same.all(axis=2, keepdims=True)).argmax(axis=1)
        vertices = np.where(
            same.any(axis=1), np.take_along_axis(np.array(shape.vertices), nearest, 0), linear[:, order]
        )
        return replace(gate, shape=Polygon(tuple(map(tuple, vertices.tolist())), shape.grid))
    # Points evenly spread around an ellipse have half its covariance.
    points = np.array([axis.scale.forward(linear[:, side].copy()) for axis, side in zip(gate.axes, order, strict=True)])
    return replace(gate, shape=Ellipse.of(points.mean(axis=1), 2 * np.cov(points, bias=True) + 1e-9 * np.eye(2)))


def _sides(display: Display, places: np.ndarray) -> list[list[float | None]]:
    """For each axis of the display. A side on the frame is open."""
    ends = np.array([places.min(axis=0), places.max(axis=0)])
    return [
        [low if lowest > _ROUNDING else None, high if highest < 1 - _ROUNDING else None]
        for (low, high), (lowest, highest) in zip(display.to_linear(ends).T.tolist(), ends.T, strict=False)
    ]
