"""Step 1: one list of nearest rows for each row of the table, from which all splits draw."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from kinfold._types import Bools, Data, Ints
from kinfold.engine._route import Refusal
from kinfold.engine.routes.columnwise import ColumnwiseTable, Scalings
from kinfold.engine.routes.knn._bound import bound, place, placing_error
from kinfold.engine.routes.knn._masks import SplitSpaces
from kinfold.estimators import check_points
from kinfold.neighbors import Distance, IndexSettings, NeighbourIndex, Queries, Shortlists, Space
from kinfold.scoring import Cells, Problem, Splits

_PILOT_CELLS = 64
# A floor also holds for every later entry, so one in eight serves nearly as well as all.
_FLOOR_STEP = 8


def _deepest(k: int) -> int:
    return 4 * k + 256


class GraphPoints:
    """The rows that a graph is built on: as they are, or as columns that each split rescales."""

    def __init__(self, source: ColumnwiseTable | Problem, metric: Distance | None = None) -> None:
        self._arguments = source, metric
        self.table = source if isinstance(source, ColumnwiseTable) else None
        self.points: Data
        if isinstance(source, ColumnwiseTable):
            self.points, self.is_sparse = source.points, source.is_sparse
        else:
            assert metric is not None
            self.points = check_points(source.X, metric, fitting=True)
            self.is_sparse = sparse.issparse(self.points)

    def __reduce__(self) -> Any:
        """A worker has the problem already, and derives the rest."""
        return GraphPoints, self._arguments


def bare_points(problem: Problem, metric: Distance) -> GraphPoints | Refusal:
    if metric.name == "precomputed" and sparse.issparse(problem.X):
        return Refusal("a sparse matrix of distances lists too few rows for a graph")
    try:
        return GraphPoints(problem, metric)
    except (ValueError, TypeError):
        return Refusal("the whole table cannot be used, and each split says why")


class SharedGraph:
    """Lists the neighbours among `rows`, or all. Rescaled columns are measured under `scaling`.

    Its `depth` is 0 until `deepen_for` has seen some splits.
    """

    def __init__(
        self,
        source: GraphPoints,
        settings: IndexSettings,
        scaling: Scalings | None,
        k: int,
        rows: Ints | None,
        small: bool,
        threads: int = 1,
    ) -> None:
        self._arguments = source, settings, scaling, k, rows, small
        self.table, self._scaling, points = source.table, scaling, source.points
        if scaling is not None:
            points = place(points, scaling)
            self._placing_error = placing_error(points)
        self.index = NeighbourIndex(
            points,
            settings,
            k=2 * k,
            n_queries=points.shape[0],
            rows=rows,
            small=small,
            threads=threads,
        )
        self.prepared = self.index.prepare(points)
        self._k = self.depth = 0
        self._kept: KeptLists | None = None

    def __reduce__(self) -> Any:
        return SharedGraph, self._arguments

    @cached_property
    def order(self) -> Ints:
        """The rows, with near ones together."""
        return self.index.arrange(self.prepared)

    @property
    def kept_bytes(self) -> int:
        return 0 if self._kept is None else self._kept.nbytes

    def deepen_for(self, spaces: SplitSpaces, splits: Splits, k: int) -> bool:
        """Measure, on a few cells, how deep the graph must be. False if too deep to pay."""
        if k <= self._k:
            return True
        n_rows = self.index.n_rows
        depth = min(n_rows, _deepest(k))
        if n_rows > 2 * k + 64:
            regular = np.flatnonzero(spaces.regular[splits.cell_splits])
            cells = splits.take(regular[np.linspace(0, len(regular) - 1, _PILOT_CELLS).astype(int)])
            lists, slots = self.shortlists(cells.rows, depth), np.arange(_PILOT_CELLS)
            queries = self.queries(spaces, cells)
            _, needed = self.index.prove_neighbours(self.space(spaces), queries, lists, slots, k)
            needed = np.sort(needed[needed > 0])
            # Under leave-one-out there is no cheaper way to fall back on.
            if len(needed) < 0.75 * _PILOT_CELLS and not spaces.leaves_one_out.any():
                return False
            usual = needed[int(0.95 * len(needed))] if len(needed) else k
            depth = min(depth, max(k, usual) + max(usual - k, 0) // 3 + 4)
        self._k, self.depth, self._kept = k, depth, None
        return True

    def keep_shortlists(self, room: int) -> None:
        """From now on remember each row's shortlist, if they all fit in `room` bytes."""
        n_rows, n_features = self.index.space.points.shape
        if self._kept is None and n_rows * self.depth <= room:
            kept = KeptLists(n_rows, self.depth, floors_are_distances=not n_features)
            self._kept = kept if kept.nbytes <= room else None

    def shortlists(self, rows: Ints, depth: int) -> Shortlists:
        """Threads may ask at once, for different rows."""
        kept = self._kept if depth == self.depth else None
        new = rows if kept is None else rows[~kept.has[rows]]
        if len(new):
            parts = [
                self.index.shortlist(self.prepared, new[block], depth)
                for block in self.index.blocks(len(new), depth)
            ]
            found = Shortlists._make(map(np.vstack, zip(*parts, strict=True)))
            if kept is not None:
                kept.put(new, found)
            if len(new) == len(rows):
                return found
        assert kept is not None
        return kept.get(rows)

    def space(self, spaces: SplitSpaces) -> Space:
        space = self.index.space._replace(masks=spaces.masks)
        if self.table is None or spaces.scalings is None:
            return space
        fills, stretches, _ = spaces.scalings
        return space._replace(points=self.table.points, stretches=stretches, fills=fills)

    def queries(self, spaces: SplitSpaces, cells: Cells) -> Queries:
        """Each cell's row, with its split's mask, scaling and bound."""
        rows, splits = cells.rows.astype(np.int64), cells.splits.astype(np.int64)
        if self.table is None or spaces.scalings is None or self._scaling is None:
            points, scaling = self.index.coordinates(self.prepared), np.zeros_like(splits)
            shrink, slack = np.ones(len(rows)), np.zeros(len(rows))
        else:
            points, scaling, power = self.table.points, splits, self.index.space.power
            shrink, slack = bound(self.table, self._scaling, spaces.scalings, cells, power)
            slack += self._placing_error[rows]
        return Queries(
            points=points,
            source=rows,
            mask=spaces.mask[splits],
            scaling=scaling,
            hidden=np.where(spaces.leaves_one_out[splits], rows, -1),
            shrink=shrink,
            slack=slack,
        )


class KeptLists:
    """A graph's lists, packed tightly so that later passes need not search again."""

    def __init__(self, n_rows: int, depth: int, floors_are_distances: bool) -> None:
        """No memory is used until lists are put in."""
        self._step = 1 if floors_are_distances else _FLOOR_STEP
        # The last floor is always kept, since it decides whether a list proves anything.
        self._places = np.append(np.arange(0, depth - 1, self._step), depth - 1)
        self._rows = np.empty((n_rows, depth), np.min_scalar_type(n_rows))
        self._floors = np.empty((n_rows, len(self._places)))
        self.has: Bools = np.zeros(n_rows, bool)

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes + self._floors.nbytes

    def put(self, rows: Ints, lists: Shortlists) -> None:
        self._rows[rows], self._floors[rows] = lists.rows, lists.floors[:, self._places]
        self.has[rows] = True

    def get(self, rows: Ints) -> Shortlists:
        repeats = np.diff(self._places, append=self._rows.shape[1])
        floors = np.repeat(self._floors.take(rows, axis=0), repeats, axis=1)
        return Shortlists(self._rows.take(rows, axis=0).astype(np.int32), floors)
