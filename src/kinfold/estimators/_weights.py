"""Row weights and class weights."""

from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.class_weight import compute_class_weight

from kinfold._checks import check_option
from kinfold._types import Array, Floats


def check_row_weights(sample_weight: Any, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, dtype=np.float64, copy=True, input_name="sample_weight"
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but there are {n_rows} rows. "
            "Give one weight for each row."
        )
    if weights.min() < 0:
        raise ValueError(f"sample_weight holds {weights.min():g}. Use weights of 0 or more.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give at least one row a weight above zero.")
    return weights


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Floats:
    """What each class's votes are multiplied by.

    `totals` holds each class's summed row weights, in one row per training set. The result has
    as many rows if it depends on them, and one otherwise.
    """
    if not isinstance(class_weight, dict):
        check_option("class_weight", class_weight, (None, "balanced"), besides="a dict")
        if class_weight is None:
            return np.ones((1, len(classes)))
        return 1 / np.where(totals > 0, totals, 1)
    factors = compute_class_weight(class_weight, classes=classes, y=classes)
    if not (np.isfinite(factors) & (factors > 0)).all():
        raise ValueError(
            f"class_weight={class_weight!r} is not valid. Use finite weights above 0; to leave "
            "a class out, drop its rows."
        )
    return factors[None]
