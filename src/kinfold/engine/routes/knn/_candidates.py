"""Read a k-NN candidate as a neighbourhood, which it shares with others, and a rule of its own."""

import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import neighbors
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from kinfold._types import Data, Estimator, Floats
from kinfold.engine._route import INVALID, Candidate, Refusal, Template
from kinfold.engine._steps import Step, fingerprint
from kinfold.estimators import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    Rule,
    check_row_weights,
    class_factors,
    make_rule,
)
from kinfold.neighbors import IndexSettings, check_algorithm, doubts_about_p, resolve_metric
from kinfold.runtime import warn_once
from kinfold.scoring import Problem

OURS = (KNeighborsClassifier, KNeighborsRegressor)
THEIRS = (neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)
RULE_PARAMETERS: frozenset[str] = frozenset(
    {"n_neighbors", "weights", "sigma", "ties", "vote_ties"}
)


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """All that decides who a row's neighbours are, and their row and class weights."""

    preprocessing: list[Step]
    index: IndexSettings
    classifier: bool
    class_weight: Any
    row_weights: Floats
    pairwise: bool
    sparse_error: Exception | None  # what the estimator says to sparse input, if it refuses it

    @property
    def points_key(self) -> Hashable:
        return tuple(step.key for step in self.preprocessing), self.pairwise

    @property
    def graph_key(self) -> Hashable:
        metric = self.index.metric
        return self.points_key, fingerprint((metric.name, metric.params))

    @property
    def key(self) -> Hashable:
        takes_sparse = self.sparse_error is None
        return self.graph_key, self.classifier, fingerprint(self.class_weight), takes_sparse


def read_neighbourhood(template: Template, problem: Problem) -> Neighbourhood | Refusal:
    model, fit_params = template.model, template.steps[-1].fit_params
    classifier, ours = is_classifier(model), type(model) in OURS
    if classifier and problem.encoded is None:
        return Refusal("y is not one column of labels")
    if not classifier and problem.targets is None:
        return Refusal("y is not finite numbers")
    if set(fit_params) - ({"sample_weight"} if ours else set()):
        return INVALID
    if classifier and any(step.changes == "target" for step in template.preprocessing):
        return Refusal("the labels are transformed")
    class_weight = getattr(model, "class_weight", None)
    try:
        check_algorithm(model.algorithm, model.leaf_size)
        metric = resolve_metric(model.metric, model.p, model.metric_params)
        row_weights = check_row_weights(fit_params.get("sample_weight"), problem.n_rows)
        if classifier and problem.encoded is not None:
            classes = problem.encoded[0]
            class_factors(class_weight, classes, np.ones((1, len(classes))))
    except ValueError:
        return INVALID
    # scikit-learn allows fewer pairs of metric and algorithm, and few metrics on sparse input.
    if not ours and not model.metric_params and _error_on(model, 1 - np.eye(2)):
        return INVALID
    for message, category in doubts_about_p(model.metric, model.p, model.metric_params):
        warn_once(message, category)
    return Neighbourhood(
        preprocessing=template.preprocessing,
        index=IndexSettings(metric, model.algorithm, model.leaf_size),
        classifier=classifier,
        class_weight=class_weight,
        row_weights=row_weights,
        pairwise=get_tags(template.estimator).input_tags.pairwise,
        sparse_error=None if ours else _error_on(model, sparse.csr_array(1 - np.eye(2))),
    )


def read_rule(candidate: Candidate) -> Rule | Refusal:
    model = candidate.template.model
    settings = {name: candidate.setting(name) for name in RULE_PARAMETERS if hasattr(model, name)}
    try:
        rule = make_rule(**settings, metric=model.metric)
    except ValueError:
        return INVALID
    return INVALID if rule.weights == "gaussian" and type(model) in THEIRS else rule


def _error_on(model: Estimator, X: Data) -> ValueError | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            clone(model).set_params(n_neighbors=1, weights=None).fit(X, [0, 1])
    except ValueError as error:
        return error
    return None
