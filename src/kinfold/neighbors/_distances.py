"""Final distances, from float64 differences. Each feature may be stretched and have gaps filled.

The first pass is vectorised, and covers Euclidean and Manhattan distances of ordinary size.
`repair` then redoes, one by one, whatever that pass could not do.
"""

from typing import Any

import numpy as np

from kinfold._compiled import helper, inlined
from kinfold._types import Floats, Ints
from kinfold.neighbors import _lanes as lanes

WIDTH, QUAD = lanes.WIDTH, lanes.QUAD
# Up to this many features, lanes hold sixteen rows. Beyond it they hold sixteen features.
NARROW = 24


@inlined
def gather_gaps(points: Floats, query: Floats, rows: Ints, start: int, gaps: Floats) -> None:
    """The differences from the query of the tile of rows from `start`, feature by feature."""
    n_features, last = len(query), len(rows) - 1
    if n_features < QUAD:
        for j in range(n_features):
            for i in range(start, min(start + WIDTH, len(rows))):
                at = np.uint64(start * n_features + j * WIDTH + i - start)
                gaps[at] = points[np.uint32(rows[np.uint64(i)]), j] - query[j]
        return
    for i in range(start, start + WIDTH, QUAD):
        a, b = rows[min(i, last)] * n_features, rows[min(i + 1, last)] * n_features
        c, d = rows[min(i + 2, last)] * n_features, rows[min(i + 3, last)] * n_features
        for first in range(0, n_features, QUAD):
            j = min(first, n_features - QUAD)  # the last four may overlap those before
            own = lanes.load_quad(query, j)
            lanes.store_transposed(
                gaps,
                start * n_features + j * WIDTH + i - start,
                lanes.subtract(lanes.load_quad(points, a + j), own),
                lanes.subtract(lanes.load_quad(points, b + j), own),
                lanes.subtract(lanes.load_quad(points, c + j), own),
                lanes.subtract(lanes.load_quad(points, d + j), own),
            )


@inlined
def measure_gaps(gaps: Floats, start: int, stretch: Floats, power: float, out: Floats) -> None:
    sums = lanes.spread64(0.0)
    for j in range(len(stretch)):
        gap = lanes.load(gaps, start * len(stretch) + j * WIDTH)
        sums = _add_gap(sums, lanes.multiply(gap, lanes.spread64(stretch[j])), power)
    lanes.store(out, start, lanes.root(sums) if power == 2 else sums)


@helper
def measure_rows(
    points: Floats, query: Floats, stretch: Floats, power: float, rows: Ints, out: Floats
) -> None:
    whole = len(query) // WIDTH * WIDTH
    for i in range(len(rows)):
        point, sums = points[np.uint32(rows[i])], lanes.spread64(0.0)
        following = rows[min(i + 1, len(rows) - 1)] * len(query)
        for j in range(0, whole, WIDTH):
            lanes.prefetch(points, following + j)
            lanes.prefetch(points, following + j + WIDTH // 2)
            gaps = lanes.subtract(lanes.load(point, j), lanes.load(query, j))
            sums = _add_gap(sums, lanes.multiply(gaps, lanes.load(stretch, j)), power)
        total = lanes.total(sums)
        for j in range(whole, len(query)):
            gap = abs(point[np.uint64(j)] - query[np.uint64(j)]) * stretch[np.uint64(j)]
            total += gap * gap if power == 2 else gap
        out[i] = np.sqrt(total) if power == 2 else total


@helper
def repair(
    points: Floats,
    query: Floats,
    stretch: Floats,
    fill: Floats,
    power: float,
    rows: Ints,
    distances: Floats,
) -> None:
    """Missing values, other powers, underflow and overflow."""
    usual, n_sound = power == 1 or power == 2, 0
    for i in range(len(rows)):
        n_sound += _sound(distances[i])
    if usual and n_sound == len(rows):
        return
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        if usual and np.isnan(distances[i]):
            total = 0.0
            for j in range(len(query)):
                gap = _gap(points[row, j], query[j], fill[j]) * stretch[j]
                total += gap * gap if power == 2 else gap
            distances[i] = np.sqrt(total) if power == 2 else total
        if usual and _sound(distances[i]):
            continue
        widest = total = 0.0
        for j in range(len(query)):
            widest = max(widest, _gap(points[row, j], query[j], fill[j]) * stretch[j])
        if 0 < widest < np.inf and power < np.inf:
            for j in range(len(query)):
                total += (_gap(points[row, j], query[j], fill[j]) * stretch[j] / widest) ** power
            widest *= total ** (1 / power)
        distances[i] = widest


@inlined
def _add_gap(sums: Any, gap: Any, power: float) -> Any:
    if power == 2:
        return lanes.add(sums, lanes.multiply(gap, gap))
    return lanes.add(sums, lanes.absolute(gap))


@inlined
def _sound(distance: float) -> bool:
    return (distance > 1e-140) & (distance < 1e140)


@inlined
def _gap(a: float, b: float, fill: float) -> float:
    return abs((fill if np.isnan(a) else a) - (fill if np.isnan(b) else b))
