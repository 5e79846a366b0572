"""A table's parsed columns, and the encoders that turn them into the features of a model."""

from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from kinfold._types import Array, Floats, Params
from kinfold.columns._kind import Column, Encoder, Quantity, Targets
from kinfold.columns.past._column import Past, PastEncoder, PastPlaces


def past_among(columns: list[Column]) -> Past | None:
    """A table of series has it as its last column."""
    return columns[-1] if isinstance(columns[-1], Past) else None


class ParsedTable:
    """The values of some rows: an array for each column, with rows along its first axis."""

    def __init__(self, columns: list[Column], arrays: list[Array]) -> None:
        self.columns = columns
        self._arrays = {column.name: array for column, array in zip(columns, arrays, strict=True)}

    @classmethod
    def concatenate(cls, tables: list["ParsedTable"]) -> Self:
        columns = tables[0].columns
        return cls(columns, [np.concatenate([t.values(c.name) for t in tables]) for c in columns])

    @property
    def past(self) -> Past | None:
        return past_among(self.columns)

    def __len__(self) -> int:
        return len(self._arrays[self.columns[0].name])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self.columns)

    def take(self, rows: Any) -> "ParsedTable":
        """`rows` are positions, a mask or a slice."""
        return ParsedTable(self.columns, [array[rows] for array in self._arrays.values()])

    __getitem__ = take

    def values(self, name: str) -> Array:
        return self._arrays[name]

    def column(self, name: str) -> Column:
        return next(column for column in self.columns if column.name == name)

    def times(self, name: str) -> Floats:
        column = self.column(name)
        assert isinstance(column, Quantity)
        return column.times(self.values(name))

    def to_frame(self) -> pd.DataFrame:
        """The values side by side, in numbered columns. A date, for one, takes several."""
        blocks = [pd.DataFrame(array.reshape(len(self), -1)) for array in self._arrays.values()]
        return pd.concat(blocks, axis=1, ignore_index=True)


class Encoders:
    """One fitted encoder for each column."""

    def __init__(self, encoders: list[Encoder]) -> None:
        self._encoders = encoders
        self.columns = [encoder.column for encoder in encoders]
        self.features = [feature for encoder in encoders for feature in encoder.features]
        self.categorical = np.array([feature.is_category for feature in self.features], bool)
        self.past: PastPlaces | None = None
        if encoders and isinstance(last := encoders[-1], PastEncoder):
            self.past = last.places_among(self.features)

    @classmethod
    def fit(cls, table: ParsedTable, targets: Targets) -> tuple[Self, Floats]:
        """With the features to train on. An encoder that reads the target makes each row's without
        that row, so they may differ from what `encode` gives.
        """
        fits = [column.fit_encoder(table.values(column.name), targets) for column in table.columns]
        return cls([encoder for encoder, _ in fits]), _side_by_side([X for _, X in fits])

    @classmethod
    def plain(cls, table: ParsedTable) -> Self:
        """These learn nothing from rows, so that one encoding serves every split."""
        encoders = (column.plain_encoder() for column in table.columns)
        return cls([encoder for encoder in encoders if encoder.features])

    def encode(self, table: ParsedTable) -> Floats:
        return _side_by_side([e.encode(table.values(e.column.name)) for e in self._encoders])

    def of(self, column: str) -> Encoder:
        return next(encoder for encoder in self._encoders if encoder.column.name == column)

    def places_of(self, column: str) -> list[int]:
        """Those of a column's features."""
        return self._places.get(column, [])

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = {}
        for place, feature in enumerate(self.features):
            places.setdefault(feature.column, []).append(place)
        return places

    def to_state(self) -> list[Params]:
        return [encoder.to_state() for encoder in self._encoders]

    @classmethod
    def from_state(cls, columns: list[Column], states: list[Params]) -> Self:
        return cls([c.restore_encoder(state) for c, state in zip(columns, states, strict=True)])


def _side_by_side(blocks: list[Floats]) -> Floats:
    # Filling rows and then transposing is faster than filling columns.
    return np.ascontiguousarray(np.concatenate([block.T for block in blocks]).T)
