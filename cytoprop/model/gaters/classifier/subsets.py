"""The source's classes, cut into compact subsets: the clouds that a target's events are matched to."""

from dataclasses import dataclass

import numpy as np

from cytoprop.model.draws import rows_by_class
from cytoprop.model.drift.drift import Drift
from cytoprop.model.trust.markers import squared_distances

SUBSETS = 40  # Shared out among the classes by the square root of their sizes, like the events.
EVENTS = 12_000
KEPT_EVERY = 4
FEWEST_EVENTS = 40  # In a subset, unless that is its whole class.
MOST_CLASSES = 100  # The smallest of more than these are matched as one.
PRIOR_EVENTS = 5
TAILS = [0.01, 0.99]


@dataclass(frozen=True, eq=False)
class Subsets:
    """`groups` numbers the classes, with those that are matched as one under one number.

    The other arrays have a row for each subset: its `group`, its `share` of that, and its extent on each marker.
    `mean_effects` and `spread_effects`, (subsets, markers, 3), are how each term of a drift changes its mean and half
    its variance. `points` are a draw of the events, in the order of their subsets, which are `owners`.
    """

    groups: np.ndarray
    group: np.ndarray
    share: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray
    mean_effects: np.ndarray
    spread_effects: np.ndarray
    points: np.ndarray
    owners: np.ndarray

    def outside(self, points: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each point lies beyond the subset that comes closest to holding it, and on which marker."""
        furthest = np.zeros((len(self.means), points.shape[1]), np.float32)
        centres, halves = (self.lowest + self.highest) / 2, (self.highest - self.lowest) / 2
        for marker in np.flatnonzero(present):
            np.maximum(furthest, np.abs(points[marker] - centres[:, [marker]]) - halves[:, [marker]], out=furthest)
        closest = furthest.argmin(axis=0)
        beyond = np.where(present, np.abs(points.T - centres[closest]) - halves[closest], -np.inf)
        return beyond.max(axis=1), beyond.argmax(axis=1)


def find_subsets(
    points: np.ndarray, classes: np.ndarray, shares: np.ndarray, marker_weights: np.ndarray, unmoved: Drift
) -> Subsets:
    rng = np.random.default_rng(0)
    groups = np.minimum(np.argsort(np.argsort(-shares, kind="stable")), MOST_CLASSES - 1)
    portions = np.sqrt(np.bincount(groups, shares))
    parts, group = [], []
    for number, (rows, portion) in enumerate(
        zip(rows_by_class(groups[classes], len(portions)), portions / portions.sum(), strict=True)
    ):
        rows = rng.permutation(rows)[: max(KEPT_EVERY * FEWEST_EVENTS, int(EVENTS * portion))]
        count = max(1, min(round(SUBSETS * portion), len(rows) // FEWEST_EVENTS))
        found = _k_means(points[:, rows].T * marker_weights, count)
        parts += [points[:, rows[found == each]] for each in np.unique(found)]
        group += [number] * (len(parts) - len(group))

    sizes = np.array([part.shape[1] for part in parts])
    means, squares = (np.array([measure(part, axis=1) for part in parts]) for measure in (np.mean, np.var))
    pooled = sizes @ squares / sizes.sum()
    lowest, highest = np.stack([np.quantile(part, TAILS, axis=1) for part in parts], axis=1).astype(np.float32)
    effects = [unmoved.effects(part) for part in parts]
    kept = [part[:, : max(FEWEST_EVENTS, part.shape[1] // KEPT_EVERY)] for part in parts]
    return Subsets(
        groups=groups,
        group=np.array(group),
        share=sizes / np.bincount(group, sizes)[group],
        means=means,
        variances=(sizes[:, None] * squares + PRIOR_EVENTS * pooled) / (sizes[:, None] + PRIOR_EVENTS),
        lowest=lowest,
        highest=highest,
        mean_effects=np.array([effect.mean(axis=2).T for effect in effects]),
        spread_effects=np.array(
            [(e * (part - mean[:, None])).mean(axis=2).T for e, part, mean in zip(effects, parts, means, strict=True)]
        ),
        points=np.hstack(kept),
        owners=np.repeat(np.arange(len(kept)), [part.shape[1] for part in kept]),
    )


def _k_means(events: np.ndarray, count: int) -> np.ndarray:
    """`events` are in random order."""
    centres = events[:count]
    for _ in range(12):
        nearest = squared_distances(events, centres).argmin(axis=1)
        inside = (nearest == np.arange(count)[:, None]).astype(np.float32)
        centres = inside @ events / np.maximum(inside.sum(axis=1), 1)[:, None]
    return nearest
