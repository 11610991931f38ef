"""Writing an array of simulated events as FCS."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from cytoprop.formats import fcs_writer
from cytoprop.formats.channels import Channel


def write_fcs(
    path: Path,
    values: np.ndarray,
    channels: Sequence[str],
    markers: Sequence[str] | None = None,
    keywords: Mapping[str, str] | None = None,
) -> None:
    """`values` are (events, channels). An empty marker is none. `keywords` are standard ones, without their $."""
    named = [Channel(name, marker) for name, marker in zip(channels, markers or [""] * len(channels), strict=True)]
    standard = {f"${key.upper()}": value for key, value in (keywords or {}).items()}
    fcs_writer.write_fcs(path, named, len(values), [np.asarray(values)], keywords=standard)
