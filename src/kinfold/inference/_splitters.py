"""The splitters behind the default designs."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn import model_selection as ms

from kinfold._errors import InputError
from kinfold._rows import count_rows
from kinfold._types import Data, Ints

_BLIND_TO_TARGETS = (
    ms.GroupKFold,
    ms.GroupShuffleSplit,
    ms.KFold,
    ms.LeaveOneGroupOut,
    ms.LeaveOneOut,
    ms.LeavePGroupsOut,
    ms.LeavePOut,
    ms.PredefinedSplit,
    ms.RepeatedKFold,
    ms.ShuffleSplit,
    ms.TimeSeriesSplit,
    list,
    tuple,
)


def ignores_targets(cv: Any, stratifies_numbers: bool = True) -> bool:
    """Whether a `cv` argument is known to split without reading y."""
    if cv is None or isinstance(cv, Integral):
        return not stratifies_numbers
    return type(cv) in _BLIND_TO_TARGETS or (type(cv) is ShuffledFolds and not cv.stratify)


def number_groups(groups: Data, name: str = "groups") -> Ints:
    """Each row's place among the sorted distinct values."""
    numbers, _ = pd.factorize(np.asarray(groups).ravel(), sort=True)
    if (numbers < 0).any():
        raise InputError(f"{name} has no value at row {np.argmax(numbers < 0)}. Fill or drop it.")
    return numbers


class _Splitter:
    n_folds: int

    def get_metadata_routing(self) -> Any:
        """Asks for `groups`, as scikit-learn's group splitters do."""
        return ms.GroupKFold().get_metadata_routing()


@dataclass(frozen=True)
class ShuffledFolds(_Splitter):
    """Repeated k-fold that keeps groups whole and, where it can, classes in proportion.

    Unlike scikit-learn's splitters it takes classes of any size, and uses fewer folds when there
    are fewer rows or groups.
    """

    n_folds: int
    n_repeats: int = 1
    stratify: bool = False
    seed: int = 0

    def get_n_splits(self, X: Data = None, y: Data = None, groups: Data = None) -> int:
        if X is None:
            return self.n_folds * self.n_repeats
        return sum(1 for _ in self.split(X, y, groups))

    def split(self, X: Data, y: Data = None, groups: Data = None) -> Iterator[tuple[Ints, Ints]]:
        units = np.arange(count_rows(X)) if groups is None else number_groups(groups)
        sizes = np.bincount(units)
        if len(sizes) < 2:
            kind = "row" if groups is None else "group"
            raise InputError(f"There is only one {kind} to split. Cross-validation needs more.")
        strata = np.zeros(len(sizes), int)
        if self.stratify:
            strata[units] = number_groups(y, "y")  # a mixed group counts as its last row's class
        rng, n_folds = np.random.default_rng(self.seed), min(self.n_folds, len(sizes))
        for _ in range(self.n_repeats):
            order = rng.permutation(len(sizes))
            dealt = np.empty(len(sizes), int)
            dealt[order[np.argsort(strata[order], kind="stable")]] = np.arange(len(sizes)) % n_folds
            folds = dealt[units]
            for fold in range(n_folds):
                yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


@dataclass(frozen=True)
class ForwardFolds(_Splitter):
    """Test on consecutive stretches of the later half, training on everything before each.

    `groups` holds the times, and rows of one time stay together. Without it, rows are in order.
    """

    n_folds: int

    def get_n_splits(self, X: Data = None, y: Data = None, groups: Data = None) -> int:
        return self.n_folds if X is None else sum(1 for _ in self.split(X, y, groups))

    def split(self, X: Data, y: Data = None, groups: Data = None) -> Iterator[tuple[Ints, Ints]]:
        times = np.arange(count_rows(X)) if groups is None else number_groups(groups, "time")
        n_times, order = times.max() + 1, np.argsort(times, kind="stable")
        if n_times < 2:
            raise InputError("There is only one distinct time to split. Forward splits need more.")
        edges = np.unique(np.linspace((n_times + 1) // 2, n_times, self.n_folds + 1).round())
        cuts = np.searchsorted(times[order], edges)
        for start, stop in pairwise(cuts):
            yield order[:start], order[start:stop]
