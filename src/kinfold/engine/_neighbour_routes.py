"""The two k-NN routes: the shared graph, and a search per split for what it cannot prove."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from kinfold._progress import Progress
from kinfold._threads import map_in_order
from kinfold._types import Ints
from kinfold.engine._columns import NotColumnwise, read_columns
from kinfold.engine._explanation import SEARCH_PER_SPLIT, SHARED_GRAPH, RouteLog
from kinfold.engine._graph import SharedGraph
from kinfold.engine._job import Job
from kinfold.engine._planner import Family
from kinfold.engine._problem import Problem
from kinfold.engine._split_search import preprocess, search_split
from kinfold.engine._splits import Fold, in_batches
from kinfold.engine._sweep import Digest, Reading, Sweep
from kinfold.engine._table import Side
from kinfold.engine._views import ScaledTable, Views, view
from kinfold.estimators._base import check_points

_MAX_RANKS = 1 << 24  # folds × rows in one batch
_MAX_STORED = 1 << 25  # predictions held for metrics that need a whole split at once


class NeighbourRoutes:
    """Keeps its graphs, so that later rounds and the outer level of nesting reuse them."""

    def __init__(self, problem: Problem, threads: int, log: RouteLog) -> None:
        self._problem, self._threads, self._log = problem, threads, log
        self._sources: dict[Hashable, Any] = {}
        self._graphs: dict[Hashable, SharedGraph] = {}

    def run(self, job: Job, families: list[Family], progress: Progress) -> None:
        sharing_points = defaultdict(list)
        for family in families:
            sharing_points[family.source_key].append(family)
        sides: dict[Side, float] = {"test": 1.0}
        if job.criteria["train"]:
            sides["train"] = job.splits.train_sizes.sum() / job.splits.test_sizes.sum()
        for group in sharing_points.values():
            for side, work in sides.items():
                share = len(group) / len(families) * work / sum(sides.values())
                self._run_side(job, group, side, progress.part(share))

    def _run_side(self, job: Job, families: list[Family], side: Side, progress: Progress) -> None:
        folds: Iterable[Fold] = job.splits.folds
        if side == "train":
            folds = (Fold(split.train, split.train) for split in job.splits)
        readings = [Reading(job, family, side) for family in families]
        stored = sum(reading.values_per_cell for reading in readings if reading.stored)
        first = 0
        for batch in in_batches(
            folds, _MAX_RANKS // self._problem.n_rows, _MAX_STORED // (stored + 8)
        ):
            started = time.perf_counter()
            sweeps = [
                Sweep(job, f, r, batch, first) for f, r in zip(families, readings, strict=True)
            ]
            fitting = self._run_batch(job, sweeps, progress.part(len(batch) / len(job.splits)))
            for sweep in sweeps:
                sweep.finish()
            # Shared work has no owner, so its time is spread evenly.
            members = [member for family in families for member in family.members]
            place, count = (members, slice(first, first + len(batch))), len(members) * len(batch)
            if side == "test":
                job.table.fit_time[place] = fitting / count
                job.table.score_time[place] = (time.perf_counter() - started - fitting) / count
            first += len(batch)

    def _run_batch(self, job: Job, sweeps: list[Sweep], progress: Progress) -> float:
        """Feed every cell to its sweep. Return the seconds spent on fitting and searching."""
        fitting, views = 0.0, None
        for sweep in sweeps:
            started, family = time.perf_counter(), sweep.family
            share, source = progress.part(1 / len(sweeps)), self._source(family)
            graph: SharedGraph | str = source if isinstance(source, str) else "no k is usable"
            if not isinstance(source, str) and sweep.k:
                table = source if isinstance(source, ScaledTable) else None
                views = views or view(sweep.splits, table, family.row_weights, self._threads)
                graph = self._graph(family, source, views, sweep.k)
            candidates = [job.candidates[member] for member in family.members]
            if isinstance(graph, str) or views is None:
                self._log.note(SEARCH_PER_SPLIT, str(graph), candidates)
                continue
            self._log.note(SHARED_GRAPH, _why_shared(family), candidates)
            cells = np.flatnonzero(sweep.pending & views.regular[sweep.splits.cell_splits])
            share = share.part(len(cells) / len(sweep.pending))
            # Listing a row costs about as much as walking its list ten times.
            listing = 1 / (1 + len(job.splits.cell_rows) / (10 * self._problem.n_rows))
            graph.list_rows(sweep.splits.cell_rows[cells], self._threads, share.part(listing))
            fitting += time.perf_counter() - started
            self._walk(graph, views, sweep, cells, share.part(1 - listing))
            self._log.count(len(sweep.pending), int(sweep.pending.sum()))

        splits = sweeps[0].splits
        pending = np.logical_or.reduce([sweep.pending for sweep in sweeps])
        for split in np.unique(splits.cell_splits[pending]):
            left = sum(np.count_nonzero(sweep.pending[splits.cells(split)]) for sweep in sweeps)
            fitting += search_split(
                self._problem,
                self._threads,
                sweeps,
                split,
                progress.part(left / len(sweeps) / len(pending)),
            )
        return fitting

    def _source(self, family: Family) -> Any:
        """The points that a graph can be built on, or the reason that there are none."""
        metric, steps = family.search.metric, family.preprocessing
        if steps and not metric.is_minkowski:
            return "preprocessing changes this metric's distances by no known bound"
        if any(step.fit_params for step in steps):
            return "the preprocessing takes fit parameters"
        key = family.source_key if steps else (family.source_key, family.search_key)
        if key not in self._sources:
            try:
                self._sources[key] = self._read_source(family)
            except NotColumnwise as reason:
                self._sources[key] = str(reason)
            except (ValueError, TypeError, KeyError, IndexError):
                self._sources[key] = "the whole table cannot be used, and each split says why"
        return self._sources[key]

    def _read_source(self, family: Family) -> Any:
        X, metric = self._problem.X, family.search.metric
        if not family.preprocessing:
            if metric.name == "precomputed" and sparse.issparse(X):
                raise NotColumnwise("a sparse matrix of distances lists too few rows for a graph")
            return check_points(X, metric, fitting=True)
        table = ScaledTable(read_columns([step.estimator for step in family.preprocessing], X))
        # Only scikit-learn knows which settings it refuses. This fit is thrown away.
        rows = np.arange(self._problem.n_rows)
        preprocess(family.preprocessing, self._problem, Fold(rows, rows[:0]), pairwise=False)
        return table

    def _graph(self, family: Family, source: Any, views: Views, k: int) -> SharedGraph | str:
        if not views.regular.any():
            return "every split repeats training rows or has a degenerate column"
        key = family.source_key, family.search_key
        if key not in self._graphs:
            self._graphs[key] = SharedGraph(source, family.search, views, k)
        if not self._graphs[key].fit_depth(views, k):
            del self._graphs[key]
            return (
                "most rows' neighbours lie too deep in a shared graph, as with large groups, "
                "small training sets or very many ties"
            )
        return self._graphs[key]

    def _walk(
        self, graph: SharedGraph, views: Views, sweep: Sweep, cells: Ints, progress: Progress
    ) -> None:
        def work(block: slice) -> list[Digest]:
            pieces = graph.neighbours(views, cells[block], sweep.k)
            return [sweep.digest(some, sweep.predict(some, found)) for some, found in pieces]

        blocks = graph.blocks(len(cells), sweep.reading.values_per_cell)
        for digests in map_in_order(work, blocks, self._threads):
            for digest in digests:
                sweep.absorb(digest)
                progress.advance(len(digest.cells) / len(cells))


def _why_shared(family: Family) -> str:
    if family.preprocessing:
        return "k-NN behind preprocessing that only fills and rescales each column"
    return "k-NN with no preprocessing"
