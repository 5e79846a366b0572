"""Columns that give the target away. An exact leak stops the run, and a near one is warned of."""

from collections.abc import Collection, Iterator
from math import sqrt

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array, Bools, Floats, Ints
from kinfold.columns import Date, Encoders, Number, ParsedTable, Targets

_FEWEST_ROWS, _MOST_ROWS = 20, 50_000
_ROWS_PER_LEVEL = 5  # with fewer, a column could tell the target by chance
_UNEXPLAINED = 0.02
_ROUNDING = 1e-6  # of the variance, left by an exact sum whose terms were rounded


def refuse_leaks(table: ParsedTable, targets: Targets, confirmed: Collection[str]) -> None:
    """`confirmed` are the columns that the caller has asked to keep."""
    if len(table) < _FEWEST_ROWS:
        return
    rows = slice(None, None, len(table) // _MOST_ROWS + 1)
    table = table.take(rows)
    for names, finding in _exact_leaks(table, targets.take(rows)):
        # If there are no other columns, it must be these that the caller means to use.
        if not set(names) <= set(confirmed) and len(names) < len(table.columns):
            kinds = {column.name: column.kind for column in table.columns if column.name in names}
            them = "it" if len(names) == 1 else "them"
            raise InputError(
                f"{finding}, so a model would only read the answer off {them}. Pass "
                f"{spell('drop', names)} to leave {them} out or, if you will know {them} when you "
                f"predict, {spell('types', kinds)} to keep {them}."
            )


def _exact_leaks(table: ParsedTable, targets: Targets) -> Iterator[tuple[list[str], str]]:
    """The columns of each, and what was found."""
    y = targets.y
    codes = np.unique(y, return_inverse=True)[1]
    if not codes.any():
        return
    for column in table.columns:
        name, values = column.name, table.values(column.name)
        blank = column.is_missing(values)
        if _marks_one_value(blank, codes):
            yield [name], f"{name!r} is blank for exactly the rows with one value of the target"
        elif _marks_one_value(~blank, codes):
            yield [name], f"{name!r} is filled in only for the rows with one value of the target"
        elif values.ndim == 1 and not isinstance(column, Date) and blank.mean() < 0.5:
            in_order = isinstance(column, Number) and not targets.n_classes
            known, wanted = values[~blank], codes[~blank]
            if _relabels(known, wanted) or (in_order and _rises_with(known, y[~blank])):
                yield [name], f"{name!r} is the target over again, in other words or units"
    if not targets.n_classes and (names := _summands(table, y)):
        yield names, f"The target can be worked out exactly from {_listed(names)}"


def _marks_one_value(marked: Bools, codes: Ints) -> bool:
    """Whether the marked rows are those of one value, but for a few slips."""
    fewer = min(np.count_nonzero(marked), np.count_nonzero(~marked))
    if fewer < 2 * _ROWS_PER_LEVEL:
        return False
    value = np.bincount(codes[marked]).argmax()
    return bool(np.count_nonzero(marked != (codes == value)) <= _UNEXPLAINED * fewer)


def _relabels(values: Array, codes: Ints) -> bool:
    """Whether they match one to one, in so many rows that it is no accident."""
    sizes = np.bincount(codes)
    n_levels = np.count_nonzero(sizes)
    if n_levels * _ROWS_PER_LEVEL > len(codes) or len(codes) - sizes.max() < _ROWS_PER_LEVEL:
        return False
    own = np.empty(len(sizes), values.dtype)
    own[codes] = values
    return bool((own[codes] == values).all() and len(set(own[sizes > 0].tolist())) == n_levels)


def _rises_with(values: Floats, y: Floats) -> bool:
    """Or falls, without exception. In rows sorted by it, that may be growth over the years."""
    steps = np.diff(values)
    signs = np.sign(steps) * np.sign(np.diff(y))
    if signs.min() < 0 < signs.max() or not steps.min() < 0 < steps.max():
        return False
    mine, theirs = _ranks(values), _ranks(y)
    same = (mine == theirs).all() or (mine == -theirs).all()
    return bool(same and len(np.unique(y)) >= _FEWEST_ROWS)


def _listed(names: list[str]) -> str:
    return " and ".join(map(repr, dict.fromkeys(names)))


def leaks(table: ParsedTable, targets: Targets) -> Iterator[Caveat]:
    y, classify = targets.y, targets.n_classes > 0
    if len(y) < _FEWEST_ROWS:
        return
    # Shuffled, so that rows with equal values are in no order that follows the target.
    rows = np.random.default_rng(0).permutation(np.arange(0, len(y), len(y) // _MOST_ROWS + 1))
    table, y = table.take(rows), y[rows]
    encoders = Encoders.plain(table)
    scores = y if classify else _ranks(y)
    names = []
    columns = encoders.encode(table).T.copy() if encoders.features else np.empty(0)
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
    for column in table.columns if classify else ():
        if _filled_for_one_class(~column.is_missing(table.values(column.name)), y):
            names.append(column.name)
    if not classify:
        names = _summands(table, y) or names
    if names:
        yield Caveat(
            "target_leak",
            f"The target can all but be read off {_listed(names)}. If that will not be known when "
            f"you predict, leave it out with {spell('drop')}.",
        )


def _filled_for_one_class(filled: Bools, y: Ints) -> bool:
    """For most of its rows and no others, where chance would have given many others."""
    found = y[filled]
    if not len(found) or np.ptp(found):
        return False
    n_own = np.count_nonzero(y == found[0])
    return bool(2 * len(found) > n_own and len(found) * (1 - n_own / len(y)) >= 2 * _ROWS_PER_LEVEL)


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
    if np.var(target - inputs @ weights) > _ROUNDING:
        return []
    return [name for name, w in zip(numeric, weights, strict=True) if abs(w) > 1e-3]
