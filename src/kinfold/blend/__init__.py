"""The whole procedure that finds a model: tune each family, weigh them, calibrate, and refit.

_plan     what is asked, and the candidates and folds that follow from the table's size
_folds    each split's inner folds, laid out so that splits share fits
_guard    bounds wild values and fills first-seen blanks, between the encoders and the families
_target   a numeric target in roots or logs, or without its trend
_trials   one fit's held-out outputs, and the choice that a split makes by them
_fit      one split's `Blend`, with `_ranges` for numbers and `_probabilities` for classes
_splits   all of that for every split and for all the rows, with `_importance`
"""

from kinfold.blend._blend import Blend, Member, Prediction, failure_caveat
from kinfold.blend._folds import SHARING_PAYS, default_folds, make_splitter
from kinfold.blend._guard import without_wild_values
from kinfold.blend._importance import importance_frame, loss_title
from kinfold.blend._plan import (
    MOST_HASTE,
    Recipe,
    check_keep_rows,
    check_model,
    estimate_seconds,
    families_of,
)
from kinfold.blend._probabilities import RARE, check_threshold, decide
from kinfold.blend._splits import RANGE_LEVEL, SplitRecord, fit_blend, fit_splits

__all__ = [
    "MOST_HASTE",
    "RANGE_LEVEL",
    "RARE",
    "SHARING_PAYS",
    "Blend",
    "Member",
    "Prediction",
    "Recipe",
    "SplitRecord",
    "check_keep_rows",
    "check_model",
    "check_threshold",
    "decide",
    "default_folds",
    "estimate_seconds",
    "failure_caveat",
    "families_of",
    "fit_blend",
    "fit_splits",
    "importance_frame",
    "loss_title",
    "make_splitter",
    "without_wild_values",
]
