"""Columns that give the target away."""

from collections.abc import Iterator
from math import sqrt

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import spell
from kinfold._types import Array, Floats, Ints
from kinfold.columns import Encoders, Number, ParsedTable, Targets

_FEWEST_ROWS, _MOST_ROWS = 20, 50_000
_ROWS_PER_LEVEL = 5  # with fewer, a column could tell the target by chance
_UNEXPLAINED = 0.02


def leaks(table: ParsedTable, targets: Targets) -> Iterator[Caveat]:
    y, classify = targets.y, targets.n_classes > 0
    if len(y) < _FEWEST_ROWS:
        return
    # Shuffled, so that rows with equal values are in no order that follows the target.
    rows = np.random.default_rng(0).permutation(np.arange(0, len(y), len(y) // _MOST_ROWS + 1))
    table, targets = table.take(rows), targets.take(rows)
    encoders, X = Encoders.fit(table, targets)
    y, columns = targets.y, X.T.copy()
    scores = y if classify else _ranks(y)
    names = []
    for feature, values in zip(encoders.features, columns, strict=True):
        by_level = feature.is_category
        present = ~np.isnan(values)
        if present.all():
            told = _tells(values, y if by_level else scores, by_level=by_level, classify=classify)
        elif present.mean() >= 0.5:
            part = y[present] if classify else _ranks(y[present])
            told = _tells(values[present], part, by_level=by_level, classify=classify)
        else:
            told = False
        if told:
            names.append(feature.column)
    if not classify:
        names = _summands(table, y) or names
    if names:
        listed = " and ".join(map(repr, dict.fromkeys(names)))
        yield Caveat(
            "target_leak",
            f"The target can all but be read off {listed}. If that will not be known when you "
            f"predict, leave it out with {spell('drop')}.",
        )


def _tells(values: Floats, y: Array, *, by_level: bool, classify: bool) -> bool:
    """`y` holds classes; or the target's values, for a category; or else its centred ranks."""
    order = np.argsort(values)
    starts, sizes = _runs(values[order])
    y = y[order]
    if len(sizes) == 1 or y.min() == y.max():
        return False
    few_levels = len(sizes) * _ROWS_PER_LEVEL <= len(y)
    if classify:
        class_sizes = np.bincount(y)
        if few_levels:
            first_of_level = np.repeat(np.arange(len(sizes)) * len(class_sizes), sizes)
            counts = np.bincount(first_of_level + y, minlength=len(sizes) * len(class_sizes))
            errors = len(y) - counts.reshape(len(sizes), -1).max(axis=1).sum()
        else:  # if the column gives the class away, sorting by it puts each class in one run
            errors = len(_runs(y)[0]) - np.count_nonzero(class_sizes)
        return bool(errors <= _UNEXPLAINED * (len(y) - class_sizes.max()))
    sums = np.add.reduceat(y, starts) if len(sizes) < len(y) else y
    if by_level:
        unexplained = y - np.repeat(sums / sizes, sizes)
        return bool(few_levels and unexplained.var() <= _UNEXPLAINED * y.var())
    ranks = starts + (sizes - len(y)) / 2
    spearman = (ranks @ sums) / sqrt(((ranks * sizes) @ ranks) * (y @ y))
    return bool(abs(spearman) >= 1 - _UNEXPLAINED)


def _runs(values: Array) -> tuple[Ints, Ints]:
    """Where each run of equal values starts, and its length."""
    changes = np.ones(len(values) + 1, bool)
    np.not_equal(values[1:], values[:-1], out=changes[1:-1])
    [edges] = changes.nonzero()
    return edges[:-1], edges[1:] - edges[:-1]


def _ranks(values: Floats) -> Floats:
    """Centred on zero. Equal values share the mean of their ranks."""
    order, ranks = np.argsort(values), np.empty(len(values))
    starts, sizes = _runs(values[order])
    ranks[order] = np.repeat(starts + (sizes - len(values)) / 2, sizes)
    return ranks


def _summands(table: ParsedTable, y: Floats) -> list[str]:
    """The few columns of which the target is an exact linear combination, if it is one."""
    numbers = {c.name: table.values(c.name) for c in table.columns if isinstance(c, Number)}
    numeric = [name for name, x in numbers.items() if np.fmin.reduce(x) < np.fmax.reduce(x)]
    if not numeric or len(y) < _ROWS_PER_LEVEL * len(numeric):
        return []
    X = np.array([numbers[name] for name in numeric]).T
    whole = ~np.isnan(X).any(axis=1)
    if whole.sum() < _ROWS_PER_LEVEL * len(numeric) or not y[whole].std():
        return []
    inputs, spreads = X[whole], np.nanstd(X, axis=0)
    inputs = (inputs - inputs.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    target = (y[whole] - y[whole].mean()) / y[whole].std()
    weights = np.linalg.lstsq(inputs, target)[0]
    if np.var(target - inputs @ weights) > 1e-6:
        return []
    return [name for name, w in zip(numeric, weights, strict=True) if abs(w) > 1e-3]
