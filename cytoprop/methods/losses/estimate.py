"""A named loss's own estimate: the population weights that bring the source's events closest to the target's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cytoprop.errors import SolverError
from cytoprop.methods.checks import Checks
from cytoprop.methods.gated import GatedSource, GatedTarget, Gater, LossCounts
from cytoprop.methods.losses.parameters import PARAMETERS
from cytoprop.panel.draws import Purpose, draw_by_class, generator, points_per_class, target_points
from cytoprop.panel.scaling import Scaling
from cytoprop.runtime import memory_given
from cytoprop.settings import MAX_CLASSES, ModelSettings, Normalize
from cytoprop.solver.losses import TransportLoss, choose_loss
from cytoprop.solver.memory import bytes_needed
from cytoprop.solver.problem import Problem
from cytoprop.solver.rounding import apportion
from cytoprop.solver.solve import solve
from cytoprop.trust.flags import Flag
from cytoprop.trust.intervals import NORMAL_QUANTILE, Shares


@dataclass(frozen=True, eq=False)
class Transport:
    """The source's side of the problem: a plain seeded draw from each class, on the panel's scales.

    `membership` is (populations, classes). `weights` multiply the scaled markers in the cost.
    """

    values: np.ndarray
    classes: np.ndarray
    membership: np.ndarray
    scaling: Scaling
    weights: np.ndarray

    @classmethod
    def draw(
        cls, sources: Sequence[GatedSource], gater: Gater, checks: Checks, fixed: np.ndarray, settings: ModelSettings
    ) -> "Transport":
        """Each class's points come from all the sources that have it."""
        first = sources[0]
        everyone = np.concatenate([source.gating.classes for source in sources])
        counts = np.sum([source.gating.class_counts for source in sources], axis=0)
        # Overlapping gates make any number of tiny classes, and each would need a weight of its own.
        counts[np.argsort(-counts, kind="stable")[MAX_CLASSES:]] = 0
        sizes = points_per_class(counts, settings.per_class)
        drawn = np.sort(draw_by_class(everyone, sizes, generator(settings.seed, Purpose.SOURCE_POINTS)))

        required = np.array([marker.required for marker in first.events.markers], np.float32)
        weights = gater.marker_weights if settings.normalize is Normalize.AUTO else required
        values, classes, start = [], [], 0
        for source in sources:
            stop = start + source.events.sample.event_count
            rows = drawn[(start <= drawn) & (drawn < stop)] - start
            own = source.events.scaled(rows)
            if start and len(rows) and not fixed.all():
                drift = checks.drift([source.events], fixed, settings.seed)
                own = gater.gate(source.events, [source.events], drift, fixed, settings).correct(own)
            finite = np.isfinite(own[:, weights > 0]).all(axis=1)
            values.append(np.nan_to_num(own[finite]))
            classes.append(source.gating.classes[rows][finite])
            start = stop
        present, numbers = np.unique(np.concatenate(classes), return_inverse=True)
        points = np.concatenate(values)
        typical = np.nan_to_num(first.events.scaled(first.events.draw(PARAMETERS.scaling_events)))
        scaling = Scaling.fit(typical).covering(points, numbers)
        transport = cls(points, numbers, first.gating.membership[:, present], scaling, weights)
        transport._check_memory(settings, 1)
        return transport

    def record(self, settings: ModelSettings) -> dict[str, Any]:
        """What each `auto` became. A target with fewer events than `target_events` is used whole."""
        everything = settings.target_events == "all"
        target_events = len(self.classes) if everything else target_points(2**62, settings)
        loss = self._loss(settings, target_events)
        return {
            "loss": str(loss.kind),
            "reg": loss.reg,
            "iterations": loss.iterations,
            "per_class": np.bincount(self.classes).tolist(),
            "target_events": "all" if everything else target_events,
        }

    def estimate(self, gated: GatedTarget, parents: Sequence[int | None], settings: ModelSettings) -> GatedTarget:
        """The target with this loss's weights in place of its gates' counts."""
        events, used = gated.events, self.weights > 0
        size = target_points(events.stable_count, settings)
        self._check_memory(settings, size)
        target = events.scaled(events.draw(size, settings.seed))
        target = np.nan_to_num(target[np.isfinite(target[:, used]).all(axis=1)])
        sides = [self.values, gated.correct(target) if settings.normalize is Normalize.AUTO else target]
        if settings.normalize is not Normalize.NONE:
            sides = [self.scaling.apply(side) * self.weights for side in sides]
        problem, loss = Problem(sides[0][:, used], self.classes, sides[1][:, used]), self._loss(settings, len(target))

        solution = solve(problem, loss, descent=settings.descent)
        if not np.isfinite(solution.proportions).all():
            raise SolverError(f"{events.sample.path}: the estimate is not finite. Try a larger --reg.")

        shares = np.clip(self.membership @ solution.proportions, 0, 1)
        whole = np.array([1 if parent is None else shares[parent] for parent in parents])
        unsettled = Flag("the solver did not converge: raise --reg, or --steps", "the solver did not converge")
        # Classes are rounded, not populations, so that a gate's count is exactly that of what lies inside it.
        classes = apportion(solution.proportions, gated.usable)
        return replace(
            gated,
            counts=self.membership @ classes,
            by_loss=LossCounts(self.membership, classes, gated.counts),
            of_all=_around(shares, gated.of_all),
            of_parent=_around(np.minimum(shares / np.maximum(whole, 1e-300), 1), gated.of_parent),
            transport=replace(solution, proportions=shares),
            flags=gated.flags + (replace(unsettled, populations=tuple(range(len(shares)))),) * (not solution.converged),
        )

    def _loss(self, settings: ModelSettings, target_events: int) -> TransportLoss:
        ranges = (self.scaling.spread if settings.normalize is Normalize.NONE else self.weights)[self.weights > 0]
        smallest = min(int(np.bincount(self.classes).min()), target_events)
        spread = float(np.sqrt(np.mean(ranges.astype(np.float64) ** 2)))
        return choose_loss(settings.transport_loss, settings.reg, settings.iterations, len(ranges), smallest, spread)

    def _check_memory(self, settings: ModelSettings, target_events: int) -> None:
        source, available = len(self.classes), memory_given()
        loss, markers = self._loss(settings, target_events), int(np.count_nonzero(self.weights))
        if (needed := bytes_needed(loss, settings.solver, source, target_events, markers)) > available:
            sizes = f"{source:,} source events" + (f" and {target_events:,} target events" if target_events > 1 else "")
            raise SolverError(
                f"Transport with {sizes} needs {needed / 2**30:,.1f} GiB of memory, and each job has "
                f"{available / 2**30:,.1f} GiB. Lower --per-class or --target-events, or use fewer --jobs."
            )


def _around(estimate: np.ndarray, counted: Shares) -> Shares:
    """The count's interval, widened by the estimate's own distance from the count."""
    reach = np.hypot((counted.high - counted.low) / 2, NORMAL_QUANTILE * (estimate - counted.value))
    return Shares(estimate, np.clip(estimate - reach, 0, 1), np.clip(estimate + reach, 0, 1))
