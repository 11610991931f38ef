"""The report of `estimate` and `merge`."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any

from cytoprop.errors import InputError
from cytoprop.output.report.page import write_page
from cytoprop.output.report.preview import FORMAT, Preview, thinned
from cytoprop.results import Run, SampleResult, Status

# Dots are thinned to keep the page's data within this, and the whole page under 25 MB.
_DATA_BYTES = 21_000_000
_FEWEST_DOTS = 300
_BYTES_PER_ESTIMATE = 50
_COMMAND_WIDTH = 100
_URGENCY = (Status.FAILED, Status.CHECK, Status.OK)


def write_report(path: Path, run: Run, group_by: str | None = None) -> None:
    """`group_by` is one of the sheet columns that the results carry."""
    source = _source_preview(path, run)
    columns = list(dict.fromkeys(column for result in run.results for column in result.covariates))
    places = _flagged_first(run.results, group_by)
    results = [run.results[place] for place in places]
    dots = _dots_that_fit(run, source)
    data = {
        "source": thinned(source, dots),
        "sources": len(run.sources),
        "populations": _populations(run),
        "columns": columns,
        "groupBy": group_by,
        "samples": [_sample(run.results[place], place, columns, dots) for place in places],
    }
    write_page(
        path,
        "estimate.html",
        data,
        run=run,
        results=results,
        flagged=[result for result in results if result.status is not Status.OK],
        estimated=[result for result in results if result.status is not Status.FAILED],
        nested=any(population.parent for population in run.sources[0].populations),
        group_by=group_by,
        command=_command(run),
        settings={name: value for name, value in run.settings.items() if name != "requested"},
        timings=_timings(run),
    )


def _source_preview(path: Path, run: Run) -> Preview:
    previews = [run.preview, *(result.preview for result in run.results if result.status is not Status.FAILED)]
    if run.preview is None or not all(previews):
        raise InputError(f"{path}: these results hold no plot data. Estimate again with --report or --out-dir.")
    if any(preview["format"] > FORMAT for preview in filter(None, previews)):
        raise InputError(f"{path}: the plot data is from a later release. Upgrade cytoprop, or leave out --report.")
    return run.preview


def _flagged_first(results: Sequence[SampleResult], group_by: str | None) -> list[int]:
    groups = [result.covariates.get(group_by, "") if group_by else "" for result in results]
    order = {group: place for place, group in enumerate(dict.fromkeys(groups))}
    return sorted(range(len(results)), key=lambda place: (_URGENCY.index(results[place].status), order[groups[place]]))


def _dots_that_fit(run: Run, source: Preview) -> int:
    previews = [result.preview for result in run.results if result.preview]
    estimates = _BYTES_PER_ESTIMATE * len(run.sources[0].populations)
    fixed = sum(len(preview["before"]) + len(preview["after"]) + estimates for preview in previews)
    # A byte for each marker and two for the label, in base64.
    per_dot = (len(source["plotted"]) + 2) * 4 / 3
    room = _DATA_BYTES - fixed - len(source["histograms"])
    return max(_FEWEST_DOTS, int(room / per_dot / (len(previews) + 1)))


def _populations(run: Run) -> list[dict[str, Any]]:
    events = sum(source.events for source in run.sources)
    depths: dict[str | None, int] = {None: -1}
    populations = []
    for index, gate in enumerate(run.sources[0].populations):
        depths[gate.name] = depths[gate.parent] + 1
        share = sum(source.populations[index].count for source in run.sources) / events
        populations.append({"name": gate.name, "parent": gate.parent, "depth": depths[gate.name], "source": share})
    return populations


def _sample(result: SampleResult, place: int, columns: Sequence[str], dots: int) -> dict[str, Any]:
    def column(field: str) -> list[float | None]:
        values = (getattr(population, field) for population in result.populations)
        return [None if value is None else round(value, 7) for value in values]

    return {
        "name": result.sample,
        "place": place,
        "status": result.status,
        "flags": result.flags,
        "notes": result.notes,
        "facts": _facts(result),
        "covariates": [result.covariates.get(name, "") for name in columns],
        "proportion": column("proportion"),
        "low": column("low"),
        "high": column("high"),
        "ofParent": column("of_parent"),
        "preview": result.preview and thinned(result.preview, dots),
    }


def _facts(result: SampleResult) -> list[str]:
    facts = [result.file]
    if result.events:
        facts.append(f"{result.events:,} events")
    if result.unexplained is not None:
        facts.append(f"{result.unexplained:.1%} unlike anything in the source")
    return [*facts, f"{result.timings.total:.2f} s"]


def _command(run: Run) -> str:
    """Every setting is spelled out, since a later release may have other defaults."""
    phrases = [["cytoprop", "estimate"]]
    for source in run.sources:
        phrases += [["--source", source.file], ["--labels", source.labels]]
    for name, value in run.settings["requested"].items():
        option = name.replace("_", "-")
        if isinstance(value, bool):
            phrases.append([f"--{option}" if value else f"--no-{option}"])
        elif value not in (None, []):
            phrases.append([f"--{option}", ",".join(value) if isinstance(value, list | tuple) else str(value)])
    phrases += [[f"./{result.file}" if result.file.startswith("-") else result.file] for result in run.results]
    lines: list[str] = []
    for phrase in map(shlex.join, phrases):
        if lines and len(lines[-1]) + len(phrase) < _COMMAND_WIDTH:
            lines[-1] += f" {phrase}"
        else:
            lines.append(phrase)
    return " \\\n  ".join(lines)


def _timings(run: Run) -> list[tuple[str, float, float]]:
    """The median and the sum of each stage's seconds, over the samples that did not fail."""
    timings = [result.timings for result in run.results if result.status is not Status.FAILED]
    stages = {stage: [getattr(each, stage) for each in timings] for stage in ("read", "prepare", "solve", "total")}
    return [(stage, median(seconds), sum(seconds)) for stage, seconds in stages.items() if seconds]
