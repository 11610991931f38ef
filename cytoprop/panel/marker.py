"""One marker as the source has it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cytoprop.formats.channels import Channel
from cytoprop.panel import scales
from cytoprop.panel.kinds import Shape
from cytoprop.panel.scales import Kind
from cytoprop.settings import Transform


@dataclass(frozen=True)
class Marker:
    name: str
    channel: Channel
    kind: Kind
    shape: Shape  # in the source
    transform: Transform
    cofactor: float | None
    required: bool = True  # by the gates; the others only describe the populations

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


def logarithmic(markers: Sequence[Marker]) -> np.ndarray:
    """For each marker, whether a change of gain shifts its bright values instead of stretching them."""
    return np.array([marker.cofactor is not None for marker in markers])
