"""Fit and score candidates on one split, sharing the pipeline steps that they agree on."""

import time
from collections import defaultdict
from collections.abc import Hashable, Iterator
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from kinfold._rows import take_params, take_rows
from kinfold._types import Data, Estimator, Ints, Params
from kinfold.engine._callbacks import CallbackTask
from kinfold.engine._steps import Step, configure, fit_transform, reassemble
from kinfold.scoring import Criterion, Failure, Fold, Problem, Responses, Side, respond


class Candidate(NamedTuple):
    number: int
    estimator: Estimator
    steps: list[Step]
    task: CallbackTask | None = None


@dataclass
class Outcome:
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


class _Stage:
    """A split's rows after the steps fitted so far. The test rows are transformed on demand."""

    def __init__(self, train: Data, source: Any, fitted: Params, seconds: float) -> None:
        self.train, self.fitted, self.seconds = train, fitted, seconds
        self._source = source
        self._scored: dict[Side, Data] = {}

    def rows(self, side: Side) -> Data:
        if side not in self._scored:
            self._scored[side] = self._source(side)
        # A later step may work in place, and the next candidate needs these rows too.
        return deepcopy(self._scored[side])


@dataclass(frozen=True)
class SplitFitter:
    """Everything that a worker needs, apart from the candidates."""

    problem: Problem
    fold: Fold
    split: int
    criteria: dict[Side, list[Criterion]]
    keep: tuple[str, ...]
    keep_models: bool
    raises: bool

    def run(self, candidates: list[Candidate]) -> list[Outcome]:
        pairwise = get_tags(candidates[0].estimator).input_tags.pairwise

        def rows(side: Side) -> Data:
            return self.problem.features(getattr(self.fold, side), self.fold.train, pairwise)

        start = _Stage(rows("train"), rows, {}, 0.0)
        return list(self._descend(candidates, start, start))

    def _descend(
        self, candidates: list[Candidate], stage: _Stage, start: _Stage
    ) -> Iterator[Outcome]:
        depth = len(stage.fitted)
        groups: dict[Hashable, list[Candidate]] = defaultdict(list)
        for candidate in candidates:
            last = depth == len(candidate.steps) - 1
            groups[candidate.number if last else candidate.steps[depth].key].append(candidate)
        for group in groups.values():
            started, first = time.perf_counter(), group[0]
            step, last = first.steps[depth], depth == len(first.steps) - 1
            X = deepcopy(stage.train) if len(groups) > 1 else stage.train
            y = take_rows(self.problem.y, self.fold.train)
            params = take_params(step.fit_params, self.fold.train, self.problem.n_rows)
            model = clone(step.estimator)
            try:
                if last:
                    with (
                        first.task.around_fit(model, X, y, params) if first.task else nullcontext()
                    ):
                        model.fit(X, *(() if y is None else (y,)), **params)
                else:
                    X = fit_transform(model, X, y, params)
            except Exception as error:
                if self.raises:
                    raise
                for candidate in group:
                    outcome = Outcome(candidate.number, self.split, time.perf_counter() - started)
                    outcome.fail(error, "fit")
                    yield outcome
                continue
            seconds = stage.seconds + (time.perf_counter() - started) / len(group)
            fitted = stage.fitted | {step.name: model}
            if last:
                outcome = Outcome(first.number, self.split, seconds)
                self._score(outcome, reassemble(first.estimator, fitted), model, stage, start)
                yield outcome
            else:

                def transform(side: Side, model: Estimator = model) -> Data:
                    return model.transform(stage.rows(side))

                yield from self._descend(group, _Stage(X, transform, fitted, seconds), start)

    def _score(
        self, outcome: Outcome, whole: Estimator, final: Estimator, stage: _Stage, start: _Stage
    ) -> None:
        started = time.perf_counter()
        remembering = _Remembering(final)
        for side, criteria in self.criteria.items():
            scores = outcome.scores[side] = {}
            rows = getattr(self.fold, side)
            remembering.forget()
            for criterion in criteria:
                try:
                    if self._lacks_classes(criterion, final, rows):
                        kept = self._respond(final, stage, side, ("predict_proba",))
                        scores |= criterion.score_responses(kept, self.problem, True, rows)
                    elif criterion.reads_only_predictions:
                        scores |= criterion.call(remembering, stage.rows(side), self.problem, rows)
                    elif criterion.is_default and not criterion.params:
                        scores |= criterion.call(final, stage.rows(side), self.problem, rows)
                    else:
                        scores |= criterion.call(whole, start.rows(side), self.problem, rows)
                except Exception as error:
                    if self.raises:
                        raise
                    outcome.fail(error, "score", side, criterion.owns)
            if side == "test":
                try:
                    outcome.responses = self._respond(final, stage, side, self.keep)
                except Exception as error:
                    if self.raises:
                        raise
                    outcome.fail(error, "score", side)
                outcome.score_time = time.perf_counter() - started
        outcome.model = whole if self.keep_models else None

    def _lacks_classes(self, criterion: Criterion, model: Estimator, rows: Ints) -> bool:
        """scikit-learn's log loss and Brier score fail unless both sides hold every class."""
        metric = criterion.sweep_metric(self.problem, is_classifier(model))
        if metric is None or metric.reads != "proba" or metric.tally is None:
            return False
        assert self.problem.encoded is not None
        classes, labels = self.problem.encoded
        return min(len(model.classes_), len(np.unique(labels[rows]))) < len(classes)

    def _respond(
        self, model: Estimator, stage: _Stage, side: Side, methods: tuple[str, ...]
    ) -> Responses:
        encoded = self.problem.encoded if methods and is_classifier(model) else None
        return {
            method: respond(model, stage.rows(side), method, encoded[0] if encoded else None)
            for method in methods
            if hasattr(model, method)
        }


class _Remembering:
    """Lets several scorers share one call of each method, on one set of rows."""

    def __init__(self, model: Estimator) -> None:
        self._model = model
        self._answers: Responses = {}

    def forget(self) -> None:
        self._answers.clear()

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._model, name)
        if not name.startswith(("predict", "decision_function")):
            return attribute

        def method(X: Data) -> Any:
            if name not in self._answers:
                self._answers[name] = attribute(X)
            return self._answers[name]

        method.__name__ = name
        return method


def fit_model(estimator: Estimator, params: Params, problem: Problem, train: Ints) -> Estimator:
    model = configure(estimator, params)
    X = problem.features(train, train, get_tags(model).input_tags.pairwise)
    fit_params = take_params(problem.fit_params, train, problem.n_rows)
    return model.fit(X, take_rows(problem.y, train), **fit_params)
