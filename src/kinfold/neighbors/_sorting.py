"""Sorts for short lists of distances that carry their rows along."""

import numpy as np

from kinfold._compiled import lean
from kinfold._types import Array, Floats, Ints
from kinfold.neighbors import _lanes as lanes

_WIDTH = lanes.WIDTH
_MAX_RANKED = 512
_LEVELS = (1 << 24) // _MAX_RANKED - 1  # a float32 holds whole numbers up to 2²⁴ exactly


def scratch() -> tuple[Array, Floats, Ints, Ints]:
    """Working space for `sort`."""
    size = _MAX_RANKED + _WIDTH
    rows, places = np.empty((2, size), np.int32)
    return np.empty(size, np.float32), np.empty(size), rows, places


@lean
def sort(keys: Floats, rows: Ints, count: int, spare: tuple[Array, Floats, Ints, Ints]) -> None:
    descents = _descents(keys, count)
    if descents > count // 16 and count <= _MAX_RANKED:
        _rank_roughly(keys, rows, count, spare)
        descents = _descents(keys, count)
    if descents:
        _shell_sort(keys, rows, count)


@lean
def _descents(keys: Floats, count: int) -> int:
    descents = 0
    for i in range(count - 1):
        descents += keys[i + 1] < keys[i]
    return descents


@lean
def _rank_roughly(
    keys: Floats, rows: Ints, count: int, spare: tuple[Array, Floats, Ints, Ints]
) -> None:
    """Place each key by counting those below it: more work than insertion, but no branches."""
    rough, old_keys, old_rows, places = spare
    # A maximum vectorises over integers, and non-negative floats sort as their bits do.
    patterns, largest = keys.view(np.int64), 0
    for i in range(count):
        largest = max(largest, patterns[i])
    scale = _LEVELS / np.int64(largest).view(np.float64)
    if not 0 < scale < np.inf:
        return
    for i in range(count):
        level = np.int32(max(keys[i], 0.0) * scale)
        rough[i] = np.int32(level * _MAX_RANKED + i)  # distinct, thanks to i
        old_keys[i], old_rows[i] = keys[i], rows[i]
    for start in range(0, count, _WIDTH):
        own, below = lanes.load(rough, start), lanes.spread_count(0)
        for i in range(count):
            below = lanes.count_below(below, lanes.spread(rough[i]), own)
        lanes.store(places, start, below)
    for i in range(count):
        place = np.uint32(places[i])
        keys[place], rows[place] = old_keys[i], old_rows[i]


@lean
def _shell_sort(keys: Floats, rows: Ints, count: int) -> None:
    """A short list takes a single insertion pass."""
    gap = 1
    while gap * _MAX_RANKED < count:
        gap = 3 * gap + 1
    while gap:
        step = np.uint64(gap)
        for i in range(gap, count):
            at = np.uint64(i)
            key, row = keys[at], rows[at]
            while at >= step and keys[at - step] > key:
                keys[at], rows[at] = keys[at - step], rows[at - step]
                at -= step
            keys[at], rows[at] = key, row
        gap //= 3
