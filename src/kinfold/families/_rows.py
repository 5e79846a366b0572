"""The rows that a model learns from, as plain values."""

from dataclasses import dataclass, replace

import numpy as np

from kinfold._types import Array, Bools, Floats, Ints, Params


@dataclass(frozen=True)
class TrainingRows:
    X: Floats  # numbers with NaN for missing; a category is a code, negative if it has none
    categorical: Bools  # for each column
    y: Array  # numbers, or for classes their places from 0
    n_classes: int  # 0 for regression; the rows need not have every class
    weights: Floats | None = None  # all positive
    groups: Ints | None = None
    time: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Ints) -> "TrainingRows":
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            groups=None if self.groups is None else self.groups[rows],
            time=None if self.time is None else self.time[rows],
        )

    @property
    def units(self) -> Array | None:
        """What a splitter takes as `groups`."""
        return self.groups if self.time is None else self.time

    @property
    def weight_params(self) -> Params:
        return {} if self.weights is None else {"sample_weight": self.weights}

    @property
    def ideal(self) -> Floats:
        """The outputs of a perfect model: the target in one column, or a 1 for the true class."""
        if self.n_classes:
            return (self.y[:, None] == np.arange(self.n_classes)).astype(float)
        return self.y[:, None].astype(float)

    @property
    def mean_output(self) -> Floats:
        """The best constant guess."""
        return np.average(self.ideal, axis=0, weights=self.weights)

    def squared_errors(self, outputs: Floats) -> Floats:
        """Each row's. Summed over classes it is the Brier score, which is proper."""
        return ((outputs - self.ideal) ** 2).sum(axis=1)

    def loss(self, outputs: Floats) -> float:
        return float(np.average(self.squared_errors(outputs), weights=self.weights))
