"""What every search shares: fitting, choosing, refitting and acting as the chosen model."""

import time
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn import model_selection
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import get_tags
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from kinfold._errors import InputError
from kinfold._types import Data, Estimator, Params
from kinfold.engine import Engine, configure
from kinfold.runtime import running
from kinfold.scoring import Criterion, Problem, Scoring, is_several, make_criteria, make_splits
from kinfold.search._callbacks import FitTasks, callback_router
from kinfold.search._failures import warn_of_failures, warn_of_non_finite
from kinfold.search._history import History, Round
from kinfold.search._metadata import (
    Metadata,
    distribute,
    make_router,
    scorer_key,
    warn_of_swapped_in_learners,
)
from kinfold.search._parts import SearchMarker, refuse_inner_checkpoints, routing_is_on
from kinfold.search._selection import SearchRun, Selection, Strategy, choosing_metric, select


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


class BaseSearch(SearchMarker, CallbackSupportMixin, MetaEstimatorMixin, BaseEstimator):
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
    to_optimum: bool

    def _strategy(self, run: SearchRun) -> Strategy:
        raise NotImplementedError

    def _finalists(self, history: History) -> list[Round]:
        """The last rounds, from which the winner may come."""
        return history.rounds

    @with_callbacks
    def fit(self, X: Data, y: Data = None, **params: Any) -> Self:
        """Score the candidates, then refit the best on all the rows.

        Parameters
        ----------
        X, y : array-like
            The features, and the target if there is one.
        **params
            For the estimator's `fit`, unless metadata routing is on. `sample_weight` also weighs
            the scores. `groups` goes to the splitter, and to a model that learns from groups.

        Returns
        -------
        self
            The fitted search.
        """
        refuse_inner_checkpoints(self.estimator)
        run = self._new_run(X, y, params)
        root = self._init_callback_context(max_subtasks=2 if self.refit else 1)
        tasks = FitTasks(self, root, run.engine.problem, params)
        with running("Searching", self.checkpoint, (X, y, params), self) as progress:
            selection = select(self, run, progress, tasks.open_round)
        tasks.close_rounds()
        self._describe(selection)
        if self.refit:
            self._refit(run.engine, tasks)
        tasks.finish()
        return self

    def plan(self, X: Data, y: Data = None, **params: Any) -> str:
        """Say how `fit` would score its first round of candidates, without scoring any.

        Parameters
        ----------
        X, y, **params
            As in `fit`.

        Returns
        -------
        str
            A line for each route, with its number of candidates and the reason.
        """
        run = clone(self)._new_run(X, y, params)  # a clone, so that no random draw is used up
        return str(run.engine.plan(next(self._strategy(run)).candidates, run.scoring))

    def _new_run(self, X: Data, y: Data, params: Params) -> SearchRun:
        metadata = self._distribute(params)
        problem = Problem(X, y, metadata.fit)
        pre_dispatch = getattr(self, "pre_dispatch", "2*n_jobs")  # halving has none
        engine = Engine(
            metadata.estimator, problem, self.n_jobs, pre_dispatch, to_optimum=self.to_optimum
        )
        return SearchRun(
            engine,
            Scoring(metadata.criteria, self.pool, self.error_score, self.return_train_score),
            np.arange(problem.n_rows),
            make_splits(self.cv, self.estimator, problem.X, problem.y, metadata.split),
            getattr(self, "random_state", None),
        )

    def _distribute(self, params: Params) -> Metadata:
        if not (isinstance(self.refit, bool | np.bool_ | str) or callable(self.refit)):
            raise InputError(
                f"refit={self.refit!r} is not valid. Use True, False, a metric or a function."
            )
        criteria = make_criteria(self.estimator, self.scoring)
        if is_several(self.scoring):
            choosing_metric(self.refit, [criterion.name for criterion in criteria])
        if params.get("groups") is not None:
            warn_of_swapped_in_learners(self)
        return distribute(
            params,
            owner=self,
            estimator=self.estimator,
            cv=self.cv,
            criteria=criteria,
            weigh_scores=True,
            callbacks=callback_router(self),
        )

    def _describe(self, selection: Selection) -> None:
        """Set the attributes of a finished search, all but the refitted model's."""
        run, history = selection.run, selection.run.history
        warn_of_failures(history.rounds)
        warn_of_non_finite(history.rounds)
        for stale in [name for name in vars(self) if name.startswith("best_")]:
            delattr(self, stale)
        for name, value in run.attributes.items():
            setattr(self, name, value)
        self.cv_results_ = history.results()
        self.n_splits_ = len(run.splits)
        self.multimetric_ = is_several(self.scoring) or history.metrics != ["score"]
        scorers = {criterion.name: criterion.scorer for criterion in run.scoring.criteria}
        self.scorer_ = scorers if is_several(self.scoring) else scorers["score"]
        self.pooled_ = sorted(history.rounds[-1].table.pooled)
        explanation = run.engine.explain()
        self.route_, self.route_reason_ = explanation.route, explanation.reason
        if selection.best is not None:
            self.best_index_, self.best_params_ = selection.best, selection.params
            if not callable(self.refit):
                self.best_score_ = selection.score
        if self.verbose:
            print(f"Scored {len(history.candidates)} candidates on {self.n_splits_} splits.")
            print(self.route_reason_)

    def _refit(self, engine: Engine, tasks: FitTasks) -> None:
        model, problem = configure(engine.estimator, self.best_params_), engine.problem
        data = (problem.X,) if problem.y is None else (problem.X, problem.y)
        with tasks.around_refit(model):
            started = time.perf_counter()
            model.fit(*data, **problem.fit_params)
            self.refit_time_ = time.perf_counter() - started
        self.best_estimator_ = model

    def score(self, X: Data, y: Data = None, **params: Any) -> Any:
        """Score the refitted model by `scoring`, or else by its own `score`.

        Parameters
        ----------
        X, y : array-like
            The rows to score it on.
        **params
            For the scorer, with metadata routing on.

        Returns
        -------
        float or dict
            Of several metrics, the one that `refit` names, or all if `refit` is a function.
        """
        self._require_refit("score")
        check_is_fitted(self)
        if params and not routing_is_on():
            raise InputError(
                f"Passing {sorted(params)} to score is only supported if metadata routing is on. "
                "Call sklearn.set_config(enable_metadata_routing=True)."
            )
        dealt = process_routing(self, "score", **params)

        def measure(criterion: Criterion) -> Any:
            asked = dealt[scorer_key(criterion)]["score"]
            return criterion.scorer(self.best_estimator_, X, y, **asked)

        criteria = {c.name: c for c in make_criteria(self.estimator, self.scoring)}
        named = self.multimetric_ and isinstance(self.refit, str)
        if not is_several(self.scoring):
            scores = measure(criteria["score"])  # a function may return several
            return scores[self.refit] if named else scores
        if named:
            return measure(criteria[self.refit])
        return {name: measure(criterion) for name, criterion in criteria.items()}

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
        criteria = make_criteria(self.estimator, self.scoring)
        return make_router(self, self.estimator, self.cv, criteria, callback_router(self))

    def _sk_visual_block_(self) -> Any:
        """A notebook shows the tuned model. This hook of scikit-learn's has no public form."""
        return model_selection.GridSearchCV._sk_visual_block_(self)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.estimator_type = inner.estimator_type
        tags.classifier_tags = deepcopy(inner.classifier_tags)
        tags.regressor_tags = deepcopy(inner.regressor_tags)
        tags.target_tags.multi_output = inner.target_tags.multi_output
        tags.input_tags.pairwise = inner.input_tags.pairwise
        tags.input_tags.sparse = inner.input_tags.sparse
        return tags
