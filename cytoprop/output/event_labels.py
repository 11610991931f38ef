"""A population for each event, as a one-column CSV."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from cytoprop.files import atomic_writer
from cytoprop.output.tables import csv_text


def write_event_labels(path: Path, names: Sequence[str], stretches: Iterable[np.ndarray]) -> None:
    """`stretches` hold indices into `names`, or -1 for an event that has no population and is written as NA."""
    lines = np.array([csv_text([name], []).encode() for name in (*names, "NA")], dtype=object)
    with atomic_writer(path) as handle:
        handle.write(b"population\n")
        for classes in stretches:
            handle.write(b"".join(lines[classes]))
