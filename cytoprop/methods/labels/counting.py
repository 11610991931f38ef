"""From probabilities to one class for each event."""

import numpy as np

EM_STEPS = 10
MOST_SWEEPS = 12
TOLERANCE = 5e-4  # Of the events.
LARGEST_OFFSET = 12  # In log odds.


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


def matching_offsets(scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Additions to the log `scores`, (classes, events), with which each class wins about `wanted` events.

    Giving each event its likeliest class would shrink the small classes wherever labels overlap.
    """
    offsets = np.zeros(len(scores), np.float32)
    events, nobody = scores.shape[1], np.full((1, scores.shape[1]), -np.inf, np.float32)
    for _ in range(MOST_SWEEPS if len(scores) > 1 else 0):
        # Each class in turn bids against the best of those before it, and of those after it.
        later, earlier, missed = np.vstack([scores[1:] + offsets[1:, None], nobody]), nobody[0], 0
        for number in range(len(later) - 2, -1, -1):
            np.maximum(later[number], later[number + 1], out=later[number])
        for number, fewest in enumerate(wanted.astype(int).tolist()):
            prices = np.maximum(earlier, later[number]) - scores[number]
            won = np.count_nonzero(prices < offsets[number])
            if not fewest <= won <= fewest + 1:
                missed = max(missed, abs(won - fewest))
                place = min(fewest - 1 if won < fewest else fewest + 1, events - 1)
                offset = np.partition(prices, place)[place] + np.sign(fewest - won) * 1e-4
                offsets[number] = np.clip(offset, -LARGEST_OFFSET, LARGEST_OFFSET)
            earlier = np.maximum(earlier, scores[number] + offsets[number])
        if missed <= TOLERANCE * events:
            break
    return offsets
