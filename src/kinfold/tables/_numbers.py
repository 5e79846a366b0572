"""Numbers as people write them."""

import re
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
_TYPOGRAPHY = str.maketrans({"−": "-", "\u2019": "'"})
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}([{other}' ])(\d{{2,3}}\1)*\d{{3}}(\{mark}\d*)?")
    for mark, other in (".,", ",.")
}


class Readings(NamedTuple):
    """Some texts' values under each decimal mark; NaN where they are not a number."""

    point: Floats
    comma: Floats

    def under(self, mark: str) -> Floats:
        return self.point if mark == "." else self.comma

    def shown_mark(self) -> str | None:
        """The decimal mark that more of the texts can only be read with."""
        lead = np.isnan(self.comma).sum() - np.isnan(self.point).sum()
        return "." if lead > 0 else "," if lead < 0 else None


def read_numbers(texts: Array) -> Readings:
    point, comma = np.full((2, len(texts)), np.nan)
    for i, text in enumerate(texts):
        if not _PLAIN.fullmatch(text):
            point[i], comma[i] = _read(text, "."), _read(text, ",")
        elif "." not in text:
            point[i] = comma[i] = float(text)
        else:
            point[i] = float(text)
            if text[-4:-3] == ".":
                comma[i] = _read(text, ",")
    return Readings(*(np.where(np.isinf(values), np.nan, values) for values in (point, comma)))


def _read(text: str, mark: str) -> float:
    plain = normalize("NFKC", text).translate(_TYPOGRAPHY)
    dressed = _DRESSED.fullmatch(plain) if len(text) < 64 else None
    if dressed is None:
        return np.nan
    body = dressed["body"]
    if grouped := _GROUPED[mark].fullmatch(body):
        body = body.replace(grouped[1], "")
    if mark == ",":
        body = body.translate({ord(","): ".", ord("."): ","})
    if not _PLAIN.fullmatch(body):
        return np.nan
    negative = dressed["open"] or dressed["minus"] or dressed["sign"] == "-"
    return float(body) * (-1 if negative else 1) / (100 if dressed["percent"] else 1)
