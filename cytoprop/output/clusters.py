"""Clusters as CSV, and as a table for the eye."""

from cytoprop.clustering.results import ClusterResult
from cytoprop.output.tables import Table
from cytoprop.output.terminal import print_table


def cluster_table(result: ClusterResult) -> Table:
    """A row per cluster, with a column for each marker's median."""
    header = ["population", "proportion", "count", *(f"median {marker}" for marker in result.populations[0].medians)]
    return header, ([each.name, each.proportion, each.count, *each.medians.values()] for each in result.populations)


def print_clusters(result: ClusterResult) -> None:
    rows = ([each.name, f"{100 * each.proportion:.2f}", f"{each.count:,}"] for each in result.populations)
    print_table(result.file, ["Cluster", "% of all", "Events"], rows)
