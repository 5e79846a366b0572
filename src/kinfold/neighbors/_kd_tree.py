"""A KD-tree whose nodes have sixteen children, so that one vector operation bounds them all.

A child's bound is the distance to the nearest point of its box, computed by the same arithmetic
as a row's distance. Rounding is monotonic, so no row in the box can come out below it.
"""

from functools import cache
from typing import Any

import numpy as np

from kinfold._compiled import compiled, helper, lean
from kinfold._types import Array, Floats, Ints
from kinfold.neighbors import _lanes as lanes
from kinfold.neighbors._nearest import (
    EMPTY,
    FEW,
    append,
    buffers,
    discard_far,
    insert,
    pad,
    sort_keys,
    to_shortlists,
)
from kinfold.neighbors._shortlists import Frame, Shortlists
from kinfold.neighbors._tiles import WIDTH, accumulate, form_of, in_tiles

_SAMPLED = 32  # rows that show which feature of a node is widest
_MAX_LEVELS = 8


class KDTree:
    def __init__(self, points: Floats, power: float) -> None:
        self._power = power
        self._frame = Frame(points, power, np.float32)
        placed = self._frame.place(points)
        self._order = _tree_order(placed)
        lows = highs = placed.take(self._order, axis=0)
        self._tiles = in_tiles(lows, np.inf).ravel()
        # Node i of a level has children 16i to 16i + 15 in the level below. Level 0 is over tiles.
        levels: list[Array] = []
        while not levels or len(lows) > WIDTH:
            outer_lows, outer_highs = lows[::WIDTH].copy(), highs[::WIDTH].copy()
            _enclose(lows, highs, outer_lows, outer_highs)
            lows, highs = outer_lows, outer_highs
            levels.append(np.stack([in_tiles(lows, np.inf), in_tiles(highs, -np.inf)], axis=2))
        self._boxes = np.concatenate(levels).ravel()
        self._starts = np.cumsum([0, *map(len, levels[:-1])])

    def shortlist(self, queries: Floats, depth: int) -> Shortlists:
        placed = self._frame.place(queries)
        keys, _ = self._walk(placed, depth)
        return to_shortlists(
            *sort_keys(keys, depth, depth <= FEW), self._power, self._frame, placed
        )

    def arrange(self, queries: Floats | None) -> Ints:
        """An order of the queries, or of the tree's own rows, in which near ones come together."""
        return self._order if queries is None else _tree_order(self._frame.place(queries))

    def tiles_read(self, queries: Floats, depth: int) -> float:
        """How many tiles a query reads on average, boxes included."""
        _, visits = self._walk(self._frame.place(queries), depth)
        return visits / len(queries)

    def _walk(self, placed: Array, depth: int) -> tuple[Ints, int]:
        keys, walk = buffers(len(placed), depth), _walker(form_of(self._power))
        tree = self._tiles, self._order, self._boxes, self._starts
        used, visits = walk(*tree, placed, self._power, depth, keys)
        return keys[:, :used], visits


@lean
def _enclose(lows: Array, highs: Array, outer_lows: Array, outer_highs: Array) -> None:
    """Widen each outer box to hold its sixteen inner ones."""
    for inner in range(len(lows)):
        outer = inner // WIDTH
        for j in range(lows.shape[1]):
            outer_lows[outer, j] = min(outer_lows[outer, j], lows[inner, j])
            outer_highs[outer, j] = max(outer_highs[outer, j], highs[inner, j])


@compiled
def _tree_order(points: Array) -> Ints:
    """Row numbers such that every aligned run of 16 × 2ⁱ is one cell of a KD-tree."""
    n_rows, n_features = points.shape
    order, keys = np.empty(n_rows, np.int32), np.empty(n_rows, np.float32)
    for row in range(n_rows):
        order[row] = row
    starts, stops = np.zeros(64, np.int64), np.zeros(64, np.int64)
    stops[0], waiting = n_rows, 1
    while waiting:
        waiting -= 1
        start, stop = starts[waiting], stops[waiting]
        while stop - start > WIDTH:
            widest, feature = -1.0, 0
            for j in range(n_features):
                low, high = np.inf, -np.inf
                for i in range(start, stop, (stop - start) // _SAMPLED + 1):
                    low, high = min(low, points[order[i], j]), max(high, points[order[i], j])
                if high - low > widest:
                    widest, feature = high - low, j
            for i in range(start, stop):
                keys[i] = points[np.uint32(order[i]), feature]
            half = WIDTH
            while 2 * half < stop - start:
                half *= 2
            _select(keys[start:stop], order[start:stop], half)
            starts[waiting], stops[waiting] = start + half, stop
            waiting, stop = waiting + 1, start + half
    return order


@helper
def _select(keys: Array, rows: Ints, rank: int) -> None:
    """Quickselect: move the `rank` smallest keys to the front, and their rows with them."""
    start, stop, state = 0, len(keys), 12345
    while start < rank < stop:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
        pivot = keys[start + (state >> 4) % (stop - start)]
        cut = _partition(keys, rows, start, stop, pivot, False)
        if cut == start:  # the pivot is the least, and may have many equals
            cut = _partition(keys, rows, start, stop, pivot, True)
            if rank <= cut:
                return
        start, stop = (start, cut) if rank < cut else (cut, stop)


@helper
def _partition(keys: Array, rows: Ints, start: int, stop: int, pivot: float, equal: bool) -> int:
    """Lomuto's, swapping always so that there is no branch to mispredict."""
    cut = start
    for i in range(start, stop):
        here, there = np.uint64(i), np.uint64(cut)
        key, row = keys[here], rows[here]
        keys[here], rows[here] = keys[there], rows[there]
        keys[there], rows[there] = key, row
        cut += (key < pivot) | (equal & (key == pivot))
    return cut


@cache
def _walker(form: int) -> Any:
    @compiled
    def walk(
        tiles: Array,
        order: Ints,
        boxes: Array,
        starts: Ints,
        queries: Array,
        power: float,
        depth: int,
        keys: Ints,
    ) -> tuple[int, int]:
        """Depth first, and nearest first. Returns the columns of `keys` in use, and tiles read."""
        n_queries, n_features = queries.shape
        counts, nodes = np.zeros(n_queries, np.int64), np.zeros(_MAX_LEVELS + 1, np.int64)
        bounds = np.zeros((_MAX_LEVELS + 1) * WIDTH, np.float32)
        above_root, visits = len(starts), 0
        for q in range(n_queries):
            count, full, limit = 0, depth, np.inf
            if depth <= FEW:
                for i in range(depth):
                    keys[q, i] = EMPTY
                count = depth
            # The root is the only child of a node above it.
            level = above_root
            lanes.store(bounds, level * WIDTH, lanes.spread(np.inf))
            bounds[level * WIDTH] = 0
            while level <= above_root:
                waiting = lanes.load(bounds, level * WIDTH)
                if not lanes.below(waiting, lanes.spread(limit)):
                    level += 1
                    continue
                lane = lanes.lowest_bit(~lanes.below(lanes.least(waiting), waiting))
                bounds[np.uint64(level * WIDTH + lane)] = np.inf
                child, sums = nodes[level] * WIDTH + lane, lanes.spread(0.0)
                visits += 2 if level else 1
                if level:
                    level -= 1
                    nodes[level] = child
                    for j in range(n_features):
                        at = ((starts[level] + child) * n_features + j) * 2 * WIDTH
                        under = lanes.smaller(
                            lanes.spread(queries[q, j]), lanes.load(boxes, at + WIDTH)
                        )
                        closest = lanes.larger(under, lanes.load(boxes, at))
                        sums = accumulate(form, power, sums, closest, queries[q, j])
                    lanes.store(bounds, level * WIDTH, sums)
                    continue
                for j in range(n_features):
                    column = lanes.load(tiles, (child * n_features + j) * WIDTH)
                    sums = accumulate(form, power, sums, column, queries[q, j])
                hits = lanes.below(sums, lanes.spread(limit))
                if depth <= FEW:
                    limit = insert(keys, q, depth, sums, hits, order, child * WIDTH)
                    continue
                count = append(keys, q, count, sums, hits, order, child * WIDTH)
                if count >= full:
                    count, limit = discard_far(keys[q], count, depth)
                    full = depth + depth // 2 + 4
            counts[q] = count
        return pad(keys, counts), visits

    return walk
