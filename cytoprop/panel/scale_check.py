"""Whether a sample's values are written like the source's. If they are, it is treated like the source."""

from collections.abc import Sequence

import numpy as np

from cytoprop.errors import InputError, some_of
from cytoprop.formats.channels import LARGEST_LOGARITHM
from cytoprop.formats.sample import Sample
from cytoprop.panel.kinds import Shape, channel_kinds, shapes_of
from cytoprop.panel.marker import Marker
from cytoprop.panel.scales import RAW, Kind

_ENOUGH_EVENTS = 200  # to judge a distribution by its shape
_DRIFT = 3.0  # The factor by which gain or staining may move a channel.


def check_scale(
    markers: Sequence[Marker], sample: Sample, probe: np.ndarray, columns: Sequence[int | None], lenient: bool
) -> tuple[list[int | None], list[str]]:
    """The columns, less optional ones on another scale, and flags.

    Sorting, dim cells or no stain move values within the source's scale, so only values that it cannot hold are
    refused; with `lenient`, even those are flagged.
    """
    found = shapes_of(probe)
    stains = [
        (marker, found[column], column)
        for marker, column in zip(markers, columns, strict=True)
        if column is not None and marker.kind is not Kind.LINEAR
    ]
    apart = {column for marker, shape, column in stains if _cannot_hold(marker, shape)}
    kept = [None if at in apart and not marker.required else at for marker, at in zip(markers, columns, strict=True)]
    needed = [stain for stain in stains if stain[0].required]
    if differing := [marker for marker, _, column in needed if column in apart]:
        if lenient or 2 * len(differing) <= len(needed):
            return kept, [_flag(differing)]
        raise InputError(
            f"{sample.path}: its values of {_listed(differing)} are {_difference(differing[0])}. Export the source and "
            "the targets in the same way, best of all raw; or, if they are alike after all, say how to treat them "
            "with --transform."
        )
    if len(probe) < _ENOUGH_EVENTS or not needed:
        return kept, []
    # Compensation would hide a detector without even noise behind the other dyes' signal.
    dead = [
        marker
        for marker, _, column in needed
        if marker.kind is Kind.FLUORESCENCE and marker.shape.quartile_range and not np.ptp(probe[:, column])
    ]
    flags = [f"every event has the same raw {_listed(dead)}"] if dead else []
    if _seems_unlike([stain for stain in stains if stain[2] not in apart], sample, probe):
        flags.append(_flag([marker for marker, _, _ in needed]))
    return kept, flags


def _cannot_hold(marker: Marker, shape: Shape) -> bool:
    """The values lie far beyond the end of a transformed scale, or are all within a fraction of the source's noise."""
    if marker.kind is Kind.TRANSFORMED and marker.shape.width:
        end = LARGEST_LOGARITHM if marker.shape.small else marker.shape.p999
        if shape.p999 > _DRIFT * end:
            return True
    if marker.kind is Kind.COUNTS or not (shape.small and shape.width):
        return False
    noise = marker.cofactor or marker.shape.quartile_range
    return noise > LARGEST_LOGARITHM and marker.shape.p999 > _DRIFT * LARGEST_LOGARITHM


def _seems_unlike(stains: list[tuple[Marker, Shape, int]], sample: Sample, probe: np.ndarray) -> bool:
    """Most channels have moved, and the sample by itself looks like the other kind."""
    moved = [stain for stain in stains if _has_moved(stain[0].shape, stain[1])]
    if 2 * len(moved) <= len(stains):
        return False
    if all(marker.kind is Kind.TRANSFORMED for marker, _, _ in stains):
        # Two transformed scales, such as 0 to 1 and 0 to 8: no choice of cells narrows or widens every channel so.
        ratios = np.array([shape.width / marker.shape.width for marker, shape, _ in stains if marker.shape.width])
        if len(ratios) > 1 and ((ratios < 1 / 5).all() or (ratios > 5).all()):
            return True
    kinds = channel_kinds(sample.channels, probe)
    unlike = sum((kinds[column] in RAW) != (marker.kind in RAW) for marker, _, column in moved)
    return 2 * unlike > len(stains)


def _has_moved(source: Shape, shape: Shape) -> bool:
    """The bright end by more than drift, or the noise across zero, or the values to or from whole numbers."""
    bright_end_stays = source.p999 / _DRIFT <= shape.p999 <= source.p999 * _DRIFT
    return not bright_end_stays or (source.p3 < 0, source.whole) != (shape.p3 < 0, shape.whole)


def _difference(marker: Marker) -> str:
    if marker.kind is Kind.TRANSFORMED:
        return "raw or on another scale, but the source's are already transformed"
    return f"already transformed, but the source's are {marker.kind}"


def _flag(markers: Sequence[Marker]) -> str:
    return f"values of {_listed(markers)} seem to be {_difference(markers[0])}: check how the sample was exported"


def _listed(markers: Sequence[Marker]) -> str:
    return some_of([marker.name for marker in markers], 3)
