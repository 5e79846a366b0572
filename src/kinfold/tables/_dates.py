"""Dates as days since 1970, and times of day as hours."""

import re
from datetime import UTC, date, datetime

import numpy as np

_CLOCK = re.compile(r"(\d{1,3}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)
_DATE = re.compile(
    r"(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ]) ?(?P<b>\d{1,2}|[a-z]{3,9})(?:(?P=mark)|, ) ?"
    r"(?P<c>\d{1,4})(?:(?:T|,? )(?P<clock>.+))?",
    re.IGNORECASE,
)
_ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ].+)?)?")
_NAMES = "january february march april may june july august september october november december"
_MONTHS = {key: n for n, name in enumerate(_NAMES.split(), 1) for key in (name, name[:3])}
_MONTHS["sept"] = 9
_MONTH = re.compile(r"([a-z]{3,9})[- ](\d{4})", re.IGNORECASE)
_EPOCH = date(1970, 1, 1)


def read_clock(text: str) -> float:
    match = _CLOCK.fullmatch(text)
    if match is None or int(match[2]) > 59:
        return np.nan
    hour = int(match[1]) % 12 + 12 * (match[4].lower() == "pm") if match[4] else int(match[1])
    return hour + int(match[2]) / 60 + float(match[3] or 0) / 3600


def read_date(text: str, day_first: bool) -> float:
    """`day_first` matters only where the text leaves the order open."""
    try:
        if _ISO.fullmatch(text):
            moment = datetime.fromisoformat(text if len(text) > 7 else f"{text}-01")
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400
        match = _DATE.fullmatch(_MONTH.sub(r"1 \1 \2", text) if _MONTH.fullmatch(text) else text)
        if match is None:
            return np.nan
        a, b, c = (match[part].lower() for part in "abc")
        if a.isdigit() and len(a) == 4:
            year, month, day = a, b, c
        elif a.isalpha() or not (b.isalpha() or day_first):
            month, day, year = a, b, c
        else:
            day, month, year = a, b, c
        if len(year) not in (2, 4) or (match["mark"] == "." and len(day + month + year) < 6):
            return np.nan  # more likely a version number
        if len(year) == 2 and match["mark"] == "-" and (a + b).isdigit():
            return np.nan  # the year may as well come first
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
        days = (date(century + int(year), _MONTHS.get(month) or int(month), int(day)) - _EPOCH).days
    except ValueError:
        return np.nan
    return days + (read_clock(match["clock"]) / 24 if match["clock"] else 0)
