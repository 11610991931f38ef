"""Choosing the reader for a sample."""

from pathlib import Path

from cytoprop.errors import InputError
from cytoprop.formats.event_table import open_event_table
from cytoprop.formats.fcs import open_fcs
from cytoprop.formats.sample import Sample

FCS_SUFFIXES = (".fcs", ".lmd")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
SAMPLE_SUFFIXES = (*FCS_SUFFIXES, ".csv", ".tsv")
XML_SUFFIXES = (".wsp", ".wspt", ".xml", ".gml")


def open_sample(path: Path, dataset: int | None = None) -> Sample:
    """An FCS or LMD file, or a table of events. `dataset`, from 1, chooses within a file that holds several."""
    sample = open_event_table(path) if path.suffix.lower() in TABLE_SUFFIXES else open_fcs(path, dataset)
    if not sample.event_count:
        raise InputError(f"{path}: has no events. Check the acquisition or the export.")
    return sample
