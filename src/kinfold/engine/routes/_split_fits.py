"""Fit candidates on one set of training rows, and score them on the splits that train on it."""

import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from kinfold._types import Data, Estimator, Ints, Params
from kinfold.engine._callbacks import CallbackTask
from kinfold.engine._steps import Step, reassemble
from kinfold.engine.routes._preprocessing import Preprocessor, RowSet, Stage
from kinfold.scoring import (
    METHODS,
    Criterion,
    FitOutcome,
    Fold,
    Measures,
    Problem,
    Responses,
    Side,
    respond,
)


class Prefixes(NamedTuple):
    """How a model that is fitted at one size answers for smaller ones."""

    parameter: str
    # Fits (model, X, y, fit parameters), and returns how many members it had after each round.
    fit: Callable[[Estimator, Data, Data, Params], Sequence[int]]
    # (fitted model, method's name, X, counts) to what the first so many members would return
    answer: Callable[[Estimator, str, Data, list[int]], list[Any]]


@dataclass(frozen=True)
class PlannedFit:
    """A candidate to be fitted. With `prefixes`, its steps do not have its `size` set."""

    number: int
    estimator: Estimator
    steps: list[Step]
    task: CallbackTask | None = None
    prefixes: Prefixes | None = None
    size: int = 0
    split: int = 0

    @property
    def bundle(self) -> Hashable:
        return self.number if self.prefixes is None else tuple(step.key for step in self.steps)


class SplitTask(NamedTuple):
    folds: dict[int, Fold]  # by split; they differ only in their test rows
    fits: list[PlannedFit]


class _Fitted(NamedTuple):
    model: Estimator
    stage: Stage
    split: int
    answer: Callable[[RowSet, str], Any]  # a method's output on some rows
    is_real: bool  # or else the model's own methods would give other answers

    def rows_of(self, side: Side) -> RowSet:
        return self.split if side == "test" else side


@dataclass(frozen=True)
class SplitFitter:
    """Everything that a worker needs, apart from the split and the candidates."""

    problem: Problem
    measures: Measures
    keep_models: bool
    raises: bool
    summarise: Callable[[Estimator], Any] | None = None

    def __call__(self, task: SplitTask) -> list[FitOutcome]:
        pairwise = get_tags(task.fits[0].estimator).input_tags.pairwise
        preprocessor = Preprocessor(
            self.problem,
            task.folds[task.fits[0].split],
            pairwise=pairwise,
            reused=len(task.fits) > 1,
            tests={split: fold.test for split, fold in task.folds.items()},
        )
        outcomes = []
        for _, bundle in groupby(task.fits, lambda fit: fit.bundle):
            outcomes += self._run_bundle(list(bundle), task, preprocessor)
        for outcome in outcomes:
            outcome.fit_time += preprocessor.seconds / len(outcomes)
        return outcomes

    def _run_bundle(
        self, fits: list[PlannedFit], task: SplitTask, preprocessor: Preprocessor
    ) -> list[FitOutcome]:
        started, preprocessed = time.perf_counter(), preprocessor.seconds
        outcomes = [FitOutcome(fit.number, fit.split, fit_time=0.0) for fit in fits]
        fitted: list[_Fitted] = []
        try:
            fitted = _fit(fits, preprocessor)
        except Exception as error:
            if len(fits) > 1:  # separate fits may yet succeed
                return [self._run_bundle([fit], task, preprocessor)[0] for fit in fits]
            self._fail(outcomes[0], error, "fit")
        seconds = time.perf_counter() - started - (preprocessor.seconds - preprocessed)
        for outcome in outcomes:
            outcome.fit_time = seconds / len(fits)
        for fit, each, outcome in zip(fits, fitted, outcomes, strict=False):
            whole = partial(_whole, fit, each)
            self._score(outcome, each, task.folds[fit.split], whole, preprocessor.start)
            if self.keep_models:
                outcome.model = whole() if self.summarise is None else self.summarise(whole())
        return outcomes

    def _score(
        self,
        outcome: FitOutcome,
        fitted: _Fitted,
        fold: Fold,
        whole: Callable[[], Estimator],
        start: Stage,
    ) -> None:
        def measure(criterion: Criterion, side: Side) -> dict[str, float]:
            rows, which, model = getattr(fold, side), fitted.rows_of(side), fitted.model
            if criterion.is_default and not fitted.is_real:
                criterion = criterion.as_usual_default(is_classifier(model))
            if self._lacks_classes(criterion, model, rows):
                kept = self._respond(fitted, side, ("predict_proba",))
                return criterion.score_responses(kept, self.problem, True, rows)
            if not fitted.is_real and (plain := self._for_sweep(criterion, fitted, side)):
                return criterion.score_responses(plain, self.problem, is_classifier(model), rows)
            if criterion.reads_only_predictions:
                return criterion.call(_Answering(fitted, side), rows, self.problem, rows)
            if criterion.is_default and not criterion.params:
                return criterion.call(model, fitted.stage.rows(which), self.problem, rows)
            return criterion.call(whole(), start.rows(which), self.problem, rows)

        def score_side(side: Side) -> None:
            scores = outcome.scores[side] = {}
            for criterion in self.measures.on(side):
                try:
                    scores |= measure(criterion, side)
                except Exception as error:
                    self._fail(outcome, error, "score", side, criterion.owns)

        started = time.perf_counter()
        score_side("test")
        try:
            outcome.responses = self._respond(fitted, "test", self.measures.keep)
        except Exception as error:
            self._fail(outcome, error, "score", "test")
        outcome.score_time = time.perf_counter() - started
        score_side("train")

    def _fail(self, outcome: FitOutcome, error: Exception, *where: Any) -> None:
        if self.raises:
            raise error
        outcome.fail(error, *where)

    def _lacks_classes(self, criterion: Criterion, model: Estimator, rows: Ints) -> bool:
        """scikit-learn's log loss and Brier score fail unless both sides hold every class."""
        metric = criterion.sweep_metric(self.problem, is_classifier(model))
        if metric is None or metric.reads != "proba" or metric.tally is None:
            return False
        assert self.problem.encoded is not None
        classes, labels = self.problem.encoded
        return min(len(model.classes_), len(np.unique(labels[rows]))) < len(classes)

    def _for_sweep(self, criterion: Criterion, fitted: _Fitted, side: Side) -> Responses | None:
        """One fit serves so many sizes that calling a scorer for each would cost more than it did.

        None for predictions that a scorer would refuse, or would score in float32.
        """
        metric = criterion.sweep_metric(self.problem, is_classifier(fitted.model))
        if metric is None or metric.tally is None:
            return None
        method = "predict_proba" if metric.reads == "proba" else "predict"
        kept = self._respond(fitted, side, (method,))
        if metric.reads == "labels" or not kept:
            return kept
        return (
            kept if kept[method].dtype == np.float64 and np.isfinite(kept[method]).all() else None
        )

    def _respond(self, fitted: _Fitted, side: Side, methods: tuple[str, ...]) -> Responses:
        classes = self.problem.classes if methods and is_classifier(fitted.model) else None
        model = _Answering(fitted, side, methods)
        return {
            name: respond(model, None, name, classes) for name in methods if hasattr(model, name)
        }


def _fit(fits: list[PlannedFit], preprocessor: Preprocessor) -> list[_Fitted]:
    """One fit, as each candidate of a bundle sees it in each split."""
    first, sizes = fits[0], sorted({fit.size for fit in fits})
    stage, model = preprocessor.apply(first.steps[:-1]), clone(first.steps[-1].estimator)
    if first.prefixes is not None:
        model.set_params(**{first.prefixes.parameter: sizes[-1]})
    prefixes = first.prefixes if len(sizes) > 1 else None
    X, y, params = preprocessor.fit_arguments(first.steps[-1], stage)
    if prefixes is None:
        with first.task.around_fit(model, X, y, params) if first.task else nullcontext():
            model.fit(X, *(() if y is None else (y,)), **params)
    else:
        members = prefixes.fit(model, X, y, params)
        if len(members) != sizes[-1]:
            raise RuntimeError(f"{prefixes.parameter} did not set the number of rounds.")

    @cache
    def answers(which: RowSet, method: str) -> dict[int, Any]:
        X = stage.rows(which)
        if prefixes is None:
            found = [getattr(model, method)(X)]
        else:
            found = prefixes.answer(model, method, X, [members[size - 1] for size in sizes])
        return dict(zip(sizes, map(stage.restore, found), strict=True))

    def answer(size: int, which: RowSet, method: str) -> Any:
        return answers(which, method)[size]

    is_real = prefixes is None and not stage.target_steps
    return [_Fitted(model, stage, fit.split, partial(answer, fit.size), is_real) for fit in fits]


def _whole(fit: PlannedFit, fitted: _Fitted) -> Estimator:
    return reassemble(fit.estimator, fitted.stage.fitted | {fit.steps[-1].path: fitted.model})


class _Answering:
    """A fitted model for one side's rows. Several scorers share one call of each method."""

    def __init__(self, fitted: _Fitted, side: Side, methods: tuple[str, ...] = ()) -> None:
        self._fitted, self._side = fitted, side
        self._methods = {*METHODS, "predict_log_proba", *methods}

    def __getattr__(self, name: str) -> Any:
        attribute = getattr(self._fitted.model, name)
        if name not in self._methods:
            return attribute

        def method(_: Data) -> Any:
            return self._fitted.answer(self._fitted.rows_of(self._side), name)

        method.__name__ = name  # scikit-learn's scorers go by it
        return method
