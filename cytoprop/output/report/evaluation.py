"""The report of `evaluate`."""

from dataclasses import asdict
from pathlib import Path

from cytoprop.output.report.page import write_page
from cytoprop.results import Evaluation, Status


def write_report(path: Path, evaluation: Evaluation) -> None:
    compared = [sample for sample in evaluation.samples if sample.status is not Status.FAILED]
    write_page(
        path,
        "evaluation.html",
        {
            "samples": [asdict(sample) for sample in compared],
            "populations": [asdict(population) for population in evaluation.populations],
        },
        evaluation=evaluation,
        compared=len(compared),
        worst_first=sorted(evaluation.samples, key=lambda sample: (sample.error is not None, -(sample.error or 0))),
    )
