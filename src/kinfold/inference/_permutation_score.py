"""`permutation_test_score`, as scikit-learn defines it."""

import warnings
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from kinfold._checks import check_count
from kinfold._errors import InputError
from kinfold._rows import take_rows
from kinfold._types import Data, Estimator, Floats, Ints, Params
from kinfold.inference._permutation import constant_within
from kinfold.inference._relabelling import relabel
from kinfold.inference._splitters import ignores_targets
from kinfold.runtime import Progress, running
from kinfold.scoring import Scoring, is_several
from kinfold.search import CrossRun, CrossValidator, make_validator


def permutation_test_score(
    estimator: Estimator,
    X: Data,
    y: Data,
    *,
    groups: Data = None,
    cv: Any = None,
    n_permutations: int = 100,
    n_jobs: int | None = None,
    random_state: Any = 0,
    verbose: int = 0,
    scoring: Any = None,
    params: Params | None = None,
) -> tuple[float, Floats, float]:
    """Cross-validate on shuffled targets; a drop-in for scikit-learn's, with its permutations.

    Like scikit-learn's it shuffles only within groups, so p is 1 when each group has one label.
    It warns of that case, which `permutation_test` handles.

    Parameters
    ----------
    estimator : estimator or search
    X, y : array-like
    n_permutations : int, default=100
    random_state : int, RandomState or None, default=0
    groups, cv, n_jobs, verbose, scoring, params
        As in `cross_val_score`.

    Returns
    -------
    score : float
    permutation_scores : ndarray of shape (n_permutations,)
    pvalue : float

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import KNeighborsClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> float(permutation_test_score(KNeighborsClassifier(), X, y, n_permutations=19)[2])
    0.05
    """
    check_count("n_permutations", n_permutations)
    if is_several(scoring):
        raise InputError("permutation_test_score takes one metric as scoring, not several.")
    # A splitter that draws anew each time gives each permutation other splits.
    redraws = getattr(cv, "shuffle", True) and not isinstance(
        getattr(cv, "random_state", 0), Integral
    )
    fixed = ignores_targets(cv, stratifies_numbers=is_classifier(estimator)) and not redraws
    cv = check_cv(cv, y, classifier=is_classifier(estimator))

    def validator_for(targets: Data) -> CrossValidator:
        given = {"groups": groups, "scoring": scoring, "params": params, "n_jobs": n_jobs}
        return make_validator(estimator, X, targets, cv=cv, **given)

    first = validator_for(y)
    problem, [criterion], splits = first.problem, first.criteria, first.split(cv)
    measures = Scoring(first.criteria, error_score="raise")
    if groups is not None and constant_within(groups, y):
        warnings.warn(
            "No group holds more than a single value of `y`, so no target can move and p says "
            "nothing. Use kinfold.permutation_test, which moves whole groups.",
            stacklevel=2,
        )

    def run_again(rows: Ints) -> float:
        validator = validator_for(take_rows(problem.y, rows))
        validator.engine.share_work_on_features(first.engine)
        return _mean(validator.run(validator.split(cv), measures, Progress()))

    def read_off(rows: Ints) -> float:
        assert relabelled is not None
        predictions = relabelled.predictions(rows)
        pooled = bool(measures.pooled(splits, predictions.problem))
        return float(predictions.split_scores(criterion, pooled).mean())

    with running("Permuting") as progress:
        run = first.run(splits, measures, progress.part(0))
        relabelled = relabel(first, splits, run.tried, n_permutations) if fixed else None
        score_of = run_again if relabelled is None else read_off
        score = _mean(run) if relabelled is None else read_off(np.arange(problem.n_rows))
        scores = np.empty(n_permutations)
        shuffles = _shuffles(problem.n_rows, groups, random_state)
        for number in range(n_permutations):
            scores[number] = score_of(next(shuffles))
            progress.advance(1 / n_permutations)
    if verbose:
        print(first.engine.explain().reason)
    return np.float64(score), scores, (np.sum(scores >= score) + 1.0) / (n_permutations + 1)


def _mean(run: CrossRun) -> float:
    return float(run.table.test["score"][0].mean())


def _shuffles(n_rows: int, groups: Data, random_state: Any) -> Iterator[Ints]:
    """Draws in scikit-learn's order: one for each group, from the least to the greatest."""
    rng = check_random_state(random_state)
    owners = np.zeros(n_rows) if groups is None else np.asarray(groups)
    members = [np.flatnonzero(owners == group) for group in np.unique(owners)]
    places = np.argsort(np.concatenate(members))
    while True:
        yield np.concatenate([rng.permutation(rows) for rows in members])[places]
