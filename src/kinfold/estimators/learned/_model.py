"""A fitted learned k-NN, on tables of numbers and codes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd

from kinfold._threads import blocks, map_in_order
from kinfold._types import Array, Floats, Ints, Params
from kinfold.estimators.learned._examples import as_outputs
from kinfold.estimators.learned._pieces import Pieces, Placed
from kinfold.estimators.learned._trend import trend_values
from kinfold.estimators.learned._weighting import Known, Neighbourhoods, Weighting, weighted_sums
from kinfold.neighbors import (
    IndexSettings,
    NeighbourIndex,
    find_crowds,
    is_small_search,
    resolve_metric,
)

_MARGIN = 0.01  # of a class's frequency: its probability when its sum is 0
_MOST_QUERIES = 256  # that one thread holds at a time


class Explanation(NamedTuple):
    """Everything that goes into some predictions of a learned k-NN.

    A prediction is `neighbours + baseline + trend.sum(axis=1) + adjustment`. For a classifier,
    those four have one more axis, for the classes, and add up to the probabilities.

    Attributes
    ----------
    rows : ndarray of shape (n_queries, n_neighbors)
        The nearest training rows, nearest first.
    distances : ndarray of shape (n_queries, n_neighbors)
    weights : ndarray of shape (n_queries, n_neighbors)
        They sum to at most 1. A row that only repeats what nearer rows say can be below 0.
    targets : ndarray of shape (n_queries, n_neighbors)
        Those rows' numbers or labels.
    neighbours : ndarray of shape (n_queries,)
        The sum of weight × target, or of the weights of each class.
    baseline : ndarray of shape (n_queries,)
        The mean of all training targets, times the weight that the neighbours leave over.
    trend : ndarray of shape (n_queries, n_features)
        The correction for how the query differs, in each column, from the rows it is predicted by.
    adjustment : ndarray of shape (n_queries,)
        What makes the sum into probabilities. In regression it is 0.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from kinfold import LearnedKNeighborsRegressor
    >>> X, y = load_diabetes(return_X_y=True)
    >>> why = LearnedKNeighborsRegressor().fit(X[1:], y[1:]).explain(X[:1])
    >>> why.weights.shape, why.trend.shape
    ((1, 128), (1, 10))
    """

    rows: Ints
    distances: Floats
    weights: Floats
    targets: Array
    neighbours: Floats
    baseline: Floats
    trend: Floats
    adjustment: Floats


@dataclass(frozen=True, eq=False)
class LearnedModel:
    """The training rows are kept in a random order, so that no order of theirs settles ties."""

    pieces: Pieces
    weighting: Weighting
    k: int
    n_classes: int  # 0 in regression
    weights: Floats  # of the pieces
    slopes: Floats  # of the trend, as (outputs, pieces)
    table: Floats
    y: Array  # numbers, or positions of classes
    row_weights: Floats
    row_numbers: Ints  # in the table that was given to `fit`

    def __getstate__(self) -> Params:
        """What is cached is quickly made again, and stays out of a pickle."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def coordinates(self, table: Floats) -> Floats:
        return self.pieces.coordinates(self.pieces.place(table), self.weights)

    def predict(self, table: Floats, threads: int) -> Floats:
        """As (queries, outputs)."""
        mean, rest = self._mean_and_rest

        def predict(placed: Placed, rows: Ints, distances: Floats) -> list[Array]:
            say = Neighbourhoods(self._known, rows, distances).weights(self.weighting)
            own = trend_values(self.pieces, placed, self.slopes)
            return [mean + own + weighted_sums(say, rows, rest)]

        return self._finish(self._search(table, self.k, predict, threads)[0])

    def nearest(self, table: Floats, k: int, threads: int) -> tuple[Floats, Ints]:
        distances, rows = self._search(table, k, lambda _, rows, far: [far, rows], threads)
        return distances, self.row_numbers[rows]

    def explain(self, table: Floats, threads: int) -> Explanation:
        """With an axis for the outputs, and with `y` as the targets."""

        def weigh(_: Placed, rows: Ints, distances: Floats) -> list[Array]:
            return [
                rows,
                distances,
                Neighbourhoods(self._known, rows, distances).weights(self.weighting),
            ]

        rows, distances, say = self._search(table, self.k, weigh, threads)
        left_over = 1 - say.sum(axis=1, keepdims=True)

        def expected(values: Floats) -> tuple[Floats, Floats]:
            mean = np.average(values, axis=0, weights=self.row_weights)
            return weighted_sums(say, rows, values), left_over * mean

        neighbours, baseline = expected(as_outputs(self.y, self.n_classes))
        placed, trend = self.pieces.place(table), np.zeros((*table.shape, len(self.slopes)))
        for output, slopes in enumerate(self.slopes):
            theirs = sum(expected(self.pieces.values(self._placed, slopes)))
            gaps = self.pieces.values(placed, slopes) - theirs
            for part, gap in zip(self.pieces.parts, gaps.T, strict=True):
                trend[:, part.column, output] += gap
        total = neighbours + baseline + trend.sum(axis=1)
        return Explanation(
            rows=self.row_numbers[rows],
            distances=distances,
            weights=say,
            targets=self.y[rows],
            neighbours=neighbours,
            baseline=baseline,
            trend=trend,
            adjustment=self._finish(total) - total,
        )

    def importances(self) -> Floats:
        """Each column's share of the mean distance between two training rows."""
        by_part = self.pieces.mean_distances(self._placed, self.weights, self.row_weights)
        columns = [part.column for part in self.pieces.parts]
        means = np.bincount(columns, by_part, self.table.shape[1]).astype(float)
        return means / means.sum() if means.any() else means

    def _finish(self, sums: Floats) -> Floats:
        if not self.n_classes:
            return sums
        # A smooth max(sum, 0), so that no class is ruled out and low sums keep their order.
        margin = _MARGIN * np.bincount(self.y, self.row_weights, self.n_classes) / len(self.y)
        positive = (sums + np.hypot(sums, 2 * margin)) / 2
        return positive / positive.sum(axis=1, keepdims=True)

    def _search(
        self,
        table: Floats,
        k: int,
        use: Callable[[Placed, Ints, Floats], Sequence[Array]],
        threads: int,
    ) -> list[Array]:
        """Apply `use` to queries and their k nearest rows. It gives arrays with a line for each."""
        index = self._index
        outgrown = index.small and not is_small_search(index.space.points.shape, len(table), k)
        if outgrown or k > self.k:
            index = self._index_for(k, len(table))

        def search(block: slice) -> list[tuple[Ints, Sequence[Array]]]:
            placed = self.pieces.place(table[block])
            points = index.prepare(self.pieces.coordinates(placed, self.weights))
            return [
                (
                    block.start + some,
                    use(placed.take(some), found.rows[:, :k], found.distances[:, :k]),
                )
                for some, found in index.search(points, np.arange(len(points)), k)
            ]

        outputs: list[Array] = []
        work = blocks(len(table), _MOST_QUERIES)
        for asked, parts in chain.from_iterable(map_in_order(search, work, threads)):
            outputs = outputs or [np.empty((len(table), *p.shape[1:]), p.dtype) for p in parts]
            for output, part in zip(outputs, parts, strict=True):
                output[asked] = part
        return outputs

    @cached_property
    def _placed(self) -> Placed:
        return self.pieces.place(self.table)

    @cached_property
    def _known(self) -> Known:
        values = self.pieces.values(self._placed, self.weights)
        return Known(values, self._placed.piece, self.pieces.n_axes, self.row_weights)

    @cached_property
    def _mean_and_rest(self) -> tuple[Floats, Floats]:
        """What the trend leaves of the training targets, as its mean and the rest."""
        trend = trend_values(self.pieces, self._placed, self.slopes)
        left = as_outputs(self.y, self.n_classes) - trend
        mean = np.average(left, axis=0, weights=self.row_weights)
        return mean, left - mean

    @cached_property
    def _index(self) -> NeighbourIndex:
        return self._index_for(self.k, len(self.table))

    def _index_for(self, k: int, n_queries: int) -> NeighbourIndex:
        """Ties go to the earlier row, so only the first k copies of a point can be neighbours."""
        points, rows = self.pieces.coordinates(self._placed, self.weights), None
        settings = IndexSettings(resolve_metric("manhattan"), "brute", leaf_size=30)
        if (crowds := find_crowds(points, settings.metric, k)) is not None:
            earlier_copies = pd.Series(crowds).groupby(crowds).cumcount().to_numpy()
            rows = np.flatnonzero((crowds < 0) | (earlier_copies < k))
        small = is_small_search(points.shape, n_queries, k)
        return NeighbourIndex(points, settings, k=k, n_queries=n_queries, rows=rows, small=small)
