"""`train_validate_test`: choose on some rows, and test once on others."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GroupShuffleSplit
from sklearn.utils import get_tags

from kinfold._checks import check_between, check_level, check_option
from kinfold._errors import InputError
from kinfold._rows import count_rows, take_params, take_rows
from kinfold._types import Data, Estimator, Ints, Params
from kinfold.inference import _tuning, _warnings
from kinfold.inference._holdout import INTERVALS, hold_out
from kinfold.inference._one_class import naming_one_class_splits
from kinfold.inference._result import Evaluations
from kinfold.inference._setup import (
    Setup,
    refuse_groups_with_time,
    seed_from,
    with_positive,
)
from kinfold.inference._splitters import number_groups
from kinfold.scoring import Fold, Problem, Splits, is_several, make_criteria
from kinfold.search import BaseSearch, as_kinfold, learners_in


def train_validate_test(
    search: Estimator,
    X: Data,
    y: Data,
    *,
    validation_size: float = 0.2,
    test_size: float = 0.2,
    scoring: Any = None,
    groups: Data = None,
    time: Data = None,
    interval: str = "auto",
    level: float = 0.95,
    random_state: Any = 0,
    params: Params | None = None,
    positive: Any = None,
) -> Any:
    """Choose on validation rows, refit on training and validation rows, and test once.

    Parameters
    ----------
    search : search
        Its own `cv` is not used.
    X, y : array-like
    validation_size, test_size : float, default=0.2
        Fractions of all the rows, or of the groups.
    groups : array-like, optional
        Each group lies in one part.
    time : array-like, optional
        The parts follow each other in time. It cannot be given with `groups`.
    interval : str, default="auto"
        As in `evaluate_model`.
    scoring, level, random_state, params, positive
        As in `evaluate`.

    Returns
    -------
    Evaluation or Evaluations
        Its `model` is the refitted winner.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kinfold import GridSearchCV, KNeighborsClassifier
    >>> search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": range(1, 31)})
    >>> train_validate_test(search, *load_iris(return_X_y=True)).protocol
    '90 training, 30 validation and 30 test rows'
    """
    search = as_kinfold(search)
    if not isinstance(search, BaseSearch) or not search.refit:
        raise InputError(
            f"train_validate_test needs a search that refits, and got {type(search).__name__}. "
            "For a model with nothing to choose, fit it and use evaluate_model."
        )
    check_between("test_size", test_size, 0, 1)
    check_between("validation_size", validation_size, 0, 1 - test_size)
    check_option("interval", interval, INTERVALS)
    check_level(level)
    seed, problem = seed_from(random_state), Problem(X, y)
    setup = Setup(
        X, y, scoring=with_positive(scoring, positive), groups=groups, time=time, seed=seed
    )
    labels = problem.encoded[1] if is_classifier(search) and problem.encoded else None
    known, test = set_aside(np.arange(problem.n_rows), test_size, labels, groups, time, seed)
    fraction = validation_size / (1 - test_size)
    train, validation = set_aside(known, fraction, labels, groups, time, seed)

    cv = [(np.searchsorted(known, train), np.searchsorted(known, validation))]
    fitted, pairwise = clone(copy(search).set_params(cv=cv)), get_tags(search).input_tags.pairwise
    fit_params = take_params(_for_learners(search, setup) | (params or {}), known, problem.n_rows)
    with naming_one_class_splits(setup, search, Splits([Fold(train, validation)]), None):
        fitted.fit(
            problem.features(known, known, pairwise), take_rows(problem.y, known), **fit_params
        )
    on_test = replace(
        setup,
        X=problem.features(test, known, pairwise),
        y=take_rows(problem.y, test),
        groups=take_rows(groups, test),
        time=None,
    )
    found = hold_out(fitted, on_test, interval, level)

    tuned = _tuning.tuned_by(search, problem)
    criteria = make_criteria(search.estimator, setup.scoring)
    own = [
        c.name
        for c in criteria
        if scoring is None or _tuning.same_metric(tuned, c.recognised(problem))
    ]
    width = found[own[0]].evaluation.high - found[own[0]].evaluation.low if own else None
    history = getattr(fitted, "all_cv_results_", fitted.cv_results_)
    caveats = [
        *_tuning.winner_on_edge(
            search,
            tried=list(history["params"]),
            scores=list(history.get("mean_test_score", ())),
            chosen=[fitted.best_params_],
            width=width,
        ),
        *_warnings.duplicates_across_splits(problem, Splits([Fold(known, test)])),
    ]
    protocol = f"{len(train)} training, {len(validation)} validation and {len(test)} test rows"
    results = {}
    for name, held in found.items():
        result = held.evaluation
        comparable = name in own and hasattr(fitted, "best_score_")
        results[name] = replace(
            result,
            protocol=protocol,
            approximate=time is not None,
            n_rows=problem.n_rows,
            n_train=len(known),
            predictions=result.predictions.assign(row=test),
            chosen_params=[fitted.best_params_],
            optimism=float(fitted.best_score_ - result.estimate) if comparable else None,
            warnings=result.warnings + caveats,
            route=fitted.route_,
            route_reason=fitted.route_reason_,
            model=fitted.best_estimator_,
        )
    return Evaluations(results) if is_several(scoring) else results["score"]


def _for_learners(search: BaseSearch, setup: Setup) -> Params:
    """Some models validate within their own `fit`, and need the groups or the time for it."""
    name, value = ("groups", setup.groups) if setup.time is None else ("time", setup.time)
    keywords = [part.keyword(name) for part in learners_in(search)] if value is not None else []
    return {keyword: value for keyword in keywords if keyword}


def set_aside(
    rows: Ints, fraction: float, labels: Ints | None, groups: Data, time: Data, seed: int
) -> tuple[Ints, Ints]:
    """The rest and a fraction of `rows`, each in order: the latest, whole groups, or at random."""
    refuse_groups_with_time(groups, time)
    for given in (groups, time):
        if given is not None and count_rows(given) <= rows.max():
            raise InputError("groups and time must have one value for each row of X.")
    if time is not None:
        times = number_groups(time, "time")[rows]
        aside = times >= np.quantile(times, 1 - fraction, method="higher")
    else:
        aside = np.zeros(len(rows), bool)
        if groups is not None:
            splitter = GroupShuffleSplit(1, test_size=fraction, random_state=seed)
            _, taken = next(splitter.split(rows, groups=number_groups(groups)[rows]))
        else:
            # Evenly spaced picks from rows shuffled within each class are a stratified sample.
            order = np.random.default_rng(seed).permutation(len(rows))
            if labels is not None:
                order = order[np.argsort(labels[rows][order], kind="stable")]
            count = round(fraction * len(rows))
            taken = order[((np.arange(count) + 0.5) * len(rows) / max(count, 1)).astype(int)]
        aside[taken] = True
    if aside.all() or not aside.any():
        raise InputError(f"{len(rows)} rows are too few to set {fraction:.0%} of them aside.")
    return rows[~aside], rows[aside]
