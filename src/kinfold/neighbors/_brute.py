"""Brute force in float32, four queries against sixteen rows at a time."""

from functools import cache
from typing import Any

import numpy as np

from kinfold._compiled import compiled
from kinfold._types import Array, Floats, Ints
from kinfold.neighbors import _lanes as lanes
from kinfold.neighbors._shortlists import Frame, Shortlists
from kinfold.neighbors._tiles import (
    WIDTH,
    accumulate,
    append,
    buffers,
    discard_far,
    form_of,
    in_tiles,
    pad,
    to_shortlists,
)

_GROUP = 4  # queries that share each load of a tile
_CACHED_VALUES = 1 << 16  # every query visits this much of the table before any moves on


class BruteForce:
    def __init__(self, points: Floats, power: float) -> None:
        self._power = power
        self._frame = Frame(points, power, np.float32)
        # In sorted data every row would beat the last; a fixed shuffle makes that rare.
        self._order = np.random.default_rng(0).permutation(len(points)).astype(np.int32)
        self._tiles = in_tiles(self._frame.place(points).take(self._order, axis=0), np.inf).ravel()

    def shortlist(self, queries: Floats, depth: int) -> Shortlists:
        power, placed = self._power, self._frame.place(queries)
        grouped = np.resize(placed, (-(-len(placed) // _GROUP) * _GROUP, placed.shape[1]))
        keys = buffers(len(grouped), depth)
        used = _scanner(form_of(power))(self._tiles, self._order, grouped, power, depth, keys)
        return to_shortlists(keys[: len(placed), :used], depth, power, self._frame, placed)


@cache
def _scanner(form: int) -> Any:
    @compiled
    def scan(
        tiles: Array, order: Ints, queries: Array, power: float, depth: int, keys: Ints
    ) -> int:
        """Fill the first columns of `keys` with each query's nearest rows; return how many."""
        n_queries, n_features = queries.shape
        n_tiles = len(tiles) // (n_features * WIDTH)
        step = _CACHED_VALUES // (n_features * WIDTH) + 1
        full = keys.shape[1] - WIDTH
        counts = np.zeros(n_queries, np.int64)
        limits = np.full(n_queries, np.inf, np.float32)
        for first in range(0, n_tiles, step):
            for q in range(0, n_queries, _GROUP):
                for tile in range(first, min(first + step, n_tiles)):
                    a = b = c = d = lanes.spread(0.0)
                    for j in range(n_features):
                        column = lanes.load(tiles, (tile * n_features + j) * WIDTH)
                        a = accumulate(form, power, a, column, queries[q, j])
                        b = accumulate(form, power, b, column, queries[q + 1, j])
                        c = accumulate(form, power, c, column, queries[q + 2, j])
                        d = accumulate(form, power, d, column, queries[q + 3, j])
                    hits = (
                        lanes.below(a, lanes.spread(limits[q]))
                        | lanes.below(b, lanes.spread(limits[q + 1])) << WIDTH
                        | lanes.below(c, lanes.spread(limits[q + 2])) << 2 * WIDTH
                        | lanes.below(d, lanes.spread(limits[q + 3])) << 3 * WIDTH
                    )
                    if not hits:
                        continue
                    for member in range(_GROUP):
                        query = q + member
                        own = hits >> member * WIDTH & (1 << WIDTH) - 1
                        sums = (a, b, c, d)[member]
                        count = append(keys, query, counts[query], sums, own, order, tile * WIDTH)
                        if count > full:
                            count, limits[query] = discard_far(keys[query], count, depth)
                        counts[query] = count
        return pad(keys, counts)

    return scan
