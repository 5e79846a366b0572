"""A naive forecast: a series' last value, or that of its last season."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinfold._types import Bools, Floats, Params
from kinfold.families._family import Cost, Family, FitSettings, Rows, TableSize


@dataclass
class Naive(Family):
    """It is given the target as changes, and in that form each naive forecast is a feature."""

    title, needs_past = "naive forecast", True

    params: Params
    place: int

    @classmethod
    def candidates(cls, size: TableSize, haste: int = 1) -> list[Params]:
        return [{"season": number} for number in range(size.n_naive)]

    @classmethod
    def cost(cls, size: TableSize, haste: int = 1) -> Cost:
        return Cost(2e-8 * size.n_rows * size.n_columns, 1e-8 * size.n_columns)

    @classmethod
    def fit(cls, rows: Rows, params: Params, settings: FitSettings) -> Self:
        assert rows.past is not None
        return cls(params, rows.past.first_naive + params["season"])

    def outputs(self, X: Floats) -> Floats:
        return np.nan_to_num(X[:, [self.place]])

    def reads(self, n_features: int) -> Bools:
        return np.arange(n_features) == self.place

    def describe(self) -> str:
        return "the last season's value" if self.params["season"] else "the last value"

    def to_state(self) -> Params:
        return {"place": self.place}

    @classmethod
    def from_state(cls, params: Params, state: Params, rows: Rows | None) -> Self:
        return cls(params, state["place"])


FAMILY = Naive
