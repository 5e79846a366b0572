"""Sorts for short lists of distances that carry their rows along."""

import numpy as np

from kinfold._compiled import lean
from kinfold._types import Array, Floats, Ints
from kinfold.neighbors import _lanes as lanes

_WIDTH = lanes.WIDTH
_MAX_RANKED = 512
_LEVELS = (1 << 24) // _MAX_RANKED - 1  # a float32 holds whole numbers up to 2²⁴ exactly


def scratch() -> tuple[Array, Floats, Ints]:
    """Working space for `sort`."""
    size = _MAX_RANKED + _WIDTH
    return np.empty(size, np.float32), np.empty(size), np.empty(size, np.int32)


@lean
def sort(keys: Floats, rows: Ints, count: int, spare: tuple[Array, Floats, Ints]) -> None:
    descents, largest = 0, keys[0]
    for i in range(1, count):
        descents += keys[i] < keys[i - 1]
        largest = max(largest, keys[i])
    if descents > count // 16 and count <= _MAX_RANKED and 1e-300 < largest < np.inf:
        _rank_roughly(keys, rows, count, _LEVELS / largest, spare)
    if descents:
        _shell_sort(keys, rows, count)


@lean
def _rank_roughly(
    keys: Floats, rows: Ints, count: int, scale: float, spare: tuple[Array, Floats, Ints]
) -> None:
    """Place each key by counting those below it: more work than insertion, but no branches."""
    rough, old_keys, old_rows = spare
    for i in range(count):
        rough[i] = np.int32(max(keys[i], 0.0) * scale) * _MAX_RANKED + i  # distinct, thanks to i
        old_keys[i], old_rows[i] = keys[i], rows[i]
    for i in range(count, count + _WIDTH):
        rough[i] = np.inf
    for i in range(count):
        key, place = lanes.spread(rough[i]), 0
        for start in range(0, count, _WIDTH):
            place += lanes.count_bits(lanes.below(lanes.load(rough, start), key))
        keys[np.uint64(place)], rows[np.uint64(place)] = old_keys[i], old_rows[i]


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
