"""The regular step that some times lie on. Steps are numbered, and the last time's is 0."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from kinfold._types import Array, Bools, Floats, Ints, Params
from kinfold.columns._zones import Zone, by_the_clock, in_zone

_MINUTE, _HOUR, _DAY, _WEEK = 60, 3600, 86400, 604800
_NOUNS = {
    "second": {_WEEK: "week", _DAY: "day", _HOUR: "hour", _MINUTE: "minute"},
    "month": {12: "year", 3: "quarter", 1: "month"},
    "year": {1: "year"},
}
_USUAL_HORIZONS = {"minute": 1440, "hour": 168, "day": 28, "week": 8, "month": 12, "quarter": 4}
_SHORTEST_MONTH = 25  # days between two months' first working days
_JITTER, _STRAYS = 0.25, 0.02  # of a step; of the times, that may lie further from theirs
_LEAST_FILL = 0.25  # of the steps
_SEASONS_SEEN, _WEEKS_SEEN = 1.5, 3  # to use a season; to tell that a day or hour is always closed


@dataclass(frozen=True)
class Calendar:
    """Times are days since 1970, unless the `unit` is a year or a plain number."""

    unit: Literal["second", "month", "year", "number"]
    size: float  # units in a step
    last: float
    zone: Zone | None = None  # whose clock the steps follow
    slots: list[int] = field(default_factory=list)  # in a week from `last`, if some are closed
    seasons: dict[str, int] = field(default_factory=dict)  # in steps, the shortest first
    month_ends: bool = False

    @classmethod
    def of_dates(cls, days: Floats, zone: Zone | None) -> Self | None:
        """People keep to their own clock, and some instruments to UTC."""
        times = np.unique(days)
        for clock in dict.fromkeys([zone, None]):
            local = by_the_clock(clock, times)
            for unit, size in _likely_steps(local):
                calendar = cls(unit, size, float(times[-1]), clock)._with_slots(times)
                if calendar._fits(times):
                    ends = unit == "month" and bool(np.mean(_days_of_month(local) == 31) > 0.5)
                    return replace(calendar._with_seasons(times), month_ends=ends)
        return None

    @classmethod
    def of_numbers(cls, numbers: Floats) -> Self | None:
        times = np.unique(numbers)
        are_years = times[0] >= 1700 and times[-1] <= 2200 and not (times % 1).any()
        size = _commonest(np.diff(times).astype(np.float32)) if len(times) > 1 else 1
        calendar = cls("year" if are_years else "number", size, float(times[-1]))
        # Numbers such as 202401 have no step, though they seem to for a while.
        return calendar if calendar._fits(times, least_fill=0.75) else None

    def locate(self, times: Floats) -> tuple[Ints, Bools]:
        """Each time's nearest step, and whether it lies between steps."""
        exact = (self._position(times) - self._position(np.array([self.last]))) / self.size
        steps = np.round(exact.clip(-1e15, 1e15)).astype(int)
        stray = np.abs(exact - steps) > _JITTER
        if not self.slots:
            return steps, stray
        weeks, slots = np.divmod(steps, self._per_week)
        ranks = np.searchsorted(self.slots, slots)
        return weeks * len(self.slots) + ranks, stray | ~np.isin(slots, self.slots)

    def times_of(self, steps: Ints) -> Floats:
        """Of consecutive steps. Up to an hour, they are evenly spaced even if the clocks change."""
        times = self.clock_times_of(steps)
        if self.zone is not None:
            times = in_zone(self.zone, times, np.full(len(times), np.nan))[0]
        if self.steps_in_an_hour and not self.slots:
            return times[0] + (steps - steps[0]) * self.size / _DAY
        return times

    def clock_times_of(self, steps: Ints) -> Floats:
        """As the zone's clock shows them."""
        if self.unit in ("year", "number"):
            return self.last + steps * self.size
        [last] = by_the_clock(self.zone, np.array([self.last]))
        if self.unit == "month":
            months = _months(last) + steps * int(self.size)
            day = 30 + last % 1 if self.month_ends else last - _first_days(_months(last))
            length = _first_days(months + 1) - _first_days(months)
            return _first_days(months) + np.minimum(day, length - 1 + last % 1)
        if self.slots:
            weeks, ranks = np.divmod(steps, len(self.slots))
            steps = weeks * self._per_week + np.take(self.slots, ranks)
        return last + steps * self.size / _DAY

    def days_of_year(self, steps: Ints) -> Floats:
        """For daily rows with years to learn holidays from, and else NaN. A month counts as 31."""
        if not {"week", "year"} <= self.seasons.keys():
            return np.full(len(steps), np.nan)
        days = _whole_days(self.clock_times_of(steps))
        return 31 * (_months(days) % 12) + days - _first_days(_months(days))

    @property
    def is_within_a_day(self) -> bool:
        return self.unit == "second" and self.size < _DAY

    @property
    def steps_in_an_hour(self) -> int:
        """Those that a change of the clocks can add or take away."""
        return int(_HOUR // self.size) if self.is_within_a_day else 0

    @property
    def cycle(self) -> int | None:
        """The season that a level is measured over. For daily rows, a year is too long."""
        lengths = list(self.seasons.values())
        return self.seasons.get("week") or (lengths[0] if lengths else None)

    def usual_horizon(self) -> int:
        count, noun = self._step
        open_part = len(self.slots) / self._per_week if self.slots else 1
        return max(1, round(_USUAL_HORIZONS.get(noun, 3) * open_part / count))

    def count(self, n_steps: int) -> str:
        """Such as "12 months"."""
        count, noun = self._step
        plural = "" if n_steps == 1 else "s"
        if count != 1:
            return f"{n_steps:,} step{plural} of {count:g} {noun}s"
        return f"{n_steps:,} {'open ' * bool(self.slots)}{noun}{plural}"

    def to_state(self) -> Params:
        return {
            "unit": self.unit,
            "size": self.size,
            "last": self.last,
            "zone": self.zone,
            "slots": self.slots,
            "seasons": self.seasons,
            "month_ends": self.month_ends,
        }

    @classmethod
    def from_state(cls, state: Params) -> Self:
        keys = ("unit", "size", "last", "zone", "slots", "seasons", "month_ends")
        return cls(*(state[key] for key in keys))

    @property
    def _step(self) -> tuple[float, str]:
        nouns = _NOUNS.get(self.unit, {}).items()
        return next(((self.size / n, noun) for n, noun in nouns if not self.size % n), (1, "step"))

    @property
    def _per_week(self) -> int:
        return int(_WEEK // self.size)

    def _position(self, times: Floats) -> Array:
        if self.unit in ("year", "number"):
            return times
        local = by_the_clock(self.zone, times)
        if self.unit == "month":
            return _months(local)
        return _DAY * (local if self.is_within_a_day else _whole_days(local))

    def _fits(self, times: Floats, least_fill: float = _LEAST_FILL) -> bool:
        steps, stray = self.locate(times)
        return bool(stray.mean() <= _STRAYS and len(times) >= least_fill * (np.ptp(steps) + 1))

    def _with_slots(self, times: Floats) -> Self:
        """A weekday or a time of day that never has a row is no step."""
        if self.unit != "second" or _DAY % self.size or np.ptp(times) < 7 * _WEEKS_SEEN:
            return self
        per_day, steps = int(_DAY // self.size), self.locate(times)[0]
        since_midnight = int(self._position(times[-1:])[0] % _DAY // self.size)
        days, hours = np.divmod(steps + since_midnight, per_day)
        slots = np.add.outer(np.unique(days % 7) * per_day, np.unique(hours)).ravel()
        if len(slots) == self._per_week:
            return self
        return replace(self, slots=np.sort((slots - since_midnight) % self._per_week).tolist())

    def _with_seasons(self, times: Floats) -> Self:
        lengths: dict[str, float] = {}
        if self.unit == "month":
            lengths = {"year": 12 / self.size}
        elif self.size % _WEEK == 0:
            lengths = {"year": 52 * _WEEK / self.size}
        elif _DAY % self.size == 0:
            week = len(self.slots) or self._per_week
            day = len(np.unique(np.mod(self.slots or range(week), _DAY // self.size)))
            lengths = {"day": day, "week": week} | ({"year": 52 * week} if day == 1 else {})
        most = (1 - self.locate(times[:1])[0][0]) / _SEASONS_SEEN
        named = {int(n): name for name, n in lengths.items() if 1 < n <= most and not n % 1}
        return replace(self, seasons={name: length for length, name in named.items()})


def _likely_steps(local: Floats) -> Iterator[tuple[Literal["second", "month"], float]]:
    gaps, months = np.diff(np.unique(local)), np.diff(_months(local))
    if not len(gaps):
        return
    if gaps.min() < _SHORTEST_MONTH or not months.all():
        if np.diff(_whole_days(local)).all():
            seconds = np.diff(_whole_days(local)).astype(int) * _DAY
        else:
            seconds = np.round(gaps * _DAY / _MINUTE).astype(int) * _MINUTE
        sizes = dict.fromkeys([_commonest(seconds), float(np.gcd.reduce(seconds))])
        yield from (("second", size) for size in sizes if size)
        # Some series may be dated by a month's first day, and others by its last.
        if np.sort(np.bincount(_days_of_month(local)))[-2:].sum() < 0.9 * len(local):
            return
    if months.any():
        yield "month", float(np.gcd.reduce(months))


def _days_of_month(days: Floats) -> Ints:
    """From 1. A month's last is always 31."""
    places = _whole_days(days).astype(int) - _first_days(_months(days))
    return np.where(_months(days + 1) > _months(days), 31, places + 1)


def _commonest(values: Array) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(str(distinct[counts.argmax()]))  # with no more digits than its type has


def _whole_days(days: Floats) -> Floats:
    return np.floor(days + 1e-8)


def _months(days: Floats) -> Ints:
    return _whole_days(days).astype(int).astype("datetime64[D]").astype("datetime64[M]").astype(int)


def _first_days(months: Ints) -> Ints:
    return months.astype("datetime64[M]").astype("datetime64[D]").astype(int)
