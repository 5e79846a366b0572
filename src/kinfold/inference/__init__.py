"""Evaluation protocols, intervals, comparisons and warnings."""

from kinfold.inference._compare import Comparison, Difference, compare_on
from kinfold.inference._design import default_repeats
from kinfold.inference._evaluate import evaluate_on
from kinfold.inference._evaluator import Evaluator, Setup
from kinfold.inference._holdout import evaluate_model, set_aside
from kinfold.inference._result import Evaluation, Printable, figures, to_plain
from kinfold.inference._splitters import ForwardFolds, ShuffledFolds

__all__ = [
    "Comparison",
    "Difference",
    "Evaluation",
    "Evaluator",
    "ForwardFolds",
    "Printable",
    "Setup",
    "ShuffledFolds",
    "compare_on",
    "default_repeats",
    "evaluate_model",
    "evaluate_on",
    "figures",
    "set_aside",
    "to_plain",
]
