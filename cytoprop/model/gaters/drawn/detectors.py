"""Whether the detectors' gains have changed, from each channel's ungated events. No gate has a say in this."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct

from cytoprop.model.gaters.drawn.rulers import Ruler, bell, blur
from cytoprop.model.gaters.drawn.tuning import TUNING
from cytoprop.panel.scales import Kind

_BINS = 48
_SMOOTHING = blur(_BINS, 1.0)
# Log gains in each channel's unit: those that are tried, and the finer steps at which beliefs are kept.
TRIED = np.linspace(-2.4, 2.4, 81)
GAINS = np.linspace(-2.4, 2.4, 321)
_BETWEEN = np.maximum(0, 1 - np.abs(TRIED[:, None] - GAINS) / (TRIED[1] - TRIED[0]))


class Channels(Struct, frozen=True, eq=False):
    """The bins of every marker, which all sources share. `centres` are places on the rulers, (markers, bins)."""

    rulers: tuple[Ruler, ...]
    centres: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, kinds: Sequence[Kind]) -> "Channels":
        columns = [finite if len(finite := column[np.isfinite(column)]) else np.zeros(1) for column in values.T]
        rulers = tuple(map(Ruler.of, columns, kinds))
        spans = [ruler.span(column, 0.25) for ruler, column in zip(rulers, columns, strict=True)]
        return cls(rulers, np.array([np.linspace(*span, _BINS) for span in spans]))

    @property
    def units(self) -> np.ndarray:
        return np.array([ruler.unit for ruler in self.rulers])

    def roots(self, values: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Square roots of smoothed histograms, (markers, gains, bins), with each of the log `gains` removed."""
        below = np.empty((*gains.shape, _BINS - 1), np.float32)
        for at, (ruler, centres) in enumerate(zip(self.rulers, self.centres, strict=True)):
            ordered = np.sort(values[:, at].astype(np.float32))
            edges = np.outer(np.exp(gains[at]), ruler.inverse((centres[1:] + centres[:-1]) / 2)).astype(np.float32)
            below[at] = ordered.searchsorted(edges) / max(int(ordered.searchsorted(np.float32(np.inf))), 1)
        return np.sqrt(np.diff(below, prepend=np.float32(0), append=np.float32(1)) @ _SMOOTHING.T)

    def tried(self, values: np.ndarray) -> np.ndarray:
        return self.roots(values, np.outer(self.units, TRIED))


class Profile(Struct, frozen=True, eq=False, dict=True):
    """One source's ungated histograms. `roots` are (markers, bins), of `events` events."""

    channels: Channels
    roots: np.ndarray
    events: int

    @classmethod
    def of(cls, channels: Channels, values: np.ndarray) -> "Profile":
        return cls(channels, channels.roots(values, np.zeros((values.shape[1], 1)))[:, 0], len(values))

    def misfits(self, roots: np.ndarray) -> np.ndarray:
        """How far a target's histograms, (markers, gains, bins), are from these, in what biology does not excuse."""
        gaps = roots - self.roots[:, None]
        return np.einsum("mgb,mgb->mg", gaps @ self._precision, gaps).astype(float)

    def noise(self, events: int) -> np.ndarray:
        """For each marker, the misfit that counting noise alone gives a target of this size."""
        return self._noise * (1 / events + 1 / self.events)

    @cached_property
    def _precision(self) -> np.ndarray:
        """The inverse covariance of the differences between samples that no detector causes."""
        roots, places = self.roots.astype(float), self.channels.centres
        width = places[:, 1:2] - places[:, :1]
        shares = roots**2
        spread = np.sqrt((shares * (places - (shares * places).sum(axis=1, keepdims=True)) ** 2).sum(axis=1))
        # Populations grow and shrink; they get brighter or dimmer; and new ones appear, mostly among bright values.
        changes = (
            (roots, 1.0),
            (0.3 * np.minimum(spread, 1)[:, None] * np.gradient(roots, axis=1) / width, 1.0),
            (0.3 * np.sqrt(width) * (0.6 + 0.4 * np.tanh(places - 1)), 0.7),
        )
        covariance = sum(size[:, :, None] * size[:, None] * bell(places, places, reach) for size, reach in changes)
        return np.linalg.inv(covariance + 1e-3 * np.eye(_BINS)).astype(np.float32)

    @cached_property
    def _noise(self) -> np.ndarray:
        effects = _SMOOTHING * self.roots[:, None] / (2 * self.roots[:, :, None] + 1e-3)
        return ((self._precision @ effects) * effects).sum(axis=(1, 2)).astype(float)


@dataclass(frozen=True, eq=False)
class Beliefs:
    """What the ungated events say of each marker's log gain, relative to one source.

    `chances` are those of the gates needing each of `GAINS`, (markers, gains). `drift` is the part that is put down to
    the detectors, and is zero where they are more likely unchanged. `distance` is how unlike the two samples are.
    """

    units: np.ndarray
    chances: np.ndarray
    drift: np.ndarray
    distance: float

    @property
    def spreads(self) -> np.ndarray:
        return np.sqrt(self.chances @ GAINS**2 - (self.chances @ GAINS) ** 2 + 1e-4) * self.units

    def mean(self, marker: int) -> float:
        return float(self.chances[marker] @ GAINS * self.units[marker])

    def log_chance(self, marker: int, gains: np.ndarray) -> np.ndarray:
        return np.interp(gains / self.units[marker], GAINS, np.log(self.chances[marker] + 1e-100))


def weigh_gains(profile: Profile, tried: np.ndarray, events: int, present: np.ndarray) -> Beliefs:
    """From `Channels.tried` of a target's events. Markers that are not `present` say nothing."""
    noise = profile.noise(events)
    misfits = profile.misfits(tried)
    telling = present & (profile.roots.max(axis=1) ** 2 < 0.999 * _SMOOTHING[_BINS // 2].max())
    excess = np.maximum(misfits.min(axis=1) - noise, 0) * telling
    # A misfit of unknown size gives Student's likelihood: sharp where some gain explains everything, else vague.
    logs = np.log(misfits + noise[:, None] / 2 + 1e-6) @ _BETWEEN * telling[:, None]
    logs -= logs.min(axis=1, keepdims=True)
    # Where counting noise is all that is left, the bins are nearer to being independent measurements.
    logs *= 1 + (noise / (noise + excess + 1e-12))[:, None] ** 2 / 2
    changed, everyday = _student(TUNING.changed_spread, 5), _student(TUNING.everyday_spread, 4)

    likelihood = np.exp(-TUNING.detector_evidence / 2 * logs)
    odds = np.log((likelihood @ changed) / (likelihood @ everyday)).sum()
    all_changed = (1 + np.tanh(odds / 2)) / 2

    unlikeness = float(np.median(excess[telling])) if telling.any() else 0.0
    adjustment = np.clip(TUNING.adjustment_per_misfit * unlikeness, TUNING.least_adjustment, TUNING.most_adjustment)
    if_changed, if_not = likelihood * changed, likelihood * _student(adjustment, 30)
    alone, not_alone = TUNING.lone_change * if_changed.sum(axis=1), (1 - TUNING.lone_change) * if_not.sum(axis=1)
    chance = (all_changed + (1 - all_changed) * alone / (alone + not_alone))[:, None]
    if_changed, if_not = (each / each.sum(axis=1, keepdims=True) for each in (if_changed, if_not))
    units = profile.channels.units
    drift = np.where(chance[:, 0] > 0.5, if_changed @ GAINS * units, 0) * telling
    distance = float(np.exp(np.log(misfits[:, len(TRIED) // 2] + misfits.min(axis=1) + 1e-6)[present].mean()))
    return Beliefs(units, chance * if_changed + (1 - chance) * if_not, drift, distance)


def _student(spread: float, freedom: float) -> np.ndarray:
    """Chances of `GAINS` around zero. The fewer the degrees of `freedom`, the more often one is far out."""
    chances = (1 + (GAINS / spread) ** 2 / freedom) ** (-(freedom + 1) / 2)
    return chances / chances.sum()
