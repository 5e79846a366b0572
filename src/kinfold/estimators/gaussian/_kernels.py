"""The loops over pairs of rows, in float32, thirty-two rows at a time.

A *point* is a row's rough values, then its smooth values, then its category codes. Each set of
values has the axes first. The rough distance adds up the gaps on the axes, and the smooth one
their squares. In a category, both add the two rows' values if the codes differ.

A *tile* holds `TILE` points side by side, as (coordinates, TILE).
"""

from typing import Any

import numpy as np

from kinfold._compiled import inlined, lean
from kinfold._types import Array, Floats
from kinfold.neighbors import lanes

WIDTH = lanes.WIDTH
TILE = 2 * WIDTH
CLOSENESS = 16.0  # how much faster the close term falls than the rough one


def tiled(points: Array) -> Array:
    """The last tile is filled up with zeros."""
    padded = np.zeros((len(points) + -len(points) % TILE, points.shape[1]), np.float32)
    padded[: len(points)] = points
    return np.ascontiguousarray(padded.reshape(-1, TILE, points.shape[1]).transpose(0, 2, 1))


@lean
def compare(
    points: Array,
    tiles: Array,
    n_axes: int,
    n_parts: int,
    sizes: tuple[float, float, float],
    out: Array,
) -> None:
    """Write each pair's similarity to `out`, as (points, rows in the tiles or more)."""
    rough_size, smooth_size = lanes.spread(sizes[0]), lanes.spread(sizes[1])
    close_size = lanes.spread(sizes[2])
    for tile in range(len(tiles)):
        for i in range(len(points)):
            rough, smooth = _distances(points[i], tiles[tile], n_axes, n_parts)
            for half in range(2):
                at = i * out.shape[1] + tile * TILE + half * WIDTH
                radius = lanes.root(smooth[half])
                fall = _falling(radius)
                matern = lanes.add(fall, lanes.multiply(fall, radius))
                far = _falling(rough[half])
                total = lanes.add(
                    lanes.multiply(rough_size, far), lanes.multiply(smooth_size, matern)
                )
                lanes.store(
                    out, at, lanes.add(total, lanes.multiply(close_size, _close(rough[half])))
                )


@lean
def pull(
    points: Array,
    tiles: Array,
    n_axes: int,
    n_parts: int,
    sizes: tuple[float, float, float],
    by_pair: Array,
    pulls: Array,
    slopes: Array,
) -> tuple[float, float, float]:
    """The derivative of `compare`, for points against themselves.

    `by_pair` is a loss's derivative by each similarity: symmetric, and 0 in the padding. `slopes`,
    shaped like `tiles`, gets half the derivative by each value. Returns those by the sizes.
    `pulls`, as (2, points, TILE), is working space.
    """
    zero, second = lanes.spread(0.0), len(points) * TILE
    by_rough_size, by_smooth_size, by_close_size = zero, zero, zero
    rough_size, smooth_size = lanes.spread(sizes[0]), lanes.spread(sizes[1])
    close_slope = lanes.spread(CLOSENESS * sizes[2])
    for tile in range(len(tiles)):
        others, out = tiles[tile], slopes[tile]
        for i in range(len(points)):
            rough, smooth = _distances(points[i], others, n_axes, n_parts)
            for half in range(2):
                slope = lanes.load(by_pair, i * by_pair.shape[1] + tile * TILE + half * WIDTH)
                radius = lanes.root(smooth[half])
                by_rough = lanes.multiply(slope, _falling(rough[half]))
                by_smooth = lanes.multiply(slope, _falling(radius))
                by_rough_size = lanes.add(by_rough_size, by_rough)
                by_smooth_size = lanes.add(
                    by_smooth_size, lanes.add(by_smooth, lanes.multiply(by_smooth, radius))
                )
                by_close = lanes.multiply(slope, _close(rough[half]))
                by_close_size = lanes.add(by_close_size, by_close)
                by_rough = lanes.add(
                    lanes.multiply(rough_size, by_rough), lanes.multiply(close_slope, by_close)
                )
                by_smooth = lanes.multiply(smooth_size, by_smooth)
                # These are minus the derivatives by the rough distance and by half the smooth one.
                lanes.store(pulls, i * TILE + half * WIDTH, by_rough)
                lanes.store(pulls, second + i * TILE + half * WIDTH, by_smooth)
        for part in range(n_parts):
            for side in range(0, TILE, WIDTH):
                at, smooth_at = part * TILE + side, (n_parts + part) * TILE + side
                up, down, smooth_sum = zero, zero, zero
                if part < n_axes:
                    own, smooth_own = lanes.load(others, at), lanes.load(others, smooth_at)
                    for i in range(len(points)):
                        by_rough = lanes.load(pulls, i * TILE + side)
                        by_smooth = lanes.load(pulls, second + i * TILE + side)
                        theirs = lanes.spread(points[i, part])
                        up = lanes.add_where_below(up, by_rough, own, theirs)
                        down = lanes.add_where_below(down, by_rough, theirs, own)
                        gap = lanes.subtract(lanes.spread(points[i, n_parts + part]), smooth_own)
                        smooth_sum = lanes.add(smooth_sum, lanes.multiply(by_smooth, gap))
                else:
                    code = 2 * n_parts + part - n_axes
                    own = lanes.load(others, code * TILE + side)
                    for i in range(len(points)):
                        by_rough = lanes.load(pulls, i * TILE + side)
                        by_smooth = lanes.load(pulls, second + i * TILE + side)
                        theirs = lanes.spread(points[i, code])
                        down = lanes.add_where_unequal(down, by_rough, own, theirs)
                        smooth_sum = lanes.add_where_unequal(smooth_sum, by_smooth, own, theirs)
                    smooth_sum = lanes.multiply(smooth_sum, lanes.spread(-0.5))
                lanes.store(out, at, lanes.subtract(up, down))
                lanes.store(out, smooth_at, smooth_sum)
    return lanes.total(by_rough_size), lanes.total(by_smooth_size), lanes.total(by_close_size)


@lean
def add_votes(similarities: Array, coefficients: Array, out: Floats) -> None:
    """`similarities @ coefficients.T`. Unlike BLAS, it rounds a row alike in any company."""
    width = similarities.shape[1]
    for i in range(len(similarities)):
        for output in range(len(coefficients)):
            a = b = lanes.spread(0.0)
            for row in range(0, width, TILE):
                at, by = i * width + row, output * width + row
                left, right = lanes.load(similarities, at), lanes.load(similarities, at + WIDTH)
                a = lanes.add(a, lanes.multiply(left, lanes.load(coefficients, by)))
                b = lanes.add(b, lanes.multiply(right, lanes.load(coefficients, by + WIDTH)))
            out[i, output] = lanes.total(lanes.add(a, b))


@inlined
def _distances(point: Array, tile: Array, n_axes: int, n_parts: int) -> Any:
    """The rough distances and the squared smooth ones, each for the two halves of the tile."""
    a = b = c = d = lanes.spread(0.0)
    for axis in range(n_axes):
        own, at = lanes.spread(point[axis]), axis * TILE
        a = lanes.add(a, lanes.absolute(lanes.subtract(own, lanes.load(tile, at))))
        b = lanes.add(b, lanes.absolute(lanes.subtract(own, lanes.load(tile, at + WIDTH))))
        own, at = lanes.spread(point[n_parts + axis]), (n_parts + axis) * TILE
        left = lanes.subtract(own, lanes.load(tile, at))
        right = lanes.subtract(own, lanes.load(tile, at + WIDTH))
        c, d = lanes.add(c, lanes.multiply(left, left)), lanes.add(d, lanes.multiply(right, right))
    for part in range(n_axes, n_parts):
        at = 2 * n_parts + part - n_axes
        code = lanes.spread(point[at])
        left, right = lanes.load(tile, at * TILE), lanes.load(tile, at * TILE + WIDTH)
        own, at = lanes.spread(point[part]), part * TILE
        a = lanes.add_where_unequal(a, lanes.add(own, lanes.load(tile, at)), code, left)
        b = lanes.add_where_unequal(b, lanes.add(own, lanes.load(tile, at + WIDTH)), code, right)
        own, at = lanes.spread(point[n_parts + part]), (n_parts + part) * TILE
        c = lanes.add_where_unequal(c, lanes.add(own, lanes.load(tile, at)), code, left)
        d = lanes.add_where_unequal(d, lanes.add(own, lanes.load(tile, at + WIDTH)), code, right)
    return (a, b), (c, d)


@inlined
def _close(rough: Any) -> Any:
    return _falling(lanes.multiply(rough, lanes.spread(CLOSENESS)))


@inlined
def _falling(x: Any) -> Any:
    """exp(−x), to within 2e-7, for x from 0 up.

    It is exp(−x / 32) squared five times. Kept as its gap from 1, it loses no digits on the way.
    """
    small = lanes.multiply(lanes.smaller(x, lanes.spread(32.0)), lanes.spread(-1 / 32))
    series = lanes.spread(1 / 120)
    for coefficient in (1 / 24, 1 / 6, 1 / 2, 1.0):
        series = lanes.add(lanes.multiply(series, small), lanes.spread(coefficient))
    gap = lanes.multiply(series, small)
    for _ in range(5):
        gap = lanes.multiply(gap, lanes.add(gap, lanes.spread(2.0)))
    return lanes.add(gap, lanes.spread(1.0))
