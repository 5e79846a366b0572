"""The typed columns that a model was trained on. New rows are read by them, never retyped."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kinfold._types import Floats
from kinfold.tables._cells import RawColumn
from kinfold.tables._numbers import read_numbers

MISSING, UNSEEN = -1, -2  # the codes of a category that has none of its own


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str
    categories: list[str] = field(default_factory=list)

    def read(self, cells: RawColumn, mark: str | None, order: str | None) -> Floats:
        """Numbers with NaN for missing, or for a category its code."""
        if self.kind != "category":
            return cells.values(self.kind, mark, order)
        names, codes = cells.categories()
        known = {name: code for code, name in enumerate(self.categories)}
        found = [known[name] if name in known else self._by_value(name) for name in names]
        return np.array([*found, MISSING], float)[codes]

    def _by_value(self, name: str) -> int:
        """A frame holds the number 1 where a file has 1.0 or 01."""
        equal = np.flatnonzero(self._numbers == read_numbers(np.array([name], object)).point)
        return int(equal[0]) if len(equal) == 1 else UNSEEN

    @cached_property
    def _numbers(self) -> Floats:
        return read_numbers(np.array(self.categories, object)).point


@dataclass(frozen=True)
class Schema:
    features: list[Feature]
    target: str
    task: str
    classes: list[Any]  # as the user had them; empty for regression
    # How the training file was written, which a file to predict on is likely to share.
    columns: list[str]
    header: bool
    missing: list[str]
    decimal: str | None
    dates: str | None
