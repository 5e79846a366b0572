"""A fitted estimator as JSON values and arrays. Model files hold these keys: never change one."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from kinfold._types import Array, Params
from kinfold.estimators.learned._base import LearnedNeighbors
from kinfold.estimators.learned._coding import TableCoder
from kinfold.estimators.learned._model import LearnedModel
from kinfold.estimators.learned._pieces import ColumnPart, Pieces
from kinfold.estimators.learned._weighting import Weighting

# These are public names, and so as lasting as the file's keys.
_PARAMETERS = ("categorical_features", "n_jobs", "n_neighbors", "n_steps", "random_state")
_ATTRIBUTES = ("feature_names_in_", "n_features_in_", "classes_", "n_samples_fit_")


def dump_learned(estimator: LearnedNeighbors) -> tuple[Params, dict[str, Array]]:
    check_is_fitted(estimator)
    model, weighting = estimator._model, estimator._model.weighting
    fitted = {name: getattr(estimator, name) for name in _ATTRIBUTES if hasattr(estimator, name)}
    values = {
        "params": {name: _plain(getattr(estimator, name)) for name in _PARAMETERS},
        "fitted": {name: _plain(value) for name, value in fitted.items()},
        "types": {name: v.dtype.str for name, v in fitted.items() if isinstance(v, np.ndarray)},
        "coder": {"levels": estimator._coder.levels},
        "model": {
            "parts": [
                {"kind": kind, "column": column, "marks": marks, "fill": fill, "start": start}
                for kind, column, marks, fill, start in model.pieces.parts
            ],
            "blend": {
                "width": weighting.width,
                "fading_share": weighting.fading_share,
                "reach": weighting.reach,
                "noise": weighting.noise,
                "kriging_share": weighting.kriging_share,
            },
            "k": model.k,
            "n_classes": model.n_classes,
        },
    }
    arrays: dict[str, Array] = {
        "weights": model.weights,
        "slopes": model.slopes,
        "table": model.table,
        "y": model.y,
        "row_weights": model.row_weights,
        "row_numbers": model.row_numbers,
    }
    return values, arrays


def restore_learned(
    kind: type[LearnedNeighbors], values: Params, arrays: dict[str, Array]
) -> LearnedNeighbors:
    """The inverse of `dump_learned`. Nothing is fitted."""
    estimator = kind(**values["params"])
    for name in values["fitted"].keys() & _ATTRIBUTES:
        value, dtype = values["fitted"][name], values["types"].get(name)
        setattr(estimator, name, value if dtype is None else np.array(value, dtype))
    model, weighting = values["model"], values["model"]["blend"]
    parts = [
        ColumnPart(part["kind"], part["column"], part["marks"], part["fill"], part["start"])
        for part in model["parts"]
    ]
    estimator._coder = TableCoder(values["coder"]["levels"])
    estimator._model = LearnedModel(
        pieces=Pieces(parts),
        weighting=Weighting(
            width=weighting["width"],
            fading_share=weighting["fading_share"],
            reach=weighting["reach"],
            noise=weighting["noise"],
            kriging_share=weighting["kriging_share"],
        ),
        k=model["k"],
        n_classes=model["n_classes"],
        weights=arrays["weights"],
        slopes=arrays["slopes"],
        table=arrays["table"],
        y=arrays["y"],
        row_weights=arrays["row_weights"],
        row_numbers=arrays["row_numbers"],
    )
    return estimator


def _plain(value: Any) -> Any:
    """A value that JSON can hold. A random generator's state is dropped."""
    if isinstance(value, np.random.RandomState):
        return None
    if np.ndim(value) == 1:
        return [_plain(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value
