"""A target's drift from each source, and its spillover matrix once that drift is allowed for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cytoprop.model.gaters.drawn.detectors import Channels, Gains, estimate_gains, voltages
from cytoprop.model.gaters.drawn.sources import CHANNEL_EVENTS, SourceGates, uncompensated
from cytoprop.model.gaters.drawn.spillover import SpillFit, rescaled, unmixing_of
from cytoprop.model.gaters.drawn.tuning import TUNING
from cytoprop.panel.events import Events


@dataclass(frozen=True, eq=False)
class Drift:
    """`detectors` has an entry for each source. `stale` are the log gains that the matrices have not followed."""

    detectors: list[Gains]
    stale: np.ndarray | None

    @property
    def nearest(self) -> int:
        """The source that is most like the target."""
        return int(np.argmin([each.distance for each in self.detectors]))

    def read(self, events: Events) -> Events:
        return events if self.stale is None else rescaled(events, self.stale)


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

    own = voltages(tubes[0])
    detectors = [
        estimate_gains(profile, histograms(profile.channels), len(values), present, own / source.voltages)
        for profile, source in zip(profiles, sources, strict=True)
    ]
    drift = Drift(detectors, None)
    found, bright = detectors[drift.nearest], sources[drift.nearest].bright
    if not raw or not bright:
        return drift
    mixed, unmixing = unmixing_of(tubes[0])
    # Rescaling would change the values of a marker that is to be left alone.
    if (fixed & mixed).any():
        return drift

    def compensate(gains: np.ndarray) -> np.ndarray:
        return pooled([rescaled(tube, gains) for tube in tubes])

    fit = SpillFit(bright, values, unmixing, mixed & present, compensate)
    stale = fit.stale_gains(found.drift, np.hypot(found.spreads, TUNING.everyday_spread))
    if stale is None:
        return drift
    # Spill follows the detectors and not the cells, so it proves a change that the histograms left in doubt.
    detectors[drift.nearest] = found.all_changed()
    return Drift(detectors, stale)
