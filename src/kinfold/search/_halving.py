"""Successive halving over a grid, and over random draws."""

from typing import Any

import numpy as np

from kinfold._checks import check_count
from kinfold._errors import InputError
from kinfold._types import Estimator, Folder, Params
from kinfold.search._grid import grid_candidates
from kinfold.search._halving_rounds import ROWS, HalvingSearch
from kinfold.search._random import draw_candidates
from kinfold.search._selection import SearchRun


class HalvingGridSearchCV(HalvingSearch):
    """Successive halving over a grid; a drop-in for scikit-learn's.

    Every candidate is scored on a small budget, and the best go on to a larger one.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_grid : dict or list of dicts
        Each parameter's name, and the values to try.
    factor : float, default=3
        Each round keeps one candidate in `factor`, and multiplies the budget by it.
    resource : str, default="n_samples"
        What survivors get more of: rows, a parameter of the estimator, or "splits". Few rows
        favour small k, so prefer "splits" for k-NN. A k that is larger than a subsample is not
        dropped; it joins the first round that has room for it.
    max_resources : int or "auto", default="auto"
        The largest budget. "auto" is all the rows or splits.
    min_resources : int, "exhaust" or "smallest", default="exhaust"
        The first round's budget. "exhaust" sets it so that the last round gets the most it can.
    aggressive_elimination : bool, default=False
        Repeat the first budget until the last round can have at most `factor` candidates.
    random_state : int or RandomState, optional
        Seeds the subsamples.
    scoring, n_jobs, refit, cv, verbose, error_score, return_train_score
        As in `GridSearchCV`.
    pool, checkpoint, to_optimum
        As in `GridSearchCV`.

    Attributes
    ----------
    cv_results_ : dict of arrays
        A row for each candidate in each round, with the columns "iter" and "n_resources".
    all_cv_results_ : dict of arrays
        The same, without the ranks.
    n_resources_, n_candidates_ : list of int
        Each round's budget, and how many candidates it scored.
    n_iterations_, n_required_iterations_, n_possible_iterations_ : int
        The rounds that ran, that the candidates call for, and that the budget allows.
    n_remaining_candidates_, min_resources_, max_resources_ : int
        As in scikit-learn.
    best_estimator_, best_params_, best_score_, best_index_, route_, route_reason_
        As in `GridSearchCV`, and so are its other attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> grid = {"n_neighbors": range(1, 28)}
    >>> search = HalvingGridSearchCV(KNeighborsClassifier(), grid, resource="splits", cv=9)
    >>> search.fit(X, y).n_candidates_
    [27, 9, 3]
    """

    def __init__(
        self,
        estimator: Estimator,
        param_grid: Any,
        *,
        factor: float = 3,
        resource: str = ROWS,
        max_resources: int | str = "auto",
        min_resources: int | str = "exhaust",
        aggressive_elimination: bool = False,
        cv: Any = 5,
        scoring: Any = None,
        refit: Any = True,
        error_score: Any = np.nan,
        return_train_score: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        pool: bool | str = "auto",
        checkpoint: Folder | None = None,
        to_optimum: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.factor = factor
        self.resource = resource
        self.max_resources = max_resources
        self.min_resources = min_resources
        self.aggressive_elimination = aggressive_elimination
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.pool = pool
        self.checkpoint = checkpoint
        self.to_optimum = to_optimum

    def _candidates(self, run: SearchRun, affordable: int) -> list[Params]:
        return grid_candidates(self.param_grid)


class HalvingRandomSearchCV(HalvingSearch):
    """Successive halving over random draws; a drop-in for scikit-learn's.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_distributions : dict or list of dicts
        Each parameter's name, and a list or a SciPy distribution. `k_prior` is one for k.
    n_candidates : int or "exhaust", default="exhaust"
        How many to draw. "exhaust" draws enough for the last round to get the largest budget.
    min_resources : int, "exhaust" or "smallest", default="smallest"
        The first round's budget.
    factor, resource, max_resources, aggressive_elimination
        As in `HalvingGridSearchCV`.
    random_state : int or RandomState, optional
        Seeds the draws and the subsamples.
    scoring, n_jobs, refit, cv, verbose, error_score, return_train_score
        As in `GridSearchCV`.
    pool, checkpoint, to_optimum
        As in `GridSearchCV`.

    Attributes
    ----------
    cv_results_, n_resources_, n_candidates_, best_estimator_, best_params_, best_score_
        As in `HalvingGridSearchCV`, and so are its other attributes.

    Examples
    --------
    >>> from scipy.stats import randint
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> space = {"n_neighbors": randint(1, 30)}
    >>> search = HalvingRandomSearchCV(KNeighborsClassifier(), space, resource="splits", cv=9)
    >>> search.fit(X, y).n_resources_
    [1, 3, 9]
    """

    def __init__(
        self,
        estimator: Estimator,
        param_distributions: Any,
        *,
        n_candidates: int | str = "exhaust",
        factor: float = 3,
        resource: str = ROWS,
        max_resources: int | str = "auto",
        min_resources: int | str = "smallest",
        aggressive_elimination: bool = False,
        cv: Any = 5,
        scoring: Any = None,
        refit: Any = True,
        error_score: Any = np.nan,
        return_train_score: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        pool: bool | str = "auto",
        checkpoint: Folder | None = None,
        to_optimum: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_distributions = param_distributions
        self.n_candidates = n_candidates
        self.factor = factor
        self.resource = resource
        self.max_resources = max_resources
        self.min_resources = min_resources
        self.aggressive_elimination = aggressive_elimination
        self.cv = cv
        self.scoring = scoring
        self.refit = refit
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.pool = pool
        self.checkpoint = checkpoint
        self.to_optimum = to_optimum

    def _candidates(self, run: SearchRun, affordable: int) -> list[Params]:
        count = affordable
        if self.n_candidates != "exhaust":
            count = check_count("n_candidates", self.n_candidates)
        elif self.min_resources == "exhaust":
            raise InputError(
                "n_candidates and min_resources cannot be both set to 'exhaust'. Give one a number."
            )
        return draw_candidates(self.param_distributions, count, run.random_state, unique=False)
