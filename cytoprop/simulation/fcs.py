"""Writing an array of simulated events as FCS."""

from array import array
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cytoprop.files import atomic_writer


def write_fcs(
    path: Path,
    values: np.ndarray,
    channels: Sequence[str],
    markers: Sequence[str] | None = None,
    keywords: Mapping[str, str] | None = None,
) -> None:
    """`values` are (events, channels). An empty marker is none. `keywords` are standard ones, without their $."""
    import flowio

    stored = array("f")
    stored.frombytes(np.ascontiguousarray(values, np.float32).ravel().view(np.uint8).data)
    with atomic_writer(path) as handle:
        flowio.create_fcs(handle, stored, channels, markers, keywords)
