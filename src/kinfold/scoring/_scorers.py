"""Scorers whose metric is known: Kinfold's own, and those shown to equal one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import metrics
from sklearn.metrics import get_scorer, get_scorer_names, make_scorer

from kinfold._checks import check_option
from kinfold._errors import InputError, spell
from kinfold._types import Data, Estimator, Params
from kinfold.scoring._metrics import METRICS, Metric, cost_metric

SKLEARN_SCORER = type(get_scorer("accuracy"))
DEFAULT_POSITIVE = 1  # scikit-learn's

_OF_LABELS = {
    "f1": metrics.f1_score,
    "jaccard": metrics.jaccard_score,
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
}
_NO_AND_YES = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y")]


@dataclass(frozen=True)
class MetricScorer:
    """A scorer for the metric of this name. It is swept wherever the record allows."""

    name: str
    positive: Any = DEFAULT_POSITIVE
    _has_defined_results = True  # so its checkpoints outlast a release

    @property
    def metric(self) -> Metric:
        return METRICS[self.name]

    def __call__(self, estimator: Estimator, X: Data, y: Data, sample_weight: Data = None) -> float:
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if not METRICS[self.name].has_positive:
            return get_scorer(self.name)(estimator, X, y, **weights)
        classes = np.union1d(estimator.classes_, np.asarray(y)).tolist()
        require_positive(self.name, self.positive, classes)
        if self.name == "average_precision":
            return _ranked_scorer(pos_label=self.positive)(estimator, X, y, **weights)
        actual = np.ravel(y) == self.positive
        predicted = np.ravel(estimator.predict(X)) == self.positive
        if self.name == "specificity":
            actual, predicted = ~actual, ~predicted
        function = _OF_LABELS.get(self.name, metrics.recall_score)
        return function(actual, predicted, zero_division=0, **weights)

    def get_metadata_routing(self) -> Any:
        """Takes `sample_weight` as scikit-learn's named scorers do."""
        return get_scorer("accuracy").get_metadata_routing()


@dataclass(frozen=True, kw_only=True)
class CostScorer(MetricScorer):
    """Minus the mean cost of two classes' decisions, in false alarms."""

    name: str = "cost"
    miss_cost: float

    @property
    def metric(self) -> Metric:
        return cost_metric(self.miss_cost)

    def __call__(self, estimator: Estimator, X: Data, y: Data, sample_weight: Data = None) -> float:
        actual = np.ravel(y)
        prices = np.where(actual == self.positive, self.miss_cost, 1.0)
        wrong = np.ravel(estimator.predict(X)) != actual
        return -float(np.average(wrong * prices, weights=sample_weight))


OWN_SCORERS = (MetricScorer, CostScorer)  # but no subclass of them, which may score otherwise


def scoring_for(name: str, positive: Any = None) -> str | MetricScorer:
    """A `scoring` argument for a known metric, by the fastest way to compute it.

    `positive` is the label that the metric is about, if it is about one; by default 1.
    """
    check_option("scoring", name, METRICS)
    metric = METRICS[name]
    if positive is None or not metric.has_positive:
        positive = DEFAULT_POSITIVE
    if positive == DEFAULT_POSITIVE and name in get_scorer_names():
        return name
    return MetricScorer(name, positive)


def require_positive(name: str, positive: Any, classes: list[Any]) -> None:
    if len(classes) > 2:
        raise InputError(
            f"{name} is about one class of two, and there are {len(classes)}. Use a metric of all "
            "the classes, such as balanced_accuracy or f1_macro."
        )
    if positive not in classes:
        raise InputError(
            f"{name} is about the positive class, and {positive!r} is not one of {classes}. Name "
            f"it with {spell('positive')}."
        )


def recognise(scorer: Any, classes: Sequence[Any]) -> MetricScorer | None:
    """The known metric behind a scorer from `make_scorer`, if there provably is one.

    Its state is compared whole with that of scorers made here, so a function that only shares a
    name, or any further argument, leaves it unknown.
    """
    if type(scorer) is not SKLEARN_SCORER:
        return None
    for known, spelling in _spellings(classes):
        try:
            if vars(scorer) == vars(spelling):
                return known
        except ValueError:  # an array among its arguments
            return None
    return None


def _spellings(classes: Sequence[Any]) -> Iterator[tuple[MetricScorer, Any]]:
    """The usual ways to write each metric."""
    for name in sorted(METRICS.keys() & get_scorer_names()):
        yield MetricScorer(name), get_scorer(name)
    yield (
        MetricScorer("roc_auc"),
        make_scorer(metrics.roc_auc_score, response_method="predict_proba"),
    )
    positives = classes if len(classes) == 2 else ()
    for label in positives:
        yield MetricScorer("average_precision", label), _ranked_scorer(pos_label=label)
    quiet: Params
    for name, function in _OF_LABELS.items():
        for quiet in ({}, {"zero_division": 0}):
            yield MetricScorer(name), make_scorer(function, **quiet)
            for label in positives:
                yield MetricScorer(name, label), make_scorer(function, pos_label=label, **quiet)
            for average in ("macro", "micro", "weighted", "samples"):
                spelling = make_scorer(function, average=average, **quiet)
                yield MetricScorer(f"{name}_{average}"), spelling


def _ranked_scorer(pos_label: Any) -> Any:
    return make_scorer(
        metrics.average_precision_score,
        response_method=("decision_function", "predict_proba"),
        pos_label=pos_label,
    )


def default_positive(classes: Sequence[Any], counts: Sequence[float]) -> int:
    """Its place in `classes`: 1, true or yes if they are such a pair, and otherwise the rarer.

    Of two that are equally common, it is the later.
    """
    words = [str(label).casefold().removesuffix(".0") for label in classes]
    for no, yes in _NO_AND_YES:
        if set(words) == {no, yes}:
            return words.index(yes)
    return int(counts[1] <= counts[0])
