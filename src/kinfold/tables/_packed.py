"""A text file's cells in one buffer, so that whole columns are read with no object for each cell.

Every cell is UTF-8 and is followed by one byte: `_ROW_END` if it is the last of its row, and
`_CELL_END` otherwise. The text is kept, since labels, codes and messages need it as it was typed.
"""

import csv
import io
import re
import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from kinfold._types import Array, Bools, Floats, Ints
from kinfold.tables._missing import NEVER_A_NUMBER
from kinfold.tables._numbers import PlainNumbers, shows_mark

_CELL_END, _ROW_END = "\x1f", "\x1e"
_ENDS_AS_SPACES = str.maketrans(_CELL_END + _ROW_END, "  ")
_NEWLINE, _QUOTE, _SPACE = b'\n" '
_WORD = 8  # bytes that are compared at once
_SHORT_CELL = 6 * _WORD
_PROBED_ROWS = 200
_MARKERS = sorted({f(text) for text in NEVER_A_NUMBER for f in (str, str.upper, str.title)})
_MARKERS += ["NaN", "NaT"]
_UNDRESSED = re.compile(r" *[+-]?\d*(?P<mark>[.,])?\d+([eE][+-]?\d+)? *", re.ASCII)
_ZERO_PADDED = re.compile(r" *0\d")
# From 3.1, pandas rounds correctly without being asked, and warns if it is asked.
_PANDAS = tuple(int(part) for part in pd.__version__.split(".")[:2])
_EXACT = {} if _PANDAS >= (3, 1) else {"float_precision": "round_trip"}


class PackedRows(NamedTuple):
    lines: Ints
    data: bytes


def pack_rows(lines: list[int], rows: list[list[str]]) -> PackedRows:
    texts = [_CELL_END.join(row) for row in rows]
    joined = "".join(texts)
    if _ROW_END in joined or joined.count(_CELL_END) != sum(len(row) - 1 for row in rows):
        texts = [_CELL_END.join(cell.translate(_ENDS_AS_SPACES) for cell in row) for row in rows]
    return PackedRows(np.array(lines), (_ROW_END.join(texts) + _ROW_END).encode())


def pack_text(text: str, *, separator: str, width: int, first_line: int) -> PackedRows | None:
    """Whole lines at once, if each is plainly a row of `width` cells. Otherwise None."""
    if _CELL_END in text or _ROW_END in text or not separator.isascii():
        return None
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    data = np.frombuffer(bytearray(text if text.endswith("\n") else text + "\n", "utf-8"), np.uint8)
    row_ends, cell_ends = data == _NEWLINE, data == ord(separator)
    dropped = np.zeros(len(data), bool)
    if '"' in text:
        quotes = data == _QUOTE
        quoted = np.logical_xor.accumulate(quotes)
        cell_ends &= ~quoted
        opening, closing = quotes & quoted, quotes & ~quoted
        borders = row_ends | cell_ends | quotes
        astray = (opening[1:] & ~borders[:-1]).any() or (closing[:-1] & ~borders[1:]).any()
        if astray or (row_ends & quoted).any():
            return None
        dropped = quotes
        dropped[1:] &= ~(opening[1:] & closing[:-1])  # of a doubled quote, one stays
    ends = row_ends | cell_ends
    if separator != "\t" and " " in text:
        dropped |= _leading_spaces(data, ends)
    last_cells = row_ends[np.flatnonzero(ends)]
    n_rows = np.count_nonzero(last_cells)
    if len(last_cells) != n_rows * width or not last_cells[width - 1 :: width].all():
        return None
    np.putmask(data, cell_ends, ord(_CELL_END))
    np.putmask(data, row_ends, ord(_ROW_END))
    if dropped.any():
        data = data[~dropped]
    if _may_have_empty_row(data, has_no_break_space="\xa0" in text):
        return None
    return PackedRows(np.arange(n_rows) + first_line, data.tobytes())


def _leading_spaces(data: Array, ends: Bools) -> Bools:
    spaces, leading = data == _SPACE, np.zeros(len(data), bool)
    places = np.flatnonzero(spaces & np.roll(ends, 1))
    while len(places):
        leading[places] = True
        places = places[spaces[places + 1]] + 1
    return leading


def _may_have_empty_row(data: Array, *, has_no_break_space: bool) -> bool:
    starts = np.flatnonzero(np.roll(data == ord(_ROW_END), 1))
    if has_no_break_space:
        data = np.where(np.isin(data, list("\xa0".encode())), _SPACE, data)
    return bool((np.maximum.reduceat(data, starts) <= _SPACE).any())


class PackedTable:
    def __init__(self, pieces: Iterable[PackedRows], width: int) -> None:
        buffer = io.BytesIO()
        lines: list[Ints] = [np.zeros(0, int)]
        starts: list[Array] = [np.zeros(1, np.uint32)]
        for piece in pieces:
            data = np.frombuffer(piece.data, np.uint8)
            ends = np.flatnonzero((data == ord(_CELL_END)) | (data == ord(_ROW_END)))
            starts.append((ends + buffer.tell() + 1).astype(np.uint32))
            lines.append(piece.lines)
            buffer.write(piece.data)
        buffer.write(bytes(_SHORT_CELL))  # so that a window on the last cell fits
        self.data, self.lines = buffer.getvalue(), np.concatenate(lines)
        bounds = np.concatenate(starts)
        self.starts, self.next_starts = (
            bounds[:-1].reshape(-1, width),
            bounds[1:].reshape(-1, width),
        )
        self.columns = [
            PackedColumn(self.data, self.starts[:, i], self.next_starts[:, i]) for i in range(width)
        ]

    def parse_numbers(self) -> None:
        """Give each column that holds nothing but undressed numbers its values."""
        marks = [column.likely_mark() for column in self.columns]
        for mark in set(marks) - {None}:
            places = [place for place, own in enumerate(marks) if own == mark]
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # a word further down
                parsed = pd.read_csv(
                    io.BytesIO(self.data),
                    sep=_CELL_END,
                    lineterminator=_ROW_END,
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

    def is_empty(self) -> bool:
        return not any(self.text(row).strip() for row in map(int, np.flatnonzero(self._lengths())))

    def factorize(self) -> tuple[Ints, Array]:
        """Each row's place among the distinct texts, and those texts in order of appearance."""
        if self._longest > _SHORT_CELL:
            return pd.factorize(np.array(self.tolist(), object))
        codes = np.zeros(len(self._starts), int)
        for word in self._padded().view(np.uint64).T:
            word_codes, words = pd.factorize(word)
            codes = pd.factorize(codes * len(words) + word_codes)[0] if codes.any() else word_codes
        first_rows = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
        return codes, np.array(self.texts(first_rows), object)

    def likely_mark(self) -> str | None:
        """The decimal mark to try, or None if the first cells are not all undressed numbers."""
        for text in self._first_texts():
            match = _UNDRESSED.fullmatch(text)
            if match is None or _ZERO_PADDED.match(text):
                return None
            if match["mark"]:
                return match["mark"]
        return "."

    def offer(self, parsed: Array, mark: str) -> None:
        """Keep what the parser made of the cells, unless their text could mean something else."""
        if parsed.dtype.kind not in "if":
            return
        values: Floats = parsed.astype(np.float64, copy=False)
        if np.isinf(values).any() or np.isnan(values).all():
            return
        if parsed.dtype.kind == "f":
            rows = range(min(_PROBED_ROWS, len(values)))
            if any(shows_mark(self.text(row), mark) for row in rows):
                self.numbers = PlainNumbers(values, mark)
                return
            if self._longest > _SHORT_CELL or (self._padded() == ord(mark)).any():
                return
        if not self._may_be_zero_padded():
            self.numbers = PlainNumbers(values, None)

    def _first_texts(self) -> Iterable[str]:
        texts = (self.text(row) for row in range(min(_WORD, len(self._starts))))
        return (text for text in texts if text.strip().lower() not in NEVER_A_NUMBER)

    def _may_be_zero_padded(self) -> bool:
        first_bytes = np.frombuffer(self._data, np.uint8)[self._starts]
        suspect = (first_bytes == ord("0")) | (first_bytes <= _SPACE)
        return bool((suspect & (self._lengths() > 1)).any())

    def _lengths(self) -> Array:
        return self._next_starts - self._starts - 1

    @cached_property
    def _longest(self) -> int:
        return int(self._lengths().max())

    def _padded(self) -> Array:
        """A row of bytes for each cell, filled with zeros to a whole number of words."""
        width = max(1, -(-self._longest // _WORD)) * _WORD
        data = np.frombuffer(self._data, np.uint8)
        padded = np.lib.stride_tricks.sliding_window_view(data, width)[self._starts]
        padded *= np.tri(width + 1, width, -1, np.uint8)[self._lengths()]
        return padded
