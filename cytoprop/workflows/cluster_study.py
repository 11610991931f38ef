"""Clusters that several samples share: remove each one's drift, cluster a pool of them, and count every event."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from cytoprop.batch.targets import Target, file_stem
from cytoprop.errors import CytopropError
from cytoprop.files import make_folder
from cytoprop.formats.sample import Sample
from cytoprop.methods.clustering.clusters import BOUNDARY_EVENTS
from cytoprop.methods.clustering.options import ClusterSettings
from cytoprop.methods.clustering.results import ClusteredStudy, ClusterResult
from cytoprop.methods.model import fixed_markers
from cytoprop.output.clusters import write_labels
from cytoprop.panel.events import Events
from cytoprop.report.cluster import sample_dots
from cytoprop.report.preview import Preview
from cytoprop.runtime import one_thread
from cytoprop.settings import ModelSettings, PanelSettings
from cytoprop.store.results import GatedPopulation, PopulationEstimate, SampleResult, Source, Status
from cytoprop.trust.intervals import shares
from cytoprop.workflows.cluster import (
    DROPPED,
    cluster_values,
    describe,
    label_events,
    plot_data,
    size_ranks,
)
from cytoprop.workflows.cluster_draws import Samples, pool_samples, shared_panel

# Of a sample's events, in clusters where all the other samples have a tenth as many or fewer.
_MOSTLY_ALONE = 0.8


@dataclass(frozen=True)
class Study:
    run: ClusteredStudy
    preview: Preview | None
    faults: tuple[str, ...]  # of labels that could not be written


def labels_path(folder: Path, sample: str) -> Path:
    return folder / f"{file_stem(sample)}.labels.csv"


def cluster_study(
    targets: Sequence[Target],
    panel_settings: PanelSettings,
    settings: ClusterSettings,
    fixed_names: tuple[str, ...] = (),
    *,
    labels_out: Path | None = None,
    preview: bool = False,
    advance: Callable[[], None] = lambda: None,
) -> Study:
    """`advance` is called twice for each target."""
    with one_thread():
        samples = Samples(targets, panel_settings.dataset)
        panel = shared_panel(samples, panel_settings)
        fixed = fixed_markers(panel, ModelSettings(fixed_markers=fixed_names))
        pool = pool_samples(samples, panel, fixed, BOUNDARY_EVENTS, settings.seed, advance)
        values, name = pool.values, f"{len(pool.drifts)} sample{'s' * (len(pool.drifts) > 1)}"
        found = cluster_values(f"The pool of {name}", values, panel, settings)
        places = size_ranks(np.bincount(found.labels))
        ranked = replace(found, labels=places[found.labels])
        pooled = describe(name, ranked, values, np.bincount(ranked.labels), panel, panel_settings, settings)
        plots = plot_data(pooled, values, ranked.labels, panel) if preview else None
        faults: list[str] = []

        def count(target: Target, sample: Sample) -> SampleResult:
            events, drift = panel.events(sample), pool.drifts[target.sample]
            labels = label_events(events, lambda values: places[found.label(drift.corrected(values))])
            try:
                if labels_out:
                    make_folder(labels_out)
                    write_labels(labels_path(labels_out, target.sample), pooled, labels)
            except CytopropError as fault:
                faults.append(str(fault))
            dots = sample_dots(plots, events, labels) if plots else None
            return replace(_sample_result(target, events, pooled, labels), preview=dots)

        counted = _flag_strangers(samples.each(count, advance))
    if not fixed.all():
        note = f"drift is corrected towards {pool.reference}, the most typical sample"
        pooled = replace(pooled, notes=(*pooled.notes, note))
    record = {"fixed_markers": list(fixed_names), "reference": pool.reference}
    pooled = replace(pooled, settings=pooled.settings | record)
    results = tuple(counted.get(target.sample) or samples.failed[target.sample] for target in targets)
    populations = tuple(GatedPopulation(each.name, None, each.count, each.proportion) for each in pooled.populations)
    run = ClusteredStudy(
        version=pooled.version,
        settings=pooled.settings,
        sources=(Source(name, "clusters", pooled.events, populations),),
        notes=pooled.notes,
        warnings=pooled.warnings,
        results=results,
        pooled=pooled,
    )
    return Study(run, plots, tuple(faults))


def _sample_result(target: Target, events: Events, pooled: ClusterResult, labels: np.ndarray) -> SampleResult:
    counts = np.bincount(labels[labels != DROPPED], minlength=pooled.clusters)
    total = int(counts.sum())
    share = shares(counts, total, np.zeros(len(counts)))
    rows = zip(
        pooled.populations,
        counts.tolist(),
        *(each.tolist() for each in (share.value, share.low, share.high)),
        strict=True,
    )
    return SampleResult(
        target.sample,
        str(target.path),
        Status.CHECK if events.flags else Status.OK,
        events.flags,
        events.notes,
        target.covariates,
        events=total,
        dropped_events=len(labels) - total,
        populations=tuple(
            PopulationEstimate(each.name, value, None, count, low, high) for each, count, value, low, high in rows
        ),
    )


def _flag_strangers(results: dict[str, SampleResult]) -> dict[str, SampleResult]:
    """Flag the samples that have clusters almost to themselves, as one does whose drift was too large to remove."""
    table = np.array([[each.proportion for each in result.populations] for result in results.values()])
    if len(table) < 2:
        return results
    second, first = np.sort(table, axis=0)[-2:]
    alone = (table * ((table == first) & (second < first / 10))).sum(axis=1)
    flag = "{:.0%} of its events are in clusters that the other samples lack: check its staining and its instrument"
    return {
        sample: replace(result, status=Status.CHECK, flags=(*result.flags, flag.format(share)))
        if share > _MOSTLY_ALONE
        else result
        for (sample, result), share in zip(results.items(), alone, strict=True)
    }
