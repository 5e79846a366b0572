"""Preprocessing that only fills, rescales and encodes each column, fitted for all splits at once.

Fitted on any training rows, such preprocessing is a few numbers for each column. That is what lets
work on the whole table serve every split, with nothing learnt from a split's test rows.
"""

from kinfold.engine.routes.columnwise._table import ColumnwiseTable, Scalings, read_columnwise

__all__ = ["ColumnwiseTable", "Scalings", "read_columnwise"]
