"""Sorts for short lists of distances that are nearly in order, and carry their rows along."""

from typing import NamedTuple

import numpy as np

from kinfold._compiled import helper
from kinfold._types import Floats, Ints
from kinfold.neighbors import _lanes as lanes

_WIDTH = lanes.WIDTH
_MAX_RANKED = 4096
_LAST = np.iinfo(np.int32).max
_LEVELS = _LAST // _MAX_RANKED - 1


class SortSpace(NamedTuple):
    keys: Floats
    rows: Ints
    rough: Ints  # a key's level, and then its place, so that no two are equal
    places: Ints
    highest: Ints  # in each tile of sixteen rough keys, and all the tiles before it
    lowest: Ints  # in each tile, and all after it


def scratch(depth: int) -> SortSpace:
    size = min(depth, _MAX_RANKED) + _WIDTH
    return SortSpace(np.empty(size), *np.empty((5, size), np.int32))


@helper
def sort(keys: Floats, rows: Ints, count: int, spare: SortSpace) -> None:
    descents = _descents(keys, count)
    if descents > count // 32 and count <= _MAX_RANKED:
        _rank_roughly(keys, rows, count, spare)
        descents = _descents(keys, count)
    if descents:
        _shell_sort(keys, rows, count)


@helper
def largest(keys: Floats, count: int) -> float:
    """Or 0. A maximum vectorises over integers, and non-negative floats sort as their bits do."""
    patterns, most = keys.view(np.int64), 0
    for i in range(count):
        most = max(most, patterns[i])
    return np.int64(most).view(np.float64)


@helper
def _descents(keys: Floats, count: int) -> int:
    descents = 0
    for i in range(count - 1):
        descents += keys[i + 1] < keys[i]
    return descents


@helper
def _rank_roughly(keys: Floats, rows: Ints, count: int, spare: SortSpace) -> None:
    """Place each key by counting those below it: more work than insertion, but no branches.

    Only tiles whose ranges overlap are compared, so the work goes by how far keys must move.
    """
    rough, highest, lowest = spare.rough, spare.highest, spare.lowest
    scale = _LEVELS / largest(keys, count)
    if not 0 < scale < np.inf:
        return
    for i in range(count):
        rough[i] = np.int32(np.int32(max(keys[i], 0.0) * scale) * _MAX_RANKED + i)
    for i in range(count):
        spare.keys[i], spare.rows[i] = keys[i], rows[i]
    lanes.store(rough, count, lanes.spread_count(_LAST))
    n_tiles, high, low = (count + _WIDTH - 1) // _WIDTH, 0, _LAST
    for tile in range(n_tiles):
        mirrored = n_tiles - 1 - tile
        high = max(high, lanes.lane(lanes.most(lanes.load(rough, tile * _WIDTH)), 0))
        low = min(low, lanes.lane(lanes.least(lanes.load(rough, mirrored * _WIDTH)), 0))
        highest[tile], lowest[mirrored] = high, low
    for tile in range(n_tiles):
        own, first, stop = lanes.load(rough, tile * _WIDTH), tile, tile + 1
        low, high = lanes.lane(lanes.least(own), 0), lanes.lane(lanes.most(own), 0)
        while first and highest[np.uint64(first - 1)] > low:
            first -= 1
        while stop < n_tiles and lowest[np.uint64(stop)] < high:
            stop += 1
        below = lanes.spread_count(first * _WIDTH)
        for other in range(first, stop):
            for i in range(_WIDTH):
                key = rough[np.uint64(other * _WIDTH + i)]
                below = lanes.count_below(below, lanes.spread_count(key), own)
        lanes.store(spare.places, tile * _WIDTH, below)
    for i in range(count):
        place = np.uint32(spare.places[i])
        keys[place], rows[place] = spare.keys[i], spare.rows[i]


@helper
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
            if keys[at - step] > key:
                while at >= step and keys[at - step] > key:
                    keys[at], rows[at] = keys[at - step], rows[at - step]
                    at -= step
                keys[at], rows[at] = key, row
        gap //= 3
