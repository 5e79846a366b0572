"""The whole procedure that finds a model: tune each family, weigh them, calibrate, and refit.

`_fit` runs it and gives a `Blend`, with `_ranges` for numbers and `_probabilities` for classes.
`_splits` runs it for all the splits of a cross-validation, and measures `_importance` there.
"""

from kinfold.blend._blend import Blend, Prediction, failure_caveat
from kinfold.blend._fit import Recipe, fit_blend
from kinfold.blend._importance import importance_frame, loss_title
from kinfold.blend._probabilities import RARE, check_threshold
from kinfold.blend._splits import RANGE_LEVEL, SplitRecord, fit_splits

__all__ = [
    "RANGE_LEVEL",
    "RARE",
    "Blend",
    "Prediction",
    "Recipe",
    "SplitRecord",
    "check_threshold",
    "failure_caveat",
    "fit_blend",
    "fit_splits",
    "importance_frame",
    "loss_title",
]
