"""From gated samples to everything that a target is estimated against, once a run."""

import json
import platform
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cytoprop import __version__
from cytoprop.choices import ignored_options
from cytoprop.errors import UsageError
from cytoprop.formats.gating import UNGATED, Gating, unique_names, unite
from cytoprop.formats.opening import open_sample
from cytoprop.formats.sample import Sample
from cytoprop.model.draws import source_rows
from cytoprop.model.gaters.classifier.reference import Reference, fit_reference
from cytoprop.model.gaters.classifier.template import GatedEvents
from cytoprop.model.memory import check_memory
from cytoprop.output.report.preview import fold_overlaps, source_preview
from cytoprop.panel.panel import Panel, choose_panel
from cytoprop.results import GatedPopulation, Run, Source
from cytoprop.runtime import StageTimer, memory_given, one_thread
from cytoprop.settings import ModelSettings, PanelSettings
from cytoprop.sources.reading import read_gating

Events = TypeVar("Events")
Labels = TypeVar("Labels")


@dataclass(frozen=True)
class GatedSample:
    sample: Sample
    gating: Gating

    @classmethod
    def open(cls, source: Path, labels: Path, dataset: int | None) -> "GatedSample":
        sample = open_sample(source, dataset)
        return cls(sample, read_gating(labels, sample))


@dataclass(frozen=True)
class Prepared:
    """`run` has no results yet, and `gating` has the classes and populations but no events."""

    run: Run
    settings: ModelSettings
    dataset: int | None
    panel: Panel
    reference: Reference
    gating: Gating
    class_names: tuple[str, ...]
    class_counts: np.ndarray


def prepare(
    sources: Sequence[GatedSample], panel_settings: PanelSettings, settings: ModelSettings, *, previews: bool = False
) -> Prepared:
    """The first source decides the markers and their scale. With `previews`, each result can be drawn in a report."""
    timer = StageTimer()
    samples, gatings = [source.sample for source in sources], unite([source.gating for source in sources])
    gates = gatings[0]
    class_names = _class_names(gates)
    class_counts = np.sum([gating.class_counts for gating in gatings], axis=0)
    with one_thread():
        panel = choose_panel(samples[0], panel_settings, gates)
        check_memory(settings, class_counts, 1, len(panel.markers), memory_given())
        notes, warnings, gated = [panel.describe()], [*ignored_options(settings), *panel.warnings], []
        for sample, gating in zip(samples, gatings, strict=True):
            events = panel.events(sample, gating)
            values, rows = events.finite(drawn := source_rows(gating.classes, settings))
            gated.append(GatedEvents(values, gating.classes[rows], gating.class_counts))
            notes += [*gating.notes, *(f"{sample.path}: {note}" for note in events.notes)]
            warnings += [*gating.warnings, *(f"{sample.path}: {flag}" for flag in events.flags)]
            if dropped := len(drawn) - len(rows):
                warnings.append(f"{sample.path}: {dropped:,} events with missing or infinite values dropped")
        reference = fit_reference(gated, gates.membership, panel.markers, panel.logarithmic, settings)
        drawn_as = fold_overlaps(class_names, class_counts, {population.name for population in gates.populations})
        preview = _preview(gated, class_counts, drawn_as, panel) if previews else None
    requested = requested_settings(panel_settings, settings)
    run = Run(
        version=__version__,
        settings=requested | panel.record() | reference.record() | {"requested": requested},
        sources=tuple(map(_describe, samples, gatings)),
        software={"python": platform.python_version(), "numpy": np.__version__},
        notes=(*notes, *reference.notes),
        warnings=tuple(warnings),
        seconds_sources=round(timer.total, 4),
        preview=preview,
    )
    without_events = replace(gates, classes=np.empty(0, int))
    return Prepared(run, settings, panel_settings.dataset, panel, reference, without_events, class_names, class_counts)


def pair_up(sources: Sequence[Events], labels: Sequence[Labels]) -> list[tuple[Events, Labels]]:
    if len(sources) != len(labels) or not sources:
        raise UsageError(f"Each --source needs its own --labels, but there are {len(sources)} and {len(labels)}.")
    return list(zip(sources, labels, strict=True))


def input_files(gated: Sequence[tuple[Path, Path]], panel: PanelSettings, sheet: Path | None) -> list[Path]:
    """What a command reads besides its targets, and so must not write to."""
    given = [*(path for pair in gated for path in pair), panel.compensation, panel.aliases, sheet]
    exports = [path for _, labels in gated if labels.is_dir() for path in labels.iterdir()]
    return [path for path in given if isinstance(path, Path)] + exports


def requested_settings(panel: PanelSettings, model: ModelSettings) -> dict[str, Any]:
    """The settings as JSON holds them."""
    return json.loads(json.dumps(asdict(panel) | asdict(model), default=str))


def _class_names(gating: Gating) -> tuple[str, ...]:
    """The deepest gate that holds each class, or several where gates overlap."""
    names = unique_names(gating.gates)
    return tuple(
        " & ".join(names[gate] for gate in key if gate not in {other[:-1] for other in key}) or UNGATED
        for key in gating.class_keys
    )


def _describe(sample: Sample, gating: Gating) -> Source:
    populations = tuple(
        GatedPopulation(population.name, population.parent, count, count / sample.event_count, recorded)
        for population, count, recorded in zip_longest(
            gating.populations, (gating.membership @ gating.class_counts).tolist(), gating.recorded_counts
        )
    )
    return Source(str(sample.path), str(gating.origin), sample.event_count, populations)


def _preview(gated: list[GatedEvents], counts: np.ndarray, names: list[str], panel: Panel) -> dict[str, Any]:
    """Targets are shown aligned to the first source, so the others lend only the classes that it lacks."""
    values, classes = gated[0].values, gated[0].classes
    for source in gated[1:]:
        lacking = ~np.isin(source.classes, classes)
        values, classes = np.vstack([values, source.values[lacking]]), np.append(classes, source.classes[lacking])
    return source_preview(values, classes, names, panel.markers, counts=counts, rescale=panel.rescale)
