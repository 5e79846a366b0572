"""The one fitted model, which reads tables, and the Auto estimators, which fit one."""

from kinfold.model._auto import AutoClassifier, AutoRegressor
from kinfold.model._model import Model, labels_of, load
from kinfold.model._prediction_csv import Extras, write_frame, write_predictions

__all__ = [
    "AutoClassifier",
    "AutoRegressor",
    "Extras",
    "Model",
    "labels_of",
    "load",
    "write_frame",
    "write_predictions",
]
