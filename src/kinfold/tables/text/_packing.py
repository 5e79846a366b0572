"""A text file's table in one buffer, so that no object is made for each cell.

Every cell is UTF-8 and is followed by one byte: ROW_END if it is the last of its row, and CELL_END
otherwise. `pack_text` gives what the csv module and `pack_rows` would, or declines. The text is
kept beside any numbers, since labels, codes and messages need it as it was typed.
"""

import csv
import io
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from kinfold._types import Array, Bools, Floats, Ints
from kinfold.columns import DOTTED_MONTH, NEVER_A_NUMBER, PlainNumbers, shows_mark

CELL_END, ROW_END = "\x1f", "\x1e"
_ENDS_AS_SPACES = str.maketrans(CELL_END + ROW_END, "  ")
_QUOTE, _SPACE = b'" '
_KEPT_QUOTE = 0xFF  # a byte that UTF-8 never uses, to mark a doubled quote
_VISIBLE = (np.arange(256) > _SPACE) & ~np.isin(np.arange(256), list("\xa0".encode()))
_WORD = 8  # bytes that are compared at once
_SHORT_CELL = 6 * _WORD
_FIRST_BYTES = np.array([256**count - 1 for count in range(_WORD + 1)], np.uint64)  # as masks
_FIRST_ROWS, _PROBED_ROWS = 3, 200
_MARKERS = sorted({f(text) for text in NEVER_A_NUMBER for f in (str, str.upper, str.title)})
_MARKERS += ["NaN", "NaT"]
_PLAIN = re.compile(r" *[+-]?\d*(?P<mark>[.,])?\d+([eE][+-]?\d+)? *", re.ASCII)
_ZERO_PADDED = re.compile(r" *0\d")
# From 3.1, pandas rounds correctly without being asked, and warns if it is asked.
_PANDAS = tuple(int(part) for part in pd.__version__.split(".")[:2])
_EXACT = {} if _PANDAS >= (3, 1) else {"float_precision": "round_trip"}


class PackedRows(NamedTuple):
    lines: Ints
    data: bytes
    ends: Ints  # of each cell, in `data`


def pack_rows(lines: list[int], rows: list[list[str]]) -> PackedRows:
    texts = [CELL_END.join(row) for row in rows]
    joined = "".join(texts)
    if ROW_END in joined or joined.count(CELL_END) != sum(len(row) - 1 for row in rows):
        texts = [CELL_END.join(cell.translate(_ENDS_AS_SPACES) for cell in row) for row in rows]
    data = (ROW_END.join(texts) + ROW_END).encode()
    return PackedRows(np.array(lines), data, _ends(data))


def pack_text(text: str, *, separator: str, width: int, first_line: int) -> PackedRows | None:
    """Whole lines at once, if each is a regular row of `width` cells. Otherwise None."""
    if CELL_END in text or ROW_END in text or not separator.isascii():
        return None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    ends = bytes.maketrans(f"{separator}\n".encode(), f"{CELL_END}{ROW_END}".encode())
    data = (text if text.endswith("\n") else text + "\n").encode().translate(ends)
    if '"' in text:
        if (unquoted := _unquoted(data, separator)) is None:
            return None
        data = unquoted
    elif separator != "\t" and " " in text:
        data = _without_leading_spaces(data)
    values, places = _bytes(data), _ends(data)
    last_cells = values[places] == ord(ROW_END)
    n_rows = np.count_nonzero(last_cells)
    if len(places) != n_rows * width or not last_cells[width - 1 :: width].all():
        return None
    if _has_empty_row(values, row_starts=np.append(0, places[width - 1 : -1 : width] + 1)):
        return None
    return PackedRows(np.arange(n_rows) + first_line, data, places)


def _bytes(data: bytes) -> Array:
    return np.frombuffer(data, np.uint8)


def _is_end(values: Array) -> Bools:
    return (values | 1) == ord(CELL_END)  # ROW_END differs only in its last bit


def _ends(data: bytes) -> Ints:
    return np.flatnonzero(_is_end(_bytes(data)))


def _unquoted(data: bytes, separator: str) -> bytes | None:
    """None unless every quote opens a cell, closes one on the same line, or is doubled."""
    values = _bytes(data).copy()
    quotes = np.flatnonzero(values == _QUOTE)
    if len(quotes) % 2:
        return None
    opening, closing = quotes[::2], quotes[1::2]
    around = values[np.concatenate([opening - 1, closing + 1])]  # index -1 is a row's end too
    if not (_is_end(around) | (around == _QUOTE)).all():
        return None
    lengths = closing - opening
    inside = np.repeat(closing - np.cumsum(lengths), lengths) + np.arange(lengths.sum())
    false_ends = inside[_is_end(values[inside])]
    if (values[false_ends] == ord(ROW_END)).any():
        return None
    values[false_ends] = ord(separator)
    values[opening[values[opening - 1] == _QUOTE]] = _KEPT_QUOTE
    data = values.tobytes()
    if separator != "\t":
        data = _without_leading_spaces(data)
    return data.translate(bytes.maketrans(bytes([_KEPT_QUOTE]), b'"'), delete=b'"')


def _without_leading_spaces(data: bytes) -> bytes:
    values = _bytes(data)
    places = np.flatnonzero(values == _SPACE)
    places, leading = places[_is_end(values[places - 1])], []
    while len(places):
        leading.append(places)
        places = places[values[places + 1] == _SPACE] + 1
    return np.delete(values, np.concatenate(leading)).tobytes() if leading else data


def _has_empty_row(values: Array, row_starts: Ints) -> bool:
    """A row of control characters counts as empty, and is left to the slow path."""
    if _VISIBLE[values[row_starts]].all():
        return False
    return not np.logical_or.reduceat(_VISIBLE[values], row_starts).all()


class PackedTable:
    def __init__(self, pieces: Iterable[PackedRows], width: int) -> None:
        buffer, lines, next_starts = io.BytesIO(), [], []
        for piece in pieces:
            after = (piece.ends + (buffer.tell() + 1)).astype(np.uint32)
            next_starts.append(after.reshape(-1, width).T)
            lines.append(piece.lines)
            buffer.write(piece.data)
        buffer.write(bytes(_SHORT_CELL))  # so that the last cell can be read in whole words
        self.data, self.lines = buffer.getvalue(), np.concatenate(lines)
        # A cell starts after the one to its left, or after the last of the row above.
        starts = np.zeros((width + 1, len(self.lines)), np.uint32)
        np.concatenate(next_starts, axis=1, out=starts[1:])
        starts[0, 1:] = starts[-1, :-1]
        self.columns = [PackedColumn(self.data, *pair) for pair in pairwise(starts)]

    def parse_numbers(self) -> None:
        """Parse the columns of plain numbers."""
        marks = [column.likely_mark() for column in self.columns]
        for mark in set(marks) - {None}:
            places = [place for place, own in enumerate(marks) if own == mark]
            with warnings.catch_warnings():
                warnings.simplefilter(
                    "ignore", pd.errors.DtypeWarning
                )  # a column turns out to hold text
                parsed = pd.read_csv(
                    io.BytesIO(self.data),
                    sep=CELL_END,
                    lineterminator=ROW_END,
                    quoting=csv.QUOTE_NONE,
                    header=None,
                    names=range(len(self.columns)),
                    usecols=places,
                    nrows=len(self.lines),
                    skip_blank_lines=False,
                    decimal=mark,
                    na_values=_MARKERS,
                    keep_default_na=False,
                    **_EXACT,
                )
            for place, values in parsed.items():
                self.columns[place].offer(values.to_numpy(), str(mark))


class PackedColumn:
    def __init__(self, data: bytes, starts: Array, next_starts: Array) -> None:
        self._data, self._starts, self._next_starts = data, starts, next_starts
        self.numbers: PlainNumbers | None = None

    def text(self, row: int) -> str:
        return self._data[self._starts[row] : self._next_starts[row] - 1].decode()

    def texts(self, rows: Ints | slice) -> list[str]:
        spans = zip(self._starts[rows].tolist(), self._next_starts[rows].tolist(), strict=True)
        return [self._data[start : after - 1].decode() for start, after in spans]

    def tolist(self) -> list[str]:
        return self.texts(slice(None))

    def take(self, rows: Ints) -> "PackedColumn":
        part = PackedColumn(self._data, self._starts[rows], self._next_starts[rows])
        if self.numbers:
            part.numbers = self.numbers._replace(values=self.numbers.values[rows])
        return part

    def is_empty(self) -> bool:
        return not any(self.text(row).strip() for row in map(int, np.flatnonzero(self._lengths())))

    def factorize(self) -> tuple[Ints, Array]:
        """Each row's place among the distinct texts, and those texts in order of appearance."""
        if self._longest > _SHORT_CELL:
            return pd.factorize(np.array(self.tolist(), object))
        codes = np.zeros(len(self._starts), int)
        for word in self._words():
            word_codes, words = pd.factorize(word)
            codes = pd.factorize(codes * len(words) + word_codes)[0] if codes.any() else word_codes
        first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        return codes, np.array(self.texts(first_rows), object)

    def likely_mark(self) -> str | None:
        """The decimal mark to try, or None if the first cells are not all plain numbers."""
        for text in self._first_texts():
            match = _PLAIN.fullmatch(text)
            if match is None or _ZERO_PADDED.match(text) or DOTTED_MONTH.match(text):
                return None
            if match["mark"]:
                return match["mark"]
        return "."

    def offer(self, parsed: Array, mark: str) -> None:
        """Keep pandas' numbers, unless the text could mean something else, as 007 or 1.234 may."""
        if parsed.dtype.kind not in "if":
            return
        values: Floats = parsed.astype(np.float64, copy=False)
        if parsed.dtype.kind == "f":
            if np.isinf(values).any() or np.isnan(values).all():
                return
            rows = range(min(_FIRST_ROWS, len(values)))
            if any(shows_mark(self.text(row), mark) for row in rows):
                self.numbers = PlainNumbers(values, mark)
                return
            [others] = np.nonzero(~np.isnan(values) & ~self._like_thousands(values, mark))
            if len(others) == 0:
                self.numbers = PlainNumbers(values, mark, ambiguous=True)
                return
            if any(shows_mark(text, mark) for text in self.texts(others[:_PROBED_ROWS])):
                self.numbers = PlainNumbers(values, mark)
                return
            if self._longest > _SHORT_CELL:
                return
            if any(mark.encode() in word.tobytes() for word in self._words()):
                return
        if not self._may_be_zero_padded():
            self.numbers = PlainNumbers(values, None)

    def _like_thousands(self, values: Floats, mark: str) -> Bools:
        """Which cells have one to three digits, the mark, and three digits more."""
        data, ends = np.frombuffer(self._data, np.uint8), self._next_starts.astype(int) - 1
        n_digits = np.searchsorted([1, 10, 100, 1000], np.abs(values), side="right")
        found = (n_digits >= 1) & (n_digits <= 3) & (data[ends - 4] == ord(mark))
        found &= self._lengths() == (values < 0) + n_digits + 4
        for back in (1, 2, 3):
            found &= (data[ends - back] >= ord("0")) & (data[ends - back] <= ord("9"))
        return found

    def _first_texts(self) -> Iterable[str]:
        texts = (self.text(row) for row in range(min(_FIRST_ROWS, len(self._starts))))
        return (text for text in texts if text.strip().lower() not in NEVER_A_NUMBER)

    def _may_be_zero_padded(self) -> bool:
        first_bytes = np.frombuffer(self._data, np.uint8).take(self._starts)
        suspect = (first_bytes == ord("0")) | (first_bytes <= ord(" "))
        return bool((suspect & (self._lengths() > 1)).any())

    def _lengths(self) -> Array:
        return self._next_starts - self._starts - 1

    @cached_property
    def _longest(self) -> int:
        return int(self._lengths().max())

    def _words(self) -> Iterator[Array]:
        """Every cell's first eight bytes as a number, then its next eight; zeros past its end."""
        words = np.ndarray(len(self._data) - _WORD + 1, "<u8", self._data, strides=(1,))
        lengths = self._lengths().astype(np.int8)
        for offset in range(0, self._longest, _WORD):
            yield words[offset:][self._starts] & _FIRST_BYTES[np.clip(lengths - offset, 0, _WORD)]
