"""A target's drift from each source, and its spillover matrix once that drift is allowed for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cytoprop.model.gaters.drawn.detectors import Beliefs, Channels, weigh_gains
from cytoprop.model.gaters.drawn.sources import CHANNEL_EVENTS, SourceGates, uncompensated
from cytoprop.panel.events import Events


@dataclass(frozen=True, eq=False)
class Drift:
    """`beliefs` has an entry for each source. `stale` are the log gains that the tubes' matrices have not followed."""

    beliefs: list[Beliefs]
    stale: np.ndarray | None

    def read(self, events: Events) -> Events:
        return events if self.stale is None else _rescaled(events, self.stale)


def find_drift(sources: Sequence[SourceGates], tubes: Sequence[Events], fixed: np.ndarray, seed: int) -> Drift:
    """A gain multiplies what a detector measures, so it is sought before compensation wherever both sides allow."""
    draws = [tube.draw(-(-CHANNEL_EVENTS // len(tubes)), seed) for tube in tubes]

    def pooled(readings: Sequence[Events]) -> np.ndarray:
        return np.concatenate([events.linear(rows) for events, rows in zip(readings, draws, strict=True)])

    measured = [source.measured for source in sources if source.measured]
    raw = len(measured) == len(sources) and all(tube.compensation.spillover for tube in tubes)
    profiles = measured if raw else [source.compensated for source in sources]
    values = pooled([uncompensated(tube) for tube in tubes] if raw else tubes)
    present = np.all([tube.present for tube in tubes], axis=0)
    tried: dict[bytes, np.ndarray] = {}

    def histograms(channels: Channels) -> np.ndarray:
        if (key := channels.centres.tobytes()) not in tried:
            tried[key] = channels.tried(values)
        return tried[key]

    beliefs = [weigh_gains(profile, histograms(profile.channels), len(values), present) for profile in profiles]
    nearest = min(range(len(sources)), key=lambda at: beliefs[at].distance)
    gains, profile = beliefs[nearest].drift, sources[nearest].compensated
    if not raw or not gains.any() or any((fixed & _in_matrix(tube)).any() for tube in tubes):
        return Drift(beliefs, None)

    def misfit(readings: Sequence[Events]) -> float:
        misfits = profile.misfits(profile.channels.roots(pooled(readings), gains[:, None]))[:, 0]
        return float(np.log(misfits + profile.noise(len(values)) + 1e-6)[present].sum())

    # A matrix that was made after the change allows for it already, and rescaling would spoil it.
    stale = misfit([_rescaled(tube, gains) for tube in tubes]) < misfit(tubes) - 1
    return Drift(beliefs, gains if stale else None)


def _in_matrix(events: Events) -> np.ndarray:
    spillover = events.compensation.spillover
    detectors = spillover.columns(events.sample.channels) if spillover else []
    return np.array([column is not None and column in detectors for column in events.columns])


def _rescaled(events: Events, gains: np.ndarray) -> Events:
    """A dye's spill rises with the gain of the detector that it reaches, and falls with that of its own."""
    spillover = events.compensation.spillover
    assert spillover
    by_column = {column: gain for column, gain in zip(events.columns, gains, strict=True) if column is not None}
    factors = np.exp([by_column.get(column, 0.0) for column in spillover.columns(events.sample.channels)])
    rescaled = replace(spillover, matrix=spillover.matrix * factors / factors[:, None])
    note = "its spillover matrix was made at other detector gains, and is rescaled to those of this sample"
    return replace(events, compensation=replace(events.compensation, spillover=rescaled), notes=(*events.notes, note))
