"""The shared graph: one shortlist per row, from which every split's neighbours are proved.

The graph is measured with each column at the smallest stretch that any split gives it. A split
whose stretches are at least ρ times those, and whose fills move a row by at most e, has

    split distance ≥ ρ · (graph distance − 2e),

so a walk along a row's shortlist can stop, with proof, soon after the k-th training row.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinfold._progress import Progress
from kinfold._threads import blocks, map_in_order
from kinfold._types import Bools, Data, Ints
from kinfold.engine._views import ScaledTable, Views
from kinfold.neighbors._index import DEEPENING, MAX_ENTRIES, NeighbourIndex, Piece
from kinfold.neighbors._metric import Metric
from kinfold.neighbors._settle import TIE_TOLERANCE, Neighbours, Queries, Space
from kinfold.neighbors._shortlists import Shortlists

_MAX_GRAPH_ENTRIES = 1 << 27  # 1.5 GB
_PILOT_CELLS = 64
# Deepening a block's cells beyond this many entries costs more than searching their split.
_WORTH_DEEPENING = 1 << 16


class Search(NamedTuple):
    """An estimator's settings for finding neighbours."""

    metric: Metric
    algorithm: str
    leaf_size: int


class SharedGraph:
    def __init__(self, source: ScaledTable | Data, search: Search, views: Views, k: int) -> None:
        """`views`, which must hold a regular split, only tune the graph; it can serve any."""
        self._table = source if isinstance(source, ScaledTable) else None
        points: Data = source
        if self._table is not None:
            assert views.scalings is not None
            fills, stretches, centres = views.scalings.take(views.regular)
            least = np.where(stretches > 0, stretches, np.inf).min(axis=0)
            self._stretch = np.where(least < np.inf, least, 1.0)
            self._fill = fills[0]
            filled = np.where(np.isnan(self._table.points), self._fill, self._table.points)
            points = (filled - centres[0]) * self._stretch
            self._placing_error = 1e-15 * np.abs(points).sum(axis=1)
        self._index = NeighbourIndex(points, *search, k=2 * k, n_queries=points.shape[0])
        self._prepared = self._index.prepare(points)
        self._k = 0
        self._lists = Shortlists(np.empty((0, 0), np.int32), np.empty((0, 0)))
        self._listed = np.zeros(0, bool)

    @property
    def depth(self) -> int:
        return self._lists.rows.shape[1]

    def fit_depth(self, views: Views, k: int) -> bool:
        """Measure, on a few cells, how deep the graph must be. False if too deep to pay."""
        if k <= self._k:
            return True
        n_rows = self._index.n_rows
        depth = min(n_rows, 4 * k + 256, max(k + 1, _MAX_GRAPH_ENTRIES // n_rows))
        if n_rows > 2 * k + 64:
            cells = np.flatnonzero(views.regular[views.splits.cell_splits])
            cells = cells[np.linspace(0, len(cells) - 1, _PILOT_CELLS).astype(int)]
            rows = views.splits.cell_rows[cells]
            parts = [
                self._index.shortlist(self._prepared[rows[block]], depth)
                for block in self._index.blocks(len(rows), depth)
            ]
            lists = Shortlists(*map(np.vstack, zip(*parts, strict=True)))
            queries, slots = self._queries(views, cells), np.arange(len(cells))
            _, needed = self._index.settle(self._space(views), queries, lists, slots, k)
            needed = np.sort(needed[needed > 0])
            # Under leave-one-out there is no cheaper way to fall back on.
            if len(needed) < 0.75 * len(cells) and not views.splits.leaves_one_out.any():
                return False
            usual = needed[int(0.95 * len(needed))] if len(needed) else k
            depth = min(depth, max(k, usual) + max(usual - k, 0) // 3 + 4)
        self._k = k
        self._lists = Shortlists(np.empty((n_rows, depth), np.int32), np.empty((n_rows, depth)))
        self._listed = np.zeros(n_rows, bool)
        return True

    def list_rows(self, rows: Ints, threads: int, progress: Progress) -> None:
        """Search for those of `rows` that have no shortlist yet."""
        wanted = np.zeros_like(self._listed)
        wanted[rows] = True
        new = np.flatnonzero(wanted & ~self._listed)

        def search(block: slice) -> int:
            found = self._index.shortlist(self._prepared[new[block]], self.depth)
            self._lists.rows[new[block]], self._lists.floors[new[block]] = found
            return len(found.rows)

        for done in map_in_order(search, self._index.blocks(len(new), self.depth), threads):
            progress.advance(done / len(new))
        if not len(new):
            progress.advance()
        self._listed[new] = True

    def blocks(self, n_cells: int, values_per_cell: int) -> list[slice]:
        size = min(2048, MAX_ENTRIES // (2 * self.depth), 2 * MAX_ENTRIES // values_per_cell)
        return blocks(n_cells, size)

    def neighbours(self, views: Views, cells: Ints, k: int) -> Iterator[Piece]:
        """The neighbours of those cells that can be proved at a fair price, by cell number."""
        splits, rows = views.splits.cell_splits[cells], views.splits.cell_rows[cells]
        space, queries = self._space(views), self._queries(views, cells)

        def pieces() -> Iterator[Piece]:
            found, needed = self._index.settle(space, queries, self._lists, rows.astype(int), k)
            yield np.flatnonzero(needed), found
            pending, depth = np.flatnonzero(needed == 0), self.depth
            while len(pending):
                depth = min(depth * DEEPENING, self._index.n_rows)
                _, split, crowd = np.unique(
                    splits[pending], return_inverse=True, return_counts=True
                )
                pending = pending[crowd[split] <= max(1, _WORTH_DEEPENING // depth)]
                if len(pending):
                    pending = yield from self._index.attempt(
                        space, queries, self._prepared, pending, rows[pending], k, depth
                    )

        for which, found in pieces():
            doubtful = self._rounding_could_decide(views, rows[which], splits[which], found)
            if doubtful.any():
                which, found = which[~doubtful], found.take(~doubtful)
            if len(which):
                yield cells[which], found

    def _space(self, views: Views) -> Space:
        space = self._index.space._replace(ranks=views.ranks)
        if self._table is None or views.scalings is None:
            return space
        fills, stretches, _ = views.scalings
        return space._replace(points=self._table.points, stretches=stretches, fills=fills)

    def _queries(self, views: Views, cells: Ints) -> Queries:
        rows = views.splits.cell_rows[cells].astype(np.int64)
        splits = views.splits.cell_splits[cells]
        pool = views.splits.fold_of_split[splits]
        hidden = np.where(views.splits.leaves_one_out[splits], rows, -1)
        if self._table is None or views.scalings is None:
            points, ones = self._index.coordinates(self._prepared, rows), np.ones(len(cells))
            return Queries(points, pool, np.zeros_like(pool), hidden, ones, np.zeros(len(cells)))

        span, local = slice(splits[0], splits[-1] + 1), splits - splits[0]
        fills, stretches, _ = views.scalings.take(span)
        power, points = self._index.space.power, self._table.points.take(rows, axis=0)
        shrink = np.where(stretches > 0, stretches / self._stretch, np.inf).min(axis=1)
        moves = (fills - self._fill) * self._stretch * self._table.has_gaps
        slack = 2 * np.linalg.norm(moves, min(power, 2), axis=1)[local]
        slack += self._placing_error[rows]
        if not stretches.all():
            # A category that the split never saw is in the graph, but not in the split's space.
            slack += np.where(stretches[local] == 0, points * self._stretch, 0).sum(axis=1)
        return Queries(points, pool, splits, hidden, shrink[local] * (1 - 1e-12), slack)

    def _rounding_could_decide(
        self, views: Views, rows: Ints, splits: Ints, found: Neighbours
    ) -> Bools:
        """Cells whose neighbours are so close that a scaler's rounding exceeds the tie tolerance.

        The refitted model will see that rounding, so these cells get the real preprocessing.
        """
        doubtful = np.zeros(len(rows), bool)
        if self._table is None or views.scalings is None or not len(rows):
            return doubtful
        worst = self._table.worst_rounding(views.scalings.take(slice(splits[0], splits[-1] + 1)))
        close = np.flatnonzero(found.distances[:, 0] * TIE_TOLERANCE < worst[splits - splits[0]])
        if len(close):
            points, counts = self._table.points[rows[close]], found.counts[close]
            noise = self._table.rounding(points, views.scalings.take(splits[close]))[:, None]
            distances = found.distances[close, : counts.max()]
            apart = (np.arange(counts.max()) < counts[:, None]) & (distances > 0)
            n_tiny = (apart & (distances < noise / TIE_TOLERANCE)).sum(axis=1)
            may_merge = (apart & (distances < 8 * noise)).any(axis=1)
            # One tiny distance has nothing to tie with, unless the list ends there.
            doubtful[close] = may_merge | (n_tiny >= np.clip(apart.sum(axis=1), 1, 2))
        return doubtful
