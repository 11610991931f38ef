"""Labelling every event of a file without holding all their values at once."""

from collections.abc import Callable, Iterator

import numpy as np

from cytoprop.panel.events import Events

DROPPED = -1


def label_stretches(events: Events, label: Callable[[np.ndarray], np.ndarray]) -> Iterator[np.ndarray]:
    """The label of every event in the file's order, or `DROPPED`."""
    for rows in events.blocks():
        values = events.scaled(rows)
        finite = np.isfinite(values).all(axis=1)
        labels = np.full(len(rows), DROPPED, np.int16)
        if finite.any():
            labels[finite] = label(values[finite])
        yield labels
