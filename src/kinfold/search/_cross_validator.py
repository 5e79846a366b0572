"""Cross-validate any estimator. A search is nested on one engine if it can be, or else fitted."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import clone, is_classifier
from sklearn.pipeline import Pipeline

from kinfold._errors import InputError
from kinfold._rows import count_rows
from kinfold._types import Data, Estimator, Params
from kinfold.engine import Engine, has_callbacks
from kinfold.runtime import Progress
from kinfold.scoring import Criterion, Problem, Scoring, Splits, make_criteria, make_splits
from kinfold.search._failures import nothing_usable, warn_of_failures
from kinfold.search._grid import GridSearchCV
from kinfold.search._halving import HalvingGridSearchCV, HalvingRandomSearchCV
from kinfold.search._history import Round, plain_params
from kinfold.search._metadata import distribute
from kinfold.search._nested import (
    CrossRun,
    NestedSearch,
    acts_as_its_winner,
    as_seen_through,
    can_nest,
)
from kinfold.search._parts import Part, learners_in, refuse_inner_checkpoints, searches_in
from kinfold.search._random import RandomizedSearchCV

_DROP_INS = {
    search.__name__: search
    for search in (GridSearchCV, RandomizedSearchCV, HalvingGridSearchCV, HalvingRandomSearchCV)
}


@dataclass(frozen=True)
class CrossValidator:
    """An estimator and its data, ready to be scored on any splits. `make_validator` builds it."""

    engine: Engine
    criteria: tuple[Criterion, ...]
    split_params: Params
    searches: list[Part]  # all that tune inside each split, wherever they lie in the estimator
    nested: NestedSearch | None  # if the estimator is a search that need not really be fitted
    keep_models: bool
    keep_choices: bool

    @property
    def problem(self) -> Problem:
        return self.engine.problem

    @property
    def classifier(self) -> bool:
        return bool(is_classifier(self.engine.estimator))

    @property
    def search(self) -> Estimator | None:
        """The search whose choices are reported, Kinfold's or scikit-learn's, if there is one."""
        part = _outermost(self.searches)
        return None if part is None else part.estimator

    def split(self, cv: Any) -> Splits:
        problem = self.problem
        return make_splits(cv, self.engine.estimator, problem.X, problem.y, self.split_params)

    def run(
        self, splits: Splits, scoring: Scoring, progress: Progress, report: bool = True
    ) -> CrossRun:
        """`report` warns of splits that failed, and raises if all did."""
        if self.nested is None:
            run = self._fit_each_split(splits, scoring, progress)
        else:
            run = self.nested.run(splits, scoring, progress)
        if report:
            rounds = [Round([{}], run.table, {})]
            if all(run.table.failed(name).all() for name in run.table.test or [None]):
                raise nothing_usable(rounds, "Every split failed.")
            warn_of_failures(rounds)
        return run

    def _fit_each_split(self, splits: Splits, scoring: Scoring, progress: Progress) -> CrossRun:
        part = _outermost(self.searches) if self.keep_choices else None
        if part is None:
            table = self.engine.score_choices(None, splits, scoring, progress, self.keep_models)
            return CrossRun(table)
        table = self.engine.score_choices(
            None, splits, scoring, progress, keep_models=True, summarise=partial(_choice_of, part)
        )
        choices: list[Any] = [table.models.get(split) for split in range(len(splits))]
        if not all(choices):
            return CrossRun(table)
        return CrossRun(
            table,
            chosen=[choice["params"] for choice in choices],
            best_scores=[choice["score"] for choice in choices],
            tried=choices[-1]["tried"],
        )


def make_validator(
    estimator: Estimator,
    X: Data,
    y: Data,
    *,
    cv: Any,
    groups: Data = None,
    time: Data = None,
    scoring: Any = None,
    scored: bool = True,
    params: Params | None = None,
    n_jobs: int | None = None,
    pre_dispatch: Any = "2*n_jobs",
    to_optimum: bool = False,
    keep_models: bool = False,
    keep_choices: bool = False,
) -> CrossValidator:
    """`groups` and `time` are as in `distribute`.

    `keep_choices` asks, in place of the models, what a search chose in each split even where it
    must really be fitted.
    """
    refuse_inner_checkpoints(estimator)
    if learners_in(estimator):  # scikit-learn's searches would keep the groups from them
        estimator = as_kinfold_throughout(estimator)
    elif not keep_models:
        estimator = as_kinfold(estimator)
    outer = distribute(
        with_groups(params, groups, X),
        owner="cross-validation",
        estimator=estimator,
        cv=cv,
        criteria=make_criteria(estimator, scoring) if scored else (),
        time=time,
    )
    estimator, searches = outer.estimator, searches_in(outer.estimator)

    nested, criteria = None, outer.criteria
    if can_nest(estimator) and not keep_models:
        inner = estimator._distribute(outer.fit)
        seen = [as_seen_through(estimator, inner.criteria, c) for c in criteria]
        if all(seen):
            n_jobs = estimator.n_jobs if n_jobs is None else n_jobs
            problem, to_optimum = Problem(X, y, inner.fit), to_optimum or estimator.to_optimum
            engine = Engine(inner.estimator, problem, n_jobs, pre_dispatch, to_optimum=to_optimum)
            nested, criteria = NestedSearch(estimator, engine, inner), tuple(filter(None, seen))
    if nested is None:
        problem = Problem(X, y, outer.fit)
        engine = Engine(estimator, problem, n_jobs, pre_dispatch, to_optimum=to_optimum)
        if keep_choices:
            criteria = tuple(_named_after_search(c, _outermost(searches)) for c in criteria)
    return CrossValidator(
        engine=engine,
        criteria=criteria,
        split_params=outer.split,
        searches=searches,
        nested=nested,
        keep_models=keep_models,
        keep_choices=keep_choices,
    )


def with_groups(params: Params | None, groups: Data, X: Data) -> Params:
    if groups is None:
        return dict(params or {})
    if count_rows(groups) != count_rows(X):
        raise InputError(
            f"groups has {count_rows(groups)} entries and X has {count_rows(X)} rows. "
            "Give one group for each row."
        )
    return dict(params or {}) | {"groups": groups}


def _outermost(searches: list[Part]) -> Part | None:
    """The one search that holds any others. Searches side by side have no one winner."""
    if not searches:
        return None
    first = searches[0]
    inside = [any(w is first.estimator for w, _ in part.wrappers) for part in searches[1:]]
    return first if all(inside) else None


def _choice_of(part: Part, model: Estimator) -> Params | None:
    """What the search in a fitted model chose, in plain values that a checkpoint can hold."""
    search: Any = part.fitted_in(model)
    if not hasattr(search, "best_params_"):
        return None
    means = search.cv_results_.get("mean_test_score")  # a `refit` function sets no best_score_
    score = getattr(search, "best_score_", np.nan if means is None else means[search.best_index_])
    tried = getattr(search, "all_cv_results_", search.cv_results_)["params"]
    return {
        "params": plain_params(search.best_params_),
        # Inside a wrapper such as a transformed target, a search's score is on another scale.
        "score": float(score) if part.is_final else np.nan,
        "tried": [plain_params(params) for params in tried],
    }


def _named_after_search(criterion: Criterion, part: Part | None) -> Criterion:
    """A pipeline's own score is its last step's, so for a search it is the search's metric."""
    if part is None or not criterion.is_default or not part.is_final:
        return criterion
    search = as_kinfold(part.estimator)
    if not acts_as_its_winner(search) or any(type(w) is not Pipeline for w, _ in part.wrappers):
        return criterion
    own = as_seen_through(search, make_criteria(search.estimator, search.scoring), criterion)
    if own is None or own.metric is None:
        return criterion
    if own.label is None:  # Kinfold's own scorer, which can score the whole pipeline
        return replace(own, params=criterion.params)
    return replace(own, scorer=criterion.scorer, is_default=True, params=criterion.params)


def as_kinfold(estimator: Estimator) -> Estimator:
    """The drop-in, so that it nests as well. A subclass, or a search with callbacks, stays."""
    kind = type(estimator)
    theirs = kind.__name__ in _DROP_INS and kind.__module__.startswith(model_selection.__name__)
    if theirs and not has_callbacks(estimator):
        return _DROP_INS[kind.__name__](**estimator.get_params(deep=False))
    return estimator


def as_kinfold_throughout(estimator: Estimator) -> Estimator:
    """`as_kinfold` for the searches inside pipelines and wrappers too."""
    estimator = clone(estimator)
    for part in reversed(searches_in(estimator)):
        if part.path:
            estimator.set_params(**{part.path: as_kinfold(part.estimator)})
    return as_kinfold(estimator)
