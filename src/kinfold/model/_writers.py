"""Write a table as CSV, Parquet or a workbook, a piece at a time. Users' text stays text."""

import csv
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from importlib.util import find_spec
from math import isfinite
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

from kinfold._atomic import replacing
from kinfold._errors import InputError
from kinfold._text import printable
from kinfold.columns import as_text

Write = Callable[[pd.DataFrame], None]  # takes the table's next rows

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"\s*[+-]?[$€£]?[\d.,' ]*([eE][+-]?\d+)?%?\s*")
_TAB_SEPARATED = (".tsv", ".tab")
_OTHER_FORMATS = re.compile(
    r"\.(xl[st][bmx]?|ods|(nd)?jsonl?|xml|html?|pdf|feather|arrow|orc|avro|arff|dta|sav|rds|pkl"
    r"|pickle|np[yz]|h5|db|sqlite|zip|gz|bz2|xz|zst)"
)
_SHEET_ROWS, _SHEET_CELL = 1_048_576, 32_767  # Excel's limits
_SHEET_DIGITS = 1e15  # past which Excel would round a whole number


def has_types(out: Path | None) -> bool:
    """Whether the format that the name asks for tells numbers from text."""
    return out is not None and out.suffix.lower() in _TYPED


@contextmanager
def table_writer(out: Path | None) -> Iterator[Write]:
    """To the file, in the format of its name, or else as CSV to standard output."""
    if out is None:
        yield _text_writer(sys.stdout)
        return
    suffix = out.suffix.lower()
    if suffix not in _TYPED and _OTHER_FORMATS.fullmatch(suffix):
        raise InputError(
            f"Kinfold does not write {suffix} files. End the name in .csv, .tsv, .xlsx or .parquet."
        )
    with replacing(out) as [draft]:
        if suffix in _TYPED:
            with _TYPED[suffix](draft) as write:
                yield write
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                yield _text_writer(file, "\t" if suffix in _TAB_SEPARATED else ",")


def write_frame(frame: pd.DataFrame, out: TextIO) -> None:
    _text_writer(out)(frame)


def _text_writer(out: TextIO, separator: str = ",") -> Write:
    writer, on_screen = csv.writer(out, delimiter=separator, lineterminator="\n"), out.isatty()
    started = False

    def safe(value: Any) -> str:
        """A spreadsheet would run a cell that starts like a formula, so it is marked as text."""
        text = value if isinstance(value, str) else "" if pd.isna(value) else as_text(value)
        if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
            text = "'" + text
        return printable(text) if on_screen else text.replace("\r\n", "\n").replace("\r", "\n")

    def write(frame: pd.DataFrame) -> None:
        nonlocal started
        if not started:
            writer.writerow(map(safe, frame))
        started = True
        writer.writerows(zip(*(map(safe, frame[name].tolist()) for name in frame), strict=True))

    return write


@contextmanager
def _parquet_writer(path: Path) -> Iterator[Write]:
    if find_spec("pyarrow") is None:
        raise InputError("Writing Parquet needs pyarrow. Install it with: pip install pyarrow")
    import pyarrow
    from pyarrow import parquet

    def array(column: pd.Series) -> Any:
        if column.dtype.kind in "iufb":
            return pyarrow.array(column, from_pandas=True)
        texts = [None if pd.isna(value) else as_text(value) or None for value in column.tolist()]
        return pyarrow.array(texts, pyarrow.string())

    with ExitStack() as stack:
        file = None

        def write(frame: pd.DataFrame) -> None:
            nonlocal file
            table = pyarrow.table({name: array(frame[name]) for name in frame})
            file = file or stack.enter_context(parquet.ParquetWriter(path, table.schema))
            file.write_table(table.cast(file.schema))

        yield write


@contextmanager
def _workbook_writer(path: Path) -> Iterator[Write]:
    from xlsxwriter import Workbook

    with path.open("wb") as file:
        book = Workbook(file, {"constant_memory": True})
        sheet, n_rows = book.add_worksheet("Predictions"), 0
        sheet.freeze_panes(1, 0)

        def write_row(values: Any, style: Any = None) -> None:
            nonlocal n_rows
            for place, value in enumerate(values):
                value = _sheet_value(value)
                if isinstance(value, bool):
                    sheet.write_boolean(n_rows, place, value)
                elif not isinstance(value, str):
                    sheet.write_number(n_rows, place, value)
                elif value:
                    sheet.write_string(n_rows, place, value, style)
            n_rows += 1

        def write(frame: pd.DataFrame) -> None:
            if not n_rows:
                write_row(frame, book.add_format({"bold": True}))
            if n_rows + len(frame) > _SHEET_ROWS:
                raise InputError(
                    f"A sheet holds at most {_SHEET_ROWS:,} rows. Write .csv or .parquet."
                )
            for row in zip(*(frame[name].tolist() for name in frame), strict=True):
                write_row(row)

        try:
            yield write
        finally:
            _close(book)


def _close(book: Any) -> None:
    from xlsxwriter.exceptions import FileCreateError

    try:
        book.close()
    except FileCreateError as error:
        raise error.args[0] from None  # the OSError, such as that of a full disk


def _sheet_value(value: Any) -> bool | float | str:
    if isinstance(value, float) and isfinite(value):
        return value
    if isinstance(value, int) and abs(value) < _SHEET_DIGITS:
        return value
    text = "" if pd.isna(value) else as_text(value)
    if len(text) > _SHEET_CELL:
        raise InputError(
            f"A sheet's cell holds at most {_SHEET_CELL:,} characters, and {text[:40]!r}… has "
            f"{len(text):,}. Write .csv or .parquet."
        )
    return text


_TYPED: dict[str, Callable[[Path], AbstractContextManager[Write]]] = {
    ".xlsx": _workbook_writer,
    ".parquet": _parquet_writer,
    ".pq": _parquet_writer,
}
