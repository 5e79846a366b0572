"""Numbers that stand so far from all the others that they are likely to be mistakes."""

from collections.abc import Iterator, Sequence

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Floats, Ints
from kinfold.columns import WILD, Number, RawColumn

_MOST_VALUES, _MOST_ROWS = 3, 0.05  # that can be wild together; the second is a fraction
_TAIL, _SHORTEST_TAIL = 20, 8  # the values that show how heavy the tail is
_LEAST_LEAP = 5  # times as far from the median as any other value
_LEAST_SURPRISE = 10  # the leap, over the tail's usual one. By chance, about 1 in 3,000
_LISTED = 5


def _wild_rows(values: Floats) -> Ints:
    """Those of a few values that lie past a leap, and hold most of the variance.

    A heavy tail has leaps too. In a power law, i times the log of the ratio of the i-th to the
    next largest distance is exponential with one mean, so the tail shows what leap is usual.
    """
    present = values[~np.isnan(values)]
    if len(present) <= _SHORTEST_TAIL:
        return np.zeros(0, int)
    distances = np.abs(values - np.median(present))
    ordered = np.sort(distances[distances > 0])[::-1]
    ends = np.flatnonzero(ordered[:-1] > ordered[1:])[:_MOST_VALUES] + 1
    for n_values, n_wild in reversed(list(enumerate(ends.tolist(), 1))):
        wild, rest = ordered[:n_wild] / ordered[0], ordered[n_wild:] / ordered[0]
        if n_wild > max(_MOST_ROWS * len(present), 1) or len(rest) < _SHORTEST_TAIL:
            continue
        # The least distance is added, since among counts a step of 1 can be a large ratio.
        leap, tail = wild[-1] / (rest[0] + rest[-1]), rest[: min(_TAIL, len(rest) // 2) + 1]
        usual = np.log(tail[:-1] / tail[-1]).mean()
        surprising = n_values * np.log(leap) >= _LEAST_SURPRISE * usual
        if leap >= _LEAST_LEAP and surprising and wild @ wild > rest @ rest:
            return np.flatnonzero(distances >= ordered[n_wild - 1])
    return np.zeros(0, int)


def refuse_wild_target(cells: RawColumn, y: Floats, keep_lines: Sequence[int]) -> None:
    """Squared errors would let it decide both the model and the score."""
    wild = _wild_rows(y)
    rows = wild[~np.isin(cells.table.lines[wild], keep_lines)]
    if not len(rows):
        return
    lines = cells.table.lines[rows[:_LISTED]].tolist()
    remedies = [f"{spell('missing', cells.text(rows[0]))} if it stands for no value"]
    if cells.table.unit == "line":
        remedies.append(f"{spell('skip_lines', lines)} to leave it out")
    raise InputError(
        f"{_described(cells, y, rows, wild)}, so it would decide both the model and its score. "
        f"Mend it, or pass {', '.join(remedies)}, or {spell('keep_lines', lines)} if it is right."
    )


def wild_cells(cells: RawColumn, column: Number, keep_lines: Sequence[int]) -> Iterator[Caveat]:
    """Of a feature, whose span leaves its wild values out."""
    values, reach = column.read(cells), WILD * (column.high - column.low)
    wild = np.flatnonzero((values < column.low - reach) | (values > column.high + reach))
    rows = wild[~np.isin(cells.table.lines[wild], keep_lines)]
    if len(rows) and reach:
        yield Caveat(
            "wild_value",
            f"{_described(cells, values, rows, wild)}. Check it. If it "
            f"stands for no value, pass {spell('missing', cells.text(rows[0]))}.",
        )


def _described(cells: RawColumn, values: Floats, rows: Ints, wild: Ints) -> str:
    others = np.delete(values, wild)
    more = f" (with {len(rows) - 1:,} more)" if len(rows) > 1 else ""
    return (
        f"{cells.quote(rows[0])}{more} is far from all the other values, which run from "
        f"{np.nanmin(others):.6g} to {np.nanmax(others):.6g}"
    )
