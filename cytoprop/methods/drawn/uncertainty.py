"""How much the doubt about where gates belong matters to each population's frequency."""

import numpy as np

from cytoprop.gates.shapes import Boolean
from cytoprop.gates.tree import GateTree
from cytoprop.trust.intervals import NORMAL_QUANTILE, Shares, shares


def parent_counts(tree: GateTree, counts: np.ndarray, usable: int) -> np.ndarray:
    return np.array([usable if at is None else counts[at] for at in (*tree.parents, None)][: len(counts)])


def frequencies(
    tree: GateTree, errors: np.ndarray, counts: np.ndarray, usable: int, reached: np.ndarray
) -> tuple[Shares, Shares]:
    """Each population's share of all events and of its parent, given the `errors` of each drawn gate's own place.

    Where other counts are to be `reached`, the intervals hold those too; the rest are NaN.
    """
    within, overall = _down_the_tree(tree, errors.copy(), counts / usable)
    found = []
    for arms, totals, others in (
        (overall, np.array(usable), usable),
        (within, parent_counts(tree, counts, usable), parent_counts(tree, reached, usable)),
    ):
        gaps = (reached / np.maximum(others, 1) - counts / np.maximum(totals, 1)) / NORMAL_QUANTILE
        found.append(shares(counts, totals, (np.fmax(arms[0], -gaps), np.fmax(arms[1], gaps))))
    return found[0], found[1]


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
            # What a sibling inherits from their parent is added below, and only once.
            errors = [
                own[:, at].max() if tree.parents[at] == parent else overall[:, at].max() / whole for at in operands
            ]
            within[:, place] = own[:, place] = np.linalg.norm(errors * felt)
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
