"""Labels that are blank over a stretch of the acquisition, because a time gate or a cleaning step took it out."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cytoprop.formats.channels import Role
from cytoprop.formats.gating import Gating, runs_of
from cytoprop.formats.sample import Sample
from cytoprop.panel.axes import time_column

_CHANCE = 1e-6  # of taking a run of ungated events for a stretch
_SHORTEST = 50
_COMPARED = 400
_ALIKE = 0.35  # Of two like sets of events, half have their nearest neighbour in the other.


def without_blank_stretches(gating: Gating, sample: Sample) -> Gating:
    removed = np.zeros(len(gating.classes), bool)
    for ungated in np.flatnonzero(~gating.patterns.any(axis=0)).tolist():
        for order, clocked in _orders(sample):
            removed[order] |= _stretches(gating, ungated, sample, order, clocked)
    # In a shuffled file, the rows of a stretch lie all over.
    if removed.any() and not removed.all() and len(runs := runs_of(removed)) <= removed.sum() / _SHORTEST:
        gating = replace(gating, unstable=runs)
    return gating.without(removed, "their labels are blank over a stretch of the acquisition")


def _orders(sample: Sample) -> Iterator[tuple[np.ndarray, bool]]:
    """The rows as in the file and, if that differs, as acquired; each with whether it follows a clock."""
    rows, column = np.arange(sample.event_count), time_column(sample)
    time = np.zeros(1) if column is None else sample.read([column])[:, 0]
    falls = bool((time[1:] < time[:-1]).any())
    yield rows, bool(time[-1] > time[0]) and not falls
    if falls:
        yield np.argsort(time, kind="stable"), True


def _stretches(gating: Gating, ungated: int, sample: Sample, order: np.ndarray, clocked: bool) -> np.ndarray:
    """Which of the rows in `order` were taken out."""
    classes = gating.classes[order]
    in_runs, inner = np.zeros(len(order), bool), np.zeros(len(order), bool)
    for start, stop in _long_runs(classes == ungated):
        in_runs[start:stop] = True
        # By a clock, no kind of cell comes only in the middle. Elsewhere the rows may have been put together by hand.
        inner[start:stop] = clocked and start > 0 and stop < len(order)
    if not in_runs.any() or _grouped(classes, ungated):
        return np.zeros(len(order), bool)
    unsure = order[in_runs & ~inner]
    return in_runs if len(unsure) and _alike(sample, unsure, order[~in_runs], gating.label_channel, clocked) else inner


def _long_runs(blank: np.ndarray) -> list[tuple[int, int]]:
    """Runs of blanks too long for the share of blanks among the other events."""
    starts, stops = np.flatnonzero(np.diff(blank, prepend=False, append=False)).reshape(-1, 2).T
    lengths, labelled = stops - starts, int(np.count_nonzero(~blank))
    long = np.zeros(len(lengths), bool)
    for _ in range(3):
        others = lengths[~long].sum() + 1
        long = lengths >= max(_SHORTEST, np.log(_CHANCE / max(labelled, 1)) / np.log(others / (others + labelled + 1)))
    return list(zip(starts[long].tolist(), stops[long].tolist(), strict=True))


def _grouped(classes: np.ndarray, ungated: int) -> bool:
    """Whether labelled rows are sorted by population: neighbours differ far less often than by chance."""
    labelled = classes[classes != ungated]
    by_chance = len(labelled) * (1 - ((np.bincount(labelled) / len(labelled)) ** 2).sum())
    return bool(np.count_nonzero(np.diff(labelled)) < 0.5 * by_chance)


def _alike(sample: Sample, rows: np.ndarray, rest: np.ndarray, label_channel: str | None, clocked: bool) -> bool:
    """Whether `rows` are the same mixture of cells as the `rest`; with a clock, even if a fault dimmed them."""
    columns = [
        column
        for column, channel in enumerate(sample.channels)
        if channel.role not in (Role.TIME, Role.BOOKKEEPING) and channel.name != label_channel
    ]
    rng, size = np.random.default_rng(0), min(_COMPARED, len(rows), len(rest))
    parts = [sample.read(columns, np.sort(rng.choice(each, size, replace=False))) for each in (rows, rest)]
    versions = [_ranks(np.vstack(parts), rng), *[np.vstack([_ranks(part, rng) for part in parts])] * clocked]
    for ranks in versions:
        distances = (ranks**2).sum(axis=1) - 2 * ranks[:size] @ ranks.T
        np.fill_diagonal(distances, np.inf)
        if (distances.argmin(axis=1) >= size).mean() > _ALIKE:
            return True
    return False


def _ranks(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Ties fall at random."""
    return np.lexsort((rng.random(values.shape), values), axis=0).argsort(axis=0).astype(float)
