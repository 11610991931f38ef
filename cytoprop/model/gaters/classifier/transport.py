"""The weights of the source's classes that minimise a transport loss to an aligned target."""

import numpy as np

from cytoprop.model.gaters.classifier.reference import Reference
from cytoprop.model.trust.markers import squared_distances
from cytoprop.settings import ModelSettings
from cytoprop.solver.losses import TransportLoss, choose_loss
from cytoprop.solver.problem import Problem
from cytoprop.solver.solution import Solution
from cytoprop.solver.solve import solve

SOURCE_EVERY, TARGET_POINTS = 8, 400
TOLERANCE = 3e-3


def transport_weights(
    reference: Reference, points: np.ndarray, settings: ModelSettings
) -> tuple[Solution, TransportLoss]:
    """The solution's classes are `Subsets.groups`. Both sides are thinned evenly, subset by subset."""
    subsets, used = reference.subsets, reference.boundaries.used
    weights = reference.boundaries.marker_weights[used]
    kept = (np.arange(len(subsets.owners)) - np.searchsorted(subsets.owners, subsets.owners)) % SOURCE_EVERY == 0
    owners, target = subsets.owners[kept], points[used].T * weights
    order = np.argsort(squared_distances(target, subsets.means[:, used] * weights).argmin(axis=1), kind="stable")
    problem = Problem(
        subsets.points[used][:, kept].T * weights,
        subsets.group[owners],
        target[order[:: -(-len(order) // TARGET_POINTS)]],
        (subsets.share / np.bincount(owners))[owners],
    )
    smallest, spread = int(np.bincount(problem.classes).min()), float(np.sqrt(np.mean(weights**2)))
    loss = choose_loss(settings.transport_loss, settings.reg, settings.iterations, len(weights), smallest, spread)
    return solve(problem, loss, tolerance=TOLERANCE, descent=settings.descent), loss
