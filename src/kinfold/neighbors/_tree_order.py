"""An order of the rows in which every aligned run of 16 × 2ⁱ is one cell of a KD-tree."""

from functools import partial

import numpy as np

from kinfold._compiled import helper, lean
from kinfold._threads import blocks, run_all
from kinfold._types import Array, Ints
from kinfold.neighbors._tiles import WIDTH

_SAMPLED = 32  # the most rows that are read to tell which feature of a cell is widest
_OWN_ROWS = 1 << 14  # one thread divides a cell of this size all the way, while it is in the cache


def tree_order(points: Array, threads: int = 1) -> Ints:
    # An item is a row in its low half, and in its high half a key that sorts as the value does.
    items, bits = np.arange(len(points)), points.view(np.int32)
    sizes = [WIDTH << i for i in range(((len(points) - 1) // WIDTH).bit_length(), 0, -1)]

    def halve(rows: slice, sizes: list[int]) -> None:
        """At each size in turn, move the lower half of each cell to its front."""
        some = items[rows]
        for size in sizes:
            _set_keys(points, bits, some, size)
            whole = len(some) // size * size
            some[:whole].reshape(-1, size).partition(size // 2)
            if len(some) - whole > size // 2:
                some[whole:].partition(size // 2)

    stages = [[size] for size in sizes if size > _OWN_ROWS]
    for stage in filter(None, [*stages, sizes[len(stages) :]]):
        run_all(partial(halve, sizes=stage), blocks(len(items), stage[0]), threads)
    return items.astype(np.int32)


@lean
def _set_keys(points: Array, bits: Ints, items: Ints, size: int) -> None:
    """Key the items of each cell of this size by that cell's widest feature."""
    for start in range(0, len(items) - size // 2, size):
        cell = items[start : start + size]
        feature = np.uint64(_widest_feature(points, cell))
        for i in range(len(cell)):
            row = np.uint32(cell[i])
            pattern = bits[row, feature]
            magnitude = pattern & 0x7FFFFFFF
            cell[i] = (-magnitude if pattern < 0 else magnitude) << 32 | row


@helper
def _widest_feature(points: Array, items: Ints) -> int:
    widest, feature, step = -1.0, 0, len(items) // _SAMPLED + 2
    for j in range(points.shape[1]):
        low = high = points[np.uint32(items[0]), j]
        i = step
        while i < len(items):
            value = points[np.uint32(items[np.uint64(i)]), j]
            low, high, i = min(low, value), max(high, value), i + step
        if np.float64(high) - low > widest:
            widest, feature = np.float64(high) - low, j
    return feature
