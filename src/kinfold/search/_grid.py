"""Grid search."""

from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from kinfold._errors import InputError
from kinfold._types import Estimator, Folder, Params
from kinfold.search._base import BaseSearch
from kinfold.search._selection import RoundRequest, SearchRun, Strategy


def grid_candidates(param_grid: Any) -> list[Params]:
    candidates = list(ParameterGrid(param_grid))
    if not candidates:
        raise InputError("param_grid holds no candidates. Give it a dict of lists of values.")
    return candidates


class GridSearchCV(BaseSearch):
    """Score every combination of parameters; a drop-in for scikit-learn's.

    Candidates share whatever work they can without changing a score. For k-NN, Kinfold's or
    scikit-learn's, one neighbour search per distance serves every k, weighting and split.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_grid : dict or list of dicts
        Each parameter's name, and the values to try. A list is several grids, one after another.
    scoring : str, callable, list or dict, optional
        One metric or several. By default, the estimator's `score`.
    n_jobs : int, optional
        Threads for k-NN, by default every core. Processes for other fits, by default one.
    refit : bool, str or callable, default=True
        Whether to fit the winner on all the rows. With several metrics, the name of the one that
        chooses. A function, such as `OneStandardError`, takes `cv_results_` and returns an index.
    cv : int, splitter or list of index pairs, optional
        By default 5 unshuffled folds, stratified for a classifier.
    verbose : int, default=0
        Above 0, print how the scores were computed.
    pre_dispatch : int or str, default="2*n_jobs"
        How many tasks wait for the processes at a time.
    error_score : float or "raise", default=nan
        The score of a fit that fails.
    return_train_score : bool, default=False
        Whether to score the training rows too.
    pool : {"auto", True, False}, default="auto"
        Whether to score all the splits' predictions as one set. "auto" does so for a metric that
        is undefined on some split, such as R² under leave-one-out.
    checkpoint : path, optional
        A folder for finished work. A `fit` that was killed continues from it.
    to_optimum : bool, default=False
        Score logistic regression, lasso and elastic net by one warm path through the penalties,
        solved to the optimum. That is faster, but scikit-learn's solvers stop short of the
        optimum, so the scores differ slightly from theirs. The refit is still the estimator's own.

    Attributes
    ----------
    cv_results_ : dict of arrays
        A row for each candidate: its parameters, scores, rank and times.
    best_estimator_ : estimator
        The winner, fitted on all the rows. `predict` and the like are its.
    best_params_ : dict
        The winner's parameters.
    best_score_ : float
        The winner's mean score. It is optimistic: report `kinfold.evaluate` instead.
    best_index_ : int
        The winner's row in `cv_results_`.
    route_ : str
        How the scores were computed, such as "shared graph". Several routes are joined by " + ".
    route_reason_ : str
        Why, in a line for each group of candidates.
    pooled_ : list of str
        The metrics that were pooled.
    scorer_, n_splits_, refit_time_, multimetric_, classes_, n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)}).fit(X, y)
    >>> search.route_
    'shared graph'
    >>> search.predict(X[:2]).tolist()
    [0, 0]
    """

    _has_defined_results = True  # so its checkpoints outlast a release

    def __init__(
        self,
        estimator: Estimator,
        param_grid: Any,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
        pool: bool | str = "auto",
        checkpoint: Folder | None = None,
        to_optimum: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.pool = pool
        self.checkpoint = checkpoint
        self.to_optimum = to_optimum

    def _strategy(self, run: SearchRun) -> Strategy:
        candidates = grid_candidates(self.param_grid)
        run.history.record(candidates, (yield RoundRequest(candidates, run.splits)))
