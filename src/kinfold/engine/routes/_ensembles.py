"""Forests and boosting: the first members of the largest ensemble are the smaller ensembles."""

from collections.abc import Sequence
from copy import copy
from functools import cache, partial
from itertools import accumulate, pairwise
from numbers import Integral
from typing import Any

import numpy as np
from scipy.special import expit, softmax
from sklearn import ensemble
from sklearn.base import is_classifier

from kinfold._types import Data, Estimator, Params
from kinfold.engine._job import Demands, ScoringJob
from kinfold.engine._route import Candidate, Claim, Group, Refusal, Route, Template
from kinfold.engine._steps import imported
from kinfold.engine.routes._fit_each import run_fits
from kinfold.engine.routes._split_fits import PlannedFit, Prefixes
from kinfold.runtime import Progress
from kinfold.scoring import Problem

_LISTED = (  # these keep their members in `estimators_`
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
    ensemble.GradientBoostingClassifier,
    ensemble.GradientBoostingRegressor,
    ensemble.AdaBoostClassifier,
    ensemble.AdaBoostRegressor,
)
_HISTOGRAM = (ensemble.HistGradientBoostingClassifier, ensemble.HistGradientBoostingRegressor)
# Histogram boosting sets rows aside above the first, and samples its bins above the second.
_STOPS_EARLY_ABOVE, _SAMPLES_ABOVE = 10_000, 200_000

# Settings under which a member does not depend on how many follow it. Each library has its own
# list, since one's name can be another's alias: to LightGBM, `max_iter` means `n_estimators`.
_SKLEARN_SETTINGS = """
    alpha bootstrap categorical_features ccp_alpha class_weight criterion early_stopping estimator
    interaction_cst l2_regularization learning_rate loss max_bins max_depth max_features max_iter
    max_leaf_nodes max_samples min_impurity_decrease min_samples_leaf min_samples_split
    min_weight_fraction_leaf monotonic_cst n_estimators n_iter_no_change n_jobs oob_score quantile
    random_state scoring subsample tol validation_fraction verbose warm_start
"""
_LIGHTGBM_SETTINGS = """
    alpha bagging_fraction bagging_freq boosting_type cat_l2 cat_smooth class_weight
    colsample_bynode colsample_bytree deterministic extra_trees feature_fraction force_col_wise
    force_row_wise importance_type interaction_constraints is_unbalance lambda_l1 lambda_l2
    learning_rate max_bin max_cat_threshold max_cat_to_onehot max_delta_step max_depth max_leaves
    metric min_child_samples min_child_weight min_data_in_leaf min_data_per_group min_split_gain
    monotone_constraints n_estimators n_jobs num_leaves num_threads objective path_smooth
    random_state reg_alpha reg_lambda scale_pos_weight subsample subsample_for_bin subsample_freq
    verbose verbosity
"""
_XGBOOST_SETTINGS = """
    alpha base_score booster colsample_bylevel colsample_bynode colsample_bytree enable_categorical
    eval_metric feature_types gamma grow_policy importance_type interaction_constraints
    learning_rate max_bin max_cat_threshold max_cat_to_onehot max_delta_step max_depth max_leaves
    min_child_weight missing monotone_constraints n_estimators n_jobs num_parallel_tree objective
    random_state reg_alpha reg_lambda scale_pos_weight subsample tree_method verbosity
"""
_KNOWN_FIT_PARAMS = {"sample_weight", "categorical_feature"}


class EnsembleRoute(Route):
    varies = frozenset({"n_estimators", "max_iter"})

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._objection = cache(self._objection_to)

    def models(self) -> tuple[type, ...]:
        return *_LISTED, *_HISTOGRAM, *_lightgbm(), *_xgboost()

    def claim(self, candidate: Candidate, demands: Demands) -> Claim | Refusal:
        template = candidate.template
        parameter = _prefixes(template.model).parameter
        if set(candidate.varied) != {parameter}:
            return Refusal(f"only candidates that differ in {parameter} can share a fit")
        size = candidate.varied[parameter]
        if not isinstance(size, Integral) or isinstance(size, bool) or int(size) < 1:
            return Refusal(f"{parameter} is not a whole number above 0")
        if reason := demands.why_each_model_is_seen:
            return Refusal(reason)
        return self._objection(template) or Claim(
            "shared fit",
            f"the largest {parameter} serves the smaller",
            template,
            template,
            int(size),
        )

    def run(self, groups: list[Group], job: ScoringJob, progress: Progress) -> None:
        bundles = []
        for group in groups:
            job.note(group.route, group.reason, group.members)
            template, prefixes = group.common, _prefixes(group.common.model)
            bundles.append(
                [
                    PlannedFit(
                        number, template.estimator, template.steps, prefixes=prefixes, size=size
                    )
                    for number, size in zip(group.members, group.settings, strict=True)
                ]
            )
        run_fits(bundles, job, progress)

    def _objection_to(self, template: Template) -> Refusal | None:
        model = template.model
        if unknown := template.unknown_settings(_known_settings(model)):
            return unknown
        if unknown_params := set(template.steps[-1].fit_params) - _KNOWN_FIT_PARAMS:
            return Refusal(f"the fit parameter {min(unknown_params)} may stop or steer the fit")
        booster = getattr(model, "boosting_type", None) or getattr(model, "booster", None)
        if booster not in (None, "gbdt", "goss", "gbtree"):
            return Refusal(f"under {booster}, the first trees are not the smaller model")
        if any(callable(getattr(model, name, None)) for name in ("objective", "scoring")):
            return Refusal("a function steers the fit")
        if not (isinstance(model.random_state, Integral) or self._needs_no_seed(template)):
            return Refusal(
                "separate fits would draw differently; an integer random_state shares one"
            )
        return None

    def _needs_no_seed(self, template: Template) -> bool:
        model = template.model
        if type(model) not in _HISTOGRAM:  # the other two libraries have a fixed seed by default
            return type(model) not in _LISTED and model.random_state is None
        if any(step.changes == "rows" for step in template.preprocessing) or model.max_features < 1:
            return False
        most_rows = {False: _SAMPLES_ABOVE, "auto": _STOPS_EARLY_ABOVE}.get(model.early_stopping, 0)
        return self.problem.n_rows <= most_rows


def _lightgbm() -> tuple[type, ...]:
    return imported("lightgbm", "LGBMClassifier", "LGBMRegressor")


def _xgboost() -> tuple[type, ...]:
    return imported("xgboost", "XGBClassifier", "XGBRegressor")


def _known_settings(model: Estimator) -> list[str]:
    if type(model) in _lightgbm():
        return _LIGHTGBM_SETTINGS.split()
    return (_XGBOOST_SETTINGS if type(model) in _xgboost() else _SKLEARN_SETTINGS).split()


def _prefixes(model: Estimator) -> Prefixes:
    if type(model) in _HISTOGRAM:
        return Prefixes("max_iter", _fit_histogram, _by_stages)
    if type(model) in _LISTED:
        return Prefixes("n_estimators", _fit_listed, _by_first_members)
    if type(model) in _lightgbm():
        return Prefixes("n_estimators", _fit_lightgbm, _by_lightgbm)
    return Prefixes("n_estimators", _fit_xgboost, _by_xgboost)


def _fit_listed(model: Estimator, X: Data, y: Data, params: Params) -> Sequence[int]:
    n_members = len(model.fit(X, y, **params).estimators_)  # it may have stopped early
    return [min(size, n_members) for size in range(1, model.n_estimators + 1)]


def _fit_histogram(model: Estimator, X: Data, y: Data, params: Params) -> Sequence[int]:
    n_members = model.fit(X, y, **params).n_iter_
    return [min(size, n_members) for size in range(1, model.max_iter + 1)]


def _fit_lightgbm(model: Estimator, X: Data, y: Data, params: Params) -> Sequence[int]:
    """A round that finds no split adds no tree, and yet a later round may add one."""
    members: list[int] = []
    model.fit(X, y, **params, callbacks=[lambda at: members.append(at.model.current_iteration())])
    return members


def _fit_xgboost(model: Estimator, X: Data, y: Data, params: Params) -> Sequence[int]:
    return range(1, model.fit(X, y, **params).get_booster().num_boosted_rounds() + 1)


def _by_first_members(model: Estimator, method: str, X: Data, sizes: list[int]) -> list[Any]:
    answers = []
    for size in sizes:
        smaller = copy(model).set_params(n_estimators=size)
        for name in ("estimators_", "estimator_weights_"):
            if hasattr(model, name):
                setattr(smaller, name, getattr(model, name)[:size])
        answers.append(getattr(smaller, method)(X))
    return answers


def _by_stages(model: Estimator, method: str, X: Data, sizes: list[int]) -> list[Any]:
    stages = enumerate(getattr(model, f"staged_{method}")(X), start=1)
    answers = {size: answer.copy() for size, answer in stages if size in sizes}
    return [answers[size] for size in sizes]


def _by_lightgbm(model: Estimator, method: str, X: Data, sizes: list[int]) -> list[Any]:
    classifier, objective = is_classifier(model), model.objective_
    is_sum = objective in (("binary", "multiclass") if classifier else ("regression",))
    if not is_sum or method not in ("predict", "predict_proba"):
        return [getattr(model, method)(X, num_iteration=size) for size in sizes]
    # Here a prediction follows from the sum of the trees, so each tree need be read only once.
    stops = sorted(set(sizes))
    first, predict = model.predict(X, raw_score=True, num_iteration=stops[0]), model.predict
    if isinstance(X, np.ndarray) and X.dtype.kind == "f":  # checked once, which costs the most
        predict = partial(model.booster_.predict, num_threads=model.booster_.params["num_threads"])
    stretches = (
        predict(X, raw_score=True, start_iteration=start, num_iteration=stop - start)
        for start, stop in pairwise(stops)
    )
    answers = dict(zip(stops, accumulate(stretches, initial=first), strict=True))
    for size, sums in answers.items() if classifier else ():
        if objective == "binary":
            proba = np.column_stack([1 - expit(sums), expit(sums)])
        else:
            proba = softmax(sums, axis=1)
        answers[size] = model.classes_[proba.argmax(axis=1)] if method == "predict" else proba
    return [answers[size] for size in sizes]


def _by_xgboost(model: Estimator, method: str, X: Data, sizes: list[int]) -> list[Any]:
    return [getattr(model, method)(X, iteration_range=(0, size)) for size in sizes]
