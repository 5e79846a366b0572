"""Evaluation protocols, intervals, comparisons and warnings.

A `Setup` holds the data and a `Design` its splits. An `Evaluator` runs an estimator on them, which
gives `KeptPredictions` and, for each metric, `Scores`. `intervals` turns those into limits and
p-values, `results` holds what the user gets, and each of `protocols` joins the steps.
"""

from kinfold.inference._design import (
    Design,
    ForwardFolds,
    ShuffledFolds,
    default_repeats,
    number_groups,
)
from kinfold.inference._setup import OneClassError, Setup, one_class_error
from kinfold.inference.intervals._formulas import corrected_t
from kinfold.inference.protocols._compare import compare_on
from kinfold.inference.protocols._evaluate import evaluate_on
from kinfold.inference.protocols._evaluator import Evaluator, FitsItsSplits, FittedSplits
from kinfold.inference.protocols._holdout import hold_out, set_aside
from kinfold.inference.protocols._permutation import permutation_test_on, time_order_error
from kinfold.inference.protocols._subsets import SubsetScore, score_subsets
from kinfold.inference.results._comparison import Comparison, Comparisons, Difference
from kinfold.inference.results._evaluation import Evaluation, Evaluations
from kinfold.inference.results._permutation import PermutationTest
from kinfold.inference.results._printing import (
    Printable,
    decimals_for,
    figures,
    listed,
    percent,
    to_plain,
)

__all__ = [
    "Comparison",
    "Comparisons",
    "Design",
    "Difference",
    "Evaluation",
    "Evaluations",
    "Evaluator",
    "FitsItsSplits",
    "FittedSplits",
    "ForwardFolds",
    "OneClassError",
    "PermutationTest",
    "Printable",
    "Setup",
    "ShuffledFolds",
    "SubsetScore",
    "compare_on",
    "corrected_t",
    "decimals_for",
    "default_repeats",
    "evaluate_on",
    "figures",
    "hold_out",
    "listed",
    "number_groups",
    "one_class_error",
    "percent",
    "permutation_test_on",
    "score_subsets",
    "set_aside",
    "time_order_error",
    "to_plain",
]
