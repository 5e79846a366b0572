"""Files and frames to typed columns. Knows no model."""

from kinfold.tables._dataset import MIN_ROWS, Dataset, make_dataset
from kinfold.tables._limits import MAX_CELLS
from kinfold.tables._new_rows import NewRows
from kinfold.tables._options import KINDS, ColumnOptions, ReadOptions
from kinfold.tables._reading import read_table
from kinfold.tables._records import as_text
from kinfold.tables._schema import Feature, Schema

__all__ = [
    "KINDS",
    "MAX_CELLS",
    "MIN_ROWS",
    "ColumnOptions",
    "Dataset",
    "Feature",
    "NewRows",
    "ReadOptions",
    "Schema",
    "as_text",
    "make_dataset",
    "read_table",
]
