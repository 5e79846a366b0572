"""Text files and workbooks as numbered records of text."""

import codecs
import csv
import datetime
import gzip
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from charset_normalizer import from_bytes
from python_calamine import CalamineWorkbook

from kinfold.tables._limits import check_text_size, check_workbook
from kinfold.tables._options import ReadOptions

_SEPARATORS = "\t;|,"  # the comma last, since it may be a decimal mark
_ENCODING_SAMPLE = 1 << 25
_SEPARATOR_SAMPLE = 1 << 15


class TypedNumber(str):
    """The text of a workbook's numeric cell, to which no decimal mark applies."""


class Record(NamedTuple):
    line: int
    cells: list[str]


def text_records(
    path: Path, packed: bool, options: ReadOptions, chunked: bool, facts: dict[str, str]
) -> Iterator[Record]:
    """`facts` is told the encoding and the separator."""
    check_text_size(path, packed, chunked)
    with gzip.open(path) if packed else path.open("rb") as stream:
        encoding = facts["encoding"] = options.encoding or _encoding(stream.read(_ENCODING_SAMPLE))
        stream.seek(0)
        line = 1
        try:
            codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
            text = io.TextIOWrapper(stream, codec, newline="")
            separator = options.separator or _separator(text.readlines(_SEPARATOR_SAMPLE))
            facts["separator"] = separator
            text.seek(0)
            reader = csv.reader(text, delimiter=separator, skipinitialspace=separator != "\t")
            for cells in reader:
                if reader.line_num > line and line not in options.keep_lines:
                    _refuse_swallowed_rows(line, cells, separator)
                yield Record(line, cells)
                line = reader.line_num + 1
        except LookupError:
            raise ValueError(f"--encoding {encoding} is not known. Try utf-8 or cp1252.") from None
        except UnicodeError:
            raise ValueError(f"{path.name} is not {encoding} text. Name its --encoding.") from None
        except csv.Error as error:
            raise ValueError(f"Line {line} cannot be read ({error}). Check its quotes.") from None


def _refuse_swallowed_rows(line: int, cells: list[str], separator: str) -> None:
    """A cell may span lines, but not lines that are whole rows themselves."""
    for number, cell in enumerate(cells, 1):
        if any(
            part.replace(separator + " ", "").count(separator) >= max(1, len(cells) - 1)
            for part in cell.splitlines()[1:]
        ):
            raise ValueError(
                f"Line {line}, column {number}: a quote opens and takes in the rows below. Close "
                f"it, or pass --keep-line {line} if that is all one cell."
            )


def _encoding(sample: bytes) -> str:
    if len(sample) == _ENCODING_SAMPLE:  # end on a whole character
        sample = sample[: sample.rfind(b"\n") // 2 * 2].rstrip(bytes(range(128, 256)))
    match = from_bytes(sample, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if match is None:
        raise ValueError(
            "The file is not UTF-8, UTF-16 or Windows-1252 text. If it is a table in another "
            "encoding, name that with --encoding."
        )
    return codecs.lookup(match.encoding).name


def _separator(lines: list[str]) -> str:
    unquoted = re.sub(r'"[^"]*"', "q", "".join(lines))
    divided = [line for line in unquoted.splitlines() if set(line) & set(_SEPARATORS)]
    present = [separator for separator in _SEPARATORS if separator in unquoted]
    if len(present) < 2:
        return "".join(present) or ","  # there is nothing to choose between
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff("\n".join(divided), _SEPARATORS).delimiter
    except csv.Error:
        raise ValueError(
            "The separator is unclear, perhaps because lines differ in their number of cells. "
            "Name it, as in --separator ','."
        ) from None


def workbook_records(path: Path, options: ReadOptions, facts: dict[str, str]) -> Iterator[Record]:
    check_workbook(path)
    with path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    names = book.sheet_names
    if options.sheet is None:
        # A sheet of one column or one row is a note, if there is anything else.
        sheets = zip(names, map(book.get_sheet_by_name, names), strict=True)
        sizes = {name: min(sheet.height, sheet.width, 2) for name, sheet in sheets}
        chosen = [name for name, size in sizes.items() if size == max(sizes.values())]
    else:
        chosen = [name for name in names if name.casefold() == str(options.sheet).casefold()]
    if len(chosen) != 1:
        listed = ", ".join(map(repr, chosen or names))
        raise ValueError(f"Choose one of the workbook's sheets with --sheet: {listed}.")
    facts["sheet"] = chosen[0]
    rows = book.get_sheet_by_name(chosen[0]).to_python(skip_empty_area=False)
    for line, row in enumerate(rows, 1):
        yield Record(line, [_workbook_text(value) for value in row])


def _workbook_text(value: Any) -> str:
    """A typed number must not pass for text in another locale, as 2.131 would for 2131."""
    text = as_text(value)
    return TypedNumber(text) if isinstance(value, float) else text


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
