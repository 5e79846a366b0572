"""Any table to one matrix of numbers and category codes."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.utils import check_array

from kinfold._errors import InputError
from kinfold._types import Array, Data, Floats

NO_CODE = -1


class _InputColumn(NamedTuple):
    name: Any  # in a frame its name, and otherwise its position
    cells: Array
    declared_category: bool


@dataclass(frozen=True)
class TableCoder:
    """Turns arrays and frames into a float matrix, column for column.

    A number stays as it is, and is NaN where missing. A date becomes seconds. A category becomes
    its position in `levels`, and is -1 where missing or unseen. Columns are taken by position, so
    checking their names is left to the caller.
    """

    levels: list[list[str] | None]  # for each column; None for numbers

    @classmethod
    def fit(cls, X: Data, categorical_features: Any = None) -> Self:
        """Text and categorical columns are categories, and so are those at the given positions.

        In a column of numbers that is named so, a negative code means a missing cell.
        """
        columns = _columns(X)
        named = column_positions(categorical_features, len(columns))
        levels: list[list[str] | None] = []
        for position, column in enumerate(columns):
            numbers = not column.declared_category and _holds_numbers(column.cells)
            if numbers and position not in named:
                levels.append(None)
                continue
            distinct = pd.factorize(_hashable(column.cells))[1]
            if numbers:
                distinct = [code for code in sorted(distinct) if not code < 0]
                levels.append([_label(code) for code in distinct])
            else:
                levels.append(sorted({_label(cell) for cell in distinct}))
        return cls(levels)

    @property
    def categorical(self) -> list[int]:
        """The positions of the columns that hold codes."""
        return [position for position, levels in enumerate(self.levels) if levels is not None]

    def transform(self, X: Data) -> Floats:
        columns = _columns(X)
        if len(columns) != len(self.levels):
            raise InputError(f"X has {len(columns)} columns, but {len(self.levels)} were fitted.")
        table = np.empty((len(columns[0].cells), len(columns)))
        for position, (column, levels) in enumerate(zip(columns, self.levels, strict=True)):
            table[:, position] = _numbers(column) if levels is None else _codes(column, levels)
        return table


def as_table(X: Data) -> Data:
    """A frame as it is, and anything else as a two-dimensional array."""
    if type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size:
        return X
    if nw.dependencies.is_into_dataframe(X):
        if 0 in X.shape:
            raise InputError(f"X has shape {X.shape}. It needs at least one row and one column.")
        return X
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        X = np.array(X, dtype=object)  # or NumPy would turn the numbers beside text into text
    return check_array(X, dtype=None, ensure_all_finite=False, input_name="X")


def _columns(X: Data) -> list[_InputColumn]:
    X = as_table(X)
    if isinstance(X, np.ndarray):
        return [_InputColumn(position, cells, False) for position, cells in enumerate(X.T)]
    columns = []
    for series in nw.from_native(X, eager_only=True).iter_columns():
        dtype = series.dtype
        category = isinstance(dtype, nw.Categorical | nw.Enum)
        if isinstance(dtype, nw.Datetime) and dtype.time_zone:
            series = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        cells = series.to_numpy()
        if cells.dtype == object and _all_of_kind(cells, date):
            cells = pd.to_datetime(cells, utc=True).tz_localize(None).to_numpy()
        columns.append(_InputColumn(series.name, cells, category))
    return columns


def column_positions(categorical_features: Any, n_columns: int) -> set[int]:
    if categorical_features is None:
        return set()
    if np.ndim(categorical_features) != 1 or not all(
        isinstance(position, Integral)
        and not isinstance(position, bool)
        and 0 <= int(position) < n_columns
        for position in categorical_features
    ):
        raise InputError(
            f"categorical_features={categorical_features!r} is not valid. Use a list of column "
            f"positions from 0 to {n_columns - 1}."
        )
    return {int(position) for position in categorical_features}


def _holds_numbers(cells: Array) -> bool:
    if cells.dtype != object:
        return cells.dtype.kind in "biufmM"
    return _all_of_kind(cells, Real | Decimal | np.bool_)


def _all_of_kind(cells: Array, kind: Any) -> bool:
    """False for an empty column. As a category, that can later hold anything."""
    found = set(map(type, cells[~pd.isna(cells)]))
    return bool(found) and all(issubclass(each, kind) for each in found)


def _numbers(column: _InputColumn) -> Floats:
    if column.cells.dtype == float and not np.count_nonzero(np.isinf(column.cells)):
        return column.cells
    cells, missing = column.cells, pd.isna(column.cells)
    if cells.dtype.kind in "mM":
        origin = np.datetime64(0, "s") if cells.dtype.kind == "M" else np.timedelta64(0, "s")
        return (cells - origin) / np.timedelta64(1, "s")
    numbers = np.full(len(cells), np.nan)
    try:
        numbers[~missing] = cells[~missing]
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Column {column.name!r} held numbers in training, but not here: {error}."
        ) from error
    if np.isinf(numbers).any():
        raise InputError(
            f"Column {column.name!r} holds infinity at row {np.isinf(numbers).argmax()}. "
            "Use a finite number, or NaN for a missing one."
        )
    return numbers


def _codes(column: _InputColumn, levels: list[str]) -> Array:
    positions, distinct = pd.factorize(_hashable(column.cells))
    known = {label: code for code, label in enumerate(levels)}
    # A missing cell is at position -1, and so takes the last entry.
    return np.array([*(known.get(_label(cell), NO_CODE) for cell in distinct), NO_CODE])[positions]


def _hashable(cells: Array) -> Array:
    if cells.dtype == object and any(kind.__hash__ is None for kind in set(map(type, cells))):
        return np.array([cell if cell.__hash__ else str(cell) for cell in cells], dtype=object)
    return cells


def _label(cell: Any) -> str:
    """One label for 3 and 3.0, since a single gap turns a column of integers into floats."""
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return str(cell)
