"""The inner folds of each split, laid out so that splits can share fits.

With shuffled folds, a split's inner folds are the other outer folds. The model fitted without
folds i and j then serves split i, predicting j, and split j, predicting i. With forward splits,
they are the stretches that came before. Either way, the outer folds are the last fit's inner ones.
"""

from math import ceil
from typing import Any

import numpy as np

from kinfold.columns import Targets
from kinfold.inference import ForwardFolds, ShuffledFolds
from kinfold.scoring import Fold

_SMALL_TABLE, _LARGE_TABLE = 1000, 50_000  # rows
SHARING_PAYS = range(3, 12)  # folds. With more, there are more pairs than separate inner fits


def default_folds(n_rows: int) -> int:
    return 6 if n_rows <= _SMALL_TABLE else 5 if n_rows < _LARGE_TABLE else 4


def make_splitter(targets: Targets, n_folds: int, seed: int, n_repeats: int = 1) -> Any:
    if targets.time is not None:
        return ForwardFolds(n_folds)
    return ShuffledFolds(n_folds, n_repeats, stratify=targets.n_classes > 0, seed=seed)


def make_folds(targets: Targets, n_folds: int, seed: int) -> list[Fold]:
    units = targets.groups if targets.time is None else targets.time
    splits = make_splitter(targets, n_folds, seed).split(targets.y, targets.y, units)
    return [Fold(train, test) for train, test in splits]


def inner_folds(outer: list[Fold], targets: Targets, n_folds: int, seed: int) -> list[list[Fold]]:
    """For each outer split. Where they cannot be shared, it gets `n_folds` of its own."""

    def own(fold: Fold, count: int) -> list[Fold]:
        inner = make_folds(targets.take(fold.train), count, seed)
        return [Fold(fold.train[each.train], fold.train[each.test]) for each in inner]

    if targets.time is None:
        passes = _partitions(outer, len(targets.y))
        shared = [_others(fold, folds) for folds in passes for fold in folds]
    else:
        stretches = own(outer[0], ceil(len(outer) / 2)) + outer if outer else []
        shared = [_before(fold, stretches) for fold in outer]
    return [
        inner or own(fold, n_folds)
        for fold, inner in zip(outer, shared or [[]] * len(outer), strict=True)
    ]


def _partitions(folds: list[Fold], n_rows: int) -> list[list[Fold]]:
    """The passes of a repeated k-fold, or none if the folds are something else."""
    passes: list[list[Fold]] = [[]]
    tested = np.zeros(n_rows, bool)
    for fold in folds:
        if tested[fold.test].any() or len(fold.train) + len(fold.test) != n_rows:
            return []
        tested[fold.test] = True
        passes[-1].append(fold)
        if tested.all():
            tested[:] = False
            passes.append([])
    return [] if passes.pop() else passes


def _others(fold: Fold, partition: list[Fold]) -> list[Fold]:
    if len(partition) not in SHARING_PAYS:
        return []
    others = (other for other in partition if other is not fold)
    return [Fold(fold.train[~np.isin(fold.train, other.test)], other.test) for other in others]


def _before(fold: Fold, stretches: list[Fold]) -> list[Fold]:
    """Those that lie within the split's training rows, and end in the later half of them."""
    return [
        earlier
        for earlier in stretches
        if 2 * (len(earlier.train) + len(earlier.test)) > 1.1 * len(fold.train)
        and np.isin(np.concatenate([earlier.train, earlier.test]), fold.train).all()
    ]
