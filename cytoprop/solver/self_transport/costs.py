"""The cost C_ij = |x_i - x_j|² / 2, a block of rows at a time so that it is never stored whole."""

from collections.abc import Iterator

import numpy as np

BLOCK_ROWS = 128


def reduced_cost_blocks(points: np.ndarray, potentials: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Rows of C_ij - u_i - u_j, infinite on the diagonal because no event may keep its own mass."""
    centred = points - points.mean(axis=0)
    offsets = 0.5 * np.einsum("ij,ij->i", centred, centred) - potentials
    ones = np.ones(len(points))
    # Two more columns let one product add the offsets of row and column.
    left = np.column_stack([-centred, offsets, ones])
    right = np.vstack([centred.T, ones, offsets])
    for start in range(0, len(points), BLOCK_ROWS):
        rows = slice(start, start + BLOCK_ROWS)
        block = left[rows] @ right
        np.fill_diagonal(block[:, start:], np.inf)
        yield rows, block


def smallest(block: np.ndarray, count: int) -> np.ndarray:
    """The `count` smallest entries of each row, in rising order."""
    return np.sort(np.partition(block, count - 1, axis=1)[:, :count], axis=1)


def nearest_costs(points: np.ndarray, count: int) -> np.ndarray:
    """Each event's costs to its `count` nearest others, in rising order: shape (n, count)."""
    blocks = reduced_cost_blocks(points, np.zeros(len(points)))
    return np.maximum(np.vstack([smallest(block, count) for _, block in blocks]), 0)
