"""Writing simulated events as FCS 3.1."""

from array import array
from collections.abc import Mapping, Sequence
from pathlib import Path

import flowio
import numpy as np

from cytoprop.files import atomic_writer


def write_fcs(
    path: Path,
    values: np.ndarray,
    channels: Sequence[str],
    markers: Sequence[str] | None = None,
    keywords: Mapping[str, str] | None = None,
) -> None:
    """Write (events, channels) values as 32-bit floats. `channels` become $PnN, and `markers` $PnS unless empty."""
    events = array("f", np.asarray(values, dtype=np.float32).tobytes())
    with atomic_writer(path) as handle:
        flowio.create_fcs(handle, events, channels, markers, keywords)
