"""From probabilities to one class for each event."""

import numpy as np

from cytoprop.model.draws import rows_by_class

EM_STEPS = 10
CERTAIN = 0.9999
SWEEPS = 3
LARGEST_STEP = 3.0  # In log odds.


def likeliest_ratios(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """The class shares under which these events are likeliest (EM), over the `shares` that the probabilities assume."""
    ratios = np.ones(len(shares), np.float32)
    for _ in range(EM_STEPS):
        found = ratios * (probabilities @ (1 / (ratios @ probabilities)))
        # Half an event keeps alive a class that the draw has missed.
        ratios = ((found + 0.5) / ((probabilities.shape[1] + 0.5 * len(shares)) * shares)).astype(np.float32)
    return ratios


def reweighted(probabilities: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    weighted = probabilities * ratios[:, None].astype(np.float32)
    weighted /= weighted.sum(axis=0)
    return weighted


def matching_offsets(probabilities: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Additions to the log `probabilities` with which each class wins about its `wanted` number of events.

    Giving each event its likeliest class would shrink the small classes wherever labels overlap.
    """
    certain = probabilities >= CERTAIN
    wanted = np.maximum(wanted - np.count_nonzero(certain, axis=1), 0)
    scores = np.log(probabilities[:, ~certain.any(axis=0)] + 1e-30)
    offsets, events = np.zeros(len(scores), np.float32), np.arange(scores.shape[1])
    for _ in range(SWEEPS if scores.size else 0):
        rest = scores + offsets[:, None]
        first = rest.argmax(axis=0)
        rest[first, events] = -np.inf
        second = rest.argmax(axis=0)
        lead = scores[first, events] - scores[second, events]
        leads, rivals = np.concatenate([lead, -lead]), np.concatenate([second, first])
        for number, rows in enumerate(rows_by_class(np.concatenate([first, second]).astype(np.int16), len(scores))):
            # The offset at which the class would win each of the events in which it comes first or second.
            prices = np.concatenate([[-np.inf], np.sort(offsets[rivals[rows]] - leads[rows]), [np.inf]])
            fewest, most = (min(int(each), len(rows)) for each in (wanted[number], wanted[number] + 1))
            needed = min(max(offsets[number], prices[fewest] + 1e-4), prices[most + 1] - 1e-4)
            offsets[number] += min(max(needed - offsets[number], -LARGEST_STEP), LARGEST_STEP)
    return offsets
