"""The k-NN estimators: weights, ties and votes."""

from kinfold.estimators._base import NO_PREDICTION, TooFewRowsError, check_points
from kinfold.estimators._classifier import KNeighborsClassifier
from kinfold.estimators._influences import Influences, find_influences
from kinfold.estimators._regressor import KNeighborsRegressor
from kinfold.estimators._rules import Rule, Rules, make_rule
from kinfold.estimators._voters import Voters, index_voters
from kinfold.estimators._weights import check_row_weights, class_factors

__all__ = [
    "NO_PREDICTION",
    "Influences",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "Rule",
    "Rules",
    "TooFewRowsError",
    "Voters",
    "check_points",
    "check_row_weights",
    "class_factors",
    "find_influences",
    "index_voters",
    "make_rule",
]
