"""Each fold's training rows as one bit for each row of the table."""

import numpy as np

from kinfold._types import Bools
from kinfold.neighbors import TrainMasks
from kinfold.scoring import Splits


def train_masks(splits: Splits, n_rows: int) -> tuple[TrainMasks, Bools]:
    """Also says which splits a mask can express: those that, unlike a bootstrap, repeat no row."""
    has_own_order = np.array([fold.has_own_order for fold in splits.folds])
    orders = np.where(has_own_order, np.cumsum(has_own_order), 0)
    ranks = np.tile(np.arange(n_rows, dtype=np.int32), (1 + has_own_order.sum(), 1))
    members = np.zeros(((len(orders) + 7) // 8, n_rows), np.uint8)
    expressible = np.empty(len(orders), bool)
    for number, fold in enumerate(splits.folds):
        trained = np.zeros(n_rows, np.uint8)
        trained[fold.train] = 1 << number % 8
        members[number // 8] |= trained
        expressible[number] = np.count_nonzero(trained) == len(fold.train)
        if has_own_order[number]:
            ranks[orders[number], fold.train] = np.arange(len(fold.train))
    return TrainMasks(members, orders, ranks), expressible[splits.fold_of_split]
