"""Columns that a job uses besides its features: weights, subgroups and identifiers."""

from contextlib import suppress

import numpy as np
import pandas as pd

from kinfold._errors import InputError, spell
from kinfold._types import Bools, Floats, Ints
from kinfold.columns import (
    Category,
    Number,
    ParsedTable,
    Quantity,
    RawColumn,
    detect_kind,
    refuse_huge,
)
from kinfold.tables._limits import LARGEST_TARGET, MIN_ROWS
from kinfold.tables.schema._roles import ColumnUse, TypedTable

_MOST_IDENTIFIERS = 3
_NAMING_ROWS = ("an identifier", "a row counter")
_LARGEST_COUNT = 1e9
_LIGHTEST = 1e-12  # of the heaviest weight


def read_weights(cells: RawColumn, needed: Bools) -> Floats:
    """Only the `needed` rows must have one. The others get 0."""
    weights = np.where(needed, Number.read(cells), 0)
    if (faulty := ~(weights >= 0)).any():
        row = int(faulty.argmax())
        remedy = "Mend it"
        if cells.table.unit == "line":
            remedy += f", or pass {spell('skip_lines', int(cells.table.lines[row]))}"
        fault = "missing" if np.isnan(weights[row]) else f"negative ({cells.text(row)})"
        raise InputError(f"{cells.place(row)}: the row's weight is {fault}. {remedy}.")
    refuse_huge(cells, weights, LARGEST_TARGET)
    return weights


def training_weights(typed: TypedTable, needed: Bools) -> Floats | None:
    """For every row. Whole weights stay as they are, to count rows by. Others get a mean of 1."""
    name = next((name for name, role in typed.roles.items() if role == "weight"), None)
    if name is None:
        return None
    weights = read_weights(typed.cells[name], needed)
    if (count := np.count_nonzero(weights)) < MIN_ROWS <= needed.sum():
        raise InputError(f"Only {count} rows have a weight above 0. It takes at least {MIN_ROWS}.")
    if weights.max() <= _LARGEST_COUNT and not (weights % 1).any():
        return weights
    weights = weights / weights.max()
    weights[weights < _LIGHTEST] = 0
    return weights / weights[weights > 0].mean()


def subgroup_columns(typed: TypedTable, rows: Ints | slice) -> ParsedTable | None:
    """Those to give scores by, whatever their roles."""
    found = {}
    for name in (typed.raw.require(wanted, "by") for wanted in typed.options.subgroup_names):
        cells = typed.cells[name]
        kind = typed.kinds.get(name) or detect_kind(cells)
        kind = kind if issubclass(kind, Quantity | Category) else Category
        noticed = len(cells.caveats)
        found[name] = kind.learn(cells, rows, asked=True)
        del cells.caveats[noticed:]
    learned = found.values()
    return (
        ParsedTable([one.column for one in learned], [one.values for one in learned])
        if found
        else None
    )


def identifiers(typed: TypedTable, uses: list[ColumnUse], rows: Ints | slice) -> pd.DataFrame:
    """The columns that name the rows, their groups or their series, as the table has them."""
    names, notes = [], [use.note for use in uses if use.note.role != "past"]
    for note in notes:
        cells, reason = typed.cells[note.name], note.note
        if reason == "as asked":
            with suppress(InputError):  # it may have been dropped for a cell that cannot be read
                reason = detect_kind(cells).why_left_out(cells, rows) or ""
                cells.caveats.clear()
        if note.role == "group" or (note.role == "left out" and reason in _NAMING_ROWS):
            names.append(note.name)
    names = names[:_MOST_IDENTIFIERS]
    if len(notes) < len(uses):
        names = [note.name for note in notes if note.role in ("time", "series")] + names
    stored = {name: typed.raw.columns[name] for name in names}
    columns = {n: c if isinstance(c, pd.Series) else c.tolist() for n, c in stored.items()}
    return pd.DataFrame(columns, range(len(typed.raw.lines))).iloc[rows]
