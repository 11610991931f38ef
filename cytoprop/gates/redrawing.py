"""Outlines that hold nearly a gate's events for programs that lack its scale, FlowJo's grid or FlowJo's edges."""

from collections.abc import Sequence

import numpy as np

from cytoprop.gates.axis import Axis
from cytoprop.gates.polygons import cell_edges, cell_of
from cytoprop.gates.scales import Scale
from cytoprop.gates.shapes import Polygon

_FAR = 10  # times the range of an axis
_OUTWARD = 0.49  # of a cell
_TOLERANCE = 2e-4  # of the display


def off_the_grid(polygon: Polygon, axes: Sequence[Axis]) -> np.ndarray:
    """Linear vertices in the same cells, so that FlowJo counts as before, placed for a program without a grid.

    Each is in the middle of its cell, or at its outer side on an upright or level edge, whose cells are all inside.
    An edge along the border of the display gets two more, far beyond it, around the events that FlowJo piles there.
    """
    grid, corners = polygon.grid, np.array(polygon.vertices)
    cells = np.column_stack([cell_of(corners[:, at].copy(), axes[at].scale, grid) for at in (0, 1)])
    cells = cells[(cells != np.roll(cells, 1, axis=0)).any(axis=1)]
    if len(cells) < 3:
        return corners
    steps = np.roll(cells, -1, axis=0) - cells
    turning = np.sign((cells[:, 0] * steps[:, 1] - cells[:, 1] * steps[:, 0]).sum())
    outward = np.where(steps == 0, np.sign(steps[:, ::-1]) * [1, -1] * turning, 0)
    shifts = np.sign(outward + np.roll(outward, 1, axis=0))
    placed, beyond = np.empty(cells.shape), np.empty(cells.shape)
    for at, scale in enumerate(axis.scale for axis in axes):
        first = scale.forward(cell_edges(scale, grid)[:1])
        placed[:, at] = scale.inverse(first + (cells[:, at] - 0.5 + _OUTWARD * shifts[:, at]) / grid)
        bottom, top = scale.inverse(np.array([0.0, 1.0]))
        beyond[:, at] = np.where(cells[:, at] == 0, bottom - _FAR * (top - bottom), top + _FAR * (top - bottom))
    along_border = (steps == 0) & ((cells == 0) & (outward < 0) | (cells == grid - 1) & (outward > 0))
    vertices = []
    for at in range(len(cells)):
        before, after = along_border[at - 1], along_border[at]
        if before.any():
            vertices.append(np.where(before | after, beyond[at], placed[at]))
        if not (before.any() and after.any()):
            vertices += [placed[at], *[np.where(after, beyond[at], placed[at])] * bool(after.any())]
    # As precise as events are. The last digits of a scale's inverse depend on the processor, and files should not.
    return np.array(vertices, np.float32).astype(float)


def on_scales(vertices: np.ndarray, drawn_on: Sequence[Scale], wanted: Sequence[Scale]) -> np.ndarray:
    """Linear vertices, with more between them wherever an edge would bend on the `wanted` scales."""

    def forward(scales: Sequence[Scale], linear: np.ndarray) -> np.ndarray:
        return np.column_stack([scale.forward(values) for scale, values in zip(scales, linear.T, strict=True)])

    for _ in range(6):
        places, shown = forward(drawn_on, vertices), forward(wanted, vertices)
        halfway = (places + np.roll(places, -1, axis=0)) / 2
        middles = np.column_stack([scale.inverse(at) for scale, at in zip(drawn_on, halfway.T, strict=True)])
        (x, y), (to_x, to_y) = (np.roll(shown, -1, axis=0) - shown).T, (forward(wanted, middles) - shown).T
        bent = np.flatnonzero((x * y != 0) & (np.abs(x * to_y - y * to_x) > _TOLERANCE * np.hypot(x, y)))
        vertices = np.insert(vertices, bent + 1, middles[bent], axis=0)
    return vertices
