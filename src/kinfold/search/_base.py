"""What every search shares: fitting, choosing, refitting and acting as the chosen model."""

import time
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kinfold._types import Data, Estimator, Folder, Params
from kinfold.engine import CallbackTasks, Engine, callback_metadata, configure, has_callbacks
from kinfold.runtime import running
from kinfold.scoring import Criterion, Problem, Scoring, is_several, make_criteria, make_splits
from kinfold.search._failures import nothing_usable, warn_of_failures
from kinfold.search._history import History, Round
from kinfold.search._one_standard_error import OneStandardError
from kinfold.search._routing import Routed, make_router, route, routing_is_on, scorer_key
from kinfold.search._trials import Strategy, Trial, run_trials


def _delegated(name: str) -> Any:
    """A method that the search has if its refitted model does."""

    def available(search: "BaseSearch") -> bool:
        search._require_refit(name)
        getattr(getattr(search, "best_estimator_", search.estimator), name)
        return True

    def method(self: "BaseSearch", X: Data) -> Any:
        check_is_fitted(self)
        return getattr(self.best_estimator_, name)(X)

    method.__name__ = method.__qualname__ = name
    method.__doc__ = f"Call `{name}` on the model refitted with the best parameters."
    return available_if(available)(method)


class BaseSearch(CallbackSupportMixin, MetaEstimatorMixin, BaseEstimator):
    """A subclass stores its arguments and writes `_strategy`, which only proposes candidates."""

    estimator: Estimator
    scoring: Any
    refit: Any
    cv: Any
    n_jobs: int | None
    verbose: int
    error_score: Any
    return_train_score: bool
    pool: bool | str
    checkpoint: Folder | None

    def _store(self, arguments: Params) -> None:
        """Set attributes. A constructor passes its `locals()`."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _strategy(self, trial: Trial) -> Strategy:
        raise NotImplementedError

    def _finalists(self, history: History) -> list[Round]:
        """The last rounds, from which the winner may come."""
        return history.rounds

    @with_callbacks
    def fit(self, X: Data, y: Data = None, **params: Any) -> Self:
        """Score the candidates, then refit the best on all the rows.

        `groups` goes to the splitter and other `params` to the estimator's `fit`, unless metadata
        routing is on. `sample_weight` also weighs the scores.
        """
        refuse_inner_checkpoints(self.estimator)
        routed = self._route(params)
        problem = Problem(X, y, routed.fit)
        reported = {"X": problem.X, "y": problem.y, "metadata": callback_metadata(params)}
        context = self._init_callback_context(max_subtasks=None)
        context.call_on_fit_task_begin(estimator=self, **reported)

        engine = Engine(
            self.estimator, problem, self.n_jobs, getattr(self, "pre_dispatch", "2*n_jobs")
        )
        trial = Trial(
            engine,
            Scoring(routed.criteria, self.pool, self.error_score, self.return_train_score),
            np.arange(problem.n_rows),
            make_splits(self.cv, self.estimator, problem.X, problem.y, routed.split),
            getattr(self, "random_state", None),
        )
        # Callbacks cost a Python call per candidate and split, so only those who ask pay for it.
        watched = any(map(has_callbacks, [self, *self.get_params().values()]))
        open_tasks = partial(CallbackTasks, context, self, "search") if watched else None
        with running("Searching", self.checkpoint, (X, y, params), self) as progress:
            run_trials([trial], self._strategy, progress, open_tasks)
        self._describe(trial)

        if self.refit:
            self._refit(problem, context.subcontext("refit-with-best-params"), reported)
        context.call_on_fit_task_end(estimator=self, **reported)
        return self

    def _route(self, params: Params) -> Routed:
        if not (isinstance(self.refit, bool | np.bool_ | str) or callable(self.refit)):
            raise ValueError(
                f"refit={self.refit!r} is not valid. Use True, False, a metric or a function."
            )
        criteria = make_criteria(self.estimator, self.scoring)
        if is_several(self.scoring):
            self._choosing_metric([criterion.name for criterion in criteria])
        return route(self, self.estimator, self.cv, criteria, params, weigh_scores=True)

    def _choosing_metric(self, metrics: list[str]) -> str | None:
        """The metric that picks the winner, unless a function or nothing does."""
        if metrics == ["score"]:
            return "score"
        if isinstance(self.refit, str) and self.refit in metrics:
            return self.refit
        if self.refit and not callable(self.refit):
            raise ValueError(
                f"refit={self.refit!r} does not say which of several metrics chooses the winner. "
                f"Use one of {metrics}, a function, or False."
            )
        return None

    def _choose(self, trial: Trial) -> int | None:
        """The winner's place among all the candidates scored."""
        history = trial.history
        finalists = History(self._finalists(history))
        metric = self._choosing_metric(history.metrics)
        if not any(
            round_.usable(name).any()
            for round_ in finalists.rounds
            for name in ([metric] if metric else history.metrics)
        ):
            raise nothing_usable(history.rounds, "No candidate could be scored.")
        n_finalists = len(finalists.candidates)
        if callable(self.refit):
            rule: Callable[[Any], Any] = self.refit
            if isinstance(rule, OneStandardError):
                rule = partial(
                    rule, n_folds=round(len(trial.rows) / trial.splits.test_sizes.mean())
                )
            best = rule(finalists.results())
            if not isinstance(best, Integral):
                raise TypeError(f"refit returned {best!r}. It must return an integer.")
            if not 0 <= int(best) < n_finalists:
                raise IndexError(f"refit returned {best}, but there are {n_finalists} candidates.")
        elif metric is None:
            return None
        else:
            usable = np.concatenate([round_.usable(metric) for round_ in finalists.rounds])
            best = np.flatnonzero(usable)[finalists.means(metric)[usable].argmax()]
        return len(history.candidates) - n_finalists + int(best)

    def _describe(self, trial: Trial) -> None:
        """Set the attributes of a finished search, all but the refitted model's."""
        history, best = trial.history, self._choose(trial)
        warn_of_failures(history.rounds)
        for stale in [name for name in vars(self) if name.startswith("best_")]:
            delattr(self, stale)
        self._store(trial.attributes)
        self.cv_results_ = history.results()
        self.n_splits_ = len(trial.splits)
        self.multimetric_ = is_several(self.scoring) or history.metrics != ["score"]
        scorers = {criterion.name: criterion.scorer for criterion in trial.scoring.criteria}
        self.scorer_ = scorers if is_several(self.scoring) else scorers["score"]
        self.pooled_ = sorted(history.rounds[-1].table.pooled)
        explanation = trial.engine.explain()
        self.route_, self.route_reason_ = explanation.route, explanation.reason
        if best is not None:
            self.best_index_, self.best_params_ = best, history.candidates[best]
            if not callable(self.refit):
                metric = self._choosing_metric(history.metrics)
                self.best_score_ = self.cv_results_[f"mean_test_{metric}"][best]
        if self.verbose:
            print(f"Scored {len(history.candidates)} candidates on {self.n_splits_} splits.")
            print(self.route_reason_)

    def _refit(self, problem: Problem, context: Any, reported: Params) -> None:
        model = configure(self.estimator, self.best_params_)
        with context.propagate_callback_context(model):
            context.call_on_fit_task_begin(estimator=self, **reported)
            started = time.perf_counter()
            model.fit(problem.X, *(() if problem.y is None else (problem.y,)), **problem.fit_params)
            self.refit_time_ = time.perf_counter() - started
        context.call_on_fit_task_end(estimator=self, **reported)
        self.best_estimator_ = model

    def score(self, X: Data, y: Data = None, **params: Any) -> Any:
        """Score the refitted model by `scoring`, or else by its own `score`."""
        self._require_refit("score")
        check_is_fitted(self)
        criteria = make_criteria(self.estimator, self.scoring)
        if params and not routing_is_on():
            raise ValueError(
                f"score takes {sorted(params)} only with sklearn.set_config("
                "enable_metadata_routing=True)."
            )
        routed = process_routing(self, "score", **params)

        def measure(criterion: Criterion) -> Any:
            return criterion.scorer(
                self.best_estimator_, X, y, **routed[scorer_key(criterion)]["score"]
            )

        scores = (
            {c.name: measure(c) for c in criteria}
            if is_several(self.scoring)
            else measure(criteria[0])
        )
        return scores[self.refit] if self.multimetric_ and isinstance(self.refit, str) else scores

    predict = _delegated("predict")
    predict_proba = _delegated("predict_proba")
    predict_log_proba = _delegated("predict_log_proba")
    decision_function = _delegated("decision_function")
    score_samples = _delegated("score_samples")
    transform = _delegated("transform")
    inverse_transform = _delegated("inverse_transform")

    @property
    def classes_(self) -> Any:
        return self._refitted("classes_")

    @property
    def n_features_in_(self) -> int:
        return self._refitted("n_features_in_")

    @property
    def feature_names_in_(self) -> Any:
        return self._refitted("feature_names_in_")

    def _refitted(self, name: str) -> Any:
        self._require_refit(name)
        check_is_fitted(self)  # its error is an AttributeError too
        return getattr(self.best_estimator_, name)

    def _require_refit(self, name: str) -> None:
        if not self.refit:
            raise AttributeError(
                f"{name} needs a refitted model, and this {type(self).__name__} has refit=False. "
                "Pass refit=True, or fit an estimator with best_params_."
            )

    def get_metadata_routing(self) -> Any:
        return make_router(
            self, self.estimator, self.cv, make_criteria(self.estimator, self.scoring)
        )

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags = deepcopy(inner.classifier_tags)
        tags.regressor_tags = deepcopy(inner.regressor_tags)
        tags.target_tags.multi_output = inner.target_tags.multi_output
        tags.input_tags.pairwise = inner.input_tags.pairwise
        tags.input_tags.sparse = inner.input_tags.sparse
        return tags


def refuse_inner_checkpoints(estimator: Estimator) -> None:
    """A folder serves one job, and a search that is cross-validated is one job for each split."""
    parts = estimator.get_params().values() if hasattr(estimator, "get_params") else ()
    for part in (estimator, *parts):
        if isinstance(part, BaseSearch) and part.checkpoint is not None:
            raise ValueError(
                f"This {type(part).__name__} would be fitted many times, so it cannot have its "
                f"own checkpoint={part.checkpoint!r}. Set that to None, and give the folder to "
                "the outer call."
            )
