"""The one fitted model, which reads tables, and the Auto estimators, which fit one."""

from kinfold.model._auto import AutoClassifier, AutoRegressor
from kinfold.model._model import Model, labels_of, load
from kinfold.model._predictions import Extras, write_predictions
from kinfold.model._writers import write_frame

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
