"""The report of `cytoprop cluster`."""

from pathlib import Path

from cytoprop.output.report.page import write_page
from cytoprop.workflows.cluster import ClusteredSample


def write_report(path: Path, clustered: ClusteredSample) -> None:
    result = clustered.result
    data = {
        "source": clustered.preview,
        "populations": [
            {"proportion": each.proportion, "count": each.count, "medians": list(each.medians.values())}
            for each in result.populations
        ],
        "eigenvalues": result.eigenvalues,
        "parts": result.plan.parts,
    }
    write_page(path, "cluster.html", data, result=result, sample=Path(result.file).name)
