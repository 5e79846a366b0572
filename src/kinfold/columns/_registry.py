"""The kinds of column. `--type` takes their names."""

from kinfold._types import Params
from kinfold.columns._boolean import Boolean
from kinfold.columns._category import Category
from kinfold.columns._clock import Clock
from kinfold.columns._date import Date
from kinfold.columns._kind import Column
from kinfold.columns._measure import Measure
from kinfold.columns._number import Number
from kinfold.columns._ordered import Ordered
from kinfold.columns._raw_column import RawColumn
from kinfold.columns._text import Text
from kinfold.columns.past._column import Past

# A column is of the first kind that detects it, and a category takes anything.
KINDS: dict[str, type[Column]] = {
    kind.kind: kind for kind in (Boolean, Date, Ordered, Number, Clock, Measure, Text, Category)
}


def detect_kind(cells: RawColumn) -> type[Column]:
    return next(kind for kind in KINDS.values() if kind.detect(cells))


def column_from_state(state: Params) -> Column:
    if state["kind"] == Past.kind:
        return Past.from_state(state)
    if state["kind"] not in KINDS:
        raise ValueError(f"it has a column of the unknown kind {state['kind']!r}")
    return KINDS[state["kind"]].from_state(state)
