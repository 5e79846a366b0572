"""Sort candidates into those that can share a neighbour search and those that must be fitted."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn import neighbors
from sklearn.base import clone, is_classifier
from sklearn.utils import get_tags

from kinfold._types import Estimator, Floats, Params
from kinfold.engine._steps import Step, configure, fingerprint, steps_of
from kinfold.estimators import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    Rule,
    check_row_weights,
    class_factors,
    make_rule,
)
from kinfold.neighbors import IndexSettings, check_algorithm, resolve_metric
from kinfold.scoring import Problem

_OURS = (KNeighborsClassifier, KNeighborsRegressor)
_THEIRS = (neighbors.KNeighborsClassifier, neighbors.KNeighborsRegressor)
_RULE_PARAMS = ("n_neighbors", "weights", "sigma", "ties", "vote_ties")
_INVALID = "a setting is not valid, and fitting says why"


@dataclass(eq=False)
class Family:
    """k-NN candidates that have the same neighbours, and differ only in their rules."""

    preprocessing: list[Step]
    search: IndexSettings
    search_key: Hashable
    classifier: bool
    class_weight: Any
    row_weights: Floats
    pairwise: bool
    members: list[int] = field(default_factory=list)
    rules: list[Rule] = field(default_factory=list)

    @property
    def source_key(self) -> Hashable:
        """Equal for families whose neighbours come from the same points."""
        return tuple(step.key for step in self.preprocessing), self.pairwise


@dataclass
class Plan:
    families: list[Family]
    fits: dict[int, str]  # the other candidates, each with the reason


class Planner:
    """Cloning an estimator costs more than scoring a k-NN candidate, so it is done once for all
    the candidates that differ only in their rule."""

    def __init__(self, estimator: Estimator, problem: Problem) -> None:
        self._estimator = estimator
        self._problem = problem
        final = steps_of(estimator, {}, {})[-1].name
        self._rule_names = {f"{final}__{name}" if final else name: name for name in _RULE_PARAMS}
        # The parameters are kept so that the identities in their fingerprints stay taken.
        self._read: dict[Hashable, tuple[Params, Estimator, Family | str]] = {}
        self._rowwise: dict[Any, bool] = {}

    def plan(self, candidates: list[Params]) -> Plan:
        families: dict[Hashable, Family] = {}
        fits = {}
        for number, params in enumerate(candidates):
            reading = self.read(params)
            if isinstance(reading, str):
                fits[number] = reading
                continue
            like, rule = reading
            key = (
                like.source_key,
                like.search_key,
                like.classifier,
                fingerprint(like.class_weight),
            )
            if key not in families:
                families[key] = replace(like, members=[], rules=[])
            families[key].members.append(number)
            families[key].rules.append(rule)
        return Plan(list(families.values()), fits)

    def read(self, params: Params) -> tuple[Family, Rule] | str:
        """A k-NN candidate's family and rule, or the reason that it must be fitted."""
        voting = {self._rule_names[name]: params[name] for name in params.keys() & self._rule_names}
        rest = {name: value for name, value in params.items() if name not in self._rule_names}
        key = fingerprint(rest)
        if key not in self._read:
            estimator = configure(self._estimator, rest)
            steps = steps_of(estimator, rest, self._problem.fit_params)
            self._read[key] = rest, steps[-1].estimator, self._family(estimator, steps)
        _, model, family = self._read[key]
        if isinstance(family, str):
            return family
        settings = {name: getattr(model, name) for name in _RULE_PARAMS if hasattr(model, name)}
        if set(voting) - set(settings):
            return _INVALID
        try:
            rule = make_rule(**settings | voting)
        except ValueError:
            return _INVALID
        if rule.weights == "gaussian" and type(model) in _THEIRS:
            return _INVALID
        if callable(rule.weights) and not self._is_rowwise(rule):
            return "the weights function looks beyond one query's distances"
        return family, rule

    def _family(self, estimator: Estimator, steps: list[Step]) -> Family | str:
        model, problem = steps[-1].estimator, self._problem
        if type(model) not in _OURS + _THEIRS:
            if isinstance(model, _OURS + _THEIRS):
                return f"{type(model).__name__} is a subclass, which may predict in its own way"
            return f"{type(model).__name__} is not k-NN"
        classifier = is_classifier(model)
        if (problem.encoded if classifier else problem.targets) is None:
            return "y is not one column of labels" if classifier else "y is not finite numbers"
        fit_params = steps[-1].fit_params
        if set(fit_params) - ({"sample_weight"} if type(model) in _OURS else set()):
            return _INVALID
        class_weight = getattr(model, "class_weight", None)
        try:
            check_algorithm(model.algorithm, model.leaf_size)
            metric = resolve_metric(model.metric, model.p, model.metric_params)
            row_weights = check_row_weights(fit_params.get("sample_weight"), problem.n_rows)
            if classifier and problem.encoded is not None:
                classes = problem.encoded[0]
                class_factors(class_weight, classes, np.ones((1, len(classes))))
            if type(model) in _THEIRS and not model.metric_params:
                # scikit-learn allows fewer pairs of metric and algorithm.
                clone(model).set_params(n_neighbors=1, weights=None).fit(1 - np.eye(2), [0, 1])
        except ValueError:
            return _INVALID
        return Family(
            preprocessing=steps[:-1],
            search=IndexSettings(metric, model.algorithm, model.leaf_size),
            search_key=fingerprint((metric.name, metric.params)),
            classifier=classifier,
            class_weight=class_weight,
            row_weights=row_weights,
            pairwise=get_tags(estimator).input_tags.pairwise,
        )

    def _is_rowwise(self, rule: Rule) -> bool:
        """The sweep predicts in blocks, which a function such as d / d.mean() would notice."""
        assert callable(rule.weights)
        key = id(rule.weights), rule.k
        if key not in self._rowwise:
            distances = np.outer([1.0, 0.1, 7.0], np.linspace(0.5, 1.0, rule.k))
            try:
                together, alone = rule.weights(distances.copy()), rule.weights(distances[:1].copy())
                same = np.shape(together) == distances.shape and np.allclose(
                    together[:1], alone, rtol=1e-12, atol=0, equal_nan=True
                )
            except Exception:
                same = False
            self._rowwise[key] = bool(same)
        return self._rowwise[key]
