"""Tell whether rows in time are series, and if so give the table their past as a column."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array, Floats, Ints
from kinfold.columns import (
    MAX_HISTORY,
    Calendar,
    Category,
    Column,
    Date,
    Key,
    Learned,
    Number,
    Past,
    Quantity,
    SeriesHistory,
    Targets,
    by_value,
)
from kinfold.tables._options import SeriesOptions
from kinfold.tables.schema._roles import ColumnNote, ColumnUse, TypedTable

_FEWEST_STEPS, _SHORTEST_SERIES = 8, 4  # of the table, and of its middle series, unless asked
_FEWEST_HORIZONS, _USUAL_HORIZONS = 4, 8  # that a table spans
_LEAST_FILL, _LEAST_FILL_ASKED = 0.75, 0.5  # of the steps between each series' first and last
_REPEATS = 0.01  # the most rows that may share a series and a step
_MOST_NAMING, _MOST_CANDIDATES, _MOST_TRIED = 3, 15, 10  # columns, columns, and sets of them


class _NoSeriesError(InputError):
    """Only someone who asked for series needs to hear why there are none."""


def name_the_time(typed: TypedTable) -> None:
    """A caller who asks for series need not name a table's only date."""
    options = typed.options
    if not options.asks_for_series or "time" in typed.roles.values():
        return
    dates = [n for n, kind in typed.kinds.items() if kind is Date and typed.roles[n] == "feature"]
    if len(dates) != 1:
        found = f"several dates: {', '.join(map(repr, dates))}" if dates else "no date"
        if not dates and typed.raw.unit != "line":
            found += " (an index counts only if it has a name)"
        raise InputError(
            f"Series need a time, and the table has {found}. Name its column with {spell('time')}."
        )
    typed.roles[dates[0]] = "time"


def with_past(
    typed: TypedTable, uses: list[ColumnUse], rows: Ints | slice, targets: Targets, target: str
) -> tuple[list[ColumnUse], Targets]:
    """If the rows are series, their past is added, and each forecast's rows become one time.

    So whatever splits by time forecasts whole horizons.
    """
    options = typed.options
    if not isinstance(options, SeriesOptions) or options.horizon == 0:
        return uses, targets
    try:
        return _Finder(typed, options, uses, rows).with_past(targets, target)
    except _NoSeriesError:
        if options.asks_for_series:
            raise
        return uses, targets


def number_series(names: list[Array], n_rows: int) -> tuple[list[Key], Ints]:
    """From the rows' names in each column to the distinct keys, and each row's place among them."""
    if not names:
        return [()], np.zeros(n_rows, int)
    ordered = [pd.Categorical(own, by_value(pd.unique(own).tolist())) for own in names]
    places, keys = pd.MultiIndex.from_arrays(ordered).factorize(sort=True)
    return list(keys), places


def find_repeats(series: Ints, steps: Ints, calendar: Calendar) -> tuple[Ints, bool]:
    """The rows with an earlier row's series and step, and whether they are too many for slips.

    Those that clocks give by going back do not count.
    """
    rows = np.flatnonzero(pd.DataFrame({"series": series, "step": steps}).duplicated())
    if not len(rows):
        return rows, False
    n_years = 1 + np.ptp(steps) // (365 * 24 * calendar.steps_in_an_hour or 1)
    by_clocks = int(len(np.unique(series)) * calendar.steps_in_an_hour * n_years)
    if len(rows) <= min(by_clocks, 0.1 * len(steps)):
        return rows[:0], False
    return rows, len(rows) > _REPEATS * len(steps)


def repeats_caveat(count: int) -> Caveat:
    return Caveat(
        "repeated_steps",
        f"{count:,} rows have the series and the step of another. In the series' history, their "
        "values are averaged.",
    )


def level_names(column: Column, codes: Floats) -> Array:
    """Blank for a row that has no level."""
    return np.array([*column.levels, ""], object)[np.maximum(codes, -1).astype(int)]


class _Finder:
    def __init__(
        self, typed: TypedTable, options: SeriesOptions, uses: list[ColumnUse], rows: Ints | slice
    ) -> None:
        self._typed, self._options = typed, options
        self._uses = {use.note.name: use for use in uses}
        self._rows = np.arange(len(typed.raw.lines))[rows]

    def with_past(self, targets: Targets, target: str) -> tuple[list[ColumnUse], Targets]:
        time, calendar, steps = self._find_steps(targets)
        horizon = self._horizon(calendar, n_steps=1 - steps.min())
        learned = self._find_series(time, calendar, steps)
        names = [level_names(*pair) for pair in learned.values()]
        keys, series = number_series(names, len(steps))
        if len(keys) * (1 - steps.min()) > MAX_HISTORY and not self._options.asks_for_series:
            raise _NoSeriesError
        cells = self._typed.cells[time]
        if steps.max() > 0:
            raise InputError(
                f"{cells.quote(self._rows[steps.argmax()])} is long after the other rows' times, "
                f"and forecasts would start from it. Mend it, leave the row out, or pass "
                f"{spell('horizon', 0)}."
            )
        if count := len(find_repeats(series, steps, calendar)[0]):
            cells.caveats.append(repeats_caveat(count))
        history = SeriesHistory.empty().extended(keys, series, steps, targets.y)
        name = f"past {target}"
        while name in self._typed.cells:
            name += "'"
        constants = dict(self._constants({time, *learned}, series))
        past = Past(name, time, list(learned), calendar, horizon, history, constants)

        for column, codes in learned.values():
            note = replace(self._uses[column.name].note, role="series", kind=column.kind, note="")
            self._uses[column.name] = ColumnUse(note, Learned(column, codes))
        values = past.training_values(series, steps)
        uses = [*self._uses.values(), ColumnUse(ColumnNote(name, "past"), Learned(past, values))]
        return uses, replace(targets, time=past.starts_of(steps))

    def _find_steps(self, targets: Targets) -> tuple[str, Calendar, Ints]:
        roles = {use.note.role: use for use in self._uses.values()}
        if targets.n_classes:
            raise _NoSeriesError("Only a quantity can be forecast, and the target holds classes.")
        if targets.time is None or "group" in roles or targets.groups is not None:
            raise _NoSeriesError("Series run forward in time, so they take no groups.")
        if "time" not in roles or roles["time"].learned is None:
            raise _NoSeriesError("Series need their time as one of the table's columns.")
        column, values, _ = roles["time"].learned
        assert isinstance(column, Quantity)
        times, calendar, remedy = column.times(values), None, "Add them up for each step first"
        if isinstance(column, Date) and not np.isnan(times).any():
            calendar = Calendar.of_dates(_without_late_strays(times), column.zone)
        elif isinstance(column, Number) and not np.isnan(times).any():
            calendar = Calendar.of_numbers(_without_late_strays(times))
            remedy += f" or, if 202401 is a month, pass {spell('types', {column.name: 'date'})}"
        # Plain numbers may only order the rows.
        if calendar is None or (calendar.unit == "number" and not self._options.asks_for_series):
            raise _NoSeriesError(
                f"The times in {column.name!r} do not lie on a regular step, such as a day or a "
                f"month, so the rows are no series. {remedy}."
            )
        return column.name, calendar, calendar.locate(times)[0]

    def _horizon(self, calendar: Calendar, n_steps: int) -> int:
        horizon, most = self._options.horizon, n_steps // _FEWEST_HORIZONS
        if not most or (n_steps < _FEWEST_STEPS and not self._options.asks_for_series):
            raise _NoSeriesError(f"{calendar.count(n_steps)} are too few to judge a forecast on.")
        if horizon is None:
            return max(1, min(calendar.usual_horizon(), int(n_steps) // _USUAL_HORIZONS))
        if horizon > most:
            raise InputError(
                f"{spell('horizon', horizon)} is too long. Judging a forecast takes "
                f"{_FEWEST_HORIZONS} horizons, and the table spans {calendar.count(n_steps)}, so "
                f"the longest is {most:,}."
            )
        return horizon

    def _find_series(
        self, time: str, calendar: Calendar, steps: Ints
    ) -> dict[str, tuple[Category, Floats]]:
        """The columns that tell them apart, as categories."""
        typed, asked = self._typed, self._options.asks_for_series
        given = [typed.raw.require(name, "series") for name in self._options.series]
        for name in given:
            if typed.roles[name] != "feature":
                role = self._uses[name].note.role.replace("left out", "dropped column")
                raise InputError(f"{name!r} is the {role}, so it cannot also name the series.")
        fits: list[tuple[tuple[float, ...], list[str]]] = []
        least_fill = _LEAST_FILL_ASKED if asked else _LEAST_FILL
        for names in [given] if given else islice(self._likely_names(time, steps), _MOST_TRIED):
            if fits and len(names) > len(fits[0][1]):
                break
            series = self._numbered(names)
            if find_repeats(series, steps, calendar)[1]:
                continue
            fill, middle_length = _fill(series, steps), np.median(np.bincount(series))
            needs_no_evidence = given or (asked and not names)
            if needs_no_evidence or (fill >= least_fill and middle_length >= _SHORTEST_SERIES):
                # A shop's number of staff may tell the rows apart too, and so may its manager.
                n_numbers = sum(issubclass(typed.kinds[name], Number) for name in names)
                fits.append(((-round(fill, 1), n_numbers, series.max()), names))
        if not fits:
            raise self._repeats_error(time, given, steps, calendar)
        return {name: self._as_category(name) for name in min(fits, key=lambda fit: fit[0])[1]}

    def _likely_names(self, time: str, steps: Ints) -> Iterator[list[str]]:
        """The sets of columns that tell a few steps' rows apart, the smallest first."""
        yield []
        distinct = np.unique(steps)
        some = np.flatnonzero(np.isin(steps, distinct[:: len(distinct) // 4 + 1]))
        codes = {
            name: pd.factorize(use.learned.values[some], use_na_sentinel=False)[0]
            for name, use in self._uses.items()
            if name != time and use.learned and _may_name_series(use.learned)
        }
        # A series' name is found at every step, and a measurement at few.
        per_step = len(some) / len(np.unique(steps[some]))
        codes = {name: own for name, own in codes.items() if 1 <= own.max() < 2 * per_step}
        likeliest = sorted(codes, key=lambda name: -codes[name].max())[:_MOST_CANDIDATES]
        for count in range(1, _MOST_NAMING + 1):
            for names in combinations([name for name in codes if name in likeliest], count):
                cells = _combined([steps[some], *(codes[name] for name in names)])
                if cells.max() + 1 >= (1 - _REPEATS) * len(some):
                    yield list(names)

    def _numbered(self, names: list[str]) -> Ints:
        codes = [self._as_category(name)[1] for name in names]
        return _combined([np.zeros(len(self._rows)), *codes])

    def _as_category(self, name: str) -> tuple[Category, Floats]:
        learned, cells = self._uses[name].learned, self._typed.cells[name]
        if learned is None or type(learned.column) is not Category:
            noticed = len(cells.caveats)
            learned = Category.learn(cells, self._rows, asked=True)
            del cells.caveats[noticed:]
        assert isinstance(learned.column, Category)
        return learned.column, learned.values

    def _repeats_error(
        self, time: str, given: list[str], steps: Ints, calendar: Calendar
    ) -> InputError:
        rows, too_many = find_repeats(self._numbered(given), steps, calendar)
        if not too_many:
            return _NoSeriesError()
        whose = f" with the same {' and '.join(map(repr, given))}" if given else ""
        return _NoSeriesError(
            f"{self._typed.cells[time].quote(self._rows[rows[0]])} is the time of an earlier row"
            f"{whose}, and a series has one row for each step. Name each column that tells series "
            f"apart with {spell('series')}, or add up each step's rows."
        )

    def _constants(self, skipped: set[str], series: Ints) -> Iterator[tuple[str, list[str]]]:
        firsts = self._rows[np.unique(series, return_index=True)[1]]
        for name, use in self._uses.items():
            if use.learned and name not in skipped and len(firsts) > 1:
                cells = self._typed.cells[name]
                if (cells.codes[self._rows] == cells.codes[firsts][series]).all():
                    yield name, cells.texts_of(firsts)


def _without_late_strays(times: Floats) -> Floats:
    """A row or two far after all the others may have a mistyped year."""
    ordered, distinct = np.sort(times), np.unique(times)
    if len(distinct) <= _FEWEST_STEPS:
        return times
    last = ordered[-3:]
    far = max(0.2 * (last[0] - ordered[0]), 10 * np.median(np.diff(distinct)))
    leaps = np.flatnonzero(np.diff(last) > far)
    return times[times <= last[leaps[0]]] if len(leaps) else times


def _may_name_series(learned: Learned) -> bool:
    column, values, _ = learned
    return values.ndim == 1 and not (isinstance(column, Number) and (values[:1000] % 1 > 0).any())


def _combined(columns: list[Array]) -> Ints:
    """Equal numbers, from 0, for rows that are equal in all of them."""
    numbers = np.zeros(len(columns[0]), int)
    for column in columns:
        codes = pd.factorize(column)[0]
        numbers = pd.factorize(numbers * (codes.max() + 1) + codes)[0]
    return numbers


def _fill(series: Ints, steps: Ints) -> float:
    ends = pd.Series(steps.clip(max=0)).groupby(series).agg(["min", "max"])
    return float(len(steps) / (ends["max"] - ends["min"] + 1).sum())
