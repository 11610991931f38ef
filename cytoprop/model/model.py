"""Everything that is learnt from the gated sources, and the one step from a sample to a gated target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cytoprop.errors import UsageError
from cytoprop.formats.channels import detector_key
from cytoprop.formats.sample import Sample
from cytoprop.model.gated import GatedTarget, Gater
from cytoprop.model.gaters.classifier.gater import Classifier
from cytoprop.model.transport import Transport
from cytoprop.panel.events import Events
from cytoprop.panel.panel import Panel
from cytoprop.results import GatedPopulation, Source
from cytoprop.settings import ModelSettings, Normalize


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """It is saved whole, so it holds no path, file name or keyword: `sources` are numbered, not named.

    `recipe` is a digest of what it was learnt from, which is the same on every machine. `marker_options` are as they
    were asked for. `transport` is there if a loss gives the estimate, and `preview` if a report may be drawn.
    """

    recipe: str
    marker_options: dict[str, Any]
    settings: ModelSettings
    panel: Panel
    sources: tuple[Source, ...]
    nested: bool
    classifier: Classifier
    transport: Transport | None = None
    preview: dict[str, Any] | None = None

    @property
    def gater(self) -> Gater:
        return self.classifier

    @property
    def populations(self) -> tuple[GatedPopulation, ...]:
        return self.sources[0].populations

    @property
    def parents(self) -> list[int | None]:
        places: dict[str | None, int] = {population.name: at for at, population in enumerate(self.populations)}
        return [places.get(population.parent) for population in self.populations]

    def of_sources(self, chosen: Sequence[int]) -> "Model":
        """As if only these sources had been given, but for the panel."""
        return replace(self, classifier=self.classifier.of_sources(chosen))

    def read(self, sample: Sample) -> Events:
        return self.panel.events(sample)

    def gate(self, target: Events, group: Sequence[Events] = ()) -> GatedTarget:
        """`group` has the tubes that get the same gates, `target` among them."""
        gated = self.gater.gate(target, group or [target], fixed_markers(self.panel, self.settings), self.settings)
        return self.transport.estimate(gated, self.parents, self.settings) if self.transport else gated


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
