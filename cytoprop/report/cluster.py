"""The report of `cytoprop cluster`."""

from collections.abc import Sequence
from pathlib import Path

from cytoprop.methods.clustering.results import ClusterResult
from cytoprop.report.preview import Preview
from cytoprop.store.results import SampleResult


def write_report(
    path: Path, result: ClusterResult, preview: Preview | None, samples: Sequence[SampleResult] = ()
) -> None:
    """With `samples`, the `result` is that of their pool."""
    from cytoprop.report.page import write_page  # Jinja is slow to import

    data = {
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
                "proportions": [each.proportion for each in sample.populations],
            }
            for sample in samples
            if sample.populations
        ],
        "eigenvalues": result.eigenvalues,
        "parts": result.plan.parts,
    }
    write_page(path, "cluster.html", data, result=result, name=Path(result.file).name, samples=samples)
