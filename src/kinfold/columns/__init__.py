"""The kinds of column, each in one file that detects, parses and encodes it. Knows no model.

A `Column` parses a `RawColumn` to values, which a `ParsedTable` holds. `Encoders`, fitted
inside each split, turn those into features. Start at `_kind.py`.
"""

from kinfold.columns._boolean import BOOLEANS, Boolean
from kinfold.columns._category import Category, Levels, by_value, merge_spellings
from kinfold.columns._clock import is_clock
from kinfold.columns._date import DOTTED_MONTH, Date, is_date
from kinfold.columns._encoders import Encoders, ParsedTable, past_among
from kinfold.columns._kind import (
    FAR,
    LATER,
    MISSING,
    UNSEEN,
    WILD,
    Column,
    Feature,
    Learned,
    Quantity,
    Targets,
    distinct_texts,
    usual_span,
)
from kinfold.columns._measure import Measure
from kinfold.columns._number import Number, is_zero_padded, refuse_huge
from kinfold.columns._numerals import PlainNumbers, is_number, read_numbers, shows_mark
from kinfold.columns._raw_column import (
    NEVER_A_CATEGORY,
    NEVER_A_LABEL,
    NEVER_A_NUMBER,
    Conventions,
    RawColumn,
    StoredColumn,
    TableContext,
    Typed,
    as_text,
    tidy,
)
from kinfold.columns._registry import KINDS, column_from_state, detect_kind
from kinfold.columns._text import Text, TextEncoder
from kinfold.columns.past._calendar import Calendar
from kinfold.columns.past._column import TAIL, Past, PastEncoder, PastPlaces
from kinfold.columns.past._history import MAX_HISTORY, Key, SeriesHistory

__all__ = [
    "BOOLEANS",
    "DOTTED_MONTH",
    "FAR",
    "KINDS",
    "LATER",
    "MAX_HISTORY",
    "MISSING",
    "NEVER_A_CATEGORY",
    "NEVER_A_LABEL",
    "NEVER_A_NUMBER",
    "TAIL",
    "UNSEEN",
    "WILD",
    "Boolean",
    "Calendar",
    "Category",
    "Column",
    "Conventions",
    "Date",
    "Encoders",
    "Feature",
    "Key",
    "Learned",
    "Levels",
    "Measure",
    "Number",
    "ParsedTable",
    "Past",
    "PastEncoder",
    "PastPlaces",
    "PlainNumbers",
    "Quantity",
    "RawColumn",
    "SeriesHistory",
    "StoredColumn",
    "TableContext",
    "Targets",
    "Text",
    "TextEncoder",
    "Typed",
    "as_text",
    "by_value",
    "column_from_state",
    "detect_kind",
    "distinct_texts",
    "is_clock",
    "is_date",
    "is_number",
    "is_zero_padded",
    "merge_spellings",
    "past_among",
    "read_numbers",
    "refuse_huge",
    "shows_mark",
    "tidy",
    "usual_span",
]
