"""True and false, or yes and no."""

from typing import Any

import numpy as np

from kinfold._types import Floats
from kinfold.columns._kind import Quantity
from kinfold.columns._raw_column import RawColumn

BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


class Boolean(Quantity):
    kind = "boolean"
    can_be_time = False

    @classmethod
    def detect(cls, cells: RawColumn) -> bool:
        texts = cells.evidence
        if not len(texts) or not all(text.lower() in BOOLEANS for text in texts):
            return False
        # Where `yes` stands only beside gaps or dashes, those are its other value: a category.
        return len({BOOLEANS[text.lower()] for text in texts}) == 2 or not cells.blank.any()

    @classmethod
    def read(cls, cells: RawColumn) -> Floats:
        words = [BOOLEANS.get(text.lower(), np.nan) for text in cells.texts]
        numbers = np.fmin(*cells.numbers)
        return cells.by_row(np.where(np.isin(numbers, (0, 1)), numbers, words), "boolean")

    def show(self, value: Any) -> str:
        return "yes" if value else "no"
