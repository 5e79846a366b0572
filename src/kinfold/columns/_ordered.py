"""Categories that stand in an order. A model takes a level's place in it as a quantity."""

import numpy as np

from kinfold._types import Array, Floats, Ints
from kinfold.columns._category import Category, Levels, levels_of, merge_spellings, spelling_key
from kinfold.columns._kind import Encoder
from kinfold.columns._numerals import Band, read_numbers
from kinfold.columns._raw_column import MANY_VALUES, RawColumn, as_text, once, tidy

_MOST_BANDS = 50
_BELOW_ALL = ("never", "none")


class Ordered(Category):
    kind = "ordered"

    @classmethod
    def detect(cls, cells: RawColumn) -> bool:
        return _is_declared(cells) or _bands_in_order(cells) is not None

    @classmethod
    def _why_no_category(cls, names: list[str], codes: Ints) -> str | None:
        return None

    @classmethod
    def _arrange(cls, cells: RawColumn, rows: Ints | slice) -> Levels:
        if not _is_declared(cells) and (bands := _bands_in_order(cells)):
            levels = merge_spellings(cells, levels_of(cells))
            return levels.in_order(sorted(levels.names, key=lambda n: bands.index(spelling_key(n))))
        if cells.declared is None:
            return super()._arrange(cells, rows)
        # With the levels that no training row has, since a new row may.
        names = dict.fromkeys(tidy(as_text(level)) for level in cells.declared.categories)
        return levels_of(cells).in_order([n for n in names if n and n not in cells.table.missing])

    def plain_encoder(self) -> Encoder:
        return _PlaceEncoder(self)


def _is_declared(cells: RawColumn) -> bool:
    return cells.declared is not None and bool(cells.declared.ordered)


@once
def _bands_in_order(cells: RawColumn) -> list[str] | None:
    """The levels' spelling keys, if they are a few numbers and bands that do not overlap."""
    if cells.plain or cells.holds or len(cells.texts) > _MOST_BANDS:
        return None
    if not any(Band.of(spelling_key(text)) for text in cells.texts):
        return None
    names = list(dict.fromkeys(map(spelling_key, levels_of(cells).names)))
    bands = list(map(Band.of, names))
    units = {band.unit for band in bands if band and band.unit}
    if len(units) > 1 or not any(bands) or bands.count(None) > MANY_VALUES:
        return None
    pairs = zip(names, bands, strict=True)
    limits = np.array([band.limits() if band else _as_limits(name) for name, band in pairs])
    for low, high in limits.transpose(1, 2, 0):  # under each decimal mark
        order = np.lexsort([high, low])
        if (high[order[:-1]] <= low[order[1:]]).all():
            return [names[place] for place in order]
    return None


def _as_limits(name: str) -> Floats:
    if name in _BELOW_ALL:
        return np.full((2, 2), -np.inf)
    return np.repeat(read_numbers([name]), 2, axis=1)


class _PlaceEncoder(Encoder):
    def encode(self, values: Array) -> Floats:
        return super().encode(np.where(values < 0, np.nan, values))
