"""Settle shortlists into exact neighbours, or admit that a shortlist was too short.

A query may see only some rows, and may see each feature stretched by its own factor. One
shortlist then serves many such queries: if no distance that a query sees is below
`shrink * (floor - slack)`, its walk can stop once that exceeds the k-th distance found.
"""

from typing import Any, NamedTuple

import numpy as np

from kinfold._compiled import helper, lean
from kinfold._types import Array, Bools, Floats, Ints
from kinfold.neighbors import _lanes as lanes
from kinfold.neighbors._distances import (
    NARROW,
    WIDTH,
    gather_gaps,
    measure_gaps,
    measure_rows,
    repair,
)
from kinfold.neighbors._shortlists import Shortlists
from kinfold.neighbors._sorting import largest, scratch, sort

# Distances that differ by less than this fraction are equal.
TIE_TOLERANCE = 1e-10
_TIED = 1 + TIE_TOLERANCE


class TrainMasks(NamedTuple):
    """Sets of rows that queries can be limited to, each with its own order for ties."""

    members: Array  # uint8, (⌈masks / 8⌉, rows): mask p is bit p % 8 of members[p // 8]
    orders: Ints  # each mask's row of `ranks`
    ranks: Ints  # int32, (orders, rows); the first is the rows' own order


class Space(NamedTuple):
    """The rows being searched, and the masks and scalings that queries can see them through."""

    points: Floats  # (rows, features); with no features, the floors are the distances
    masks: TrainMasks
    stretches: Floats  # (scalings, features)
    fills: Floats  # (scalings, features): what stands in for NaN
    power: float
    grain: float  # absolute tolerance, on top of TIE_TOLERANCE


class Queries(NamedTuple):
    """Queries from the same point share work if they are consecutive."""

    points: Floats  # shared by all the queries
    source: Ints  # the row of `points` that a query asks from
    mask: Ints
    scaling: Ints  # the row of `Space.stretches` and `Space.fills` that applies
    hidden: Ints  # one more row to hide, or -1
    # A distance that the query sees is at least shrink * (floor - slack).
    shrink: Floats
    slack: Floats

    def take(self, which: Ints | Bools | slice) -> "Queries":
        return Queries._make([self.points, *(field[which] for field in self[1:])])


class Neighbours(NamedTuple):
    """Each query's k nearest rows and all that tie with the last, by distance and then rank.

    Tied rows have identical distances. A query that can see fewer than k rows gets them all.
    """

    rows: Ints  # int32, (queries, width)
    distances: Floats
    counts: Ints  # entries in use

    def take(self, which: Ints | Bools | slice) -> "Neighbours":
        return Neighbours._make(field[which] for field in self)


def prove_neighbours(
    space: Space, queries: Queries, lists: Shortlists, slots: Ints, k: int, complete: bool
) -> tuple[Neighbours, Ints]:
    """Query i uses shortlist `slots[i]`. `complete` shortlists leave no row out.

    Returns the neighbours of the queries that could be proved, and for every query the depth
    that its proof took, or 0 if the shortlist was too short.
    """
    shape, n_features = (len(slots), lists.rows.shape[1]), space.points.shape[1]
    found = Neighbours(np.empty(shape, np.int32), np.empty(shape), np.empty(shape[0], np.int64))
    depths = np.zeros(len(slots), np.int64)
    gaps = np.zeros((shape[1] + WIDTH) * n_features if n_features <= NARROW else 0)
    spare = gaps, np.empty(shape[1] + WIDTH), scratch(shape[1])
    n_proved = _prove(space, queries, lists, slots, k, complete, found, depths, spare)
    return found.take(slice(n_proved)), depths


@lean
def _prove(
    space: Space,
    queries: Queries,
    lists: Shortlists,
    slots: Ints,
    k: int,
    complete: bool,
    found: Neighbours,
    depths: Ints,
    spare: Any,
) -> int:
    """Fills `found` and `depths`, and returns how many queries were proved.

    For each: gather the visible rows and measure them, up to the *horizon*, the floor beyond which
    no row can beat the k-th. The answer is proved if the shortlist reaches that far.
    """
    points, power, depth = space.points, space.power, lists.rows.shape[1]
    gaps, to_listed, for_sorting = spare
    n_proved = gathered = 0
    for q in range(len(slots)):
        listed, floors = lists.rows[slots[q]], lists.floors[slots[q]]
        query, mask, hidden = queries.points[queries.source[q]], queries.mask[q], queries.hidden[q]
        members, bit = space.masks.members[mask >> 3], mask & 7
        stretch, fill = space.stretches[queries.scaling[q]], space.fills[queries.scaling[q]]
        shrink, slack = queries.shrink[q], queries.slack[q]
        rows, distances = found.rows[n_proved], found.distances[n_proved]

        known, measured = to_listed if len(gaps) else floors, 0
        if len(gaps) and (not q or slots[q] != slots[q - 1]):
            gathered = 0  # the gaps serve every query that shares this shortlist
            for row in lists.rows[min(slots[q] + 2, len(lists.rows) - 1)]:
                lanes.prefetch(points, row * len(query))

        # The first k visible rows bound the k-th distance; then come all that might beat it.
        walked = count = 0
        horizon = -np.inf
        for wanted in (k, depth):
            start, stop = count, walked if count else depth
            while stop < depth and floors[np.uint64(stop)] <= horizon:
                stop += 1
            while walked < stop and count < wanted:
                # Bits first: some processors stall on a store whose address waits for a load.
                first, visible = walked, 0
                walked = min(first + 63, stop)
                while len(gaps) and measured < walked:
                    if measured == gathered:
                        gather_gaps(points, query, listed, gathered, gaps)
                        gathered += WIDTH
                    measure_gaps(gaps, measured, stretch, power, to_listed)
                    measured += WIDTH
                for i in range(walked - first):
                    row = listed[np.uint64(first + i)]
                    visible |= ((members[np.uint32(row)] >> bit) & (row != hidden)) << i
                while visible and count < wanted:
                    source, at = np.uint64(first + lanes.lowest_bit(visible)), np.uint64(count)
                    rows[at], distances[at] = listed[source], known[source]
                    count, visible = count + 1, visible & (visible - 1)
                if visible:
                    walked = first + lanes.lowest_bit(visible)
            if len(query):
                new = slice(start, count)
                if not len(gaps):
                    measure_rows(points, query, stretch, power, rows[new], distances[new])
                repair(points, query, stretch, fill, power, rows[new], distances[new])
            if not start:
                horizon = (largest(distances, count) * _TIED + space.grain) / shrink + slack
        sort(distances, rows, count, for_sorting)

        horizon = np.inf
        if count >= k:
            horizon = (distances[k - 1] * _TIED + space.grain) / shrink + slack
        if not (complete or floors[depth - 1] > horizon):
            continue
        while walked and floors[walked - 1] > horizon:
            walked -= 1
        depths[q] = walked + 1
        ranks = space.masks.ranks[space.masks.orders[mask]]
        found.counts[n_proved] = _resolve_ties(
            distances, rows, count, k, ranks, space.grain, for_sorting
        )
        n_proved += 1
    return n_proved


@helper
def _resolve_ties(
    distances: Floats, rows: Ints, count: int, k: int, ranks: Ints, grain: float, spare: Any
) -> int:
    """Give tied rows one distance and order them by rank. Return where the k-th's tie ends."""
    n_ties = 0
    for i in range(min(k, count - 1)):
        n_ties += distances[i + 1] <= distances[i] * _TIED + grain
    if not (n_ties or grain):
        return min(k, count)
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
