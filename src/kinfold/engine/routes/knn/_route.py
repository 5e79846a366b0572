"""The two k-NN routes: the shared graph, and a search per split for what it cannot prove."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from kinfold._types import Floats
from kinfold.engine._explanation import SEARCH_PER_SPLIT, SHARED_GRAPH, RouteLog
from kinfold.engine._job import Job
from kinfold.engine.routes.knn._graph import SharedGraph
from kinfold.engine.routes.knn._groups import Family
from kinfold.engine.routes.knn._per_split import preprocess, search_splits
from kinfold.engine.routes.knn._points import Source
from kinfold.engine.routes.knn._recognise import NotColumnwise
from kinfold.engine.routes.knn._spaces import SplitSpaces, view
from kinfold.engine.routes.knn._sweep import Sweep, finish_pooled
from kinfold.engine.routes.knn._tallier import Reading
from kinfold.engine.routes.knn._walk import Walk, walk_rows
from kinfold.neighbors import find_crowds
from kinfold.runtime import Progress, budget
from kinfold.scoring import Fold, Problem, Side, in_batches

_CELL_BYTES = 44  # its row, its split, its place in a block, its target and weight


class NeighbourRoutes:
    """Keeps its graphs, so that later rounds and the outer level of nesting reuse them."""

    def __init__(self, problem: Problem, log: RouteLog) -> None:
        self._problem, self._log = problem, log
        self._sources: dict[Hashable, Source | str] = {}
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
        cell_bytes = _CELL_BYTES + len(families) + 8 * stored
        # Crowds are merged for one set of training rows, so each such fold needs its own graph.
        alone = side == "test" and job.splits.leaves_one_out.all() and self._crowded(families)
        room = 0 if alone else budget.allowance(budget.BATCH)
        first, pooled = 0, [dict[str, Floats]() for _ in families]
        for batch in in_batches(folds, self._problem.n_rows, cell_bytes, room):
            started = time.perf_counter()
            sweeps = [
                Sweep(job, family, reading, batch, first, sums)
                for family, reading, sums in zip(families, readings, pooled, strict=True)
            ]
            fitting = self._run_batch(
                job, sweeps, alone, progress.part(len(batch) / len(job.splits))
            )
            for sweep in sweeps:
                sweep.finish()
            # Shared work has no owner, so its time is spread evenly.
            members = [member for family in families for member in family.members]
            place, count = (members, slice(first, first + len(batch))), len(members) * len(batch)
            if side == "test":
                job.table.fit_time[place] = fitting / count
                job.table.score_time[place] = (time.perf_counter() - started - fitting) / count
            first += len(batch)
        for family, reading, sums in zip(families, readings, pooled, strict=True):
            finish_pooled(job, family, reading, sums)

    def _run_batch(self, job: Job, sweeps: list[Sweep], merging: bool, progress: Progress) -> float:
        """Feed every cell to its sweep. Return the seconds spent on preprocessing and indexing."""
        fitting, views, splits = 0.0, None, sweeps[0].splits
        per_cell = progress.part(1 / max(1, sum(int(sweep.pending.sum()) for sweep in sweeps)))
        for sweep in sweeps:
            started, family = time.perf_counter(), sweep.family
            source = self._source(family)
            walk: Walk | str = source if isinstance(source, str) else "no k is usable"
            if not isinstance(source, str) and sweep.k:
                views = views or view(splits, source.table, family.row_weights, job.workers.threads)
                walk = self._plan_walk(sweep, source, views, merging)
            candidates = [job.candidates[member] for member in family.members]
            if isinstance(walk, str):
                self._log.note(SEARCH_PER_SPLIT, walk, candidates)
                continue
            self._log.note(SHARED_GRAPH, _why_shared(family), candidates)
            fitting += time.perf_counter() - started
            job.workers.share(source, *(() if merging else [walk.graph]))
            asked = int(sweep.pending.sum())
            walk_rows(job.workers, sweep, walk, per_cell)
            self._log.count(asked, int(sweep.pending.sum()))
        return fitting + search_splits(job.workers, sweeps, per_cell)

    def _crowded(self, families: list[Family]) -> bool:
        source = self._source(families[0])
        k = min(max(rule.k for rule in family.rules) for family in families)
        if isinstance(source, str) or families[0].search.metric.name == "precomputed":
            return False
        return find_crowds(source.points, k) is not None

    def _source(self, family: Family) -> Source | str:
        """The points that a graph can be built on, or the reason that there are none."""
        metric, steps = family.search.metric, family.preprocessing
        if steps and not metric.is_minkowski:
            return "preprocessing changes this metric's distances by no known bound"
        if any(step.fit_params for step in steps):
            return "the preprocessing takes fit parameters"
        key = family.source_key if steps else (family.source_key, family.search_key)
        if key not in self._sources:
            try:
                source = Source(self._problem, steps, metric)
                if steps:  # only scikit-learn knows which settings it refuses
                    rows = np.arange(self._problem.n_rows)
                    preprocess(steps, self._problem, Fold(rows, rows[:0]), pairwise=False)
                self._sources[key] = source
            except NotColumnwise as reason:
                self._sources[key] = str(reason)
            except (ValueError, TypeError, KeyError, IndexError):
                self._sources[key] = "the whole table cannot be used, and each split says why"
        return self._sources[key]

    def _plan_walk(
        self, sweep: Sweep, source: Source, views: SplitSpaces, merging: bool
    ) -> Walk | str:
        if not views.regular.any():
            return "every split repeats training rows or has a degenerate column"
        family, k, merged, rows = sweep.family, sweep.k, None, None
        key = family.source_key, family.search_key
        if merging:
            merged, rows = sweep.tallier.voters.merged(
                source.points, k, sweep.splits.folds[0].train
            )
        graph = None if merging else self._graphs.pop(key, None)
        graph = graph or SharedGraph(source, family.search, views.least_scaling(), k, rows)
        if not graph.fit_depth(views, sweep.splits, k):
            return (
                "most rows' neighbours lie too deep in a shared graph, as with large groups, "
                "small training sets or very many ties"
            )
        if not merging:
            taken = sum(other.kept_bytes for other in self._graphs.values())
            graph.keep_shortlists(budget.allowance(budget.SHORTLISTS) - taken)
            self._graphs[key] = graph
        return Walk(graph, graph.depth, k, views, sweep.tallier, merged)


def _why_shared(family: Family) -> str:
    if family.preprocessing:
        return "k-NN behind preprocessing that only fills and rescales each column"
    return "k-NN with no preprocessing"
