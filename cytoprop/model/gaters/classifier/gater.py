"""The classifier as a gater."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cytoprop.counts import apportion
from cytoprop.model.draws import source_rows
from cytoprop.model.gated import Flag, GatedSource, GatedTarget, Shares, TransportFit
from cytoprop.model.gaters.classifier.consensus import consult
from cytoprop.model.gaters.classifier.drift_fitting import _follow_transport
from cytoprop.model.gaters.classifier.flags import flags
from cytoprop.model.gaters.classifier.intervals import interval, standard_errors
from cytoprop.model.gaters.classifier.novelty import unexplained_share
from cytoprop.model.gaters.classifier.template import GatedEvents, Template, learn_template
from cytoprop.panel.events import Events
from cytoprop.settings import Loss, ModelSettings
from cytoprop.solver.losses import TransportLoss


@dataclass(frozen=True, eq=False)
class Classifier:
    templates: tuple[Template, ...]
    membership: np.ndarray
    parents: tuple[int | None, ...]
    warnings: tuple[str, ...] = ()

    @property
    def marker_weights(self) -> np.ndarray:
        return np.max([template.gates.marker_weights for template in self.templates], axis=0)

    def of_sources(self, chosen: Sequence[int]) -> "Classifier":
        return replace(self, templates=tuple(self.templates[at] for at in chosen))

    def gate(self, target: Events, group: Sequence[Events], fixed: np.ndarray, settings: ModelSettings) -> GatedTarget:
        drawn = target.draw(200_000, settings.seed)
        values, rows = target.finite(drawn)
        usable = round(target.stable_count * len(rows) / len(drawn))
        values = np.random.default_rng(settings.seed).permutation(values)
        consensus = consult(self.templates, self.membership.shape[1], values, not fixed.all())
        counted = consensus.shares(values)
        shares = np.clip(self.membership @ counted, 0, 1)
        low, high = interval(shares, standard_errors(consensus, counted, self.membership, len(values)))
        whole = np.array([1 if parent is None else max(shares[parent], 1e-12) for parent in self.parents])
        judge = consensus.readings[consensus.closest]
        unexplained = unexplained_share(judge, values)
        start, transported = time.perf_counter(), np.zeros_like(counted)
        transported[judge.template.present] = _follow_transport(judge.template, values[:1000])[1]
        seconds = time.perf_counter() - start

        def members(rows: np.ndarray) -> np.ndarray:
            values = target.scaled(rows)
            return self.membership[:, consensus.label(np.nan_to_num(values))] & np.isfinite(values).all(axis=1)

        return GatedTarget(
            events=target,
            usable=usable,
            counts=self.membership @ apportion(counted, usable),
            of_all=Shares(shares, low, high),
            of_parent=Shares(*(np.minimum(each / whole, 1) for each in (shares, low, high))),
            members=members,
            correct=consensus.readings[0].drift.corrected,
            transport=TransportFit(
                self.membership @ transported, TransportLoss(Loss.DIVERGENCE, 0.03), None, 6, True, seconds
            ),
            flags=tuple(map(Flag, flags(judge, values, unexplained, [marker.name for marker in target.markers]))),
            unexplained=unexplained,
        )


def learn(sources: Sequence[GatedSource], settings: ModelSettings) -> Classifier:
    templates = []
    for source in sources:
        events, gating = source.events, source.gating
        values, rows = events.finite(source_rows(gating.classes, settings))
        logarithmic = np.array([marker.cofactor is not None for marker in events.markers])
        gated = GatedEvents(values, gating.classes[rows], gating.class_counts)
        templates.append(learn_template(gated, logarithmic, settings.seed))
    populations = sources[0].gating.populations
    places: dict[str | None, int] = {population.name: at for at, population in enumerate(populations)}
    return Classifier(tuple(templates), sources[0].gating.membership, tuple(places.get(p.parent) for p in populations))
