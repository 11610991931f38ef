"""How much the doubt about where gates belong matters to each population's frequency."""

from collections.abc import Sequence

import numpy as np

from cytoprop.gates.shapes import Boolean
from cytoprop.gates.tree import GateTree
from cytoprop.methods.drawn.moving import PlacedPlot
from cytoprop.methods.drawn.parameters import TUNING
from cytoprop.trust.intervals import Shares, shares

_EVENTS = 2000


def placement_errors(tree: GateTree, plots: Sequence[PlacedPlot], values: np.ndarray) -> np.ndarray:
    """Standard errors of each drawn gate's share of its parent, downwards and upwards, (2, gates)."""
    errors = np.zeros((2, len(tree.gates)))
    for placed in plots:
        if placed.source and len(placed.parent):
            errors[:, placed.plot.gates] = _plot_errors(tree, placed, values)
    return errors


def _plot_errors(tree: GateTree, placed: PlacedPlot, values: np.ndarray) -> np.ndarray:
    """Counts again at the ends of the gains' 95% range, along its main directions, and where the cells have gone."""
    assert placed.source
    axes, rows = placed.plot.axes, placed.parent[:: 1 + len(placed.parent) // _EVENTS]
    units = placed.source.units[: len(axes)]
    covariance = placed.placement.covariance[: len(axes), : len(axes)] + np.diag((TUNING.least_move * units) ** 2)
    variances, directions = np.linalg.eigh(covariance)
    steps = 2 * (directions * np.sqrt(variances)).T
    factors = np.exp(np.vstack([np.zeros(len(axes)), steps, -steps, -placed.placement.unfollowed[: len(axes)]]))
    nudged = np.empty((len(factors) * len(rows), values.shape[1]), order="F")
    for axis, by in zip(axes, factors.T, strict=True):
        nudged[:, axis.parameter] = np.outer(by, axis.linear(values, rows)).ravel()
    inside = np.array([tree.gates[place].contains(nudged) for place in placed.plot.gates])
    held = inside.reshape(len(inside), len(factors), -1).mean(axis=2)
    changes = (held[:, 1:] - held[:, :1]) / 2
    ends = changes[:, :-1].reshape(len(inside), 2, len(axes))
    errors = np.linalg.norm([ends.min(axis=1).clip(max=0), ends.max(axis=1).clip(min=0)], axis=2)
    # Brighter cells may be biology or a stronger stain. The count takes the first view, and the interval both.
    errors = np.hypot(errors, np.clip([-changes[:, -1], changes[:, -1]], 0, None))
    if len(placed.versions) == 1:
        return errors
    by_source = [[gate.contains(values, rows).mean() for gate in gates] for gates in placed.versions]
    gaps = by_source - np.average(by_source, axis=0, weights=placed.weights)
    return np.sqrt(errors**2 + np.average(gaps**2, axis=0, weights=placed.weights))


def frequencies(
    tree: GateTree, plots: Sequence[PlacedPlot], errors: np.ndarray, counts: np.ndarray, usable: int
) -> tuple[Shares, Shares]:
    """Each population's share of all events and of its parent, given the `placement_errors`."""
    parents = np.array([usable if at is None else counts[at] for at in (*tree.parents, None)][: len(counts)])
    misfits = np.zeros(len(tree.gates))
    for placed in plots:
        misfits[list(placed.plot.gates)] = placed.placement.misfit
    share = (counts / np.maximum(parents, 1))[: len(misfits)]
    reshaping = TUNING.reshaping * misfits**2 * (share * (1 - share)) ** 0.25
    within, overall = _down_the_tree(tree, np.hypot(errors, reshaping), counts / usable)
    return shares(counts, usable, (overall[0], overall[1])), shares(counts, parents, (within[0], within[1]))


def _down_the_tree(tree: GateTree, own: np.ndarray, of_all: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the drawn gates' own errors, those of each population's share of its parent and of all events."""
    within, overall = np.zeros((2, 2, len(of_all)))
    within[:, : len(tree.gates)] = own
    for place in tree.order:
        shape, parent = tree.gates[place].shape, tree.parents[place]
        whole = 1.0 if parent is None else of_all[parent] + 1e-12
        if isinstance(shape, Boolean):
            # An operand's error can go either way here, and counts as far as this gate is large enough to feel it.
            operands = [tree.places[path] for path, _ in shape.operands]
            felt = np.minimum(1, np.sqrt(of_all[place] / (of_all[operands] + 1e-12)))
            within[:, place] = np.linalg.norm(overall[:, operands].max(axis=0) * felt) / whole
        overall[:, place] = within[:, place] * whole
        if parent is not None:
            # The events that a parent may gain or lose at its border are unlike the rest, which shifts this share.
            share, exchanged = min(1.0, of_all[place] / whole), np.minimum(overall[:, parent], whole)
            shift = exchanged.mean() * np.sqrt(share * (1 - share))
            # In a share of all events, half of that shift is taken to be in the inherited error already.
            overall[:, place] = np.sqrt(overall[:, place] ** 2 + (overall[:, parent] * share) ** 2 + (shift / 2) ** 2)
            within[:, place] = np.hypot(within[:, place], shift / whole)
    if len(of_all) > len(tree.gates):
        top = [place for place, parent in enumerate(tree.parents) if parent is None]
        within[:, -1] = overall[:, -1] = np.linalg.norm(overall[::-1, top], axis=1)
    return within, overall
