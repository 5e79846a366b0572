"""The rows that a model learns from, as plain values."""

from dataclasses import dataclass

from kinfold._types import Array, Bools, Floats


@dataclass(frozen=True)
class TrainingRows:
    X: Floats  # numbers with NaN for missing; a category is a code, negative if it has none
    categorical: Bools  # for each column
    y: Array  # numbers, or for classes their places from 0
    n_classes: int  # 0 for regression
