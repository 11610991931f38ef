"""One name for each event, from the gates that it lies in."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import numpy as np

from cytoprop.formats.gating import NO_LABEL, distinct_patterns
from cytoprop.methods.gated import GatedTarget
from cytoprop.panel import events as reading
from cytoprop.store.results import GatedPopulation, parent_places

_KEY_BITS = 64


def member_blocks(gated: GatedTarget) -> Iterator[np.ndarray]:
    """Booleans (populations, events) for every event of the file, in order. One that was left out is in none."""
    events = gated.events
    for start in range(0, events.sample.event_count, reading.BLOCK_ROWS):
        rows = np.arange(start, min(start + reading.BLOCK_ROWS, events.sample.event_count))
        members = gated.members(rows)
        for first, stop in events.unstable:
            members[:, max(first - start, 0) : max(stop - start, 0)] = False
        yield members


def deepest(members: np.ndarray, populations: Sequence[GatedPopulation]) -> np.ndarray:
    """`members` without the populations that have a child that holds the event too."""
    leaves = members.copy()
    for parent, inside in zip(parent_places(populations), members, strict=True):
        if parent is not None:
            leaves[parent] &= ~inside
    return leaves


def label_events(members: np.ndarray, populations: Sequence[GatedPopulation]) -> tuple[list[str], np.ndarray]:
    """The labels in use, and each event's place among them: its deepest gate, or several joined where they overlap."""
    names = [population.name for population in populations]
    patterns, codes = distinct_patterns(np.packbits(deepest(members, populations), axis=0).T, len(populations))
    return [" & ".join(compress(names, pattern)) or NO_LABEL for pattern in patterns.T.tolist()], codes


def population_numbers(members: np.ndarray, populations: Sequence[GatedPopulation]) -> np.ndarray:
    """Each event's deepest population, from 1, and the first of them where gates overlap; 0 if it was left out."""
    return np.where(members.any(axis=0), deepest(members, populations).argmax(axis=0) + 1, 0)


def counted_blocks(gated: GatedTarget, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """Booleans (populations, events) that add up to `gated.counts`: the gates' own `blocks`, or a named loss's."""
    if gated.by_loss is None:
        yield from blocks
        return
    ends = gated.by_loss.classes.cumsum()
    for start in range(0, gated.usable, reading.BLOCK_ROWS):
        rows = np.arange(start, min(start + reading.BLOCK_ROWS, gated.usable))
        yield gated.by_loss.membership[:, np.searchsorted(ends, rows, "right")]


def disjoint_counts(blocks: Iterator[np.ndarray], populations: Sequence[GatedPopulation]) -> dict[str, int]:
    """Events by their deepest gates, with "rest of X" for those that X's children leave. Overlaps come last."""
    parents = {population.parent for population in populations}
    names = [f"rest of {each.name}" if each.name in parents else each.name for each in populations]
    counts = Counter(dict.fromkeys(names, 0))
    for members in blocks:
        patterns, sizes = _counted_patterns(members)
        leaves = deepest(patterns, populations)
        for pattern, size in zip(leaves.T.tolist(), sizes, strict=True):
            if any(pattern):
                counts[" & ".join(compress(names, pattern))] += size
    return {name: counts[name] for name in [*names, *sorted(counts.keys() - {*names})]}


def _counted_patterns(members: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The different columns, and how many there are of each."""
    if len(members) > _KEY_BITS:
        patterns, codes = distinct_patterns(np.packbits(members, axis=0).T, len(members))
        return patterns, np.bincount(codes).tolist()
    # Sorting a whole number for each event is several times as fast as finding each event's pattern.
    keys = np.zeros(members.shape[1], np.min_scalar_type(2 ** max(len(members), 32) - 1))
    for inside in members:
        keys += keys
        keys |= inside
    distinct, sizes = np.unique(keys, return_counts=True)
    bits = np.arange(len(members), dtype=keys.dtype)[::-1, None]
    return (distinct >> bits & 1).astype(bool), sizes.tolist()
