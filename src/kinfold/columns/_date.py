"""Dates, as days since 1970. A period is read as its first day."""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from math import isnan
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._types import Array, Bools, Floats, Ints, Params
from kinfold.columns._clock import CLOCK, read_clock
from kinfold.columns._kind import LATER, Encoder, Feature, Learned, Quantity, Targets, span
from kinfold.columns._numerals import is_number
from kinfold.columns._raw_column import MANY_VALUES, Convention, RawColumn, as_text, once
from kinfold.columns._zones import Zone, find_zone, in_zone, read_zone

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {key: n for n, name in enumerate(_NAMES.split(), 1) for key in (name, name[:3])}
_MONTHS["sept"] = 9
_EPOCH = datetime(1970, 1, 1)
_DAY_SECONDS = 86400
_SHORTEST_MONTH = 28
_PARTS = ("day", "month", "weekday", "hour")  # the columns of a date's values

_YEAR, _ANY_YEAR = r"(?P<year>\d{4})", r"(?P<year>\d{4}|\d\d)"
_MONTH, _NAME = r"(?P<month>\d\d?)", r"(?P<month>[a-z]{3,9})"
_DAY = r"(?P<day>\d\d?)(st|nd|rd|th)?"
_MARK, _AGAIN = r"(?P<mark>[-/. ]) ?", r"((?P=mark)|, ) ?"
_GAP = "[-/:_. ]?"
# The first spelling that fits is taken. `one` and `other` are the day and month, in either order.
_SPELLINGS = [
    re.compile(spelling, re.IGNORECASE | re.ASCII)
    for spelling in (
        rf"(?P<one>\d\d?){_MARK}(?P<other>\d\d?){_AGAIN}{_YEAR}",  # 31/03/2024
        # Not 24-03-31, whose year could be at either end, nor 1.2.10, which is a version.
        rf"(?P<one>\d\d?)(?P<mark>[/ ]) ?(?P<other>\d\d?){_AGAIN}(?P<year>\d\d)",  # 31/3/24
        r"(?P<one>\d\d)\. ?(?P<other>\d\d)\. ?(?P<year>\d\d)",  # 31.03.24
        rf"{_YEAR}{_MARK}(?P<month>\d\d?|[a-z]{{3,9}}){_AGAIN}{_DAY}",  # 2024/03/31
        rf"{_NAME}{_MARK}{_DAY}{_AGAIN}{_ANY_YEAR}",  # Mar 31, 2024
        rf"{_DAY}[-/. ]? ?{_NAME}[-/.,]? ?{_ANY_YEAR}",  # 31 March 2024, 31mar2024
        rf"{_YEAR}年{_MONTH}月({_DAY}日)?",
        rf"{_MONTH}[-/.](?P<year>(19|20)\d\d)",  # 03/2024
        rf"(?P<year>(1[89]|20)\d\d)(/|[- ]?m){_MONTH}",  # 2024/03, 2024M03
        rf"(?P<year>(1[89]|20)\d\d)-{_MONTH}",  # 2024-3
        rf"{_NAME}[-/.,]? ?{_YEAR}",  # March 2024
        rf"{_NAME}([-/]| ?')(?P<year>\d\d)",  # Mar-24
        rf"{_YEAR}[-/ ]?{_NAME}",  # 2024-Mar
        rf"{_YEAR}{_GAP}q(?P<quarter>[1-4])",  # 2024Q1
        rf"q(?P<quarter>[1-4]){_GAP}{_YEAR}",  # Q1 2024
        r"q(?P<quarter>[1-4])(-| ?')(?P<year>\d\d)",  # Q1-24
        rf"(?P<quarter>[1-4])q{_GAP}{_ANY_YEAR}",  # 1Q24
        rf"{_YEAR}[- ]?[hs](?P<half>[12])",  # 2024-H1
        rf"{_YEAR}[- ]?w(?P<week>\d\d)",  # 2024-W13
        rf"{_YEAR}-{_MONTH}-{_DAY}/\d{{4}}-\d\d-\d\d",  # a week, as pandas writes it
        rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)?(\.0)?",  # 20240331, 202403
    )
]

_BEFORE_CLOCK = re.compile(r"(?:[Tt:]|,? (?:at )?)(?=\d{1,3}:\d\d)")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", re.IGNORECASE)
_YEAR_LAST = re.compile(r"([a-z]{3}) +(\d\d?) (\d\d:.*) (\d{4})", re.IGNORECASE)  # Unix's `date`
_ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ].+)?)?|\d{8}T.+")
_BARE_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", re.ASCII)

_SEASON = re.compile(r"\d\d(\d\d)/(\d\d)")
_MONTH_AND_TWO_DIGITS = re.compile(r"[a-z]{3,9}[-/](0[1-9]|[12]\d|3[01])", re.IGNORECASE)
_COMPACT = re.compile(r"((19|20)\d{6}|99991231)(\.0)?", re.ASCII)
DOTTED_MONTH = re.compile(r"(0[1-9]|1[0-2])\.(19|20)\d\d")

# What databases and spreadsheets put for no date: these days, and any far in the past or future.
_STAND_INS = np.array(
    [
        "1753-01-01",
        "1899-12-30",
        "1899-12-31",
        "1900-01-01",
        "1901-01-01",
        "1970-01-01",
        "2099-12-31",
    ],
    "datetime64[D]",
).astype(int)
_EARLIEST, _LATEST = np.array(["1000", "2200"], "datetime64[D]").astype(int)
_STAND_IN_GAP = 20 * 365  # days from every ordinary date, within which one of those is real


class Dates(NamedTuple):
    """Some texts' moments in UTC under each order; NaN where they are not a date."""

    day_first: Floats
    month_first: Floats
    zone: Floats  # hours by which the time as written is ahead of UTC; NaN if it has no zone


@once
def _dates(cells: RawColumn) -> Dates:
    if cells.holds == "dates":
        moments = pd.DatetimeIndex(cells.distinct).as_unit("us")
        days = np.where(moments.isna(), np.nan, moments.asi8 / 1e6 / _DAY_SECONDS)
        zone = (moments.tz_localize(None).asi8 - moments.asi8) / 3.6e9
        return Dates(days, days, zone if moments.tz else np.full(len(days), np.nan))
    texts = cells.contents
    values = np.full((len(texts), 3), np.nan)
    bare = np.array([isinstance(t, str) and bool(_BARE_ISO.fullmatch(t)) for t in texts], bool)
    try:
        values[bare, :2] = texts[bare].astype("datetime64[s]").astype(int)[:, None] / _DAY_SECONDS
    except ValueError:  # such as the 31st of June, which the slow path below will find
        bare[:] = False
    values[~bare] = np.array([_read_moment(text) for text in texts[~bare]]).reshape(-1, 3)
    return Dates(day_first=values[:, 0], month_first=values[:, 1], zone=values[:, 2])


class _DateOrder(Convention):
    keyword, choices = "dates", ("day-first", "month-first")

    def readings(self, cells: RawColumn) -> Sequence[Floats]:
        return _dates(cells)[:2]


class Date(Quantity):
    """A row's values are its day in UTC, and its month, weekday and hour by the local clock.

    `features` has the name of each of those parts that is worth using. The local clock is that of
    `zone`, if the training rows were all in one, and otherwise the time as it is written.
    """

    kind = "date"
    convention: ClassVar[Convention] = _DateOrder()
    zone: Zone | None = None

    def __init__(self, name: str, low: float, high: float, features: dict[str, str]) -> None:
        super().__init__(name, low, high)
        self.features = features

    @classmethod
    def detect(cls, cells: RawColumn) -> bool:
        if cells.holds == "dates" or _are_dotted_months(cells.evidence) or _are_compact(cells):
            return True
        return (
            cells.some(lambda text: not is_number(text) and is_date(text))
            and cells.mostly(np.fmax(*_dates(cells)[:2]))
            and not _only_resemble_dates(cells.evidence)
        )

    @classmethod
    def read(cls, cells: RawColumn) -> Floats:
        days = _days_by_row(cells)
        doubtful = _may_stand_in(days)
        if not doubtful.any():
            return days
        if len(np.unique(days[days == days])) <= MANY_VALUES:  # 1970 may be one of a few censuses
            doubtful &= (days < _EARLIEST) | (days >= _LATEST)
        return _without_stand_ins(days, *span(np.where(doubtful, np.nan, days)))

    @classmethod
    def learn(cls, cells: RawColumn, rows: Ints | slice, *, asked: bool) -> Learned:
        days, written = cls.read(cells)[rows], _dates(cells).zone[cells.codes][rows]
        present, declared = ~np.isnan(days), getattr(cells.distinct, "tz", None)
        column = cls(cells.name, *span(days), {"day": cells.name})
        column.zone = find_zone(days[present], written[present], declared)
        values, local = column.parse(cells)[rows], days + np.nan_to_num(written) / 24
        parts = _varying(values, _PARTS[1:])
        dated = np.unique(np.floor(local[~np.isnan(local)]))
        if (np.diff(dated) >= _SHORTEST_MONTH).all():  # in monthly data, the weekday means nothing
            parts = [part for part in parts if part != "weekday"]
        for part in parts:
            column.features[part] = f"{cells.name} ({part})"
            while column.features[part] in cells.table.names:
                column.features[part] += "'"
        return Learned(column, values, f"adds its {', '.join(parts)}" if parts else "")

    def parse(self, cells: RawColumn) -> Array:
        days = _without_stand_ins(_days_by_row(cells), self.low, self.high)
        if (dropped := np.isnan(days) & ~np.isnan(_days_by_row(cells))).any():
            message = f"{cells.quote(int(dropped.argmax()))} stands for no date, and is missing."
            cells.caveats.append(Caveat("stand_in_dates", message))
        offsets = _dates(cells).zone[cells.codes]
        if self.zone is not None:
            days, offsets = in_zone(self.zone, days, offsets)
        return _with_parts(days, days + np.nan_to_num(offsets) / 24)

    def is_missing(self, values: Array) -> Bools:
        return np.isnan(values[:, 0])

    def times(self, values: Array) -> Floats:
        """With no zone of its own, they are by the clock as it was written."""
        days, _, weekday, hour = values.T
        if self.zone is not None:
            return days
        in_utc = _with_parts(days, days)
        hours = 24 * (weekday - in_utc[:, 2]) + hour - in_utc[:, 3]
        return days + ((hours + 84) % 168 - 84) / 24

    def is_strange(self, values: Array) -> Bools:
        return self._is_far(values[:, 0], above=LATER) & ("day" in self.features)

    @property
    def _advice(self) -> str:
        return "The model knows nothing of that time."

    def show(self, value: Any) -> str:
        moment = str(np.datetime64(round(np.ravel(value)[0] * _DAY_SECONDS), "s"))
        return moment.removesuffix("T00:00:00").replace("T", " ")

    def plain_encoder(self) -> Encoder:
        return _PartsEncoder(self, [] if self.is_time else ["day"])

    def fit_encoder(self, values: Array, targets: Targets) -> tuple[Encoder, Floats]:
        varying = ["day", *_varying(values, _PARTS[1:])]
        encoder = _PartsEncoder(self, [part for part in self.features if part in varying])
        return encoder, encoder.encode(values)

    def restore_encoder(self, state: Params) -> Encoder:
        return _PartsEncoder(self, state["parts"])

    def to_state(self) -> Params:
        return super().to_state() | {"features": self.features, "zone": self.zone}

    @classmethod
    def from_state(cls, state: Params) -> Self:
        features = {part: state["features"][part] for part in _PARTS if part in state["features"]}
        column = cls(state["name"], float(state["low"]), float(state["high"]), features)
        column.is_time, column.zone = state["is_time"], state["zone"]
        return column


class _PartsEncoder(Encoder):
    def __init__(self, column: Date, parts: list[str]) -> None:
        super().__init__(column)
        self._parts, self._places = parts, [_PARTS.index(part) for part in parts]
        [day] = self.features
        self.features = [
            day if part == "day" else Feature(column.features[part], day.name, "number", part=part)
            for part in parts
        ]

    def encode(self, values: Array) -> Floats:
        return values[:, self._places]

    def to_state(self) -> Params:
        return {"parts": self._parts}


def _varying(values: Floats, parts: Sequence[str]) -> list[str]:
    spans = {part: span(values[:, _PARTS.index(part)]) for part in parts}
    return [part for part, (low, high) in spans.items() if low < high]


@once
def _days_by_row(cells: RawColumn) -> Floats:
    return cells.by_row(Date.convention.read(cells), "date")


def _may_stand_in(days: Floats) -> Bools:
    return (days < _EARLIEST) | (days >= _LATEST) | np.isin(np.floor(days), _STAND_INS)


def _without_stand_ins(days: Floats, low: float, high: float) -> Floats:
    """`low` and `high` are the range of the ordinary dates."""
    near = (days >= low - _STAND_IN_GAP) & (days <= high + _STAND_IN_GAP)
    return days if near.all() else np.where(~near & _may_stand_in(days), np.nan, days)


def _with_parts(days: Floats, local: Floats) -> Floats:
    """Months run from 1, weekdays from Monday as 0, and hours from 0."""
    seconds = np.floor(np.nan_to_num(local) * _DAY_SECONDS + 1e-3).astype(np.int64)
    month = seconds.astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12 + 1
    weekday = (seconds // _DAY_SECONDS + _EPOCH.weekday()) % 7
    values = np.column_stack([days, month, weekday, seconds // 3600 % 24])
    values[np.isnan(local)] = np.nan
    return values


def is_date(text: str) -> bool:
    return not np.isnan(_read_moment(text)[:2]).all()


def _only_resemble_dates(texts: Sequence[str] | Array) -> bool:
    """Seasons such as 2009/10, or Mar-05 where the 05 is a day. One cell alone cannot show it."""
    seasons = (_SEASON.fullmatch(text) for text in texts)
    if all(match and (int(match[1]) + 1) % 100 == int(match[2]) for match in seasons):
        return True
    days = all(map(_MONTH_AND_TWO_DIGITS.fullmatch, texts))
    return days and max(text[-2:] for text in texts) >= "30"


def _are_dotted_months(texts: Sequence[str] | Array) -> bool:
    """03.2024 is also a number, but nobody writes that number with a leading zero."""
    return all(map(DOTTED_MONTH.fullmatch, texts)) and any(text[0] == "0" for text in texts)


def _are_compact(cells: RawColumn) -> bool:
    """Whether every cell is like 20240331. So many numbers would not all be days by chance."""
    texts = cells.evidence
    if cells.plain and not cells.plain.values[0] < 19e6:
        low, high = span(cells.plain.values)
        texts = cells.texts[~cells.blank] if 19e6 < low < 21e6 and high < 1e8 else texts
    return len(texts) > 0 and all(_COMPACT.fullmatch(text) and is_date(text) for text in texts)


def _read_moment(cell: object) -> tuple[float, float, float]:
    """The moment read day first, the moment read month first, and the zone."""
    if not isinstance(cell, str):
        return _typed_moment(cell) if isinstance(cell, date) else _read_moment(as_text(cell))
    text = cell
    if _ISO.fullmatch(text) and (iso := _read_iso(text)):
        return iso
    if text[:1].isalpha():
        text = _WEEKDAY.sub("", text)
        if match := _YEAR_LAST.fullmatch(text):
            text = match.expand(r"\2 \1 \4 \3")
    gap = _BEFORE_CLOCK.search(text)
    if gap is None:
        return *_read_day(text), np.nan
    day_first, month_first = _read_day(text[: gap.start()])
    hours, zone_name = _read_time(text[gap.end() :])
    if not zone_name:
        return day_first + hours / 24, month_first + hours / 24, np.nan
    zones = [read_zone(zone_name, days + hours / 24) for days in (day_first, month_first)]
    return (
        day_first + (hours - zones[0]) / 24,
        month_first + (hours - zones[1]) / 24,
        zones[1] if isnan(day_first) else zones[0],
    )


@lru_cache(maxsize=1 << 17)
def _read_time(text: str) -> tuple[float, str]:
    """The hours on the clock that `text` starts with, and what follows it."""
    clock = CLOCK.match(text)
    assert clock is not None
    return read_clock(clock[0]), text[clock.end() :].strip()


def _read_iso(text: str) -> tuple[float, float, float] | None:
    try:
        moment = datetime.fromisoformat(text if len(text) > len("2024-03") else f"{text}-01")
    except ValueError:
        return None
    return _typed_moment(moment)


def _typed_moment(day: date) -> tuple[float, float, float]:
    moment = day if isinstance(day, datetime) else datetime(day.year, day.month, day.day)
    days = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / _DAY_SECONDS
    ahead = moment.utcoffset()
    return days, days, np.nan if ahead is None else ahead / timedelta(hours=1)


@lru_cache(maxsize=1 << 14)
def _read_day(text: str) -> tuple[float, float]:
    """The day read day first, and read month first."""
    match = next(filter(None, (spelling.fullmatch(text) for spelling in _SPELLINGS)), None)
    if match is None:
        return np.nan, np.nan
    parts = {name: part.lower() for name, part in match.groupdict().items() if part}
    if "one" not in parts:
        return _days(parts), _days(parts)
    one, other = parts["one"], parts["other"]
    return _days(parts | {"day": one, "month": other}), _days(parts | {"day": other, "month": one})


def _days(parts: dict[str, str]) -> float:
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += 1900 if year >= 69 else 2000
    try:
        if "week" in parts:
            day = date.fromisocalendar(year, int(parts["week"]), 1)
        elif "quarter" in parts:
            day = date(year, 3 * int(parts["quarter"]) - 2, 1)
        elif "half" in parts:
            day = date(year, 6 * int(parts["half"]) - 5, 1)
        else:
            month = _MONTHS.get(parts["month"]) or int(parts["month"])
            day = date(year, month, int(parts.get("day", 1)))
    except ValueError:
        return np.nan
    return (day - _EPOCH.date()).days
