"""One name for each event, from the gates that it lies in."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from cytoprop.model.gated import GatedTarget
from cytoprop.panel import events as reading
from cytoprop.results import GatedPopulation

NO_LABEL = "NA"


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
    places: dict[str | None, int] = {population.name: at for at, population in enumerate(populations)}
    leaves = members.copy()
    for population, inside in zip(populations, members, strict=True):
        if population.parent is not None:
            leaves[places[population.parent]] &= ~inside
    return leaves


def label_events(
    members: np.ndarray, populations: Sequence[GatedPopulation], names: Sequence[str] | None = None
) -> tuple[list[str], np.ndarray]:
    """The labels in use, and each event's place among them: its deepest gate, or several joined where they overlap."""
    names = names or [population.name for population in populations]
    leaves = deepest(members, populations)
    packed = np.zeros((leaves.shape[1], -(-len(leaves) // 64) * 8), np.uint8)
    packed[:, : -(-len(leaves) // 8)] = np.packbits(leaves, axis=0).T
    # Whole numbers sort many times faster than bytes.
    keys = packed.view("u8" if packed.shape[1] == 8 else f"V{packed.shape[1]}")[:, 0]
    _, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    labels = [" & ".join(names[at] for at in np.flatnonzero(leaves[:, event]).tolist()) or NO_LABEL for event in first]
    return labels, codes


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
        labels, codes = label_events(members[:, members.any(axis=0)], populations, names)
        for label, count in zip(labels, np.bincount(codes).tolist(), strict=True):
            counts[label] += count
    return {name: counts[name] for name in [*names, *sorted(counts.keys() - {*names})]}
