"""Any source, a path or a data frame, as a `RawTable`."""

import csv
import gzip
import os
import zipfile
import zlib
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from python_calamine import CalamineError

from kinfold.tables._layout import RawTable, check_names, tables_from, tidy
from kinfold.tables._limits import check_cells
from kinfold.tables._options import ReadOptions
from kinfold.tables._records import as_text, text_records, workbook_records

_DAMAGE = (CalamineError, EOFError, csv.Error, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error)


def read_table(source: Any, options: ReadOptions, target: Any) -> RawTable:
    [table] = read_in_chunks(source, options, None, [str(target)])
    return table


def read_in_chunks(
    source: Any, options: ReadOptions, chunk: int | None, sought: list[str]
) -> Iterator[RawTable]:
    """`sought` are names of columns, by which a header is told from a title."""
    if not isinstance(source, str | os.PathLike):
        yield _from_frame(source, {"format": "data frame"})
        return
    path = Path(source)
    if not path.is_file():
        raise ValueError(f"There is no file {path}.")
    with path.open("rb") as stream:
        magic = stream.read(4)
    facts = {"file": path.name}
    try:
        if magic == b"PAR1":
            yield from _parquet(path, facts, chunk)
        elif magic == b"\xd0\xcf\x11\xe0":
            raise ValueError(
                f"{path.name} is an old or protected workbook. Save it as plain .xlsx."
            )
        elif magic == b"PK\x03\x04":
            yield from tables_from(
                workbook_records(path, options, facts), options, facts, chunk, sought
            )
        else:
            records = text_records(path, magic[:2] == b"\x1f\x8b", options, bool(chunk), facts)
            yield from tables_from(records, options, facts, chunk, sought)
    except _DAMAGE as error:
        raise ValueError(
            f"{path.name} is damaged, or is not CSV, gzip, xlsx or Parquet: {error}"
        ) from None


def _parquet(path: Path, facts: dict[str, str], chunk: int | None) -> Iterator[RawTable]:
    if find_spec("pyarrow") is None:
        raise ValueError("Reading Parquet needs pyarrow. Install it with: pip install pyarrow")
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        check_cells(
            min(file.metadata.num_rows, chunk or file.metadata.num_rows), file.metadata.num_columns
        )
        start = 0
        for part in file.iter_batches(chunk) if chunk and file.metadata.num_rows else [file.read()]:
            yield _from_frame(part.to_pandas(), facts, start)
            start += part.num_rows


def _from_frame(frame: Any, facts: dict[str, str], start: int = 0) -> RawTable:
    if type(frame).__module__.startswith("polars") and hasattr(frame, "get_columns"):
        frame = pd.DataFrame({column.name: column.to_list() for column in frame.get_columns()})
    if not isinstance(frame, pd.DataFrame):
        raise ValueError(
            f"The table is a {type(frame).__name__}. Give a path, or a pandas or Polars frame."
        )
    check_cells(*frame.shape)
    if not len(frame):
        raise ValueError("The table holds no rows.")
    names = [tidy(str(name)) for name in frame.columns]
    check_names(names)
    columns = {
        name: _cells(frame.iloc[:, i].reset_index(drop=True)) for i, name in enumerate(names)
    }
    return RawTable(columns, np.arange(len(frame)) + start, facts, unit="row")


def _cells(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "m":
        return column.dt.total_seconds()
    if column.dtype.kind in "iufb":
        return column
    values = column.astype(object)
    if pd.api.types.infer_dtype(values.dropna()) in (
        "integer",
        "floating",
        "mixed-integer-float",
        "boolean",
    ):
        return column if column.dtype == "category" else values.convert_dtypes()
    text = column.astype(object).map(as_text).where(column.notna(), "").astype(object)
    return text.astype("category") if column.dtype == "category" else text
