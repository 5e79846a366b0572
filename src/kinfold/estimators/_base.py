"""What the classifier and the regressor share: fitting an index and querying it."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, MultiOutputMixin
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from kinfold._checks import check_count, check_option
from kinfold._errors import InputError
from kinfold._rows import refuse_vanishing_zeros
from kinfold._threads import map_in_order, thread_count
from kinfold._types import Array, Data, Floats, Ints
from kinfold.estimators._rules import Rule, influences, make_rule
from kinfold.estimators._voters import Voters, check_row_weights, index_voters
from kinfold.neighbors import (
    Distance,
    IndexSettings,
    NeighbourIndex,
    Neighbours,
    check_algorithm,
    doubts_about_p,
    is_small_search,
    join_pieces,
    resolve_metric,
)

# scikit-learn checks types and feature names, and `_check_values` the values.
_ANY_VALUES = {"accept_sparse": "csr", "ensure_all_finite": False}
_Use: TypeAlias = Callable[[Neighbours, Voters], Sequence[Array]]


class TooFewRowsError(InputError):
    def __init__(self, k: int, n_rows: int) -> None:
        super().__init__(k, n_rows)
        self.k, self.n_rows = k, n_rows

    def __str__(self) -> str:
        return (
            f"n_neighbors={self.k} is more than the rows to choose from (n_samples_fit = "
            f"{self.n_rows}). The largest usable k is {self.n_rows}."
        )


NO_PREDICTION = (
    "A row has no prediction: the weights of its neighbours are all zero or not finite, or too "
    "few rows are at a finite distance from it. Check the weights function and the distances; "
    "weights='gaussian' never underflows."
)


def check_points(
    points: Data, metric: Distance, *, fitting: bool, rows: Ints | None = None
) -> Data:
    """`rows` are these points' numbers in the user's table, if that is a larger one."""
    points = check_array(points, input_name="X", **_ANY_VALUES)
    return _check_values(points, metric, fitting, rows)


def _check_values(points: Data, metric: Distance, fitting: bool, rows: Ints | None = None) -> Data:
    values = points.data if sparse.issparse(points) else points
    usable = ~np.isinf(values) if metric.name == "nan_euclidean" else np.isfinite(values)
    if not usable.all():
        unusable = ~usable
        kind = "NaN" if np.isnan(values[unusable][0]) else "infinity"
        where = ""
        if values.ndim == 2:
            row, column = np.argwhere(unusable)[0]
            where = f" at row {row if rows is None else rows[row]}, column {column}"
        raise InputError(
            f"Input X contains {kind}{where}, and distances need finite values. Drop or impute "
            "those cells, for instance with SimpleImputer in a Pipeline."
        )
    if metric.name == "precomputed":
        check_non_negative(points, "a precomputed distance matrix")
        if fitting and points.shape[0] != points.shape[1]:
            raise InputError(
                f"A precomputed matrix must be square to fit on, and this one is {points.shape}."
            )
    return points


def _is_plain(values: Data, ndim: int) -> bool:
    """Whether `check_array`, which is slow beside a small search, would pass it as it is."""
    is_numbers = type(values) is np.ndarray and values.dtype.kind in "fi"
    return is_numbers and values.ndim == ndim and values.size > 0


def _as_items(rows: Array) -> Array:
    """Each row as one opaque item, which NumPy moves much faster than a short row."""
    if rows.ndim == 1 or not rows.size:
        return rows
    return rows.reshape(len(rows), -1).view(f"V{rows[0].nbytes}")[:, 0]


class NeighborsEstimator(MultiOutputMixin, BaseEstimator):
    def _rule(self) -> Rule:
        vote_ties = getattr(self, "vote_ties", "first")
        return make_rule(
            self.n_neighbors, self.weights, self.sigma, self.ties, vote_ties, self.metric
        )

    def _store_points(self, X: Data, y: Data, sample_weight: Data) -> tuple[Array, Floats]:
        """Check everything and keep `X`. Returns y and the row weights."""
        self._rule()
        check_algorithm(self.algorithm, self.leaf_size)
        metric = resolve_metric(self.metric, self.p, self.metric_params)
        for message, category in doubts_about_p(self.metric, self.p, self.metric_params):
            warnings.warn(message, category, stacklevel=3)
        if metric.name == "precomputed":
            refuse_vanishing_zeros(X)
        plain = _is_plain(X, 2) and _is_plain(y, 1) and len(X) == len(y) and np.isfinite(y).all()
        X, y = validate_data(self, X, y, skip_check_array=plain, multi_output=True, **_ANY_VALUES)
        self._points = _check_values(X, metric, fitting=True).copy()
        self._search = IndexSettings(metric, self.algorithm, self.leaf_size)
        self.n_samples_fit_ = X.shape[0]
        self.effective_metric_ = metric.name
        self.effective_metric_params_ = dict(metric.params)
        y = y.toarray() if sparse.issparse(y) else y
        return y, check_row_weights(sample_weight, X.shape[0])

    def _store_voters(self, voters: Voters) -> None:
        self._voters, self._fitted_k = voters, self._rule().k
        self._fitted = self._index_for(self._fitted_k, self.n_samples_fit_)

    def _index_for(self, k: int, n_queries: int) -> tuple[NeighbourIndex, Voters]:
        voters = replace(self._voters, small=is_small_search(self._points.shape, n_queries, k))
        return index_voters(
            self._points, voters, self._search, k, n_queries, thread_count(self.n_jobs)
        )

    def _gather(self, X: Data, k: int, use: _Use, merging: bool = True) -> list[Array]:
        """Apply `use` to the neighbours of `X`. Each array that it gives has a row per query."""
        own, n_rows = X is None, self.n_samples_fit_
        available = int(np.count_nonzero(self._voters.weights)) - own
        if k > available:
            raise TooFewRowsError(k, available)
        if not own:
            if self._search.metric.name == "precomputed":
                refuse_vanishing_zeros(X)
            X = validate_data(self, X, reset=False, skip_check_array=_is_plain(X, 2), **_ANY_VALUES)
            X = _check_values(X, self._search.metric, fitting=False)
        (index, voters), reach = self._fitted, k if merging else n_rows
        n_queries = n_rows if own else X.shape[0]
        outgrown = voters.small and not is_small_search(self._points.shape, n_queries, k)
        if outgrown or (voters.stand_ins is not None and reach > self._fitted_k):
            index, voters = self._index_for(reach, max(n_queries, n_rows))
        prepared = index.prepare(self._points if own else X)
        if callable(self.weights):  # it gets what scikit-learn gives it: all the queries, in order
            asked = np.arange(prepared.shape[0])
            hidden = voters.to_hide(asked) if own else None
            found = join_pieces(index.search_all(prepared, k, thread_count(self.n_jobs), hidden))
            return list(use(voters.without(asked, found) if own else found, voters))
        order = index.arrange(prepared)

        def search(block: slice) -> list[tuple[Ints, Sequence[Array]]]:
            asked = order[block]
            pieces = index.search(prepared, asked, k, voters.to_hide(asked) if own else None)
            return [
                (asked[some], use(voters.without(asked[some], found) if own else found, voters))
                for some, found in pieces
            ]

        work, outputs = index.blocks(len(order), k), list[Array]()
        for asked, parts in chain.from_iterable(
            map_in_order(search, work, thread_count(self.n_jobs))
        ):
            outputs = outputs or [np.empty((len(order), *p.shape[1:]), p.dtype) for p in parts]
            for output, part in zip(outputs, parts, strict=True):
                _as_items(output)[asked] = _as_items(np.ascontiguousarray(part))
        return outputs

    def kneighbors(
        self, X: Data = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Ints] | Ints:
        """Find each query's nearest training rows, ordered by distance and then by row.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features), optional
            Without it, each training row is a query and is not its own neighbour.
        n_neighbors : int, optional
            By default, the estimator's.
        return_distance : bool, default=True

        Returns
        -------
        distances : ndarray of shape (n_queries, n_neighbors)
            Only with `return_distance`.
        rows : ndarray of shape (n_queries, n_neighbors)
        """
        check_is_fitted(self)
        k = check_count("n_neighbors", self.n_neighbors if n_neighbors is None else n_neighbors)
        distances, rows = self._gather(
            X, k, lambda found, _: (found.distances[:, :k], found.rows[:, :k].astype(np.intp))
        )
        return (distances, rows) if return_distance else rows

    def kneighbors_graph(
        self, X: Data = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """`kneighbors` as a sparse matrix of ones, or with `mode="distance"` of distances."""
        check_option("mode", mode, ("connectivity", "distance"))
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return sparse.csr_matrix((values, rows.ravel(), starts), (len(rows), self.n_samples_fit_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.allow_nan = self.metric == "nan_euclidean"
        return tags


class Influences(NamedTuple):
    """The training rows behind each prediction, and how much weight each had.

    The first four fields have one entry for each listed neighbour: by query, then nearest first.
    """

    queries: Ints
    rows: Ints
    distances: Floats
    weights: Floats  # a query's add up to 1, with those that are not listed
    counts: Ints  # each query's neighbours, listed or not


def find_influences(model: NeighborsEstimator, X: Floats, limit: int | None = None) -> Influences:
    """`limit` bounds the list for each query, and so the memory, however many rows tie."""
    rule = model._rule()

    def describe(found: Neighbours, _: object) -> list[Array]:
        lists = np.empty(len(found.counts), object)
        for query, count in enumerate(found.counts):
            parts = found.rows[query], found.distances[query], influences(rule, found, query)
            lists[query] = np.column_stack([part[:count][:limit] for part in parts])
        return [lists, found.counts]

    # Where many rows tie, many queries are equal too.
    distinct, places = np.unique(X, axis=0, return_inverse=True)
    lists, counts = (
        part[places.ravel()] for part in model._gather(distinct, rule.k, describe, merging=False)
    )
    rows, distances, weights = np.vstack(list(lists)).T
    queries = np.repeat(np.arange(len(X)), [len(entries) for entries in lists])
    return Influences(queries, rows.astype(np.intp), distances, weights, counts)
