"""An exact neighbour index: any algorithm's shortlists, deepened until they prove the answer."""

from collections.abc import Generator, Iterator
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from kinfold._checks import check_count, check_option
from kinfold._compiled import why_no_kernels
from kinfold._errors import InputError
from kinfold._threads import blocks, map_in_order
from kinfold._types import Data, Floats, Ints
from kinfold.neighbors._brute import BruteForce
from kinfold.neighbors._kd_tree import KDTree
from kinfold.neighbors._metric import Distance, to_unit_sphere
from kinfold.neighbors._pairwise import Pairwise
from kinfold.neighbors._plain import PlainBruteForce, prove_plainly
from kinfold.neighbors._settle import Neighbours, Queries, Space, TrainMasks, prove_neighbours
from kinfold.neighbors._shortlists import Algorithm, Shortlists
from kinfold.neighbors._sklearn_trees import BallTree, Float64Tree
from kinfold.neighbors._tiles import WIDTH

ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")
DEEPENING = 4
MAX_ENTRIES = 1 << 18  # queries × depth that one thread holds at a time
_LEAST_ENTRIES = 5000
_MAX_DENSIFIED_FEATURES = 256
_BLOCK_WORK = 1 << 33  # queries × rows × features; a fraction of a second, so Ctrl-C is prompt

# Positions among the queries asked, and those queries' neighbours.
Piece: TypeAlias = tuple[Ints, Neighbours]
_TRIED = 16
_THINNING = 8  # a tree of many features is first tried on one row in so many
_CACHED_VALUES = 1 << 21
_PER_VALUE = {2.0: 0.02, 1.0: 0.035, float("inf"): 0.05}


class IndexSettings(NamedTuple):
    """An estimator's settings for finding neighbours."""

    metric: Distance
    algorithm: str
    leaf_size: int


def check_algorithm(algorithm: str, leaf_size: int) -> None:
    check_option("algorithm", algorithm, ALGORITHMS)
    check_count("leaf_size", leaf_size)


class NeighbourIndex:
    """Finds neighbours among `rows` of the points, by default all, which must not then change.

    `k` and `n_queries` only guide the choice of algorithm; any number may be asked for.
    A `small` index needs no kernels.
    """

    def __init__(
        self,
        points: Data,
        search: IndexSettings,
        *,
        k: int,
        n_queries: int,
        rows: Ints | None = None,
        small: bool = False,
        threads: int = 1,
    ) -> None:
        if reason := why_no_kernels():
            raise InputError(f"Kinfold cannot search for neighbours: {reason}. Unset it.")
        self.metric = metric = search.metric
        self.small = small
        n_points, n_features = points.shape
        self._rows = None if rows is None or len(rows) == n_points else rows.astype(np.int32)
        self.n_rows = n_points if rows is None else len(rows)
        self._sparse = sparse.issparse(points) and (
            n_features > _MAX_DENSIFIED_FEATURES or callable(metric.name)
        )
        self._compiled = metric.power is not None and not self._sparse
        self._on_sphere = self._compiled and metric.name == "cosine"
        if metric.name != "precomputed":
            points = self._convert(points, spare_axis=0)
        searched = slice(None) if self._rows is None else self._rows
        self._algorithm: Algorithm
        if self._compiled and small:
            self._algorithm = PlainBruteForce(points[searched], metric.power or 0.0)
        elif self._compiled:
            self._algorithm = _build(points[searched], search, k, n_queries, threads)
        else:
            self._algorithm = Pairwise(points[searched], metric, searched)
            points = np.empty((n_points, 0))
        in_order = np.arange(n_points, dtype=np.int32)[None]
        self.space = Space(
            points=points,
            masks=TrainMasks(np.ones((1, n_points), np.uint8), np.zeros(1, np.int64), in_order),
            stretches=np.ones((1, points.shape[1])),
            fills=np.zeros((1, points.shape[1])),
            power=metric.power or 0.0,
            grain=metric.grain,
        )
        vectorised = self._compiled and (self.space.power == np.inf or self.space.power % 0.5 == 0)
        work_per_query = self.n_rows * n_features * (1 if vectorised else 256)
        self.longest_block = int(np.clip(_BLOCK_WORK // work_per_query, 4, 4096))

    def blocks(self, n_queries: int, depth: int) -> list[slice]:
        """Blocks of the queries, each for one thread. The thread count plays no part."""
        worth_a_thread = _LEAST_ENTRIES // depth
        if not isinstance(self._algorithm, KDTree):
            worth_a_thread = min(worth_a_thread, self.longest_block // 8)
        even_size = max(256, (n_queries + 7) // 8, worth_a_thread)
        return blocks(n_queries, min(even_size, self.longest_block, MAX_ENTRIES // (2 * depth)))

    def prepare(self, queries: Data) -> Data:
        """Convert queries to the form that the other methods take."""
        if self.metric.name == "precomputed":
            return queries
        return self._convert(queries, spare_axis=1)

    def arrange(self, prepared: Data) -> Ints:
        """The order in which to ask, so that one query leaves in the cache what the next needs."""
        if not isinstance(self._algorithm, KDTree):
            return np.arange(prepared.shape[0])
        own = self._rows is None and np.array_equal(prepared, self.space.points)
        return self._algorithm.arrange(None if own else prepared)

    def coordinates(self, prepared: Data) -> Floats:
        """`Queries.points` for prepared queries."""
        return prepared if self._compiled else np.empty((prepared.shape[0], 0))

    def shortlist(self, prepared: Data, which: Ints, depth: int) -> Shortlists:
        queries = prepared.take(which, axis=0) if self._compiled else prepared[which]
        lists = self._algorithm.shortlist(queries, depth)
        return lists if self._rows is None else lists._replace(rows=self._rows[lists.rows])

    def search(
        self, prepared: Data, which: Ints, k: int, hidden: Ints | None = None
    ) -> Iterator[Piece]:
        """Find the neighbours of one block of the queries. The i-th does not see `hidden[i]`."""
        pending, first = np.arange(len(which)), np.zeros(len(which), np.int64)
        queries = Queries(
            points=self.coordinates(prepared),
            source=which.astype(np.int64),
            mask=first,
            scaling=first,
            hidden=np.full(len(which), -1) if hidden is None else hidden,
            shrink=np.ones(len(which)),
            slack=np.zeros(len(which)),
        )
        depth = k + k // 16 + 3
        while len(pending):
            pending = yield from self.attempt(self.space, queries, prepared, pending, k, depth)
            depth *= DEEPENING

    def search_all(
        self, prepared: Data, k: int, threads: int, hidden: Ints | None = None
    ) -> list[Piece]:
        """The neighbours of all the queries, held at once."""
        order = self.arrange(prepared)

        def search_block(block: slice) -> list[Piece]:
            asked = order[block]
            pieces = self.search(prepared, asked, k, None if hidden is None else hidden[asked])
            return [(asked[which], found) for which, found in pieces]

        searched = map_in_order(search_block, self.blocks(len(order), k), threads)
        return [piece for pieces in searched for piece in pieces]

    def attempt(
        self, space: Space, queries: Queries, prepared: Data, pending: Ints, k: int, depth: int
    ) -> Generator[Piece, None, Ints]:
        """Yield what shortlists of this depth prove, and return the queries still pending."""
        depth = min(depth, self.n_rows)
        unproved = []
        for block in blocks(len(pending), MAX_ENTRIES // depth):
            asked = pending[block]
            sources, slots = runs(queries.source[asked])
            lists = self.shortlist(prepared, sources, depth)
            if self._compiled and not self.small and DEEPENING * k < depth < self.n_rows:
                self._sharpen(lists, prepared[sources])
            found, depths = self.prove_neighbours(space, queries.take(asked), lists, slots, k)
            if depths.any():
                yield asked[depths > 0], found
            unproved.append(asked[depths == 0])
        return np.concatenate(unproved)

    def prove_neighbours(
        self, space: Space, queries: Queries, lists: Shortlists, slots: Ints, k: int
    ) -> tuple[Neighbours, Ints]:
        prove = prove_plainly if self.small else prove_neighbours
        found, depths = prove(space, queries, lists, slots, k, lists.rows.shape[1] == self.n_rows)
        if self._on_sphere:
            # Cosine distance is half the squared chord. Entries past `counts` are arbitrary.
            with np.errstate(all="ignore"):
                found.distances[:] = found.distances**2 / 2
        return found, depths

    def _sharpen(self, lists: Shortlists, queries: Floats) -> None:
        """Redo the lists whose floors are lost in rounding, which deepening would not mend."""
        with np.errstate(all="ignore"):
            gaps = self.space.points[lists.rows[:, -1]] - queries
            last = np.linalg.norm(gaps, self.space.power, axis=1)
        blurred = (last > self.space.grain) & (lists.floors[:, -1] < 0.9 * last)
        if blurred.any():
            rows, floors = self._float64_tree.shortlist(queries[blurred], lists.rows.shape[1])
            lists.rows[blurred] = rows if self._rows is None else self._rows[rows]
            lists.floors[blurred] = floors

    @cached_property
    def _float64_tree(self) -> Float64Tree:
        points = self.space.points
        return Float64Tree(points if self._rows is None else points[self._rows], self.space.power)

    def _convert(self, points: Data, spare_axis: int) -> Data:
        if self._sparse:
            return sparse.csr_matrix(points, dtype=np.float64)
        dense = points.toarray() if sparse.issparse(points) else points
        if not self._compiled and dense.dtype == bool:
            return dense
        # A read-only array would be a new type to the kernels.
        dense = np.require(dense, np.float64, ["C", "A", "W"])
        return to_unit_sphere(dense, spare_axis) if self._on_sphere else dense


def join_pieces(pieces: list[Piece]) -> Neighbours:
    """In the order of the queries."""
    n_queries = sum(len(which) for which, _ in pieces)
    shape = n_queries, max(found.counts.max() for _, found in pieces)
    whole = Neighbours(np.zeros(shape, np.int32), np.zeros(shape), np.empty(n_queries, np.int64))
    for which, (rows, distances, counts) in pieces:
        used = slice(counts.max())
        whole.rows[which, used], whole.distances[which, used] = rows[:, used], distances[:, used]
        whole.counts[which] = counts
    return whole


def runs(values: Ints) -> tuple[Ints, Ints]:
    """The value of each run of equal values, and each value's run."""
    starts = np.ones(len(values), bool)
    starts[1:] = values[1:] != values[:-1]
    return values[starts], np.cumsum(starts) - 1


def _build(
    points: Floats, search: IndexSettings, k: int, n_queries: int, threads: int
) -> Algorithm:
    power = search.metric.power
    assert power is not None
    if search.algorithm == "auto":
        return cheapest_algorithm(points, power, n_queries, k, threads)
    if search.algorithm == "ball_tree":
        return BallTree(points, power, search.leaf_size)
    return (KDTree if search.algorithm == "kd_tree" else BruteForce)(points, power, threads)


def cheapest_algorithm(
    points: Floats, power: float, n_queries: int, k: int, threads: int
) -> BruteForce | KDTree:
    """For `algorithm="auto"`. What a tree saves depends on the data, so it is tried on a few rows.

    Its work is counted, not timed, so the choice is the same on every run. Costs are rough
    nanoseconds, and `benchmarks/algorithms.py` shows how close they come to the best choice.
    """
    n_rows, n_features = points.shape
    per_value = _PER_VALUE.get(power, 0.1 if power % 0.5 == 0 else 5.0)
    brute = n_rows * (0.2 + per_value * n_features) + 500
    building = 200_000 + n_rows * (120 + 11 * n_features)
    depth = min(k + 3, n_rows)
    # With many features the tree seldom wins, so the trial must cost less.
    if n_queries * brute > building * (2 if n_features <= 8 else 10) and (
        n_features <= 64 or _prunes(points[::_THINNING], power, depth // _THINNING + 2)
    ):
        tree = KDTree(points, power, threads)
        # Unlike brute force, the tree loads a tile for one query, and from anywhere in memory.
        loading = 1 if points.size <= _CACHED_VALUES else 2
        affordable = brute / (20 + n_features * (loading + WIDTH * per_value))
        tried = points[:: max(1, n_rows // _TRIED)]
        hopeful = tree.tiles_read(tried[:: _TRIED // 2], depth) < 3 * affordable
        if hopeful and tree.tiles_read(tried, depth) < affordable:
            return tree
        del tree  # so that its memory is used again
    return BruteForce(points, power, threads)


def _prunes(points: Floats, power: float, depth: int) -> bool:
    """Whether a tree of these rows spares a query any of its tiles."""
    tried = points[:: max(1, len(points) // 4)]
    return KDTree(points, power).tiles_read(tried, min(depth, len(points))) < len(points) / WIDTH
