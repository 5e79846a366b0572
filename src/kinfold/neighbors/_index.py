"""An exact neighbour index: any algorithm's shortlists, deepened until they prove the answer."""

from collections.abc import Generator, Iterator
from typing import TypeAlias

import numpy as np
from scipy import sparse

from kinfold._checks import check_count, check_option
from kinfold._threads import blocks
from kinfold._types import Data, Floats, Ints
from kinfold.neighbors._ball_tree import BallTree
from kinfold.neighbors._brute import BruteForce
from kinfold.neighbors._choice import cheapest_algorithm
from kinfold.neighbors._kd_tree import KDTree
from kinfold.neighbors._metric import Metric
from kinfold.neighbors._pairwise import Pairwise
from kinfold.neighbors._settle import Neighbours, Queries, Space, settle
from kinfold.neighbors._shortlists import Algorithm, Shortlists

ALGORITHMS = ("auto", "brute", "kd_tree", "ball_tree")
DEEPENING = 4
MAX_ENTRIES = 1 << 18  # queries × depth that one thread holds at a time
_MAX_DENSIFIED_FEATURES = 256
_BLOCK_WORK = 1 << 32  # queries × rows × features; a fraction of a second, so Ctrl-C is prompt

# Positions among the queries asked, and those queries' neighbours.
Piece: TypeAlias = tuple[Ints, Neighbours]


def check_algorithm(algorithm: str, leaf_size: int) -> None:
    check_option("algorithm", algorithm, ALGORITHMS)
    check_count("leaf_size", leaf_size)


class NeighbourIndex:
    """`k` and `n_queries` only guide the choice of algorithm; any number may be asked for."""

    def __init__(
        self,
        points: Data,
        metric: Metric,
        algorithm: str = "auto",
        leaf_size: int = 30,
        *,
        k: int,
        n_queries: int,
    ) -> None:
        self.metric = metric
        self.n_rows, n_features = points.shape
        self._sparse = sparse.issparse(points) and (
            n_features > _MAX_DENSIFIED_FEATURES or callable(metric.name)
        )
        self._compiled = metric.power is not None and not self._sparse
        self._on_sphere = self._compiled and metric.name == "cosine"
        self._algorithm: Algorithm
        if metric.name != "precomputed":
            points = self._convert(points, spare_axis=0).copy()
        if self._compiled:
            assert metric.power is not None
            if algorithm == "auto":
                self._algorithm = cheapest_algorithm(points, metric.power, n_queries, k)
            elif algorithm == "ball_tree":
                self._algorithm = BallTree(points, metric.power, leaf_size)
            else:
                tiled = KDTree if algorithm == "kd_tree" else BruteForce
                self._algorithm = tiled(points, metric.power)
        else:
            self._algorithm = Pairwise(points, metric)
            points = np.empty((self.n_rows, 0))
        self.space = Space(
            points=points,
            ranks=np.arange(self.n_rows, dtype=np.int32)[None],
            stretches=np.ones((1, points.shape[1])),
            fills=np.zeros((1, points.shape[1])),
            power=metric.power or 0.0,
            grain=metric.grain,
        )
        vectorised = self._compiled and (self.space.power == np.inf or self.space.power % 0.5 == 0)
        work_per_query = self.n_rows * n_features * (1 if vectorised else 256)
        self._longest_block = int(np.clip(_BLOCK_WORK // work_per_query, 4, 1024))

    def blocks(self, n_queries: int, depth: int) -> list[slice]:
        """Shares of the queries, each for one thread. The thread count plays no part."""
        even_share = max(256, -(-n_queries // 8))
        return blocks(n_queries, min(even_share, self._longest_block, MAX_ENTRIES // (2 * depth)))

    def prepare(self, queries: Data) -> Data:
        """Convert queries to the form that the other methods take."""
        if self.metric.name == "precomputed":
            return queries
        return self._convert(queries, spare_axis=1)

    def coordinates(self, prepared: Data, which: Ints) -> Floats:
        """`Queries.points` for some of the prepared queries."""
        return prepared.take(which, axis=0) if self._compiled else np.empty((len(which), 0))

    def shortlist(self, prepared: Data, depth: int) -> Shortlists:
        return self._algorithm.shortlist(prepared, depth)

    def search(self, prepared: Data, k: int, hidden: Ints | None = None) -> Iterator[Piece]:
        """Find the neighbours of one block of queries. Query i does not see row `hidden[i]`."""
        pending = np.arange(prepared.shape[0])
        first = np.zeros(len(pending), np.int64)
        queries = Queries(
            points=self.coordinates(prepared, pending),
            pool=first,
            scaling=first,
            hidden=first - 1 if hidden is None else hidden,
            shrink=np.ones(len(pending)),
            slack=np.zeros(len(pending)),
        )
        depth = k + k // 16 + 3
        while len(pending):
            pending = yield from self.attempt(
                self.space, queries, prepared, pending, pending, k, depth
            )
            depth *= DEEPENING

    def attempt(
        self,
        space: Space,
        queries: Queries,
        prepared: Data,
        pending: Ints,
        sources: Ints,
        k: int,
        depth: int,
    ) -> Generator[Piece, None, Ints]:
        """Yield what shortlists of this depth prove, and return the queries still pending.

        Query `pending[i]` is shortlisted from `prepared[sources[i]]`.
        """
        depth = min(depth, self.n_rows)
        unproved = []
        for block in blocks(len(pending), MAX_ENTRIES // depth):
            asked = pending[block]
            lists = self.shortlist(prepared[sources[block]], depth)
            found, depths = self.settle(space, queries.take(asked), lists, np.arange(len(asked)), k)
            if depths.any():
                yield asked[depths > 0], found
            unproved.append(asked[depths == 0])
        return np.concatenate(unproved)

    def settle(
        self, space: Space, queries: Queries, lists: Shortlists, slots: Ints, k: int
    ) -> tuple[Neighbours, Ints]:
        found, depths = settle(space, queries, lists, slots, k)
        if self._on_sphere:
            # Cosine distance is half the squared chord. Entries past `counts` are arbitrary.
            with np.errstate(all="ignore"):
                found.distances[:] = found.distances**2 / 2
        return found, depths

    def _convert(self, points: Data, spare_axis: int) -> Data:
        if self._sparse:
            return sparse.csr_matrix(points, dtype=np.float64)
        dense = points.toarray() if sparse.issparse(points) else points
        if not self._compiled and dense.dtype == bool:
            return dense
        dense = np.ascontiguousarray(dense, np.float64)
        return _to_unit_sphere(dense, spare_axis) if self._on_sphere else dense


def distinct_queries(queries: Data) -> tuple[Data, Ints | None]:
    """The distinct queries and each one's place among them, where many are repeats.

    On a table with few distinct points, every query has a vast number of tied neighbours. Asking
    once per point keeps the work in proportion to the rows, and not to their square.
    """
    if sparse.issparse(queries) or len(queries) < 64:
        return queries, None
    mixing = np.random.default_rng(0).random(queries.shape[1])
    sample = queries[:: max(1, len(queries) // 2048)]
    with np.errstate(all="ignore"):
        if len(np.unique(np.einsum("ij,j->i", sample, mixing))) > 0.75 * len(sample):
            return queries, None
    rows = np.ascontiguousarray(queries).view(f"V{queries.itemsize * queries.shape[1]}").ravel()
    _, first, places = np.unique(rows, return_index=True, return_inverse=True)
    return queries[first], places


def _to_unit_sphere(points: Floats, spare_axis: int) -> Floats:
    """Normalise rows. A zero row goes to a spare axis, at cosine distance 1 from all others."""
    sizes = np.abs(points).max(axis=1)
    unit = np.zeros((len(points), points.shape[1] + 2))
    unit[:, :-2] = points / np.where(sizes > 0, sizes, 1)[:, None]
    unit[sizes == 0, spare_axis - 2] = 1
    return unit / np.linalg.norm(unit, axis=1, keepdims=True)
