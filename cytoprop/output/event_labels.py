"""A population for each event, as a one-column CSV."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from cytoprop.files import atomic_writer, write_text
from cytoprop.model.partition import NO_LABEL, label_events
from cytoprop.output.tables import csv_text
from cytoprop.results import GatedPopulation


def write_event_labels(path: Path, names: Sequence[str], stretches: Iterable[np.ndarray]) -> None:
    """`stretches` hold indices into `names`, or -1 for an event that has no population and is written as NA."""
    lines = np.array([csv_text([name], []).encode() for name in (*names, "NA")], dtype=object)
    with atomic_writer(path) as handle:
        handle.write(b"population\n")
        for classes in stretches:
            handle.write(b"".join(lines[classes]))


def write_populations(path: Path, populations: Sequence[GatedPopulation], blocks: Iterable[np.ndarray]) -> None:
    """`blocks` hold booleans (populations, events)."""
    with atomic_writer(path) as handle:
        handle.write(b"population\n")
        for members in blocks:
            labels, codes = label_events(members, populations)
            handle.write(b"".join(np.array([csv_text([label], []).encode() for label in labels], dtype=object)[codes]))


def write_gate_columns(path: Path, populations: Sequence[GatedPopulation], blocks: Iterable[np.ndarray]) -> None:
    """A column of 0 and 1 for each population."""
    with atomic_writer(path) as handle:
        handle.write(csv_text([population.name for population in populations], []).encode())
        for members in blocks:
            text = np.full((members.shape[1], 2 * len(members)), ord(","), np.uint8)
            text[:, ::2], text[:, -1] = members.T + ord("0"), ord("\n")
            handle.write(text.tobytes())


def write_key(path: Path, populations: Sequence[GatedPopulation]) -> None:
    """What the numbers of a `population` channel mean."""
    rows = [(number, population.name) for number, population in enumerate(populations, 1)]
    write_text(path, csv_text(["number", "population"], [(0, NO_LABEL), *rows]))
