"""What is being measured, and whether it means anything on the folds at hand."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Number
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics import check_scoring, get_scorer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from kinfold._checks import check_option
from kinfold._errors import InputError
from kinfold._rows import take_params, take_rows
from kinfold._types import Array, Bools, Estimator, Ints, Params
from kinfold.scoring._metrics import METRICS, Metric, Need
from kinfold.scoring._problem import Problem
from kinfold.scoring._replay import METHODS, Replay, Responses
from kinfold.scoring._scorers import (
    DEFAULT_POSITIVE,
    OWN_SCORERS,
    SKLEARN_SCORER,
    MetricScorer,
    recognise,
)
from kinfold.scoring._splits import Splits
from kinfold.scoring._tallies import SweepMetric, Truth


@dataclass(frozen=True)
class Criterion:
    """One thing to measure: a scorer, and the record of its metric where that is known."""

    name: str  # its key in the results
    scorer: Callable[..., Any]
    label: str | None  # scikit-learn's name for it, where that is known
    is_default: bool = False  # the estimator's own `score`
    params: Params = field(default_factory=dict)  # for the scorer, such as row weights
    twin: MetricScorer | None = None  # what a scorer from `make_scorer` was shown to equal

    @property
    def metric(self) -> Metric | None:
        known = self._known_scorer
        return METRICS.get(self.label or "") if known is None else known.metric

    @property
    def positive(self) -> Any:
        """The label that a metric of one class is about."""
        return DEFAULT_POSITIVE if self._known_scorer is None else self._known_scorer.positive

    @property
    def _known_scorer(self) -> MetricScorer | None:
        scorer: Any = self.scorer
        return scorer if type(scorer) in OWN_SCORERS else self.twin

    def recognised(self, problem: Problem) -> "Criterion":
        """With its `twin`, if its scorer equals a known metric.

        The scikit-learn replacements skip this step, and call the scorer.
        """
        if self.metric is not None:
            return self
        classes = problem.encoded[0].tolist() if problem.encoded else []
        return replace(self, twin=recognise(self.scorer, classes))

    def as_usual_default(self, classifier: bool) -> "Criterion":
        """The default criterion of a model whose `score` is known to be accuracy or R²."""
        label = "accuracy" if classifier else "r2"
        return replace(self, scorer=get_scorer(label), label=label)

    @property
    def reads_only_predictions(self) -> bool:
        return isinstance(self.scorer, SKLEARN_SCORER) or type(self.scorer) in OWN_SCORERS

    @property
    def owns(self) -> str | None:
        """The metric that this scorer's failure spoils, or None for all that a lone one returns."""
        return None if self.name == "score" else self.name

    @property
    def title(self) -> str:
        if self._known_scorer is not None and self.twin is None:
            return self._known_scorer.name
        return self.label or getattr(self.scorer, "__name__", None) or repr(self.scorer)

    def methods(self, problem: Problem, classifier: bool) -> tuple[str, ...]:
        """The methods whose output this metric may read."""
        sweep = self.sweep_metric(problem, classifier)
        if sweep is None or self._ranks:
            return METHODS
        return ("predict_proba",) if sweep.reads == "proba" else ("predict",)

    @property
    def _ranks(self) -> bool:
        return self.metric is not None and self.metric.ranks

    def sweep_metric(self, problem: Problem, classifier: bool) -> SweepMetric | None:
        """The way for a route to score many candidates at once, if there is one."""
        metric = self.metric
        if metric is None or metric.sweep is None or self.twin is not None:
            return None
        if set(self.params) - {"sample_weight"}:
            return None
        sweep = metric.sweep
        if not classifier:
            return sweep if sweep.reads == "values" and problem.targets is not None else None
        if sweep.reads == "values" or problem.encoded is None:
            return None
        classes = problem.encoded[0]
        if metric.has_positive and (len(classes) > 2 or self.positive not in classes.tolist()):
            return None
        return sweep if sweep.suits(classes) else None

    def sums(self, problem: Problem, classifier: bool) -> bool:
        metric = self.sweep_metric(problem, classifier)
        return metric is not None and metric.tally is not None

    def truth(self, problem: Problem, classifier: bool, rows: Ints, splits: Ints) -> Truth:
        weights = self.params.get("sample_weight")
        weights = np.ones(len(rows)) if weights is None else np.asarray(weights, np.float64)[rows]
        if classifier:
            assert problem.encoded is not None
            classes, labels = problem.encoded
            return Truth(labels[rows], weights, splits, classes, self.positive)
        assert problem.targets is not None
        return Truth(problem.targets.T.take(rows, axis=0), weights, splits, np.empty(0))

    def call(self, model: Estimator, X: Any, problem: Problem, rows: Ints) -> dict[str, float]:
        """Run the scorer. One that returns a dict gives several metrics, under its own names."""
        params = take_params(self.params, rows, problem.n_rows)
        y = () if problem.y is None else (take_rows(problem.y, rows),)
        result = self.scorer(model, X, *y, **params)
        scores = result if isinstance(result, dict) else {self.name: result}
        return {name: _as_number(name, score) for name, score in scores.items()}

    def score_responses(
        self, responses: Responses, problem: Problem, classifier: bool, rows: Ints
    ) -> dict[str, float]:
        """Score kept predictions of some rows as one set."""
        metric = self.sweep_metric(problem, classifier)
        predictions = None if metric is None else self.read(metric, responses, problem)
        if metric is not None and predictions is not None:
            truth = self.truth(problem, classifier, rows, np.zeros(len(rows), np.int64))
            return {self.name: float(metric.score(predictions, truth)[0, 0])}
        criterion = self
        if self.is_default and self.label:
            criterion = Criterion(self.name, get_scorer(self.label), self.label, params=self.params)
        classes = problem.encoded[0] if classifier and problem.encoded else None
        X = rows if criterion.reads_only_predictions else take_rows(problem.X, rows)
        return criterion.call(Replay(responses, X, classes), X, problem, rows)

    def read(self, metric: SweepMetric, responses: Responses, problem: Problem) -> Array | None:
        """One candidate's responses in the shape that a sweep metric takes."""
        if self._ranks and "decision_function" in responses:
            margins = np.ravel(responses["decision_function"])
            return np.stack([-margins, margins], axis=1)[:, None]
        if metric.reads == "proba":
            proba = responses.get("predict_proba")
            return None if proba is None else np.asarray(proba, np.float64)[:, None]
        predicted = np.asarray(responses["predict"])
        if metric.reads == "values":
            return np.ascontiguousarray(predicted.reshape(len(predicted), -1, 1), np.float64)
        assert problem.encoded is not None
        classes = problem.encoded[0]
        places = np.searchsorted(classes, predicted.ravel()).clip(max=len(classes) - 1)
        return places[:, None] if (classes[places] == predicted.ravel()).all() else None

    def undefined_on(self, splits: Splits, problem: Problem) -> bool:
        """Whether some split's test rows are too few or too alike for this metric."""
        return self.metric is not None and self._lacks(self.metric.defined_with, splits, problem)

    def misleads_on(self, splits: Splits, problem: Problem) -> bool:
        """Whether some split's score would be about something else, as with one class of two."""
        return self.metric is not None and self._lacks(self.metric.sound_with, splits, problem)

    def _lacks(self, need: Need, splits: Splits, problem: Problem) -> bool:
        if need == "nothing":
            return False
        if need == "two rows":
            return bool(splits.test_sizes.min() < 2)
        if need == "varied targets":
            if problem.targets is None:
                return False
            values, starts = problem.targets[:, splits.cell_rows], splits.cell_starts[:-1]
            lowest, highest = (end.reduceat(values, starts, 1) for end in (np.minimum, np.maximum))
            return bool((lowest == highest).any())
        if problem.encoded is None:
            return False
        classes, labels = problem.encoded
        tested = classes_tested(splits, problem)
        if need == "every class":
            return not tested.all()
        if need == "every class, trained on too":
            trained = splits.train_totals(labels, len(classes), np.ones(problem.n_rows))
            return not (tested.all() and trained.all())
        if self.positive not in classes.tolist():
            return False
        is_positive = classes == self.positive
        return not tested[:, is_positive if need == "a positive" else ~is_positive].all()


def classes_tested(splits: Splits, problem: Problem) -> Bools:
    """Which classes each split tests, as (splits, classes)."""
    assert problem.encoded is not None
    classes, labels = problem.encoded
    tested = np.zeros((len(splits), len(classes)), bool)
    tested[splits.cell_splits, labels[splits.cell_rows]] = True
    return tested


@dataclass(frozen=True)
class Scoring:
    """What to measure on some splits, and what to keep."""

    criteria: tuple[Criterion, ...]
    pool: bool | str = "auto"
    error_score: Any = np.nan
    train: bool = False  # score the training rows as well
    keep: tuple[str, ...] = ()  # methods whose output on the test rows is wanted too
    pooled_names: frozenset[str] = frozenset()  # criteria to pool, whatever `pool` says

    def __post_init__(self) -> None:
        check_option("pool", self.pool, ("auto", True, False))
        if not isinstance(self.error_score, Number):
            check_option("error_score", self.error_score, ("raise",), besides="a number")

    def pooled(self, splits: Splits, problem: Problem) -> list[Criterion]:
        """The metrics to compute once, on all the splits' predictions together."""
        if self.pool == "auto":
            return [c for c in self.criteria if len(splits) > 1 and c.undefined_on(splits, problem)]
        return [c for c in self.criteria if self.pool or c.name in self.pooled_names]


def is_several(scoring: Any) -> bool:
    return isinstance(scoring, list | tuple | set | dict)


def make_criteria(estimator: Estimator, scoring: Any) -> tuple[Criterion, ...]:
    """Read a `scoring` argument. A lone metric is called "score"."""
    check_scoring(estimator, scoring)
    if not is_several(scoring):
        scoring = {"score": scoring}
    elif not isinstance(scoring, dict):
        scoring = {name: name for name in scoring}
    return tuple(
        Criterion(
            name,
            check_scoring(estimator, spec),
            label=default_label(estimator) if spec is None else spec if type(spec) is str else None,
            is_default=spec is None,
        )
        for name, spec in scoring.items()
    )


def default_label(estimator: Estimator) -> str | None:
    """The name of the metric behind an estimator's `score`, if it is one of the usual two."""
    while isinstance(estimator, Pipeline):
        estimator = estimator.steps[-1][1]
    score = getattr(type(estimator), "score", None)
    # The other classes here override `score` only to allow X=None.
    if score in (RegressorMixin.score, DummyRegressor.score):
        return "r2"
    accuracies = (ClassifierMixin.score, DummyClassifier.score, KNeighborsClassifier.score)
    return "accuracy" if score in accuracies else None


def _as_number(name: str, score: Any) -> float:
    if np.size(score) != 1 or np.asarray(score).dtype.kind not in "biuf":
        raise InputError(f"The scorer {name!r} returned {score!r}. It must return a number.")
    return float(np.asarray(score).item())
