"""Everything that is learnt from the gated sources, and the one step from a sample to a gated target."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cytoprop.errors import UsageError
from cytoprop.formats.channels import detector_key
from cytoprop.model.gated import Flag, GatedTarget, Gater
from cytoprop.model.gaters.classifier.gater import Classifier
from cytoprop.model.gaters.drawn.gater import DrawnGater
from cytoprop.model.transport import Transport
from cytoprop.model.trust.acquisition import Acquisition, check_acquisition
from cytoprop.model.trust.controls import find_control, find_saturation
from cytoprop.model.trust.signal import Signal, summarise_signal
from cytoprop.panel.events import Events, Stretch
from cytoprop.panel.panel import Panel
from cytoprop.results import GatedPopulation, Source, parent_places
from cytoprop.settings import ModelSettings, Normalize

# Events are not lost at random, so losing more than this share can move a proportion.
TOLERATED_LOSS = 0.05


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """It is saved whole, so it holds no path, file name or keyword: `sources` are numbered, not named.

    `recipe` is a digest of what it was learnt from, which is the same on every machine. `marker_options` are as they
    were asked for. It has either `drawn` gates or a `classifier`. `transport` is there if a loss gives the estimate,
    and `preview` if a report may be drawn. `unstable` has, by its fingerprint, what a source's gating left out.
    """

    recipe: str
    marker_options: dict[str, Any]
    settings: ModelSettings
    panel: Panel
    sources: tuple[Source, ...]
    fingerprints: tuple[str, ...]
    unstable: dict[str, tuple[Stretch, ...]] = field(default_factory=dict)
    signals: tuple[Signal, ...]
    profiles: tuple[np.ndarray, ...]
    nested: bool
    classifier: Classifier | None = None
    drawn: DrawnGater | None = None
    transport: Transport | None = None
    preview: dict[str, Any] | None = None

    @property
    def gater(self) -> Gater:
        gater = self.drawn or self.classifier
        assert gater is not None
        return gater

    @property
    def populations(self) -> tuple[GatedPopulation, ...]:
        return self.sources[0].populations

    @property
    def parents(self) -> list[int | None]:
        return parent_places(self.populations)

    @property
    def counts_in_drawn_gates(self) -> bool:
        return bool(self.drawn) and not self.transport

    def of_sources(self, chosen: Sequence[int]) -> "Model":
        """As if only these sources had been given, but for the panel."""
        return replace(
            self,
            fingerprints=tuple(self.fingerprints[at] for at in chosen),
            signals=tuple(self.signals[at] for at in chosen),
            profiles=tuple(self.profiles[at] for at in chosen),
            classifier=self.classifier and self.classifier.of_sources(chosen),
            drawn=self.drawn and self.drawn.of_sources(chosen),
        )

    def gate(self, target: Events, group: Sequence[Events] = ()) -> GatedTarget:
        """`target` is as the panel reads it. `group` has the tubes that get the same gates, `target` among them."""
        used, markers = self.gater.marker_weights > 0, self.panel.entries
        events, acquisition = self._cleaned(target, used)
        tubes = [events if tube is target else self._cleaned(tube, used)[0] for tube in group] or [events]
        gated = self.gater.gate(events, tubes, fixed_markers(self.panel, self.settings), self.settings)
        if self.transport:
            gated = self.transport.estimate(gated, self.parents, self.settings)

        signal = summarise_signal(events)
        notes, saturated = find_saturation(signal, self.signals, markers, used)
        control = find_control(signal, self.signals, markers)
        # What the tube is, or what happened to it, comes first: it explains the rest.
        found = (*_reading_flags(gated), control, *acquisition.flags, *saturated)
        causes = [self._doubting(flag) for flag in found if flag]
        return replace(
            gated,
            events=replace(gated.events, notes=(*gated.events.notes, *acquisition.notes, *notes)),
            flags=(*causes, *gated.flags),
            trace=acquisition.trace,
        )

    def _cleaned(self, events: Events, used: np.ndarray) -> tuple[Events, Acquisition]:
        """A source loses only the stretches that were left out when it was gated."""
        if not self.settings.clean:
            return events, Acquisition()
        if (fingerprint := events.sample.fingerprint) in self.fingerprints:
            return replace(events, unstable=self.unstable.get(fingerprint, ())), Acquisition()
        acquisition = check_acquisition(events, used)
        return replace(events, unstable=acquisition.unstable), acquisition

    def _doubting(self, flag: Flag) -> Flag:
        """A fault of the whole tube puts all its populations in doubt."""
        return replace(flag, populations=flag.populations or tuple(range(len(self.populations))))


def _reading_flags(gated: GatedTarget) -> Iterator[Flag]:
    for text in gated.events.flags:
        yield Flag(text, text.partition(": ")[0])
    if (lost := 1 - gated.usable / gated.events.stable_count) > TOLERATED_LOSS:
        yield Flag(f"{lost:.0%} of events have missing or infinite values", "many events have missing values")


def fixed_markers(panel: Panel, settings: ModelSettings) -> np.ndarray:
    """For each marker, whether no drift is corrected along it."""
    fixed = np.full(len(panel.markers), settings.normalize is not Normalize.AUTO or settings.fixed_markers == ("all",))
    for name in () if settings.fixed_markers == ("all",) else settings.fixed_markers:
        named = [
            detector_key(name) in (detector_key(marker.name), detector_key(marker.channel.name))
            for marker in panel.entries
        ]
        if not any(named):
            raise UsageError(f"--fixed-markers must be all, or among {', '.join(panel.markers)}; not {name!r}.")
        fixed |= named
    return fixed
