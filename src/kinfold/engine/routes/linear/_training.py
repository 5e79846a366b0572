"""The training rows of several splits, as sums."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinfold._types import Bools, Floats, Ints
from kinfold.engine.routes.columnwise import Scalings
from kinfold.scoring import Fold

_EPS = np.finfo(np.float64).eps
_CANCELLED = 1e-4  # a sum of squares below this fraction of its terms has lost too many digits


class DesignMatrix:
    """A table laid out so that one product gives every sum.

    Its columns are the features, with 0 where one is missing; an indicator for each feature that
    has missing values; the targets; and ones. Values are measured from a typical one, since sums
    of squares about a distant origin would cancel.
    """

    def __init__(self, points: Floats, targets: Floats, weights: Floats | None) -> None:
        self.targets, self.weights = targets, weights
        self.n_rows, self.n_features = points.shape
        self.origin, self.target_origin = _typical(points), _typical(targets)
        missing = np.isnan(points)
        self.incomplete = np.flatnonzero(missing.any(axis=0))
        parts = points - self.origin, missing[:, self.incomplete], targets - self.target_origin
        self.columns = np.hstack([*parts, np.ones((self.n_rows, 1))])
        self.columns[:, : self.n_features][missing] = 0

    def products(self, rows: Ints | slice) -> Floats:
        some = self.columns[rows] if isinstance(rows, slice) else self.columns.take(rows, axis=0)
        return some.T @ (some if self.weights is None else some * self.weights[rows, None])

    @cached_property
    def total(self) -> Floats:
        return self.products(slice(None))

    def products_of_training(self, train: Ints) -> tuple[Floats, Floats]:
        """Also the diagonal of what they were taken from, which rounding errors scale with."""
        untrained = np.ones(self.n_rows, bool)
        untrained[train] = False
        rest = np.flatnonzero(untrained)
        if len(rest) < len(train) == self.n_rows - len(rest):  # cheaper, and no row repeats
            return self.total - self.products(rest), self.total.diagonal()
        products = self.products(train)
        return products, products.diagonal()


class Sums(NamedTuple):
    """Of the preprocessed features and the targets. The first axis is the split."""

    gram: Floats  # (features, features), about the means
    cross: Floats  # (features, targets), about the means
    means: Floats
    target_means: Floats
    weight: Floats  # of all the training rows
    # The root of the sum of squares that a column's rounding errors scale with.
    sizes: Floats
    target_sizes: Floats
    target_spreads: Floats  # standard deviations
    origins: Floats  # where the features' 0 lies, in the units that the model would see

    @property
    def are_accurate(self) -> Bools:
        squares = np.diagonal(self.gram, axis1=1, axis2=2)
        return np.asarray((squares >= _CANCELLED * self.sizes**2).all(axis=1))


class TrainingSets:
    """Some splits of a design, and how each fills and stretches the features."""

    def __init__(
        self,
        design: DesignMatrix,
        folds: list[Fold],
        left_out: Ints | None = None,
        scalings: Scalings | None = None,
        standardised: Bools | None = None,
    ) -> None:
        """Under leave-one-out there is one fold, and a split for each row that is `left_out`.

        Without `scalings`, the `standardised` features are scaled by their own sums.
        """
        self.design, self._folds, self._left_out = design, folds, left_out
        found = [design.products_of_training(fold.train) for fold in folds]
        self._products, self._squares = (np.stack(part) for part in zip(*found, strict=True))
        if left_out is not None:
            rows = design.columns[left_out]
            weighted = rows if design.weights is None else rows * design.weights[left_out, None]
            self._products = self._products - rows[:, :, None] * weighted[:, None, :]
        self.n_splits = len(self._products)

        self._fills = np.empty((self.n_splits, 0))
        self._stretches = np.ones((self.n_splits, design.n_features))
        if scalings is not None:
            self._fills = (scalings.fills - design.origin)[:, design.incomplete]
            self._stretches = scalings.stretches
        elif standardised is not None:
            self._stretches = self._standard_stretches(standardised)
        # An irregular split is solved like any other, on stand-in values, and then not used.
        self.regular: Bools = np.asarray(np.isfinite(self._stretches).all(axis=1))
        self.regular &= self._products[:, -1, -1] > _CANCELLED * self._squares[:, -1]
        self._stretches = np.where(self.regular[:, None], self._stretches, 0)
        self._fills = np.where(self.regular[:, None], self._fills, 0)

    def features(self, rows: Ints, splits: slice = slice(None)) -> Floats:
        """Rows, given as (splits, rows), as each split's preprocessing leaves them, but shifted."""
        columns = self.design.columns.take(rows, axis=0)
        return self._preprocess(columns, splits)

    def rows(self, split: int) -> tuple[Floats, Floats, Floats]:
        """One split's training features, targets and weights."""
        design, train = self.design, self._folds[0 if self._left_out is not None else split].train
        if self._left_out is not None:
            train = train[train != self._left_out[split]]
        weights = np.ones(len(train)) if design.weights is None else design.weights[train]
        features = self.features(train[None], slice(split, split + 1))[0]
        return features, design.targets.take(train, axis=0), weights

    @cached_property
    def sums(self) -> Sums:
        design, n_targets = self.design, self.design.targets.shape[1]
        targets = slice(-1 - n_targets, -1)
        centred, means, weight = self._centred
        by_feature = self._preprocess(centred).swapaxes(1, 2)  # (splits, features, columns)
        sizes = np.sqrt(np.broadcast_to(self._squares, means.shape))
        target_squares = np.diagonal(centred, axis1=1, axis2=2)[:, targets]
        return Sums(
            gram=self._preprocess(by_feature),
            cross=by_feature[:, :, targets],
            means=self._preprocess(means[:, None])[:, 0],
            target_means=means[:, targets] + design.target_origin,
            weight=weight,
            sizes=self._preprocess(sizes[:, None], fills=np.abs(self._fills))[:, 0],
            target_sizes=sizes[:, targets],
            target_spreads=np.sqrt(np.maximum(target_squares, 0) / weight[:, None]),
            origins=design.origin * self._stretches,
        )

    @cached_property
    def _centred(self) -> tuple[Floats, Floats, Floats]:
        """The design's products about their means; the means; the total weight."""
        totals, weight = self._products[:, -1], self._products[:, -1, -1]
        weight = np.where(weight > 0, weight, 1)
        means = totals / weight[:, None]
        return self._products - totals[:, :, None] * means[:, None, :], means, weight

    def _preprocess(
        self, values: Floats, splits: slice = slice(None), fills: Floats | None = None
    ) -> Floats:
        """From the design's columns to the features, along the last of three axes."""
        n_features, incomplete = self.design.n_features, self.design.incomplete
        stretches = self._stretches[splits, None]
        features = values[..., :n_features] * stretches
        if len(incomplete):
            indicators = values[..., n_features : n_features + len(incomplete)]
            fills = (self._fills if fills is None else fills)[splits, None]
            features[..., incomplete] += indicators * fills * stretches[..., incomplete]
        return features

    def _standard_stretches(self, standardised: Bools) -> Floats:
        """NaN for a column that is all but constant, since the real steps have rules for that."""
        (centred, means, count), features = self._centred, slice(self.design.n_features)
        squares = np.diagonal(centred, axis1=1, axis2=2)[:, features]
        sound = squares > _CANCELLED * self._squares[:, features]
        spreads = np.sqrt(np.where(sound, squares, np.nan) / count[:, None])
        sound &= spreads > 4 * _EPS * count[:, None] * np.abs(
            means[:, features] + self.design.origin
        )
        return np.where(sound, np.where(standardised, 1 / spreads, 1), np.nan)


def _typical(values: Floats) -> Floats:
    """A value near the middle of each column, from a sample."""
    sample = np.sort(values[:: max(1, len(values) // 64)], axis=0)  # NaN sorts last
    middle = np.count_nonzero(~np.isnan(sample), axis=0) // 2
    return np.nan_to_num(sample[middle, np.arange(values.shape[1])])
