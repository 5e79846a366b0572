"""Later rows of a model's series: the values that they add to its history, and their own past."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import spell
from kinfold._types import Array, Bools, Floats, Ints
from kinfold.columns import (
    UNSEEN,
    Category,
    Key,
    Number,
    ParsedTable,
    Past,
    RawColumn,
    SeriesHistory,
)
from kinfold.tables.schema._series import level_names, number_series


class LaterRows(NamedTuple):
    """What some rows tell of their series. Each array has a place for every row."""

    times: Floats
    y: Floats  # NaN where it is not known
    names: list[Array]  # in each column that tells series apart
    constants: list[Array]  # as texts, blank if the table lacks the column

    @classmethod
    def read(
        cls, past: Past, target: str, table: ParsedTable, cells: Callable[[str], RawColumn | None]
    ) -> Self:
        def texts(name: str) -> Array:
            own = cells(name)
            return own.texts[own.codes] if own else np.full(len(table), "", object)

        names, columns = [], {column.name: column for column in table.columns}
        for name in past.series:
            column, codes = columns[name], table.values(name)
            assert isinstance(column, Category)
            names.append(np.where(codes == UNSEEN, texts(name), level_names(column, codes)))
        actual = cells(target)
        y = Number(target, 0, 0).parse(actual) if actual else np.full(len(table), np.nan)
        times = table.values(past.time).reshape(len(table), -1)[:, 0]
        return cls(times, y, names, [texts(name) for name in past.constants])


@dataclass
class Sequel:
    """Its arrays have a place for every row of the later table."""

    past: Past
    history: SeriesHistory  # with the rows' values
    constants: dict[Key, tuple[str, ...]]  # each series' cells in the columns that never change
    keys: list[Key] = field(default_factory=list)
    series: Ints = field(default_factory=lambda: np.empty(0, int))  # places in `keys`
    steps: Ints = field(default_factory=lambda: np.empty(0, int))
    is_dated: Bools = field(default_factory=lambda: np.empty(0, bool))
    _n_between: int = 0
    _n_without_past: int = 0

    @classmethod
    def of(cls, past: Past) -> Self:
        """With no later rows."""
        cells = zip(past.history.keys, *past.constants.values(), strict=True)
        return cls(past, past.recent, {key: tuple(own) for key, *own in cells})

    def followed_by(self, pieces: list[LaterRows]) -> "Sequel":
        def joined(parts: Iterator[list[Array]]) -> list[Array]:
            return [np.concatenate(column) for column in zip(*parts, strict=True)]

        times, y = joined([piece.times, piece.y] for piece in pieces)
        keys, series = number_series(joined(piece.names for piece in pieces), len(y))
        is_dated = ~np.isnan(times)
        steps, between = self.past.calendar.locate(
            np.where(is_dated, times, self.past.calendar.last)
        )
        known = is_dated & ~np.isnan(y)
        history = self.past.history if (steps[is_dated] <= 0).any() else self.history
        history = history.extended(keys, series[known], steps[known], y[known])
        firsts = np.unique(series, return_index=True)[1]
        cells = zip(keys, *(c[firsts] for c in joined(p.constants for p in pieces)), strict=True)
        constants = {key: tuple(own) for key, *own in cells} | self.constants
        return Sequel(self.past, history, constants, keys, series, steps, is_dated, between.sum())

    @property
    def is_future(self) -> Bools:
        """Which rows come after training, and after every known value of their series."""
        lasts = np.append(self.history.last_steps(), 0)[self.history.places_of(self.keys)]
        return self.is_dated & (self.steps > np.maximum(lasts, 0)[self.series])

    def values(self, rows: slice) -> Floats:
        """Of the past column."""
        series = np.where(
            self.is_dated[rows], self.history.places_of(self.keys)[self.series[rows]], -1
        )
        values = self.past.later_values(self.history, series, self.steps[rows], self._starts(rows))
        self._n_without_past += int(self.past.is_missing(values).sum())
        return values

    def _starts(self, rows: slice) -> Ints:
        """Rows among the later values are forecast in whole horizons, as the score's rows were."""
        steps, latest = self.steps[rows], self.history.last
        within = np.where(steps > 0, self.past.starts_of(steps), steps - 1)
        return np.where(steps > latest, latest, within)

    def caveats(self) -> Iterator[Caveat]:
        past, calendar, of_all = self.past, self.past.calendar, f"of {len(self.steps):,} rows"
        ahead = self.steps - self.history.last
        if count := int((ahead > past.horizon + calendar.steps_in_an_hour).sum()):
            yield Caveat(
                "beyond_horizon",
                f"{count:,} {of_all} lie up to {calendar.count(ahead.max())} after the last known "
                f"value. The model was built and judged for {calendar.count(past.horizon)}, so its "
                "score does not hold for them. Add rows with later values, or train with a longer "
                f"{spell('horizon')}.",
            )
        if self._n_without_past:
            yield Caveat(
                "no_past",
                f"{self._n_without_past:,} {of_all} have no time, or no earlier value of their "
                "series that the model knows, so they get only a rough guess. Add earlier rows "
                "with their values.",
            )
        if self._n_between:
            yield Caveat(
                "between_steps",
                f"{self._n_between:,} {of_all} have a time between the model's steps of "
                f"{calendar.count(1)}. Each counts as the nearest step.",
            )
