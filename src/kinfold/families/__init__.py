"""One file for each kind of model, and the blend that chooses among them.

A `Family` (`_family`) is tuned, fitted, described, saved and restored; `_registry` lists them.
`_blending` is the whole procedure. It gives a `Blend`, with `_ranges` for numbers, and
`_calibration` and a `_decision` for classes. The Auto estimators and `train` both run it.
"""

from kinfold.families._auto import AutoClassifier, AutoRegressor
from kinfold.families._blend import Blend, failure_caveat
from kinfold.families._blending import Recipe, fit_blend
from kinfold.families._boosting import MissingLibraryError
from kinfold.families._decision import RARE, check_threshold, rarer
from kinfold.families._knn import Knn, default_ks, default_sigmas, knn_grids, knn_pipeline
from kinfold.families._preparation import for_model, for_pipeline
from kinfold.families._registry import FAMILIES
from kinfold.families._rows import TrainingRows
from kinfold.families._untuned import untuned_models

__all__ = [
    "FAMILIES",
    "RARE",
    "AutoClassifier",
    "AutoRegressor",
    "Blend",
    "Knn",
    "MissingLibraryError",
    "Recipe",
    "TrainingRows",
    "check_threshold",
    "default_ks",
    "default_sigmas",
    "failure_caveat",
    "fit_blend",
    "for_model",
    "for_pipeline",
    "knn_grids",
    "knn_pipeline",
    "rarer",
    "untuned_models",
]
