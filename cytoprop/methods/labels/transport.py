"""The weights of the source's classes that minimise a named loss to a roughly aligned target."""

import numpy as np

from cytoprop.methods.labels.reference import Reference
from cytoprop.settings import ModelSettings
from cytoprop.solver.losses import choose_loss
from cytoprop.solver.problem import Problem
from cytoprop.solver.solution import Solution
from cytoprop.solver.solve import solve

SOURCE_EVERY, TARGET_POINTS = 3, 1000
TOLERANCE = 1e-3


def solve_named_loss(reference: Reference, points: np.ndarray, settings: ModelSettings) -> Solution:
    """The proportions are those of `Subsets.groups`."""
    subsets, used = reference.subsets, reference.boundaries.used
    weights = reference.boundaries.marker_weights[used]
    kept = (np.arange(len(subsets.owners)) - np.searchsorted(subsets.owners, subsets.owners)) % SOURCE_EVERY == 0
    owners = subsets.owners[kept]
    source, target = subsets.points[used][:, kept].T * weights, points[used, :TARGET_POINTS].T * weights
    problem = Problem(source, subsets.group[owners], target, (subsets.share / np.bincount(owners))[owners])
    smallest, spread = int(np.bincount(problem.classes).min()), float(np.sqrt(np.mean(weights**2)))
    loss = choose_loss(settings.transport_loss, settings.reg, settings.iterations, len(weights), smallest, spread)
    return solve(problem, loss, tolerance=TOLERANCE)
