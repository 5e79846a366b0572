"""The k-NN estimators: weights, ties and votes."""

from kinfold.estimators._base import (
    NO_PREDICTION,
    Influences,
    TooFewRowsError,
    check_points,
    find_influences,
)
from kinfold.estimators._classifier import KNeighborsClassifier
from kinfold.estimators._regressor import KNeighborsRegressor
from kinfold.estimators._rules import Rule, RuleSet, make_rule
from kinfold.estimators._voters import Voters, check_row_weights, class_factors, index_voters
from kinfold.estimators.gaussian import (
    Process,
    dump_process,
    fit_process,
    region_size,
    restore_process,
)
from kinfold.estimators.learned import (
    Explanation,
    LearnedKNeighborsClassifier,
    LearnedKNeighborsRegressor,
    Stretch,
    TableCoder,
    as_table,
    column_positions,
    dump_learned,
    restore_learned,
    stretches_of,
)

__all__ = [
    "NO_PREDICTION",
    "Explanation",
    "Influences",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "LearnedKNeighborsClassifier",
    "LearnedKNeighborsRegressor",
    "Process",
    "Rule",
    "RuleSet",
    "Stretch",
    "TableCoder",
    "TooFewRowsError",
    "Voters",
    "as_table",
    "check_points",
    "check_row_weights",
    "class_factors",
    "column_positions",
    "dump_learned",
    "dump_process",
    "find_influences",
    "fit_process",
    "index_voters",
    "make_rule",
    "region_size",
    "restore_learned",
    "restore_process",
    "stretches_of",
]
