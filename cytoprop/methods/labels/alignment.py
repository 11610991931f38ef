"""Telling drift from composition.

The target is taken to be a mixture of the source's subsets, with the classes' weights free, so that a change in
composition costs nothing. Each round shares its events among the subsets (EM). What is left, alike in many, is drift.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cytoprop.methods.labels.parameters import Parameters
from cytoprop.methods.labels.reference import Reference
from cytoprop.methods.labels.warp import GAIN, Warp

# The share of the drift's expected size by which each round blurs the subsets, so that far events still find theirs.
GAIN_ROUNDS = (1, 1, 0.4, 0.4, 0, 0)
FULL_ROUNDS = (0, 0, 0, 0)
WEIGHT_STEPS = 3
OVERSHOOT = 1.3  # Neighbouring subsets take up part of every displacement, so each round sees too little of it.
TAIL_DEGREES = 8  # Of the Student t that a subset's events follow.
OUTLIER_DEGREES = 3  # Of that by which a subset that moved alone is discounted.
SIZE_POWER = 0.45  # In a sorted sample, most of a small subset is its large neighbour's tail, so size should count.
LARGEST_TERM = 3


@dataclass(frozen=True, eq=False)
class Alignment:
    """`moved` is how far `drift` moves each marker, and `misfits` how far the subsets still lie from the source's.

    `scatter` is the same with odd subsets discounted. All are root mean squares in marker ranges. `weights`
    are those of `Subsets.groups` in the last round.
    """

    drift: Warp
    weights: np.ndarray
    moved: np.ndarray
    misfits: np.ndarray
    scatter: np.ndarray


def align(
    reference: Reference,
    values: np.ndarray,
    free: np.ndarray,
    rounds: Sequence[float],
    parameters: Parameters,
    start: Alignment | None = None,
    held: np.ndarray | None = None,
) -> Alignment:
    """Fit the drift's terms that are marked as `free`. The classes' weights are fitted too, unless `held`."""
    subsets, floor = reference.subsets, parameters.resolution**2
    drift = start.drift if start else reference.unmoved
    usual = np.bincount(subsets.groups, reference.shares)
    weights = start.weights if start else (usual + 1 / len(usual)) / 2
    spreads = [parameters.gain_spread, parameters.shift_spread, parameters.stretch_spread]
    prior = np.eye(3) / np.square(spreads)
    width_effects = subsets.spread_effects / (subsets.variances + floor)[..., None]
    effects = (np.concatenate([subsets.mean_effects, width_effects]) * free).transpose(1, 0, 2)
    source, sizes = _powers(subsets.points), np.bincount(subsets.owners)

    for number, blur in enumerate(rounds, 1):
        target = _powers(drift.remove(values))
        density, at_source = _density(reference, blur, parameters)
        at_target = density(target)
        # The source's own events, in the target's proportions, are shared in the same way, which cancels the blur.
        for _ in range(WEIGHT_STEPS):
            assumed = (weights if held is None else held) + 1e-4
            masses = (assumed[subsets.group] * subsets.share).astype(np.float32)
            own = (masses / sizes).astype(np.float32)[subsets.owners]
            found, expected = (
                np.bincount(subsets.group, masses * (at @ (events / (masses @ at))))
                for at, events in ((at_target, 1 / len(values)), (at_source, own))
            )
            weights = assumed * found / expected
            weights /= weights.sum()
        counts, means, variances = _moments(at_target, masses, 1, target)
        _, own_means, own_variances = _moments(at_source, masses, own, source)
        gaps = np.vstack([means - own_means, np.log((variances + floor) / (own_variances + floor)) / 2])

        chance = (1 / counts + 1 / sizes + 1 / parameters.biological_events)[:, None]
        mean_noise = chance * (own_variances + parameters.biological_events * floor / 4)
        noise = np.vstack([mean_noise, np.broadcast_to(chance, mean_noise.shape)])
        trust = (OUTLIER_DEGREES + 1) / (OUTLIER_DEGREES * noise + gaps**2)
        trust *= np.tile(counts / counts.mean(), 2)[:, None] ** (SIZE_POWER * np.abs(weights - usual).sum() / 2)
        weighted = (effects * trust.T[..., None]).transpose(0, 2, 1)
        pull = weighted @ gaps.T[..., None] - (free * (drift.terms @ prior))[..., None]
        step = np.linalg.solve(weighted @ effects + prior, pull)[..., 0] * (OVERSHOOT if number < len(rounds) else 1)
        drift = drift.with_terms((drift.terms + step).clip(-LARGEST_TERM, LARGEST_TERM))

    moved = np.sqrt(np.mean((drift.remove(values) - reference.unmoved.remove(values)) ** 2, axis=1))
    squares = (means - own_means) ** 2
    misfits, scatter = (np.sqrt(np.average(squares, axis=0, weights=each)) for each in (counts, trust[: len(counts)]))
    return Alignment(drift, weights, moved, misfits, scatter)


def _powers(points: np.ndarray) -> np.ndarray:
    return np.vstack([np.ones((1, points.shape[1]), np.float32), points, points * points])


@lru_cache(16)
def _density(reference: Reference, blur: float, parameters: Parameters) -> tuple[Callable, np.ndarray]:
    """From `_powers` to each subset's density at each event, over a factor for the event; and that of the source's."""
    subsets, used = reference.subsets, reference.boundaries.used
    unsure = (parameters.gain_spread * subsets.mean_effects[..., GAIN]) ** 2 + 0.05**2
    floor = (parameters.resolution / np.where(used, reference.boundaries.marker_weights, 1)) ** 2
    variances = subsets.variances + floor + blur**2 * unsure
    scales = used / (TAIL_DEGREES * variances)
    constant = 1 + (scales * subsets.means**2).sum(axis=1, keepdims=True)
    quadratic = np.hstack([constant, -2 * scales * subsets.means, scales]).astype(np.float32)
    heights = (np.log(variances) @ used / -2).astype(np.float32)[:, None]
    power = -(TAIL_DEGREES + int(used.sum())) / 2

    def density(powers: np.ndarray) -> np.ndarray:
        logs = quadratic @ powers
        np.log(np.maximum(logs, 1, out=logs), out=logs)
        logs *= power
        logs += heights
        logs -= logs.max(axis=0)
        return np.exp(np.maximum(logs, -30, out=logs), out=logs)

    return density, density(_powers(subsets.points))


def _moments(
    densities: np.ndarray, masses: np.ndarray, event_weights: np.ndarray | int, powers: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The weight, means and variances of the events that go to each subset."""
    sums = masses[:, None] * (densities @ (powers * (event_weights / (masses @ densities)).astype(np.float32)).T)
    counts = sums[:, :1].astype(np.float64) + 1e-9
    means, squares = np.hsplit(sums[:, 1:] / counts, 2)
    return counts[:, 0], means, np.maximum(squares - means**2, 0)
