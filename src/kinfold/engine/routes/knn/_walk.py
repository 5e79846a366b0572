"""The main loop, on one block of rows in all the splits that test them.

A block needs only its own rows' lists, so blocks can run on any thread or worker.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

import numpy as np

from kinfold._threads import blocks
from kinfold._types import Bools, Ints
from kinfold.engine.routes.knn._backlog import Backlog
from kinfold.engine.routes.knn._bound import rounding_could_decide
from kinfold.engine.routes.knn._graph import SharedGraph
from kinfold.engine.routes.knn._masks import SplitSpaces
from kinfold.engine.routes.knn._predict import KnnPredictor
from kinfold.estimators import Voters
from kinfold.neighbors import DEEPENING, MAX_ENTRIES, Neighbours, Piece, runs
from kinfold.runtime import CheckpointCodec, Executor, Progress, Work
from kinfold.scoring import Cells, PartialScores, Predictions, ScoreReducer, Splits

_FEWEST_BLOCKS = 16
_BLOCK_CELLS = 2048, 32768


@dataclass(frozen=True)
class Walk:
    graph: SharedGraph
    depth: int  # the graph's, which a worker's copy of it does not know
    k: int
    spaces: SplitSpaces
    predictor: KnnPredictor
    reducer: ScoreReducer
    merged: Voters | None  # for leave-one-out on a table with crowds

    def __call__(self, cells: Cells) -> PartialScores:
        """Find neighbours, predict, score. Cells with no proof are left out, for the fallback."""
        pieces = (self._predict(cells, *piece) for piece in self._proved_neighbours(cells))
        return self.reducer.reduce(cells, (piece for piece in pieces if piece is not None))

    def _proved_neighbours(self, cells: Cells) -> Iterator[Piece]:
        graph, index, depth = self.graph, self.graph.index, self.depth
        space, queries = graph.space(self.spaces), graph.queries(self.spaces, cells)
        if self.merged is not None:
            queries = queries._replace(hidden=self.merged.to_hide(cells.rows))
        rows, row_of_cell = runs(cells.rows)
        at_once = MAX_ENTRIES // max(2 * depth, self.reducer.plan.values_per_cell)
        unproved = np.zeros(len(row_of_cell), bool)
        for block in blocks(len(rows), MAX_ENTRIES // depth):
            lists = graph.shortlists(rows[block], depth)
            start, stop = np.searchsorted(row_of_cell, [block.start, block.stop])
            for part in blocks(stop - start, at_once):
                some = slice(start + part.start, start + part.stop)
                # Each query carries its split's mask and bound.
                found, proof_depths = index.prove_neighbours(
                    space, queries.take(some), lists, row_of_cell[some] - block.start, self.k
                )
                unproved[some] = proof_depths == 0
                if proof_depths.any():
                    yield some.start + np.flatnonzero(proof_depths), found

        pending = np.flatnonzero(unproved)
        while len(pending):
            depth = min(depth * DEEPENING, index.n_rows)
            pending = self._worth_deepening(cells, pending, depth)
            if len(pending):
                pending = yield from index.attempt(
                    space, queries, graph.prepared, pending, self.k, depth
                )

    def _predict(
        self, cells: Cells, which: Ints, found: Neighbours
    ) -> tuple[Ints, Predictions] | None:
        table, spaces = self.graph.table, self.spaces
        if table is not None and spaces.scalings is not None:
            doubtful = rounding_could_decide(
                table, spaces.scalings, spaces.rounding, cells.take(which), found
            )
            if doubtful.all():
                return None
            if doubtful.any():
                which, found = which[~doubtful], found.take(~doubtful)
        if self.merged is not None:
            found = self.merged.without(cells.rows[which], found)
        voters = self.merged or self.predictor.voters
        return which, self.predictor.predict(found, voters, cells.splits[which])

    def _worth_deepening(self, cells: Cells, pending: Ints, depth: int) -> Ints:
        """Judging by this block, the cells whose split is cheaper to deepen than to search."""
        distinct, split_of_cell = cells.distinct_splits
        n_pending = np.bincount(split_of_cell[pending], minlength=len(distinct))
        entries = n_pending / np.bincount(split_of_cell) * self.spaces.test_sizes[distinct] * depth
        affordable = entries <= _search_cost(self.graph.index.n_rows)
        return pending[affordable[split_of_cell[pending]]]


def walk_graph(walk: Walk, backlog: Backlog, executor: Executor, per_cell: Progress) -> None:
    splits = backlog.scores.splits
    wanted = backlog.pending & walk.spaces.regular[splits.cell_splits]
    codec = CheckpointCodec(
        key=lambda cells: ("rows", backlog.signature, cells),
        pack=PartialScores.to_record,
        unpack=lambda _, record: walk.reducer.from_record(record),
    )
    work = Work(splits.take, walk, "threads", codec)
    for part in executor.map(work, _row_blocks(walk.graph, splits, wanted)):
        backlog.add(part)
        per_cell.advance(len(part.cells))


def _search_cost(n_rows: int) -> int:
    """Preprocessing and indexing a split, in shortlist entries that take as long."""
    return (1 << 16) + 4 * n_rows


def _row_blocks(graph: SharedGraph, splits: Splits, wanted: Bools) -> list[Ints]:
    """The wanted cells, row by row, in blocks that depend on neither threads nor workers."""
    # One sort of 64-bit keys: the row's place in the graph's order, and then the cell.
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
    cells_per_block = int(np.clip(len(keys) // _FEWEST_BLOCKS, *_BLOCK_CELLS))
    step = min(ceil(cells_per_block * n_rows / len(keys)), graph.index.longest_block)
    cells = keys.astype(np.int32)
    return [cells[a:b] for a, b in pairwise([*row_starts[:-1:step], len(cells)])]
