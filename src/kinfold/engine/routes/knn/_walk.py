"""The shared graph's unit of work: a block of rows, in all the splits that test them.

A block needs only its own rows' shortlists, so no graph has to be held whole, and blocks can run
on any thread or worker.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kinfold._threads import blocks
from kinfold._types import Bools, Ints
from kinfold.engine.routes.knn._graph import SharedGraph
from kinfold.engine.routes.knn._spaces import SplitSpaces
from kinfold.engine.routes.knn._sweep import Sweep
from kinfold.engine.routes.knn._tallier import Digest, Tallier
from kinfold.estimators import Voters
from kinfold.neighbors import DEEPENING, MAX_ENTRIES, Piece, Queries, runs
from kinfold.runtime import Executor, Keeping, Progress
from kinfold.scoring import Cells, Splits

_FEWEST_BLOCKS = 16
_BLOCK_CELLS = 2048, 32768


def _search_cost(n_rows: int) -> int:
    """Preprocessing and indexing a split, in shortlist entries that take as long."""
    return (1 << 16) + 4 * n_rows


def _row_blocks(graph: SharedGraph, splits: Splits, wanted: Bools) -> list[Ints]:
    """The wanted cells, row by row, in blocks that depend on neither threads nor workers."""
    places = np.empty(len(graph.order), np.int64)
    places[graph.order] = np.arange(len(places)) << 32
    keys = places[splits.cell_rows[wanted]]
    keys |= np.flatnonzero(wanted)
    keys.sort()
    row_starts = np.searchsorted(keys, np.arange(len(places) + 1) << 32)
    row_starts = row_starts[np.diff(row_starts, prepend=-1) > 0]
    n_rows = len(row_starts) - 1
    if not n_rows:
        return []
    cells_per_block = np.clip(len(keys) // _FEWEST_BLOCKS, *_BLOCK_CELLS)
    step = min(-(-cells_per_block * n_rows // len(keys)), graph.index.longest_block)
    cells = keys.astype(np.int32)
    return [cells[a:b] for a, b in pairwise([*row_starts[:-1:step], len(cells)])]


@dataclass(frozen=True)
class Walk:
    graph: SharedGraph
    depth: int
    k: int
    views: SplitSpaces
    tallier: Tallier
    merged: Voters | None  # for leave-one-out on a table with crowds

    def __call__(self, cells: Cells) -> Digest:
        """Digest those cells whose neighbours can be proved at a fair price."""
        return self.tallier.digest(cells, self._trusted(cells), self.merged or self.tallier.voters)

    def _trusted(self, cells: Cells) -> Iterator[Piece]:
        queries = self.graph.queries(self.views, cells)
        if self.merged is not None:
            queries = queries._replace(hidden=self.merged.to_hide(cells.rows))
        table, scalings = self.graph.table, self.views.scalings
        for which, found in self._proved(cells, queries):
            if table is not None and scalings is not None:
                doubtful = table.rounding_could_decide(
                    cells.rows[which], cells.splits[which], self.views, found
                )
                if doubtful.any():
                    which, found = which[~doubtful], found.take(~doubtful)
            if len(which):
                yield which, self.merged.without(cells.rows[which], found) if self.merged else found

    def _proved(self, cells: Cells, queries: Queries) -> Iterator[Piece]:
        graph, index, depth = self.graph, self.graph.index, self.depth
        space, (rows, slots) = graph.space(self.views), runs(cells.rows)
        at_once = min(MAX_ENTRIES // (2 * depth), MAX_ENTRIES // self.tallier.values_per_cell)
        unproved = np.zeros(len(slots), bool)
        for block in blocks(len(rows), MAX_ENTRIES // depth):
            lists = graph.shortlists(rows[block], depth)
            start, stop = np.searchsorted(slots, [block.start, block.stop])
            for part in blocks(stop - start, at_once):
                some = slice(start + part.start, start + part.stop)
                found, needed = index.settle(
                    space, queries.take(some), lists, slots[some] - block.start, self.k
                )
                unproved[some] = needed == 0
                if needed.any():
                    yield some.start + np.flatnonzero(needed), found

        pending = np.flatnonzero(unproved)
        while len(pending):
            depth = min(depth * DEEPENING, index.n_rows)
            pending = self._worth_deepening(cells, pending, depth)
            if len(pending):
                pending = yield from index.attempt(
                    space, queries, graph.prepared, pending, self.k, depth
                )

    def _worth_deepening(self, cells: Cells, pending: Ints, depth: int) -> Ints:
        """Judging by this block, the cells whose split is cheaper to deepen than to search."""
        distinct, local = cells.distinct_splits
        shares = np.bincount(local[pending], minlength=len(distinct)) / np.bincount(local)
        entries = shares * self.views.test_sizes[distinct] * depth
        limit = _search_cost(self.graph.index.n_rows)
        return pending[(entries <= limit)[local[pending]]]


def walk_rows(workers: Executor, sweep: Sweep, walk: Walk, per_cell: Progress) -> None:
    splits = sweep.splits
    blocks = _row_blocks(walk.graph, splits, sweep.pending & walk.views.regular[splits.cell_splits])
    keeping = Keeping(
        key=lambda cells: ("rows", sweep.signature, cells),
        pack=Digest._asdict,
        unpack=lambda record: Digest(**record),
    )
    for digest in workers.map(walk, blocks, splits.take, keeping, workers.threads):
        sweep.absorb(digest)
        per_cell.advance(len(digest.cells))
