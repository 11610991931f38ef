"""The report of `estimate` and `merge`."""

from collections import defaultdict
from collections.abc import Sequence
from copy import deepcopy
from datetime import UTC, datetime
from pathlib import Path, PureWindowsPath
from statistics import median
from typing import Any

from cytoprop.errors import InputError
from cytoprop.report.command import repeating_command
from cytoprop.report.migration import migrated
from cytoprop.report.names import short_names
from cytoprop.report.page import write_page
from cytoprop.report.plots import FORMAT
from cytoprop.report.preview import Preview
from cytoprop.report.size import fitted, json_length
from cytoprop.store.results import Run, SampleResult, Source, Status, parent_places

# With its code and its table of checksums, the page then stays under 25 MB.
_DATA_BYTES = 23_500_000
_FRACTIONS = ("proportion", "low", "high", "of_parent", "of_parent_low", "of_parent_high", "unmoved")


def write_report(path: Path, run: Run, group_by: str | None = None) -> None:
    """`group_by` is one of the sheet columns that the results carry."""
    _check_previews(path, run)
    run = migrated(run)
    assert run.preview is not None
    columns = list(dict.fromkeys(column for result in run.results for column in result.covariates))
    labels = short_names([result.sample for result in run.results])
    samples = [_sample(result, label, columns) for result, label in zip(run.results, labels, strict=True)]
    drawn = "plots" in run.preview
    data = {
        "layout": _layout(run.preview, [result.preview for result in run.results if result.preview]),
        "sources": _sources(run.sources, run.preview["sources"] if drawn else ()),
        "populations": _populations(run.sources[0]),
        "columns": columns,
        "groupBy": group_by,
        "samples": samples,
    }
    previews = {at: result.preview for at, result in enumerate(run.results) if result.preview}
    for at, preview in zip(previews, fitted([*previews.values()], _DATA_BYTES - json_length(data)), strict=True):
        samples[at]["preview"] = preview
    days = sorted({result.date[:10] for result in run.results if result.date})
    write_page(
        path,
        "estimate.html",
        data,
        run=run,
        drawn=drawn,
        statuses=[result.status for result in run.results],
        days=list(dict.fromkeys(days[:1] + days[-1:])),
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
        command=repeating_command(run),
        settings={name: value for name, value in run.settings.items() if name != "requested"},
        timings=_timings(run),
    )


def _check_previews(path: Path, run: Run) -> None:
    previews = [run.preview, *(result.preview for result in run.results if result.status is not Status.FAILED)]
    if not all(previews):
        raise InputError(f"{path}: these results hold no plot data. Estimate again with --report or --out-dir.")
    if any(preview["format"] > FORMAT for preview in filter(None, previews)):
        raise InputError(f"{path}: the plot data is from a later release. Upgrade cytoprop, or leave out --report.")


def _layout(source: Preview, targets: Sequence[Preview]) -> Preview:
    """An axis on which the source names only a detector takes the marker that the targets agree on."""
    markers = defaultdict(set)
    for detector, marker in (pair for target in targets for pair in target.get("names", {}).items()):
        markers[detector].add(marker)
    agreed = {detector: min(names) for detector, names in markers.items() if len(names) == 1}
    layout = deepcopy({name: value for name, value in source.items() if name != "sources"})
    for axis in (axis for plot in layout.get("plots", ()) for axis in plot["axes"]):
        axis["name"] = agreed.get(axis["name"], axis["name"])
    return layout


def _populations(source: Source) -> list[dict[str, Any]]:
    parents = parent_places(source.populations)
    return [{"name": each.name, "parent": parent} for each, parent in zip(source.populations, parents, strict=True)]


def _sources(sources: Sequence[Source], previews: Sequence[Preview]) -> list[dict[str, Any]]:
    return [
        {
            "name": PureWindowsPath(source.file).stem,
            "events": source.events,
            "count": [population.count for population in source.populations],
            "preview": previews[at] if previews else None,
        }
        for at, source in enumerate(sources)
    ]


def _sample(result: SampleResult, label: str, columns: Sequence[str]) -> dict[str, Any]:
    def fractions(field: str) -> list[float | None]:
        values = (getattr(population, field) for population in result.populations)
        return [None if value is None else float(f"{value:.5g}") for value in values]

    doubts = list(dict.fromkeys(["", *(population.doubt for population in result.populations)]))
    return {
        "name": result.sample,
        "label": label,
        "status": result.status,
        "flags": result.flags,
        "notes": result.notes,
        "events": result.events,
        "facts": _facts(result),
        "covariates": [result.covariates.get(name, "") for name in columns],
        "count": [population.count for population in result.populations],
        "doubts": doubts,
        "doubt": [doubts.index(population.doubt) for population in result.populations],
        **{field: fractions(field) for field in _FRACTIONS},
    }


def _facts(result: SampleResult) -> list[str]:
    facts = [result.file]
    if result.events:
        facts.append(f"{result.events:,} events")
    if result.unstable_events:
        facts.append(f"{result.unstable_events:,} more left out as unstable")
    if result.unexplained is not None:
        facts.append(f"{result.unexplained:.1%} unlike anything in the source")
    return facts


def _timings(run: Run) -> list[tuple[str, float, float]]:
    """The median and the sum of each stage's seconds, over the samples that did not fail."""
    timings = [result.timings for result in run.results if result.status is not Status.FAILED]
    stages = {stage: [getattr(each, stage) for each in timings] for stage in ("read", "prepare", "solve", "total")}
    return [(stage, median(seconds), sum(seconds)) for stage, seconds in stages.items() if seconds]
