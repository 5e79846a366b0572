"""Realised splits, with leave-one-out kept as one fold in place of n index arrays."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import LeaveOneOut, check_cv

from kinfold._errors import InputError
from kinfold._rows import count_rows
from kinfold._types import Data, Estimator, Ints, Params
from kinfold.runtime import signature


class Fold(NamedTuple):
    """One split, or with `leave_one_out` a split for each row of `train`, which is `test` too."""

    train: Ints
    test: Ints
    leave_one_out: bool = False

    @property
    def n_splits(self) -> int:
        return len(self.test) if self.leave_one_out else 1

    @property
    def has_own_order(self) -> bool:
        """Whether a row's place in `train` must be looked up, and does not follow its number."""
        return self.leave_one_out or not (self.train[1:] > self.train[:-1]).all()

    def split(self, i: int) -> "Fold":
        return Fold(np.delete(self.train, i), self.test[i : i + 1]) if self.leave_one_out else self


@dataclass(frozen=True)
class Cells:
    """Some of a `Splits`' cells."""

    numbers: Ints
    rows: Ints
    splits: Ints

    def take(self, which: Ints) -> "Cells":
        return Cells(self.numbers[which], self.rows[which], self.splits[which])

    @cached_property
    def distinct_splits(self) -> tuple[Ints, Ints]:
        """The splits in order, and each cell's place among them."""
        first = self.splits.min()
        present = np.bincount(self.splits - first) > 0
        return first + np.flatnonzero(present), (np.cumsum(present) - 1)[self.splits - first]


class Splits:
    """A sequence of splits. A *cell* is one test row of one split; cells are in split order."""

    def __init__(self, folds: Iterable[Fold]) -> None:
        self.folds = list(folds)
        self.fold_starts = np.cumsum([0] + [fold.n_splits for fold in self.folds])

    def __len__(self) -> int:
        return int(self.fold_starts[-1])

    def __getitem__(self, split: int) -> Fold:
        fold = self.fold_of_split[split]
        return self.folds[fold].split(split - self.fold_starts[fold])

    def __iter__(self) -> Iterator[Fold]:
        return (fold.split(i) for fold in self.folds for i in range(fold.n_splits))

    def part(self, start: int, stop: int) -> "Splits":
        return self if stop - start == len(self) else Splits(self[i] for i in range(start, stop))

    def within(self, rows: Ints) -> "Splits":
        """These splits of a subset of the table, in the whole table's row numbers."""
        return Splits(Fold(rows[f.train], rows[f.test], f.leave_one_out) for f in self.folds)

    @cached_property
    def fold_of_split(self) -> Ints:
        return np.repeat(np.arange(len(self.folds)), np.diff(self.fold_starts))

    @cached_property
    def leaves_one_out(self) -> Any:
        return np.array([fold.leave_one_out for fold in self.folds])[self.fold_of_split]

    @cached_property
    def train_sizes(self) -> Ints:
        sizes = np.array([len(fold.train) for fold in self.folds])
        return sizes[self.fold_of_split] - self.leaves_one_out

    @cached_property
    def test_sizes(self) -> Ints:
        sizes = np.array([len(fold.test) for fold in self.folds])
        return np.where(self.leaves_one_out, 1, sizes[self.fold_of_split])

    @cached_property
    def cell_starts(self) -> Ints:
        return np.concatenate([[0], np.cumsum(self.test_sizes)])

    @cached_property
    def cell_rows(self) -> Ints:
        return np.concatenate([fold.test for fold in self.folds])

    @cached_property
    def cell_splits(self) -> Ints:
        return np.repeat(np.arange(len(self), dtype=np.int32), self.test_sizes)

    @cached_property
    def signature(self) -> str:
        return signature(self.folds)

    def sharing_training_rows(self) -> list[list[int]]:
        """The splits, grouped where they were given the very same array, to share one fit."""
        groups: dict[object, list[int]] = defaultdict(list)
        for fold, first in zip(self.folds, self.fold_starts.tolist(), strict=False):
            for i in range(fold.n_splits):
                groups[(first, i) if fold.leave_one_out else id(fold.train)].append(first + i)
        return list(groups.values())

    def take(self, cells: Ints) -> Cells:
        return Cells(cells, self.cell_rows[cells], self.cell_splits[cells])

    def cells(self, split: int) -> slice:
        return slice(self.cell_starts[split], self.cell_starts[split + 1])

    def train_totals(self, labels: Ints, n_classes: int, weights: Any) -> Any:
        """The summed weight of each class in each split's training rows."""
        totals = np.array(
            [np.bincount(labels[f.train], weights[f.train], n_classes) for f in self.folds]
        )[self.fold_of_split]
        single = np.flatnonzero(self.leaves_one_out)
        left_out = self.cell_rows[self.cell_starts[single]]
        totals[single, labels[left_out]] -= weights[left_out]
        return totals


def make_splits(cv: Any, estimator: Estimator, X: Data, y: Data, params: Params) -> Splits:
    """Realise a `cv` argument, with scikit-learn's defaults for this estimator."""
    splitter = check_cv(cv, y, classifier=is_classifier(estimator))
    n_rows = count_rows(X)
    rows = np.arange(n_rows, dtype=np.int32)
    if type(splitter) is LeaveOneOut and n_rows > 1:
        return Splits([Fold(rows, rows, leave_one_out=True)])
    folds = []
    for number, pair in enumerate(splitter.split(X, y, **params)):
        if not all(len(side) for side in pair):
            raise InputError(f"Split {number} has no training rows or no test rows. Give it both.")
        try:
            folds.append(Fold(*(rows[np.asarray(side)] for side in pair)))
        except IndexError as error:
            raise InputError(f"Split {number} does not fit these {n_rows} rows: {error}") from None
    if not folds:
        raise InputError("cv gave no splits. A generator can be used only once; pass a list.")
    return Splits(folds)


def in_batches(folds: Iterable[Fold], n_rows: int, cell_bytes: int, room: int) -> Iterator[Splits]:
    """As many folds at a time as fit in `room` bytes, and at least one."""
    batch: list[Fold] = []
    held = 0
    for fold in folds:
        size = len(fold.test) * cell_bytes + n_rows // 8 + 4 * n_rows * fold.has_own_order
        if batch and held + size > room:
            yield Splits(batch)
            batch, held = [], 0
        batch.append(fold)
        held += size
    yield Splits(batch)
