"""Rows in float32 tiles of sixteen, and the arithmetic that measures a query against a tile."""

import math
from typing import Any

import numpy as np

from kinfold._compiled import inlined, lean
from kinfold._threads import run_all
from kinfold._types import Array, Ints
from kinfold.neighbors import _lanes as lanes
from kinfold.neighbors._shortlists import in_blocks

WIDTH = lanes.WIDTH

_MANHATTAN, _EUCLIDEAN, _CHEBYSHEV, _HALF_STEPS, _ANY_POWER, _MAXIMA, _PRODUCTS = range(7)
_FORMS = {1.0: _MANHATTAN, 2.0: _EUCLIDEAN, np.inf: _CHEBYSHEV}
EXPANDED_FORMS = {1.0: _MAXIMA, 2.0: _PRODUCTS}  # explained in `_brute`


def form_of(power: float) -> int:
    """Kernels are compiled for each form of distance, so that their inner loops have no branch."""
    return _FORMS.get(power, _HALF_STEPS if power < 16 and power % 0.5 == 0 else _ANY_POWER)


def aligned(shape: tuple[int, ...]) -> Array:
    """An empty float32 array in which no tile straddles two cache lines."""
    space = np.empty(math.prod(shape) + WIDTH, np.float32)
    return space[-space.ctypes.data // 4 % WIDTH :][: len(space) - WIDTH].reshape(shape)


def in_tiles(rows: Array, order: Ints, padding: float, threads: int = 1) -> Array:
    """The rows in this order, as (tiles, features, WIDTH)."""
    tiles = aligned((-(-len(order) // WIDTH), rows.shape[1], WIDTH))
    tiles[-1] = padding

    def fill(some: slice) -> None:
        _fill_tiles(rows, order[some.start * WIDTH : some.stop * WIDTH], tiles[some])

    run_all(fill, in_blocks(len(tiles), WIDTH * rows.shape[1]), threads)
    return tiles


@lean
def _fill_tiles(rows: Array, order: Ints, tiles: Array) -> None:
    for tile in range(len(tiles)):
        own = order[tile * WIDTH : (tile + 1) * WIDTH]
        for j in range(rows.shape[1]):
            for lane in range(len(own)):
                tiles[tile, j, lane] = rows[np.uint32(own[lane]), j]


@inlined
def accumulate(form: int, power: float, sums: Any, column: Any, value: float) -> Any:
    if form == _PRODUCTS:
        return lanes.subtract(sums, lanes.multiply(column, lanes.spread(value)))
    if form == _MAXIMA:
        return lanes.add(sums, lanes.larger(column, lanes.spread(value)))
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
