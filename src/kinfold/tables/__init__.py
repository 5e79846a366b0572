"""Files and frames to typed columns. Knows no model.

`read_table` finds the table in a source. `make_dataset` gives its columns their roles and kinds,
and parses them. `NewRows` reads later tables by the `Schema` that came of it.
"""

from kinfold.columns import as_text
from kinfold.tables._limits import MAX_CELLS, MIN_ROWS
from kinfold.tables._options import ColumnOptions, ReadOptions, SeriesOptions
from kinfold.tables._raw_table import RawTable
from kinfold.tables.schema._dataset import Dataset, make_dataset, read_features
from kinfold.tables.schema._extras import read_weights
from kinfold.tables.schema._inspection import Inspection, inspect_table
from kinfold.tables.schema._new_rows import NewRows
from kinfold.tables.schema._roles import ColumnNote
from kinfold.tables.schema._schema import Schema
from kinfold.tables.schema._sequel import Sequel
from kinfold.tables.schema._series import level_names, number_series
from kinfold.tables.sources._reading import read_table

__all__ = [
    "MAX_CELLS",
    "MIN_ROWS",
    "ColumnNote",
    "ColumnOptions",
    "Dataset",
    "Inspection",
    "NewRows",
    "RawTable",
    "ReadOptions",
    "Schema",
    "Sequel",
    "SeriesOptions",
    "as_text",
    "inspect_table",
    "level_names",
    "make_dataset",
    "number_series",
    "read_features",
    "read_table",
    "read_weights",
]
