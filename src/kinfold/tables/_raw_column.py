"""Decide what a column holds, and turn its cells into values. Nothing ambiguous is guessed."""

import re
from collections.abc import Callable, Set
from functools import cached_property

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array, Bools, Floats, Ints
from kinfold.tables._dates import (
    Dates,
    are_dotted_months,
    is_clock,
    is_date,
    only_resemble_dates,
    read_clock,
    read_dates,
)
from kinfold.tables._missing import NEVER_A_NUMBER
from kinfold.tables._numbers import (
    PlainNumbers,
    Readings,
    is_number,
    read_numbers,
    without_footnote,
)
from kinfold.tables._options import ColumnOptions, ReadOptions
from kinfold.tables._packed import PackedColumn
from kinfold.tables._raw_table import RawTable, TypedNumber, as_text, tidy

BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_CODE = re.compile(r"0\d+")
_MOSTLY = 0.8  # the share of numbers above which a word is taken for a slip
_FEW_WORDS, _MANY_NUMBERS = 5, 10  # distinct texts, which make a word a slip at any share
_PROBED = 500  # texts that are tried before all of a long column's are
_QUOTED = 80  # characters of a cell that a message shows


class RawColumn:
    """One column, as its distinct texts and each row's place among them.

    A column of plain numbers is answered from its values, and its texts are seldom made.
    `footnotes` says whether `12a` is read as 12; None leaves that to the look of the column.
    """

    def __init__(
        self, table: RawTable, name: str, options: ReadOptions, footnotes: bool | None = None
    ) -> None:
        self.table, self.name, self.options = table, name, options
        self._footnotes = footnotes
        self._stored = stored = table.columns[name]
        self.plain: PlainNumbers | None = None
        self.typed, self.declared = False, None
        if isinstance(stored, PackedColumn):
            self.plain = stored.numbers
        elif isinstance(stored.dtype, pd.CategoricalDtype):
            self.declared = stored.dtype
        elif stored.dtype.kind in "iuf":
            self.typed = True
            values = stored.to_numpy(np.float64, na_value=np.nan)
            self.plain = None if np.isinf(values).any() else PlainNumbers(values, None)

    @cached_property
    def _factorized(self) -> tuple[Ints, Array]:
        if isinstance(self._stored, PackedColumn):
            return self._stored.factorize()
        return pd.factorize(self._stored, use_na_sentinel=False)

    @property
    def codes(self) -> Ints:
        return self._factorized[0]

    @property
    def distinct(self) -> Array:
        return self._factorized[1]

    @cached_property
    def texts(self) -> Array:
        return np.array([_cell_text(value) for value in self.distinct.tolist()], object)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.codes)

    def cells(self, rows: Ints | slice) -> list[str]:
        if isinstance(self._stored, PackedColumn):
            return [tidy(text) for text in self._stored.texts(rows)]
        return [_cell_text(value) for value in self._stored.iloc[rows].tolist()]

    def quote(self, row: int) -> str:
        """The start of a message about one cell."""
        [text] = self.cells(slice(row, row + 1))
        return f"{self.table.place(row, self.name)}: {text[:_QUOTED]!r}"

    def first_row(self, marked_texts: Bools) -> int:
        return int(np.argmax(marked_texts[self.codes]))

    def absent(self, markers: Set[str]) -> Bools:
        """Which texts are among `markers`, or are the caller's own codes for a missing value."""
        if self.typed:
            absent = np.asarray(pd.isna(self.distinct))
        else:
            absent = np.zeros(len(self.texts), bool)
            absent[[place for place, text in self._markers if text in markers]] = True
        if codes := self.options.missing:
            absent = absent | np.array([text in codes for text in self.texts], bool)
            for values, wanted in zip(self.bare_readings, read_numbers(codes), strict=True):
                absent |= np.isin(values, wanted)
        return absent

    @cached_property
    def _markers(self) -> list[tuple[int, str]]:
        lowered = enumerate(map(str.lower, self.texts))
        return [(place, text) for place, text in lowered if text in NEVER_A_NUMBER]

    @cached_property
    def _blank(self) -> Bools:
        return self.absent(NEVER_A_NUMBER)

    @cached_property
    def _present(self) -> Array:
        return self.texts[~self._blank]

    @cached_property
    def bare_readings(self) -> Readings:
        """The texts as numbers, where one with a footnote is none."""
        if self.typed:
            values = pd.Series(self.distinct).to_numpy(np.float64, na_value=np.nan)
            finite = np.where(np.isinf(values), np.nan, values)
            return Readings(point=finite, comma=finite)
        point, comma = read_numbers(self.texts)
        typed = np.array([isinstance(value, TypedNumber) for value in self.distinct], bool)
        return Readings(point=point, comma=np.where(typed, point, comma))

    @cached_property
    def readings(self) -> Readings:
        read = ~np.isnan(np.fmax(*self.bare_readings))
        unread = ~read & ~self._blank
        footnotes = self._footnotes
        if footnotes is None:  # among few numbers, 3a is likelier a stage or a grade
            mostly_bare = self.counts[read].sum() >= self.counts[unread].sum()
            footnotes = read.sum() > _MANY_NUMBERS and mostly_bare
        if not footnotes or not unread.any():
            return self.bare_readings
        point, comma = (values.copy() for values in self.bare_readings)
        point[unread], comma[unread] = read_numbers(list(map(without_footnote, self.texts[unread])))
        return Readings(point=point, comma=comma)

    @cached_property
    def dates(self) -> Dates:
        return read_dates(self.texts)

    @cached_property
    def kind(self) -> str:
        """What most of the cells are. Reading them as that reports any that are not."""
        if self.typed or (self.plain and not np.isnan(self._plain_values).all()):
            return "number"
        if self.declared is not None or self._blank.all():
            return "category"
        present = self._present
        if all(text.lower() in BOOLEANS for text in present):
            return "boolean"
        if all(map(str.isalnum, present)) and any(map(_CODE.fullmatch, present)):
            return "category"
        if are_dotted_months(present):
            return "date"
        if self._some(is_number) and self._mostly(np.fmax(*self.readings)):
            return "number"
        if self._some(is_date) and self._mostly(np.fmax(*self.dates[:2])):
            return "category" if only_resemble_dates(present) else "date"
        if self._some(is_clock) and self._mostly(self._each(read_clock)):
            return "clock"
        return "category"

    def _some(self, fits: Callable[[str], bool]) -> bool:
        """Whether any of the commonest texts, or of some spread through the column, fits."""
        commonest = np.argsort(-self.counts[~self._blank], kind="stable")[:_PROBED]
        spread = self._present[:: len(self._present) // _PROBED + 1]
        return any(map(fits, (*self._present[commonest], *spread)))

    def _mostly(self, values: Floats) -> bool:
        read, unread = ~np.isnan(values) & ~self._blank, np.isnan(values) & ~self._blank
        share = self.counts[read].sum() / self.counts[~self._blank].sum()
        few_words = unread.sum() <= _FEW_WORDS and read.sum() > max(_MANY_NUMBERS, 4 * unread.sum())
        return bool(share >= _MOSTLY or few_words)

    def _each(self, read: Callable[[str], float]) -> Floats:
        return np.array([read(text) for text in self.texts], float)

    def is_all_digits(self) -> bool:
        return self.declared is None and all(map(str.isdecimal, self._present))

    def shown_mark(self) -> str | None:
        if self.plain:
            return None if self.plain.ambiguous else self.plain.mark
        return self.readings.shown_mark()

    def doubts_a_point(self) -> bool:
        """Whether it has commas, or a point among much larger whole numbers: 950 and 1.200."""
        if self.plain:
            return self.plain.mark == ","
        if any("," in text for text in self.texts):
            return True
        point, comma = (values[~self._blank] for values in self.readings)
        whole, grouped = point[point == comma], point[point != comma]
        return bool(len(whole) and len(grouped) and np.median(whole) > 10 * np.median(grouped))

    def is_ambiguous(self, kind: str) -> bool:
        """Whether some cell has two readings as that kind."""
        if kind not in ("number", "date"):
            return False
        if kind == "number" and self.plain:
            return self.plain.ambiguous
        one, other = self.readings if kind == "number" else self.dates[:2]
        return bool(((one != other) & ~np.isnan(one + other) & ~self._blank).any())

    @cached_property
    def _plain_values(self) -> Floats:
        assert self.plain is not None
        if not self.options.missing:
            return self.plain.values
        coded = np.isin(self.plain.values, np.concatenate(read_numbers(self.options.missing)))
        return np.where(coded, np.nan, self.plain.values)

    def values(self, kind: str, convention: str | None = None) -> Floats:
        """One number per row, NaN where missing. `convention` is a decimal mark or a date order."""
        if kind == "number" and self.plain and self.plain.mark in (None, convention):
            return self._plain_values
        if kind == "number":
            values = self._choose(
                "decimal", {".": self.readings[0], ",": self.readings[1]}, convention
            )
        elif kind == "date":
            readings = {"day-first": self.dates.day_first, "month-first": self.dates.month_first}
            values = self._choose("dates", readings, convention)
        elif kind == "clock":
            values = self._each(read_clock)
        else:
            known = BOOLEANS | {"1": 1.0, "0": 0.0}
            values = self._each(lambda text: known.get(text.lower(), np.nan))
        stray = np.isnan(values) & ~self._blank
        if stray.any():
            row = self.first_row(stray)
            noun = "time" if kind == "clock" else kind
            raise InputError(f"{self.quote(row)} is not a {noun}. {self.remedies(row)}")
        return np.where(self._blank, np.nan, values)[self.codes]

    def remedies(self, row: int) -> str:
        """What can be done about a cell that cannot be used."""
        [text] = self.cells(slice(row, row + 1))
        remedies = [spell("missing", text[:_QUOTED])]
        if self.table.unit == "line":
            remedies.append(spell("skip_lines", int(self.table.lines[row])))
        if isinstance(self.options, ColumnOptions):
            remedies.append(spell("types", {self.name: "category"}))
        return f"Mend it, or pass {' or '.join(remedies)}."

    def _choose(self, keyword: str, readings: dict[str, Floats], chosen: str | None) -> Floats:
        if chosen is not None:
            return readings[chosen]
        one, other = readings.values()
        differ = (one != other) & ~np.isnan(np.fmax(one, other)) & ~self._blank
        if differ.any():
            options = " or ".join(spell(keyword, value) for value in readings)
            raise InputError(
                f"{self.quote(self.first_row(differ))} can be read in two ways. Pass {options}."
            )
        return one

    def footnote_caveat(self) -> Caveat | None:
        """For a column that was read as numbers."""
        if self.plain:
            return None
        marked = np.isnan(np.fmax(*self.bare_readings)) & ~np.isnan(np.fmax(*self.readings))
        if not marked.any():
            return None
        return Caveat(
            "footnotes_ignored",
            f"{self.quote(self.first_row(marked))} is read as a number with a footnote, which is "
            "ignored. If such marks are units or part of a code, mend the column.",
        )


def _cell_text(value: object) -> str:
    if isinstance(value, str):
        return tidy(value)
    return "" if pd.isna(value) else tidy(as_text(value))
