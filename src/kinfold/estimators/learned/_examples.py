"""The training rows, and which of them may be used to predict which."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from kinfold._errors import InputError
from kinfold._types import Array, Bools, Data, Floats, Ints
from kinfold.estimators.learned._pieces import Placed

_N_FOLDS = 5


class Examples(NamedTuple):
    """A row is predicted only from other groups and, if there is a time, from earlier rows."""

    placed: Placed
    y: Array  # a standardised number, or the position of a class
    n_classes: int  # 0 in regression
    weights: Floats  # all above 0, with a mean of 1
    groups: Ints  # without groups, each row has its own
    time: Ints | None  # ranks

    def take(self, rows: Ints) -> "Examples":
        time = None if self.time is None else self.time[rows]
        return Examples(
            self.placed.take(rows),
            self.y[rows],
            self.n_classes,
            self.weights[rows],
            self.groups[rows],
            time,
        )

    def can_validate(self) -> bool:
        """Whether any row may be predicted from another."""
        return bool(np.ptp(self.groups) and (self.time is None or np.ptp(self.time)))

    def n_independent(self) -> float:
        """How many independent rows would tell as much: the rows over Kish's design effect."""
        outputs = as_outputs(self.y, self.n_classes)
        outputs = outputs - outputs.mean(axis=0)
        by_row = (outputs**2).sum()
        by_group = sum((np.bincount(self.groups, output) ** 2).sum() for output in outputs.T)
        return float(len(outputs) * (by_row / by_group if by_group > by_row else 1))

    def folds(self) -> list[tuple[Bools, Bools]]:
        """Training and test masks that keep to the same rule."""
        if self.time is None:
            fold = np.unique(self.groups, return_inverse=True)[1] % _N_FOLDS
            masks = [(fold != i, fold == i) for i in range(_N_FOLDS)]
        else:
            ends = np.quantile(self.time, np.linspace(0.4, 1, _N_FOLDS + 1))
            period = np.searchsorted(ends, self.time)
            masks = []
            for i in range(1, _N_FOLDS + 1):
                train, test = period < i, period == i
                if np.isin(self.groups[train], self.groups[test]).any():
                    test &= self.groups % _N_FOLDS == i - 1
                    train &= ~np.isin(self.groups, self.groups[test])
                masks.append((train, test))
        return [(train, test) for train, test in masks if train.any() and test.any()]


def as_outputs(y: Array, n_classes: int) -> Floats:
    """What is averaged, as (rows, outputs): the number, or one indicator for each class."""
    return (y[:, None] == np.arange(n_classes)).astype(float) if n_classes else y[:, None]


def as_ranks(name: str, values: Data, n_rows: int) -> Ints:
    """`groups` or `time` as integers in the same order."""
    values = np.asarray(values)
    if values.shape != (n_rows,):
        raise InputError(
            f"{name} has shape {values.shape}, but there are {n_rows} rows. "
            "Give one value for each row."
        )
    if pd.isna(values).any():
        raise InputError(f"{name} is missing at row {pd.isna(values).argmax()}. Fill or drop it.")
    if name == "time" and isinstance(values[0], str):
        raise InputError("time holds text, whose order is not known. Use numbers or dates.")
    return pd.factorize(values, sort=True)[0]
