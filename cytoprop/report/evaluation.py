"""The report of `evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean

from cytoprop.report.names import short_names
from cytoprop.report.page import write_page
from cytoprop.store.results import Evaluation, SampleAccuracy, Status
from cytoprop.trust.intervals import FEWEST_IN_PARENT


def write_report(path: Path, evaluation: Evaluation) -> None:
    compared = [sample for sample in evaluation.samples if sample.status is not Status.FAILED]
    names = [sample.sample for sample in evaluation.samples]
    agreements = sorted(evaluation.populations, key=lambda each: -abs(each.bias))
    populations = [asdict(each) | _over_samples(compared, each.name) for each in agreements]
    write_page(
        path,
        "evaluation.html",
        {"samples": [asdict(sample) for sample in compared], "populations": populations},
        populations=populations,
        fewest=FEWEST_IN_PARENT,
        evaluation=evaluation,
        compared=len(compared),
        labels=dict(zip(names, short_names(names), strict=True)),
        decimals=_decimals([sample.error for sample in compared if sample.error is not None]),
        worst_first=sorted(evaluation.samples, key=lambda sample: (sample.error is not None, -(sample.error or 0))),
    )


def _decimals(errors: Sequence[float]) -> int:
    """Enough, in a percentage, to tell unequal errors apart."""
    return next((count for count in (2, 3) if len({round(100 * each, count) for each in errors}) == len({*errors})), 4)


def _over_samples(samples: Sequence[SampleAccuracy], population: str) -> dict[str, object]:
    """The range of its manual events, and its bias and mean F1 under the source's gates as they were drawn."""
    compared = [each for sample in samples for each in sample.populations if each.name == population]
    errors = [each.unmoved - each.manual for each in compared if each.unmoved is not None]
    scores = [each.unmoved_f1 for each in compared if each.unmoved_f1 is not None]
    counts = sorted({each.manual_events or 0 for each in compared})
    return {
        "events": " to ".join(f"{count:,}" for count in counts[:: max(1, len(counts) - 1)]),
        "small": counts[0] < FEWEST_IN_PARENT,
        "unmoved_bias": fmean(errors) if errors else None,
        "unmoved_f1": fmean(scores) if scores else None,
    }
