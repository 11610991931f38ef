"""What `cytoprop cluster` gives. Field names are the keys of the JSON, as in `cytoprop.store.results`."""

from dataclasses import dataclass
from typing import Any

from cytoprop.store.results import Run


@dataclass(frozen=True)
class ClusterPopulation:
    name: str
    proportion: float
    count: int
    medians: dict[str, float]  # compensated and transformed


@dataclass(frozen=True)
class PlanSummary:
    """Of the first plan, which finds the main populations."""

    events: int
    outliers: int
    epsilon: float
    mean_degree: float
    iterations: int
    shortlist: tuple[int, ...]
    parts: int  # before any were joined or divided


@dataclass(frozen=True)
class SigmaTrial:
    """One point of the paper's grid."""

    sigma: float  # in the markers' units
    epsilon: float  # for markers of mean variance one
    clusters: int
    objective: float  # the negative log-likelihood of an event, less a constant


@dataclass(frozen=True)
class ClusterResult:
    """Populations are in order of size."""

    version: str
    file: str
    events: int
    dropped_events: int
    clusters: int
    proportions: tuple[float, ...]
    sigma: float
    populations: tuple[ClusterPopulation, ...]
    eigenvalues: tuple[float, ...]
    plan: PlanSummary
    converged: bool
    settings: dict[str, Any]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    sigma_grid: tuple[SigmaTrial, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ClusteredStudy(Run):
    """Each sample's counts as `estimate` gives them, and the clusters of the events that were pooled."""

    pooled: ClusterResult
