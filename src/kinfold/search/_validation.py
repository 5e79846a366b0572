"""Drop-ins for scikit-learn's cross-validation functions."""

import warnings
from typing import Any

import numpy as np

from kinfold._errors import InputError
from kinfold._types import Data, Estimator, Floats, Folder, Params
from kinfold.runtime import running
from kinfold.scoring import Problem, ScoreTable, Scoring, Splits, is_several
from kinfold.search._cross_validator import make_validator


def cross_validate(
    estimator: Estimator,
    X: Data,
    y: Data = None,
    *,
    groups: Data = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Params | None = None,
    pre_dispatch: Any = "2*n_jobs",
    return_train_score: bool = False,
    return_estimator: bool = False,
    return_indices: bool = False,
    error_score: Any = np.nan,
    pool: bool | str = "auto",
    checkpoint: Folder | None = None,
    to_optimum: bool = False,
) -> dict[str, Any]:
    """Score an estimator on each split; a drop-in for scikit-learn's.

    Parameters
    ----------
    estimator : estimator or search
        A search is tuned afresh in every split, which is nested cross-validation.
    X, y : array-like
        The features, and the target if there is one.
    groups : array-like, optional
        For the splitter, for a search's own splitter, and for a model that learns from groups.
    params : dict, optional
        Passed to `fit`, cut to each split's training rows.
    return_estimator, return_indices : bool, default=False
        Whether to return each split's fitted model, and its rows. Models must really be fitted,
        which is slower.
    scoring, cv, n_jobs, verbose, pre_dispatch, return_train_score, error_score, checkpoint
        As in `GridSearchCV`.
    pool : {"auto", True, False}, default="auto"
        As in `GridSearchCV`. A pooled metric has the same value for every split.
    to_optimum : bool, default=False
        As in `GridSearchCV`. A search's own `to_optimum=True` holds without it.

    Returns
    -------
    dict of arrays
        "fit_time", "score_time" and "test_score", with a value for each split. Several metrics
        give a "test_<name>" each. On request, "train_score", "estimator" and "indices".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> sorted(cross_validate(KNeighborsClassifier(), X, y, scoring=["accuracy", "f1_macro"]))
    ['fit_time', 'score_time', 'test_accuracy', 'test_f1_macro']
    """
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
        keep_models=return_estimator,
    )
    splits = validator.split(cv)
    measures = Scoring(validator.criteria, pool, error_score, return_train_score)
    settings = ["cross_validate", estimator, cv, scoring, return_train_score, pool, to_optimum]
    with running("Cross-validating", checkpoint, (X, y, groups, params), settings) as progress:
        table = validator.run(splits, measures, progress).table
    warn_if_pooled(table, pool)
    if verbose:
        print(validator.engine.explain().reason)

    results: dict[str, Any] = {
        "fit_time": table.fit_time[0].astype(float),
        "score_time": table.score_time[0].astype(float),
    }
    if return_estimator:
        results["estimator"] = [table.models[split] for split in range(len(splits))]
    if return_indices:
        trains, tests = zip(
            *((s.train.astype(int), s.test.astype(int)) for s in splits), strict=True
        )
        results["indices"] = {"train": trains, "test": tests}
    for metric, scores in table.test.items():
        results[f"test_{metric}"] = scores[0]
        if return_train_score:
            results[f"train_{metric}"] = table.column("train", metric)[0]
    return results


def cross_val_score(
    estimator: Estimator,
    X: Data,
    y: Data = None,
    *,
    groups: Data = None,
    scoring: Any = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Params | None = None,
    pre_dispatch: Any = "2*n_jobs",
    error_score: Any = np.nan,
    pool: bool | str = "auto",
    checkpoint: Folder | None = None,
    to_optimum: bool = False,
) -> Floats:
    """Score an estimator by one metric on each split; a drop-in for scikit-learn's.

    Parameters
    ----------
    estimator : estimator or search
        A search is tuned afresh in every split, which is nested cross-validation.
    X, y : array-like
        The features, and the target if there is one.
    scoring : str or callable, optional
        By default, the estimator's `score`.
    groups, cv, n_jobs, verbose, params, pre_dispatch, error_score, pool, checkpoint, to_optimum
        As in `cross_validate`.

    Returns
    -------
    ndarray of shape (n_splits,)
        The test scores. For their mean with an honest interval, use `kinfold.evaluate`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> cross_val_score(KNeighborsClassifier(), X, y, cv=3).round(2).tolist()
    [0.98, 0.98, 0.98]
    """
    require_one_metric(scoring)
    results = cross_validate(
        estimator,
        X,
        y,
        groups=groups,
        scoring=scoring,
        cv=cv,
        n_jobs=n_jobs,
        verbose=verbose,
        params=params,
        pre_dispatch=pre_dispatch,
        to_optimum=to_optimum,
        error_score=error_score,
        pool=pool,
        checkpoint=checkpoint,
    )
    return results["test_score"]


def cross_val_predict(
    estimator: Estimator,
    X: Data,
    y: Data = None,
    *,
    groups: Data = None,
    cv: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
    params: Params | None = None,
    pre_dispatch: Any = "2*n_jobs",
    method: str = "predict",
    to_optimum: bool = False,
) -> Any:
    """Predict each row by the model that did not see it; a drop-in for scikit-learn's.

    Parameters
    ----------
    estimator : estimator or search
        A search is tuned afresh in every split, which is nested cross-validation.
    X, y : array-like
        The features, and the target if there is one.
    cv : int, splitter or list of index pairs, optional
        It must test every row exactly once. By default 5 folds.
    method : str, default="predict"
        The method to call, such as "predict_proba".
    groups, n_jobs, verbose, params, pre_dispatch, to_optimum
        As in `cross_validate`.

    Returns
    -------
    ndarray or list of ndarray
        The predictions, in the order of the rows. Probabilities have a column for each class, and
        with several outputs come as a list.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> cross_val_predict(KNeighborsClassifier(), X, y, method="predict_proba").shape
    (150, 3)
    """
    if not hasattr(estimator, method):
        raise AttributeError(f"method={method!r} is not a method of {type(estimator).__name__}.")
    validator = make_validator(
        estimator,
        X,
        y,
        cv=cv,
        groups=groups,
        scored=False,
        params=params,
        n_jobs=n_jobs,
        pre_dispatch=pre_dispatch,
        to_optimum=to_optimum,
    )
    splits = validator.split(cv)
    order = np.argsort(splits.cell_rows)
    if not np.array_equal(splits.cell_rows[order], np.arange(validator.problem.n_rows)):
        raise InputError(
            "cross_val_predict only works for partitions: every row must be tested exactly once, "
            "as with KFold."
        )
    if method != "predict" and validator.classifier:
        _warn_of_unseen_classes(validator.problem, splits)
    with running("Cross-validating") as progress:
        run = validator.run(splits, Scoring((), error_score="raise", keep=(method,)), progress)
    if verbose:
        print(validator.engine.explain().reason)
    predictions = run.table.responses()[method]
    return (
        [part[order] for part in predictions]
        if isinstance(predictions, list)
        else predictions[order]
    )


def _warn_of_unseen_classes(problem: Problem, splits: Splits) -> None:
    if problem.classes is None:
        return
    for output in np.asarray(problem.y).reshape(problem.n_rows, -1).T:
        classes, labels = np.unique(output, return_inverse=True)
        totals = splits.train_totals(labels, len(classes), np.ones(problem.n_rows))
        fewest = np.count_nonzero(totals, axis=1).min()
        if fewest < len(classes):
            warnings.warn(
                f"Number of classes in training fold ({fewest}) does not match total number of "
                f"classes ({len(classes)}). The rest get columns that rule them out; stratified "
                "splits avoid that.",
                RuntimeWarning,
                stacklevel=3,
            )
            return


def require_one_metric(scoring: Any) -> None:
    if is_several(scoring):
        raise InputError(
            f"scoring={scoring!r} names several metrics. Give one, or use cross_validate."
        )


def warn_if_pooled(table: ScoreTable, pool: bool | str) -> None:
    """An array of scores has no other way to say that they are all one number."""
    if table.pooled and pool == "auto":
        warnings.warn(
            f"The metric ({', '.join(sorted(table.pooled))}) is undefined on some split, so it was "
            "computed once on all the predictions, and every split shows that value. Pass "
            "pool=True to say that you expect this.",
            stacklevel=3,
        )
