"""How a fitted estimator stretches each column, in the user's own names and units."""

from typing import NamedTuple

import numpy as np

from kinfold._errors import InputError
from kinfold._types import Estimator, Floats
from kinfold.estimators.learned._base import LearnedNeighbors


class Stretch(NamedTuple):
    name: str
    importance: float
    knots: list[float]  # for a number
    levels: list[str]  # for a category
    distances: Floats  # each knot's place on the axis, or each level's weight
    missing: float  # what a missing number adds


def stretches_of(estimator: Estimator) -> list[Stretch]:
    """The columns that count in the distance, the most important first."""
    if not isinstance(estimator, LearnedNeighbors):
        raise InputError(
            f"A {type(estimator).__name__} has no learned distance. Give a fitted "
            "LearnedKNeighborsRegressor or LearnedKNeighborsClassifier."
        )
    names, importances = estimator._column_names(), estimator.feature_importances_
    pieces, found = estimator._model.pieces, {}
    for column in np.argsort(-importances, kind="stable")[: np.count_nonzero(importances)]:
        found[column] = Stretch(names[column], float(importances[column]), [], [], np.empty(0), 0)
    for part, weights in zip(
        pieces.parts, np.split(estimator._model.weights, pieces.bounds[1:-1]), strict=True
    ):
        if (stretch := found.get(part.column)) is None:
            continue
        if part.kind == "gaps":
            stretch = stretch._replace(missing=float(weights[0]))
        elif part.kind == "number":
            stretch = stretch._replace(knots=part.marks, distances=np.cumsum([0, *weights]))
        else:
            labels = estimator._coder.levels[part.column] or []
            levels = [labels[int(code)] for code in part.marks]
            if weights[-1]:
                levels.append("(other)")
            stretch = stretch._replace(levels=levels, distances=weights[: len(levels)])
        found[part.column] = stretch
    return list(found.values())
