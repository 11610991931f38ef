"""The weighted mean of several sources' gates, which evens out how each happened to be drawn."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from cytoprop.drift.histograms import Bins
from cytoprop.gates.shapes import Polygon, Rectangle
from cytoprop.gates.tree import Gate

_SAME_CORNER = 0.2  # Of the plot's side. Coordinates further apart are not the same one, adjusted.


def form_of(gate: Gate) -> object:
    """Equal for gates whose coordinates correspond."""
    shape, coordinates = gate.shape, _coordinates(gate)
    layout = np.isnan(coordinates).tobytes() if isinstance(shape, Rectangle | Polygon) else None
    return type(shape), layout, gate.inverted, [axis.parameter for axis in gate.axes]


def blend(gates: Sequence[Gate], weights: np.ndarray, bins: dict[int, Bins]) -> Gate:
    """Of gates of one form; `bins` are by parameter. An ellipse, and a side on an axis's edge, stay the first's."""
    first = gates[0]
    if len(gates) == 1 or not isinstance(first.shape, Rectangle | Polygon):
        return first
    rows = []
    for axis, linear in zip(first.axes, np.stack([_coordinates(gate) for gate in gates], axis=1), strict=True):
        own, shown = bins[axis.parameter], axis.scale.forward(linear[0])
        places = np.arcsinh(linear / own.transform.cofactor)
        gaps = places - places[0]
        counted = weights[:, None] * (np.abs(gaps) < _SAME_CORNER * (own.high - own.low))
        move = (counted * np.nan_to_num(gaps)).sum(axis=0) / np.maximum(counted.sum(axis=0), 1e-12)
        stays = (move == 0) | axis.at_floor(shown) | axis.at_ceiling(shown)
        rows.append(np.where(stays, linear[0], own.transform.inverse(places[0] + move)).tolist())
    if isinstance(first.shape, Polygon):
        return replace(first, shape=replace(first.shape, vertices=tuple(zip(*rows, strict=True))))
    sides = tuple((None if np.isnan(low) else low, None if np.isnan(high) else high) for low, high in rows)
    return replace(first, shape=Rectangle(sides))


def _coordinates(gate: Gate) -> np.ndarray:
    """Linear values, (axes, coordinates), with NaN for an open side."""
    if isinstance(gate.shape, Polygon):
        return np.array(gate.shape.vertices, float).T
    return np.array(gate.shape.sides if isinstance(gate.shape, Rectangle) else (), float)
