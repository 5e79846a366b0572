"""Any source, a path or a data frame, as a `RawTable`."""

import gzip
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from kinfold._errors import InputError
from kinfold.tables._options import ColumnOptions, ReadOptions
from kinfold.tables._raw_table import Expected, FileReading, RawTable
from kinfold.tables.sources._arff import read_arff
from kinfold.tables.sources._declared import read_spss, read_stata
from kinfold.tables.sources._formats import opened
from kinfold.tables.sources._frames import (
    from_array,
    from_frame,
    is_array,
    read_parquet,
    with_named_index,
)
from kinfold.tables.sources._records import from_records, is_records
from kinfold.tables.sources._workbooks import read_workbook
from kinfold.tables.text._file import read_text

_READERS: dict[str, Callable[[FileReading], Iterator[RawTable]]] = {
    "text": read_text,
    "xlsx": read_workbook,
    "xls": read_workbook,
    "ods": read_workbook,
    "Parquet": read_parquet,
    "ARFF": read_arff,
    "Stata": read_stata,
    "SPSS": read_spss,
}
_DAMAGE = (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)


def read_table(
    source: Any,
    options: ReadOptions,
    target: Any,
    *,
    advance: Callable[[float], None] = lambda share: None,
) -> RawTable:
    """The whole table. `target` may be None. `advance` is told each further share that is read."""
    values = options.keep_values if isinstance(options, ColumnOptions) else ()
    expected = Expected(names=[] if target is None else [str(target)], values=values)
    [table] = read_in_chunks(source, options, expected=expected, chunk=None, advance=advance)
    return table


def read_in_chunks(
    source: Any,
    options: ReadOptions,
    *,
    expected: Expected,
    chunk: int | None,
    advance: Callable[[float], None] = lambda share: None,
) -> Iterator[RawTable]:
    """In pieces of about `chunk` rows, where the format allows it."""
    if is_records(source):
        yield from_records(source)
        return
    if is_array(source):
        yield from_array(source)
        return
    if not isinstance(source, str | os.PathLike):
        frame = source if options.header is False else with_named_index(source)
        yield from_frame(frame, {"format": "data frame"})
        return
    path = Path(source)
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if not path.stat().st_size:
        raise InputError(f"{path.name} is empty: it holds no rows.")
    facts = {"file": path.name}
    try:
        with opened(path, member=options.sheet, chunked=bool(chunk), facts=facts) as file:
            reading = FileReading(
                file=file,
                options=options,
                expected=expected,
                chunk=chunk,
                facts=facts,
                advance=advance,
            )
            yield from _READERS[file.format](reading)
    except _DAMAGE as error:
        raise InputError(f"{path.name} is damaged or cut short: {error}") from None
