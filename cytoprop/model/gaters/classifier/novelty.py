"""Events that are unlike any of the sources'."""

import numpy as np

from cytoprop.model.gaters.classifier.consensus import Consensus

# How far beyond a subset's range an event may lie, in marker ranges; further in a sample that fits loosely everywhere.
MARGIN = 0.1
MARGIN_PER_SCATTER = 3
CHUNK = 4096


def odd_events(consensus: Consensus, values: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which events lie outside every subset of every source, and the marker on which each misses the closest source.

    All the `present` markers count: a new population may show only on one that no gate needed.
    """
    odd, markers = np.ones(len(values), bool), np.zeros(len(values), int)
    for each in consensus.estimates[::-1]:
        margin = MARGIN + MARGIN_PER_SCATTER * each.reference.boundaries.overall(each.fit.full.scatter)
        for start in range(0, len(values), CHUNK):
            chunk = slice(start, start + CHUNK)
            beyond, markers[chunk] = each.reference.subsets.outside(each.fit.full.drift.remove(values[chunk]), present)
            odd[chunk] &= beyond > margin
    return odd, markers
