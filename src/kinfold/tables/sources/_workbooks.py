"""xlsx, xls and ods: choose the sheet, and find the table in it."""

import re
import zipfile
from collections.abc import Iterator
from datetime import date, datetime, time
from itertools import chain
from typing import IO, Any
from xml.parsers import expat

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook, PasswordError

from kinfold._errors import InputError, spell
from kinfold.columns import as_text
from kinfold.tables._limits import check_bytes, check_cells
from kinfold.tables._raw_table import FileReading, RawTable, Record
from kinfold.tables.sources._frames import stored_column
from kinfold.tables.text._layout import Layout

_BLOCK = 1 << 22
_CELL_ADDRESS = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"')


def read_workbook(reading: FileReading) -> Iterator[RawTable]:
    try:
        _check_size(reading)
        with reading.file.open() as stream:
            book = CalamineWorkbook.from_filelike(stream)
        name = reading.facts["sheet"] = _sheet_name(book, reading)
        values = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except PasswordError:
        raise InputError(f"{reading.file.name} has a password. Save it without one.") from None
    except (CalamineError, expat.ExpatError) as error:
        raise reading.damaged(error) from None
    # The table is found by the texts of the cells, and is then made of their values.
    records = (Record(line, list(map(as_text, row))) for line, row in enumerate(values, 1))
    layout = Layout(records, reading)
    lines = [row.line for row in chain(layout.first_rows, layout.rows(records))]
    layout.ending.close()
    columns = zip(*(values[line - 1] for line in lines), strict=True)
    yield layout.table([_column(cells) for cells in columns], np.array(lines))


def _sheet_name(book: CalamineWorkbook, reading: FileReading) -> str:
    names, wanted = book.sheet_names, reading.options.sheet
    if wanted is None or reading.facts.get("member", "").endswith(str(wanted)):
        # A sheet of one column or one row is a note, if there is anything else.
        sheets = zip(names, map(book.get_sheet_by_name, names), strict=True)
        sizes = {name: min(sheet.height, sheet.width, 2) for name, sheet in sheets}
        chosen = [name for name, size in sizes.items() if size == max(sizes.values())]
    else:
        chosen = [name for name in names if name.casefold() == str(wanted).casefold()]
    if not names:
        raise reading.damaged("it has no sheets")
    if len(chosen) != 1:
        listed = ", ".join(map(repr, chosen or names))
        raise InputError(f"Choose one of the workbook's sheets with {spell('sheet')}: {listed}.")
    return chosen[0]


def _column(cells: tuple[Any, ...]) -> pd.Series:
    if any(isinstance(cell, time) for cell in cells):
        cells = tuple(map(_past_midnight, cells))
    column = stored_column(pd.Series([None if c == "" else c for c in cells], dtype=object))
    return column.convert_dtypes() if column.dtype.kind == "f" else column  # 3.0 is typed as 3


def _past_midnight(cell: Any) -> Any:
    """Formatted as a time of day, 26:49 is stored as a moment on the calendar's first day."""
    if isinstance(cell, date) and cell.year == 1900:
        return pd.Timestamp(cell) - datetime(1899, 12, 31)
    return cell


def _check_size(reading: FileReading) -> None:
    """A sheet is read as a full rectangle, so one far-off cell in a tiny file can fill memory.

    An xls sheet cannot reach the limit.
    """
    check_bytes(reading.file.name, reading.file.size)
    if reading.file.format == "xls":
        return
    with reading.file.open() as stream, zipfile.ZipFile(stream) as archive:
        check_bytes(reading.file.name, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            with archive.open(member) as xml:  # this fails if the stated size was too small
                if reading.file.format == "xlsx":
                    _check_xlsx_part(xml)
                elif member.filename == "content.xml":
                    _OdsExtent().check(xml)


def _check_xlsx_part(xml: IO[bytes]) -> None:
    n_rows, n_columns, tail = 0, 0, b""
    while block := xml.read(_BLOCK):
        if found := _CELL_ADDRESS.findall(tail + block):
            n_columns = max(n_columns, *map(_column_number, {letters for letters, _ in found}))
            n_rows = max(n_rows, *map(int, {digits for _, digits in found}))
            check_cells(n_rows, n_columns)
        tail = block[-200:]


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


class _OdsExtent:
    """Follows how far a sheet's filled cells reach. One element may stand for a million rows."""

    def __init__(self) -> None:
        self._row = self._column = self._n_columns = 0

    def check(self, xml: IO[bytes]) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler = self._start
        parser.ParseFile(xml)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag == "table:table":
            self._row = self._n_columns = 0
        elif tag == "table:table-row":
            self._row += int(attributes.get("table:number-rows-repeated", 1))
            self._column = 0
        elif tag in ("table:table-cell", "table:covered-table-cell"):
            self._column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                self._n_columns = max(self._n_columns, self._column)
                check_cells(self._row, self._n_columns)
