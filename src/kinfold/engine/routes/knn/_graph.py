"""The shared graph: one shortlist per row, from which every split's neighbours are proved.

The graph is measured with each column at the smallest stretch that any split gives it. A split
whose stretches are at least ρ times those, and whose fills move a row by at most e, has

    split distance ≥ ρ · (graph distance − 2e),

so a walk along a row's shortlist can stop, with proof, soon after the k-th training row.
"""

from functools import cached_property
from typing import Any

import numpy as np

from kinfold._types import Ints
from kinfold.engine.routes.knn._points import Source
from kinfold.engine.routes.knn._spaces import Scalings, SplitSpaces
from kinfold.neighbors import IndexSettings, NeighbourIndex, Queries, Shortlists, Space
from kinfold.scoring import Cells, Splits

_PILOT_CELLS = 64
_ENTRY_BYTES = 12


def _deepest(k: int) -> int:
    return 4 * k + 256


class SharedGraph:
    """Lists the neighbours among `rows`, or all. A scaled table is measured under `scaling`."""

    def __init__(
        self,
        source: Source,
        search: IndexSettings,
        scaling: Scalings | None,
        k: int,
        rows: Ints | None,
    ) -> None:
        self._recipe = source, search, scaling, k, rows
        self.table, self._scaling, points = source.table, scaling, source.points
        if scaling is not None:
            fill, stretch, centre = scaling
            points = (np.where(np.isnan(points), fill, points) - centre) * stretch
            self._placing_error = 1e-15 * np.abs(points).sum(axis=1)
        self.index = NeighbourIndex(points, search, k=2 * k, n_queries=points.shape[0], rows=rows)
        self.prepared = self.index.prepare(points)
        self._k = self.depth = 0
        self._kept: Shortlists | None = None
        self._listed = np.zeros(points.shape[0], bool)

    def __reduce__(self) -> Any:
        return SharedGraph, self._recipe

    @cached_property
    def order(self) -> Ints:
        """The rows, with near ones together."""
        return self.index.arrange(self.prepared)

    @property
    def kept_bytes(self) -> int:
        return 0 if self._kept is None else self._kept.rows.size * _ENTRY_BYTES

    def fit_depth(self, views: SplitSpaces, splits: Splits, k: int) -> bool:
        """Measure, on a few cells, how deep the graph must be. False if too deep to pay."""
        if k <= self._k:
            return True
        n_rows = self.index.n_rows
        depth = min(n_rows, _deepest(k))
        if n_rows > 2 * k + 64:
            regular = np.flatnonzero(views.regular[splits.cell_splits])
            cells = splits.take(regular[np.linspace(0, len(regular) - 1, _PILOT_CELLS).astype(int)])
            lists, slots = self.shortlists(cells.rows, depth), np.arange(_PILOT_CELLS)
            queries = self.queries(views, cells)
            _, needed = self.index.settle(self.space(views), queries, lists, slots, k)
            needed = np.sort(needed[needed > 0])
            # Under leave-one-out there is no cheaper way to fall back on.
            if len(needed) < 0.75 * _PILOT_CELLS and not views.leaves_one_out.any():
                return False
            usual = needed[int(0.95 * len(needed))] if len(needed) else k
            depth = min(depth, max(k, usual) + max(usual - k, 0) // 3 + 4)
        self._k, self.depth, self._kept = k, depth, None
        return True

    def keep_shortlists(self, room: int) -> None:
        """From now on remember each row's shortlist, if they all fit in `room` bytes."""
        shape = len(self._listed), self.depth
        if self._kept is None and shape[0] * shape[1] * _ENTRY_BYTES <= room:
            self._kept = Shortlists(np.empty(shape, np.int32), np.empty(shape))
            self._listed[:] = False

    def shortlists(self, rows: Ints, depth: int) -> Shortlists:
        """Threads may ask at once, for different rows."""
        kept = self._kept if depth == self.depth else None
        new = rows if kept is None else rows[~self._listed[rows]]
        if len(new):
            parts = [
                self.index.shortlist(self.prepared, new[block], depth)
                for block in self.index.blocks(len(new), depth)
            ]
            found = Shortlists._make(map(np.vstack, zip(*parts, strict=True)))
            if kept is None:
                return found
            kept.rows[new], kept.floors[new] = found
            self._listed[new] = True
        assert kept is not None
        return Shortlists._make(field.take(rows, axis=0) for field in kept)

    def space(self, views: SplitSpaces) -> Space:
        space = self.index.space._replace(pools=views.pools)
        if self.table is None or views.scalings is None:
            return space
        fills, stretches, _ = views.scalings
        return space._replace(points=self.table.points, stretches=stretches, fills=fills)

    def queries(self, views: SplitSpaces, cells: Cells) -> Queries:
        rows, splits = cells.rows.astype(np.int64), cells.splits.astype(np.int64)
        pool, hidden = views.pool[splits], np.where(views.leaves_one_out[splits], rows, -1)
        if self.table is None or views.scalings is None or self._scaling is None:
            points, ones = self.index.coordinates(self.prepared), np.ones(len(rows))
            return Queries(points, rows, pool, np.zeros_like(pool), hidden, ones, ones - 1)

        distinct, local = cells.distinct_splits
        (fill, stretch, _), (fills, stretches, _) = self._scaling, views.scalings.take(distinct)
        shrink = np.where(stretches > 0, stretches / stretch, np.inf).min(axis=1) * (1 - 1e-12)
        moves = (fills - fill) * stretch * self.table.has_gaps
        slack = 2 * np.linalg.norm(moves, min(self.index.space.power, 2), axis=1)[local]
        slack += self._placing_error[rows]
        if not stretches.all():
            # A category that the split never saw is in the graph, but not in the split's space.
            slack += np.where(stretches[local] == 0, self.table.points[rows] * stretch, 0).sum(1)
        return Queries(self.table.points, rows, pool, splits, hidden, shrink[local], slack)
