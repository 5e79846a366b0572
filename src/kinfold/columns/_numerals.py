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
_DRESSED = re.compile(
    rf"(?P<open>\()?(?P<sign>[+-])? ?{_CURRENCY}? ?(?P<body>[+-]?[\d.,' ]*\d[.,]?([eE][+-]?\d+)?)"
    rf" ?(?P<minus>-)?(?P<percent>%)? ?{_CURRENCY}?(?(open)\))",
    re.ASCII,
)
_LONGEST_DRESSED = 63
# Letters, and the raised digits that Unicode's normal form would run into the number.
_IN_NO_NUMBER = re.compile("[a-df-zA-DF-Z¹²³⁰⁴-⁹]")
_TYPOGRAPHY = str.maketrans({"−": "-", "\u2019": "'"})
_SWAPPED_MARKS = str.maketrans(",.", ".,")
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{other}' ])(\d{{2,3}}\1)*\d{{3}}(\{mark}\d*)?")
    for mark, other in (".,", ",.")
}
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)


class PlainNumbers(NamedTuple):
    """A column's value in each row, where every cell is an undressed number or is missing."""

    values: Floats
    mark: str | None  # the decimal mark that they were read with; None if they hold neither
    ambiguous: bool = False  # each is like 1.234, where the mark may also part thousands


class Readings(NamedTuple):
    """Some texts' values under each decimal mark; NaN where they are not a number."""

    point: Floats
    comma: Floats

    def shown_mark(self) -> str | None:
        """The decimal mark that more of the texts can only be read with."""
        lead = np.isnan(self.comma).sum() - np.isnan(self.point).sum()
        if lead == 0:
            return None
        return "." if lead > 0 else ","


def read_numbers(texts: Array | Sequence[str]) -> Readings:
    values = np.array([_read_both_ways(text) for text in texts], float).reshape(-1, 2)
    values[np.isinf(values)] = np.nan
    return Readings(point=values[:, 0], comma=values[:, 1])


def is_number(text: str) -> bool:
    point, comma = _read_both_ways(text)
    return not (isnan(point) and isnan(comma))


def shows_mark(undressed: str, mark: str) -> bool:
    """Whether a number holds `mark` where no separator of thousands could stand."""
    text = undressed.strip()
    return mark in text and text[-1].isdigit() and not _EITHER_MARK.fullmatch(text)


def _read_both_ways(text: str) -> tuple[float, float]:
    if _PLAIN.fullmatch(text):
        value = float(text)
        if "." not in text:
            return value, value
        return value, float(text.replace(".", "")) if _EITHER_MARK.fullmatch(text) else np.nan
    if len(text) > _LONGEST_DRESSED or _IN_NO_NUMBER.search(text):
        return np.nan, np.nan
    dressed = _DRESSED.fullmatch(normalize("NFKC", text).translate(_TYPOGRAPHY))
    if dressed is None:
        return np.nan, np.nan
    return _undress(dressed, "."), _undress(dressed, ",")


def _undress(dressed: re.Match[str], mark: str) -> float:
    body = dressed["body"]
    if grouped := _GROUPED[mark].fullmatch(body):
        body = body.replace(grouped[1], "")
    if mark == ",":
        body = body.translate(_SWAPPED_MARKS)
    if not _PLAIN.fullmatch(body):
        return np.nan
    value = float(body) / 100 if dressed["percent"] else float(body)
    negative = dressed["open"] or dressed["minus"] or dressed["sign"] == "-"
    return -value if negative else value
