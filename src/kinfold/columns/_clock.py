"""Times of day and durations, in hours."""

import re
from math import isnan
from typing import Any

import numpy as np

from kinfold._types import Floats
from kinfold.columns._kind import Quantity
from kinfold.columns._raw_column import RawColumn, once

CLOCK = re.compile(r"(\d{1,3}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)


class Clock(Quantity):
    kind = "clock"

    @classmethod
    def detect(cls, cells: RawColumn) -> bool:
        return cells.some(is_clock) and cells.mostly(_hours(cells))

    @classmethod
    def read(cls, cells: RawColumn) -> Floats:
        return cells.by_row(_hours(cells), "time")

    def show(self, value: Any) -> str:
        hours, seconds = divmod(round(value * 3600), 3600)
        return f"{hours}:{seconds // 60:02}:{seconds % 60:02}".removesuffix(":00")


@once
def _hours(cells: RawColumn) -> Floats:
    return cells.each(read_clock)


def is_clock(text: str) -> bool:
    return not isnan(read_clock(text))


def read_clock(text: str) -> float:
    match = CLOCK.fullmatch(text)
    if match is None or int(match[2]) > 59:
        return np.nan
    hour = int(match[1])
    if match[4]:
        hour = hour % 12 + (12 if match[4].lower() == "pm" else 0)
    return hour + int(match[2]) / 60 + float(match[3] or 0) / 3600
