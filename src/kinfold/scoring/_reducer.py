"""From many candidates' predictions to the little that scoring needs of them.

Nothing here changes as it works, so a reducer can run on any thread or worker.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kinfold._types import Array, Bools, Floats, Ints, Params
from kinfold.scoring._criteria import Criterion
from kinfold.scoring._problem import Problem
from kinfold.scoring._splits import Cells
from kinfold.scoring._table import Side
from kinfold.scoring._tallies import SweepMetric, Truth

# What several candidates predict for some cells, by kind:
#   "values"   (cells, outputs, candidates); not finite where there is no prediction
#   "labels"   (cells, candidates) of class numbers; -1 where there is no prediction
#   "proba"    (cells, candidates, classes)
#   "margins"  (cells, candidates, classes), or with two classes (cells, candidates, 1)
Predictions: TypeAlias = dict[str, Array]
KIND_OF_METHOD = {"predict_proba": "proba", "decision_function": "margins"}


class Measures(NamedTuple):
    """What a job wants of each candidate."""

    test: list[Criterion]  # to compute split by split
    train: list[Criterion]
    pooled: list[Criterion]  # to tally over all the test rows
    keep: tuple[str, ...]  # methods whose output on the test rows is kept

    def on(self, side: Side) -> list[Criterion]:
        return self.test if side == "test" else self.train


class Predictors(NamedTuple):
    """Candidates that a route predicts for all at once."""

    members: list[int]
    classifier: bool
    methods: tuple[str, ...]  # those that their estimator has
    pairwise: bool = False


class PartialScores(NamedTuple):
    """What scoring needs of some candidates' predictions for some cells."""

    cells: Ints  # those that got predictions
    splits: Ints  # ascending; the first axis of `tallies` and `unpredicted`
    tallies: dict[str, Floats]  # a pooled metric's has one row, for all the splits
    stored: Predictions  # for the metrics that have no tally
    unpredicted: Bools  # (splits, candidates)

    def to_record(self) -> Params:
        """For a checkpoint."""
        return {
            "cells": self.cells,
            "splits": self.splits,
            "tallies": self.tallies,
            "stored": self.stored,
            "unpredicted": self.unpredicted,
        }


def join_scores(parts: list[PartialScores]) -> PartialScores:
    """Parts of one split."""
    first = parts[0]
    return PartialScores(
        cells=np.concatenate([part.cells for part in parts]),
        splits=first.splits,
        tallies={name: np.sum([p.tallies[name] for p in parts], axis=0) for name in first.tallies},
        stored={kind: np.concatenate([p.stored[kind] for p in parts]) for kind in first.stored},
        unpredicted=np.any([part.unpredicted for part in parts], axis=0),
    )


class MetricPlan:
    """How some candidates' predictions meet the job's metrics, on one side of the splits."""

    def __init__(
        self, problem: Problem, predictors: Predictors, measures: Measures, side: Side
    ) -> None:
        self.predictors, self.measures, self.side = predictors, measures, side
        classifier, methods = predictors.classifier, predictors.methods
        self.keep = [method for method in measures.keep if method in methods and side == "test"]
        pooled = measures.pooled if side == "test" else []
        self.pooled = {criterion.name for criterion in pooled}

        # For all the candidates at once, each with the kind of prediction that it reads.
        self.vectorised: list[tuple[Criterion, SweepMetric, str]] = []
        self.called: list[Criterion] = []  # scorers, called for each candidate and split
        for criterion in measures.on(side) + pooled:
            if criterion.is_default:
                criterion = criterion.as_usual_default(classifier)
            metric = criterion.sweep_metric(problem, classifier)
            readable = set(criterion.methods(problem, classifier)) & set(methods)
            if metric is not None and "decision_function" in readable:
                self.vectorised.append((criterion, metric, "margins"))
            elif metric is not None and (metric.reads != "proba" or "predict_proba" in methods):
                self.vectorised.append((criterion, metric, metric.reads))
            else:
                self.called.append(criterion)

        plain = "labels" if classifier else "values"
        self.stored = {kind for _, metric, kind in self.vectorised if metric.tally is None}
        self.stored |= {
            KIND_OF_METHOD.get(m, plain) for m in (methods if self.called else self.keep)
        }
        self.kinds = {plain} | self.stored | {kind for _, _, kind in self.vectorised}
        width = problem.prediction_width(classifier) if self.kinds != {"labels"} else 1
        self.values_per_cell = len(predictors.members) * width


@dataclass(frozen=True)
class ScoreReducer:
    problem: Problem
    plan: MetricPlan
    small: bool

    def __reduce__(self) -> Any:
        """Workers get it without what is cached here."""
        return ScoreReducer, (self.problem, self.plan, self.small)

    @cached_property
    def truths(self) -> dict[str, Truth]:
        """Of all the table's rows."""
        rows, classifier = np.arange(self.problem.n_rows), self.plan.predictors.classifier
        return {
            criterion.name: criterion.truth(self.problem, classifier, rows, rows[:0])._replace(
                small=self.small
            )
            for criterion, _, _ in self.plan.vectorised
        }

    def from_record(self, record: Params) -> PartialScores | None:
        """None if the record was made for another way of computing these metrics."""
        tallies, stored = record["tallies"], record["stored"]
        tallied = {criterion.name for criterion, metric, _ in self.plan.vectorised if metric.tally}
        if len(record["cells"]) and not (
            tallied == set(tallies) and self.plan.stored <= set(stored)
        ):
            return None
        return PartialScores(
            record["cells"], record["splits"], tallies, stored, record["unpredicted"]
        )

    def reduce(self, cells: Cells, pieces: Iterable[tuple[Ints, Predictions]]) -> PartialScores:
        """Each piece holds some places among `cells`, and the predictions for them."""
        plan, (splits, split_places) = self.plan, cells.distinct_splits
        unpredicted = np.zeros((len(splits), len(plan.predictors.members)), bool)
        done, stored = [cells.numbers[:0]], defaultdict(list)
        tallies: dict[str, Floats] = {}
        for which, predictions in pieces:
            done.append(cells.numbers[which])
            for kind in sorted(plan.stored):
                stored[kind].append(predictions[kind])
            missing = _missing(predictions)
            if missing is not None:
                np.logical_or.at(unpredicted, split_places[which], missing)
            for criterion, metric, kind in plan.vectorised:
                if metric.tally is None:
                    continue
                name = criterion.name
                if name in plan.pooled:
                    n_tallies, places = 1, np.zeros(len(which), np.int64)
                else:
                    n_tallies, places = len(splits), split_places[which]
                truth = self.truths[name].of(cells.rows[which], places)
                if name not in tallies:
                    tallies[name] = metric.blank(predictions[kind], truth, n_tallies)
                metric.tally(predictions[kind], truth, tallies[name])
        joined = {kind: np.concatenate(parts) for kind, parts in stored.items()}
        return PartialScores(np.concatenate(done), splits, tallies, joined, unpredicted)


def _missing(predictions: Predictions) -> Bools | None:
    """As (cells, candidates), or None if every prediction exists."""
    if "labels" in predictions:
        return predictions["labels"] < 0 if predictions["labels"].min() < 0 else None
    finite = np.isfinite(predictions["values"])
    return None if finite.all() else np.asarray(~finite.all(axis=1))
