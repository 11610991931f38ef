"""Keeping the page of a large study small, at the cost of the detail in its fullest plots."""

import json
from typing import Any

import numpy as np

from cytoprop.report.packing import coarsened
from cytoprop.report.preview import Preview, thinned

# With its code and its table of checksums, the page then stays under 25 MB.
DATA_BYTES = 23_500_000


def json_length(data: Any) -> int:
    return len(json.dumps(data, separators=(",", ":")))


def fitted(previews: list[Preview], room: int) -> list[Preview]:
    """The previews within `room` characters together, if the coarsest plots allow it."""
    if (excess := json_length(previews) - room) <= 0:
        return previews
    if "plots" not in previews[0]:
        lengths = [len(each["dots"]) + len(each["labels"]) for each in previews]
        longest = _level(lengths, excess)
        return [thinned(preview, longest) for preview in previews]
    grids = [[plot[kind] for plot in each["plots"] for kind in ("grid", "odd") if kind in plot] for each in previews]
    longest = _level([len(grid["cells"]) for own in grids for grid in own], excess)

    def lighter(plot: dict[str, Any]) -> dict[str, Any]:
        return plot | {kind: coarsened(plot[kind], longest) for kind in ("grid", "odd") if kind in plot}

    return [preview | {"plots": [*map(lighter, preview["plots"])]} for preview in previews]


def _level(lengths: list[int], excess: int) -> int:
    """The greatest length at which cutting all the longer ones saves `excess`."""
    ordered = np.sort([0, *lengths])[::-1]
    return max(0, int(((np.cumsum(ordered) - excess) / np.arange(1, len(ordered) + 1)).max()))
