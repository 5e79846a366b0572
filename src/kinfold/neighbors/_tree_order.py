"""An order of the rows in which every aligned run of 16 × 2ⁱ is one cell of a KD-tree."""

from typing import Any

import numpy as np

from kinfold._compiled import helper, lean
from kinfold._threads import run_all
from kinfold._types import Array, Ints
from kinfold.neighbors._tiles import WIDTH

_WORD = 32
_SAMPLED = 32  # rows that show which feature of a cell is widest
_SHARED_VALUES = 1 << 16  # a cell with fewer is not worth a thread


def tree_order(points: Array, threads: int = 1) -> Ints:
    # An item is a row in its low half, and in its high half a key that sorts as the value does.
    items = np.arange(len(points))
    cells, bits = [(0, len(points))], points.view(np.int32)

    def divide(cell: tuple[int, int], most: int) -> None:
        _divide(points, bits, items, *cell, most, np.empty((2, 64), np.int64))

    largest = max(_SHARED_VALUES // points.shape[1], len(points) // threads, WIDTH)
    while wide := [(start, stop) for start, stop in cells if stop - start > 1.4 * largest]:
        run_all(lambda cell: divide(cell, cell[1] - cell[0] - 1), wide, threads)
        cells = [cell for cell in cells if cell not in wide]
        for start, stop in wide:
            cells += [(start, start + _half(stop - start)), (start + _half(stop - start), stop)]
    run_all(lambda cell: divide(cell, WIDTH), sorted(cells, key=lambda c: c[0] - c[1]), threads)
    return items.astype(np.int32)


@helper
def _half(size: int) -> int:
    half = WIDTH
    while 2 * half < size:
        half *= 2
    return half


@lean
def _divide(
    points: Array, bits: Ints, items: Ints, start: int, stop: int, most: int, waiting: Any
) -> None:
    """Halve this cell, and its halves, until none has more than `most` rows."""
    waiting[0, 0], waiting[1, 0], n_waiting = start, stop, 1
    while n_waiting:
        n_waiting -= 1
        start, stop = waiting[0, n_waiting], waiting[1, n_waiting]
        while stop - start > most:
            feature = np.uint64(_widest_feature(points, items[start:stop]))
            for i in range(np.uint64(start), np.uint64(stop)):
                row = np.uint32(items[i])
                pattern = bits[row, feature]
                size = pattern & 0x7FFFFFFF
                items[i] = (-size if pattern < 0 else size) << 32 | row
            half = _half(stop - start)
            _select(items[start:stop], half)
            waiting[0, n_waiting], waiting[1, n_waiting] = start + half, stop
            n_waiting, stop = n_waiting + 1, start + half


@helper
def _widest_feature(points: Array, items: Ints) -> int:
    widest, feature, step = -1.0, 0, len(items) // _SAMPLED + 1
    for j in range(points.shape[1]):
        low = high = points[np.uint32(items[0]), j]
        i = step
        while i < len(items):
            value = points[np.uint32(items[np.uint64(i)]), j]
            low, high, i = min(low, value), max(high, value), i + step
        if np.float64(high) - low > widest:
            widest, feature = np.float64(high) - low, j
    return feature


@helper
def _select(items: Ints, rank: int) -> None:
    """Quickselect: move the `rank` smallest keys to the front."""
    start, stop, state = 0, len(items), 12345
    while start < rank < stop:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        pivot = items[start + np.int64(np.uint32(state >> 4) % np.uint32(stop - start))] >> 32
        cut = _partition(items, np.int64(start), stop, pivot << 32)
        if cut == start:  # the pivot is the least, and may have many equals
            cut = _partition(items, np.int64(start), stop, pivot + 1 << 32)
            if rank <= cut:
                return
        start, stop = (start, cut) if rank < cut else (cut, stop)


@helper
def _partition(items: Ints, start: int, stop: int, bar: int) -> int:
    """Lomuto's, swapping always so that there is no branch to mispredict."""
    cut = start
    for first in range(start, stop, _WORD):
        # Bits first: some processors stall on a store whose address waits for a load.
        below, count = 0, min(_WORD, stop - first)
        for i in range(count):
            below |= (items[np.uint64(first + i)] < bar) << i
        for i in range(first, first + count):
            here, there = np.uint64(i), np.uint64(cut)
            items[here], items[there] = items[there], items[here]
            cut, below = cut + (below & 1), below >> 1
    return cut
