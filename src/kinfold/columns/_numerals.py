"""Numbers as people write them."""

import re
from collections.abc import Sequence
from math import isnan
from typing import NamedTuple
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


class PlainNumbers(NamedTuple):
    """A column's value in each row, where every cell is a plain number or is missing."""

    values: Floats
    mark: str | None  # the decimal mark that they were read with; None if they hold neither
    ambiguous: bool = False  # every cell is like 1.234, so the mark may separate thousands


class Readings(NamedTuple):
    """Some texts' values under each decimal mark; NaN where they are not a number."""

    point: Floats
    comma: Floats


def read_numbers(texts: Array | Sequence[str]) -> Readings:
    values = np.array([_read_both_ways(text) for text in texts], float).reshape(-1, 2)
    values[np.isinf(values)] = np.nan
    return Readings(point=values[:, 0], comma=values[:, 1])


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
