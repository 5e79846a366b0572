"""Claims k-NN candidates, walks the shared graph, and leaves the rest to a search per split."""

import time
from collections import defaultdict
from collections.abc import Hashable
from functools import cache
from math import prod
from typing import Self

import numpy as np

from kinfold._compiled import is_small
from kinfold.engine._job import Demands, ScoringJob
from kinfold.engine._route import Candidate, Claim, Group, Refusal, Route
from kinfold.engine.routes.columnwise import read_columnwise
from kinfold.engine.routes.knn._backlog import Backlog
from kinfold.engine.routes.knn._candidates import (
    OURS,
    RULE_PARAMETERS,
    THEIRS,
    Neighbourhood,
    read_neighbourhood,
    read_rule,
)
from kinfold.engine.routes.knn._graph import GraphPoints, SharedGraph, bare_points
from kinfold.engine.routes.knn._masks import SplitSpaces, split_spaces
from kinfold.engine.routes.knn._per_split import search_splits
from kinfold.engine.routes.knn._walk import Walk, walk_graph
from kinfold.neighbors import find_crowds
from kinfold.runtime import Progress, budget
from kinfold.scoring import Predictors, Problem, SplitBatch

SHARED_GRAPH, SEARCH_PER_SPLIT = "shared graph", "search per split"
_UNPROVED = (
    "{fell_back} of the graph's {tried} neighbour lists could not be proved, and were searched "
    "for in their own split"
)


class KnnRoute(Route):
    """Keeps its graphs, so that later rounds and the outer level of nesting reuse them."""

    varies = RULE_PARAMETERS
    is_missed = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._neighbourhood = cache(lambda template: read_neighbourhood(template, problem))
        self._points: dict[Hashable, GraphPoints | Refusal] = {}
        self._graphs: dict[Hashable, SharedGraph] = {}
        self._plain_work = 0.0  # of all its jobs so far

    def models(self) -> tuple[type, ...]:
        return OURS + THEIRS

    def rows_needed(self, candidate: Candidate) -> int:
        rule = read_rule(candidate)
        return 1 if isinstance(rule, Refusal) else rule.k

    def share_work_on_features(self, other: Self) -> None:
        self._points, self._graphs = other._points, other._graphs
        self._plain_work = np.inf  # many such runs follow, so the kernels are worth compiling

    def claim(self, candidate: Candidate, demands: Demands) -> Claim | Refusal:
        hood, rule = self._neighbourhood(candidate.template), read_rule(candidate)
        if isinstance(hood, Refusal):
            return hood
        if isinstance(rule, Refusal):
            return rule
        points = self._graph_points(hood, demands)
        if isinstance(points, Refusal):
            route, reason = SEARCH_PER_SPLIT, points.reason
        elif hood.preprocessing:
            route = SHARED_GRAPH
            reason = "k-NN behind preprocessing that only fills and rescales each column"
        else:
            route, reason = SHARED_GRAPH, "k-NN with no preprocessing"
        return Claim(route, reason, (hood.key, callable(rule.weights)), hood, rule)

    def run(self, groups: list[Group], job: ScoringJob, progress: Progress) -> None:
        # Once the kernels have been needed, a later small job loses nothing by using them.
        self._plain_work += sum(self._plain_work_of(group, job) for group in groups)
        for alike in _sharing_preprocessing(groups):
            # Crowds are merged for one set of training rows, so each fold needs its own graph.
            crowded = job.splits.leaves_one_out.all() and self._is_crowded(alike, job.demands)
            predictors = [_predictors(group) for group in alike]
            for batch in job.collector.batches(predictors, fold_by_fold=crowded):
                fraction = batch.fraction * len(alike) / len(groups)
                merging = crowded and batch.scores[0].side == "test"
                self._run_batch(alike, batch, job, merging, progress.part(fraction))

    @property
    def _small(self) -> bool:
        return is_small(self.problem.n_rows, self._plain_work)

    def _plain_work_of(self, group: Group, job: ScoringJob) -> float:
        """Roughly the values that NumPy would go over: to list, to measure, and to sum."""
        hood, rules, splits, n_rows = group.common, group.settings, job.splits, self.problem.n_rows
        points = self._graph_points(hood, job.demands)
        sizes = splits.test_sizes + splits.train_sizes * job.demands.scoring.train
        n_cells = float(sizes @ job.collector.table.wanted[group.members].any(axis=0))
        if isinstance(points, Refusal):
            n_features = prod(getattr(self.problem.X, "shape", (n_rows, n_rows))[1:])
            n_listed, fitting = n_cells, 0
        else:
            n_features, n_listed = points.points.shape[1], n_rows
            fitting = points.table.plain_work(splits) if points.table else 0
        n_weightings = len({(rule.kind, rule.setting) for rule in rules})
        depth = min(max(rule.k for rule in rules) + 16, n_rows)
        n_sums = self.problem.prediction_width(hood.classifier) + 1
        per_cell = depth * (n_features + 8 + n_weightings * n_sums) + 2 * len(rules) * n_sums
        return n_listed * n_rows * (n_features / 4 + 2) + n_cells * per_cell + fitting

    def _run_batch(
        self,
        groups: list[Group],
        batch: SplitBatch,
        job: ScoringJob,
        merging: bool,
        progress: Progress,
    ) -> None:
        backlogs = [
            Backlog(*pair, job, self._small) for pair in zip(groups, batch.scores, strict=True)
        ]
        per_cell = progress.part(1 / max(1, sum(backlog.n_pending for backlog in backlogs)))
        spaces: dict[Hashable, SplitSpaces] = {}
        for group, backlog in zip(groups, backlogs, strict=True):
            started = time.perf_counter()
            walk = self._plan_walk(backlog, spaces, job, merging)
            batch.fit_seconds += time.perf_counter() - started
            if isinstance(walk, Refusal):
                job.note(SEARCH_PER_SPLIT, walk.reason, group.members)
                continue
            job.note(group.route, group.reason, group.members)
            n_asked = backlog.n_pending
            walk_graph(walk, backlog, job.executor, per_cell)
            job.log.count(_UNPROVED, fell_back=backlog.n_pending, tried=n_asked)
        batch.fit_seconds += search_splits(backlogs, job.executor, per_cell)

    def _plan_walk(
        self,
        backlog: Backlog,
        known_spaces: dict[Hashable, SplitSpaces],
        job: ScoringJob,
        merging: bool,
    ) -> Walk | Refusal:
        """The walk of a graph that is deep enough for these splits, if one would pay."""
        hood, splits, k = backlog.neighbourhood, backlog.scores.splits, backlog.k
        points = self._graph_points(hood, job.demands)
        if isinstance(points, Refusal):
            return points
        if not k:
            return Refusal("no k is usable")
        if backlog.predictor.calls_weights and splits.test_sizes.max() > 1:
            return Refusal("a weights function must see all of a split's distances at once")
        if hood.points_key not in known_spaces:
            known_spaces[hood.points_key] = split_spaces(
                splits, points.table, hood.row_weights, job.executor.threads, self._small
            )
        spaces = known_spaces[hood.points_key]
        if not spaces.regular.any():
            return Refusal("every split repeats training rows or has a degenerate column")

        merged = rows = None
        if merging:
            voters, train = backlog.predictor.voters, splits.folds[0].train
            merged, rows = voters.merged(points.points, hood.index.metric, k, train)
        graph = None if merging else self._graphs.pop(hood.graph_key, None)
        if graph is None or graph.index.small != self._small:
            scaling, threads = spaces.least_scaling(), job.executor.threads
            graph = SharedGraph(points, hood.index, scaling, k, rows, self._small, threads)
        if not graph.deepen_for(spaces, splits, k):
            return Refusal(
                "most rows' neighbours lie too deep in a shared graph, as with large groups, "
                "small training sets or very many ties"
            )
        job.executor.broadcast(points)
        if not merging:
            taken = sum(other.kept_bytes for other in self._graphs.values())
            graph.keep_shortlists(budget.allowance(budget.SHORTLISTS) - taken)
            self._graphs[hood.graph_key] = graph
            job.executor.broadcast(graph)
        return Walk(
            graph=graph,
            depth=graph.depth,
            k=k,
            spaces=spaces,
            predictor=backlog.predictor,
            reducer=backlog.scores.reducer,
            merged=merged,
        )

    def _graph_points(self, hood: Neighbourhood, demands: Demands) -> GraphPoints | Refusal:
        metric = hood.index.metric
        if demands.forced_route == SEARCH_PER_SPLIT:
            return Refusal("that route was asked for")
        key = hood.points_key if hood.preprocessing else hood.graph_key
        if hood.preprocessing and not metric.is_minkowski:
            return Refusal("preprocessing changes this metric's distances by no known bound")
        if key not in self._points and hood.preprocessing:
            table = read_columnwise(self.problem, hood.preprocessing)
            self._points[key] = table if isinstance(table, Refusal) else GraphPoints(table)
        elif key not in self._points:
            self._points[key] = bare_points(self.problem, metric)
        points = self._points[key]
        if isinstance(points, Refusal):
            return points
        if hood.sparse_error and points.is_sparse:
            return Refusal("the estimator takes no sparse input with this metric")
        return points

    def _is_crowded(self, groups: list[Group], demands: Demands) -> bool:
        hood = groups[0].common
        points = self._graph_points(hood, demands)
        if isinstance(points, Refusal):
            return False
        k = min(max(rule.k for rule in group.settings) for group in groups)
        return find_crowds(points.points, hood.index.metric, k) is not None


def _sharing_preprocessing(groups: list[Group]) -> list[list[Group]]:
    """Groups whose preprocessing is the same, or differs only in a step's size."""
    alike = defaultdict(list)
    for group in groups:
        hood = group.common
        unsized = tuple(step.unsized_key for step in hood.preprocessing), hood.pairwise
        alike[unsized].append(group)
    return list(alike.values())


def _predictors(group: Group) -> Predictors:
    hood = group.common
    methods = ("predict", "predict_proba") if hood.classifier else ("predict",)
    return Predictors(group.members, hood.classifier, methods, hood.pairwise)
