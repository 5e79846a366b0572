"""A text file as lines, records or blocks. No more than a block of it is held at once."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from types import TracebackType
from typing import Self

import numpy as np
from bs4 import UnicodeDammit

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold.tables import _limits
from kinfold.tables._raw_table import Record
from kinfold.tables._request import Request
from kinfold.tables._separators import COMMENT, SPACES

_ENCODING_SAMPLE = 1 << 25
_COUNTED_BLOCK = 1 << 20
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_WORD = re.compile(r"[^\s,;|\"]*[^\x00-\x7f][^\s,;|\"]*")


class TextFile:
    """A context, within which text that cannot be decoded is reported as bad input."""

    def __init__(self, request: Request, encoding: str | None = None) -> None:
        self._request = request
        self.encoding = encoding or request.options.encoding or _encoding(request)
        request.facts["encoding"] = self.encoding
        self.line = 0  # the last that was read

    def __enter__(self) -> Self:
        stream = self._request.file.open()
        try:
            is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
            self._text = io.TextIOWrapper(
                stream, "utf-8-sig" if is_utf8 else self.encoding, newline=""
            )
        except LookupError:
            stream.close()
            raise InputError(
                f"{spell('encoding', self.encoding)} is not known. Try utf-8 or cp1252."
            ) from None
        return self

    def __exit__(self, kind: object, error: object, traceback: TracebackType | None) -> None:
        self._text.close()
        if isinstance(error, UnicodeError):
            raise InputError(
                f"{self._request.file.name} is not {self.encoding} text. "
                f"Name its encoding with {spell('encoding')}."
            ) from None

    def reopened(self) -> "TextFile":
        return TextFile(self._request, self.encoding)

    def lines(self, block: str = "") -> Iterator[str]:
        """The lines of a block that was just read; or with none, those that follow in the file."""
        for text in io.StringIO(block, newline="") if block else iter(self._to_end_of_line, ""):
            self.line += 1
            yield text

    def block(self, size: int) -> str:
        """About `size` characters, in whole lines. The caller counts them, or passes them on."""
        return self._to_end_of_line(self._text.read(size))

    def _to_end_of_line(self, start: str = "") -> str:
        rest = self._text.readline(_limits.MAX_LINE + 1)
        text = start + rest
        if "\0" in text:
            raise InputError(
                f"Line {self._line_after(text.partition(chr(0))[0])} holds a zero byte, so "
                f"{self._request.file.name} is not {self.encoding} text. If it is UTF-16 with no "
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
        """Of the same lines as `lines`. A quoted cell may run on past the end of a block."""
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
            if self.line > first and first not in self._request.options.keep_lines:
                _refuse_swallowed_rows(first, cells, separator)
            yield Record(first, cells)

    def check_rows(self, width: int, *, separator: str, spared: int) -> None:
        """Refuse a file with too many cells, at the cost of counting its lines and no more.

        `spared` of its lines are known to be no rows.
        """
        _limits.check_cells(0, width)
        if self._request.file.size * width < _limits.MAX_CELLS:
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


def _encoding(request: Request) -> str:
    with request.file.open() as stream:
        sample = stream.read(_ENCODING_SAMPLE)
    end = max(sample.rfind(b"\n"), sample.rfind(b"\r"))
    if len(sample) == _ENCODING_SAMPLE and end > 0:  # end on a whole character, in UTF-16 too
        sample = sample[: end + end % 2]
    # A model's own encoding comes after UTF-8, which other text is all but never valid in.
    usual = request.expected.encoding or "utf-8"
    likely = [usual, "utf-8"] if usual.lower().startswith("utf") else ["utf-8", usual]
    decoded = UnicodeDammit(sample, user_encodings=[*likely, "windows-1252"])
    found = decoded.original_encoding or "utf-8"
    if found == usual:
        return usual
    name = re.sub("-[lb]e$", "", codecs.lookup(found).name)  # a byte-order mark told the order
    text = decoded.unicode_markup or ""
    if not name.startswith("utf") and (odd := _NOT_ASCII.search(text)):
        word = _WORD.search(text[max(0, odd.start() - 20) : odd.end() + 20])
        request.caveats.append(
            Caveat(
                "encoding_assumed",
                f"The file is not UTF-8, so {name} was assumed, which gives text such as "
                f"{(word or odd)[0]!r}. If that is misspelt, name the file's encoding, as in "
                f"{spell('encoding', 'cp1250')}.",
            )
        )
    return name


def _single_spaced(lines: Iterable[str]) -> Iterator[str]:
    """The csv module takes a run of spaces for one, but not a tab, nor spaces that end a line."""
    return (text.replace("\t", " ").strip(" \r\n") + "\n" for text in lines)


def _refuse_swallowed_rows(line: int, cells: list[str], separator: str) -> None:
    """A cell may span lines, but not lines that are whole rows themselves."""
    for number, cell in enumerate(cells, 1):
        if any(
            part.replace(separator + " ", "").count(separator) >= max(1, len(cells) - 1)
            for part in cell.splitlines()[1:]
        ):
            raise InputError(
                f"Line {line}, column {number}: a quote opens and takes in the rows below. Close "
                f"it, or pass {spell('keep_lines', line)} if that is all one cell."
            )
