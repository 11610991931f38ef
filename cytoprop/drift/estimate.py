"""A target's drift from each source, and its spillover matrix once that drift is allowed for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from cytoprop.drift.cells import Cells
from cytoprop.drift.detectors import Channels, Gains, Profile, estimate_gains
from cytoprop.drift.parameters import PARAMETERS
from cytoprop.drift.setup import Setup
from cytoprop.drift.spillover import BrightCells, SpillFit, have_one_matrix, rescaled, spills, unmixing_of
from cytoprop.formats.spillover import Spillover
from cytoprop.panel.events import Events

# Enough for the histogram of an ungated channel, and half as many for the means of regions.
SOURCE_EVENTS, TARGET_EVENTS = 24_000, 6000
_SOURCE_CELLS, _TARGET_CELLS = 6000, 3000


@dataclass(frozen=True, eq=False)
class Reference:
    """A source's ungated events. `measured` is their profile before compensation, if it has a matrix."""

    compensated: Profile
    measured: Profile | None
    bright: BrightCells | None
    cells: Cells
    setup: Setup
    fingerprint: str

    @classmethod
    def of(cls, events: Events, first: "Reference | None", rows: np.ndarray | None = None) -> "Reference":
        """Its channels get the bins of the `first` source, so that a target's histograms serve for all."""
        rows = events.draw(SOURCE_EVENTS) if rows is None else rows
        values, mixed = events.linear(rows), events.compensation.spillover is not None

        def profile(linear: np.ndarray, like: Profile | None) -> Profile:
            kinds = [each.kind for each in events.markers]
            return Profile.of(like.channels if like else Channels.of(linear, kinds), linear)

        compensated = profile(values, first.compensated if first else None)
        return cls(
            compensated=compensated,
            measured=profile(uncompensated(events).linear(rows), first.measured if first else None) if mixed else None,
            bright=BrightCells.of(values) if mixed else None,
            cells=Cells.of(compensated.channels.transforms, _thinned(values, _SOURCE_CELLS)),
            setup=Setup.of(events),
            fingerprint=events.sample.fingerprint,
        )


@dataclass(frozen=True, eq=False)
class Drift:
    """`detectors` has an entry for each source. `stale` are the log gains that the matrices have not followed.

    `matrix` is then the target's spillover matrix, rescaled to them. No drift is corrected along `fixed` markers, and
    none is known along those that are not `present`. It is `pooled` if it is that of several tubes together.
    """

    detectors: list[Gains]
    stale: np.ndarray | None = None
    matrix: Spillover | None = None
    fixed: np.ndarray | bool = False
    present: np.ndarray | bool = True
    pooled: bool = False

    @property
    def nearest(self) -> int:
        """The source that is most like the target."""
        return int(np.argmin([each.distance for each in self.detectors]))

    @property
    def change(self) -> float:
        """The probability that a typical detector has changed since that source."""
        return float(np.median(self.detectors[self.nearest].change))

    def gains(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each marker's gain over the first source's, and the ends of its 95% interval. NaN if the target lacks it."""
        first = self.detectors[0]
        logs = np.where(self.present, first.logs, np.nan)
        return np.exp(logs), np.exp(logs - 1.96 * first.spreads), np.exp(logs + 1.96 * first.spreads)

    def read(self, events: Events) -> Events:
        return events if self.stale is None else rescaled(events, self.stale)


def uncompensated(events: Events) -> Events:
    return replace(events, compensation=replace(events.compensation, spillover=None))


def find_drift(sources: Sequence[Reference], tubes: Sequence[Events], fixed: np.ndarray, seed: int) -> Drift:
    """Histograms tell whether detectors have changed, and roughly how far. Like cells then give the size."""
    target = _Target.of(tubes, seed)
    drift, values = _by_histograms(sources, target, fixed)
    detectors, cells = list(drift.detectors), _thinned(values, _TARGET_CELLS)
    # Gains are reported against the first source, and gates mostly follow the nearest.
    for at in {0, drift.nearest}:
        gains, source = detectors[at], sources[at]
        if [tube.sample.fingerprint for tube in tubes] == [source.fingerprint]:
            detectors[at] = gains.none()
        elif len(cells) and source.cells.points.size:
            detectors[at] = gains.given(*source.cells.gains(cells, target.present, gains.if_all_changed))
    matrix = None if drift.stale is None else drift.read(tubes[0]).compensation.spillover
    return Drift(detectors, drift.stale, matrix, fixed, target.present, len(tubes) > 1)


@dataclass(frozen=True, eq=False)
class _Target:
    """The tubes whose drift is sought together, and as many `rows` of each."""

    tubes: Sequence[Events]
    rows: Sequence[np.ndarray]
    present: np.ndarray

    @classmethod
    def of(cls, tubes: Sequence[Events], seed: int) -> "_Target":
        rows = [tube.draw(-(-TARGET_EVENTS // len(tubes)), seed) for tube in tubes]
        return cls(tubes, rows, np.all([tube.present for tube in tubes], axis=0))

    def values(self, readings: Iterable[Events]) -> np.ndarray:
        found = [events.linear(rows, None, np.float32) for events, rows in zip(readings, self.rows, strict=True)]
        return found[0] if len(found) == 1 else np.concatenate(found)

    def rescaled(self, gains: np.ndarray) -> np.ndarray:
        return self.values(rescaled(tube, gains) for tube in self.tubes)


def _by_histograms(sources: Sequence[Reference], target: _Target, fixed: np.ndarray) -> tuple[Drift, np.ndarray]:
    """With the compensated values that go with it.

    A detector's gain multiplies what it measures, and a stain's brightness its compensated value. Both are tried.
    """
    tubes, present, setup = target.tubes, target.present, Setup.of(target.tubes[0])

    def estimate(profiles: Sequence[Profile], values: np.ndarray) -> Drift:
        binnings = {profile.channels.centres.tobytes(): profile.channels for profile in profiles}
        tried = {key: channels.tried(values) for key, channels in binnings.items()}
        gains = [
            estimate_gains(each, tried[each.channels.centres.tobytes()], len(values), present, differs)
            for each, differs in zip(profiles, (setup.differences(source.setup) for source in sources), strict=True)
        ]
        return Drift(gains)

    measured, compensated = [each.measured for each in sources if each.measured], [each.compensated for each in sources]
    as_read = target.values(tubes)
    if len(measured) < len(sources) or not all(map(spills, tubes)):
        return estimate(compensated, as_read), as_read
    raw = target.values(map(uncompensated, tubes))
    drift = estimate(measured, raw)
    found, bright = drift.detectors[drift.nearest], sources[drift.nearest].bright
    mixed, unmixing = unmixing_of(tubes[0])
    # Rescaling would change the values of a marker that is to be left alone.
    if bright and not (fixed & mixed).any() and have_one_matrix(tubes):
        fit = SpillFit(bright, raw, unmixing, mixed & present, target.rescaled)
        stale = fit.stale_gains(as_read, found.drift, np.hypot(found.spreads, PARAMETERS.everyday_spread))
        if stale is not None:
            # Spill follows the detectors and not the cells, so it proves a change that the histograms left in doubt.
            detectors = [each.all_changed() if each is found else each for each in drift.detectors]
            return Drift(detectors, stale), target.rescaled(stale)
    if drift.change < PARAMETERS.ruled_out:
        return drift, as_read
    by_stain = estimate(compensated, as_read)
    return min(drift, by_stain, key=lambda each: (each.change < 0.5, each.detectors[each.nearest].residual)), as_read


def _thinned(values: np.ndarray, size: int) -> np.ndarray:
    """At most `size` finite events."""
    few = values[:: max(1, -(-len(values) // size))]
    return few[np.isfinite(few).all(axis=1)]
