"""Clusters as CSV and as a table for the eye, and each event's cluster."""

from pathlib import Path

import numpy as np

from cytoprop.formats.gating import NO_LABEL
from cytoprop.methods.clustering.results import ClusterResult
from cytoprop.output.event_labels import write_label_column
from cytoprop.output.tables import Table

_LINES_AT_ONCE = 100_000


def cluster_table(result: ClusterResult) -> Table:
    """A row per cluster, with a column for each marker's median."""
    header = ["population", "proportion", "count", *(f"median {marker}" for marker in result.populations[0].medians)]
    return header, ([each.name, each.proportion, each.count, *each.medians.values()] for each in result.populations)


def write_labels(path: Path, result: ClusterResult, labels: np.ndarray) -> None:
    """`labels` hold places in the result's populations, or -1 for an event that has none and is written as NA."""
    names = [each.name for each in result.populations]
    parts = np.split(labels, range(_LINES_AT_ONCE, len(labels), _LINES_AT_ONCE))
    write_label_column(path, names, (([*names, NO_LABEL], part) for part in parts))


def print_clusters(result: ClusterResult) -> None:
    from cytoprop.output.terminal import print_table  # Rich is slow to import

    rows = ([each.name, f"{100 * each.proportion:.2f}", f"{each.count:,}"] for each in result.populations)
    print_table(result.file, ["Cluster", "% of all", "Events"], rows)
