"""One target against a reference."""

from dataclasses import dataclass

import numpy as np

from cytoprop.model.draws import Purpose, generator, target_points
from cytoprop.model.gaters.classifier.consensus import Consensus, consult
from cytoprop.model.gaters.classifier.flags import flags
from cytoprop.model.gaters.classifier.intervals import interval, standard_errors
from cytoprop.model.gaters.classifier.novelty import unexplained_share
from cytoprop.model.gaters.classifier.reference import Reference
from cytoprop.settings import Normalize

SORTED_PER_DRAWN = 8


@dataclass(frozen=True)
class Quantification:
    """`proportion` and `transport` have an entry for each class; `low` and `high`, for each population."""

    proportion: np.ndarray
    transport: np.ndarray
    low: np.ndarray
    high: np.ndarray
    flags: tuple[str, ...]
    unexplained: float
    loss_value: float | None
    reg: float
    sinkhorn_iterations: int | None
    solver_iterations: int
    converged: bool
    consensus: Consensus

    def align(self, values: np.ndarray) -> np.ndarray:
        """The target's values where the first source's instrument would have put them."""
        return self.consensus.readings[0].drift.corrected(values)

    def label(self, values: np.ndarray) -> np.ndarray:
        return self.consensus.label(values)


def quantify(reference: Reference, values: np.ndarray) -> Quantification:
    settings, membership = reference.settings, reference.membership
    values = values[generator(settings.seed, Purpose.TARGET_ORDER).permutation(len(values))]
    consensus = consult(reference.templates, membership.shape[1], values, settings.normalize == Normalize.AUTO)
    counted = consensus.shares(values)

    drawn = _even_draw(consensus, values, target_points(len(values), settings))
    solution, loss = reference.transport.solve(consensus, drawn), reference.transport.loss(len(drawn))
    transported = np.zeros_like(counted)
    transported[reference.transport.present] = solution.proportions
    shares = counted if settings.refine else transported

    errors = reference.widening * standard_errors(consensus, counted, membership, len(values))
    # Without refinement the estimate has its own distance from the count to answer for.
    low, high = interval(membership @ shares, np.hypot(errors, membership @ (shares - counted)))

    judge, familiar = consensus.readings[consensus.closest], consensus.familiar(consensus.closest, values)
    unexplained = unexplained_share(judge, familiar)
    reasons = list(flags(judge, familiar, unexplained, reference.markers))
    if not solution.converged:
        reasons.append("the solver did not converge")
    return Quantification(
        proportion=shares,
        transport=transported,
        low=low,
        high=high,
        flags=tuple(reasons),
        unexplained=unexplained,
        loss_value=solution.value,
        reg=loss.reg,
        sinkhorn_iterations=loss.iterations,
        solver_iterations=solution.iterations,
        converged=solution.converged,
        consensus=consensus,
    )


def _even_draw(consensus: Consensus, values: np.ndarray, size: int) -> np.ndarray:
    """Every n-th event in order of class: as fair as a random draw, without its noise in the proportions."""
    values = values[: SORTED_PER_DRAWN * size]
    if size == len(values):
        return values
    order = np.argsort(consensus.label(values), kind="stable")
    return values[order[((np.arange(size) + 0.5) * len(values) / size).astype(int)]]
