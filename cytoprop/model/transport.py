"""The chosen loss's own estimate, on the scale that `--normalize` asks for."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cytoprop.model.draws import Purpose, draw_evenly, generator, points_per_class
from cytoprop.model.drift.scaling import Scaling
from cytoprop.model.gaters.classifier.consensus import Consensus
from cytoprop.model.gaters.classifier.template import GatedEvents, Template
from cytoprop.settings import ModelSettings, Normalize, Solver
from cytoprop.solver.descent import descent
from cytoprop.solver.losses import TransportLoss, choose_loss
from cytoprop.solver.minimise import minimise
from cytoprop.solver.problem import Problem
from cytoprop.solver.solution import Solution


@dataclass(frozen=True)
class Transport:
    """The source side: `values` has a draw from each source, and `classes` numbers them all by place in `present`.

    `scaling` and `weights` are for the markers in the cost, which are those of positive weight.
    """

    settings: ModelSettings
    values: tuple[np.ndarray, ...]
    classes: np.ndarray
    present: np.ndarray
    scaling: Scaling
    weights: np.ndarray

    @classmethod
    def draw(
        cls, sources: Sequence[GatedEvents], templates: Sequence[Template], settings: ModelSettings
    ) -> "Transport":
        """Each class's points come from all the sources that have it."""
        present, classes = np.unique(np.concatenate([source.classes for source in sources]), return_inverse=True)
        weights = np.max([template.gates.marker_weights for template in templates], axis=0)
        if settings.normalize != Normalize.AUTO:
            weights = np.ones_like(weights)
        scaling = templates[0].unmoved.scaling
        points = np.concatenate([scaling.apply(source.values) * weights for source in sources])
        sizes = points_per_class(np.bincount(classes), settings.per_class)
        rows = np.sort(draw_evenly(points, classes, sizes, generator(settings.seed, Purpose.SOURCE_POINTS)))
        starts = np.cumsum([0, *(len(source.classes) for source in sources)])
        parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        values = tuple(source.values[part - start] for source, part, start in zip(sources, parts, starts, strict=False))
        return cls(settings, values, classes[rows], present, scaling, weights)

    def loss(self, target_points: int) -> TransportLoss:
        settings = self.settings
        ranges = self.scaling.spread if settings.normalize == Normalize.NONE else self.weights[self.weights > 0]
        smallest = min(int(np.bincount(self.classes).min()), target_points)
        spread = float(np.sqrt(np.mean(ranges.astype(np.float64) ** 2)))
        return choose_loss(settings.loss, settings.reg, settings.iterations, len(ranges), smallest, spread)

    def solve(self, consensus: Consensus, target: np.ndarray) -> Solution:
        source = np.concatenate(self.values)
        if self.settings.normalize == Normalize.AUTO:
            # Each source goes to the target's instrument, and from there everything goes to the first source's.
            first = consensus.readings[0].drift
            moved = [
                reading.drift.add(reading.template.unmoved.remove(values))
                for reading, values in zip(consensus.readings, self.values, strict=True)
            ]
            source, target = (
                (first.remove(values) * self.weights)[:, self.weights > 0] for values in (np.concatenate(moved), target)
            )
        elif self.settings.normalize == Normalize.SOURCE:
            source, target = self.scaling.apply(source), self.scaling.apply(target)
        problem, loss = Problem(source, self.classes, target), self.loss(len(target))
        if self.settings.solver == Solver.DESCENT:
            return descent(problem, loss, self.settings.steps, self.settings.step_size)
        return minimise(problem, loss)
