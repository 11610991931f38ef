"""The report of `evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from cytoprop.report.names import short_names
from cytoprop.report.page import write_page
from cytoprop.store.results import Evaluation, SampleAccuracy, Status


def write_report(path: Path, evaluation: Evaluation) -> None:
    compared = [sample for sample in evaluation.samples if sample.status is not Status.FAILED]
    names = [sample.sample for sample in evaluation.samples]
    write_page(
        path,
        "evaluation.html",
        {
            "samples": [asdict(sample) for sample in compared],
            "populations": [asdict(population) for population in evaluation.populations],
        },
        evaluation=evaluation,
        compared=len(compared),
        labels=dict(zip(names, short_names(names), strict=True)),
        decimals=_decimals([sample.error for sample in compared if sample.error is not None]),
        left_unmoved={population.name: _unmoved(compared, population.name) for population in evaluation.populations},
        worst_first=sorted(evaluation.samples, key=lambda sample: (sample.error is not None, -(sample.error or 0))),
    )


def _decimals(errors: Sequence[float]) -> int:
    """Enough, in a percentage, to tell unequal errors apart."""
    return next((count for count in (2, 3) if len({round(100 * each, count) for each in errors}) == len({*errors})), 4)


def _unmoved(samples: Sequence[SampleAccuracy], population: str) -> tuple[float | None, float | None]:
    """A population's bias and mean F1 under the source's gates, as they were drawn."""
    compared = [each for sample in samples for each in sample.populations if each.name == population]
    errors = [each.unmoved - each.manual for each in compared if each.unmoved is not None]
    scores = [each.unmoved_f1 for each in compared if each.unmoved_f1 is not None]
    return fmean(errors) if errors else None, fmean(scores) if scores else None
