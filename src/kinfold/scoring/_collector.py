"""Where every route hands in its work. Owns the table of scores, pooling and failures.

A route that has a fitted model scores it, and enters the `FitOutcome`. A route that predicts for
many candidates at once asks for `batches`, and adds partial scores to each.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

import numpy as np

from kinfold._compiled import is_small
from kinfold._types import Bools, Estimator, Floats, Ints
from kinfold.runtime import budget
from kinfold.scoring._batch import BatchScores
from kinfold.scoring._criteria import Criterion, Scoring
from kinfold.scoring._problem import Problem
from kinfold.scoring._reducer import Measures, MetricPlan, Predictors, ScoreReducer
from kinfold.scoring._replay import Responses
from kinfold.scoring._splits import Fold, Splits, in_batches
from kinfold.scoring._table import Failure, ScoreTable, Side

_CELL_BYTES = 44  # its row, its split, its place in a block, its target and weight


@dataclass
class FitOutcome:
    """One candidate on one split."""

    candidate: int
    split: int
    fit_time: float
    score_time: float = 0.0
    scores: dict[Side, dict[str, float]] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    responses: Responses = field(default_factory=dict)
    model: Estimator = None

    def fail(self, error: Exception, *where: Any) -> None:
        self.failures.append(Failure(self.candidate, np.array([self.split]), error, *where))


@dataclass
class SplitBatch:
    """Splits whose scores fit in memory together. For training scores, they test their own rows."""

    splits: Splits
    scores: list[BatchScores]  # for each set of predictors
    fraction: float  # of the work on all the batches
    fit_seconds: float = 0.0  # the route says how much of its time went on fitting


class ScoreCollector:
    def __init__(
        self,
        problem: Problem,
        splits: Splits,
        scoring: Scoring,
        *,
        pooled: list[Criterion],
        classifier: bool,
        wanted: Bools,
        fit: Callable[[int, Ints], Estimator],
    ) -> None:
        """`wanted` is (candidates, splits). `fit` really fits a candidate on some rows."""
        self.table = ScoreTable(wanted, scoring.error_score)
        self._problem, self._splits, self._scoring = problem, splits, scoring
        self._classifier, self._fit = classifier, fit
        self._pooled = pooled
        self._tallied: set[tuple[int, str]] = set()  # pooled scores that need no predictions
        self.measures = self._measures(tallied=[])

    def _measures_in_batches(self, predictors: list[Predictors]) -> Measures:
        """In batches, a metric that has a tally is pooled without keeping any predictions."""
        alike = all(each.classifier == self._classifier for each in predictors)
        if not (alike and self.table.wanted.all()):
            return self.measures
        problem, classifier = self._problem, self._classifier
        return self._measures([c for c in self._pooled if c.sums(problem, classifier)])

    def enter(self, outcome: FitOutcome) -> None:
        table, place = self.table, (outcome.candidate, outcome.split)
        table.fit_time[place], table.score_time[place] = outcome.fit_time, outcome.score_time
        for side, scores in outcome.scores.items():
            for name, score in scores.items():
                table.column(side, name)[place] = score
        for failure in outcome.failures:
            table.fail(failure)
        if self.measures.keep:
            table.keep(*place, outcome.responses)
        table.models[outcome.split] = outcome.model

    def batches(
        self, predictors: list[Predictors], fold_by_fold: bool = False
    ) -> Iterator[SplitBatch]:
        """Each batch's scores go into the table when the next is asked for."""
        measures, splits = self._measures_in_batches(predictors), self._splits
        work: dict[Side, float] = {"test": 1.0}
        if measures.train:
            work["train"] = splits.train_sizes.sum() / splits.test_sizes.sum()
        for side in work:
            plans = [MetricPlan(self._problem, each, measures, side) for each in predictors]
            one_fold = fold_by_fold and side == "test"
            room = 0 if one_fold else budget.allowance(budget.BATCH)
            yield from self._batches_of_side(plans, room, work[side] / sum(work.values()))

    def finish(self, choice: Ints | None = None) -> ScoreTable:
        """With `choice`, the table has one row, in which split s has candidate `choice[s]`."""
        table = self.table if choice is None else self.table.chosen(choice)
        for criterion in self._pooled:
            self._pool(table, criterion)
        sides: tuple[Side, ...] = ("test", "train") if self._scoring.train else ("test",)
        for side in sides:
            for criterion in self._scoring.criteria:
                # A lone scorer that returns a dict has named its own columns.
                if criterion.owns or not table.scores[side]:
                    table.column(side, criterion.name)
        table.mark_failures()
        if not self._scoring.keep:
            table.forget_responses()
        return table

    def _measures(self, tallied: list[Criterion]) -> Measures:
        scoring, pooled = self._scoring, {criterion.name for criterion in self._pooled}
        from_predictions = pooled - {criterion.name for criterion in tallied}
        methods = [
            criterion.methods(self._problem, self._classifier)
            for criterion in self._pooled
            if criterion.name in from_predictions
        ]
        return Measures(
            test=[criterion for criterion in scoring.criteria if criterion.name not in pooled],
            train=list(scoring.criteria) if scoring.train else [],
            pooled=tallied,
            keep=tuple(dict.fromkeys(chain(scoring.keep, *methods))),
        )

    def _batches_of_side(
        self, plans: list[MetricPlan], room: int, fraction: float
    ) -> Iterator[SplitBatch]:
        side, table = plans[0].side, self.table
        folds: Iterable[Fold] = self._splits.folds
        if side == "train":
            folds = (Fold(split.train, split.train) for split in self._splits)
        sizes = self._splits.train_sizes if side == "train" else self._splits.test_sizes
        n_values = int(sizes.sum()) * sum(plan.values_per_cell for plan in plans)
        small = is_small(self._problem.n_rows, 4 * n_values)
        reducers = [ScoreReducer(self._problem, plan, small) for plan in plans]
        pooled_tallies: list[dict[str, Floats]] = [{} for _ in plans]
        members = [member for plan in plans for member in plan.predictors.members]
        stored = sum(plan.values_per_cell for plan in plans if plan.stored)
        cell_bytes, first = _CELL_BYTES + len(plans) + 8 * stored, 0
        for splits in in_batches(folds, self._problem.n_rows, cell_bytes, room):
            started = time.perf_counter()
            scores = [
                BatchScores(
                    table, reducer, splits, first_split=first, pooled_tallies=tallies, fit=self._fit
                )
                for reducer, tallies in zip(reducers, pooled_tallies, strict=True)
            ]
            batch = SplitBatch(splits, scores, fraction * len(splits) / len(self._splits))
            yield batch
            for each in scores:
                each.finish()
            if side == "test":  # shared work has no owner, so its time is spread evenly
                place, count = (members, scores[0].span), len(members) * len(splits)
                table.fit_time[place] = batch.fit_seconds / count
                table.score_time[place] = (
                    time.perf_counter() - started - batch.fit_seconds
                ) / count
            first += len(splits)
        for reducer, tallies in zip(reducers, pooled_tallies, strict=True):
            self._finish_tallies(reducer, tallies)

    def _finish_tallies(self, reducer: ScoreReducer, tallies: dict[str, Floats]) -> None:
        members, rows = reducer.plan.predictors.members, self._splits.cell_rows
        for criterion, metric, _ in reducer.plan.vectorised:
            if criterion.name in tallies:
                truth = reducer.truths[criterion.name].of(rows, np.zeros_like(rows))
                with np.errstate(all="ignore"):
                    scores = metric.finish(tallies[criterion.name], truth)
                self.table.column("test", criterion.name)[members] = scores.T
                self._tallied.update((member, criterion.name) for member in members)

    def _pool(self, table: ScoreTable, criterion: Criterion) -> None:
        """Score all the splits' predictions as one set, and give each split that score."""
        failed, everywhere = table.failed().any(axis=1), np.arange(len(self._splits))
        table.pooled.add(criterion.name)
        if criterion.name in table.test:
            table.test[criterion.name][failed] = np.nan
        for candidate in np.flatnonzero(~failed).tolist():
            if (candidate, criterion.name) in self._tallied:
                continue
            try:
                scores = criterion.score_responses(
                    table.responses(candidate),
                    self._problem,
                    self._classifier,
                    self._splits.cell_rows,
                )
            except Exception as error:
                table.fail(Failure(candidate, everywhere, error, "score", "test", criterion.owns))
                continue
            for name, score in scores.items():
                table.column("test", name)[candidate] = score
                table.pooled.add(name)
