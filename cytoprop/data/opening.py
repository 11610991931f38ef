"""Choosing the reader for a sample or for its gates."""

from pathlib import Path

from cytoprop.data.event_table import open_event_table
from cytoprop.data.fcs import open_fcs
from cytoprop.data.gating import Gating
from cytoprop.data.label_table import read_label_table
from cytoprop.data.sample import Sample
from cytoprop.errors import InputError

FCS_SUFFIXES = (".fcs", ".lmd")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
SAMPLE_SUFFIXES = (*FCS_SUFFIXES, ".csv", ".tsv")


def open_sample(path: Path, dataset: int | None = None) -> Sample:
    """An FCS or LMD file, or a table of events. `dataset`, from 1, chooses within a file that holds several."""
    sample = open_event_table(path) if path.suffix.lower() in TABLE_SUFFIXES else open_fcs(path, dataset)
    if not sample.event_count:
        raise InputError(f"{path}: has no events. Check the acquisition or the export.")
    return sample


def read_gating(labels: Path | str, sample: Sample) -> Gating:
    return read_label_table(Path(labels), sample.event_count)
