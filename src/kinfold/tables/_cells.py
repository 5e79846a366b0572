"""Decide what a column holds, and turn its cells into values. Nothing ambiguous is guessed."""

import re
from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from kinfold._types import Array, Floats, Ints
from kinfold.tables._dates import read_clock, read_date
from kinfold.tables._layout import RawTable, tidy
from kinfold.tables._numbers import Readings, read_numbers
from kinfold.tables._options import ColumnOptions, ReadOptions
from kinfold.tables._records import TypedNumber, as_text

# From the surest to the least sure. Each level adds to those before it.
_NEVER_A_LABEL = {"", "?", "#n/a"}
_NEVER_A_CATEGORY = _NEVER_A_LABEL | {"na", "n/a", "nan", "null", "<na>", "\\n"}
_NEVER_A_NUMBER = _NEVER_A_CATEGORY | {"none", "nat", "n.a.", "-", "--", "\u2013", "\u2014", "."}
_BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
_CODE = re.compile(r"0\d+")
_MOSTLY = 0.8  # the share of numbers above which a word is taken for a slip


class RawColumn:
    """One column, as its distinct texts and each row's place among them."""

    def __init__(self, table: RawTable, name: str, options: ReadOptions) -> None:
        self.table, self.name, self._options = table, name, options
        self._column = column = table.columns[name]
        self.typed = column.dtype.kind in "iuf"
        self.codes, self.distinct = pd.factorize(column, use_na_sentinel=False)
        self._counts = np.bincount(self.codes)

    @cached_property
    def texts(self) -> Array:
        texts = ("" if pd.isna(value) else tidy(as_text(value)) for value in self.distinct.tolist())
        return np.array(list(texts), object)

    @cached_property
    def readings(self) -> Readings:
        if not self.typed:
            readings = read_numbers(self.texts)
            typed = np.array([isinstance(value, TypedNumber) for value in self.distinct], bool)
            return Readings(readings.point, np.where(typed, readings.point, readings.comma))
        values = pd.Series(self.distinct).to_numpy(np.float64, na_value=np.nan)
        return Readings(*[np.where(np.isinf(values), np.nan, values)] * 2)

    def _absent(self, markers: set[str]) -> Array:
        codes = np.array(self._options.missing, object)
        absent = np.asarray(pd.isna(self.distinct))
        if not self.typed:
            absent = np.array([text.lower() in markers for text in self.texts])
        if len(codes):
            absent = absent | np.isin(self.texts, codes)
            for values, wanted in zip(self.readings, read_numbers(codes), strict=True):
                absent |= np.isin(values, wanted)
        return absent

    @cached_property
    def _blank(self) -> Array:
        return self._absent(_NEVER_A_NUMBER)

    @cached_property
    def kind(self) -> str:
        """What most of the cells are. Reading them as that reports any that are not."""
        if self.typed:
            return "number"
        if self._column.dtype == "category" or self._blank.all():
            return "category"
        present = self.texts[~self._blank]
        if all(text.lower() in _BOOLEANS for text in present):
            return "boolean"
        if any(_CODE.fullmatch(text) for text in present) and all(map(str.isalnum, present)):
            return "category"
        if self._mostly(np.fmax(*self.readings)):
            return "number"
        if self._mostly(np.fmax(*self._dates)):
            return "date"
        return "clock" if self._mostly(self._each(read_clock)) else "category"

    def _mostly(self, values: Floats) -> bool:
        read, unread = ~np.isnan(values) & ~self._blank, np.isnan(values) & ~self._blank
        share = self._counts[read].sum() / self._counts[~self._blank].sum()
        return bool(
            share >= _MOSTLY or (unread.sum() <= 5 and read.sum() > max(10, 4 * unread.sum()))
        )

    def _each(self, read: Callable[[str], float]) -> Floats:
        return np.array([read(text) for text in self.texts], float)

    @cached_property
    def _dates(self) -> tuple[Floats, Floats]:
        return self._each(lambda t: read_date(t, True)), self._each(lambda t: read_date(t, False))

    def mixes_whole_and_grouped(self) -> bool:
        point, comma = (values[~self._blank] for values in self.readings)
        whole, grouped = point[point == comma], point[point != comma]
        return bool(len(whole) and len(grouped) and np.median(whole) > 10 * np.median(grouped))

    def date_order(self) -> str | None:
        """The order that these dates show, if they do."""
        day_first, month_first = (np.isnan(values).sum() for values in self._dates)
        return (
            None
            if day_first == month_first
            else "day-first"
            if day_first < month_first
            else "month-first"
        )

    def values(self, kind: str, mark: str | None, order: str | None) -> Floats:
        """One number per row, NaN where missing. `mark` and `order` are the file's conventions."""
        if kind == "number":
            own = self._options.decimal or self.readings.shown_mark() or mark
            values = self._settle(self.readings, own and own == ".", "--decimal . or --decimal ,")
        elif kind == "date":
            own = self._options.dates or self.date_order() or order
            flags = "--dates day-first or --dates month-first"
            values = self._settle(self._dates, own and own == "day-first", flags)
        elif kind == "clock":
            values = self._each(read_clock)
        else:
            known = _BOOLEANS | {"1": 1.0, "0": 0.0}
            values = self._each(lambda text: known.get(text.lower(), np.nan))
        stray = np.isnan(values) & ~self._blank
        if stray.any():
            row, text = self._first(stray)
            remedies = [f"--missing {text!r}"]
            if self.table.unit == "line":
                remedies.append(f"--skip-line {self.table.lines[row]}")
            if isinstance(self._options, ColumnOptions):
                remedies.append(f"--type {self.name + '=category'!r}")
            raise ValueError(
                f"{self.table.place(row, self.name)}: {text!r} is not a "
                f"{kind.replace('clock', 'time')}. Mend it, or pass {' or '.join(remedies)}."
            )
        return np.where(self._blank, np.nan, values)[self.codes]

    def _settle(self, readings: tuple[Floats, Floats], first: object, flags: str) -> Floats:
        """One of two readings; `first` says which, or is None if nothing does."""
        differ = (readings[0] != readings[1]) & ~np.isnan(np.fmax(*readings)) & ~self._blank
        if first is None and differ.any():
            row, text = self._first(differ)
            raise ValueError(
                f"{self.table.place(row, self.name)}: {text!r} can be read in two ways. "
                f"Pass {flags}."
            )
        return readings[1] if first is False else readings[0]

    def _first(self, marked: Array) -> tuple[int, str]:
        row = int(np.argmax(marked[self.codes]))
        return row, self.texts[self.codes[row]][:80]

    def categories(self, as_labels: bool = False) -> tuple[list[str], Ints]:
        """The sorted distinct texts, and each row's place among them, or -1 where missing."""
        absent, texts = self._absent(_NEVER_A_CATEGORY), self.texts
        values = np.nan_to_num(self.readings.point, nan=np.inf)
        if as_labels and self.kind == "number":
            # NA is no class here, and 1.0 is the class 1, under the shortest of its spellings.
            absent = self._absent(_NEVER_A_NUMBER - {"none"})
            longest_first = sorted(zip(values, texts, strict=True), key=lambda pair: -len(pair[1]))
            shortest = dict(longest_first)
            texts = np.where(
                values < np.inf, np.array([shortest[v] for v in values], object), texts
            )
        elif as_labels and self.kind != "boolean":
            absent = self._absent(_NEVER_A_LABEL)
        value_of = dict(zip(texts, values, strict=True))
        names = sorted(set(texts[~absent]), key=lambda text: (value_of[text], text))
        places = {name: place for place, name in enumerate(names)}
        codes = np.array([places.get(text, -1) for text in texts])
        return names, np.where(absent, -1, codes)[self.codes]


def looks_missing(label: str) -> bool:
    return label.lower() in _NEVER_A_CATEGORY


def decimal_mark(columns: list[RawColumn], usual: str | None) -> str | None:
    """The mark that a file's columns agree on. It settles those that hold only 1,234 or 1.234."""
    shown = {cells.readings.shown_mark() for cells in columns} - {None}
    if shown:
        return shown.pop() if len(shown) == 1 else None
    # With no other sign, a point is a decimal point, except where semicolons suggest otherwise.
    commas = any("," in text for cells in columns if not cells.typed for text in cells.texts)
    semicolons = bool(columns) and columns[0].table.facts.get("separator") == ";"
    # Among much larger whole numbers, as in 950 and 1.200, it may mark thousands.
    mixed = any(cells.mixes_whole_and_grouped() for cells in columns)
    return usual or (None if commas or semicolons or mixed else ".")
