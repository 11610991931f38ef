"""Where a sweep's problems come from: the published Gaussian mixture, or two gated samples."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cytoprop.errors import InputError
from cytoprop.formats.gating import unite
from cytoprop.panel.draws import source_rows
from cytoprop.panel.panel import choose_panel
from cytoprop.panel.scaling import Scaling
from cytoprop.settings import ModelSettings, PanelSettings
from cytoprop.simulation.mixtures import PAPER_TARGET_COUNTS, Mixture
from cytoprop.solver.problem import Problem
from cytoprop.solver.rounding import apportion
from cytoprop.workflows.sources import GatedSample

POOLED_EVENTS = 200_000


class Experiment(Protocol):
    def draw(self, rng: np.random.Generator) -> Problem:
        """A fresh problem, always of the same sizes."""

    def squared_error(self, proportions: np.ndarray) -> float:
        """|θ̂ - θ*|²."""


@dataclass(frozen=True)
class SimulatedExperiment:
    """Events are used as drawn, and θ* is the target's own composition."""

    mixture: Mixture
    per_class: int
    target_counts: np.ndarray

    @classmethod
    def published(cls, per_class: int, target_events: int) -> "SimulatedExperiment":
        return cls(Mixture.random(), per_class, apportion(PAPER_TARGET_COUNTS, target_events))

    def draw(self, rng: np.random.Generator) -> Problem:
        source, classes = self.mixture.draw(np.full(len(self.target_counts), self.per_class), rng)
        return Problem(source, classes, self.mixture.draw(self.target_counts, rng)[0])

    def squared_error(self, proportions: np.ndarray) -> float:
        return float(np.square(proportions - self.target_counts / self.target_counts.sum()).sum())


@dataclass(frozen=True)
class GatedExperiment:
    """Both samples are scaled by the source's spread, and θ* is the manual gating of the whole target.

    `pools` has the events of each class that the source holds, `truth` the target's share of each, and `missed` the
    error owed to classes that only the target holds.
    """

    pools: tuple[np.ndarray, ...]
    target: np.ndarray
    truth: np.ndarray
    missed: float
    per_class: int
    target_events: int
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    @classmethod
    def read(
        cls,
        source: GatedSample,
        target: GatedSample,
        panel_settings: PanelSettings,
        per_class: int,
        target_events: int,
        seed: int,
    ) -> "GatedExperiment":
        source_gating, target_gating = unite([source.gating, target.gating])
        panel = choose_panel(source.sample, panel_settings, source_gating)
        sizes = ModelSettings(per_class=per_class, target_events=target_events, seed=seed)
        gated, ungated = panel.events(source.sample, source_gating), panel.events(target.sample, target_gating)
        values, rows = gated.finite(source_rows(source_gating.classes, sizes))
        classes = source_gating.classes[rows]
        # The rows read for the classes may favour the rare ones, so the spread comes from an even draw.
        even, _ = gated.finite(gated.draw(POOLED_EVENTS, seed))
        scaling = Scaling.fit(even).covering(values, classes)

        values = scaling.apply(values)
        held = np.unique(classes)
        shares = target_gating.class_counts / target_gating.class_counts.sum()
        unseen = np.delete(shares, held)
        if not shares[held].any():
            raise InputError(
                f"{target.gating.origin}: shares no population with {source.gating.origin}. "
                "Give both samples' populations the same names."
            )
        warnings = [*panel.warnings, *source.gating.warnings, *target.gating.warnings]
        for sample, events in ((source.sample, gated), (target.sample, ungated)):
            warnings += [f"{sample.path}: {flag}" for flag in events.flags]
        if unseen.any():
            warnings.append(
                f"{unseen.sum():.1%} of the target is in populations that the source lacks: counted as error"
            )
        return cls(
            pools=tuple(values[classes == each] for each in held),
            target=scaling.apply(ungated.finite(ungated.draw(max(POOLED_EVENTS, target_events), seed))[0]),
            truth=shares[held],
            missed=float(unseen @ unseen),
            per_class=per_class,
            target_events=target_events,
            notes=(panel.describe(), *dict.fromkeys([*gated.notes, *ungated.notes])),
            warnings=tuple(warnings),
        )

    def draw(self, rng: np.random.Generator) -> Problem:
        drawn = [rng.choice(pool, min(self.per_class, len(pool)), replace=False) for pool in self.pools]
        classes = np.repeat(np.arange(len(drawn)), [len(events) for events in drawn])
        target = rng.choice(self.target, min(self.target_events, len(self.target)), replace=False)
        return Problem(np.concatenate(drawn), classes, target)

    def squared_error(self, proportions: np.ndarray) -> float:
        return float(np.square(proportions - self.truth).sum()) + self.missed
