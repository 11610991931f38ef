"""Clusters of events, from their marker values."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cytoprop.clustering.boundaries import Boundaries, settle
from cytoprop.clustering.footing import Tails, Units
from cytoprop.clustering.mixture import fit_mixture
from cytoprop.clustering.options import ClusterSettings
from cytoprop.clustering.outliers import diffuse_cloud, isolated, remote
from cytoprop.clustering.partition import Partition, partition
from cytoprop.errors import SolverError

# Fixed, so that a longer acquisition is not cut finer: the plan resolves ever less of a population as events crowd.
PLAN_EVENTS = 2500
BOUNDARY_EVENTS = 50_000


@dataclass(frozen=True)
class Clusters:
    labels: np.ndarray  # of the events given: 0 to K - 1, none empty
    label: Callable[[np.ndarray], np.ndarray]  # the same for any other events
    sigma: float  # the pooled standard deviation of one marker within a cluster, in the markers' shared units
    spectral: Partition
    outliers: int  # drawn for the plan, and kept out of it
    converged: bool


def boundary_rows(event_count: int, seed: int) -> np.ndarray:
    """The sorted rows of a file that are worth giving to `find_clusters`."""
    return np.sort(np.random.default_rng(seed).choice(event_count, min(event_count, BOUNDARY_EVENTS), replace=False))


def find_clusters(values: np.ndarray, own_units: np.ndarray, settings: ClusterSettings) -> Clusters:
    """Cluster `values` (events, markers). `own_units` marks markers, such as scatter, on a scale of their own."""
    values = values.astype(float)
    if len(values) < 2 or not np.ptp(values, axis=0).any():
        raise SolverError("has no two different events to cluster. Check the file and the --markers.")
    units = Units.fit(values, own_units)
    levelled = units.apply(values)
    tails = Tails.fit(levelled, units.typical_range)
    points = tails.apply(levelled)
    rng = np.random.default_rng(settings.seed)
    drawn = points[rng.choice(len(points), min(len(points), PLAN_EVENTS), replace=False)]
    lonely = isolated(drawn)
    drawn, cloud = drawn[~lonely], diffuse_cloud(drawn[lonely], drawn[~lonely])
    least = settings.clusters or 1
    if len(np.unique(drawn, axis=0)) < least:
        raise SolverError(f"has too few different events for {least} clusters. Ask for fewer --clusters.")

    standardised = (drawn - drawn.mean(axis=0)) / (np.sqrt(drawn.var(axis=0).mean()) or 1.0)
    spectral = partition(standardised, settings.penalty, settings.epsilon, least, rng)
    start = Boundaries.fit(np.vstack([drawn, cloud]), np.append(spectral.labels, np.full(len(cloud), spectral.count)))
    boundaries = settle(points[~remote(points, start.predict(points))], start, settings.clusters)
    label, labels = _without_gaps(lambda events: boundaries.predict(tails.apply(units.apply(events))), values)
    usual = ~remote(levelled / units.typical_range, labels)
    converged = spectral.plan.converged
    if settings.mixture:
        mixture = fit_mixture(levelled[usual], labels[usual])
        label, labels = _without_gaps(lambda events: mixture.predict(units.apply(events)), values)
        converged &= mixture.converged_
    sigma = _pooled_sigma(levelled[usual], labels[usual])
    return Clusters(labels, label, sigma, spectral, int(lonely.sum()), converged)


def _without_gaps(
    predict: Callable[[np.ndarray], np.ndarray], values: np.ndarray
) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """Number only the clusters that hold some of `values`. Any later event of another joins the one before it."""
    predicted = predict(values)
    used = np.unique(predicted)

    def label(events: np.ndarray) -> np.ndarray:
        return np.searchsorted(used[1:], predict(events), side="right")

    return label, np.searchsorted(used, predicted)


def _pooled_sigma(values: np.ndarray, labels: np.ndarray) -> float:
    groups = [values[labels == label] for label in np.unique(labels)]
    squares = sum(len(group) * group.var(axis=0).mean() for group in groups)
    return float(np.sqrt(squares / max(len(values) - len(groups), 1)))
