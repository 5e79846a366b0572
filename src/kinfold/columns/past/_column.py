"""The column that Kinfold adds to a table of series. Unlike others, it is made from the target."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kinfold._types import Array, Bools, Floats, Ints, Params
from kinfold.columns._kind import Column, Encoder, Feature, Targets
from kinfold.columns.past._calendar import Calendar
from kinfold.columns.past._history import SeriesHistory
from kinfold.columns.past._lags import (
    AHEAD,
    CENTRE,
    FIRST_OFFSET,
    UNIT,
    lag_names,
    seen_from,
    steps_read,
)

TAIL = 0.002  # of the training rows at each end, whose changes are cut back
_FORECAST, _TAUGHT = range(2)
_HORIZONS_KEPT = 4  # besides, for a series whose last values are missing
_LOW_UNIT = 0.05  # the quantile that stands in for the unit of a series of zeros


@dataclass(eq=False, repr=False)
class Past(Column):
    """A row's values are its lags twice over, as (2, lags), and read only earlier targets.

    The first are as seen from the start of the row's own forecast. A model is taught by the second,
    which are seen from a random distance within the horizon. Otherwise a distance would always fall
    on the same point of a season.
    """

    kind = "past"

    name: str
    time: str  # the name of that column
    series: list[str]  # the names of those that tell series apart
    calendar: Calendar
    horizon: int
    history: SeriesHistory
    constants: dict[str, list[str]]  # each series' cell, in the columns where it never changes

    def __post_init__(self) -> None:
        super().__init__(self.name)

    def training_values(self, series: Ints, steps: Ints) -> Floats:
        whole, draws = self.history, np.empty(len(steps))
        draws[np.lexsort((series, steps))] = np.random.default_rng(0).random(len(steps))
        ages = steps - whole.first - np.isnan(whole.values).argmin(axis=1)[series]
        nearer = steps - 1 - (draws * np.minimum(ages, self.horizon)).astype(int)
        starts = np.column_stack([self.starts_of(steps), nearer]).ravel()
        lags = seen_from(
            whole, self.calendar, self.horizon, series.repeat(2), steps.repeat(2), starts
        )
        return lags.reshape(len(steps), 2, -1)

    def later_values(
        self, history: SeriesHistory, series: Ints, steps: Ints, starts: Ints
    ) -> Floats:
        lags = seen_from(history, self.calendar, self.horizon, series, steps, starts)
        return np.broadcast_to(lags[:, None], (len(lags), 2, lags.shape[1]))

    def starts_of(self, steps: Ints) -> Ints:
        """The last step known to each one's forecast, if one starts where training ends."""
        return (steps - 1) // self.horizon * self.horizon

    @property
    def naive_titles(self) -> list[str]:
        names = (
            f"last {name}'s value" if name != "day" else "yesterday's value"
            for name in self.calendar.seasons
        )
        return ["the last value", *names]

    def needed_of(self, columns: list[Column]) -> list[str]:
        """The names of those that must be known in advance."""
        own = {self.name, self.time, *self.series, *self.constants}
        return [column.name for column in columns if column.name not in own]

    @cached_property
    def recent(self) -> SeriesHistory:
        """All that a forecast reads. A series with no value in it has ended."""
        return self.history.recent(steps_read(self.calendar) + _HORIZONS_KEPT * self.horizon)

    def with_only_recent(self) -> "Past":
        kept = self.history.places_of(self.recent.keys)
        constants = {name: [own[at] for at in kept] for name, own in self.constants.items()}
        return replace(self, history=self.recent, constants=constants)

    def is_missing(self, values: Array) -> Bools:
        return np.isnan(values[:, _FORECAST, AHEAD])

    def show(self, value: Floats) -> str:
        last = value[_FORECAST, CENTRE] + value[_FORECAST, FIRST_OFFSET]
        return f"ending at {float(f'{last:.6g}'):,.15g}"

    def fit_encoder(self, values: Array, targets: Targets) -> tuple[Encoder, Floats]:
        encoder = PastEncoder.fit(self, values[:, _TAUGHT], targets)
        return encoder, encoder.features_of(values[:, _TAUGHT])

    def seconds_to_encode(self, values: Array) -> float:
        return 1e-7 * values.shape[-1]

    def restore_encoder(self, state: Params) -> Encoder:
        return PastEncoder(self, *(state[key] for key in ("typical", "least_unit", "limits")))

    def to_state(self) -> Params:
        return super().to_state() | {
            "time": self.time,
            "series": self.series,
            "calendar": self.calendar.to_state(),
            "horizon": self.horizon,
            "history": self.history.to_state(),
            # As pairs, since a user's name for a column could pass for one of the file's keys.
            "constants": list(self.constants.items()),
        }

    @classmethod
    def from_state(cls, state: Params) -> Self:
        calendar = Calendar.from_state(state["calendar"])
        history, constants = SeriesHistory.from_state(state["history"]), dict(state["constants"])
        name, time, series, horizon = (state[key] for key in ("name", "time", "series", "horizon"))
        return cls(name, time, series, calendar, horizon, history, constants)

    def __eq__(self, other: object) -> bool:
        return self is other


class PastPlaces(NamedTuple):
    """Among all of a table's features, with the most steps ahead that a model is taught."""

    centre: int
    unit: int
    ahead: int
    first_naive: int
    drift: int
    labels: list[int]  # the time itself, and the names of the series
    horizon: int


class PastEncoder(Encoder):
    """Gives the offsets in the row's unit. A row with no past is centred on the typical target.

    If an offset would pass its limit, as after a leap, the unit grows until it does not. So the
    model meets nothing stranger than it was taught, and the range widens.
    """

    def __init__(self, column: Past, typical: Floats, least_unit: float, limits: Floats) -> None:
        super().__init__(column)
        self._typical, self._least_unit, self._limits = typical, least_unit, limits
        self._n_naive, name = len(column.naive_titles), column.name
        self._labels, self._horizon = {column.time, *column.series}, column.horizon
        self.features = [
            Feature(f"{name}: {lag}", name, column.kind) for lag in lag_names(column.calendar)
        ]

    @classmethod
    def fit(cls, column: Past, lags: Floats, targets: Targets) -> Self:
        typical = np.array([targets.y.mean(), targets.y.std() or 1.0])
        units = lags[lags[:, UNIT] > 0, UNIT]
        least = float(np.quantile(units, _LOW_UNIT)) if len(units) else typical[1]
        unlimited = cls(column, typical, least, np.array([np.inf]))
        sizes = np.abs(np.nan_to_num(unlimited.features_of(lags)[:, FIRST_OFFSET:]))
        return cls(column, typical, least, np.quantile(sizes, 1 - TAIL, axis=0).clip(min=1))

    def encode(self, values: Array) -> Floats:
        return self.features_of(values[:, _FORECAST])

    def features_of(self, lags: Floats) -> Floats:
        X = lags.copy()
        X[np.isnan(X[:, CENTRE]), :AHEAD] = self._typical
        X[X[:, UNIT] <= 0, UNIT] = self._least_unit
        needed = np.fmax.reduce(np.abs(X[:, FIRST_OFFSET:]) / self._limits, axis=1)
        X[:, UNIT] = np.fmax(X[:, UNIT], needed)
        X[:, FIRST_OFFSET:] /= X[:, [UNIT]]
        return X

    def naive(self, values: Array) -> Floats:
        """The naive forecasts, as (rows, `naive_titles`)."""
        lags = values[:, _FORECAST]
        found = lags[:, [CENTRE]] + lags[:, FIRST_OFFSET:][:, : self._n_naive]
        return np.where(np.isnan(found), self._typical[0], found)

    def places_among(self, features: list[Feature]) -> PastPlaces:
        """Its own are the last."""
        first = len(features) - len(self.features)
        labels = [place for place, feature in enumerate(features) if feature.name in self._labels]
        centre, unit, ahead, naive = (first + at for at in (CENTRE, UNIT, AHEAD, FIRST_OFFSET))
        return PastPlaces(centre, unit, ahead, naive, len(features) - 1, labels, self._horizon)

    def to_state(self) -> Params:
        return {"typical": self._typical, "least_unit": self._least_unit, "limits": self._limits}
