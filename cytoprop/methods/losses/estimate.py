"""A named loss's own estimate: the population weights that bring the source's events closest to the target's."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cytoprop.errors import SolverError
from cytoprop.methods.checks import Checks
from cytoprop.methods.gated import GatedSource, GatedTarget, Gater, LossCounts
from cytoprop.methods.labels.gater import Classifier
from cytoprop.methods.labels.reference import learn_reference
from cytoprop.methods.labels.transport import SourcePoints
from cytoprop.methods.losses.costs import LearntCost, MarkerCost
from cytoprop.methods.losses.parameters import PARAMETERS
from cytoprop.panel.draws import Purpose, draw_by_class, generator, points_per_class, rows_per_class, target_points
from cytoprop.panel.marker import logarithmic
from cytoprop.panel.scaling import Scaling
from cytoprop.runtime import memory_given
from cytoprop.settings import MAX_CLASSES, ModelSettings, Normalize
from cytoprop.solver.memory import bytes_needed
from cytoprop.solver.rounding import apportion
from cytoprop.solver.solve import solve
from cytoprop.trust.flags import Flag
from cytoprop.trust.intervals import NORMAL_QUANTILE, Shares


@dataclass(frozen=True, eq=False)
class Transport:
    """The source's side of the problem, with one of the two costs.

    `membership` is (populations, classes), and `per_class` the events that each class's points stand for.
    """

    membership: np.ndarray
    per_class: np.ndarray
    published: MarkerCost | None = None
    learnt: LearntCost | None = None

    @classmethod
    def draw(
        cls, sources: Sequence[GatedSource], gater: Gater, checks: Checks, fixed: np.ndarray, settings: ModelSettings
    ) -> "Transport":
        """Each class's events come from all the sources that have it."""
        first, published = sources[0], settings.normalize is not Normalize.AUTO
        counts = np.sum([source.gating.class_counts for source in sources], axis=0)
        # Overlapping gates make any number of tiny classes, and each would need a weight of its own.
        counts[np.argsort(-counts, kind="stable")[MAX_CLASSES:]] = 0
        sizes = (points_per_class if published else rows_per_class)(counts, settings.per_class)
        rng, everyone = generator(settings.seed, Purpose.SOURCE_POINTS), [each.gating.classes for each in sources]
        drawn = np.sort(draw_by_class(np.concatenate(everyone), sizes, rng))

        used = np.array([each.required for each in first.events.markers]) if published else gater.marker_weights > 0
        parts, start = [], 0
        for source in sources:
            stop = start + source.events.sample.event_count
            own = source.events.scaled(drawn[(start <= drawn) & (drawn < stop)] - start)
            if start and len(own) and not fixed.all():
                drift = checks.drift([source.events], fixed, settings.seed)
                own = gater.gate(source.events, [source.events], drift, fixed, settings).correct(own)
            parts.append(np.where(used, own, 0))
            start = stop
        finite = np.isfinite(values := np.concatenate(parts)).all(axis=1)
        values, classes = values[finite], np.concatenate(everyone)[drawn[finite]]
        present, numbers = np.unique(classes, return_inverse=True)
        membership = first.gating.membership[:, present]

        if published:
            typical = np.nan_to_num(first.events.scaled(first.events.draw(PARAMETERS.scaling_events)))
            cost = MarkerCost(values, numbers, used, Scaling.fit(typical).covering(values, numbers))
            return cls(membership, np.bincount(numbers), cost)._fitting_memory(settings, 1)
        if isinstance(gater, Classifier) and len(sources) == 1:
            reference = gater.sources[0].reference
        else:
            reference = learn_reference(values, classes, counts, logarithmic(first.events.markers))
        points = reference.points
        if settings.per_class != "auto":
            rows = draw_by_class(numbers, points_per_class(np.bincount(numbers), settings.per_class), rng)
            points = SourcePoints(reference.probabilities(values[rows]).T, np.ones(len(rows)), numbers[rows])
        per_class = np.bincount(points.classes, points.events).round().astype(int)
        return cls(membership, per_class, learnt=LearntCost(reference, points))._fitting_memory(settings, 1)

    @property
    def cost(self) -> MarkerCost | LearntCost:
        cost = self.published or self.learnt
        assert cost is not None
        return cost

    @property
    def weights(self) -> np.ndarray:
        """How much the cost relies on each marker."""
        return self.learnt.reference.boundaries.marker_weights if self.learnt else self.cost.used.astype(float)

    def record(self, settings: ModelSettings) -> dict[str, Any]:
        """What each `auto` became. A target with fewer events than `target_events` is used whole."""
        whole = settings.target_events == "all" or (settings.target_events == "auto" and self.learnt)
        loss = self.cost.loss(settings, size := 2**62 if whole else target_points(2**62, settings))
        return {
            "loss": str(loss.kind),
            "reg": loss.reg,
            "iterations": loss.iterations,
            "per_class": self.per_class.tolist(),
            "target_events": "all" if whole else size,
        }

    def estimate(self, gated: GatedTarget, parents: Sequence[int | None], settings: ModelSettings) -> GatedTarget:
        """The target with this loss's weights in place of its gates' counts."""
        summarised = self.learnt and settings.target_events == "auto"
        self._fitting_memory(settings, size := 1 if summarised else target_points(gated.events.stable_count, settings))
        problem = self.cost.problem(gated, settings)
        size = gated.usable if summarised else len(problem.target)
        solution = solve(problem, self.cost.loss(settings, size), descent=settings.descent)
        if not np.isfinite(weights := solution.proportions).all():
            raise SolverError(f"{gated.events.sample.path}: the estimate is not finite. Try a larger --reg.")

        everything, shares = np.ones_like(self.membership), np.clip(self.membership @ weights, 0, 1)
        within = np.array([everything[0] if parent is None else self.membership[parent] for parent in parents])
        counted, estimates = (gated.of_all, gated.of_parent), (shares, shares / np.maximum(within @ weights, 1e-300))
        own, doubted = counted, np.isin(range(len(shares)), [at for flag in gated.flags for at in flag.populations])
        if self.learnt:
            uncertainty = self.learnt.uncertainty(gated, weights, settings.seed)
            own = tuple(uncertainty.interval(size * weights, self.membership, each) for each in (everything, within))
        of_all, of_parent = (_interval(*each, doubted) for each in zip(estimates, own, counted, strict=True))
        unsettled = Flag("the solver did not converge: raise --reg, or --steps", "the solver did not converge")
        # Classes are rounded, not populations, so that a gate's count is exactly that of what lies inside it.
        classes = apportion(weights, gated.usable)
        return replace(
            gated,
            counts=self.membership @ classes,
            by_loss=LossCounts(self.membership, classes, gated.counts),
            of_all=of_all,
            of_parent=of_parent,
            transport=replace(solution, proportions=shares),
            flags=gated.flags + (replace(unsettled, populations=tuple(range(len(shares)))),) * (not solution.converged),
        )

    def _fitting_memory(self, settings: ModelSettings, target_events: int) -> "Transport":
        source, sides = self.cost.places.shape
        needed = bytes_needed(self.cost.loss(settings, target_events), settings.solver, source, target_events, sides)
        if needed > (available := memory_given()):
            sizes = f"{source:,} source events" + (f" and {target_events:,} target events" if target_events > 1 else "")
            raise SolverError(
                f"Transport with {sizes} needs {needed / 2**30:,.1f} GiB of memory, and each job has "
                f"{available / 2**30:,.1f} GiB. Lower --per-class or --target-events, or use fewer --jobs."
            )
        return self


def _interval(estimate: np.ndarray, own: Shares, counted: Shares, doubted: np.ndarray) -> Shares:
    """The loss's `own`, widened by its distance from the count, which shows its bias. A flag's doubt holds for both."""
    reach, of_count = (np.abs([each.low - each.value, each.high - each.value]) for each in (own, counted))
    gap, estimate = np.nan_to_num(estimate - counted.value), np.minimum(estimate, 1)
    down, up = np.hypot(np.fmax(reach, of_count * doubted), NORMAL_QUANTILE * gap)
    return Shares(estimate, np.clip(estimate - down, 0, 1), np.clip(estimate + up, 0, 1))
