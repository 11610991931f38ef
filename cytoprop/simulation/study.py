"""A simulated study on disk: a gated source, targets, their labels and true proportions, and sample sheets."""

import csv
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from cytoprop.errors import InputError, UsageError
from cytoprop.files import atomic_writer, keep_copy
from cytoprop.formats.opening import open_sample
from cytoprop.simulation import tcell_gates, tcells
from cytoprop.simulation.fcs import write_fcs
from cytoprop.simulation.mixtures import PAPER_SOURCE_COUNTS, PAPER_TARGET_COUNTS, Mixture
from cytoprop.solver.rounding import apportion

MAX_VALUES_PER_FILE = 250_000_000
_SHEETS = ("truth.csv", "samples.csv", "gated.csv")
_SHEET_COLUMNS = ("file", "sample", "group", "donor", "volume_ul", "dilution", "negative_for")
_FIRST_DAY = date(2025, 1, 6)
_WORKSPACE, _GATE_TRUTH = "gates.wsp", "gate_truth.csv"
_WITHIN_DONOR = 0.1  # The share of the variance between targets that is not their donor's.


@dataclass(frozen=True)
class Design:
    """What is measured, and on which samples."""

    populations: Sequence[str]
    channels: Sequence[str]
    markers: Sequence[str] | None
    keywords: Mapping[str, str]
    # (events of each population, drift, generator) -> values, classes
    acquire: Callable[[np.ndarray, float, np.random.Generator], tuple[np.ndarray, np.ndarray]]
    source_proportions: Sequence[float]
    group_proportions: Mapping[str, Sequence[float]]
    variation: float  # spread of the logarithm of a population's share between the targets of a group
    drift: float
    source_events: int
    target_events: int
    targets: int
    drawn_gates: bool = False


@dataclass(frozen=True)
class _Tube:
    name: str
    group: str | None  # None for the source
    file: str
    labels: str
    donor: int = 0


def tcell_design() -> Design:
    return Design(
        tcells.POPULATIONS,
        tcells.CHANNELS,
        tcells.MARKERS,
        tcells.KEYWORDS,
        tcells.acquire,
        tcells.SOURCE_PROPORTIONS,
        tcells.GROUP_PROPORTIONS,
        variation=0.2,
        drift=1.0,
        source_events=12_000,
        target_events=6_000,
        targets=6,
        drawn_gates=True,
    )


def mixture_design(mixture: Mixture) -> Design:
    """The paper's experiment. With another number of populations, its counts repeat."""
    populations, markers = mixture.means.shape
    target_counts = tuple(islice(cycle(PAPER_TARGET_COUNTS), populations))
    return Design(
        [f"P{number}" for number in range(1, populations + 1)],
        [f"M{number}" for number in range(1, markers + 1)],
        None,
        {"CYT": "cytoprop simulate"} | {f"P{number}R": "4" for number in range(1, markers + 1)},
        partial(_acquire_mixture, mixture),
        source_proportions=[1.0] * populations,
        group_proportions={"target": target_counts},
        variation=0.0,
        drift=0.0,
        source_events=PAPER_SOURCE_COUNTS[0] * populations,
        target_events=sum(target_counts),
        targets=1,
    )


def _acquire_mixture(
    mixture: Mixture, counts: np.ndarray, drift: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    gain, shift = drift * rng.normal(size=(2, mixture.means.shape[1]))
    values, classes = mixture.draw(counts, rng)
    values *= np.exp(0.1 * gain)
    values += 0.05 * shift
    return values, classes


def write_study(folder: Path, design: Design, seed: int, overwrite: bool = False) -> None:
    _check_sizes(design)
    tubes = _tubes(design)
    drawn = [_WORKSPACE, _GATE_TRUTH] * design.drawn_gates
    _make_room(folder, [*_SHEETS, *drawn, *(name for tube in tubes for name in (tube.file, tube.labels))], overwrite)
    truth, in_gates = [], {}
    # A stream for each tube, so that asking for more targets leaves the earlier ones as they were.
    for tube, rng in zip(tubes, np.random.default_rng(seed).spawn(len(tubes)), strict=True):
        counts = _composition(tube, design, seed, rng)
        if design.drawn_gates:
            # The same random numbers give the same cells, as they would have been measured without drift.
            in_gates[tube.name] = tcell_gates.count_gates(design.acquire(counts, 0.0, deepcopy(rng))[0])
        _write_tube(folder, tube, design, counts, rng)
        truth += [
            (tube.name, population, f"{count / counts.sum():.8g}", count)
            for population, count in zip(design.populations, counts, strict=True)
        ]
    targets = sorted(tubes[1:], key=lambda tube: tube.name)
    columns = None if len(design.group_proportions) > 1 else 3
    sheet = [_sheet_row(tube)[:columns] for tube in targets]
    _write_table(folder / "truth.csv", ("sample", "population", "proportion", "count"), truth)
    _write_table(folder / "samples.csv", _SHEET_COLUMNS[:columns], sheet)
    _write_table(folder / "gated.csv", ("file", "labels"), [(t.file, t.labels) for t in (tubes[0], *targets)])
    if design.drawn_gates:
        _write(folder / _WORKSPACE, tcell_gates.source_workspace(folder / tubes[0].file))
        _write_gate_truth(folder / _GATE_TRUTH, in_gates, design)


def _sheet_row(tube: _Tube) -> tuple[object, ...]:
    volume, negative_for = 46 + 3 * (tube.donor % 4), "CD69" * (tube.group == "control")
    return tube.file, tube.name, tube.group, f"donor_{tube.donor}", volume, 10, negative_for


def _check_sizes(design: Design) -> None:
    most = MAX_VALUES_PER_FILE // len(design.channels)
    if max(design.source_events, design.target_events) > most:
        raise UsageError(f"A simulated file with {len(design.channels)} channels holds at most {most:,} events.")
    for proportions in design.group_proportions.values():
        if len(proportions) != len(design.populations):
            raise UsageError(
                f"--proportions has {len(proportions)} numbers for {len(design.populations)} populations. "
                f"Give one for each of: {', '.join(design.populations)}."
            )
    if not apportion(design.source_proportions, design.source_events).all():
        raise UsageError(f"--source-events {design.source_events} leaves a population without events. Ask for more.")


def _tubes(design: Design) -> list[_Tube]:
    groups = list(design.group_proportions)
    digits = len(str(-(-design.targets // len(groups))))
    tubes = [_Tube("source", None, "source.fcs", "source.labels.csv")]
    for index in range(design.targets):
        number, group = divmod(index, len(groups))
        name = f"{groups[group]}_{number + 1:0{digits}}"
        tubes.append(_Tube(name, groups[group], f"targets/{name}.fcs", f"labels/{name}.labels.csv", number + 1))
    return tubes


def _make_room(folder: Path, names: Sequence[str], overwrite: bool) -> None:
    paths = [folder / name for name in names]
    try:
        if not overwrite and (taken := next((path for path in paths if path.exists()), None)):
            raise InputError(f"{taken}: already exists. Choose another folder, or pass --overwrite.")
        for parent in {path.parent for path in paths}:
            parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot be used as a folder ({error.strerror}). Choose another.") from error
    # These files stand for the user's own, so they have no checksums by which other commands would replace them.
    for path in filter(Path.exists, paths):
        if not _is_simulated(path if path.suffix == ".fcs" else folder / "source.fcs"):
            raise InputError(f"{path}: is not of a simulated study, and may be your data. Choose another name.")


def _is_simulated(file: Path) -> bool:
    with suppress(InputError):
        return "cytoprop simulate" in open_sample(file).keywords.get("cyt", "")
    return False


def _composition(tube: _Tube, design: Design, seed: int, rng: np.random.Generator) -> np.ndarray:
    if tube.group is None:
        return apportion(design.source_proportions, design.source_events)
    donor = np.random.default_rng([seed, tube.donor]).normal(size=len(design.populations))
    logs = np.sqrt(1 - _WITHIN_DONOR) * donor + np.sqrt(_WITHIN_DONOR) * rng.normal(size=len(donor))
    return apportion(np.exp(design.variation * logs) * design.group_proportions[tube.group], design.target_events)


def _write_tube(folder: Path, tube: _Tube, design: Design, counts: np.ndarray, rng: np.random.Generator) -> None:
    values, classes = design.acquire(counts, 0.0 if tube.group is None else design.drift, rng)
    _, month, day, _, year = (_FIRST_DAY + timedelta(weeks=tube.donor)).ctime().upper().split()  # in any locale
    keywords = {**design.keywords, "DATE": f"{day:0>2}-{month}-{year}"}
    write_fcs(folder / tube.file, values, design.channels, design.markers, keywords)
    labels = np.array(design.populations, dtype=object)[classes]
    _write(folder / tube.labels, "\n".join(["population", *labels, ""]).encode())


def _write_gate_truth(path: Path, in_gates: Mapping[str, np.ndarray], design: Design) -> None:
    tree, rows = tcell_gates.TREE, []
    for place, (sample, counts) in enumerate(in_gates.items()):
        events = design.target_events if place else design.source_events
        for gate, above, count in zip(tree.gates, tree.parents, counts, strict=True):
            parent = "" if above is None else tree.gates[above].path[-1]
            rows.append((sample, gate.path[-1], f"{count / events:.8g}", count, parent, events))
    _write_table(path, ("sample", "population", "proportion", "count", "parent", "events"), rows)


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header, *rows])
    _write(path, text.getvalue().encode())


def _write(path: Path, content: bytes) -> None:
    if path.name in (*_SHEETS[1:], _WORKSPACE) and path.is_file() and path.read_bytes() != content:
        keep_copy(path)  # Users add columns to their sheets, and correct gates.
    with atomic_writer(path) as handle:
        handle.write(content)
