"""The training rows behind each prediction, and how much say each had."""

from typing import NamedTuple

import numpy as np

from kinfold._types import Array, Floats, Ints
from kinfold.estimators._base import NeighborsEstimator
from kinfold.estimators._rules import influences
from kinfold.neighbors import Neighbours


class Influences(NamedTuple):
    """The first four have one entry for each listed neighbour: by query, then nearest first."""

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
