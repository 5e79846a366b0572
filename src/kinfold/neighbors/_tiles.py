"""Rows in float32 tiles of sixteen, and the buffer that collects a query's nearest.

Brute force and the KD-tree differ only in which tiles they visit.
"""

from typing import Any

import numpy as np
from numba import njit

from kinfold._compiled import lean
from kinfold._types import Array, Floats, Ints
from kinfold.neighbors import _lanes as lanes
from kinfold.neighbors._shortlists import Frame, Shortlists

WIDTH = lanes.WIDTH
EMPTY = np.iinfo(np.int64).max

_MANHATTAN, _EUCLIDEAN, _CHEBYSHEV, _HALF_STEPS, _ANY_POWER = range(5)
_FORMS = {1.0: _MANHATTAN, 2.0: _EUCLIDEAN, np.inf: _CHEBYSHEV}


def form_of(power: float) -> int:
    """Kernels are compiled for each form of distance, so that their inner loops have no branch."""
    return _FORMS.get(power, _HALF_STEPS if power < 16 and power % 0.5 == 0 else _ANY_POWER)


def in_tiles(rows: Array, padding: float) -> Array:
    """Rows as (tiles, features, WIDTH)."""
    padded = np.full((-(-len(rows) // WIDTH) * WIDTH, rows.shape[1]), padding, np.float32)
    padded[: len(rows)] = rows
    return np.ascontiguousarray(padded.reshape(-1, WIDTH, rows.shape[1]).transpose(0, 2, 1))


def buffers(n_queries: int, depth: int) -> Ints:
    return np.empty((n_queries, 2 * depth + 3 * WIDTH), np.int64)


def to_shortlists(keys: Ints, depth: int, power: float, frame: Frame, placed: Array) -> Shortlists:
    nearest = np.sort(keys, axis=1)[:, :depth]
    sums = (nearest >> 32).astype(np.int32).view(np.float32)
    distances: Floats = sums.astype(np.float64)
    if 1 < power < np.inf:
        distances **= 1 / power
    return Shortlists(nearest.astype(np.int32), frame.floors(distances, placed))


@lean
def pad(keys: Ints, counts: Ints) -> int:
    """Fill each buffer up to the length of the longest, and return that length."""
    used = 0
    for query in range(len(counts)):
        used = max(used, counts[query])
    for query in range(len(counts)):
        for i in range(counts[query], used):
            keys[query, i] = EMPTY
    return used


@lean
def discard_far(keys: Ints, count: int, depth: int) -> tuple[int, float]:
    """Keep the `depth` smallest keys and a few more. Return how many, and the largest sum."""
    low, high = EMPTY, 0
    for i in range(count):
        low = min(low, keys[i])
        high = max(high, keys[i])
    kept = count
    # Counting vectorises and has no branch to mispredict, so bisection beats quickselect.
    while kept > depth + depth // 8:
        middle = low + (high - low) // 2
        within = 0
        for i in range(count):
            within += keys[i] <= middle
        if within >= depth:
            high, kept = middle, within
        else:
            low = middle + 1
    kept = 0
    for i in range(count):
        key = keys[i]
        keys[kept] = key
        kept += key <= high
    return kept, float(np.int32(high >> 32).view(np.float32))


@njit(inline="always")
def append(keys: Ints, query: int, count: int, sums: Any, hits: int, order: Ints, at: int) -> int:
    """A key holds the sum in its high half and the row in its low half."""
    while hits:
        lane = lanes.lowest_bit(hits)
        keys[query, count] = lanes.lane_bits(sums, lane) << 32 | order[np.uint64(at + lane)]
        count += 1
        hits &= hits - 1
    return count


@njit(inline="always")
def accumulate(form: int, power: float, sums: Any, column: Any, value: float) -> Any:
    gap = lanes.subtract(column, lanes.spread(value))
    if form == _EUCLIDEAN:
        return lanes.add(sums, lanes.multiply(gap, gap))
    gap = lanes.absolute(gap)
    if form == _MANHATTAN:
        return lanes.add(sums, gap)
    if form == _CHEBYSHEV:
        return lanes.larger(sums, gap)
    if form == _ANY_POWER:
        return lanes.add(sums, lanes.raised(gap, lanes.spread(power)))
    term = gap if power == int(power) else lanes.multiply(gap, lanes.root(gap))
    for _ in range(int(power) - 1):
        term = lanes.multiply(term, gap)
    return lanes.add(sums, term)
