"""scikit-learn's imputers and scalers, fitted on the training rows of many splits at once.

A column is sorted once. Each fold filters it, and leave-one-out then skips one value at a time,
so that n splits cost little more than one. Where a fit is degenerate, or close enough to a
threshold that rounding could decide it, the result is NaN and the real preprocessing is used.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from kinfold._compiled import compiled, helper, lean
from kinfold._types import Bools, Floats, Ints
from kinfold.neighbors import TrainMasks

NONE, MEAN, MEDIAN, CONSTANT, MODE = range(5)  # imputers
STANDARD, MIN_MAX, MAX_ABS, ROBUST = range(1, 5)  # scalers
KEEP, DROP, REFUSE = range(3)  # what becomes of a 0/1 column that is all 0 in training

_EPS = float(np.finfo(np.float64).eps)


class ColumnSteps(NamedTuple):
    imputer: int = NONE
    constant: float = 0.0
    scaler: int = NONE
    scales: bool = True
    centres: bool = False
    low: float = 0.0  # quantiles of the robust scaler
    high: float = 1.0
    factor: float = 1.0
    unseen: int = KEEP


class _SortedValues(NamedTuple):
    """A split's training values in order: `values` less one, with `n_missing` copies of `fill`."""

    values: Floats
    skipped: int  # len(values) if none is
    n_missing: int
    fill: float
    fill_at: int


@helper
def _nth(sample: _SortedValues, i: int) -> float:
    if i >= sample.fill_at:
        if i < sample.fill_at + sample.n_missing:
            return sample.fill
        i -= sample.n_missing
    return sample.values[i + (i >= sample.skipped)]


@helper
def _quantile(sample: _SortedValues, size: int, fraction: float) -> float:
    """Rounds as NumPy's linear method does."""
    position = fraction * (size - 1)
    i = int(position)
    below, above, part = _nth(sample, i), _nth(sample, min(i + 1, size - 1)), position - i
    return below + (above - below) * part if part < 0.5 else above - (above - below) * (1 - part)


@helper
def _median(sample: _SortedValues, size: int) -> float:
    return (_nth(sample, (size - 1) // 2) + _nth(sample, size // 2)) / 2


def _moments(values: Floats, pivot: float, skipped: int) -> tuple[float, float]:
    """The mean, measured from `pivot`, and the sum of squared deviations."""
    gaps = (np.delete(values, skipped) if skipped < len(values) else values) - pivot
    mean = gaps.sum() / len(gaps)
    return mean, (gaps - mean) @ (gaps - mean)


@overload(_moments, strict=False, jit_options={"fastmath": {"reassoc"}, "error_model": "numpy"})
def _moments_in_kernels(*_: Any) -> Any:
    def moments(values: Floats, pivot: float, skipped: int) -> tuple[float, float]:
        total = squares = 0.0
        for i in range(len(values)):
            total += _difference(values[i], pivot) if i != skipped else 0.0
        mean = total / (len(values) - (skipped < len(values)))
        for i in range(len(values)):
            deviation = _difference(_difference(values[i], pivot), mean) if i != skipped else 0.0
            squares += deviation * deviation
        return mean, squares

    return moments


@partial(compiled, fastmath=False)
def _difference(a: float, b: float) -> float:
    """Compiled apart, so that the sums may be reordered and this subtraction may not."""
    return a - b


@helper
def _count_below(values: Floats, bar: float) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < bar else (low, middle)
    return low


@helper
def _mode(values: Floats, skipped: int) -> float:
    """The least of the most frequent values."""
    mode, most, start = np.nan, 0, 0
    for stop in range(1, len(values) + 1):
        if stop == len(values) or values[stop] != values[start]:
            count = stop - start - (start <= skipped < stop)
            if count > most:
                mode, most = values[start], count
            start = stop
    return mode


@helper
def _fit(
    values: Floats,
    skipped: int,
    n_missing: int,
    moments: tuple[float, float],
    fill: float,
    steps: ColumnSteps,
) -> tuple[float, float, float]:
    """One split's fill, stretch and centre, given `_moments` of all `values`.

    `fill` is the constant or the mode, if the imputer takes one of those.
    """
    mean, squares = moments
    size = len(values) - (skipped < len(values))
    if size <= 0:
        return np.nan, np.nan, np.nan
    pivot = values[len(values) // 2]
    if skipped < len(values):
        deviation = values[skipped] - pivot - mean
        rest = squares - deviation * deviation * (size + 1) / size
        if rest < squares / 16:  # the skipped value dominated, so subtracting would cancel
            pivot = values[size // 2 + (size // 2 >= skipped)]
            mean, squares = _moments(values, pivot, skipped)
        else:
            mean, squares = mean - deviation / size, rest

    if steps.imputer == MEAN:
        fill = pivot + mean
    elif steps.imputer == MEDIAN:
        fill = _median(_SortedValues(values, skipped, 0, 0.0, 0), size)
    fill_at = 0
    if n_missing:
        fill_at = _count_below(values, fill)
        fill_at -= skipped < fill_at
        shift = fill - pivot - mean
        squares += shift * shift * size * n_missing / (size + n_missing)
        mean += shift * n_missing / (size + n_missing)
        size += n_missing
    sample = _SortedValues(values, skipped, n_missing, fill, fill_at)
    lowest, highest = _nth(sample, 0), _nth(sample, size - 1)
    if steps.unseen != KEEP and highest == 0:
        return fill, 0.0 if steps.unseen == DROP else np.nan, 0.0

    centre, spread, negligible = 0.0, 1.0, 10 * _EPS
    if steps.scaler == STANDARD:
        centre, spread = pivot + mean, np.sqrt(squares / size)
        negligible = size * abs(centre) * _EPS
    elif steps.scaler == MIN_MAX:
        spread = highest - lowest
    elif steps.scaler == MAX_ABS:
        spread = max(abs(lowest), abs(highest))
    elif steps.scaler == ROBUST:
        centre = _median(sample, size)
        spread = _quantile(sample, size, steps.high) - _quantile(sample, size, steps.low)
    if not steps.scales or spread == 0:
        spread = 1.0
    elif not 4 * negligible < spread < np.inf:
        spread = np.nan
    return fill, steps.factor / spread, centre if steps.centres else 0.0


class Folds(NamedTuple):
    masks: TrainMasks
    sizes: Ints  # of their training sets
    starts: Ints  # each one's first split, and then the number of splits
    leave_one_out: Bools


@helper
def _fit_fold(
    values: Floats, rows: Ints, steps: ColumnSteps, folds: Folds, fold: int, out: Floats
) -> None:
    """From the fold's training values that are not missing, in order."""
    size, first, singly = len(values), folds.starts[fold], folds.leave_one_out[fold]
    n_missing = folds.sizes[fold] - size
    moments = _moments(values, values[size // 2] if size else 0.0, size)
    fill = next_fill = steps.constant
    if steps.imputer == MODE:  # it can change only when a copy of it is left out
        fill = _mode(values, size)
        next_fill = _mode(values, _count_below(values, fill))
    # Under leave-one-out this is for the rows with no value; the others follow.
    fitted = _fit(values, size, max(0, n_missing - singly), moments, fill, steps)
    for split in range(first, folds.starts[fold + 1]):
        out[0, split], out[1, split], out[2, split] = fitted
    for i in range(size if singly else 0):
        split = first + folds.masks.ranks[folds.masks.orders[fold], rows[i]]
        out[0, split], out[1, split], out[2, split] = _fit(
            values, i, n_missing, moments, next_fill if values[i] == fill else fill, steps
        )


def fit_column(
    sorted_values: Floats, sorted_rows: Ints, steps: ColumnSteps, folds: Folds, small: bool
) -> Floats:
    """Fill, stretch and centre as (3, splits), from the column's values that are not missing."""
    out = np.empty((3, folds.starts[-1]))
    if not small:
        size = len(sorted_values) + 1
        spare = np.empty(size), np.empty(size, np.int32), np.empty(size, np.uint8)
        _fit_folds(sorted_values, sorted_rows, steps, folds, spare, out)
        return out
    members = np.unpackbits(folds.masks.members[:, sorted_rows], axis=0, bitorder="little")
    with np.errstate(all="ignore"):
        for fold, trains in enumerate(members[: len(folds.sizes)].view(bool)):
            _fit_fold(sorted_values[trains], sorted_rows[trains], steps, folds, fold, out)
    return out


@lean
def _fit_folds(
    sorted_values: Floats,
    sorted_rows: Ints,
    steps: ColumnSteps,
    folds: Folds,
    spare: Any,
    out: Floats,
) -> None:
    values, rows, members = spare
    for fold in range(len(folds.sizes)):
        if fold % 8 == 0:  # a byte holds eight folds' bits
            for i in range(len(sorted_rows)):
                members[i] = folds.masks.members[fold >> 3, np.uint64(sorted_rows[i])]
        size = 0
        for i in range(len(sorted_values)):
            values[np.uint64(size)], rows[np.uint64(size)] = sorted_values[i], sorted_rows[i]
            size += members[i] >> (fold & 7) & 1
        _fit_fold(values[:size], rows[:size], steps, folds, fold, out)
