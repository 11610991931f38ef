"""A target's drift from each source, and its spillover matrix once that drift is allowed for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cytoprop.model.gaters.drawn.detectors import Beliefs, Channels, weigh_gains
from cytoprop.model.gaters.drawn.sources import CHANNEL_EVENTS, SourceGates, uncompensated
from cytoprop.model.gaters.drawn.spill import SpillFit
from cytoprop.model.gaters.drawn.tuning import TUNING
from cytoprop.panel.events import Events


@dataclass(frozen=True, eq=False)
class Drift:
    """`beliefs` has an entry for each source. `stale` are the log gains that the tubes' matrices have not followed."""

    beliefs: list[Beliefs]
    stale: np.ndarray | None

    @property
    def nearest(self) -> int:
        """The source that is most like the target."""
        return int(np.argmin([each.distance for each in self.beliefs]))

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
    drift = Drift(beliefs, None)
    found, bright = beliefs[drift.nearest], sources[drift.nearest].bright
    if not raw or not bright:
        return drift
    mixed, unmixing = _unmixing(tubes[0])
    # Rescaling would change the values of a marker that is to be left alone.
    if (fixed & mixed).any():
        return drift

    def compensate(gains: np.ndarray) -> np.ndarray:
        return pooled([_rescaled(tube, gains) for tube in tubes])

    fit = SpillFit(bright, values, unmixing, mixed & present, compensate)
    return Drift(beliefs, fit.stale_gains(found.drift, np.hypot(found.spreads, TUNING.everyday_spread)))


def _unmixing(events: Events) -> tuple[np.ndarray, np.ndarray]:
    """Which of the panel's markers the sample's matrix has, and its inverse among all the markers."""
    spillover = events.compensation.spillover
    assert spillover
    detectors = spillover.columns(events.sample.channels)
    places = np.array([[column is not None and column == each for each in detectors] for column in events.columns])
    return places.sum(axis=1) > 0, places @ np.linalg.inv(spillover.matrix) @ places.T


def _rescaled(events: Events, gains: np.ndarray) -> Events:
    """A dye's spill rises with the gain of the detector that it reaches, and falls with that of its own."""
    spillover = events.compensation.spillover
    assert spillover
    by_column: dict[int | None, float] = {
        column: gain for column, gain in zip(events.columns, gains, strict=True) if column is not None
    }
    factors = np.exp([by_column.get(column, 0.0) for column in spillover.columns(events.sample.channels)])
    rescaled = replace(spillover, matrix=spillover.matrix * factors / factors[:, None])
    note = "its spillover matrix was made at other detector gains, and is rescaled to those of this sample"
    return replace(events, compensation=replace(events.compensation, spillover=rescaled), notes=(*events.notes, note))
