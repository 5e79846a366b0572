"""Step 2: how each split sees the table. It masks some rows, and may rescale the columns."""

from typing import NamedTuple

import numpy as np

from kinfold._types import Bools, Floats, Ints
from kinfold.engine.routes._train_masks import train_masks
from kinfold.engine.routes.columnwise import ColumnwiseTable, Scalings
from kinfold.engine.routes.knn._bound import least_scaling, worst_rounding
from kinfold.neighbors import TrainMasks
from kinfold.scoring import Splits


class SplitSpaces(NamedTuple):
    """The arrays have an entry for each split."""

    masks: TrainMasks  # one for each fold: the training rows that can be neighbours
    mask: Ints  # which of them
    leaves_one_out: Bools  # if so, the split masks its own test row too
    test_sizes: Ints
    regular: Bools  # those that the shared graph can serve
    scalings: Scalings | None
    rounding: Floats  # the most by which the real preprocessing's rounding can move a distance

    def least_scaling(self) -> Scalings | None:
        return None if self.scalings is None else least_scaling(self.scalings.take(self.regular))


def split_spaces(
    splits: Splits, table: ColumnwiseTable | None, row_weights: Floats, threads: int, small: bool
) -> SplitSpaces:
    masks, regular = train_masks(splits, len(row_weights))
    scalings, rounding = None, np.zeros(len(splits))
    if table is not None:
        scalings = table.fit(splits, masks, threads, small)
        regular &= scalings.regular
        rounding = worst_rounding(table, scalings)
    # Rows of weight 0 are no neighbours, but the scalers above are fitted on them too.
    masks.members[:, row_weights == 0] = 0
    return SplitSpaces(
        masks=masks,
        mask=splits.fold_of_split,
        leaves_one_out=splits.leaves_one_out,
        test_sizes=splits.test_sizes,
        regular=regular,
        scalings=scalings,
        rounding=rounding,
    )
