"""Step 4: why a walk along a row's list may stop.

The graph is measured with each column at the smallest stretch that any split gives it. Take a
split whose stretches are at least `shrink` times those. Its fills move a row by at most some e,
so two rows by at most `slack` = 2e towards each other. Then for any two rows

    split distance ≥ shrink · (graph distance − slack).

A list is in order of graph distance. So once the right-hand side passes the k-th smallest split
distance found, no later row can be a neighbour. `neighbors.prove_neighbours` applies that test.

The proof is about exact arithmetic, and the refitted model will see a real scaler's rounding.
Where that could decide a tie, the cell is left to the real preprocessing.
"""

from typing import NamedTuple

import numpy as np

from kinfold._types import Bools, Floats, Ints
from kinfold.engine.routes.columnwise import ColumnwiseTable, Scalings
from kinfold.neighbors import TIE_TOLERANCE, Neighbours
from kinfold.scoring import Cells

_EPS = np.finfo(np.float64).eps


class Bound(NamedTuple):
    """One entry for each cell."""

    shrink: Floats
    slack: Floats


def least_scaling(scalings: Scalings) -> Scalings:
    """The graph's scaling: one that stretches no column more than any of these splits does."""
    fills, stretches, centres = scalings
    least = np.where(stretches > 0, stretches, np.inf).min(axis=0)
    return Scalings(fills[0].copy(), np.where(least < np.inf, least, 1.0), centres[0].copy())


def place(points: Floats, scaling: Scalings) -> Floats:
    """Rows as one scaling sees them."""
    return (np.where(np.isnan(points), scaling.fills, points) - scaling.centres) * scaling.stretches


def bound(
    table: ColumnwiseTable, graph: Scalings, splits: Scalings, cells: Cells, power: float
) -> Bound:
    """For the distances from each cell's row to its split's training rows."""
    distinct, split_of_cell = cells.distinct_splits
    fills, stretches, _ = splits.take(distinct)
    ratios = np.where(stretches > 0, stretches / graph.stretches, np.inf)
    shrink = ratios.min(axis=1) * (1 - 1e-12)

    moves = (fills - graph.fills) * graph.stretches * table.is_imputed
    slack = 2 * np.linalg.norm(moves, min(power, 2), axis=1)[split_of_cell]
    if not stretches.all():
        # Only a category that the split never saw is dropped. Its column is 0 in every training
        # row, so all that the split's space lacks is the test row's own value there.
        dropped = stretches[split_of_cell] == 0
        slack += np.where(dropped, table.points[cells.rows] * graph.stretches, 0).sum(axis=1)
    return Bound(shrink[split_of_cell], slack)


def placing_error(placed: Floats) -> Floats:
    """More slack, for each row: the rounding of the graph's own coordinates."""
    return 1e-15 * np.abs(placed).sum(axis=1)


def worst_rounding(table: ColumnwiseTable, scalings: Scalings) -> Floats:
    """For each split, a limit on `_rounding` over all the rows."""
    low, high = (_rounding(table, corner, scalings) for corner in table.corners)
    return low + high


def rounding_could_decide(
    table: ColumnwiseTable, scalings: Scalings, worst: Floats, cells: Cells, found: Neighbours
) -> Bools:
    """Cells whose neighbours are so close that a scaler's rounding exceeds the tie tolerance."""
    doubtful = np.zeros(len(cells.rows), bool)
    close: Ints = np.flatnonzero(found.distances[:, 0] * TIE_TOLERANCE < worst[cells.splits])
    if len(close):
        points, counts = table.points[cells.rows[close]], found.counts[close]
        noise = _rounding(table, points, scalings.take(cells.splits[close]))[:, None]
        distances = found.distances[close, : counts.max()]
        apart = (np.arange(counts.max()) < counts[:, None]) & (distances > 0)
        n_tiny = (apart & (distances < noise / TIE_TOLERANCE)).sum(axis=1)
        may_merge = (apart & (distances < 8 * noise)).any(axis=1)
        # One tiny distance has nothing to tie with, unless the list ends there.
        doubtful[close] = may_merge | (n_tiny >= np.clip(apart.sum(axis=1), 1, 2))
    return doubtful


def _rounding(table: ColumnwiseTable, points: Floats, scalings: Scalings) -> Floats:
    """How far the real preprocessing's rounding may move a distance near each point."""
    fills, stretches, centres = scalings
    sizes = np.abs(np.where(np.isnan(points), fills, points) - centres) * table.is_rounded
    sizes += np.abs(fills) * table.is_imputed
    return 2 * _EPS * (np.einsum("ij,ij->i", sizes, stretches) + table.offset)
