"""One marker as the source has it, and whether another sample has it on the same scale."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.channels import Channel
from cytoprop.formats.sample import Sample
from cytoprop.panel import scales
from cytoprop.panel.scales import RAW, SMALL, Kind, Shape, channel_kinds
from cytoprop.settings import Transform

_ENOUGH_EVENTS = 200  # to judge a distribution by its shape


@dataclass(frozen=True)
class Marker:
    name: str
    channel: Channel
    kind: Kind
    shape: Shape  # in the source, as stored
    transform: Transform
    cofactor: float | None

    def record(self) -> dict[str, object]:
        return {
            "name": self.name,
            "channel": self.channel.name,
            "values": str(self.kind),
            "transform": str(self.transform),
            "cofactor": self.cofactor,
        }

    def scale(self, values: np.ndarray) -> np.ndarray:
        if self.cofactor is None:
            return values
        if self.transform is Transform.LOGICLE:
            return scales.logicle(values, self.cofactor)
        return scales.arcsinh(values, self.cofactor)


def check_scale(
    markers: Sequence[Marker], sample: Sample, probe: np.ndarray, columns: Sequence[int], lenient: bool
) -> list[str]:
    """Refuse raw values beside transformed ones, or return a flag if `lenient` or the evidence is not plain."""
    shapes = [Shape.of(column) for column in probe.T]
    kinds = channel_kinds(sample.channels, shapes)
    pairs = [
        (marker, kinds[column], shapes[column])
        for marker, column in zip(markers, columns, strict=True)
        if Kind.LINEAR not in (marker.kind, kinds[column])
    ]
    apart = [(marker, kind) for marker, kind, shape in pairs if _far_apart(marker.kind, marker.shape, kind, shape)]
    unlike = [
        (marker, kind)
        for marker, kind, shape in pairs
        if (kind in RAW) != (marker.kind in RAW) and not (shape.small or marker.shape.small)
    ]
    if not apart and (3 * len(unlike) <= len(pairs) or len(probe) < _ENOUGH_EVENTS):
        return []
    differing = apart or unlike
    names = ", ".join(marker.name for marker, _ in differing[:3])
    names += f" and {len(differing) - 3} more" if len(differing) > 3 else ""
    marker, kind = differing[0]
    found = (
        "on another scale than the source's" if kind is marker.kind else f"{kind}, but the source's are {marker.kind}"
    )
    # Sorted cells leave some channels of ion counts as low as transformed values.
    may_be_sorted = marker.kind is Kind.COUNTS and Kind.COUNTS in kinds
    plain = not may_be_sorted if apart else len(unlike) == len(pairs) >= 4
    if lenient or not plain:
        return [f"values of {names} seem to be {found}"]
    raise InputError(
        f"{sample.path}: its values of {names} are {found}. Export the source and the targets in the same way, "
        "best of all raw; or, if they are alike after all, say how to treat them with --transform."
    )


def dead_detectors(markers: Sequence[Marker], probe: np.ndarray, columns: Sequence[int]) -> list[str]:
    """A flag for fluorescence without even noise, which compensation would hide behind the other dyes' signal."""
    dead = [
        marker.name
        for marker, column in zip(markers, columns, strict=True)
        if marker.kind is Kind.FLUORESCENCE and marker.shape.p3 < marker.shape.p90 and not np.ptp(probe[:, column])
    ]
    return [f"every event has the same raw {', '.join(dead)}"] if dead and len(probe) >= _ENOUGH_EVENTS else []


def _far_apart(kind: Kind, shape: Shape, other_kind: Kind, other: Shape) -> bool:
    """One is a logarithm of some sort, and the other is many times any such value."""
    return any(
        low_kind is Kind.TRANSFORMED and low.small and low.p99 > 0 and high.p99 > 3 * SMALL
        for low_kind, low, high in ((kind, shape, other), (other_kind, other, shape))
    )
