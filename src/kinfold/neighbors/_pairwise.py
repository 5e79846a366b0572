"""Brute force for what the kernels do not cover: other metrics, callables, sparse input."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import DistanceMetric, pairwise_distances

from kinfold._threads import blocks
from kinfold._types import Data, Floats, Ints
from kinfold.neighbors._metric import Distance
from kinfold.neighbors._shortlists import Shortlists

_BLOCK_ENTRIES = 1 << 21
# `pairwise_distances` hands these to SciPy, whose Bray-Curtis differs on signed data from the one
# that scikit-learn's k-NN uses, and which has no Sokal-Michener.
_AS_THE_TREES_HAVE_IT = ("braycurtis", "sokalmichener")


class Pairwise:
    """Its floors are the distances themselves. A row that cannot be reached is infinitely far."""

    def __init__(self, points: Data, metric: Distance, columns: Ints | slice) -> None:
        """Of precomputed distances, only `columns` are read."""
        self._points = None if metric.name == "precomputed" else points
        self._columns = columns
        self._n_rows = points.shape[0]
        self._metric = metric

    def shortlist(self, queries: Data, depth: int) -> Shortlists:
        shape = (queries.shape[0], depth)
        found = Shortlists(np.empty(shape, np.int32), np.empty(shape))
        for block in blocks(shape[0], _BLOCK_ENTRIES // self._n_rows):
            distances = self._distances(queries[block])
            found.rows[block], found.floors[block] = nearest_first(distances, depth)
        return found

    def _distances(self, queries: Data) -> Floats:
        name, points = self._metric.name, self._points
        if points is None:
            return _stored_distances(queries)[:, self._columns]
        if isinstance(name, DistanceMetric):
            return name.pairwise(queries, points)
        if name in _AS_THE_TREES_HAVE_IT:
            return DistanceMetric.get_metric(name).pairwise(queries, points)
        if name == "nan_euclidean":
            return _nan_euclidean(queries, points)
        if name == "euclidean" and sparse.issparse(points):
            return _sparse_euclidean(queries, points)
        return pairwise_distances(queries, points, metric=name, **self._metric.params)


def nearest_first(distances: Floats, depth: int) -> tuple[Ints, Floats]:
    distances = np.where(np.isnan(distances), np.inf, distances)
    rows = np.argpartition(distances, depth - 1, axis=1)[:, :depth]
    nearest = np.take_along_axis(distances, rows, axis=1)
    order = np.argsort(nearest, axis=1)
    return np.take_along_axis(rows, order, 1).astype(np.int32), np.take_along_axis(
        nearest, order, 1
    )


def _stored_distances(matrix: Data) -> Floats:
    if not sparse.issparse(matrix):
        return matrix
    stored = matrix.tocoo()
    distances = np.full(matrix.shape, np.inf)
    distances[stored.row, stored.col] = stored.data
    return distances


def _nan_euclidean(queries: Floats, points: Floats) -> Floats:
    """From differences: scikit-learn expands the square, which loses small distances."""
    sums = np.zeros((len(queries), len(points)))
    for j in range(points.shape[1]):
        sums += np.nan_to_num(cdist(queries[:, [j]], points[:, [j]], "sqeuclidean"))
    shared = np.isfinite(queries).astype(float) @ np.isfinite(points).T
    with np.errstate(invalid="ignore"):
        return np.sqrt(sums * points.shape[1] / shared)


def _sparse_euclidean(queries: Data, points: Data) -> Floats:
    """Expand the square, then redo from differences the pairs where it cancels."""

    def squared_norms(matrix: Data) -> Floats:
        return np.asarray(matrix.multiply(matrix).sum(axis=1)).ravel()

    sizes = squared_norms(queries)[:, None] + squared_norms(points)
    squares = sizes - 2 * (queries @ points.T).toarray()
    query, row = np.nonzero(squares < 1e-3 * sizes)
    for block in blocks(len(query), 1 << 14):
        squares[query[block], row[block]] = squared_norms(
            queries[query[block]] - points[row[block]]
        )
    return np.sqrt(squares)
