"""Brute force in float32, four queries against sixteen rows at a time."""

from functools import cache
from typing import Any

import numpy as np
from numba import njit

from kinfold._types import Array, Floats, Ints
from kinfold.neighbors import _lanes as lanes
from kinfold.neighbors._shortlists import Frame, Shortlists

_WIDTH = lanes.WIDTH
_GROUP = 4  # queries that share each load of a tile
_CACHED_VALUES = 1 << 16  # every query visits this much of the table before any moves on
_EMPTY = np.iinfo(np.int64).max

_MANHATTAN, _EUCLIDEAN, _CHEBYSHEV, _HALF_STEPS, _ANY_POWER = range(5)
_FORMS = {1.0: _MANHATTAN, 2.0: _EUCLIDEAN, np.inf: _CHEBYSHEV}


class BruteForce:
    def __init__(self, points: Floats, power: float) -> None:
        n_rows, n_features = points.shape
        self._power = power
        self._frame = Frame(points, power, np.float32)
        # In sorted data every row would beat the last; a fixed shuffle makes that rare.
        self._order = np.random.default_rng(0).permutation(n_rows).astype(np.int32)
        padded = np.full((-(-n_rows // _WIDTH) * _WIDTH, n_features), np.inf, np.float32)
        padded[:n_rows] = self._frame.place(points)[self._order]
        self._tiles = padded.reshape(-1, _WIDTH, n_features).transpose(0, 2, 1).ravel()

    def shortlist(self, queries: Floats, depth: int) -> Shortlists:
        power = self._power
        placed = self._frame.place(queries)
        grouped = np.resize(placed, (-(-len(placed) // _GROUP) * _GROUP, placed.shape[1]))
        keys = np.empty((len(grouped), 2 * depth + 3 * _WIDTH), np.int64)
        form = _FORMS.get(power, _HALF_STEPS if power < 16 and power % 0.5 == 0 else _ANY_POWER)
        used = _scanner(form)(self._tiles, self._order, grouped, power, depth, keys)
        nearest = np.sort(keys[: len(placed), :used], axis=1)[:, :depth]
        sums = (nearest >> 32).astype(np.int32).view(np.float32).astype(np.float64)
        distances = sums if form in (_MANHATTAN, _CHEBYSHEV) else sums ** (1 / power)
        return Shortlists(nearest.astype(np.int32), self._frame.floors(distances, placed))


@njit(nogil=True, cache=True)
def _discard_far(keys: Ints, count: int, depth: int) -> tuple[int, float]:
    """Keep the `depth` smallest keys and a few more. Return how many, and the largest sum."""
    low, high = _EMPTY, 0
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
def _append(keys: Ints, query: int, count: int, sums: Any, hits: int, order: Ints, at: int) -> int:
    """A key holds the sum in its high half and the row in its low half."""
    while hits:
        lane = lanes.lowest_bit(hits)
        keys[query, count] = lanes.lane_bits(sums, lane) << 32 | order[np.uint64(at + lane)]
        count += 1
        hits &= hits - 1
    return count


@njit(inline="always")
def _accumulate(form: int, power: float, sums: Any, column: Any, value: float) -> Any:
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


@cache
def _scanner(form: int) -> Any:
    """Compile the scan for one form of distance, so that its inner loop has no branch."""

    @njit(nogil=True, cache=True)
    def scan(
        tiles: Array, order: Ints, queries: Array, power: float, depth: int, keys: Ints
    ) -> int:
        """Fill the first columns of `keys` with each query's nearest rows; return how many."""
        n_queries, n_features = queries.shape
        n_tiles = len(tiles) // (n_features * _WIDTH)
        step = _CACHED_VALUES // (n_features * _WIDTH) + 1
        full = keys.shape[1] - _WIDTH
        counts = np.zeros(n_queries, np.int64)
        limits = np.full(n_queries, np.inf, np.float32)
        for first in range(0, n_tiles, step):
            for q in range(0, n_queries, _GROUP):
                for tile in range(first, min(first + step, n_tiles)):
                    a = b = c = d = lanes.spread(0.0)
                    for j in range(n_features):
                        column = lanes.load(tiles, (tile * n_features + j) * _WIDTH)
                        a = _accumulate(form, power, a, column, queries[q, j])
                        b = _accumulate(form, power, b, column, queries[q + 1, j])
                        c = _accumulate(form, power, c, column, queries[q + 2, j])
                        d = _accumulate(form, power, d, column, queries[q + 3, j])
                    hits = (
                        lanes.below(a, lanes.spread(limits[q]))
                        | lanes.below(b, lanes.spread(limits[q + 1])) << _WIDTH
                        | lanes.below(c, lanes.spread(limits[q + 2])) << 2 * _WIDTH
                        | lanes.below(d, lanes.spread(limits[q + 3])) << 3 * _WIDTH
                    )
                    if not hits:
                        continue
                    for member in range(_GROUP):
                        query = q + member
                        own = hits >> member * _WIDTH & (1 << _WIDTH) - 1
                        sums = (a, b, c, d)[member]
                        count = _append(keys, query, counts[query], sums, own, order, tile * _WIDTH)
                        if count > full:
                            count, limits[query] = _discard_far(keys[query], count, depth)
                        counts[query] = count
        used = 0
        for query in range(n_queries):
            used = max(used, counts[query])
        for query in range(n_queries):
            for i in range(counts[query], used):
                keys[query, i] = _EMPTY
        return used

    return scan
