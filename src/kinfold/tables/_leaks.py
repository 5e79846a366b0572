"""Columns that give the target away."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import spell
from kinfold._types import Array, Floats, Ints
from kinfold.tables._schema import Feature

_FEWEST_ROWS, _MOST_ROWS = 20, 50_000
_ROWS_PER_LEVEL = 5  # with fewer, a column could tell the target by chance
_UNEXPLAINED = 0.02


def leaks(features: list[Feature], X: Floats, y: Array, *, classify: bool) -> Iterator[Caveat]:
    if len(y) < _FEWEST_ROWS:
        return
    step = len(y) // _MOST_ROWS + 1
    X, y = X[::step], y[::step]
    whole, names = _TargetSample(y, classify), []
    for feature, strided in zip(features, X.T, strict=True):
        values = strided.copy()
        present = ~np.isnan(values)
        if present.all():
            told = whole.is_told_by(values, feature)
        else:
            part = _TargetSample(y[present], classify)
            told = present.mean() >= 0.5 and part.is_told_by(values[present], feature)
        if told:
            names.append(feature.column)
    if not classify:
        names = _summands(features, X, y) or names
    if names:
        listed = " and ".join(map(repr, dict.fromkeys(names)))
        yield Caveat(
            "target_leak",
            f"The target can all but be read off {listed}. If that will not be known when you "
            f"predict, leave it out with {spell('drop')}.",
        )


class _TargetSample:
    def __init__(self, y: Array, classify: bool) -> None:
        self._y, self._classify = y, classify

    def is_told_by(self, values: Floats, feature: Feature) -> bool:
        y = self._y
        codes, sizes = _levels(values)
        if len(sizes) == 1 or self._is_constant:
            return False
        few_levels = len(sizes) * _ROWS_PER_LEVEL <= len(y)
        if self._classify:
            slips = self._slips_by_level(codes, sizes) if few_levels else self._slips_by_run(codes)
            return slips <= _UNEXPLAINED * (len(y) - np.bincount(y).max())
        if feature.kind != "category":
            return bool(abs(_unit_ranks(codes, sizes) @ self._ranks) >= 1 - _UNEXPLAINED)
        unexplained = y - (np.bincount(codes, y) / sizes)[codes]
        return bool(few_levels and unexplained.var() <= _UNEXPLAINED * y.var())

    def _slips_by_level(self, codes: Ints, sizes: Ints) -> int:
        n_classes = self._y.max() + 1
        counts = np.bincount(codes * n_classes + self._y, minlength=len(sizes) * n_classes)
        return int(len(codes) - counts.reshape(len(sizes), -1).max(axis=1).sum())

    def _slips_by_run(self, codes: Ints) -> int:
        """Sorted by a column that gives the class away, the rows form one run for each class."""
        places = codes[self._shuffled].astype(np.uint16)  # for the radix sort; see _MOST_ROWS
        in_order = self._y[self._shuffled[np.argsort(places, kind="stable")]]
        runs = np.count_nonzero(np.diff(in_order)) + 1
        return int(runs - np.count_nonzero(np.bincount(self._y)))

    @cached_property
    def _is_constant(self) -> bool:
        return bool(np.ptp(self._y) == 0)

    @cached_property
    def _ranks(self) -> Floats:
        return _unit_ranks(*_levels(self._y))

    @cached_property
    def _shuffled(self) -> Ints:
        return np.random.default_rng(0).permutation(len(self._y))


def _levels(values: Array) -> tuple[Ints, Ints]:
    _, codes, sizes = np.unique(values, return_inverse=True, return_counts=True)
    return codes, sizes


def _unit_ranks(codes: Ints, sizes: Ints) -> Floats:
    """Centred and of length 1, so that the product of two is Spearman's correlation."""
    ranks = (np.cumsum(sizes) - (sizes + len(codes)) / 2)[codes]
    return ranks / np.sqrt(ranks @ ranks)


def _summands(features: list[Feature], X: Floats, y: Floats) -> list[str]:
    """The few columns of which the target is an exact linear combination, if it is one."""
    varying = np.fmin.reduce(X) < np.fmax.reduce(X)
    numeric = [i for i, feature in enumerate(features) if feature.kind == "number" and varying[i]]
    if not numeric or len(y) < _ROWS_PER_LEVEL * len(numeric):
        return []
    whole = ~np.isnan(X[:, numeric]).any(axis=1)
    if whole.sum() < _ROWS_PER_LEVEL * len(numeric) or not y[whole].std():
        return []
    inputs, spreads = X[whole][:, numeric], np.nanstd(X[:, numeric], axis=0)
    inputs = (inputs - inputs.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    target = (y[whole] - y[whole].mean()) / y[whole].std()
    weights = np.linalg.lstsq(inputs, target)[0]
    if np.var(target - inputs @ weights) > 1e-6:
        return []
    return [features[i].column for i, w in zip(numeric, weights, strict=True) if abs(w) > 1e-3]
