"""From an ungated sample to named clusters, with a label for every event."""

import json
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cytoprop import __version__
from cytoprop.clustering.clusters import BOUNDARY_EVENTS, Clusters, find_clusters
from cytoprop.clustering.naming import name_clusters
from cytoprop.clustering.options import ClusterSettings
from cytoprop.clustering.partition import MOST_FOUND
from cytoprop.errors import InputError, SolverError
from cytoprop.formats.sample import Sample
from cytoprop.output.report.preview import Preview, source_preview
from cytoprop.panel.panel import Panel, choose_panel
from cytoprop.panel.scales import Kind
from cytoprop.runtime import one_thread
from cytoprop.settings import PanelSettings
from cytoprop.workflows.labelling import DROPPED, label_stretches

# A proportion that rests on fewer events than this is uncertain by a quarter of itself.
_FEW_EVENTS = 16
# The eigenvalue of a group that keeps all but a thousandth of its mass.
_CLOSED = 0.999


@dataclass(frozen=True)
class ClusterPopulation:
    name: str
    proportion: float
    count: int
    medians: dict[str, float]  # compensated and transformed


@dataclass(frozen=True)
class PlanSummary:
    events: int
    outliers: int
    epsilon: float
    mean_degree: float
    iterations: int
    shortlist: tuple[int, ...]
    parts: int  # before those with no valley between them were joined


@dataclass(frozen=True)
class ClusterResult:
    """The JSON document, field for field. Populations are in order of size."""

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


@dataclass(frozen=True)
class ClusteredSample:
    result: ClusterResult
    labels: np.ndarray  # for each event of the file: its place in `result.populations`, or DROPPED
    preview: Preview | None


def cluster_sample(
    sample: Sample, panel_settings: PanelSettings, settings: ClusterSettings, *, preview: bool = False
) -> ClusteredSample:
    with one_thread():
        panel = choose_panel(sample, panel_settings)
        events = panel.events(sample)
        values, rows = events.finite(events.draw(BOUNDARY_EVENTS, settings.seed))
        try:
            found = find_clusters(values, _scatter(panel), own_units(panel), settings)
        except SolverError as fault:
            raise InputError(f"{sample.path}: {fault}") from fault
        labels = np.concatenate(list(label_stretches(events, found.label)))
    labels, counts = _by_size(labels)
    drawn = labels[rows]
    names = name_clusters(values, drawn, _short_names(panel.markers), _scatter(panel))
    populations = tuple(
        ClusterPopulation(name, count / sum(counts), count, _medians(values[drawn == label], panel))
        for label, (name, count) in enumerate(zip(names, counts, strict=True))
    )
    dropped = sample.event_count - sum(counts)
    requested = json.loads(json.dumps(asdict(panel_settings) | asdict(settings), default=str))
    plan = _summarise(found)
    result = ClusterResult(
        version=__version__,
        file=str(sample.path),
        events=sum(counts),
        dropped_events=dropped,
        clusters=len(populations),
        proportions=tuple(population.proportion for population in populations),
        sigma=found.sigma,
        populations=populations,
        eigenvalues=tuple(found.spectral.eigenvalues.round(8).tolist()),
        plan=plan,
        converged=found.converged,
        settings=requested | panel.record() | {"epsilon": plan.epsilon, "requested": requested},
        notes=(panel.describe(), *events.notes),
        warnings=(*panel.warnings, *events.flags, *_warnings(found, populations, dropped, settings)),
    )
    if not preview:
        return ClusteredSample(result, labels, None)
    plots = source_preview(values, drawn, names, panel.markers, counts=np.array(counts), rescale=panel.rescale)
    return ClusteredSample(result, labels, plots)


def own_units(panel: Panel) -> np.ndarray:
    """Scatter, and markers stored on a display scale, such as 0 to 4096, beside markers that were transformed here."""
    large = np.array([not entry.shape.small for entry in panel.entries])
    return _scatter(panel) | (panel.logarithmic.any() & ~panel.logarithmic & large)


def _scatter(panel: Panel) -> np.ndarray:
    return np.array([entry.kind is Kind.LINEAR for entry in panel.entries])


def _by_size(labels: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The labels numbered from the largest cluster down, and their counts."""
    counts = np.bincount(labels[labels != DROPPED])
    order = np.argsort(-counts, kind="stable")
    # DROPPED is -1, so it picks the entry that is appended.
    return np.append(np.argsort(order), DROPPED).astype(labels.dtype)[labels], counts[order].tolist()


def _short_names(markers: tuple[str, ...]) -> list[str]:
    """Without the -A of a pulse's area, beside which a sign is hard to read."""
    stems = Counter(marker.removesuffix("-A") for marker in markers)
    return [stem if stems[stem := marker.removesuffix("-A")] == 1 else marker for marker in markers]


def _medians(values: np.ndarray, panel: Panel) -> dict[str, float]:
    medians = np.median(values, axis=0)
    return {marker: float(f"{median:.6g}") for marker, median in zip(panel.markers, medians, strict=True)}


def _summarise(found: Clusters) -> PlanSummary:
    spectral, plan = found.spectral, found.spectral.plan
    events = len(spectral.labels)
    degree = round(plan.matrix.nnz / events, 1)
    return PlanSummary(
        events, found.outliers, plan.epsilon, degree, plan.iterations, tuple(spectral.shortlist), spectral.count
    )


def _warnings(
    found: Clusters, populations: tuple[ClusterPopulation, ...], dropped: int, settings: ClusterSettings
) -> list[str]:
    warnings = []
    if dropped:
        warnings.append(f"{dropped:,} events with missing or infinite values are left out, and labelled NA")
    if not found.spectral.plan.converged:
        warnings.append("the transport plan did not converge; try a larger --epsilon, or auto")
    elif not found.converged:
        warnings.append("the Gaussian mixture did not converge; compare the result with one without --mixture")
    if settings.clusters and len(populations) < settings.clusters:
        warnings.append(f"only {len(populations)} of the {settings.clusters} clusters asked for kept any events")
    if settings.epsilon == "theory" and found.spectral.count == 1:
        warnings.append("--epsilon theory needs two or more clusters, and the plan shows one")
    if not settings.clusters and found.spectral.eigenvalues[MOST_FOUND:].max(initial=0) > _CLOSED:
        warnings.append(
            f"the plan falls into more pieces than the {MOST_FOUND} clusters that are found unaided; "
            "give a larger --epsilon, or the number of --clusters"
        )
    if tiny := [population.name for population in populations if population.count < _FEW_EVENTS]:
        warnings.append(f"clusters of fewer than {_FEW_EVENTS} events may be chance: {'; '.join(tiny)}")
    return warnings
