"""Telling raw fluorescence, ion counts and transformed values apart by their distributions, and transforming them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from cytoprop.formats.channels import Channel, Role

COUNTS_COFACTOR = 5.0
# Logarithms, arcsinh and logicle values stay below this; display scales such as 0-4096 stay below the next.
SMALL = 20.0
_DISPLAY = 12_000.0
_NOISE_WIDTHS = 2.0
_MIN_NEGATIVES = 20
_LOGICLE_DECADES = 4.5


class Kind(StrEnum):
    FLUORESCENCE = "raw fluorescence"
    COUNTS = "ion counts"
    TRANSFORMED = "already transformed"
    LINEAR = "linear"  # scatter, pulse width, time


RAW = (Kind.FLUORESCENCE, Kind.COUNTS)


@dataclass(frozen=True)
class Shape:
    """Percentiles of one channel's finite values."""

    p3: float
    p10: float
    median: float
    p75: float
    p90: float
    p99: float
    p999: float
    highest: float
    share_at_zero: float  # or below
    whole: bool

    @classmethod
    def of(cls, values: np.ndarray) -> "Shape":
        ordered = np.sort(values[np.isfinite(values)])
        if not len(ordered):
            ordered = np.zeros(1)
        places = np.array([0.03, 0.1, 0.5, 0.75, 0.9, 0.99, 0.999, 0.9999]) * (len(ordered) - 1)
        p3, p10, median, p75, p90, p99, p999, highest = ordered[np.round(places).astype(int)].tolist()
        at_zero = float(np.searchsorted(ordered, 0, "right") / len(ordered))
        return cls(p3, p10, median, p75, p90, p99, p999, highest, at_zero, bool((ordered == np.round(ordered)).all()))

    @property
    def small(self) -> bool:
        return self.highest <= SMALL

    @property
    def fills_its_range(self) -> bool:
        """A transform spreads the events over the axis; a dim raw channel keeps them at zero."""
        return self.p75 >= 0.22 * self.highest > 0 and not self.whole

    @property
    def spans_decades(self) -> bool:
        """A long bright tail, or a negative population pressed against zero: what a transform is there to undo."""
        long_tail = self.p999 > 10 * max(self.median, self.median - self.p10)
        return long_tail or max(abs(self.p3), abs(self.p10)) < 0.04 * self.p90


def channel_kinds(channels: Sequence[Channel], shapes: Sequence[Shape]) -> list[Kind]:
    """What each channel holds. One channel alone is often ambiguous, so those of like size are judged together."""
    signals = [index for index, channel in enumerate(channels) if channel.role is Role.SIGNAL]
    # An empty channel shows nothing, and goes with the rest.
    empty = [index for index in signals if shapes[index].p3 == shapes[index].p999]
    signals = [index for index in signals if index not in empty]
    undecided = [index for index in signals if not channels[index].log_amplified]
    small = [index for index in undecided if shapes[index].small]
    large = [index for index in undecided if not shapes[index].small]
    small_shapes, large_shapes = [shapes[index] for index in small], [shapes[index] for index in large]
    transformed = set(small if _are_logarithms(small_shapes, large_shapes, len(signals)) else ())
    if len(undecided) == len(signals) and len(large) >= 3 * len(small) and _share_a_display_scale(large_shapes):
        transformed.update(large)
    elif any(shape.p999 > _DISPLAY for shape in large_shapes):
        displayed = [index for index in large if _on_display_scale(shapes[index])]
        transformed.update(displayed if len(displayed) >= max(2, len(large) / 4) else ())

    raw = [index for index in signals if index not in transformed]
    raw += empty if raw else ()
    transformed.update(() if raw else empty)
    raw_kind = Kind.COUNTS if _are_counts(channels, [shapes[index] for index in raw]) else Kind.FLUORESCENCE
    return [
        Kind.TRANSFORMED if index in transformed else raw_kind if index in raw else Kind.LINEAR
        for index in range(len(channels))
    ]


def _are_logarithms(small: Sequence[Shape], large: Sequence[Shape], signals: int) -> bool:
    """Whether the channels with small values are transformed, not merely dim."""
    filling = sum(shape.fills_its_range for shape in small)
    if len(small) >= 0.75 * signals or filling >= min(len(small) / 2, max(3, len(small) / 4)):
        return True
    # Raw values could not all lie well within the noise of the instrument's other detectors.
    return any(shape.p3 < -SMALL for shape in large)


def _share_a_display_scale(shapes: Sequence[Shape]) -> bool:
    """Whether channels are spread over one axis, such as 0 to 1023 or 0 to 4096."""
    tops = [shape.p999 for shape in shapes]
    return (
        0 < max(tops, default=0) <= min(_DISPLAY, 4 * float(np.median(tops or 0)))
        and sum(shape.spans_decades for shape in shapes) < len(shapes) / 3
    )


def _on_display_scale(shape: Shape) -> bool:
    """Broad, yet without the bright stragglers that every raw channel has."""
    return 700 < shape.highest < min(4200, 4 * shape.median) and shape.p99 > 2 * shape.p10 > 0.1 * shape.highest


def _are_counts(channels: Sequence[Channel], shapes: Sequence[Shape]) -> bool:
    """Ion counts come without light scatter, are often exactly zero, and dip below only by their random jitter."""
    if any(channel.metal for channel in channels):
        return True
    if not shapes or any(channel.role is Role.SCATTER or channel.log_amplified for channel in channels):
        return False
    return (
        min(shape.p3 for shape in shapes) > -4
        and max(shape.share_at_zero for shape in shapes) > 0.05
        and float(np.median([shape.p99 for shape in shapes])) < _DISPLAY
    )


def noise_width(values: np.ndarray) -> float | None:
    """The standard deviation of a channel's noise, from its negative values, which hold nothing else."""
    negative = values[values < 0]
    return float(-np.median(negative) / 0.6745) if len(negative) >= _MIN_NEGATIVES else None


def fluorescence_cofactors(values: np.ndarray) -> list[float]:
    """For each column of compensated values, a linear zone just wide enough to keep the negative cells in one peak."""
    columns = [column[np.isfinite(column)] for column in values.T]
    widths = [noise_width(column) for column in columns]
    measured = [width for width in widths if width]
    positive = [column[column > 0] for column in columns]
    brightest = max((float(np.quantile(column, 0.999)) for column in positive if len(column)), default=1.0)
    cofactors = []
    for width, column in zip(widths, positive, strict=True):
        if width or measured:
            cofactor = _NOISE_WIDTHS * (width or float(np.median(measured)))
        else:
            # Log amplifiers and some digital instruments give no negative values: start from the dimmest cells.
            cofactor = min(float(np.quantile(column, 0.25)) if len(column) else np.inf, brightest / 200)
        cofactors.append(float(f"{max(cofactor, brightest * 1e-5):.3g}"))
    return cofactors


def arcsinh(values: np.ndarray, cofactor: float) -> np.ndarray:
    """In single precision, through the logarithm, which NumPy computes several times faster than its own arcsinh."""
    ratio = (values / cofactor).astype(np.float32)
    return np.copysign(np.log(np.abs(ratio) + np.sqrt(ratio * ratio + 1)), ratio)


def logicle(values: np.ndarray, cofactor: float) -> np.ndarray:
    """Logicle with its linear zone at `cofactor`, in the units of arcsinh: 0 at 0, and ln 10 a decade."""
    from flowutils import transforms

    # With this top, the rule of Parks et al. (2006) gives a width of half a decade.
    top, width = cofactor * 10 ** (_LOGICLE_DECADES - 1), 0.5
    scaled = transforms.logicle(values[:, None], [0], t=top, m=_LOGICLE_DECADES, w=width, a=0)[:, 0]
    return np.where(np.isfinite(values), (scaled * _LOGICLE_DECADES - width) * np.log(10), np.nan)
