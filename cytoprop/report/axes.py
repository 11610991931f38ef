"""Axes as the page draws them.

One has a `name`, its ends `low` and `high`, and its `marker`'s place in the panel. One that is not linear has
`decades`, pairs of a value on the instrument and its place between the ends, and the places of `minor` marks.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cytoprop.gates.scales import Linear, Scale, ticks

_POWERS = 10.0 ** np.arange(-2, 10)
_CLOSEST_DECADES = 0.12  # Of the axis. Closer ones get no marks between them.

AxisRecord = dict[str, Any]
ArrayMap = Callable[[np.ndarray], np.ndarray]


def scale_axis(name: str, scale: Scale, marker: int | None) -> AxisRecord:
    """On the scale that a gate was drawn on."""
    if isinstance(scale, Linear):
        return _record(name, marker, scale.bottom, scale.top)
    major, minor = ticks(scale)
    decades = np.column_stack([major, scale.forward(major).round(4).clip(0, 1)]).tolist()
    return _record(name, marker, 0, 1) | {"decades": decades, "minor": scale.forward(minor).round(3).tolist()}


def marker_axes(names: Sequence[str], populations: Sequence[np.ndarray], rescale: ArrayMap | None) -> list[AxisRecord]:
    """For the values, (events, markers), of each population, which went through the transform `rescale`."""
    marks = np.outer(np.r_[_POWERS, -_POWERS], np.arange(1, 11))
    linear = np.repeat(np.r_[0, marks.ravel()][:, None], len(names), axis=1)
    places = rescale(linear) if rescale else linear
    transformed = ~np.isclose(places, linear).all(axis=0)
    axes = []
    for marker, (name, low, high) in enumerate(zip(names, *_limits(populations, transformed), strict=True)):
        axis, own = _record(name, marker, low, high), places[1:, marker].astype(float).reshape(marks.shape)
        if transformed[marker]:
            decades = np.column_stack([np.r_[0, marks[:, 0]], np.r_[places[0, marker], own[:, 0]].round(4)])
            minor = own[np.abs(own[:, -1] - own[:, 0]) > _CLOSEST_DECADES * (high - low), 1:-1]
            axis["decades"] = decades[np.isfinite(decades[:, 1])].tolist()
            axis["minor"] = minor[(minor > low) & (minor < high)].round(3).tolist()
        axes.append(axis)
    return axes


def _record(name: str, marker: int | None, low: float, high: float) -> AxisRecord:
    return {"name": name, "marker": marker, "low": float(low), "high": float(high), "decades": None, "minor": []}


def _limits(populations: Sequence[np.ndarray], transformed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ends that hold nearly all of every population whatever its outliers, with room for a target to drift."""
    shares = [0.02, 0.1, 0.9, 0.98]
    ends = np.array([np.quantile(each, shares, axis=0, method="nearest") for each in populations if len(each)], float)
    # A far outlier is 2% of a small population, so the fence is set by the populations' middles.
    inner_low, inner_high = ends[:, 1].min(axis=0), ends[:, 2].max(axis=0)
    fence = np.where(inner_high > inner_low, inner_high - inner_low, np.inf)
    low = np.maximum(ends[:, 0].min(axis=0), inner_low - 0.3 * fence)
    high = np.minimum(ends[:, 3].max(axis=0), inner_high + fence)
    low = np.where(transformed, np.minimum(low, 0), low)
    span = np.where(high > low, high - low, 10.0)
    # A decade more, since a marker that is off in the source may be on in a target.
    return low - 0.08 * span, high + np.where(transformed, np.log(10), 0.14 * span)
