"""Evaluation protocols, intervals, comparisons and warnings.

A `Setup` holds the data and a `Design` its splits. An `Evaluator` runs an estimator on them, which
gives `KeptPredictions` and, for each metric, `Scores`. One of `_intervals` turns those into limits,
and `_summary` adds the baseline and the warnings to make an `Evaluation`. `_compare` does the same
for several learners, and hands the differences of their scores to `_paired`.
"""

from kinfold.inference._compare import compare_on
from kinfold.inference._comparison import Comparison, Comparisons, Difference
from kinfold.inference._design import default_repeats
from kinfold.inference._evaluate import evaluate_on
from kinfold.inference._evaluator import Evaluator
from kinfold.inference._formulas import corrected_t
from kinfold.inference._holdout import evaluate_model
from kinfold.inference._one_class import OneClassError, one_class_error
from kinfold.inference._permutation import PermutationTest, permutation_test_on, time_order_error
from kinfold.inference._printing import Printable, decimals_for, figures, listed, to_plain
from kinfold.inference._recorded import Recorded
from kinfold.inference._result import Evaluation, Evaluations
from kinfold.inference._setup import Setup
from kinfold.inference._splitters import ForwardFolds, ShuffledFolds, number_groups
from kinfold.inference._three_parts import set_aside

__all__ = [
    "Comparison",
    "Comparisons",
    "Difference",
    "Evaluation",
    "Evaluations",
    "Evaluator",
    "ForwardFolds",
    "OneClassError",
    "PermutationTest",
    "Printable",
    "Recorded",
    "Setup",
    "ShuffledFolds",
    "compare_on",
    "corrected_t",
    "decimals_for",
    "default_repeats",
    "evaluate_model",
    "evaluate_on",
    "figures",
    "listed",
    "number_groups",
    "one_class_error",
    "permutation_test_on",
    "set_aside",
    "time_order_error",
    "to_plain",
]
