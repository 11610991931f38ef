"""The report of `compare`."""

from dataclasses import asdict
from pathlib import Path

from cytoprop.output.comparison import describe, findings, heading, odds_ratio, probability
from cytoprop.report.page import write_page
from cytoprop.stats.comparison import GroupComparison


def write_report(path: Path, comparison: GroupComparison) -> None:
    populations = [
        asdict(test)
        | {"means": [*test.means.values()]}
        | {"differs": test.differs, "ratio": odds_ratio(test), "furthest": test.largest and test.largest.group}
        | {name: "" if value is None else probability(value) for name, value in (("p", test.p_value), ("q", test.fdr))}
        for test in comparison.populations
    ]
    data = {
        "groups": comparison.groups,
        "samples": [asdict(sample) for sample in comparison.samples],
        "populations": populations,
        "ofParent": comparison.question.of_parent,
    }
    write_page(
        path,
        "comparison.html",
        data,
        comparison=comparison,
        populations=populations,
        heading=heading(comparison),
        description=describe(comparison),
        findings=findings(comparison),
    )
