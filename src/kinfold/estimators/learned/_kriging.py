"""Kriging: the weights under which neighbours that are close to each other share one say.

With similarities S among the neighbours and s to the query, the weights solve
(S + noise) w = s + c, where the constant c makes them sum to 1. exp(−Manhattan distance) is
positive definite, so Cholesky's method applies. Sixteen queries are solved side by side.
"""

import numpy as np

from kinfold._compiled import helper, lean
from kinfold._types import Array, Floats, Ints
from kinfold.neighbors import lanes

WIDTH = lanes.WIDTH


def distances_among(values: Floats, piece: Array, n_axes: int, rows: Ints) -> Floats:
    """The distances among each query's `rows`, as (tiles of queries, lower triangle, WIDTH)."""
    tiles, k = _in_tiles(rows.astype(np.int64)), rows.shape[1]
    among = np.empty((len(tiles), k * (k + 1) // 2, WIDTH))
    _measure_pairs(values, piece, n_axes, tiles, np.empty((2, k, values.shape[1], WIDTH)), among)
    return among


def kriging_weights(among: Floats, to_query: Floats, noise: Floats) -> Floats:
    """`among` and `to_query` are similarities. `noise` and the result are (queries, k)."""
    n_queries, k = to_query.shape
    sides = np.stack([_in_tiles(to_query), np.ones((len(among), k, WIDTH))], axis=1)
    _solve(among, _in_tiles(noise), np.empty(among.shape[1:]), sides)
    free, even = sides.transpose(1, 0, 3, 2).reshape(2, -1, k)[:, :n_queries]
    return free + even * ((1 - free.sum(axis=1)) / even.sum(axis=1))[:, None]


def _in_tiles(rows: Array) -> Array:
    """(queries, k) as (tiles, k, WIDTH). The last query fills the last tile."""
    filled = np.concatenate([rows, rows[-1:].repeat(-len(rows) % WIDTH, axis=0)])
    return filled.reshape(-1, WIDTH, rows.shape[1]).transpose(0, 2, 1).copy()


@lean
def _measure_pairs(
    values: Floats, piece: Array, n_axes: int, tiles: Ints, scratch: Floats, among: Floats
) -> None:
    k, n_parts = tiles.shape[1], values.shape[1]
    near, codes = scratch[0], scratch[1]
    for tile in range(len(tiles)):
        for i in range(k):
            for lane in range(WIDTH):
                row = np.uint64(tiles[tile, i, lane])
                for part in range(n_parts):
                    near[i, part, lane] = values[row, part]
                for part in range(n_axes, n_parts):
                    codes[i, part, lane] = piece[row, part]
            for j in range(i + 1):
                sums = lanes.spread64(0.0)
                for part in range(n_parts):
                    a, b = (i * n_parts + part) * WIDTH, (j * n_parts + part) * WIDTH
                    if part < n_axes:
                        gaps = lanes.subtract(lanes.load(near, a), lanes.load(near, b))
                        sums = lanes.add(sums, lanes.absolute(gaps))
                    else:
                        gaps = lanes.add(lanes.load(near, a), lanes.load(near, b))
                        sums = lanes.add_where_unequal(
                            sums, gaps, lanes.load(codes, a), lanes.load(codes, b)
                        )
                lanes.store(among[tile], _at(i, j), sums)


@lean
def _solve(among: Floats, noise: Floats, factor: Floats, sides: Floats) -> None:
    """Overwrite each right-hand side with its solution. `factor` keeps 1 / its diagonal."""
    k = noise.shape[1]
    for tile in range(len(among)):
        for j in range(k):
            for i in range(j, k):
                rest, row, column = lanes.load(among[tile], _at(i, j)), _at(i, 0), _at(j, 0)
                for at in range(0, j * WIDTH, WIDTH):
                    known = lanes.multiply(
                        lanes.load(factor, row + at), lanes.load(factor, column + at)
                    )
                    rest = lanes.subtract(rest, known)
                if i == j:
                    pivot = lanes.root(lanes.add(rest, lanes.load(noise[tile], j * WIDTH)))
                    entry = lanes.divide(lanes.spread64(1.0), pivot)
                else:
                    entry = lanes.multiply(rest, lanes.load(factor, _at(j, j)))
                lanes.store(factor, _at(i, j), entry)
        for which in range(sides.shape[1]):
            side = sides[tile, which]
            for i in range(k):
                rest = lanes.load(side, i * WIDTH)
                for j in range(i):
                    known = lanes.multiply(
                        lanes.load(factor, _at(i, j)), lanes.load(side, j * WIDTH)
                    )
                    rest = lanes.subtract(rest, known)
                lanes.store(side, i * WIDTH, lanes.multiply(rest, lanes.load(factor, _at(i, i))))
            for i in range(k - 1, -1, -1):
                rest = lanes.load(side, i * WIDTH)
                for j in range(i + 1, k):
                    known = lanes.multiply(
                        lanes.load(factor, _at(j, i)), lanes.load(side, j * WIDTH)
                    )
                    rest = lanes.subtract(rest, known)
                lanes.store(side, i * WIDTH, lanes.multiply(rest, lanes.load(factor, _at(i, i))))


@helper
def _at(i: int, j: int) -> int:
    """Where entry (i, j) of a lower triangle begins."""
    return (i * (i + 1) // 2 + j) * WIDTH
