"""Rows that were entered more than once, as against rows that coincide by chance."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from kinfold._types import Array, Floats, Ints
from kinfold.structure._candidates import ReadColumn

_LEAST_COPIED = 0.05  # of the rows. Fewer could move a score by about 2% at most
_FEWEST_DISTINCT, _MOST_EACH = 20, 10
_BLOCKS = 3
_UNLIKELY = 0.05  # a row's chance of turning up again
_BEYOND_CHANCE = 4


def find_copies(columns: Sequence[ReadColumn], y: Array) -> Ints | None:
    """A number for each row, equal where the columns are, if many rows are copies.

    The target is evidence of copying, but plays no part in which rows go together.
    """
    if not columns:
        return None
    sets = _alike(column.likeness for column in columns)
    sizes = np.bincount(sets)
    if len(sizes) < max(_FEWEST_DISTINCT, len(y) / _MOST_EACH) or len(sizes) == len(y):
        return None
    firsts = np.unique(sets, return_index=True)[1]
    agreeing = np.bincount(sets, y != y[firsts][sets]) == 0
    chances = _chances([column.likeness[firsts] for column in columns])
    unlikely = chances < _UNLIKELY
    repeated = unlikely & (sizes > 1)
    copied = repeated & agreeing
    if (
        sizes[copied].sum() < _LEAST_COPIED * len(y)
        or copied.sum() <= _BEYOND_CHANCE * max(chances[unlikely].sum(), 0.5)
        or not _agree_beyond_chance(y[firsts], sizes[repeated], int(copied.sum()))
    ):
        return None
    return sets


def _alike(columns: Iterable[Ints]) -> Ints:
    sets = np.zeros(1, np.int64)
    for column in columns:
        sets = pd.factorize(sets * (column.max() + 2) + column)[0]
        if sets[-1] == len(sets) - 1:  # no two rows are alike, whatever the other columns hold
            break
    return sets


def _chances(distinct: list[Ints]) -> Floats:
    """How many of the other distinct rows would be expected to equal each one.

    Taking all the columns as independent would miss how they go together. So only one block of
    columns at a time is taken as independent of the rest, and the largest answer counts.
    """
    n_rows = len(distinct[0])
    chances = np.zeros(n_rows)
    if len(distinct) == 1:
        return chances
    for places in np.array_split(np.arange(len(distinct)), min(_BLOCKS, len(distinct))):
        block = _alike([distinct[place] for place in places])
        rest = _alike([column for place, column in enumerate(distinct) if place not in places])
        sharing = [np.bincount(sets)[sets] - 1 for sets in (block, rest)]
        chances = np.maximum(chances, sharing[0] * sharing[1] / (n_rows - 1))
    return chances


def _agree_beyond_chance(y: Array, sizes: Ints, n_agreeing: int) -> bool:
    """Whether sets of these sizes have one target at least halfway from by chance to always."""
    shares = np.unique(y, return_counts=True)[1] / len(y)
    by_chance = sum(
        count * (shares**size).sum() for size, count in enumerate(np.bincount(sizes)) if count
    )
    return bool(n_agreeing >= (by_chance + len(sizes)) / 2)
