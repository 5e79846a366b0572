"""Candidates × splits to scores: plan, let each route run its groups, and finish the table."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from kinfold._rows import refuse_vanishing_zeros, take_params, take_rows
from kinfold._threads import blocks
from kinfold._types import Estimator, Ints, Params
from kinfold.engine._callbacks import CallbackTasks
from kinfold.engine._job import Demands, RouteLog, RoutesTaken, ScoringJob
from kinfold.engine._plan import Planner, Routing, forced_route
from kinfold.engine._steps import configure, fingerprint
from kinfold.runtime import Progress, budget, current_executor, warn_once
from kinfold.scoring import Criterion, Problem, ScoreCollector, ScoreTable, Scoring, Splits

# A rough cost of one fit and its score, by which a lost shortcut is judged worth a warning.
_FIT_SECONDS, _ROW_SECONDS, _SLOW_SECONDS = 3e-3, 2e-6, 1.0


class Engine:
    """Scores settings of one estimator on one table. Its routes keep work between calls."""

    def __init__(
        self,
        estimator: Estimator,
        problem: Problem,
        n_jobs: int | None = None,
        pre_dispatch: Any = "2*n_jobs",
        to_optimum: bool = False,
    ) -> None:
        self.estimator, self.problem = estimator, problem
        if sparse.issparse(problem.X) and get_tags(estimator).input_tags.pairwise:
            refuse_vanishing_zeros(problem.given_X)
        self._n_jobs, self._pre_dispatch, self._to_optimum = n_jobs, pre_dispatch, to_optimum
        self._planner = Planner(estimator, problem)
        self._log = RouteLog()

    def plan(self, candidates: list[Params], scoring: Scoring) -> Routing:
        """What `score` would do, without doing it."""
        return self._planner.plan(_distinct(candidates)[0], self._demands(scoring))

    def explain(self) -> RoutesTaken:
        """What has been done."""
        return self._log.explain()

    def rows_needed(self, params: Params) -> int:
        """The fewest training rows on which a candidate can predict, as far as is known."""
        return self._planner.rows_needed(params)

    def share_work_on_features(self, other: "Engine") -> None:
        """Use the graphs of an engine that differs from this one only in its targets."""
        self._planner.share_work_on_features(other._planner)

    def score(
        self,
        candidates: list[Params],
        schemes: list[Splits],
        scoring: Scoring,
        progress: Progress,
        tasks: CallbackTasks | None = None,
    ) -> list[ScoreTable]:
        """A table of every candidate on every split, for each of several cross-validations."""
        distinct, places = _distinct(candidates)
        demands = self._demands(scoring, has_callbacks=tasks is not None)
        pooled = [scoring.pooled(splits, self.problem) for splits in schemes]
        # Schemes share one pass, except that a pooled score is of one scheme alone.
        passes = [[i] for i in range(len(schemes)) if pooled[i]]
        passes.append([i for i in range(len(schemes)) if not pooled[i]])
        tables: dict[int, ScoreTable] = {}
        for numbers in filter(None, passes):
            splits = Splits(chain.from_iterable(schemes[i].folds for i in numbers))
            criteria, parts = pooled[numbers[0]], []
            for some in blocks(len(distinct), self._at_once(splits, criteria, demands)):
                fraction = len(numbers) / len(schemes) * len(distinct[some]) / len(distinct)
                job = self._job(distinct[some], splits, criteria, demands, tasks=tasks)
                self._run(job, progress.part(fraction))
                parts.append(job.collector.finish())
            table, start = ScoreTable.stacked(parts), 0
            for i in numbers:
                tables[i] = table.columns(start, start + len(schemes[i]))
                start += len(schemes[i])
        repeats = len(distinct) < len(candidates)
        return [tables[i].rows(places) if repeats else tables[i] for i in range(len(schemes))]

    def score_choices(
        self,
        choices: list[Params] | None,
        splits: Splits,
        scoring: Scoring,
        progress: Progress,
        keep_models: bool = False,
        summarise: Callable[[Estimator], Any] | None = None,
    ) -> ScoreTable:
        """One row: split s scored with `choices[s]`, or all with the estimator as it is."""
        distinct, places = _distinct(choices or [{}])
        choice = np.array(places) if len(distinct) > 1 else None
        demands = replace(self._demands(scoring, keep_models=keep_models), summarise=summarise)
        job = self._job(distinct, splits, scoring.pooled(splits, self.problem), demands, choice)
        self._run(job, progress)
        return job.collector.finish(choice)

    def _run(self, job: ScoringJob, progress: Progress) -> None:
        job.executor.broadcast(self.problem.X, self.problem)
        plan = self._planner.plan(job.candidates, job.demands)
        _warn_if_slow(plan, job)
        for route, groups in plan.groups.items():
            route.run(groups, job, progress.part(1 / len(plan.groups)))

    def _demands(
        self, scoring: Scoring, keep_models: bool = False, has_callbacks: bool = False
    ) -> Demands:
        return Demands(
            scoring,
            keep_models=keep_models,
            has_callbacks=has_callbacks,
            to_optimum=self._to_optimum,
            forced_route=forced_route.get(),
        )

    def _job(
        self,
        candidates: list[Params],
        splits: Splits,
        pooled: list[Criterion],
        demands: Demands,
        choice: Ints | None = None,
        tasks: CallbackTasks | None = None,
    ) -> ScoringJob:
        wanted = np.broadcast_to(True, (len(candidates), len(splits)))
        if choice is not None:
            wanted = np.arange(len(candidates))[:, None] == choice
        collector = ScoreCollector(
            self.problem,
            splits,
            demands.scoring,
            pooled=pooled,
            classifier=is_classifier(self.estimator),
            wanted=wanted,
            fit=lambda number, rows: self._fit(candidates[number], rows),
        )
        return ScoringJob(
            estimator=self.estimator,
            candidates=candidates,
            problem=self.problem,
            splits=splits,
            demands=demands,
            collector=collector,
            executor=current_executor(self._n_jobs, self._pre_dispatch),
            log=self._log,
            tasks=tasks,
        )

    def _at_once(self, splits: Splits, pooled: list[Criterion], demands: Demands) -> int:
        """How many candidates' predictions fit in the budget, for metrics that need them all."""
        scoring, problem, classifier = demands.scoring, self.problem, is_classifier(self.estimator)
        held = [c.name for c in scoring.criteria if not c.sums(problem, classifier)]
        n_cells = 0
        if any(criterion.name in held for criterion in pooled):
            n_cells = len(splits.cell_rows)
        elif held:
            n_cells = int(max(splits.test_sizes.max(), splits.train_sizes.max() * scoring.train))
        if scoring.keep or not n_cells:
            return np.iinfo(int).max
        each = 8 * n_cells * (problem.prediction_width(classifier) + 1)
        return max(1, budget.allowance(budget.BATCH) // each)

    def _fit(self, params: Params, rows: Ints) -> Estimator:
        model, problem = configure(self.estimator, params), self.problem
        X = problem.features(rows, rows, get_tags(model).input_tags.pairwise)
        fit_params = take_params(problem.fit_params, rows, problem.n_rows)
        return model.fit(X, take_rows(problem.y, rows), **fit_params)


def _warn_if_slow(plan: Routing, job: ScoringJob) -> None:
    for group in plan.missed:
        n_fits = int(job.collector.table.wanted[group.members].sum())
        could_share = n_fits > len(job.splits) or job.splits.leaves_one_out.any()
        seconds = n_fits * (_FIT_SECONDS + _ROW_SECONDS * job.problem.n_rows)
        if could_share and seconds >= _SLOW_SECONDS:
            warn_once(
                "Each candidate must be fitted in every split, which is far slower than the "
                f"shared neighbour search: {group.reason}."
            )


def _distinct(candidates: list[Params]) -> tuple[list[Params], list[int]]:
    """The distinct candidates, and each given one's place among them."""
    places: dict[Hashable, int] = {}
    distinct: list[Params] = []
    order = []
    for params in candidates:
        key = fingerprint(params)
        if key not in places:
            places[key] = len(distinct)
            distinct.append(params)
        order.append(places[key])
    return distinct, order
