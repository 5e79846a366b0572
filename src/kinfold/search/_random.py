"""Random search, and the usual prior for k."""

import warnings
from collections.abc import Hashable
from math import sqrt
from typing import Any

import numpy as np
from scipy.stats import poisson
from sklearn.model_selection import ParameterSampler

from kinfold._checks import check_count
from kinfold._types import Estimator, Folder, Params
from kinfold.engine import fingerprint
from kinfold.search._base import BaseSearch
from kinfold.search._selection import RoundRequest, SearchRun, Strategy

_PATIENCE = 1000  # repeats in a row, after which the distributions count as used up


def k_prior(n_rows: int) -> Any:
    """A distribution for `n_neighbors`: 1 plus a Poisson, with mean √n_rows, so never 0.

    Parameters
    ----------
    n_rows : int
        The number of training rows.

    Returns
    -------
    SciPy distribution
        For a random search's `param_distributions`.

    Examples
    --------
    >>> float(k_prior(400).mean())
    20.0
    """
    return poisson(sqrt(check_count("n_rows", n_rows)) - 1, loc=1)


def draw_candidates(
    distributions: Any, count: int, random_state: Any, unique: bool
) -> list[Params]:
    grids = [distributions] if isinstance(distributions, dict) else distributions
    sampler = ParameterSampler(distributions, count, random_state=random_state)
    if not unique or not any(hasattr(values, "rvs") for grid in grids for values in grid.values()):
        return list(sampler)  # lists alone are sampled without replacement
    distinct: dict[Hashable, Params] = {}
    repeats = 0
    for params in ParameterSampler(distributions, count * _PATIENCE, random_state=random_state):
        repeats = repeats + 1 if fingerprint(params) in distinct else 0
        distinct.setdefault(fingerprint(params), params)
        if len(distinct) == count or repeats == _PATIENCE:
            break
    if len(distinct) < count:
        warnings.warn(
            f"The distributions gave only {len(distinct)} distinct candidates, not n_iter={count}.",
            stacklevel=2,
        )
    return list(distinct.values())


class RandomizedSearchCV(BaseSearch):
    """Score random draws of parameters; a drop-in for scikit-learn's, with the same draws.

    A candidate that is drawn twice is listed twice and scored once.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    param_distributions : dict or list of dicts
        Each parameter's name, and a list or a SciPy distribution. `k_prior` is one for k.
    n_iter : int, default=10
        How many candidates to draw.
    random_state : int or RandomState, optional
        Seeds the draws.
    unique : bool, default=False
        Keep drawing until there are `n_iter` distinct candidates.
    scoring, n_jobs, refit, cv, verbose, pre_dispatch, error_score, return_train_score
        As in `GridSearchCV`.
    pool, checkpoint, to_optimum
        As in `GridSearchCV`.

    Attributes
    ----------
    cv_results_ : dict of arrays
        A row for each draw.
    best_estimator_, best_params_, best_score_, best_index_, route_, route_reason_
        As in `GridSearchCV`, and so are its other attributes.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> space = {"n_neighbors": k_prior(len(X))}
    >>> search = RandomizedSearchCV(KNeighborsClassifier(), space, unique=True, random_state=0)
    >>> len(set(search.fit(X, y).cv_results_["param_n_neighbors"]))
    10
    """

    _has_defined_results = True  # so its checkpoints outlast a release

    def __init__(
        self,
        estimator: Estimator,
        param_distributions: Any,
        *,
        n_iter: int = 10,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: int = 0,
        pre_dispatch: Any = "2*n_jobs",
        random_state: Any = None,
        error_score: Any = np.nan,
        return_train_score: bool = False,
        unique: bool = False,
        pool: bool | str = "auto",
        checkpoint: Folder | None = None,
        to_optimum: bool = False,
    ) -> None:
        self.estimator = estimator
        self.param_distributions = param_distributions
        self.n_iter = n_iter
        self.scoring = scoring
        self.n_jobs = n_jobs
        self.refit = refit
        self.cv = cv
        self.verbose = verbose
        self.pre_dispatch = pre_dispatch
        self.random_state = random_state
        self.error_score = error_score
        self.return_train_score = return_train_score
        self.unique = unique
        self.pool = pool
        self.checkpoint = checkpoint
        self.to_optimum = to_optimum

    def _strategy(self, run: SearchRun) -> Strategy:
        count = check_count("n_iter", self.n_iter)
        candidates = draw_candidates(self.param_distributions, count, run.random_state, self.unique)
        run.history.record(candidates, (yield RoundRequest(candidates, run.splits)))
