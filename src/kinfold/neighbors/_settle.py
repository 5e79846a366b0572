"""From shortlists to exact neighbours, or to an admission that a shortlist was too short.

A query may see only some rows, and may see each feature stretched by its own factor. One
shortlist then serves many such views: if no distance in the view is below `shrink` times the
shortlist's, walking can stop once `shrink * floor` exceeds the k-th distance found.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from kinfold._compiled import lean
from kinfold._types import Bools, Floats, Ints
from kinfold.neighbors._shortlists import Shortlists
from kinfold.neighbors._sorting import scratch, sort

# Distances that differ by less than this fraction are equal.
TIE_TOLERANCE = 1e-10
_TIED = 1 + TIE_TOLERANCE


class Space(NamedTuple):
    """The rows being searched, and the views that queries can take of them."""

    points: Floats  # (rows, features); with no features, the floors are the distances
    ranks: Ints  # int32, (pools, rows): a row's place in the order of ties, or -1 if hidden
    stretches: Floats  # (scalings, features)
    fills: Floats  # (scalings, features): what stands in for NaN
    power: float
    grain: float  # absolute tolerance, on top of TIE_TOLERANCE


class Queries(NamedTuple):
    points: Floats  # (queries, features)
    pool: Ints  # the row of `Space.ranks` that applies
    scaling: Ints  # the row of `Space.stretches` and `Space.fills` that applies
    hidden: Ints  # one more row to hide, or -1
    # A distance in the query's view is at least shrink * (floor - slack).
    shrink: Floats
    slack: Floats

    def take(self, which: Ints | Bools | slice) -> "Queries":
        return Queries._make(field[which] for field in self)


class Neighbours(NamedTuple):
    """Each query's k nearest rows and all that tie with the last, by distance and then rank.

    Tied rows have identical distances. A query that can see fewer than k rows gets them all.
    """

    rows: Ints  # int32, (queries, width)
    distances: Floats
    counts: Ints  # entries in use

    def take(self, which: Ints | Bools | slice) -> "Neighbours":
        return Neighbours._make(field[which] for field in self)


def settle(
    space: Space, queries: Queries, lists: Shortlists, slots: Ints, k: int
) -> tuple[Neighbours, Ints]:
    """Query i uses shortlist `slots[i]`.

    Returns the neighbours of the queries that could be proved, and for every query the depth
    that its proof took, or 0 if the shortlist was too short.
    """
    shape = (len(slots), lists.rows.shape[1])
    found = Neighbours(np.empty(shape, np.int32), np.empty(shape), np.empty(shape[0], np.int64))
    depths = np.zeros(len(slots), np.int64)
    n_proved = _settle(space, queries, lists, slots, k, found, depths, scratch())
    return found.take(slice(n_proved)), depths


@lean
def _settle(
    space: Space,
    queries: Queries,
    lists: Shortlists,
    slots: Ints,
    k: int,
    found: Neighbours,
    depths: Ints,
    spare: Any,
) -> int:
    depth = lists.rows.shape[1]
    complete = depth == len(space.points)
    n_proved = 0
    for q in range(len(slots)):
        listed, floors = lists.rows[slots[q]], lists.floors[slots[q]]
        ranks, hidden = space.ranks[queries.pool[q]], queries.hidden[q]
        stretch, fill = space.stretches[queries.scaling[q]], space.fills[queries.scaling[q]]
        shrink, slack = queries.shrink[q], queries.slack[q]
        rows, distances = found.rows[n_proved], found.distances[n_proved]

        # The first k visible rows bound the k-th distance; then come all that might beat it.
        walked = count = 0
        horizon = -np.inf
        for wanted in (k, depth):
            measured = count
            while walked < depth and count < wanted and (count < k or floors[walked] <= horizon):
                row = listed[walked]
                rows[count], distances[count] = row, floors[walked]
                count += (ranks[np.uint32(row)] >= 0) & (row != hidden)
                walked += 1
            if space.points.shape[1]:
                _measure(
                    space.points,
                    queries.points[q],
                    stretch,
                    fill,
                    space.power,
                    rows[measured:count],
                    distances[measured:count],
                )
            if not measured:
                for i in range(count):
                    horizon = max(horizon, distances[i])
                horizon = (horizon * _TIED + space.grain) / shrink + slack
        sort(distances, rows, count, spare)

        horizon = np.inf
        if count >= k:
            horizon = (distances[k - 1] * _TIED + space.grain) / shrink + slack
        if not (complete or floors[depth - 1] > horizon):
            continue
        while walked and floors[walked - 1] > horizon:
            walked -= 1
        depths[q] = walked + 1
        found.counts[n_proved] = _resolve_ties(distances, rows, count, k, ranks, space.grain, spare)
        n_proved += 1
    return n_proved


@lean
def _measure(
    points: Floats,
    query: Floats,
    stretch: Floats,
    fill: Floats,
    power: float,
    rows: Ints,
    distances: Floats,
) -> None:
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        total = 0.0
        if power == 2:
            for j in range(len(query)):
                gap = (points[row, j] - query[j]) * stretch[j]
                total += gap * gap
        elif power == 1:
            for j in range(len(query)):
                total += abs(points[row, j] - query[j]) * stretch[j]
        if np.isnan(total):
            total = 0.0
            for j in range(len(query)):
                gap = _gap(points[row, j], query[j], fill[j]) * stretch[j]
                total += gap * gap if power == 2 else gap
        distances[i] = np.sqrt(total) if power == 2 else total
    # Other powers, underflow and overflow: divide by the widest gap first.
    for i in range(len(rows)):
        if 1e-140 < distances[i] < 1e140:
            continue
        row = np.uint32(rows[i])
        widest = total = 0.0
        for j in range(len(query)):
            widest = max(widest, _gap(points[row, j], query[j], fill[j]) * stretch[j])
        if 0 < widest < np.inf and power < np.inf:
            for j in range(len(query)):
                total += (_gap(points[row, j], query[j], fill[j]) * stretch[j] / widest) ** power
            widest *= total ** (1 / power)
        distances[i] = widest


@njit(inline="always")
def _gap(a: float, b: float, fill: float) -> float:
    return abs((fill if np.isnan(a) else a) - (fill if np.isnan(b) else b))


@lean
def _resolve_ties(
    distances: Floats, rows: Ints, count: int, k: int, ranks: Ints, grain: float, spare: Any
) -> int:
    """Give tied rows one distance and order them by rank. Return where the k-th's tie ends."""
    start = 0
    while start < min(k, count):
        anchor = 0.0 if abs(distances[start]) <= grain else distances[start]
        limit = anchor * _TIED + grain
        stop = start + 1
        while stop < count and distances[stop] <= limit:
            stop += 1
        if stop - start > 1:
            for i in range(start, stop):
                distances[i] = ranks[rows[i]]
            sort(distances[start:stop], rows[start:stop], stop - start, spare)
            for i in range(start, stop):
                distances[i] = anchor
        distances[start] = anchor
        start = stop
    return start
