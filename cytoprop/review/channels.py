"""The channels on which a new gate can be drawn, and their scales."""

from dataclasses import dataclass
from math import log, log10

import numpy as np

from cytoprop.formats.channels import Role
from cytoprop.formats.numbers import parse_number
from cytoprop.gates.axis import Parameter
from cytoprop.gates.scales import Arcsinh, Biex, Linear, Log, Scale
from cytoprop.gates.tree import GateTree
from cytoprop.panel.axes import parameter_reader
from cytoprop.panel.events import Events
from cytoprop.panel.scales import Kind
from cytoprop.review.requests import ScaleName

_PROBE = 20_000
_USUAL_SCALES: dict[Kind | None, ScaleName] = {Kind.FLUORESCENCE: "biex", Kind.COUNTS: "arcsinh"}


@dataclass(frozen=True)
class Choice:
    """`drawn` is the scale of the channel's first gate. A `minor` channel is seldom the one wanted."""

    parameter: Parameter
    bottom: float
    top: float
    cofactor: float
    usual: ScaleName
    drawn: Scale | None
    minor: bool

    def scale(self, name: ScaleName, spread: float) -> Scale:
        cofactor = min(self.cofactor * 2**spread, self.top / 10)
        if name == "drawn" and self.drawn:
            return self.drawn
        if name == "biex":
            # FlowJo's width basis is about a tenth of the linear part, on the decades that it gives a scale.
            decades = max(log10(self.top / 10), 3.0)
            width = np.clip(2 * cofactor * 10**decades / self.top, 1.6, min(1000, 10 ** (decades / 2 + 0.5)))
            return Biex(self.top, -float(f"{width:.3g}"), decades)
        if name == "arcsinh":
            below = float(np.arcsinh(max(-self.bottom / cofactor, 0.5)))
            return Arcsinh(self.top, float(np.arcsinh(self.top / cofactor)) / log(10), below / log(10))
        if name == "log":
            decades = log10(30 * self.top / cofactor)
            return Log(self.top / 10**decades, decades)
        return Linear(self.bottom, self.top * 2**spread)


def channel_choices(source: Events, tree: GateTree) -> dict[str, Choice]:
    """By each channel's name. Ranges are the source's, so that every sample is shown on the same axes."""
    markers, channels = dict(zip(source.columns, source.markers, strict=True)), source.sample.channels
    columns = [at for at, channel in enumerate(channels) if channel.role is not Role.BOOKKEEPING or at in markers]
    axes = {tree.parameters[axis.parameter].channel: axis for gate in reversed(tree.gates) for axis in gate.axes}
    with_gain = all(parameter.with_gain for parameter in tree.parameters)
    parameters = tuple(
        tree.parameters[axes[channel.name].parameter]
        if channel.name in axes
        else Parameter(channel.name, channel.marker, True, channel.role is Role.TIME, with_gain)
        for channel in (channels[at] for at in columns)
    )
    values = parameter_reader(GateTree(parameters, ()), source).read(source.draw(_PROBE))
    lows, highs = np.quantile(np.nan_to_num(values, posinf=0, neginf=0), [0.001, 0.999], axis=0)
    kinds = [markers[at].kind if at in markers else None for at in columns]
    # A stain that is dim in this tube may be as bright as any in the next.
    brightest = max((high for high, kind in zip(highs, kinds, strict=True) if kind in _USUAL_SCALES), default=1.0)

    choices = {}
    for at, parameter, kind, low, high in zip(columns, parameters, kinds, lows.tolist(), highs.tolist(), strict=True):
        top = _power_of_two(4 * brightest if kind in _USUAL_SCALES else high)
        stated = parse_number(source.sample.keywords.get(f"p{at + 1}r", ""))
        top = stated if stated and 0.8 * high <= stated < top else top
        drawn = axes[parameter.channel].scale if parameter.channel in axes else None
        choices[parameter.channel] = Choice(
            parameter=parameter,
            bottom=0.0 if channels[at].role is Role.SCATTER else min(1.2 * low, 0.0),
            top=top,
            cofactor=(markers[at].cofactor if at in markers else None) or top / 1000,
            usual="drawn" if drawn else _USUAL_SCALES.get(kind, "linear"),
            drawn=drawn,
            minor=kind is None or parameter.channel.upper().endswith(("-H", "-W")),
        )
    return choices


def _power_of_two(value: float) -> float:
    return float(2 ** np.ceil(np.log2(value))) if value > 0 else 1.0
