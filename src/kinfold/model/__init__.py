"""The one fitted model, which reads tables, and the Auto estimators, which fit one."""

from kinfold.model._auto import AutoClassifier, AutoRegressor
from kinfold.model._check import KinfoldModel, score_prediction
from kinfold.model._checked import Checked
from kinfold.model._metric import COST, ShownMetric, find_positive, shown_metric
from kinfold.model._model import Model, labels_of, load
from kinfold.model._predictions import Extras, write_forecast, write_predictions
from kinfold.model._promise import Promise
from kinfold.model._values import feature_text, is_readable, told_from
from kinfold.model._writers import write_frame

__all__ = [
    "COST",
    "AutoClassifier",
    "AutoRegressor",
    "Checked",
    "Extras",
    "KinfoldModel",
    "Model",
    "Promise",
    "ShownMetric",
    "feature_text",
    "find_positive",
    "is_readable",
    "labels_of",
    "load",
    "score_prediction",
    "shown_metric",
    "told_from",
    "write_forecast",
    "write_frame",
    "write_predictions",
]
