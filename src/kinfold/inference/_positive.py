"""The positive class of an evaluation: the one that F1, recall and their like are about."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.metrics import get_scorer_names

from kinfold._errors import InputError
from kinfold._types import Estimator
from kinfold.scoring import METRICS, Problem, default_positive, is_several, scoring_for
from kinfold.search import Part, searches_in

_OF_ONE_CLASS = [name for name, metric in METRICS.items() if metric.has_positive]


def with_positive(
    estimators: list[Estimator], problem: Problem, scoring: Any, positive: Any, fitted: bool
) -> tuple[list[Estimator], Any]:
    """The estimators and `scoring`, with the positive class given to each metric that needs one.

    A search by "f1" tunes for the label 1 when the user fits it. It must do so here too, or another
    procedure would be judged. Only where no label is 1 does it take the evaluation's class.
    """
    by_a_search = any(map(_searches_for_one_class, estimators))
    needed, chosen = _is_of_one_class(scoring), positive
    if (needed or by_a_search) and problem.encoded and len(problem.encoded[0]) == 2:
        classes, counts = problem.encoded[0].tolist(), np.bincount(problem.encoded[1], minlength=2)
        if positive is None:
            default = classes[default_positive(classes, counts.tolist())]
            chosen = 1 if by_a_search and 1 in classes else default
        if by_a_search and 1 not in classes and not fitted:
            estimators, needed = [_tuning_for(chosen, e) for e in estimators], True
    if positive is not None and not needed:
        takers = ", ".join(_OF_ONE_CLASS)
        raise InputError(f"positive={positive!r} would be ignored. It is for scoring by {takers}.")
    return estimators, _scoring_about(chosen, scoring)


def _by_name(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, dict):
        return scoring
    if not is_several(scoring):
        return {"score": scoring}
    names = list(scoring)
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise InputError(
            f"scoring={scoring!r} must list distinct names. To include scorers, give a dict."
        )
    return {name: name for name in (sorted(names) if isinstance(scoring, set) else names)}


def _is_of_one_class(scoring: Any) -> bool:
    return any(spec in _OF_ONE_CLASS for spec in _by_name(scoring).values())


def _scoring_about(positive: Any, scoring: Any) -> Any:
    """Names become scorers where scikit-learn lacks them, or would take another class."""
    scorers = {
        name: scoring_for(spec, positive) if isinstance(spec, str) and spec in METRICS else spec
        for name, spec in _by_name(scoring).items()
    }
    if is_several(scoring):
        return scorers
    return scoring if positive in (None, 1) and scoring in get_scorer_names() else scorers["score"]


def _searches_for_one_class(estimator: Estimator) -> list[Part]:
    return [part for part in searches_in(estimator) if _is_of_one_class(part.estimator.scoring)]


def _tuning_for(positive: Any, estimator: Estimator) -> Estimator:
    settings = {}
    for part in _searches_for_one_class(estimator):
        name = f"{part.path}__scoring" if part.path else "scoring"
        settings[name] = _scoring_about(positive, part.estimator.scoring)
    duplicate = clone if settings.keys() - {"scoring"} else copy
    return duplicate(estimator).set_params(**settings) if settings else estimator
