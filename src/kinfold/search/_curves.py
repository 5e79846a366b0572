"""Drop-ins for scikit-learn's validation and learning curves."""

import warnings
from typing import Any

import numpy as np
from sklearn import model_selection
from sklearn.utils import check_random_state

from kinfold._errors import InputError
from kinfold._types import Data, Estimator, Floats, Ints, Params
from kinfold.engine import Engine
from kinfold.runtime import running
from kinfold.scoring import Fold, Problem, Scoring, Splits, make_criteria, make_splits
from kinfold.search._cross_validator import make_validator, with_groups
from kinfold.search._failures import nothing_usable, warn_of_failures
from kinfold.search._history import Round
from kinfold.search._metadata import distribute
from kinfold.search._validation import require_one_metric, warn_if_pooled


def validation_curve(
    estimator: Estimator,
    X: Data,
    y: Data,
    *,
    param_name: str,
    param_range: Any,
    groups: Data = None,
    cv: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
    pre_dispatch: Any = "all",
    verbose: int = 0,
    error_score: Any = np.nan,
    params: Params | None = None,
    to_optimum: bool = False,
) -> tuple[Floats, Floats]:
    """Training and test scores for each value of one parameter; a drop-in for scikit-learn's.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn estimator or pipeline.
    X, y : array-like
        The features and the target.
    param_name : str
        The parameter to vary.
    param_range : array-like
        Its values.
    groups, cv, scoring, n_jobs, pre_dispatch, verbose, error_score, params, to_optimum
        As in `cross_val_score`.

    Returns
    -------
    train_scores : ndarray of shape (n_values, n_splits)
        On the rows that were fitted.
    test_scores : ndarray of shape (n_values, n_splits)
        On the rows that were held out.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> train, test = validation_curve(
    ...     KNeighborsClassifier(), X, y, param_name="n_neighbors", param_range=[1, 5, 25]
    ... )
    >>> float(train[0].mean()), test.shape
    (1.0, (3, 5))
    """
    require_one_metric(scoring)
    metadata = distribute(
        with_groups(params, groups, X),
        owner="validation_curve",
        estimator=estimator,
        cv=cv,
        criteria=make_criteria(estimator, scoring),
    )
    problem = Problem(X, y, metadata.fit)
    splits = make_splits(cv, estimator, problem.X, problem.y, metadata.split)
    candidates = [{param_name: value} for value in param_range]
    if not candidates:
        raise InputError("param_range is empty. Give it the values to try.")
    engine = Engine(metadata.estimator, problem, n_jobs, pre_dispatch, to_optimum=to_optimum)
    measures = Scoring(metadata.criteria, error_score=error_score, train=True)
    with running("Validation curve") as progress:
        [table] = engine.score(candidates, [splits], measures, progress)
    rounds = [Round(candidates, table, {})]
    if table.failed("score").all():
        raise nothing_usable(rounds, "No value could be scored.")
    warn_of_failures(rounds)
    warn_if_pooled(table, "auto")
    if verbose:
        print(engine.explain().reason)
    return table.column("train", "score"), table.test["score"]


def learning_curve(
    estimator: Estimator,
    X: Data,
    y: Data,
    *,
    groups: Data = None,
    train_sizes: Any = (0.1, 0.325, 0.55, 0.775, 1.0),
    cv: Any = None,
    scoring: Any = None,
    exploit_incremental_learning: bool = False,
    n_jobs: int | None = None,
    pre_dispatch: Any = "all",
    verbose: int = 0,
    shuffle: bool = False,
    random_state: Any = None,
    error_score: Any = np.nan,
    return_times: bool = False,
    params: Params | None = None,
    to_optimum: bool = False,
) -> tuple[Any, ...]:
    """Training and test scores for growing training sets; a drop-in for scikit-learn's.

    Parameters
    ----------
    estimator : estimator or search
        A search is tuned afresh in every split, which is nested cross-validation.
    X, y : array-like
        The features, and the target if there is one.
    train_sizes : array-like, default=(0.1, 0.325, 0.55, 0.775, 1.0)
        Numbers of rows, or fractions of the first split's training rows.
    exploit_incremental_learning : bool, default=False
        Grow one model with `partial_fit`. This runs scikit-learn's own function.
    shuffle : bool, default=False
        Whether to shuffle each split's training rows before taking the first of them.
    random_state : int or RandomState, optional
        Seeds that shuffle.
    return_times : bool, default=False
        Whether to return the fit times and score times too, shaped as the scores are.
    groups, cv, scoring, n_jobs, pre_dispatch, verbose, error_score, params, to_optimum
        As in `cross_val_score`.

    Returns
    -------
    sizes : ndarray of shape (n_sizes,)
        The numbers of training rows.
    train_scores : ndarray of shape (n_sizes, n_splits)
        On the rows that were fitted.
    test_scores : ndarray of shape (n_sizes, n_splits)
        On the rows that were held out.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> sizes, train, test = learning_curve(
    ...     KNeighborsClassifier(), X, y, train_sizes=[0.5, 1.0], shuffle=True, random_state=0
    ... )
    >>> sizes.tolist(), test.shape
    ([60, 120], (2, 5))
    """
    if exploit_incremental_learning:  # one model grows through the sizes, so nothing can be shared
        return model_selection.learning_curve(
            estimator,
            X,
            y,
            groups=groups,
            train_sizes=train_sizes,
            cv=cv,
            scoring=scoring,
            exploit_incremental_learning=exploit_incremental_learning,
            n_jobs=n_jobs,
            pre_dispatch=pre_dispatch,
            verbose=verbose,
            shuffle=shuffle,
            random_state=random_state,
            error_score=error_score,
            return_times=return_times,
            params=params,
        )
    require_one_metric(scoring)
    validator = make_validator(
        estimator,
        X,
        y,
        cv=cv,
        groups=groups,
        scoring=scoring,
        params=params,
        n_jobs=n_jobs,
        pre_dispatch=pre_dispatch,
        to_optimum=to_optimum,
    )
    folds = list(validator.split(cv))
    if shuffle:
        rng = check_random_state(random_state)
        folds = [Fold(rng.permutation(fold.train), fold.test) for fold in folds]
    sizes = _absolute_sizes(train_sizes, len(folds[0].train))
    measures = Scoring(validator.criteria, error_score=error_score, train=True)
    rounds: list[Round] = []
    with running("Learning curve") as progress:
        for size in sizes[::-1]:  # the largest first, because its graph is the shallowest
            splits = Splits(Fold(fold.train[:size], fold.test) for fold in folds)
            run = validator.run(splits, measures, progress.part(size / sizes.sum()), report=False)
            rounds.insert(0, Round([{"train_size": int(size)}], run.table, {}))
    tables = [round_.table for round_ in rounds]
    if all(table.failed("score").all() for table in tables):
        raise nothing_usable(rounds, "No size could be scored.")
    warn_of_failures(rounds)
    warn_if_pooled(tables[-1], "auto")
    if verbose:
        print(validator.engine.explain().reason)
    curves: list[Any] = [
        [t.column("train", "score") for t in tables],
        [t.test["score"] for t in tables],
    ]
    if return_times:
        curves += [[t.fit_time for t in tables], [t.score_time for t in tables]]
    return sizes, *(np.vstack(curve, dtype=float) for curve in curves)


def _absolute_sizes(train_sizes: Any, available: int) -> Ints:
    given = np.asarray(train_sizes)
    fractions = given.dtype.kind == "f"
    if not given.size or given.min() <= 0 or given.max() > (1 if fractions else available):
        raise InputError(
            f"train_sizes={train_sizes!r} is not valid. Use fractions in (0, 1], or whole numbers "
            f"from 1 to {available}."
        )
    sizes = np.unique(np.maximum(1, (given * available).astype(int)) if fractions else given)
    if len(sizes) < given.size:
        message = f"train_sizes holds only {len(sizes)} distinct sizes."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return sizes
