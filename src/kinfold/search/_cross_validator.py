"""Cross-validate an estimator. A search is nested, with all its levels on one engine."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.base import is_classifier

from kinfold._rows import count_rows, take_params, take_rows
from kinfold._types import Data, Estimator, Ints, Params
from kinfold.engine import Engine
from kinfold.runtime import Progress, budget
from kinfold.scoring import (
    Criterion,
    Failure,
    Problem,
    ScoreTable,
    Scoring,
    Splits,
    is_several,
    make_criteria,
    make_splits,
)
from kinfold.search._base import BaseSearch, refuse_inner_checkpoints
from kinfold.search._failures import nothing_usable, warn_of_failures
from kinfold.search._grid import GridSearchCV
from kinfold.search._halving import HalvingGridSearchCV, HalvingRandomSearchCV
from kinfold.search._history import Round
from kinfold.search._random import RandomizedSearchCV
from kinfold.search._routing import route, routing_is_on, uses_groups
from kinfold.search._trials import Trial, run_trials

_DROP_INS = {
    search.__name__: search
    for search in (GridSearchCV, RandomizedSearchCV, HalvingGridSearchCV, HalvingRandomSearchCV)
}
_SCORES_BYTES = 1600  # a split's scores and times, for a usual number of candidates


def as_kinfold(estimator: Estimator) -> Estimator:
    """scikit-learn's own searches become their drop-ins, so that they nest as well."""
    kind = type(estimator)
    if kind.__name__ in _DROP_INS and kind.__module__.startswith(model_selection.__name__):
        return _DROP_INS[kind.__name__](**estimator.get_params(deep=False))
    return estimator


@dataclass
class CrossRun:
    table: ScoreTable  # one row
    # For a search: each split's winner, and that winner's own score in the search.
    chosen: list[Params] = field(default_factory=list)
    best_scores: list[float] = field(default_factory=list)
    tried: list[Params] = field(default_factory=list)  # in the last split


class CrossValidator:
    def __init__(
        self,
        estimator: Estimator,
        X: Data,
        y: Data,
        *,
        cv: Any,
        groups: Data = None,
        scoring: Any = None,
        scored: bool = True,
        params: Params | None = None,
        n_jobs: int | None = None,
        pre_dispatch: Any = "2*n_jobs",
        keep_models: bool = False,
    ) -> None:
        refuse_inner_checkpoints(estimator)
        self._keep_models = keep_models
        estimator = estimator if keep_models else as_kinfold(estimator)
        if groups is not None and count_rows(groups) != count_rows(X):
            raise ValueError(
                f"groups has {count_rows(groups)} entries and X has {count_rows(X)} rows. "
                "Give one group for each row."
            )
        params = dict(params or {}) | ({} if groups is None else {"groups": groups})
        criteria = make_criteria(estimator, scoring) if scored else ()
        routed = route("cross-validation", estimator, cv, criteria, params, weigh_scores=False)
        self.criteria, self._split_params, fit_params = routed.criteria, routed.split, routed.fit
        inner_cv = estimator.cv if isinstance(as_kinfold(estimator), BaseSearch) else None
        if "groups" in params and not routing_is_on() and uses_groups(inner_cv):
            fit_params["groups"] = params["groups"]

        self.search: BaseSearch | None = None
        if isinstance(estimator, BaseSearch) and estimator.refit and not keep_models:
            inner = estimator._route(fit_params)
            outer = [_as_seen_through(estimator, inner.criteria, c) for c in self.criteria]
            if all(outer):
                self.search, self.criteria = estimator, tuple(filter(None, outer))
                self._inner, fit_params = inner, inner.fit
                n_jobs = estimator.n_jobs if n_jobs is None else n_jobs
                estimator = estimator.estimator
        self.problem = Problem(X, y, fit_params)
        self.engine = Engine(estimator, self.problem, n_jobs, pre_dispatch)
        self.classifier = is_classifier(estimator)

    def split(self, cv: Any) -> Splits:
        problem = self.problem
        return make_splits(cv, self.engine.estimator, problem.X, problem.y, self._split_params)

    def run(
        self,
        splits: Splits,
        scoring: Scoring,
        progress: Progress,
        report: bool = True,
    ) -> CrossRun:
        """`report` warns of splits that failed, and raises if all did."""
        if self.search is None:
            table = self.engine.score_choices(None, splits, scoring, progress, self._keep_models)
            run = CrossRun(table)
        else:
            run = self._nested(self.search, splits, scoring, progress)
        if not report:
            return run
        rounds = [Round([{}], run.table, {})]
        spoiled = np.logical_and.reduce(
            [run.table.failed(name) for name in run.table.test or [None]]
        )
        if spoiled.all():
            raise nothing_usable(rounds, "Every split failed.")
        warn_of_failures(rounds)
        return run

    def trial(self, rows: Ints, train_scores: bool = False) -> Trial:
        """The search, ready to run on some rows as a fresh clone of it would."""
        search, problem = self.search, self.problem
        assert search is not None
        X, y = take_rows(problem.X, rows), take_rows(problem.y, rows)
        params = take_params(self._inner.split, rows, problem.n_rows)
        splits = make_splits(deepcopy(search.cv), search.estimator, X, y, params)
        scoring = Scoring(self._inner.criteria, search.pool, search.error_score, train_scores)
        random_state = deepcopy(getattr(search, "random_state", None))
        return Trial(self.engine, scoring, rows, splits.within(rows), random_state)

    def _nested(
        self,
        search: BaseSearch,
        splits: Splits,
        scoring: Scoring,
        progress: Progress,
    ) -> CrossRun:
        chosen: list[Params | ValueError] = []
        best_scores, troubled = [], []
        for wave in self._waves(search, splits):
            run_trials(wave, search._strategy, progress.part(0.95 * len(wave) / len(splits)))
            for trial in wave:
                history = trial.history
                troubled += [round_ for round_ in history.rounds if round_.table.failures]
                try:
                    best = search._choose(trial)
                except ValueError as error:
                    if scoring.error_score == "raise":
                        raise
                    chosen.append(error)
                    best_scores.append(np.nan)
                    continue
                assert best is not None
                metric = search._choosing_metric(history.metrics)
                chosen.append(history.candidates[best])
                best_scores.append(history.means(metric)[best] if metric else np.nan)

        winners = [params for params in chosen if isinstance(params, dict)]
        if not winners:
            assert isinstance(chosen[0], ValueError)
            raise chosen[0]
        warn_of_failures(troubled)
        # A split whose search failed is scored with a stand-in, and that score is then struck out.
        choices = [params if isinstance(params, dict) else winners[0] for params in chosen]
        table = self.engine.score_choices(choices, splits, scoring, progress.part(0.05))
        for split, outcome in enumerate(chosen):
            if isinstance(outcome, ValueError):
                spoiled = np.arange(len(splits)) if table.pooled else np.array([split])
                table.fail(Failure(0, spoiled, outcome, "fit"))
        table.mark_failures()
        return CrossRun(table, choices, best_scores, history.candidates)

    def _waves(self, search: BaseSearch, splits: Splits) -> Iterator[list[Trial]]:
        wave, held = [], 0
        for split in splits:
            wave.append(
                self.trial(split.train, search.return_train_score and callable(search.refit))
            )
            folds = wave[-1].splits.folds
            size = sum(f.train.nbytes + f.test.nbytes + _SCORES_BYTES * f.n_splits for f in folds)
            held += size
            if held + size > budget.allowance(budget.INNER_SPLITS):
                yield wave
                wave, held = [], 0
        if wave:
            yield wave


def _as_seen_through(
    search: BaseSearch, inner: tuple[Criterion, ...], outer: Criterion
) -> Criterion | None:
    """The same measure of the search's winner, or None if it needs the fitted search itself."""
    if not outer.is_default:
        return outer if outer.reads_only_predictions else None
    if isinstance(search.refit, str):
        inner = tuple(criterion for criterion in inner if criterion.name == search.refit)
    elif is_several(search.scoring):
        return None
    if not inner:
        return None
    return replace(inner[0], name=outer.name, params=inner[0].params if routing_is_on() else {})
