"""Transport on one plot with a free weight for each region, which tells a change in composition from a move."""

import time
from dataclasses import dataclass

import numpy as np

from cytoprop.drift.histograms import histogram
from cytoprop.methods.drawn.plots import SourcePlot
from cytoprop.settings import Loss, ModelSettings
from cytoprop.solver.grid import minimise_on_grid
from cytoprop.solver.losses import TransportLoss, choose_loss
from cytoprop.solver.problem import Problem
from cytoprop.solver.solve import load_solver, solve

GRID_LOSS = TransportLoss(Loss.DIVERGENCE, 0.016)  # A blur of three cells, on a plot whose sides are 1.
_LENT_EVENTS = 5


@dataclass(frozen=True, eq=False)
class PlotTransport:
    """`of_parent` has the weight of each of the plot's gates.

    `gains` are the log gains that would best make the plan's moves, and `scatter` is how much those moves disagree.
    """

    of_parent: np.ndarray
    gains: np.ndarray
    scatter: np.ndarray
    loss: TransportLoss
    value: float | None
    iterations: int
    converged: bool
    seconds: float


def transport_plot(
    source: SourcePlot, columns: np.ndarray, gains: np.ndarray, settings: ModelSettings
) -> PlotTransport:
    """From the source's parent to the target's linear values, (2, events), with these log gains removed."""
    counts, masks = histogram(source.bins, columns, gains), source.masks
    # A region that is nearly empty in the source takes its shape from the target.
    own = masks * counts
    sizes = own.sum(axis=(1, 2), keepdims=True)
    parts = masks * source.counts + own * (np.minimum(sizes, _LENT_EVENTS) / np.maximum(sizes, 1))
    present = parts.any(axis=(1, 2))
    parts, target = _in_cells(parts[present]), _in_cells(counts)
    # Distances are those on the plot, whose sides are 1.
    sides = [(np.arange(cells) + 0.5) / cells for cells in target.shape]

    value: float | None
    if settings.loss is None or not settings.gates_count:
        loss, start = GRID_LOSS, time.perf_counter()
        fit = minimise_on_grid(parts, target, sides, loss.reg, sizes[present, 0, 0] + 0.5)
        seconds = time.perf_counter() - start
        cells, mass, moves = np.indices(target.shape).reshape(2, -1), fit.mass.ravel(), fit.moves.reshape(2, -1)
        weights, value, iterations, converged = fit.proportions, fit.value, fit.iterations, fit.converged
    else:
        classes, *places = np.nonzero(parts)
        cells = np.array(places)
        points, ends = (np.column_stack([sides[0][x], sides[1][y]]) for x, y in (cells, np.nonzero(target)))
        problem = Problem(points, classes, ends, parts[parts > 0], target[target > 0])
        loss = choose_loss(settings.loss, settings.reg, settings.iterations, 2, min(source.events, columns.shape[1]))
        load_solver(loss)
        start = time.perf_counter()
        solution = solve(problem, loss, descent=settings.descent)
        seconds = time.perf_counter() - start
        origins = solution.own_plan.mean_destination(points) if solution.own_plan else points
        mass, moves = problem.source_weights(solution.proportions), (solution.plan.mean_destination(ends) - origins).T
        weights, value, iterations = solution.proportions, solution.value, solution.iterations
        converged = solution.converged

    # A move is only as well known as the smaller of its two ends.
    drawn = (_in_cells(source.counts) / max(source.events, 1))[tuple(cells)]
    votes = mass * drawn / (mass + drawn + 1e-12)
    further, scatter = np.transpose(
        [
            _gain_of_moves(np.tanh(bins.cells)[at], move * (bins.high - bins.low), votes / (votes.sum() + 1e-12))
            for bins, at, move in zip(source.bins, cells, moves, strict=True)
        ]
    )
    of_parent = source.holds[:, present] @ weights
    return PlotTransport(of_parent, gains + further, scatter, loss, value, iterations, converged, seconds)


def _in_cells(counts: np.ndarray) -> np.ndarray:
    counts = counts[..., ::2, :] + counts[..., 1::2, :]
    return (counts[..., ::2] + counts[..., 1::2] if counts.shape[-1] > 1 else counts).astype(float)


def _gain_of_moves(effects: np.ndarray, moves: np.ndarray, mass: np.ndarray) -> tuple[float, float]:
    """Robust regression of the moves on what a gain would do. Cells that go their own way are biology."""
    weights, gain, scatter = mass, 0.0, 0.0
    for _ in range(3):
        gain = float((weights * effects) @ moves / (weights @ effects**2 + 1e-12))
        gaps = np.abs(moves - gain * effects)
        scatter = float(mass @ gaps) + 1e-6
        weights = mass / (1 + (gaps / scatter) ** 2)
    return gain, scatter / float(np.sqrt(mass @ effects**2) + 1e-6)
