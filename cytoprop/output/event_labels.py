"""Each event's population, as a CSV or as a channel of an FCS copy."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from cytoprop.files import csv_start, output_writer, write_csv
from cytoprop.formats.fcs_writer import write_labelled
from cytoprop.formats.gating import NO_LABEL
from cytoprop.methods.gated import GatedTarget
from cytoprop.methods.partition import label_events, member_blocks, population_numbers
from cytoprop.output.tables import csv_text
from cytoprop.store.results import GatedPopulation


def write_label_column(path: Path, names: Sequence[str], blocks: Iterable[tuple[Sequence[str], np.ndarray]]) -> None:
    """Each block has labels that are made of `names`, and its events' places among them."""
    with output_writer(path) as handle:
        handle.write(csv_start("".join(names)) + b"population\n")
        for labels, codes in blocks:
            handle.write(b"".join(np.array([csv_text([label], []).encode() for label in labels], dtype=object)[codes]))


def write_populations(path: Path, gated: GatedTarget, populations: Sequence[GatedPopulation]) -> None:
    blocks = (label_events(members, populations) for members in member_blocks(gated))
    write_label_column(path, [population.name for population in populations], blocks)


def write_gate_columns(path: Path, gated: GatedTarget, populations: Sequence[GatedPopulation]) -> None:
    """A column of 0 and 1 for each population."""
    header = csv_text([population.name for population in populations], [])
    with output_writer(path) as handle:
        handle.write(csv_start("".join(population.name for population in populations)) + header.encode())
        for members in member_blocks(gated):
            text = np.full((members.shape[1], 2 * len(members)), ord(","), np.uint8)
            text[:, ::2], text[:, -1] = members.T + ord("0"), ord("\n")
            handle.write(text.tobytes())


def write_fcs_copy(path: Path, gated: GatedTarget, populations: Sequence[GatedPopulation]) -> None:
    numbers = (population_numbers(members, populations) for members in member_blocks(gated))
    write_labelled(path, gated.events.sample, numbers, len(populations))


def write_key(path: Path, populations: Sequence[GatedPopulation]) -> None:
    """What the numbers of a `population` channel mean."""
    rows = [(number, population.name) for number, population in enumerate(populations, 1)]
    write_csv(path, csv_text(["number", "population"], [(0, NO_LABEL), *rows]))
