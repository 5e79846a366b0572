"""Later rows of a model's series: the values that they add to its history, and their own past."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import spell
from kinfold._types import Array, Bools, Floats, Ints
from kinfold.columns import (
    LATER,
    UNSEEN,
    Key,
    Number,
    ParsedTable,
    Past,
    RawColumn,
    SeriesHistory,
)
from kinfold.tables.schema._series import find_repeats, level_names, number_series, repeats_caveat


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

        names = []
        for name in past.series:
            known = level_names(table.column(name), codes := table.values(name))
            names.append(np.where(codes == UNSEEN, texts(name), known))
        actual = cells(target)
        y = Number(target, 0, 0).parse(actual) if actual else np.full(len(table), np.nan)
        return cls(table.times(past.time), y, names, [texts(name) for name in past.constants])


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
    lacks_value: Bools = field(default_factory=lambda: np.empty(0, bool))
    of_values: list[Caveat] = field(default_factory=list)  # about those that these rows add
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
        calendar, is_dated = self.past.calendar, ~np.isnan(times)
        steps, between = calendar.locate(np.where(is_dated, times, calendar.last))
        known = is_dated & ~between & ~np.isnan(y)
        known &= ~pd.DataFrame({"series": series, "time": times, "y": y}).duplicated().to_numpy()
        history = self.past.history if (steps[is_dated] <= 0).any() else self.history
        caveats = []
        repeats, too_many = find_repeats(series[known], steps[known], calendar)
        if too_many:
            message = (
                f"{len(repeats):,} rows give a second value for one series and step, so no value "
                f"joins the history. The model's steps are {calendar.count(1)}: add up each one's "
                "rows."
            )
            caveats.append(Caveat("repeated_steps", message))
            known[:] = False
        elif len(repeats):
            caveats.append(repeats_caveat(len(repeats)))
        caveats += self._far_values(keys, series[known], y[known])
        if count := int((between | (~is_dated & ~np.isnan(y))).sum()):
            message = (
                f"{count:,} rows have a time that is blank or between the model's steps of "
                f"{calendar.count(1)}, so no value of theirs joins the history."
            )
            caveats.append(Caveat("between_steps", message))
        firsts = np.unique(series, return_index=True)[1]
        cells = zip(keys, *(c[firsts] for c in joined(p.constants for p in pieces)), strict=True)
        constants = {key: tuple(own) for key, *own in cells} | self.constants
        history = history.extended(keys, series[known], steps[known], y[known])
        return Sequel(
            self.past, history, constants, keys, series, steps, is_dated, np.isnan(y), caveats
        )

    def _far_values(self, keys: list[Key], series: Ints, y: Floats) -> Iterator[Caveat]:
        earlier = self.past.recent
        places = earlier.places_of(keys)[series]
        lows, highs = (end(earlier.values, axis=1)[places] for end in (np.nanmin, np.nanmax))
        margins = LATER * np.maximum(highs - lows, np.abs(highs))
        far = (places >= 0) & (margins > 0) & (np.abs(y - y.clip(lows, highs)) > margins)
        if far.any():
            yield Caveat(
                "out_of_range",
                f"{far.sum():,} later values, such as {y[far][0]:g}, are far from all of their "
                f"series' earlier ones, and forecasts follow them. If one means missing, pass "
                f"{spell('missing')}.",
            )

    @cached_property
    def _ahead(self) -> Ints:
        """Of each row from its series' last value, or else from the end of training."""
        lasts = np.append(self.history.last_steps(), 0)[self.history.places_of(self.keys)]
        return self.steps - lasts[self.series]

    @property
    def is_future(self) -> Bools:
        """Which rows have no value, and come after training and all of their series' values."""
        return self.is_dated & self.lacks_value & (self.steps > 0) & (self._ahead > 0)

    def constant_cells(self, name: str, rows: slice) -> Array:
        place = list(self.past.constants).index(name)
        cells = np.array([self.constants[key][place] for key in self.keys], object)
        return cells[self.series[rows]]

    def values(self, rows: slice) -> Floats:
        """Of the past column."""
        steps, places = self.steps[rows], self.history.places_of(self.keys)[self.series[rows]]
        # Rows among the later values are forecast in whole horizons, as the score's rows were.
        among = (steps > 0) & (self._ahead[rows] <= 0)
        starts = np.where(among, self.past.starts_of(steps), steps - 1)
        series = np.where(self.is_dated[rows], places, -1)
        values = self.past.later_values(self.history, series, steps, starts)
        self._n_without_past += int(self.past.is_missing(values).sum())
        return values

    def caveats(self) -> Iterator[Caveat]:
        yield from self.of_values
        past, calendar, of_all = self.past, self.past.calendar, f"of {len(self.steps):,} rows"
        # A series may lag a little behind the others, as some did in training.
        beyond = self.steps - self.history.last > past.horizon + calendar.steps_in_an_hour
        beyond |= self.is_dated & (self._ahead > 2 * past.horizon + calendar.steps_in_an_hour)
        if beyond.any():
            most = calendar.count(self._ahead[beyond].max())
            yield Caveat(
                "beyond_horizon",
                f"{beyond.sum():,} {of_all} lie up to {most} after their series' last known value. "
                f"The model was built and judged for {calendar.count(past.horizon)}, so its score "
                "does not hold for them. Add rows with later values, or train with a longer "
                f"{spell('horizon')}.",
            )
        if self._n_without_past:
            yield Caveat(
                "no_past",
                f"{self._n_without_past:,} {of_all} have no time, or no earlier value of their "
                "series that the model knows, so they get only a rough guess. Add earlier rows "
                "with their values.",
            )
