"""Categories that stand in an order. A model takes a level's place in it as a quantity."""

import numpy as np

from kinfold._types import Array, Floats, Ints
from kinfold.columns._category import Category, Levels, levels_of
from kinfold.columns._kind import Encoder
from kinfold.columns._raw_column import RawColumn, as_text, tidy


class Ordered(Category):
    kind = "ordered"

    @classmethod
    def detect(cls, cells: RawColumn) -> bool:
        return cells.declared is not None and bool(cells.declared.ordered)

    @classmethod
    def _why_no_category(cls, names: list[str], codes: Ints) -> str | None:
        return None

    @classmethod
    def _arrange(cls, cells: RawColumn, rows: Ints | slice) -> Levels:
        if cells.declared is None:
            return super()._arrange(cells, rows)
        # With the levels that no training row has, since a new row may.
        names = dict.fromkeys(tidy(as_text(level)) for level in cells.declared.categories)
        return levels_of(cells).in_order([n for n in names if n and n not in cells.table.missing])

    def plain_encoder(self) -> Encoder:
        return _PlaceEncoder(self)


class _PlaceEncoder(Encoder):
    def encode(self, values: Array) -> Floats:
        return super().encode(np.where(values < 0, np.nan, values))
