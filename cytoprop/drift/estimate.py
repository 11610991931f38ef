"""A target's drift from each source, and its spillover matrix once that drift is allowed for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cytoprop.drift.detectors import Channels, Gains, Profile, estimate_gains, voltages
from cytoprop.drift.parameters import PARAMETERS
from cytoprop.drift.spillover import BrightCells, SpillFit, have_one_matrix, rescaled, spills, unmixing_of
from cytoprop.formats.spillover import Spillover
from cytoprop.panel.events import Events

CHANNEL_EVENTS = 6000  # Enough for the histogram of an ungated channel.
SOURCE_EVENTS = 4 * CHANNEL_EVENTS


@dataclass(frozen=True, eq=False)
class Reference:
    """A source's ungated events. `measured` is their profile before compensation, if it has a matrix."""

    compensated: Profile
    measured: Profile | None
    bright: BrightCells | None
    voltages: np.ndarray

    @classmethod
    def of(cls, events: Events, first: "Reference | None", rows: np.ndarray | None = None) -> "Reference":
        """Its channels get the bins of the `first` source, so that a target's histograms serve for all."""
        rows = events.draw(SOURCE_EVENTS) if rows is None else rows
        mixed = events.compensation.spillover is not None

        def profile(read: Events, like: Profile | None) -> Profile:
            linear, kinds = read.linear(rows), [each.kind for each in read.markers]
            return Profile.of(like.channels if like else Channels.of(linear, kinds), linear)

        return cls(
            compensated=profile(events, first.compensated if first else None),
            measured=profile(uncompensated(events), first.measured if first else None) if mixed else None,
            bright=BrightCells.of(events.linear(rows)) if mixed else None,
            voltages=voltages(events),
        )


@dataclass(frozen=True, eq=False)
class Drift:
    """`detectors` has an entry for each source. `stale` are the log gains that the matrices have not followed.

    `matrix` is then the target's spillover matrix, rescaled to them.
    """

    detectors: list[Gains]
    stale: np.ndarray | None = None
    matrix: Spillover | None = None

    @property
    def nearest(self) -> int:
        """The source that is most like the target."""
        return int(np.argmin([each.distance for each in self.detectors]))

    @property
    def change(self) -> float:
        """The probability that a typical detector has changed since that source."""
        return float(np.median(self.detectors[self.nearest].change))

    def gains(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each marker's gain over the first source's, and the ends of its 95% interval."""
        first = self.detectors[0]
        logs = first.logs
        return np.exp(logs), np.exp(logs - 1.96 * first.spreads), np.exp(logs + 1.96 * first.spreads)

    def read(self, events: Events) -> Events:
        return events if self.stale is None else rescaled(events, self.stale)


def uncompensated(events: Events) -> Events:
    return replace(events, compensation=replace(events.compensation, spillover=None))


def find_drift(sources: Sequence[Reference], tubes: Sequence[Events], fixed: np.ndarray, seed: int) -> Drift:
    """A detector's gain multiplies what it measures, and a stain's brightness its compensated value. Both are tried."""
    draws = [tube.draw(-(-CHANNEL_EVENTS // len(tubes)), seed) for tube in tubes]
    present, own_voltages = np.all([tube.present for tube in tubes], axis=0), voltages(tubes[0])

    def pooled(readings: Iterable[Events]) -> np.ndarray:
        return np.concatenate([events.linear(rows) for events, rows in zip(readings, draws, strict=True)])

    def compensate(gains: np.ndarray) -> np.ndarray:
        return pooled(rescaled(tube, gains) for tube in tubes)

    def estimate(profiles: Sequence[Profile], values: np.ndarray) -> Drift:
        binnings = {profile.channels.centres.tobytes(): profile.channels for profile in profiles}
        tried = {key: channels.tried(values) for key, channels in binnings.items()}
        gains = [
            estimate_gains(each, tried[each.channels.centres.tobytes()], len(values), present, ratios)
            for each, ratios in zip(profiles, (own_voltages / source.voltages for source in sources), strict=True)
        ]
        return Drift(gains, None)

    measured, compensated = [each.measured for each in sources if each.measured], [each.compensated for each in sources]
    if len(measured) < len(sources) or not all(map(spills, tubes)):
        return estimate(compensated, pooled(tubes))
    values = pooled(map(uncompensated, tubes))
    drift = estimate(measured, values)
    found, bright = drift.detectors[drift.nearest], sources[drift.nearest].bright
    mixed, unmixing = unmixing_of(tubes[0])
    # Rescaling would change the values of a marker that is to be left alone.
    if bright and not (fixed & mixed).any() and have_one_matrix(tubes):
        fit = SpillFit(bright, values, unmixing, mixed & present, compensate)
        stale = fit.stale_gains(found.drift, np.hypot(found.spreads, PARAMETERS.everyday_spread))
        if stale is not None:
            # Spill follows the detectors and not the cells, so it proves a change that the histograms left in doubt.
            detectors = [each.all_changed() if each is found else each for each in drift.detectors]
            return Drift(detectors, stale, rescaled(tubes[0], stale).compensation.spillover)
    if drift.change < PARAMETERS.ruled_out:
        return drift
    by_stain = estimate(compensated, pooled(tubes))
    return min(drift, by_stain, key=lambda each: (each.change < 0.5, each.detectors[each.nearest].residual))
