"""The report of `cytoprop cluster`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cytoprop.methods.clustering.results import ClusterResult
from cytoprop.panel.events import Events
from cytoprop.report.preview import EVENTS_EXAMINED, Preview, target_dots
from cytoprop.report.size import DATA_BYTES, fitted
from cytoprop.store.results import SampleResult


def sample_dots(pooled: Preview, events: Events, labels: np.ndarray) -> Preview:
    """A draw of a sample's events on the pool's axes. `labels` are those of all its events."""
    values, rows = events.finite(events.draw(EVENTS_EXAMINED))
    return target_dots(pooled, values, labels[rows], [[cluster] for cluster in range(len(pooled["names"]))])


def write_report(
    path: Path, result: ClusterResult, preview: Preview | None, samples: Sequence[SampleResult] = ()
) -> None:
    """With `samples`, the `result` is that of their pool."""
    from cytoprop.report.page import write_page  # Jinja is slow to import

    name, scales = Path(result.file).name, f"Values are as clustered. {'. '.join(result.notes[:1])}."
    dots = iter(fitted([sample.preview for sample in samples if sample.preview], DATA_BYTES))
    data = {
        "name": name,
        "scales": scales,
        "source": preview,
        "populations": [
            {"proportion": each.proportion, "count": each.count, "medians": list(each.medians.values())}
            for each in result.populations
        ],
        "samples": [
            {
                "name": sample.sample,
                "covariates": sample.covariates,
                "events": sample.events,
                "preview": sample.preview and next(dots),
                "proportions": [each.proportion for each in sample.populations],
            }
            for sample in samples
            if sample.populations
        ],
        "eigenvalues": result.eigenvalues,
        "parts": result.plan.parts,
    }
    write_page(path, "cluster.html", data, result=result, name=name, scales=scales, samples=samples)
