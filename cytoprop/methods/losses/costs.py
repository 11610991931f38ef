"""The two ground costs of a named loss: the published one on the markers, and the one that is learnt."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from cytoprop.methods.gated import GatedTarget
from cytoprop.methods.labels.counting import likeliest_ratios
from cytoprop.methods.labels.reference import Reference
from cytoprop.methods.labels.transport import Points, SourcePoints
from cytoprop.methods.labels.uncertainty import BORDER_EVENTS, Uncertainty
from cytoprop.panel.draws import target_points
from cytoprop.panel.scaling import Scaling
from cytoprop.settings import ModelSettings, Normalize
from cytoprop.solver.losses import TransportLoss, choose_loss
from cytoprop.solver.problem import Problem


@dataclass(frozen=True, eq=False)
class MarkerCost:
    """Between plain draws of events. `places` are the source's, on the panel's scales."""

    places: np.ndarray
    classes: np.ndarray
    used: np.ndarray
    scaling: Scaling

    def loss(self, settings: ModelSettings, target_events: int) -> TransportLoss:
        ranges = self.scaling.spread[self.used].astype(np.float64)
        spread = float(np.sqrt(np.mean(ranges**2))) if settings.normalize is Normalize.NONE else 1
        smallest = min(int(np.bincount(self.classes).min()), target_events)
        return choose_loss(settings.transport_loss, settings.reg, settings.iterations, len(ranges), smallest, spread)

    def problem(self, gated: GatedTarget, settings: ModelSettings) -> Problem:
        rows = gated.events.draw(target_points(gated.events.stable_count, settings), settings.seed)
        sides = [self.places, _finite(gated, rows, self.used)]
        if settings.normalize is Normalize.SOURCE:
            sides = [self.scaling.apply(side) for side in sides]
        return Problem(sides[0][:, self.used], self.classes, sides[1][:, self.used])


@dataclass(frozen=True, eq=False)
class LearntCost:
    """`reference` is learnt from all the sources, as the first one's instrument would have measured them."""

    reference: Reference
    points: SourcePoints

    @property
    def places(self) -> np.ndarray:
        return self.points.probabilities

    @property
    def used(self) -> np.ndarray:
        return self.reference.boundaries.used

    def loss(self, settings: ModelSettings, target_events: int) -> TransportLoss:
        return self.points.loss(settings, int(self.used.sum()), target_events)

    def problem(self, gated: GatedTarget, settings: ModelSettings) -> Problem:
        events = gated.events

        def blocks() -> Iterator[np.ndarray]:
            for rows in events.blocks():
                yield self.reference.probabilities(gated.correct(_finite(gated, rows, self.used)))

        if settings.target_events == "auto":
            return self.points.problem(Points.around(self.points.probabilities, blocks()))
        values = _finite(gated, events.draw(target_points(events.stable_count, settings), settings.seed), self.used)
        return self.points.problem(Points.of_each(self.reference.probabilities(gated.correct(values))))

    def uncertainty(self, gated: GatedTarget, weights: np.ndarray, seed: int) -> Uncertainty:
        reference, boundaries = self.reference, self.reference.boundaries
        values = _finite(gated, gated.events.draw(BORDER_EVENTS, seed), self.used)
        before, after = reference.unmoved.remove(values), reference.unmoved.remove(gated.correct(values))
        sharp, soft = (each.probabilities(after[self.used]) for each in (boundaries.sharp, boundaries.soft))
        softer = likeliest_ratios(soft, reference.shares) * reference.shares - sharp.mean(axis=1)
        moved = boundaries.overall(np.sqrt(np.mean((after - before) ** 2, axis=1)))
        return Uncertainty(weights, np.ones(1), moved, soft, softer[None], 0 * softer[None], ())


def _finite(gated: GatedTarget, rows: np.ndarray, used: np.ndarray) -> np.ndarray:
    """The scaled values of the `used` markers, and zero for the others."""
    found = gated.events.scaled(rows, np.flatnonzero(used))
    finite = np.isfinite(found).all(axis=1)
    values = np.zeros((np.count_nonzero(finite), len(used)), np.float32, order="F")
    values[:, used] = found if finite.all() else found[finite]
    return values
