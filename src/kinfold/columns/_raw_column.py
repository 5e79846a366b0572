"""One column's cells as its source had them, before the column has a kind."""

import datetime
import unicodedata
from collections.abc import Callable, Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property, wraps
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array, Bools, Floats, Ints
from kinfold.columns._numerals import PlainNumbers, Readings, read_numbers

# The texts that mean "no value", in lower case. Each set adds more doubtful markers.
NEVER_A_LABEL = frozenset({"", "?", "#n/a"})
NEVER_A_CATEGORY = NEVER_A_LABEL | {"na", "n/a", "nan", "null", "<na>", "\\n"}
NEVER_A_NUMBER = NEVER_A_CATEGORY | {"none", "nat", "n.a.", "-", "--", "\u2013", "\u2014", "."}
NEVER_A_NUMBER |= {"0000-00-00", "0000-00-00 00:00:00"}  # as MySQL writes no date

# The cells that keep their type. Any other is text.
Typed: TypeAlias = int | float | Decimal | datetime.date | datetime.time | datetime.timedelta
_HOLDS = {"i": "numbers", "u": "numbers", "f": "numbers", "M": "dates", "m": "durations"}

_MOSTLY = 0.8  # the share of a column that must fit a kind, for the rest to be typing errors
_FEW_WORDS, MANY_VALUES = 5, 10  # a few distinct words beside many values are errors too
_PROBED = 500  # texts that are tried first, so that a long column is parsed only if some fit
_QUOTED = 80  # characters of a cell that a message shows

T = TypeVar("T")


class TextColumn(Protocol):
    """A text file's column, which makes a string only when it is asked for one."""

    numbers: PlainNumbers | None

    def texts(self, rows: Ints | slice) -> list[str]: ...
    def tolist(self) -> list[str]: ...
    def factorize(self) -> tuple[Ints, Array]: ...


StoredColumn: TypeAlias = pd.Series | TextColumn


class Convention:
    """A choice between two readings that a file makes once, such as its decimal mark."""

    keyword: str  # of the option that settles it
    choices: tuple[str, str]

    def readings(self, cells: "RawColumn") -> Sequence[Floats]:
        """The value of each text under each choice; NaN where it has none."""
        raise NotImplementedError

    def shown(self, cells: "RawColumn") -> str | None:
        """The choice under which more of the texts can be read."""
        one, other = (np.isnan(values).sum() for values in self.readings(cells))
        return None if one == other else self.choices[int(other < one)]

    def default(self, cells: "RawColumn") -> str | None:
        """The choice to assume if the file shows none. Any one column may rule it out."""
        return None

    def ambiguous(self, cells: "RawColumn") -> Bools:
        """Which texts the choice matters for."""
        one, other = self.readings(cells)
        return (one != other) & ~np.isnan(np.fmax(one, other)) & ~cells.blank

    def read(self, cells: "RawColumn") -> Floats:
        """The reading that the file uses. If that is not known and it matters, an error."""
        chosen = cells.table.conventions.of_column(cells, self)
        if not chosen and (ambiguous := self.ambiguous(cells)).any():
            options = " or ".join(spell(self.keyword, choice) for choice in self.choices)
            cell = cells.quote(cells.first_row(ambiguous))
            raise InputError(f"{cell} can be read in two ways. Pass {options}.")
        return self.readings(cells)[self.choices.index(chosen) if chosen else 0]


class Conventions:
    """A column is read as the caller has `given`; failing that, as its own cells show; then as the
    file's other columns agree; then as is `usual`, which is how a model's training file was read.
    """

    def __init__(self, given: Mapping[str, str | None], usual: Mapping[str, str | None]) -> None:
        self._given, self._usual = given, usual
        self._shown: dict[tuple[str, str], str] = {}  # by keyword and column
        self._choices: dict[str, set[str]] = {}
        self._defaults: dict[str, str | None] = {}

    def observe(self, cells: "RawColumn", convention: Convention) -> None:
        """What a column first shows holds for all of it, so a cell that disagrees is reported."""
        keyword = convention.keyword
        if (keyword, cells.name) in self._shown:
            return
        if shown := convention.shown(cells):
            self._shown[keyword, cells.name] = shown
            self._choices.setdefault(keyword, set()).add(shown)
        elif self._defaults.get(keyword, True):
            self._defaults[keyword] = convention.default(cells)

    def is_settled(self, cells: "RawColumn", convention: Convention) -> bool:
        """Whether no later part of the file could change how these cells are read."""
        keyword = convention.keyword
        known = self._given.get(keyword) or (keyword, cells.name) in self._shown
        return bool(known) or not convention.ambiguous(cells).any()

    def of_file(self, keyword: str) -> str | None:
        if given := self._given.get(keyword):
            return given
        if choices := self._choices.get(keyword):
            return min(choices) if len(choices) == 1 else None
        return self._usual.get(keyword) or self._defaults.get(keyword)

    def of_column(self, cells: "RawColumn", convention: Convention) -> str | None:
        self.observe(cells, convention)
        keyword = convention.keyword
        own = self._shown.get((keyword, cells.name))
        return self._given.get(keyword) or own or self.of_file(keyword)


@dataclass
class TableContext:
    """What the columns of one table share."""

    names: Collection[str]
    lines: Ints  # where each row is in the source
    unit: str  # "line", or "row" where the source has no lines
    separator: str | None
    conventions: Conventions
    missing: Sequence[str]  # the caller's own codes for a missing value
    keep_values: Sequence[str] = ()  # texts that the caller says are categories of their own
    kinds_known: bool = False  # as they are in rows to predict on
    writes_na: Callable[[], bool] = lambda: False  # whether NA marks gaps among its numbers


class RawColumn:
    """A column's distinct values, and each row's place among them.

    A column of plain numbers is answered from `plain`, and its texts are seldom made. A typed
    cell is read from its value. Its text serves only to name it, in a message or as a category.
    """

    def __init__(self, name: str, stored: StoredColumn, table: TableContext) -> None:
        self.name, self.table, self._stored = name, table, stored
        self.caveats: list[Caveat] = []  # what a kind noticed as it read the cells
        self.remembered: dict[object, Any] = {}  # see `once`
        self.plain: PlainNumbers | None = None
        self.holds: str | None = None  # numbers, dates or durations, if the source says so
        self.declared: pd.CategoricalDtype | None = None  # if it says that they are categories
        if not isinstance(stored, pd.Series):
            self.plain = stored.numbers
        elif isinstance(stored.dtype, pd.CategoricalDtype):
            self.declared = stored.dtype
        else:
            self.holds = _HOLDS.get(stored.dtype.kind)
        if isinstance(stored, pd.Series) and self.holds == "numbers":
            values = stored.to_numpy(np.float64, na_value=np.nan)
            self.plain = None if np.isinf(values).any() else PlainNumbers(values, None)

    @cached_property
    def _factorized(self) -> tuple[Ints, Array]:
        if isinstance(self._stored, pd.Series):
            return pd.factorize(self._stored, use_na_sentinel=False)
        return self._stored.factorize()

    @property
    def codes(self) -> Ints:
        return self._factorized[0]

    @property
    def distinct(self) -> Array:
        return self._factorized[1]

    @cached_property
    def texts(self) -> Array:
        as_named = _cell_text if isinstance(self._stored, pd.Series) else tidy
        return np.array(list(map(as_named, self.distinct.tolist())), object)

    @cached_property
    def contents(self) -> Array:
        """The distinct values: a typed one as it is, and any other as its text."""
        if not isinstance(self._stored, pd.Series):
            return self.texts
        pairs = zip(self.distinct.tolist(), self.texts, strict=True)
        return np.array([v if text and isinstance(v, Typed) else text for v, text in pairs], object)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes)

    @cached_property
    def numbers(self) -> Readings:
        """The distinct values as numbers."""
        if self.holds != "numbers":
            return read_numbers(self.contents)
        values = pd.Series(self.distinct).to_numpy(np.float64, na_value=np.nan)
        finite = np.where(np.isinf(values), np.nan, values)
        return Readings(point=finite, comma=finite)

    def absent(self, markers: Set[str]) -> Bools:
        """Which texts are among `markers`, or are the caller's own codes for a missing value."""
        if self.holds:
            absent = np.asarray(pd.isna(self.distinct))
        else:
            absent = np.zeros(len(self.texts), bool)
            absent[[place for place, text in self._markers if text in markers]] = True
        if codes := self.table.missing:
            codes = [*codes, *(f"{code}T00:00:00" for code in codes)]  # as a typed day is named
            absent = absent | np.array([text in codes for text in self.texts], bool)
            for values, wanted in zip(self.numbers, read_numbers(codes), strict=True):
                absent |= np.isin(values, wanted)
        return absent

    @cached_property
    def _markers(self) -> list[tuple[int, str]]:
        lowered = enumerate(map(str.lower, self.texts))
        return [(place, text) for place, text in lowered if text in NEVER_A_NUMBER]

    @cached_property
    def blank(self) -> Bools:
        """Which texts are missing, if the column is a quantity."""
        return self.absent(NEVER_A_NUMBER)

    @cached_property
    def evidence(self) -> Array:
        """The texts from which its kind is told. There are none if the source has told it."""
        if self.plain or self.holds or self.declared is not None:
            return np.array([], object)
        return self.texts[~self.blank]

    def some(self, fits: Callable[[str], bool]) -> bool:
        """Whether any of the commonest texts, or of some spread through the column, fits."""
        texts = self.evidence
        if len(texts) > _PROBED:
            commonest = np.argsort(-self.counts[~self.blank], kind="stable")[:_PROBED]
            texts = np.append(texts[commonest], texts[:: len(texts) // _PROBED + 1])
        return any(map(fits, texts))

    def mostly(self, values: Floats) -> bool:
        """Whether so many texts have a value that those with NaN look like errors."""
        read, unread = ~np.isnan(values) & ~self.blank, np.isnan(values) & ~self.blank
        share = self.counts[read].sum() / self.counts[~self.blank].sum()
        few_words = unread.sum() <= _FEW_WORDS and read.sum() > max(MANY_VALUES, 4 * unread.sum())
        return bool(share >= _MOSTLY or few_words)

    def each(self, read: Callable[[Any], float]) -> Floats:
        return np.array([read(cell) for cell in self.contents], float)

    def by_row(self, values: Floats, noun: str) -> Floats:
        """From a value for each text to one for each row. Only a missing cell may have none."""
        stray = np.isnan(values) & ~self.blank
        if stray.any():
            row = self.first_row(stray)
            remedies = [spell("missing", self.text(row)[:_QUOTED])]
            if self.table.unit == "line":
                remedies.append(spell("skip_lines", int(self.table.lines[row])))
            if not self.table.kinds_known:
                remedies.append(spell("types", {self.name: "category"}))
            raise InputError(
                f"{self.quote(row)} is not a {noun}. Mend it, or pass {' or '.join(remedies)}."
            )
        return np.where(self.blank, np.nan, values)[self.codes]

    def first_row(self, marked_texts: Bools) -> int:
        return int(np.argmax(marked_texts[self.codes]))

    def texts_of(self, rows: Ints | slice) -> list[str]:
        if isinstance(self._stored, pd.Series):
            return [_cell_text(value) for value in self._stored.iloc[rows].tolist()]
        return [tidy(text) for text in self._stored.texts(rows)]

    def text(self, row: int) -> str:
        return self.texts_of(slice(row, row + 1))[0]

    def place(self, row: int) -> str:
        return f"{self.table.unit.capitalize()} {self.table.lines[row]}, column {self.name!r}"

    def quote(self, row: int) -> str:
        """The start of a message about one cell."""
        return f"{self.place(row)}: {self.text(row)[:_QUOTED]!r}"


def once(read: Callable[[RawColumn], T]) -> Callable[[RawColumn], T]:
    """Keep a function's result with the cells, so that detecting and parsing share the work."""

    @wraps(read)
    def remembering(cells: RawColumn) -> T:
        if read not in cells.remembered:
            cells.remembered[read] = read(cells)
        return cells.remembered[read]

    return remembering


def tidy(text: str) -> str:
    if text.isascii():
        return text.strip()
    return unicodedata.normalize("NFC", text.strip().strip("\ufeff\u200b").strip())


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)


def _cell_text(value: object) -> str:
    if isinstance(value, str):
        return tidy(value)
    return "" if pd.isna(value) else tidy(as_text(value))
