"""Numbers and category codes to the dense matrix that k-NN and linear models take."""

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
)

from kinfold._types import Bools, Estimator, Params
from kinfold.families._rows import TrainingRows

_SCALERS = {
    "standard": StandardScaler,
    "minmax": MinMaxScaler,
    "maxabs": MaxAbsScaler,
    "robust": RobustScaler,
    "none": lambda: "passthrough",
}
_PREFIX = "model__"
_MOST_LEVELS = 40


def preparation(
    categorical: Bools, scaling: str, most_levels: int | None = None
) -> ColumnTransformer:
    """Missing numbers become the median. A missing category is a category of its own."""
    fill = SimpleImputer(strategy="median", keep_empty_features=True)
    one_hot = OneHotEncoder(
        handle_unknown="ignore", sparse_output=False, max_categories=most_levels
    )
    numbers, categories = np.flatnonzero(~categorical), np.flatnonzero(categorical)
    return ColumnTransformer(
        [
            ("numbers", make_pipeline(fill, _SCALERS[scaling]()), numbers.tolist()),
            ("categories", one_hot, categories.tolist()),
        ]
    )


def fitted_preparation(rows: TrainingRows) -> ColumnTransformer:
    """For a family in a blend. A column's rarest categories share one indicator.

    It sees no target, so one fit serves all the splits that tune the family. Whatever scores the
    blend fits it on other rows.
    """
    return preparation(rows.categorical, "standard", _MOST_LEVELS).fit(rows.X)


def prepared(model: Estimator, categorical: Bools, scaling: str) -> Pipeline:
    """The model behind its preparation, which is then fitted inside each split."""
    return Pipeline([("prepare", preparation(categorical, scaling)), ("model", model)])


def for_pipeline(params: Params) -> Params:
    """A model's settings, as a `prepared` pipeline names them."""
    return {_PREFIX + name: value for name, value in params.items()}


def for_model(params: Params) -> Params:
    return {name.removeprefix(_PREFIX): value for name, value in params.items()}
