"""Candidates × splits to scores, by the cheapest route that is exact."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import chain, compress
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from kinfold._types import Estimator, Ints, Params
from kinfold.engine._callbacks import CallbackTasks
from kinfold.engine._explanation import FIT_PER_CANDIDATE, Explanation, RouteLog
from kinfold.engine._job import Job
from kinfold.engine._steps import fingerprint
from kinfold.engine.routes._fit_each import run_fits
from kinfold.engine.routes.knn._groups import Plan, Planner
from kinfold.engine.routes.knn._route import NeighbourRoutes
from kinfold.runtime import Progress, current_executor
from kinfold.scoring import METHODS, Criterion, Failure, Problem, ScoreTable, Scoring, Splits


class Engine:
    """Scores settings of one estimator on one table, and keeps its graphs between calls."""

    def __init__(
        self,
        estimator: Estimator,
        problem: Problem,
        n_jobs: int | None = None,
        pre_dispatch: Any = "2*n_jobs",
    ) -> None:
        self.estimator, self.problem = estimator, problem
        self._parallel = {"n_jobs": n_jobs, "pre_dispatch": pre_dispatch}
        self._planner = Planner(estimator, problem)
        self._log = RouteLog()
        self._neighbours = NeighbourRoutes(problem, self._log)

    def explain(self) -> Explanation:
        return self._log.explain()

    def rows_needed(self, params: Params) -> int:
        """The fewest training rows on which a candidate can predict, as far as is known."""
        reading = self._planner.read(params)
        if not isinstance(reading, str):
            return reading[1].k
        settings = (self.estimator.get_params() | params).items()
        ks = [k for name, k in settings if name.endswith("n_neighbors") and isinstance(k, Integral)]
        return max(map(int, ks), default=1)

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
        pooled = [scoring.pooled(splits, self.problem) for splits in schemes]
        tables: dict[int, ScoreTable] = {}
        for i in [i for i, criteria in enumerate(pooled) if criteria]:
            share = progress.part(1 / len(schemes))
            tables[i] = self._run(distinct, schemes[i], scoring, pooled[i], share, tasks=tasks)
            if not scoring.keep:
                tables[i].forget_responses()
        if plain := [i for i in range(len(schemes)) if i not in tables]:
            splits = Splits(fold for i in plain for fold in schemes[i].folds)
            share = progress.part(len(plain) / len(schemes))
            table = self._run(distinct, splits, scoring, [], share, tasks=tasks)
            start = 0
            for i in plain:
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
    ) -> ScoreTable:
        """One row: split s scored with `choices[s]`, or all with the estimator as it is."""
        distinct, places = _distinct(choices or [{}])
        choice = np.array(places) if len(distinct) > 1 else None
        pooled = scoring.pooled(splits, self.problem)
        return self._run(distinct, splits, scoring, pooled, progress, keep_models, choice)

    def _run(
        self,
        candidates: list[Params],
        splits: Splits,
        scoring: Scoring,
        pooled: list[Criterion],
        progress: Progress,
        keep_models: bool = False,
        choice: Ints | None = None,
        tasks: CallbackTasks | None = None,
    ) -> ScoreTable:
        table = ScoreTable((len(candidates), len(splits)), scoring.error_score, choice)
        classifier = is_classifier(self.estimator)

        def methods(criteria: list[Criterion]) -> tuple[str, ...]:
            read = [criterion.methods(self.problem, classifier) for criterion in criteria]
            return tuple(dict.fromkeys(chain(scoring.keep, *read)))

        job = Job(
            estimator=self.estimator,
            candidates=candidates,
            problem=self.problem,
            splits=splits,
            criteria={
                "test": [c for c in scoring.criteria if c.name not in {p.name for p in pooled}],
                "train": list(scoring.criteria) if scoring.train else [],
            },
            keep=methods(pooled),
            table=table,
            workers=current_executor(self._parallel["n_jobs"]),
            keep_models=keep_models,
            tasks=tasks,
        )
        job.workers.share(self.problem.X, self.problem)
        plan = self._planner.plan(candidates)
        if keep_models or set(scoring.keep) - set(METHODS):
            plan = Plan([], dict.fromkeys(range(len(candidates)), "the fitted models are needed"))
        # The sweep can pool a metric that sums without keeping any predictions.
        alike = choice is None and all(f.classifier == classifier for f in plan.families)
        sums = [alike and criterion.sums(self.problem, classifier) for criterion in pooled]
        if plan.families:
            rest = methods([c for c, summed in zip(pooled, sums, strict=True) if not summed])
            swept = replace(job, keep=rest, pooled=list(compress(pooled, sums)))
            self._neighbours.run(swept, plan.families, progress.part(0.5 ** bool(plan.fits)))
        if plan.fits:
            for number, reason in plan.fits.items():
                self._log.note(FIT_PER_CANDIDATE, reason, [candidates[number]])
            run_fits(
                job, list(plan.fits), self._parallel, progress.part(0.5 ** bool(plan.families))
            )

        if choice is not None:
            table = table.chosen()
        for criterion, summed in zip(pooled, sums, strict=True):
            self._pool(table, criterion, splits, plan.fits if summed else range(table.shape[0]))
        for side in ("test", "train") if scoring.train else ("test",):
            for criterion in scoring.criteria:
                # A lone scorer that returns a dict has named its own columns.
                if criterion.owns or not table.scores[side]:
                    table.column(side, criterion.name)
        table.mark_failures()
        return table

    def _pool(
        self, table: ScoreTable, criterion: Criterion, splits: Splits, candidates: Iterable[int]
    ) -> None:
        """Score all the splits' predictions as one set, and give each split that score."""
        failed, everywhere = np.asarray(table.failed().any(axis=1)), np.arange(len(splits))
        classifier = is_classifier(self.estimator)
        table.pooled.add(criterion.name)
        if criterion.name in table.test:
            table.test[criterion.name][failed] = np.nan
        for candidate in (number for number in candidates if not failed[number]):
            try:
                scores = criterion.score_responses(
                    table.responses(candidate), self.problem, classifier, splits.cell_rows
                )
            except Exception as error:
                table.fail(Failure(candidate, everywhere, error, "score", "test", criterion.owns))
                continue
            for name, score in scores.items():
                table.column("test", name)[candidate] = score
                table.pooled.add(name)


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
