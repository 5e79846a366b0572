"""Categories: which texts are missing, which are one, and when a column only names the rows."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import spell
from kinfold._types import Array, Bools, Floats, Ints, Params
from kinfold.columns._kind import MISSING, UNSEEN, Column, Learned, distinct_texts
from kinfold.columns._number import PERSONAL_NAME
from kinfold.columns._numerals import WITH_UNIT, is_number, read_numbers
from kinfold.columns._raw_column import (
    MANY_VALUES,
    NEVER_A_CATEGORY,
    NEVER_A_LABEL,
    RawColumn,
    once,
)

# A marker of missing values that is also a real code, and the look of the codes beside it.
_CODES_LIKE = {"NA": re.compile(r"[A-Z]{2,5}"), "Na": re.compile(r"[A-Z][a-z]?")}
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc", "'")
    | dict.fromkeys("\u2010\u2011\u2013\u2014", "-")
    | dict.fromkeys("\u00ad\u200b\ufeff", "")
)
# E-mail addresses and telephone numbers.
_ADDRESS = re.compile(
    r"([^@<]*<)?[^\s@<]+@[\w-]+(\.[\w-]+)+>?|\+\d([ ().-]*\d){7,}|\(\d{3}\) ?\d{3}-\d{4}"
)
_DIGITS = re.compile(rf"(\D{{0,3}}\d){{7,}}|{_ADDRESS.pattern}")
_SPELLINGS_LISTED = 3
_EXACT = 2**53  # from here, two keys may be one float
_FEW_UNITS, _MANY_MEASURES = 5, 100
_PROBED = 200
_SAMPLED = 10_000  # of a column's texts, to word the reason why it is left out


class Levels(NamedTuple):
    names: list[str]
    codes: Ints  # each row's place in `names`, or MISSING

    @classmethod
    def of(cls, cells: RawColumn, absent: Bools, texts: Array | None = None) -> Self:
        """In order of appearance. `texts` stand in for the cells' own."""
        texts, codes = cells.texts if texts is None else texts, np.full(len(absent), MISSING)
        names = texts[~absent]
        # pandas takes longer to start than one row takes to predict.
        codes[~absent], names = pd.factorize(names) if len(names) > 1 else (0, names)
        return cls(names.tolist(), codes[cells.codes])

    def used_by(self, rows: Ints | slice) -> list[str]:
        return [self.names[code] for code in np.unique(self.codes[rows]).tolist() if code >= 0]

    def recoded(self, new_codes: list[int]) -> Ints:
        """Each row's code, given a new one for each name."""
        return np.array([*new_codes, MISSING])[self.codes]

    def in_order(self, names: list[str]) -> "Levels":
        """Rows whose name is not listed become missing."""
        places = {name: place for place, name in enumerate(names)}
        return Levels(names, self.recoded([places.get(name, MISSING) for name in self.names]))


class Category(Column):
    """Its values are places in `levels`, or MISSING, or UNSEEN."""

    kind = "category"

    def __init__(self, name: str, levels: list[str], *, any_spelling: bool = True) -> None:
        super().__init__(name)
        self.levels, self._any_spelling = levels, any_spelling

    @classmethod
    def detect(cls, cells: RawColumn) -> bool:
        return True

    @classmethod
    def why_left_out(cls, cells: RawColumn, rows: Ints | slice) -> str | None:
        codes = levels_of(cells).codes
        if (codes == codes[0]).all():
            return "constant"
        names = levels_of(cells).used_by(rows)
        if name_people(cells.name, names[:_PROBED]):
            return "an identifier"
        return cls._why_no_category(names, codes)

    @classmethod
    def _why_no_category(cls, names: list[str], codes: Ints) -> str | None:
        count, present = len(names), np.count_nonzero(codes != MISSING)
        mostly_distinct = (count > MANY_VALUES and count > present / 2) or count == len(codes)
        if not mostly_distinct and count <= _MANY_MEASURES:
            return None
        units = {match and match[2] for match in map(WITH_UNIT.fullmatch, names[:_SAMPLED])}
        if None not in units and len(units) <= _FEW_UNITS:
            return f"its units cannot be converted: {', '.join(sorted(map(str, units)))}"
        return "an identifier" if mostly_distinct else None

    @classmethod
    def count_missing(cls, cells: RawColumn, rows: Ints | slice) -> int:
        return int(np.count_nonzero(levels_of(cells).codes[rows] == MISSING))

    @classmethod
    def learn(cls, cells: RawColumn, rows: Ints | slice, *, asked: bool) -> Learned:
        names, codes = cls._arrange(cells, rows)
        real = " and ".join(map(repr, sorted(_real_markers(cells).intersection(names))))
        remark = f"{real} taken as a value" if real else ""
        return Learned(cls(cells.name, names), codes[rows].astype(float), remark)

    @classmethod
    def _arrange(cls, cells: RawColumn, rows: Ints | slice) -> Levels:
        levels = merge_spellings(cells, levels_of(cells))
        return levels.in_order(by_value(levels.used_by(rows)))

    def parse(self, cells: RawColumn) -> Array:
        # A text that looks missing, such as NA, is a category if it was one in training.
        levels = _read_levels(cells, real=self._places)
        return levels.recoded([self._code(name) for name in levels.names]).astype(float)

    def _code(self, name: str) -> int:
        if name in self._places:
            return self._places[name]
        if self._any_spelling and spelling_key(name) in self._places_by_key:
            return self._places_by_key[spelling_key(name)]
        # A frame holds the number 1 where a file has 1.0 or 01.
        if not is_number(name) or abs(number := read_numbers([name]).point[0]) >= _EXACT:
            return UNSEEN
        equal = np.flatnonzero(self._numbers == number)
        return int(equal[0]) if len(equal) == 1 else UNSEEN

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.levels)}

    @cached_property
    def _places_by_key(self) -> dict[str, int]:
        """A key that two levels share, because they were kept apart, matches neither."""
        places: dict[str, int] = {}
        for name, place in self._places.items():
            key = spelling_key(name)
            places[key] = UNSEEN if key in places else place
        return places

    @cached_property
    def _numbers(self) -> Floats:
        return read_numbers(self.levels).point

    def is_missing(self, values: Array) -> Bools:
        return values == MISSING

    def is_strange(self, values: Array) -> Bools:
        return values == UNSEEN

    def strange_caveat(self, how_many: str, example: str) -> Caveat:
        return Caveat(
            "unseen_category",
            f"In {how_many}, {self.name!r} has a category that training never saw, such as "
            f"{example}. It matches no training row; check its spelling.",
        )

    def show(self, value: Any) -> str:
        return "(unseen)" if value == UNSEEN else self.levels[int(value)]

    def to_state(self) -> Params:
        return super().to_state() | {"levels": self.levels, "any_spelling": self._any_spelling}

    @classmethod
    def from_state(cls, state: Params) -> Self:
        levels = distinct_texts(state["levels"], "categories")
        return cls(state["name"], levels, any_spelling=state["any_spelling"])


def name_people(column: str, names: list[str]) -> bool:
    """Even if they repeat, since a model file holds the names of its categories."""
    pattern = _DIGITS if PERSONAL_NAME.search(column) else _ADDRESS
    found = sum(pattern.fullmatch(name) is not None for name in names if len(name) < 300)
    return 2 * found > len(names)


@once
def levels_of(cells: RawColumn) -> Levels:
    return _read_levels(cells, _real_markers(cells).union(cells.table.keep_values))


def _read_levels(cells: RawColumn, real: Collection[str]) -> Levels:
    """The texts in `real` are categories even if they look missing."""
    absent = cells.absent(NEVER_A_CATEGORY)
    marked = np.flatnonzero(absent & ~cells.absent(frozenset()))
    absent[marked] = [text not in real for text in cells.texts[marked]]
    return Levels.of(cells, absent)


@once
def _real_markers(cells: RawColumn) -> set[str]:
    """The texts that look missing but are categories here, such as NA for North America.

    That takes two of three signs: the other cells are codes like it, the column has blanks as
    well, and the file's numbers do not use NA. A frame's categorical column settles it alone.
    """
    markers = set(cells.texts[cells.absent(NEVER_A_CATEGORY)])
    if cells.declared is not None:
        return {text for text in markers if text.lower() not in NEVER_A_LABEL}
    real = set()
    for marker in markers & _CODES_LIKE.keys():
        others = (text for text in cells.texts if text not in markers)
        alike = all(map(_CODES_LIKE[marker].fullmatch, others)) and len(markers) < len(cells.texts)
        if sum([alike, "" in markers, not cells.table.writes_na()]) >= 2:
            real.add(marker)
    return real


def by_value(names: list[str]) -> list[str]:
    """Numbers in their order, and then words in theirs."""
    values = np.nan_to_num(read_numbers(names).point, nan=np.inf)
    return [name for _, name in sorted(zip(values.tolist(), names, strict=True))]


def spelling_key(name: str) -> str:
    """A name without letter case, width, the choice of space or dash, and a closing full stop."""
    words = unicodedata.normalize("NFKC", name).translate(_LOOKALIKES).casefold().split()
    return " ".join(words).removesuffix(".")


def merge_spellings(cells: RawColumn, levels: Levels) -> Levels:
    """Names that differ only in spelling become the commonest of them, with a caveat."""
    counts = np.bincount(levels.codes[levels.codes != MISSING], minlength=len(levels.names))
    by_key = defaultdict(list)
    for name, count in zip(levels.names, counts.tolist(), strict=True):
        if name not in cells.table.keep_values:
            by_key[spelling_key(name)].append((-count, name))
    alike = [[name for _, name in sorted(names)] for names in by_key.values() if len(names) > 1]
    if not alike:
        return levels
    # Escapes show what differs in names that look the same.
    sets = [" and ".join(map(repr, names[:_SPELLINGS_LISTED])) for names in alike]
    listed = "; ".join(sets[:_SPELLINGS_LISTED])
    if len(alike) > _SPELLINGS_LISTED:
        listed += f"; and {len(alike) - _SPELLINGS_LISTED:,} more"
    message = (
        f"In {cells.name!r}, these spellings are taken as one: {listed}. "
        f"To keep one apart, pass {spell('keep_values', alike[0][1])}."
    )
    cells.caveats.append(Caveat("spellings_merged", message))
    usual = {name: names[0] for names in alike for name in names}
    codes, names = pd.factorize(np.array([usual.get(n, n) for n in levels.names], object))
    return Levels(names.tolist(), levels.recoded(codes.tolist()))
