"""From an ungated sample to named clusters, with a label for every event."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from cytoprop import __version__
from cytoprop.errors import InputError, SolverError
from cytoprop.formats.sample import Sample
from cytoprop.methods.clustering.clusters import BOUNDARY_EVENTS, Clusters, Labeller, find_clusters
from cytoprop.methods.clustering.naming import name_clusters
from cytoprop.methods.clustering.options import ClusterSettings
from cytoprop.methods.clustering.partition import MOST_FOUND
from cytoprop.methods.clustering.results import ClusterPopulation, ClusterResult, PlanSummary
from cytoprop.panel.events import Events
from cytoprop.panel.panel import Panel, choose_panel
from cytoprop.panel.scales import Kind
from cytoprop.report.preview import Preview, source_preview
from cytoprop.runtime import one_thread
from cytoprop.settings import PanelSettings
from cytoprop.settings.parsing import requested_settings

DROPPED = -1
# A proportion that rests on fewer events than this is uncertain by a quarter of itself.
_FEW_EVENTS = 16
# The eigenvalue of a group that keeps all but a thousandth of its mass.
_CLOSED = 0.999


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
        values, _ = events.finite(events.draw(BOUNDARY_EVENTS, settings.seed))
        found = cluster_values(str(sample.path), values, panel, settings)
        labels = label_events(events, found.label)
        counts = np.bincount(labels[labels != DROPPED])
        places = size_ranks(counts)
        found, counts = replace(found, labels=places[found.labels]), np.sort(counts)[::-1]
        result = describe(str(sample.path), found, values, counts, panel, panel_settings, settings)
    dropped = sample.event_count - result.events
    left_out = [f"{dropped:,} events with missing or infinite values are left out, and labelled NA"] * bool(dropped)
    result = replace(
        result,
        dropped_events=dropped,
        notes=(*result.notes, *events.notes),
        warnings=(*events.flags, *left_out, *result.warnings),
    )
    # DROPPED is -1, so it picks the entry that is appended.
    labels = np.append(places, DROPPED).astype(labels.dtype)[labels]
    return ClusteredSample(result, labels, plot_data(result, values, found.labels, panel) if preview else None)


def cluster_values(name: str, values: np.ndarray, panel: Panel, settings: ClusterSettings) -> Clusters:
    try:
        return find_clusters(values, scatter(panel), own_units(panel), settings)
    except SolverError as fault:
        raise InputError(f"{name}: {fault}") from fault


def label_events(events: Events, label: Labeller) -> np.ndarray:
    """The label of every event in the file's order, or `DROPPED`, without holding all their values at once."""
    labels = np.full(events.sample.event_count, DROPPED, np.int16)
    for rows in events.blocks():
        values = events.scaled(rows)
        if (finite := np.isfinite(values).all(axis=1)).any():
            labels[rows[finite]] = label(values if finite.all() else values[finite])
    return labels


def size_ranks(counts: np.ndarray) -> np.ndarray:
    """Each cluster's place, from the largest down."""
    return np.argsort(np.argsort(-counts, kind="stable"))


def describe(
    file: str,
    found: Clusters,
    values: np.ndarray,
    counts: np.ndarray,
    panel: Panel,
    panel_settings: PanelSettings,
    settings: ClusterSettings,
) -> ClusterResult:
    """The named clusters that were `found` among `values`."""
    names = name_clusters(values, found.labels, _short_names(panel.markers), scatter(panel))
    events = int(counts.sum())
    populations = tuple(
        ClusterPopulation(name, count / events, count, _medians(values[found.labels == label], panel))
        for label, (name, count) in enumerate(zip(names, counts.tolist(), strict=True))
    )
    requested, plan = requested_settings(panel_settings, settings), _summarise(found)
    return ClusterResult(
        version=__version__,
        file=file,
        events=events,
        dropped_events=0,
        clusters=len(populations),
        proportions=tuple(population.proportion for population in populations),
        sigma=found.sigma,
        populations=populations,
        eigenvalues=tuple(found.spectral.eigenvalues.round(8).tolist()),
        plan=plan,
        converged=found.converged,
        settings=requested | panel.record() | {"epsilon": plan.epsilon, "requested": requested},
        notes=(panel.describe(),),
        warnings=(*panel.warnings, *_warnings(found, populations, settings)),
        sigma_grid=found.sigma_grid,
    )


def plot_data(result: ClusterResult, values: np.ndarray, labels: np.ndarray, panel: Panel) -> Preview:
    names, counts = zip(*((each.name, each.count) for each in result.populations), strict=True)
    return source_preview(values, labels, names, panel.markers, counts=np.array(counts), rescale=panel.rescale)


def own_units(panel: Panel) -> np.ndarray:
    """Scatter, and markers stored on a display scale, such as 0 to 4096, beside markers that were transformed here."""
    large = np.array([not entry.shape.small for entry in panel.entries])
    return scatter(panel) | (panel.logarithmic.any() & ~panel.logarithmic & large)


def scatter(panel: Panel) -> np.ndarray:
    return np.array([entry.kind is Kind.LINEAR for entry in panel.entries])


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


def _warnings(found: Clusters, populations: tuple[ClusterPopulation, ...], settings: ClusterSettings) -> list[str]:
    warnings = []
    if not found.spectral.plan.converged:
        warnings.append("the transport plan did not converge; try a larger --epsilon, or auto")
    elif not found.converged:
        warnings.append("the Gaussian mixture did not converge; compare the result with one without --mixture")
    if settings.clusters and len(populations) < settings.clusters:
        warnings.append(f"only {len(populations)} of the {settings.clusters} clusters asked for kept any events")
    if settings.epsilon == "theory" and found.spectral.count == 1:
        warnings.append("--epsilon theory needs two or more clusters, and the plan shows one")
    if not (settings.clusters or settings.bare) and found.spectral.eigenvalues[MOST_FOUND:].max(initial=0) > _CLOSED:
        warnings.append(
            f"the plan falls into more pieces than the {MOST_FOUND} clusters that are found unaided; "
            "give a larger --epsilon, or the number of --clusters"
        )
    if tiny := [population.name for population in populations if population.count < _FEW_EVENTS]:
        warnings.append(f"clusters of fewer than {_FEW_EVENTS} events may be chance: {'; '.join(tiny)}")
    return warnings
