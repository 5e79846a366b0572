"""How each split sees the table: which rows it trains on, and how it scales the columns."""

from typing import NamedTuple

import numpy as np

from kinfold._threads import map_in_order
from kinfold._types import Bools, Floats, Ints
from kinfold.engine._column_fits import NONE, Recipe, fit_column
from kinfold.engine._columns import Column
from kinfold.engine._splits import Splits

_EPS = np.finfo(np.float64).eps


class Scalings(NamedTuple):
    """Each array is (splits, columns)."""

    fills: Floats
    stretches: Floats
    centres: Floats

    def take(self, splits: Ints | Bools | slice) -> "Scalings":
        return Scalings._make(field[splits] for field in self)


class Views(NamedTuple):
    splits: Splits
    ranks: Ints  # (folds, rows): each row's place among the fold's neighbours-to-be, or -1
    regular: Bools  # the splits that the shared graph can serve
    scalings: Scalings | None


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

    def fit(self, splits: Splits, ranks: Ints, threads: int) -> Scalings:
        sizes = np.array([len(fold.train) for fold in splits.folds])
        singly = np.array([fold.leave_one_out for fold in splits.folds])

        def fit_one(column: tuple[Floats, Ints, Recipe]) -> Floats:
            return fit_column(*column, ranks, sizes, splits.fold_starts, singly)

        fitted = map_in_order(fit_one, self._sorted, threads if ranks.size > 1 << 16 else 1)
        return Scalings(*np.stack(list(fitted), axis=-1))

    def rounding(self, points: Floats, scalings: Scalings) -> Floats:
        """How far the real preprocessing's rounding may move a distance near each point."""
        fills, stretches, centres = scalings
        sizes = np.abs(np.where(np.isnan(points), fills, points) - centres) * self._rounds
        sizes += np.abs(fills) * self.has_gaps
        return 2 * _EPS * (np.einsum("ij,ij->i", sizes, stretches) + self._offset)

    def worst_rounding(self, scalings: Scalings) -> Floats:
        """For each split, a limit on `rounding` over all the rows."""
        low, high = (self.rounding(corner, scalings) for corner in self._corners)
        return low + high


def view(splits: Splits, table: ScaledTable | None, row_weights: Floats, threads: int) -> Views:
    n_rows = len(row_weights)
    ranks = np.full((len(splits.folds), n_rows), -1, np.int32)
    places = np.arange(max(len(fold.train) for fold in splits.folds), dtype=np.int32)
    for ranked, fold in zip(ranks, splits.folds, strict=True):
        ranked[fold.train] = places[: len(fold.train)]
    # A mask cannot hold a row twice, as a bootstrap's training set does.
    distinct = np.count_nonzero(ranks >= 0, axis=1) == [len(fold.train) for fold in splits.folds]
    regular = distinct[splits.fold_of_split]
    scalings = None
    if table is not None:
        scalings = table.fit(splits, ranks, threads)
        regular &= np.isfinite(scalings.stretches).all(axis=1) & scalings.stretches.any(axis=1)
    # Only now: the scalers above are fitted on rows of weight 0 too.
    ranks[:, row_weights == 0] = -1
    return Views(splits, ranks, regular, scalings)
