"""The default pipeline: impute, scale and one-hot encode, all inside each split."""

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

from kinfold._types import Estimator, Params
from kinfold.estimators import KNeighborsClassifier, KNeighborsRegressor
from kinfold.tables import Schema

_SCALERS = {
    "standard": StandardScaler,
    "minmax": MinMaxScaler,
    "maxabs": MaxAbsScaler,
    "robust": RobustScaler,
    "none": lambda: "passthrough",
}
PREFIX = "model__"


def make_model(schema: Schema, scaling: str, final: Estimator) -> Pipeline:
    """Missing numbers become the median. A missing category is a category of its own."""
    categories = [i for i, feature in enumerate(schema.features) if feature.kind == "category"]
    numbers = [i for i in range(len(schema.features)) if i not in categories]
    fill = SimpleImputer(strategy="median", keep_empty_features=True)
    prepare = ColumnTransformer(
        [
            ("numbers", make_pipeline(fill, _SCALERS[scaling]()), numbers),
            ("categories", OneHotEncoder(handle_unknown="ignore", sparse_output=False), categories),
        ]
    )
    return Pipeline([("prepare", prepare), ("model", final)])


def make_knn(schema: Schema, scaling: str, params: Params | None = None) -> Pipeline:
    knn = KNeighborsClassifier(vote_ties="nearest") if schema.classes else KNeighborsRegressor()
    return make_model(schema, scaling, knn.set_params(**params or {}))
