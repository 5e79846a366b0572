"""Rows of totals."""

import re
from math import isclose, isnan

import numpy as np

from kinfold._errors import InputError, spell
from kinfold._types import Floats
from kinfold.columns import RawColumn, is_number
from kinfold.tables.schema._roles import TypedTable

_CLOSING_ROWS, _FEWEST_ADDED = 4, 3
_OUTWEIGHED = 19  # rows just above a total, of which none is as large
_TOTAL = re.compile(
    r"(grand |sub-? ?)?totals?( \(.*\))?:?|sum:?|summe:?|gesamt:?|average:?|mean:?", re.IGNORECASE
)


def refuse_totals(table: TypedTable) -> None:
    raw = table.raw
    rows = range(max(_FEWEST_ADDED, len(raw.lines) - _CLOSING_ROWS), len(raw.lines))
    if raw.unit != "line" or not rows:
        return
    closing = {name: column.texts_of(slice(rows[0], None)) for name, column in table.cells.items()}
    summing = {
        name: _rows_that_add_up(table.cells[name], rows)
        for name, cells in closing.items()
        if table.cells[name].plain or any(map(is_number, cells))
    }
    for row in rows:
        filled = {name: text for name, cells in closing.items() if (text := cells[row - rows[0]])}
        labels = [name for name, text in filled.items() if _is_label(table.cells[name], text)]
        sums = [name for name, found in summing.items() if row in found]
        line = int(raw.lines[row])
        adds_up = len(sums) >= 2 or len(sums) == len(filled) == 1
        if (labels or adds_up) and line not in table.options.keep_lines:
            raise InputError(
                f"{table.cells[(labels + sums)[0]].place(row)}: this looks like a row of totals. "
                f"Pass {spell('skip_lines', line)} to leave it out, "
                f"or {spell('keep_lines', line)} if it is an ordinary row."
            )


def _is_label(column: RawColumn, text: str) -> bool:
    return bool(_TOTAL.fullmatch(text)) and column.counts[column.texts == text].sum() == 1


@np.errstate(over="ignore", invalid="ignore")  # a cell may be too large, which is reported later
def _rows_that_add_up(column: RawColumn, rows: range) -> set[int]:
    if column.plain:
        readings = [column.plain.values]
    else:
        readings = [values[column.codes] for values in column.numbers]
    found = set()
    for values in readings:
        above = values[: rows[0]]
        total = float(above[~np.isnan(above)].sum())
        for row, value in zip(rows, values[rows[0] :].tolist(), strict=True):
            if isclose(total, value, rel_tol=1e-4, abs_tol=1e-8) and _outweighs(values, row):
                found.add(row)
            if not isnan(value):
                total += value
    return found


def _outweighs(values: Floats, row: int) -> bool:
    above = np.abs(np.nan_to_num(values[:row]))
    return bool(
        abs(values[row]) > above[-_OUTWEIGHED:].max() and np.count_nonzero(above) >= _FEWEST_ADDED
    )
