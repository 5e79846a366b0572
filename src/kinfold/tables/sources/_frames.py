"""Data frames and Parquet files, whose columns come with their types."""

from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from kinfold._errors import InputError
from kinfold.columns import BOOLEANS, Typed, as_text, is_number, tidy
from kinfold.tables._limits import check_cells
from kinfold.tables._raw_table import FileReading, RawTable, told_apart

_QUANTITIES = ("integer", "floating", "mixed-integer-float", "boolean")


def read_parquet(reading: FileReading) -> Iterator[RawTable]:
    if find_spec("pyarrow") is None:
        raise InputError("Reading Parquet needs pyarrow. Install it with: pip install pyarrow")
    from pyarrow import ArrowException, parquet

    try:
        with reading.file.open() as stream, parquet.ParquetFile(stream) as file:
            n_rows = file.metadata.num_rows
            check_cells(min(n_rows, reading.chunk or n_rows), file.metadata.num_columns)
            start = 0
            in_chunks = reading.chunk and n_rows
            for part in file.iter_batches(reading.chunk) if in_chunks else [file.read()]:
                # A float would lose the last digits of a long key beside a gap.
                frame = part.to_pandas(integer_object_nulls=True)
                yield from_frame(with_named_index(frame), reading.facts, start)
                start += part.num_rows
    except (ArrowException, OSError, KeyError, UnicodeError) as error:
        raise reading.damaged(error) from None


def with_named_index(frame: Any) -> Any:
    """An index that has a name was a column, and is one in the frame's CSV."""
    if not isinstance(frame, pd.DataFrame):
        return frame
    named = [name for name in frame.index.names if name is not None and name not in frame]
    return frame.reset_index(named) if named and len(set(named)) == len(named) else frame


def from_frame(frame: Any, facts: dict[str, str], start: int = 0) -> RawTable:
    """`start` is the position of its first row in the whole table."""
    is_pandas = isinstance(frame, pd.DataFrame)  # narwhals refuses its repeated names
    if not is_pandas:
        frame = nw.from_native(frame, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame):
            raise InputError(
                f"The table is a {type(frame).__name__}. Give a path, or a pandas or Polars frame."
            )
    check_cells(*frame.shape)
    if not len(frame):
        raise InputError("The table holds no rows.")
    names = told_apart([tidy(str(name)) for name in frame.columns], facts)
    if is_pandas:
        columns = [column.reset_index(drop=True) for _, column in frame.items()]
    else:
        columns = [_as_pandas(column) for column in frame.iter_columns()]
    stored = dict(zip(names, map(stored_column, columns), strict=True))
    return RawTable(stored, np.arange(len(frame)) + start, facts, unit="row")


def is_array(source: Any) -> bool:
    if isinstance(source, list | tuple):
        return True
    return hasattr(source, "__array__") and not hasattr(source, "columns")


def from_array(rows: Any) -> RawTable:
    """A 2-D array or nested lists, whose columns are named x0, x1 and so on."""
    # Without `object`, NumPy would make text of the numbers that stand beside any text.
    array = np.array(rows, object) if isinstance(rows, list | tuple) else np.asarray(rows)
    if array.ndim != 2 or not array.size:
        raise InputError(
            f"The table must have rows and columns, and this {type(rows).__name__} has the shape "
            f"{array.shape}. Reshape your data to two dimensions, with rows of equal length."
        )
    check_cells(*array.shape)
    dtype = object if array.dtype.kind in "OUS" else None
    columns = {
        f"x{place}": stored_column(pd.Series(column, dtype=dtype, copy=False))
        for place, column in enumerate(array.T.copy())
    }
    return RawTable(columns, np.arange(len(array)), {"format": "array"}, "row", is_array=True)


def _as_pandas(column: nw.Series[Any]) -> pd.Series:
    """Without `to_pandas`, which needs pyarrow."""
    if column.dtype.is_integer() and column.null_count():
        return pd.Series(column.to_list(), dtype=object)
    if column.dtype.is_integer() or column.dtype.is_float():
        return pd.Series(column.to_numpy())
    if isinstance(column.dtype, nw.Enum):
        levels = list(column.dtype.categories)
        if not all(is_number(str(level)) or str(level).lower() in BOOLEANS for level in levels):
            return pd.Series(pd.Categorical(column.to_list(), levels, ordered=True))
    return pd.Series(column.to_list())


def stored_column(column: pd.Series) -> pd.Series:
    """Each cell keeps its type if a kind of column reads that type. Any other becomes text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return _categorical(column)
    if isinstance(column.dtype, pd.PeriodDtype) and not str(column.dtype).startswith("period[Y"):
        return column.dt.to_timestamp()
    if column.dtype.kind in "iufbmM" or isinstance(column.dtype, pd.StringDtype):
        return column
    column = column.astype(object).where(column.notna(), None)
    held = pd.api.types.infer_dtype(column, skipna=True)
    if held in _QUANTITIES:
        return pd.Series(pd.array(column.to_numpy()))
    if held == "string":
        return column
    cells = (cell.item() if isinstance(cell, np.number | np.bool_) else cell for cell in column)
    return pd.Series([c if isinstance(c, Typed | None) else str(c) for c in cells], dtype=object)


def _categorical(column: pd.Series) -> pd.Series:
    levels = column.cat.categories
    if pd.api.types.infer_dtype(levels) in _QUANTITIES:
        return column
    places, texts = pd.factorize(np.array([*map(as_text, levels), ""], object))
    codes = places[column.cat.codes.to_numpy()]
    return pd.Series(pd.Categorical.from_codes(codes, texts, ordered=column.cat.ordered))
