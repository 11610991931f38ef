"""Axis scales. `forward` takes linear values to a display that runs from 0 to 1, and `inverse` takes them back.

Both go on past the ends of the display. `times` gives the same display for values in other units.
"""

from functools import lru_cache
from math import log, log10, sinh

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

BIEX_CHANNELS = 4096
_LN10 = log(10)


class Linear(Struct, frozen=True, tag="linear"):
    bottom: float = 0.0
    top: float = 1.0

    def forward(self, values: np.ndarray) -> np.ndarray:
        return (values - self.bottom) / (self.top - self.bottom)

    def inverse(self, display: np.ndarray) -> np.ndarray:
        return display * (self.top - self.bottom) + self.bottom

    def times(self, factor: float) -> "Linear":
        return Linear(self.bottom * factor, self.top * factor)


class Log(Struct, frozen=True, tag="log"):
    """Zero and negative values lie far below the display."""

    bottom: float
    decades: float

    def forward(self, values: np.ndarray) -> np.ndarray:
        return np.log10(np.maximum(values / self.bottom, 1e-30)) / self.decades

    def inverse(self, display: np.ndarray) -> np.ndarray:
        return self.bottom * 10.0 ** (display * self.decades)

    def times(self, factor: float) -> "Log":
        return Log(self.bottom * factor, self.decades)


class _Topped(Struct, frozen=True):
    top: float

    def times(self, factor: float) -> "Scale":
        return replace(self, top=self.top * factor)  # type: ignore[return-value]


class Arcsinh(_Topped, frozen=True, tag="arcsinh"):
    """Gating-ML's `fasinh`, with its T, M and A."""

    decades: float
    negative: float = 0.0

    @property
    def cofactor(self) -> float:
        return self.top / sinh(self.decades * _LN10)

    def forward(self, values: np.ndarray) -> np.ndarray:
        return (np.arcsinh(values / self.cofactor) / _LN10 + self.negative) / (self.decades + self.negative)

    def inverse(self, display: np.ndarray) -> np.ndarray:
        return self.cofactor * np.sinh((display * (self.decades + self.negative) - self.negative) * _LN10)


class Logicle(_Topped, frozen=True, tag="logicle"):
    """With Gating-ML's T, W, M and A."""

    width: float
    decades: float
    negative: float = 0.0

    def forward(self, values: np.ndarray) -> np.ndarray:
        return self._by_flowutils("logicle", values)

    def inverse(self, display: np.ndarray) -> np.ndarray:
        return self._by_flowutils("logicle_inverse", display)

    def _by_flowutils(self, function: str, values: np.ndarray) -> np.ndarray:
        from flowutils import transforms

        # It turns values that are not finite into -1.
        result = np.array(values, float)
        finite = np.isfinite(result)
        if finite.any():
            parameters = {"t": self.top, "w": self.width, "m": self.decades, "a": self.negative}
            result[finite] = getattr(transforms, function)(result[finite], None, **parameters)
        return result


class Hyperlog(Logicle, frozen=True, tag="hyperlog"):
    def forward(self, values: np.ndarray) -> np.ndarray:
        return self._by_flowutils("hyperlog", values)

    def inverse(self, display: np.ndarray) -> np.ndarray:
        return self._by_flowutils("hyperlog_inverse", display)


class Biex(_Topped, frozen=True, tag="biex"):
    """FlowJo's biexponential, which is defined by a table of 4,096 channels. `width` is its negative width basis."""

    width: float = -10.0
    decades: float = 4.418539922
    negative: float = 0.0

    def forward(self, values: np.ndarray) -> np.ndarray:
        display, linear = _biex_table(self)
        return np.interp(values, linear, display)

    def inverse(self, display: np.ndarray) -> np.ndarray:
        return np.interp(display, *_biex_table(self))


Scale = Linear | Log | Arcsinh | Logicle | Hyperlog | Biex


@lru_cache(maxsize=128)
def _biex_table(scale: Biex) -> tuple[np.ndarray, np.ndarray]:
    """Places on the display and their values, carried on for the display's length past its top, and mirrored."""
    half_width = log10(-scale.width) / 2
    below = max(scale.negative, 0) + half_width
    decades = scale.decades - half_width
    zero = min(int(below * BIEX_CHANNELS / (below + decades)), BIEX_CHANNELS // 2)
    if zero > 0:
        decades = below * BIEX_CHANNELS / zero
    rise, width = _LN10 * decades, half_width / decades
    fall = _falling_rate(rise, width)
    places = np.arange(zero, 2 * BIEX_CHANNELS + 1) / (BIEX_CHANNELS + 1)
    curve = np.exp(rise * places) - np.exp((rise + fall) * (width + below / decades) - fall * places)
    positive = (curve - curve[0]) * scale.top / np.exp(rise)
    channels = zero + np.arange(1 - len(positive), len(positive))
    return channels / BIEX_CHANNELS, np.concatenate([-positive[:0:-1], positive])


def _falling_rate(rise: float, width: float) -> float:
    """The root of the logicle's condition that the scale has no curvature at zero."""
    low, high = 0.0, rise
    for _ in range(64):
        middle = (low + high) / 2
        low, high = (middle, high) if 2 * log(middle / rise) + width * (rise + middle) < 0 else (low, middle)
    return high


def is_usable(scale: Scale) -> bool:
    """Whether parameters from a file give a display that rises from one finite end to the other."""
    try:
        with np.errstate(all="ignore"):
            values = scale.inverse(np.linspace(0, 1, 9))
    except (ValueError, ArithmeticError):
        return False
    return bool(np.isfinite(values).all() and (np.diff(values) > 0).all())


def ticks(scale: Scale) -> tuple[np.ndarray, np.ndarray]:
    """The linear values on the display that deserve a label, and those that deserve only a mark."""
    bottom, top = scale.inverse(np.array([0.0, 1.0]))
    if isinstance(scale, Linear):
        power = 10 ** np.floor(np.log10((top - bottom) / 6))
        step = next(power * size for size in (1, 2, 5, 10) if (top - bottom) / (power * size) <= 6)
        fifths = np.arange(np.ceil(5 * bottom / step), np.floor(5 * top / step) + 1)
        return fifths[fifths % 5 == 0] * step / 5, fifths[fifths % 5 != 0] * step / 5
    powers = 10.0 ** np.arange(-6, 13)
    if not isinstance(scale, Log):
        # Decades crowd together around zero.
        powers = powers[scale.forward(powers) - scale.forward(np.zeros(1)) > 0.06]
    between = np.outer(powers, np.arange(2, 10)).ravel()
    major, minor = np.r_[-powers[::-1], 0, powers], np.r_[-between[::-1], between]
    return major[(major >= bottom) & (major <= top * 1.001)], minor[(minor >= bottom) & (minor <= top)]
