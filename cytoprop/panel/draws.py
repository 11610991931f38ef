"""Seeded draws of events. None depends on the order of the targets, and none takes a file's first rows."""

from enum import IntEnum

import numpy as np

from cytoprop.settings import ModelSettings

SOURCE_EVENTS_PER_CLASS = 30_000
AUTO_SOURCE_POINTS = 1000
AUTO_FEWEST_PER_CLASS = 20
AUTO_MOST_FOR_SMALL_CLASSES = 2000
AUTO_TARGET_POINTS = 2000


class Purpose(IntEnum):
    """Each draw has its own stream, so that resizing one leaves the others as they were."""

    READING = 0
    SOURCE_POINTS = 1
    TARGET_ORDER = 2


def generator(seed: int, purpose: Purpose) -> np.random.Generator:
    return np.random.default_rng([seed, purpose])


def source_rows(classes: np.ndarray, settings: ModelSettings) -> np.ndarray:
    sizes = rows_per_class(np.bincount(classes + 1)[1:], settings.per_class)
    return np.sort(draw_by_class(classes, sizes, generator(settings.seed, Purpose.READING)))


def rows_per_class(counts: np.ndarray, per_class: int | str) -> np.ndarray:
    """The events worth learning from: all of a source's small classes, and plenty of its large ones."""
    return np.maximum(np.minimum(counts, SOURCE_EVENTS_PER_CLASS), points_per_class(counts, per_class))


def points_per_class(counts: np.ndarray, per_class: int | str = "auto") -> np.ndarray:
    """`auto` follows the square root of a class's size, as large classes tend to be the varied ones."""
    if per_class == "all":
        return counts
    if isinstance(per_class, int):
        return np.minimum(counts, per_class)
    shares = np.sqrt(counts) / np.sqrt(counts).sum()
    fewest = np.clip(AUTO_MOST_FOR_SMALL_CLASSES // np.count_nonzero(counts), 1, AUTO_FEWEST_PER_CLASS)
    return np.minimum(counts, np.maximum(fewest, (AUTO_SOURCE_POINTS * shares).round().astype(int)))


def target_points(event_count: int, settings: ModelSettings) -> int:
    if settings.target_events == "all":
        return event_count
    return min(event_count, AUTO_TARGET_POINTS if settings.target_events == "auto" else settings.target_events)


def rows_by_class(classes: np.ndarray, class_count: int) -> list[np.ndarray]:
    """Rows of the class -1, which were removed from the source, are in none."""
    ends = np.cumsum(np.bincount(classes + 1, minlength=class_count + 1))
    return np.split(np.argsort(classes, kind="stable"), ends[:-1])[1:]


def draw_by_class(classes: np.ndarray, sizes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`sizes[k]` rows of class k without replacement, or all if it has fewer."""
    groups = rows_by_class(classes, len(sizes))
    return np.concatenate(
        [rng.choice(rows, min(size, len(rows)), replace=False) for rows, size in zip(groups, sizes, strict=True)]
    )
