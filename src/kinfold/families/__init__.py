"""One file for each kind of model: how it is tuned, described, saved and loaded."""

from kinfold.families._knn import Knn, default_ks, default_sigmas, knn_grids, knn_pipeline
from kinfold.families._preparation import for_model, for_pipeline
from kinfold.families._rows import TrainingRows
from kinfold.families._untuned import untuned_models

__all__ = [
    "Knn",
    "TrainingRows",
    "default_ks",
    "default_sigmas",
    "for_model",
    "for_pipeline",
    "knn_grids",
    "knn_pipeline",
    "untuned_models",
]
