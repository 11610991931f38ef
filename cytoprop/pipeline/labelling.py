"""Labelling every event of a file without holding all their values at once."""

from collections.abc import Callable, Iterator

import numpy as np

from cytoprop.data.panel import Panel
from cytoprop.data.sample import Sample

DROPPED = -1
_LABELLED_AT_ONCE = 100_000


def label_stretches(
    panel: Panel, sample: Sample, usable_row: int, label: Callable[[np.ndarray], np.ndarray]
) -> Iterator[np.ndarray]:
    """The label of every event in the file's order, or `DROPPED`. `usable_row` is any row with finite values."""
    for start in range(0, sample.event_count, _LABELLED_AT_ONCE):
        rows = np.arange(start, min(start + _LABELLED_AT_ONCE, sample.event_count))
        # A stretch with no usable event at all would be refused as an empty file is.
        events = panel.extract(sample, np.union1d(rows, [usable_row]))
        inside = (rows[0] <= events.rows) & (events.rows <= rows[-1])
        labels = np.full(len(rows), DROPPED, np.int16)
        labels[events.rows[inside] - start] = label(events.values)[inside]
        yield labels
