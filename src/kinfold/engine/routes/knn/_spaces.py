"""How each split sees the table: which rows it trains on, and how it scales the columns."""

from typing import NamedTuple

import numpy as np

from kinfold._threads import map_in_order
from kinfold._types import Bools, Floats, Ints
from kinfold.engine.routes.knn._column_fits import MEAN, NONE, Recipe, fit_column
from kinfold.engine.routes.knn._recognise import Column
from kinfold.neighbors import TIE_TOLERANCE, Neighbours, TrainMasks
from kinfold.scoring import Splits

_EPS = np.finfo(np.float64).eps


class Scalings(NamedTuple):
    """Each array is (splits, columns)."""

    fills: Floats
    stretches: Floats
    centres: Floats

    def take(self, splits: Ints | Bools | slice) -> "Scalings":
        return Scalings._make(field[splits] for field in self)


class SplitSpaces(NamedTuple):
    """The arrays have an entry for each split."""

    pools: TrainMasks  # one for each fold: the training rows that can be neighbours
    pool: Ints
    leaves_one_out: Bools
    test_sizes: Ints
    regular: Bools  # those that the shared graph can serve
    rounding: Floats  # the most by which the real preprocessing's rounding can move a distance
    scalings: Scalings | None

    def least_scaling(self) -> Scalings | None:
        """One scaling that stretches no column more than any regular split does."""
        if self.scalings is None:
            return None
        fills, stretches, centres = self.scalings.take(self.regular)
        least = np.where(stretches > 0, stretches, np.inf).min(axis=0)
        return Scalings(fills[0].copy(), np.where(least < np.inf, least, 1.0), centres[0].copy())


class ScaledTable:
    """Columns that each split fills and rescales in its own way."""

    def __init__(self, columns: list[Column]) -> None:
        self.points = np.column_stack([column.values for column in columns])
        self.has_gaps = np.array([column.recipe.imputer != NONE for column in columns])
        self._rounds = np.array([column.offset is not None for column in columns])
        self._offset = sum(column.offset or 0.0 for column in columns)
        self._corners = np.array([np.fmin.reduce(self.points), np.fmax.reduce(self.points)])
        self._sorted: list[tuple[Floats, Ints, Recipe]] = []
        for column in columns:
            rows = np.argsort(column.values)[: np.count_nonzero(~np.isnan(column.values))]
            recipe = column.recipe._replace(
                scales=bool(column.recipe.scales), centres=bool(column.recipe.centres)
            )
            self._sorted.append((column.values[rows], rows, recipe))

    def fit(self, splits: Splits, pools: TrainMasks, threads: int) -> Scalings:
        sizes = np.array([len(fold.train) for fold in splits.folds])
        singly = np.array([fold.leave_one_out for fold in splits.folds])

        def fit_one(column: tuple[Floats, Ints, Recipe]) -> Floats:
            fitted = fit_column(*column, pools, sizes, splits.fold_starts, singly)
            values, _, recipe = column
            if recipe.imputer == MEAN and len(values):
                fitted[1, _could_equal_a_value(fitted[0], values)] = np.nan
            return fitted

        fitted = map_in_order(fit_one, self._sorted, threads if sizes.sum() > 1 << 16 else 1)
        return Scalings(*np.stack(list(fitted), axis=-1))

    def rounding_could_decide(
        self, rows: Ints, splits: Ints, views: SplitSpaces, found: Neighbours
    ) -> Bools:
        """Cells whose neighbours are so close that a scaler's rounding exceeds the tie tolerance.

        The refitted model will see that rounding, so these cells get the real preprocessing.
        """
        assert views.scalings is not None
        doubtful = np.zeros(len(rows), bool)
        close = np.flatnonzero(found.distances[:, 0] * TIE_TOLERANCE < views.rounding[splits])
        if len(close):
            points, counts = self.points[rows[close]], found.counts[close]
            noise = self._rounding(points, views.scalings.take(splits[close]))[:, None]
            distances = found.distances[close, : counts.max()]
            apart = (np.arange(counts.max()) < counts[:, None]) & (distances > 0)
            n_tiny = (apart & (distances < noise / TIE_TOLERANCE)).sum(axis=1)
            may_merge = (apart & (distances < 8 * noise)).any(axis=1)
            # One tiny distance has nothing to tie with, unless the list ends there.
            doubtful[close] = may_merge | (n_tiny >= np.clip(apart.sum(axis=1), 1, 2))
        return doubtful

    def worst_rounding(self, scalings: Scalings) -> Floats:
        """For each split, a limit on `_rounding` over all the rows."""
        low, high = (self._rounding(corner, scalings) for corner in self._corners)
        return low + high

    def _rounding(self, points: Floats, scalings: Scalings) -> Floats:
        """How far the real preprocessing's rounding may move a distance near each point."""
        fills, stretches, centres = scalings
        sizes = np.abs(np.where(np.isnan(points), fills, points) - centres) * self._rounds
        sizes += np.abs(fills) * self.has_gaps
        return 2 * _EPS * (np.einsum("ij,ij->i", sizes, stretches) + self._offset)


def _could_equal_a_value(means: Floats, sorted_values: Floats) -> Bools:
    """Where the rounding of a mean decides whether a filled row is another row's exact copy."""
    error = _EPS * (8 + np.sqrt(len(sorted_values))) * np.abs(sorted_values).mean()
    below = np.searchsorted(sorted_values, means - error, "left")
    return np.searchsorted(sorted_values, means + error, "right") > below


def view(
    splits: Splits, table: ScaledTable | None, row_weights: Floats, threads: int
) -> SplitSpaces:
    pools, distinct = _pools(splits, len(row_weights))
    regular, scalings, rounding = distinct[splits.fold_of_split], None, np.zeros(len(splits))
    if table is not None:
        scalings = table.fit(splits, pools, threads)
        regular &= np.isfinite(scalings.stretches).all(axis=1) & scalings.stretches.any(axis=1)
        rounding = table.worst_rounding(scalings)
    # Only now: the scalers above are fitted on rows of weight 0 too.
    pools.members[:, row_weights == 0] = 0
    shape = splits.fold_of_split, splits.leaves_one_out, splits.test_sizes
    return SplitSpaces(pools, *shape, regular, rounding, scalings)


def _pools(splits: Splits, n_rows: int) -> tuple[TrainMasks, Bools]:
    """Also says which folds a mask can express: those that, unlike a bootstrap, repeat no row."""
    own = np.array([fold.has_own_order for fold in splits.folds])
    members = np.zeros((-(-len(own) // 8), n_rows), np.uint8)
    ranks = np.tile(np.arange(n_rows, dtype=np.int32), (1 + own.sum(), 1))
    orders, distinct = np.cumsum(own) * own, np.empty(len(own), bool)
    for number, fold in enumerate(splits.folds):
        trained = np.zeros(n_rows, np.uint8)
        trained[fold.train] = 1 << number % 8
        members[number // 8] |= trained
        distinct[number] = np.count_nonzero(trained) == len(fold.train)
        if own[number]:
            ranks[orders[number], fold.train] = np.arange(len(fold.train))
    return TrainMasks(members, orders, ranks), distinct
