"""Numbers as people write them."""

import re
from collections.abc import Sequence
from datetime import timedelta
from decimal import Decimal
from math import isnan
from typing import Any, NamedTuple
from unicodedata import normalize

import numpy as np

from kinfold._types import Array, Floats

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_CURRENCY = r"[$€£¥₹]"
_FORMATTED = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-])? ?{_CURRENCY}? ?(?P<body>[+-]?[\d.,' ]*\d[.,]?([eE][+-]?\d+)?)"
    rf" ?(?P<minus>-)?(?P<percent>%)? ?{_CURRENCY}?(?(open)\))",
    re.ASCII,
)
_LONGEST_FORMATTED = 63
# Letters, and superscripts, which Unicode's normal form would turn into ordinary digits.
_IN_NO_NUMBER = re.compile("[a-df-zA-DF-Z¹²³⁰⁴-⁹]")
_TYPOGRAPHY = str.maketrans({"−": "-", "\u2019": "'"})
_SWAPPED_MARKS = str.maketrans(",.", ".,")
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{other}' ])(\d{{2,3}}\1)*\d{{3}}(\{mark}\d*)?")
    for mark, other in (".,", ",.")
}
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)


WITH_UNIT = re.compile(
    r"([-+−]?[\d.,]*\d) ?((?:sq\.? |[°º] ?)?[^\W\d_]{1,12}(?:/[^\W\d_]{1,6})?"
    r"(?:(?<=[mt])[23²³])?\.?|[\"°℃℉])"
)
_LIMIT = r"(?P<{}>[-−]?[$€£¥₹]?\d[\d.,]*%?)"
_LOW, _HIGH = _LIMIT.format("low"), _LIMIT.format("high")
_UNIT = r"( ?(?P<unit>[a-z]{2,}?)s?)??"  # as in 18-24 years
_BANDS = [
    re.compile(spelling, re.IGNORECASE)
    for spelling in (
        rf"{_LOW} ?(-|\u2013|~|to) ?{_HIGH}{_UNIT}",
        rf"(<=?|≤|lt|less( than)?|fewer than|below|under|up to|at most) ?{_HIGH}{_UNIT}",
        rf"{_HIGH}{_UNIT} (or|and) (less|fewer|below|under|younger)",
        rf"(>=?|≥|gt|(more|greater) than|above|over|at least) ?{_LOW}{_UNIT}",
        rf"{_LOW}{_UNIT} (or|and) (more|above|over|older|up)",
        rf"{_LOW} ?(\+|plus){_UNIT}",
    )
]


class Band(NamedTuple):
    """Such as 18-24, <5 or 50plus, with its limits as they are written."""

    low: str = ""
    high: str = ""
    unit: str = ""

    @classmethod
    def of(cls, text: str) -> "Band | None":
        match = next(filter(None, (spelling.fullmatch(text) for spelling in _BANDS)), None)
        return None if match is None else cls(**match.groupdict(""))

    def limits(self) -> Floats:
        """The low and the high one, under each decimal mark. An open end is infinite."""
        low, high = np.transpose(read_numbers([self.low, self.high]))
        low, high = np.where(self.low != "", low, -np.inf), np.where(self.high != "", high, np.inf)
        return np.where(low < high, [low, high], np.nan).T


class PlainNumbers(NamedTuple):
    """A column's value in each row, where every cell is a plain number or is missing."""

    values: Floats
    mark: str | None  # the decimal mark that they were read with; None if they hold neither
    ambiguous: bool = False  # every cell is like 1.234, so the mark may separate thousands


class Readings(NamedTuple):
    """Some texts' values under each decimal mark; NaN where they are not a number."""

    point: Floats
    comma: Floats


def read_numbers(cells: Array | Sequence[str]) -> Readings:
    pairs = [_read_both_ways(c) if isinstance(c, str) else (_typed_number(c),) * 2 for c in cells]
    values = np.array(pairs, float).reshape(-1, 2)
    values[np.isinf(values)] = np.nan
    return Readings(point=values[:, 0], comma=values[:, 1])


def _typed_number(cell: Any) -> float:
    """True is 1, and a duration is its seconds."""
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    return float(Decimal(cell)) if isinstance(cell, int | float | Decimal) else np.nan


def is_number(text: str) -> bool:
    point, comma = _read_both_ways(text)
    return not (isnan(point) and isnan(comma))


def shows_mark(plain: str, mark: str) -> bool:
    """Whether `mark` stands in a number where it cannot be a separator of thousands."""
    text = plain.strip()
    return mark in text and text[-1].isdigit() and not _EITHER_MARK.fullmatch(text)


def _read_both_ways(text: str) -> tuple[float, float]:
    if _PLAIN.fullmatch(text):
        value = float(text)
        if "." not in text:
            return value, value
        return value, float(text.replace(".", "")) if _EITHER_MARK.fullmatch(text) else np.nan
    if len(text) > _LONGEST_FORMATTED or _IN_NO_NUMBER.search(text):
        return np.nan, np.nan
    formatted = _FORMATTED.fullmatch(normalize("NFKC", text).translate(_TYPOGRAPHY))
    if formatted is None:
        return np.nan, np.nan
    return _unformat(formatted, "."), _unformat(formatted, ",")


def _unformat(formatted: re.Match[str], mark: str) -> float:
    body = formatted["body"]
    if grouped := _GROUPED[mark].fullmatch(body):
        body = body.replace(grouped[1], "")
    if mark == ",":
        body = body.translate(_SWAPPED_MARKS)
    if not _PLAIN.fullmatch(body):
        return np.nan
    value = float(body) / 100 if formatted["percent"] else float(body)
    negative = formatted["open"] or formatted["minus"] or formatted["sign"] == "-"
    return -value if negative else value
