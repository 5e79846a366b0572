"""Files and frames to typed columns. Knows no model.

`read_table` finds the table in a file (`_formats`, then that format's reader, and for text or a
sheet `_layout`). `make_dataset` types its columns (`_raw_column`), settles the file's decimal mark
and date order (`_conventions`), and makes features (`_features`). `NewRows` reads later files by
the `Schema` that came of it.
"""

from kinfold.tables._dataset import Dataset, make_dataset
from kinfold.tables._inspection import Inspection, inspect_table
from kinfold.tables._limits import MAX_CELLS, MIN_ROWS
from kinfold.tables._new_rows import NewRows
from kinfold.tables._options import KINDS, ColumnOptions, ReadOptions
from kinfold.tables._raw_table import as_text
from kinfold.tables._reading import read_table
from kinfold.tables._schema import FEATURE_KINDS, Feature, Schema

__all__ = [
    "FEATURE_KINDS",
    "KINDS",
    "MAX_CELLS",
    "MIN_ROWS",
    "ColumnOptions",
    "Dataset",
    "Feature",
    "Inspection",
    "NewRows",
    "ReadOptions",
    "Schema",
    "as_text",
    "inspect_table",
    "make_dataset",
    "read_table",
]
