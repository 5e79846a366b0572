"""Brute force in float32, six queries against sixteen rows at a time.

Two distances have an expanded form, which takes half the work for each feature:

    Σ (x − q)² / 2 = Σ x² / 2 + Σ q² / 2 − Σ x q
    Σ |x − q| / 2 = −Σ x / 2 − Σ q / 2 + Σ max(x, q)

A sum of n terms errs by at most n · eps / 2 times the sum of their sizes. Here the sizes add up to
at most 1.5 times Σ |x|ᵖ + Σ |q|ᵖ, so taking each point's share of that error off its own term
makes the result a floor. A query for which that margin is large is measured by differences instead.
"""

from functools import cache, partial
from typing import Any

import numpy as np

from kinfold._compiled import compiled, lean
from kinfold._types import Array, Floats, Ints
from kinfold.neighbors import _lanes as lanes
from kinfold.neighbors._nearest import WORD, buffers, collect, pad, sort_keys, to_shortlists
from kinfold.neighbors._shortlists import Frame, Shortlists
from kinfold.neighbors._tiles import EXPANDED_FORMS, WIDTH, accumulate, aligned, form_of, in_tiles

_GROUP = 6  # queries that share each load of a tile; their sums fill AVX2's registers
_STRIPE = 1 << 14  # rows whose sums are held at a time
_FAIR_MARGIN = 1 / 512  # of the last listed row's sum


class BruteForce:
    def __init__(self, points: Floats, power: float, threads: int = 1) -> None:
        self._power, self._frame, n_rows = power, Frame(points, power, np.float32), len(points)
        # In sorted data every stripe would beat the last; a fixed shuffle makes that rare.
        self._order = np.zeros(n_rows + -n_rows % WORD, np.int32)
        self._order[:n_rows] = np.random.default_rng(0).permutation(n_rows)
        placed = self._frame.place(points, threads)
        self._tiles = in_tiles(placed, self._order, 0.0, threads).ravel()
        # What each row's sum starts from. Padding starts, and stays, at infinity.
        self._zeros = np.zeros(len(self._order), np.float32)
        self._zeros[n_rows:] = np.inf
        if power in EXPANDED_FORMS:
            self._own_terms = self._zeros + self._expand(placed)[0].astype(np.float32)[self._order]

    def shortlist(self, queries: Floats, depth: int) -> Shortlists:
        power, placed = self._power, self._frame.place(queries)
        if power not in EXPANDED_FORMS:
            return to_shortlists(*self._by_differences(placed, depth), power, self._frame, placed)
        terms, margins = self._expand(placed)
        rows, sums = self._scan(EXPANDED_FORMS[power], self._own_terms, placed, terms, depth)
        blurred = 2 * margins > _FAIR_MARGIN * sums[:, -1]
        sums *= 2
        if blurred.any():
            rows[blurred], sums[blurred] = self._by_differences(placed[blurred], depth)
        return to_shortlists(rows, sums, power, self._frame, placed)

    def _expand(self, placed: Array) -> tuple[Floats, Floats]:
        """Each point's own term, and the margin that was taken off it."""
        terms, sizes = np.empty((2, len(placed)))
        _own_terms(placed, self._power == 2, terms, sizes)
        margins = 0.75 * self._frame.relative_error * sizes
        return terms / 2 - margins, margins

    def _by_differences(self, placed: Array, depth: int) -> tuple[Ints, Floats]:
        return self._scan(form_of(self._power), self._zeros, placed, np.zeros(len(placed)), depth)

    def _scan(
        self, form: int, row_terms: Array, placed: Array, query_terms: Floats, depth: int
    ) -> tuple[Ints, Floats]:
        n_queries, n_features = placed.shape
        n_groups = -(-n_queries // _GROUP)
        queries = np.zeros((n_groups * _GROUP, 1 + n_features), np.float32)
        queries[:n_queries, 0], queries[:n_queries, 1:] = query_terms, placed
        groups = queries.reshape(n_groups, _GROUP, -1).transpose(0, 2, 1).copy()
        # Wide tiles come from far down the caches, so more queries share each.
        batch = min(n_groups, 1 + n_features // 12, 16) * _GROUP
        # The spare tile keeps the queries' sums from competing for the same cache sets.
        sums = aligned((batch, min(len(row_terms), _STRIPE) + WIDTH))
        keys, table = buffers(n_queries, depth), (self._tiles, row_terms, self._order)
        used = _scanner(form)(*table, groups, self._power, depth, sums, keys)
        return sort_keys(keys[:, :used], depth)


@partial(lean, fastmath={"reassoc"})
def _own_terms(placed: Array, squared: bool, terms: Floats, sizes: Floats) -> None:
    for row in range(len(placed)):
        term = size = 0.0
        for j in range(placed.shape[1]):
            value = np.float64(placed[row, j])
            term += value * value if squared else -value
            size += abs(value)
        terms[row], sizes[row] = term, term if squared else size


@cache
def _scanner(form: int) -> Any:
    @compiled
    def scan(
        tiles: Array,
        row_terms: Array,
        order: Ints,
        groups: Array,
        power: float,
        depth: int,
        sums: Array,
        keys: Ints,
    ) -> int:
        """Fill the first columns of `keys` with each query's nearest rows; return how many.

        A group is six queries' own terms and then their features, as (1 + features, 6).
        """
        n_queries, n_features, stride = len(keys), groups.shape[1] - 1, sums.shape[1]
        counts, limits = np.zeros(n_queries, np.int64), np.zeros(n_queries, np.float32)
        spare = np.zeros(_STRIPE, np.float32), np.zeros((2, _STRIPE // WORD + 1), np.int64)
        for first in range(0, len(order), _STRIPE):
            n_rows = min(_STRIPE, len(order) - first)
            for start in range(0, n_queries, len(sums)):
                stop = min(start + len(sums), n_queries)
                for row in range(first, first + n_rows, WIDTH):
                    for query in range(start, stop, _GROUP):
                        group, terms = query // _GROUP, lanes.load(row_terms, row)
                        a = lanes.add(terms, lanes.spread(groups[group, 0, 0]))
                        b = lanes.add(terms, lanes.spread(groups[group, 0, 1]))
                        c = lanes.add(terms, lanes.spread(groups[group, 0, 2]))
                        d = lanes.add(terms, lanes.spread(groups[group, 0, 3]))
                        e = lanes.add(terms, lanes.spread(groups[group, 0, 4]))
                        f = lanes.add(terms, lanes.spread(groups[group, 0, 5]))
                        for j in range(n_features):
                            column = lanes.load(tiles, row * n_features + j * WIDTH)
                            a = accumulate(form, power, a, column, groups[group, j + 1, 0])
                            b = accumulate(form, power, b, column, groups[group, j + 1, 1])
                            c = accumulate(form, power, c, column, groups[group, j + 1, 2])
                            d = accumulate(form, power, d, column, groups[group, j + 1, 3])
                            e = accumulate(form, power, e, column, groups[group, j + 1, 4])
                            f = accumulate(form, power, f, column, groups[group, j + 1, 5])
                        at = (query - start) * stride + row - first
                        lanes.store(sums, at, a)
                        lanes.store(sums, at + stride, b)
                        lanes.store(sums, at + 2 * stride, c)
                        lanes.store(sums, at + 3 * stride, d)
                        lanes.store(sums, at + 4 * stride, e)
                        lanes.store(sums, at + 5 * stride, f)
                for query in range(start, stop):
                    counts[query], limits[query] = collect(
                        sums[query - start, :n_rows],
                        order[first:],
                        keys[query],
                        counts[query],
                        limits[query] if first else np.inf,
                        depth,
                        spare,
                    )
        return pad(keys, counts)

    return scan
