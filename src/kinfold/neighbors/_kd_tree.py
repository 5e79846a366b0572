"""A KD-tree whose nodes have sixteen children, so that one vector operation bounds them all.

A child's bound is the distance to the nearest point of its box, computed by the same arithmetic
as a row's distance. Rounding is monotonic, so no row in the box can come out below it.
"""

from functools import cache
from typing import Any

import numpy as np

from kinfold._compiled import compiled, lean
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
from kinfold.neighbors._tree_order import tree_order

_MAX_LEVELS = 8


class KDTree:
    def __init__(self, points: Floats, power: float, threads: int = 1) -> None:
        self._power = power
        self._frame = Frame(points, power, np.float32)
        placed = self._frame.place(points, threads)
        self._order = tree_order(placed, threads)
        tiles = in_tiles(placed, self._order, np.inf, threads)
        self._tiles = tiles.ravel()
        lows, highs = _enclosing(tiles, tiles)
        highs[-1] = placed[self._order[(len(tiles) - 1) * WIDTH :]].max(axis=0)  # not the padding
        # Node i of a level has children 16i to 16i + 15 in the level below. Level 0 is over tiles.
        levels: list[Array] = []
        while not levels or len(levels[-1]) > 1:
            order = np.arange(len(lows), dtype=np.int32)
            sides = in_tiles(lows, order, np.inf), in_tiles(highs, order, -np.inf)
            levels.append(np.stack(sides, axis=2))
            lows, highs = _enclosing(*sides)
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
        return self._order if queries is None else tree_order(self._frame.place(queries))

    def tiles_read(self, queries: Floats, depth: int) -> float:
        """How many tiles a query reads on average, boxes included."""
        _, visits = self._walk(self._frame.place(queries), depth)
        return visits / len(queries)

    def _walk(self, placed: Array, depth: int) -> tuple[Ints, int]:
        keys, walk = buffers(len(placed), depth), _walker(form_of(self._power))
        tree = self._tiles, self._order, self._boxes, self._starts
        used, visits = walk(*tree, placed, self._power, depth, keys)
        return keys[:, :used], visits


def _enclosing(lows: Array, highs: Array) -> Array:
    """The lowest and the highest corner of a box around each tile of boxes."""
    corners = np.empty((2, *lows.shape[:2]), np.float32)
    _enclose(lows.ravel(), highs.ravel(), *corners.reshape(2, -1))
    return corners


@lean
def _enclose(lows: Array, highs: Array, outer_lows: Array, outer_highs: Array) -> None:
    for i in range(len(outer_lows)):
        outer_lows[i] = lanes.lane(lanes.least(lanes.load(lows, i * WIDTH)), 0)
        outer_highs[i] = lanes.lane(lanes.most(lanes.load(highs, i * WIDTH)), 0)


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
