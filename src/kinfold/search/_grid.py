"""Grid search."""

from typing import Any

import numpy as np
from sklearn.model_selection import ParameterGrid

from kinfold._errors import InputError
from kinfold._types import Estimator, Folder, Params
from kinfold.search._base import BaseSearch
from kinfold.search._runs import Request, SearchRun, Strategy


def grid_candidates(param_grid: Any) -> list[Params]:
    candidates = list(ParameterGrid(param_grid))
    if not candidates:
        raise InputError("param_grid holds no candidates. Give it a dict of lists of values.")
    return candidates


class GridSearchCV(BaseSearch):
    """Score every combination of parameters; a drop-in for scikit-learn's.

    For k-NN, Kinfold's or scikit-learn's, one neighbour search per distance serves every k,
    weighting and split.

    Parameters
    ----------
    estimator, param_grid, scoring, refit, cv, verbose, pre_dispatch, error_score, \
return_train_score
        As in scikit-learn.
    n_jobs : int, optional
        Threads for k-NN, by default every core. Processes for other fits, by default one.
    pool : {"auto", True, False}, default="auto"
        Whether to score all the splits' predictions as one set. "auto" does so for a metric that
        is undefined on some split, such as R² under leave-one-out.
    checkpoint : path, optional
        A folder for finished work. A `fit` that was killed continues from it.

    Attributes
    ----------
    cv_results_, best_estimator_, best_index_, best_params_, best_score_, scorer_, n_splits_, \
refit_time_, multimetric_, classes_, n_features_in_, feature_names_in_
        As in scikit-learn. `best_score_` is optimistic: report `kinfold.evaluate` instead.
    route_ : str
        "shared graph", "search per split" or "fit per candidate"; several are joined by " + ".
    route_reason_ : str
    pooled_ : list of str
        The metrics that were pooled.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)})
    >>> search.fit(*load_iris(return_X_y=True)).route_
    'shared graph'
    """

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

    def _strategy(self, run: SearchRun) -> Strategy:
        candidates = grid_candidates(self.param_grid)
        run.history.record(candidates, (yield Request(candidates, run.splits)))
