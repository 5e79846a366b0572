"""Rows as Python holds them: a dict, a list of dicts, a dict of lists, or a pandas Series."""

from collections.abc import Mapping
from math import isnan, nan
from typing import Any

import numpy as np
import pandas as pd

from kinfold._errors import InputError
from kinfold._types import Array, Ints
from kinfold.columns import PlainNumbers, as_text, tidy
from kinfold.tables._limits import check_cells
from kinfold.tables._raw_table import RawTable, told_apart
from kinfold.tables.sources._frames import from_frame

_EXACT = 2**53  # up to which a float holds every whole number


def is_records(source: Any) -> bool:
    if isinstance(source, list | tuple):
        return any(isinstance(row, Mapping) for row in source[:1])
    return isinstance(source, Mapping | pd.Series)


def from_records(source: Any) -> RawTable:
    facts = {"format": "records"}
    if isinstance(source, list | tuple):
        if not all(isinstance(row, Mapping) for row in source):
            place = [isinstance(row, Mapping) for row in source].index(False)
            raise InputError(f"Row {place} is not a dict, but {source[place]!r:.80}.")
        if len(source) > 1:
            # Without `object`, long whole numbers beside a gap would lose digits.
            return from_frame(pd.DataFrame(list(map(dict, source)), dtype=object), facts)
        [source] = source
    elif isinstance(source, Mapping) and all(map(pd.api.types.is_list_like, source.values())):
        if len(lengths := {len(column) for column in source.values()}) > 1:
            raise InputError(f"The columns have from {min(lengths)} to {max(lengths)} rows.")
        return from_frame(pd.DataFrame({name: list(c) for name, c in source.items()}), facts)

    check_cells(1, len(source))
    names = told_apart([tidy(str(name)) for name, _ in source.items()], facts)
    values = [value for _, value in source.items()]
    cells = {name: _Cell.of(value) for name, value in zip(names, values, strict=True)}
    table = RawTable({n: cell for n, cell in cells.items() if cell}, np.arange(1), facts, "row")
    if rest := {n: [value] for n, value in zip(names, values, strict=True) if not cells[n]}:
        table.columns |= from_frame(pd.DataFrame(rest), facts).columns
        table.columns = {name: table.columns[name] for name in names}
    return table


class _Cell:
    """A column of one row. Making a pandas Series of it would take longer than the prediction."""

    def __init__(self, text: str, number: float | None = None) -> None:
        self._text = text
        self.numbers = None if number is None else PlainNumbers(np.array([number], float), None)

    @classmethod
    def of(cls, value: Any) -> "_Cell | None":
        """For the values that JSON has. Any other, such as a date, is read as a frame's is."""
        if isinstance(value, np.bool_ | np.float64 | np.int64):
            value = value.item()
        if isinstance(value, str | bool):
            return cls(str(value))
        if value is None or (isinstance(value, float) and isnan(value)):
            return cls("", nan)
        if isinstance(value, int | float) and abs(value) < _EXACT:
            return cls(as_text(value), value)
        return None

    def texts(self, rows: Ints | slice) -> list[str]:
        return self.factorize()[1][rows].tolist()

    def tolist(self) -> list[str]:
        return [self._text]

    def factorize(self) -> tuple[Ints, Array]:
        return np.zeros(1, np.intp), np.array([self._text], object)
