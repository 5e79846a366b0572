"""Permutation tests: could a procedure score this well if the features said nothing?"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils import check_random_state

from kinfold._checks import check_count, check_estimator
from kinfold._errors import InputError, in_callers_terms
from kinfold._rows import take_rows
from kinfold._types import Data, Estimator, Floats, Ints, Params
from kinfold.inference._design import (
    DEFAULT_FOLDS,
    Design,
    ShuffledFolds,
    ignores_targets,
    must_pool,
)
from kinfold.inference._setup import Setup, prepare
from kinfold.inference.protocols._evaluator import Evaluator
from kinfold.inference.protocols._relabelling import Relabelled, relabel
from kinfold.inference.results import _warnings
from kinfold.inference.results._evaluation import name_model
from kinfold.inference.results._permutation import PermutationTest, shuffled_rows
from kinfold.runtime import Progress, running
from kinfold.scoring import Scoring, is_several
from kinfold.search import CrossRun, CrossValidator, is_search, make_validator, with_inner_splits

_ROUNDING = 1e-12  # a permutation that differs from the score by less than this equals it


def permutation_test(
    estimator: Estimator,
    X: Data,
    y: Data,
    *,
    groups: Data = None,
    cv: Any = None,
    n_permutations: int = 999,
    scoring: Any = None,
    positive: Any = None,
    score_by: str = "row",
    time: Data = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    params: Params | None = None,
    pool: bool | str = "auto",
) -> PermutationTest:
    """Test whether the features predict the target at all, by redoing everything on shuffled ones.

    A search is tuned afresh in every split of every permutation. For k-NN the neighbours are
    found only once, unless the preprocessing or a splitter reads y.

    Parameters
    ----------
    estimator : estimator or search
    X, y : array-like
    groups : array-like, optional
        Splits keep them whole. Targets that are constant within groups move as whole groups;
        others move within their groups.
    cv : int, splitter or list of index pairs, optional
        By default 10 folds, once. A number, here or as a search's `cv`, gives folds that are not
        stratified, so that the same ones can serve every permutation. A stratified splitter is
        run again for each, which is several times slower.
    n_permutations : int, default=999
        The smallest p-value is 1 / (n_permutations + 1).
    time : None
        Rows in time order are refused: shuffling them would break their likeness to their
        neighbours in time, and make p too small.
    scoring, positive, score_by, random_state, n_jobs, params, pool
        As in `evaluate`, for one metric.

    Returns
    -------
    PermutationTest

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import GridSearchCV, KNeighborsClassifier
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)})
    >>> permutation_test(search, *load_iris(return_X_y=True), n_permutations=99).p_value
    0.01
    """
    if is_several(scoring):
        raise InputError("A permutation test is of one metric. Choose it before seeing the scores.")
    [estimator], setup = prepare(
        [estimator],
        X,
        y,
        random_state=random_state,
        cv=cv,
        scoring=scoring,
        positive=positive,
        groups=groups,
        time=time,
        params=params,
        pool=pool,
        n_jobs=n_jobs,
        score_by=score_by,
    )
    with setup.running("Permuting", None) as progress:
        return permutation_test_on(estimator, setup, n_permutations, progress)


def time_order_error() -> InputError:
    time = in_callers_terms(command="--time", python="time= or forward splits")
    return InputError(
        f"A permutation test cannot be used with {time}. Rows close in time are alike, and "
        "shuffled targets would not be, so p would be too small. Judge the model by its interval "
        "against the constant guess."
    )


def permutation_test_on(
    estimator: Estimator, setup: Setup, n_permutations: int, progress: Progress
) -> PermutationTest:
    check_count("n_permutations", n_permutations)
    if setup.forward:
        raise time_order_error()
    if setup.y is None:
        raise InputError("A permutation test needs y.")
    setup = replace(setup, cv=_unstratified(setup.cv, setup.seed))
    evaluator = Evaluator(_with_unstratified_searches(estimator, setup), setup)
    design, [criterion] = evaluator.design(), evaluator.criteria
    outcome = evaluator.run(design, evaluator.pooled(design), progress.part(0))

    relabelled = None
    if ignores_targets(setup.cv):
        relabelled = relabel(evaluator.validator, design.splits, outcome.run.tried, n_permutations)
    score_of: Callable[[Ints], float]
    if relabelled is None:
        score_of, score = partial(_run_again, evaluator, design), outcome.scores["score"].estimate
        reason = f"Each permutation ran in turn. {evaluator.validator.engine.explain().reason}"
    else:
        score_of = partial(_from_stored_neighbours, relabelled, evaluator, design)
        # Unseeded inner splits were drawn again, so the true score must use the new ones too.
        score = score_of(np.arange(design.n_rows))
        reason = "The neighbours were found once, for all the permutations."

    scheme = _scheme(setup.y, design)
    scores = np.full(n_permutations, np.nan)
    for number, rows in enumerate(shuffled_rows(design.units, scheme, n_permutations, setup.seed)):
        with suppress(ValueError):  # such as a training set that is left with one class
            scores[number] = score_of(rows)
        progress.advance(1 / n_permutations)
    beaten = np.count_nonzero(scores < score - _ROUNDING * abs(score))
    nested = "nested " if evaluator.is_nested else ""
    return PermutationTest(
        p_value=float(1 + n_permutations - beaten) / (1 + n_permutations),
        score=score,
        permutation_scores=scores,
        metric=criterion.title,
        title=criterion.metric.title if criterion.metric else criterion.title,
        model=name_model(estimator),
        protocol=nested + design.describe(),
        scheme=scheme,
        estimator=evaluator.estimator,
        cv=setup.cv,
        route_reason=reason,
        warnings=[
            *_warnings.duplicates_across_splits(evaluator.problem, design.splits),
            *_warnings.groups_across_splits(design, evaluator.validator.searches),
            *_warnings.failed_permutations(scores),
        ],
        _units=design.units,
        _seed=setup.seed,
    )


def _unstratified(cv: Any, seed: int) -> Any:
    """Folds stratified by the true classes would favour them over the shuffled ones."""
    if cv is None or isinstance(cv, Integral):
        return ShuffledFolds(DEFAULT_FOLDS if cv is None else check_count("cv", cv, 2), seed=seed)
    if isinstance(cv, ShuffledFolds):
        return replace(cv, stratify=False)
    return cv if hasattr(cv, "split") else list(cv)


def _with_unstratified_searches(estimator: Estimator, setup: Setup) -> Estimator:
    if is_search(estimator) and isinstance(estimator.cv, ShuffledFolds):
        return copy(estimator).set_params(cv=_unstratified(estimator.cv, setup.seed))
    if not is_classifier(estimator):
        return estimator
    folds = partial(ShuffledFolds, seed=setup.seed)
    return with_inner_splits(estimator, folds, needs_groups=setup.groups is not None)


def _run_again(evaluator: Evaluator, design: Design, rows: Ints) -> float:
    setup = replace(evaluator.setup, y=take_rows(evaluator.problem.y, rows))
    permuted = Evaluator(evaluator.estimator, setup)
    permuted.validator.engine.share_work_on_features(evaluator.validator.engine)
    if not ignores_targets(setup.cv):
        design = permuted.design()
    return permuted.run(design, permuted.pooled(design), Progress()).scores["score"].estimate


def _from_stored_neighbours(
    relabelled: Relabelled, evaluator: Evaluator, design: Design, rows: Ints
) -> float:
    predictions, [criterion] = relabelled.predictions(rows), evaluator.criteria
    if design.scores_groups:
        predictions = predictions.by_group(design.units)
    pooled = must_pool(criterion, predictions.splits, predictions.problem, evaluator.setup.pool)
    return float(predictions.split_scores(criterion, pooled).mean())


def _scheme(y: Data, design: Design) -> str:
    if not design.grouped:
        return "rows"
    return "whole groups" if _constant_within(design.units, y) else "within groups"


def _constant_within(groups: Data, y: Data) -> bool:
    _, first_rows, owners = np.unique(np.asarray(groups), return_index=True, return_inverse=True)
    targets = np.asarray(y)
    return bool((targets == targets[first_rows[owners]]).all())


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
    check_estimator(estimator)
    check_count("n_permutations", n_permutations)
    if is_several(scoring):
        raise InputError("permutation_test_score takes one metric as scoring, not several.")
    # An unseeded splitter gives each permutation other splits, so no neighbours can be stored.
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
    if groups is not None and _constant_within(groups, y):
        warnings.warn(
            "No group holds more than a single value of `y`, so no target can move and p says "
            "nothing. Use kinfold.permutation_test, which moves whole groups.",
            stacklevel=2,
        )

    def run_again(rows: Ints) -> float:
        validator = validator_for(take_rows(problem.y, rows))
        validator.engine.share_work_on_features(first.engine)
        return _mean(validator.run(validator.split(cv), measures, Progress()))

    def from_stored_neighbours(rows: Ints) -> float:
        assert relabelled is not None
        predictions = relabelled.predictions(rows)
        pooled = bool(measures.pooled(splits, predictions.problem))
        return float(predictions.split_scores(criterion, pooled).mean())

    with running("Permuting") as progress:
        run = first.run(splits, measures, progress.part(0))
        relabelled = relabel(first, splits, run.tried, n_permutations) if fixed else None
        score_of = run_again if relabelled is None else from_stored_neighbours
        score = (
            _mean(run) if relabelled is None else from_stored_neighbours(np.arange(problem.n_rows))
        )
        scores = np.empty(n_permutations)
        shuffles = _sklearn_shuffles(problem.n_rows, groups, random_state)
        for number in range(n_permutations):
            scores[number] = score_of(next(shuffles))
            progress.advance(1 / n_permutations)
    if verbose:
        print(first.engine.explain().reason)
    return np.float64(score), scores, (np.sum(scores >= score) + 1.0) / (n_permutations + 1)


def _mean(run: CrossRun) -> float:
    return float(run.table.test["score"][0].mean())


def _sklearn_shuffles(n_rows: int, groups: Data, random_state: Any) -> Iterator[Ints]:
    """Draws in scikit-learn's order: one for each group, from the least to the greatest."""
    rng = check_random_state(random_state)
    owners = np.zeros(n_rows) if groups is None else np.asarray(groups)
    members = [np.flatnonzero(owners == group) for group in np.unique(owners)]
    places = np.argsort(np.concatenate(members))
    while True:
        yield np.concatenate([rng.permutation(rows) for rows in members])[places]
