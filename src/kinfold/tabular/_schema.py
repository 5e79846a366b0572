"""The typed columns that a model was trained on. New rows are read by them, never retyped."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kinfold._types import Floats
from kinfold.tabular._cells import Cells

MISSING, UNSEEN = -1, -2  # the codes of a category that has none of its own


@dataclass(frozen=True)
class Feature:
    name: str
    kind: str
    categories: list[str] = field(default_factory=list)

    def read(self, cells: Cells, mark: str | None, order: str | None) -> Floats:
        """Numbers with NaN for missing, or for a category its code."""
        if self.kind != "category":
            return cells.values(self.kind, mark, order)
        names, codes = cells.categories()
        known = {name: code for code, name in enumerate(self.categories)}
        return np.array([*(known.get(name, UNSEEN) for name in names), MISSING], float)[codes]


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
    dates: str | None
