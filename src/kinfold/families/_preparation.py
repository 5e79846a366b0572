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

_SCALERS = {
    "standard": StandardScaler,
    "minmax": MinMaxScaler,
    "maxabs": MaxAbsScaler,
    "robust": RobustScaler,
    "none": lambda: "passthrough",
}
_PREFIX = "model__"


def preparation(categorical: Bools, scaling: str) -> ColumnTransformer:
    """Missing numbers become the median. A missing category is a category of its own."""
    fill = SimpleImputer(strategy="median", keep_empty_features=True)
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    numbers, categories = np.flatnonzero(~categorical), np.flatnonzero(categorical)
    return ColumnTransformer(
        [
            ("numbers", make_pipeline(fill, _SCALERS[scaling]()), numbers.tolist()),
            ("categories", one_hot, categories.tolist()),
        ]
    )


def prepared(model: Estimator, categorical: Bools, scaling: str) -> Pipeline:
    """The model behind its preparation, which is then fitted inside each split."""
    return Pipeline([("prepare", preparation(categorical, scaling)), ("model", model)])


def for_pipeline(params: Params) -> Params:
    """A model's settings, as a `prepared` pipeline names them."""
    return {_PREFIX + name: value for name, value in params.items()}


def for_model(params: Params) -> Params:
    return {name.removeprefix(_PREFIX): value for name, value in params.items()}
