"""A text file's table. No more than a block of the file is held as a string at once.

Regular blocks of lines are packed whole, and any others record by record.
"""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from types import TracebackType
from typing import Self

import numpy as np
from bs4 import UnicodeDammit

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold.tables import _limits
from kinfold.tables._raw_table import FileReading, RawTable, Record
from kinfold.tables.text._layout import Layout
from kinfold.tables.text._packing import PackedRows, PackedTable, pack_rows, pack_text
from kinfold.tables.text._separators import COMMENT, SPACES, choose_separator

_ENCODING_SAMPLE = 1 << 25
_COUNTED_BLOCK = 1 << 20
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_WORD = re.compile(r"[^\s,;|\"]*[^\x00-\x7f][^\s,;|\"]*")
_BLOCK = 1 << 18  # characters; few enough for the work on them to fit the processor's cache
_BATCH_CELLS = 200_000  # of records that are packed together
_LARGEST_CHUNK = 1 << 26  # bytes, for rows of very long cells


class TextFile:
    """An open text file. Within `with`, a decoding error is reported as bad input."""

    def __init__(self, reading: FileReading, encoding: str | None = None) -> None:
        self._reading = reading
        self.encoding = encoding or reading.options.encoding or _encoding(reading)
        reading.facts["encoding"] = self.encoding
        self.line = 0  # the last that was read

    def __enter__(self) -> Self:
        self._text = io.TextIOWrapper(self._reading.file.open(), self.encoding, newline="")
        self._field_limit = csv.field_size_limit(_limits.MAX_LINE)
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        csv.field_size_limit(self._field_limit)
        self._text.close()
        if isinstance(error, UnicodeError):
            raise InputError(
                f"{self._reading.file.name} is not {self.encoding} text. "
                f"Name its encoding with {spell('encoding')}."
            ) from None

    def reopened(self) -> "TextFile":
        return TextFile(self._reading, self.encoding)

    def lines(self, block: str = "") -> Iterator[str]:
        """The lines of `block`, if one is given. Otherwise the rest of the file's."""
        for text in io.StringIO(block, newline="") if block else iter(self._to_end_of_line, ""):
            self.line += 1
            yield text

    def block(self, size: int) -> str:
        """About `size` characters, in whole lines. The caller must add them to `line`."""
        return self._to_end_of_line(self._text.read(size))

    def _to_end_of_line(self, start: str = "") -> str:
        rest = self._text.readline(_limits.MAX_LINE + 1)
        text = (start + rest).removeprefix("" if self.line else "\ufeff")
        if "\0" in text:
            raise InputError(
                f"Line {self._line_after(text.partition(chr(0))[0])} holds a zero byte, so "
                f"{self._reading.file.name} is not {self.encoding} text. If it is UTF-16 with no "
                f"byte-order mark, pass {spell('encoding', 'utf-16-le')}. Otherwise mend it, or "
                "save the table as CSV."
            )
        if len(rest) > _limits.MAX_LINE:
            raise InputError(
                f"Line {self._line_after(start)} is over {_limits.MAX_LINE:,} characters long, "
                "which is the limit. Check that the file is a table, with a line for each row."
            )
        return text

    def _line_after(self, uncounted: str) -> int:
        return self.line + len(re.findall("\r\n?|\n", uncounted)) + 1

    def records(self, separator: str, block: str = "") -> Iterator[Record]:
        """`lines`, cut into cells. A quoted cell may run on past the end of the block."""
        lines, further = self.lines(block), self.lines()
        if separator == SPACES:
            lines, further = _single_spaced(lines), _single_spaced(further)
        dialect = csv.reader([], delimiter=separator, skipinitialspace=separator != "\t").dialect
        for text in lines:
            first = self.line
            is_comment = COMMENT.match(text)
            try:
                cells = next(
                    csv.reader([text] if is_comment else chain([text], lines, further), dialect)
                )
            except csv.Error as error:
                raise InputError(
                    f"Line {first} cannot be read ({error}). Check its quotes."
                ) from None
            if self.line > first and first not in self._reading.options.keep_lines:
                _refuse_swallowed_rows(first, cells, separator)
            yield Record(first, cells)

    def check_rows(self, width: int, *, separator: str, spared: int) -> None:
        """Refuse a file with too many cells, at the cost of counting its lines and no more.

        `spared` is how many lines, such as the header, are known not to be rows.
        """
        _limits.check_cells(0, width)
        if self._reading.file.size * width < _limits.MAX_CELLS:
            return
        n_rows, in_quotes = -spared, False
        with self.reopened() as again:
            while block := again.block(_COUNTED_BLOCK):
                data = np.frombuffer(f"\n{block}".encode(), np.uint8)
                ends, quotes = (data == ord("\n")) | (data == ord("\r")), data == ord('"')
                again.line += block.count("\n")
                if in_quotes or '"' in block:
                    quoted = np.logical_xor.accumulate(quotes) ^ in_quotes
                    ends[1:] &= ~quoted[1:]
                    in_quotes = bool(quoted[-1])
                filled = (data > ord(" ")) & (data != ord(separator)) & ~quotes
                n_rows += int(np.logical_or.reduceat(filled, np.flatnonzero(ends)).sum())
                _limits.check_cells(n_rows, width)


def _encoding(reading: FileReading) -> str:
    with reading.file.open() as stream:
        sample = stream.read(_ENCODING_SAMPLE)
    end = max(sample.rfind(b"\n"), sample.rfind(b"\r"))
    if len(sample) == _ENCODING_SAMPLE and end > 0:  # end on a whole character, in UTF-16 too
        sample = sample[: end + end % 2]
    # After a byte-order mark, the first that fits. Any bytes fit the last, so nothing is guessed.
    usual = reading.expected.encoding
    tried = ["utf-8", usual or "cp1252", "cp1252", "latin-1"]
    decoded = UnicodeDammit(sample, user_encodings=tried)
    name = codecs.lookup(decoded.original_encoding or "utf-8").name
    if name != usual and not name.startswith("utf"):
        text = decoded.unicode_markup or ""
        place = next(_NOT_ASCII.finditer(text)).start()
        word = _WORD.search(text[max(0, place - 20) : place + 20])
        reading.caveats.append(
            Caveat(
                "encoding_assumed",
                f"The file is not UTF-8, so {name} was assumed, which gives text such as "
                f"{word and word[0]!r}. If that is misspelt, name the file's encoding, as in "
                f"{spell('encoding', 'cp1250')}.",
            )
        )
    return name


def _single_spaced(lines: Iterable[str]) -> Iterator[str]:
    """The csv module skips repeated spaces, but not tabs, nor spaces that end a line."""
    return (text.replace("\t", " ").strip(" \r\n") + "\n" for text in lines)


def _refuse_swallowed_rows(line: int, cells: list[str], separator: str) -> None:
    """A quoted cell may span lines. If those look like whole rows, its quote was left open."""
    for number, cell in enumerate(cells, 1):
        if any(
            part.replace(separator + " ", "").count(separator) >= max(1, len(cells) - 1)
            for part in cell.splitlines()[1:]
        ):
            raise InputError(
                f"Line {line}, column {number}: a quote opens and takes in the rows below. Close "
                f"it, or pass {spell('keep_lines', line)} if that is all one cell."
            )


def read_text(reading: FileReading) -> Iterator[RawTable]:
    with TextFile(reading) as text:
        separator = reading.options.separator
        if separator is None:
            with text.reopened() as again:
                separator = choose_separator(again.lines(), reading.expected)
        reading.facts["separator"] = separator
        layout = Layout(text.records(separator), reading)
        pieces = _pieces(text, layout, reading)
        if reading.chunk is None:
            pieces = _within_limits(pieces, text, layout, reading)
        for first in pieces:
            packed = PackedTable(_one_chunk(chain([first], pieces), reading.chunk), layout.width)
            packed.parse_numbers()
            yield layout.table(packed.columns, packed.lines)


def _pieces(text: TextFile, layout: Layout, reading: FileReading) -> Iterator[PackedRows]:
    separator, chunk = reading.facts["separator"], reading.chunk
    batch = min(chunk or _BATCH_CELLS, _BATCH_CELLS // layout.width)
    yield from _packed(layout.first_rows, batch)
    size = min(_BLOCK, chunk * layout.width) if chunk else _BLOCK
    while block := text.block(size):
        reading.advance(len(block) / reading.file.size)
        packed = None
        if separator != SPACES and not layout.may_have_comments(block):
            packed = pack_text(
                block, separator=separator, width=layout.width, first_line=text.line + 1
            )
        if packed is not None and layout.takes_whole(packed):
            text.line += len(packed.lines)
            yield packed
        else:
            yield from _packed(layout.rows(text.records(separator, block)), batch)
    layout.ending.close()


def _packed(records: Iterable[Record], batch: int) -> Iterator[PackedRows]:
    records = iter(records)
    while rows := list(islice(records, batch)):
        yield pack_rows([row.line for row in rows], [row.cells for row in rows])


def _one_chunk(pieces: Iterator[PackedRows], chunk: int | None) -> Iterator[PackedRows]:
    n_rows = n_bytes = 0
    for piece in pieces:
        yield piece
        n_rows, n_bytes = n_rows + len(piece.lines), n_bytes + len(piece.data)
        if chunk and (n_rows >= chunk or n_bytes >= _LARGEST_CHUNK):
            return


def _within_limits(
    pieces: Iterator[PackedRows], text: TextFile, layout: Layout, reading: FileReading
) -> Iterator[PackedRows]:
    """If the rows so far suggest that the file may be past the limit, its lines are counted."""
    n_rows, n_bytes, counted = 0, 0, False
    for piece in pieces:
        n_rows, n_bytes = n_rows + len(piece.lines), n_bytes + len(piece.data)
        _limits.check_cells(n_rows, layout.width)
        likely_cells = n_rows * layout.width * reading.file.size / n_bytes
        if not counted and likely_cells > _limits.MAX_CELLS / 2:
            spared = layout.first_rows[0].line - 1 + len(reading.options.skip_lines)
            text.check_rows(layout.width, separator=reading.facts["separator"], spared=spared)
            counted = True
        yield piece
