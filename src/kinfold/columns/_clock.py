"""Times of day and durations, in hours."""

import re
from datetime import time, timedelta
from math import isnan
from typing import Any

import numpy as np
import pandas as pd

from kinfold._types import Floats
from kinfold.columns._kind import Quantity
from kinfold.columns._raw_column import RawColumn, once

CLOCK = re.compile(r"(\d{1,3}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)
# As pandas and Python print a duration, and as ISO 8601 and OpenDocument write it.
_DURATION = re.compile(
    r"-?\d+ days?(,? \+?\d\d?:\d\d:\d\d(\.\d+)?)?|-?P(\d+D)?T(?=\d)(\d+H)?(\d+M)?([\d.]+S)?"
)


class Clock(Quantity):
    kind = "clock"

    @classmethod
    def detect(cls, cells: RawColumn) -> bool:
        if not cells.some(is_clock):
            return cells.holds == "durations"
        if any(":" in text for text in cells.evidence):
            return cells.mostly(_hours(cells))
        return all(map(is_clock, cells.evidence))  # `3 days` may stand beside `2 weeks`

    @classmethod
    def read(cls, cells: RawColumn) -> Floats:
        return cells.by_row(_hours(cells), "time")

    def show(self, value: Any) -> str:
        hours, seconds = divmod(round(abs(value) * 3600), 3600)
        sign = "-" if value < 0 else ""
        return f"{sign}{hours}:{seconds // 60:02}:{seconds % 60:02}".removesuffix(":00")


@once
def _hours(cells: RawColumn) -> Floats:
    if cells.holds == "durations":
        return _in_hours(pd.TimedeltaIndex(cells.distinct).total_seconds().to_numpy())
    return cells.each(read_clock)


def _in_hours(seconds: Any) -> Any:
    """Added up as `read_clock` does it, so that a typed cell equals its text to the last bit."""
    return seconds // 3600 + seconds % 3600 // 60 / 60 + seconds % 60 / 3600


def is_clock(text: str) -> bool:
    return not isnan(read_clock(text))


def read_clock(cell: object) -> float:
    if isinstance(cell, str) and _DURATION.fullmatch(cell):
        try:
            cell = pd.Timedelta(cell)
        except (ValueError, OverflowError):
            return np.nan
    if isinstance(cell, timedelta):
        return _in_hours(cell.total_seconds())
    if isinstance(cell, time):
        return cell.hour + cell.minute / 60 + (cell.second + cell.microsecond / 1e6) / 3600
    match = CLOCK.fullmatch(cell) if isinstance(cell, str) else None
    if match is None or int(match[2]) > 59:
        return np.nan
    hour = int(match[1])
    if match[4]:
        hour = hour % 12 + (12 if match[4].lower() == "pm" else 0)
    return hour + int(match[2]) / 60 + float(match[3] or 0) / 3600
