"""Whether a target of a few whole numbers is a quantity, such as a count, or codes of classes."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd

from kinfold._errors import InputError
from kinfold._types import Floats, Ints
from kinfold.columns import Number
from kinfold.tables.schema._roles import TypedTable

_CLASS_NAME = re.compile(
    r"\b(class|type|kind|category|code|id|cluster|group|segment|digit|species|cultivar|variety)\b"
)
_QUANTITY_NAME = re.compile(
    r"^(n|no|nr) \w|\b(counts?|cnt|num|number of|total|qty|quantity|ratings?|stars|score|quality"
    r"|satisfaction|visits|claims|children|goals|(bed|bath)?rooms|days|years|age)\b"
)
_MOST_ROWS, _MOST_FEATURES, _FEW_LEVELS = 3000, 100, 12
# By the number of values, the part of the columns' signal that must lie along their order. With
# fewer values, classes fall in line by chance more often.
_IN_LINE, _IN_LINE_OF_MANY = {3: 0.9, 4: 0.75}, 0.6
_OUT_OF_LINE = 0.4
_APART = 0.85  # an R² that three cuts of one smooth quantity hardly reach, but clusters can
_CLEAR = 3  # standard deviations
_PEAK = 3  # times the rarest value's rows


def evidence_of_order(table: TypedTable, name: str, y: Floats) -> str | None:
    """In words. `y` has three or more distinct values, and NaN for a blank."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower()
    if _CLASS_NAME.search(words):
        return None
    if _QUANTITY_NAME.search(words):
        return "is named as a quantity"
    rows = np.flatnonzero(~np.isnan(y))
    values, counts = np.unique(y[rows], return_counts=True)
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:_MOST_ROWS])
    features = list(islice(_features(table, name, rows), min(_MOST_FEATURES, len(rows) // 3)))
    in_line, r2 = _along_the_order(features, np.searchsorted(values, y[rows]))
    if in_line >= _IN_LINE.get(len(values), _IN_LINE_OF_MANY) and (len(values) > 3 or r2 < _APART):
        return "the other columns follow their order"
    if not in_line < _OUT_OF_LINE and len(values) > 3 and _is_one_hill(values, counts):
        return "they thin out from the commonest, as counts and ratings do"
    return None


def _features(table: TypedTable, target: str, rows: Ints) -> Iterator[Floats]:
    """Numbers as ranks, and indicators of the values of any other column that has few."""
    for name, kind in table.kinds.items():
        cells = table.cells[name]
        if name == target or table.roles[name] != "feature":
            continue
        if issubclass(kind, Number):
            with suppress(InputError):  # which is reported when the column's turn comes
                if not kind.why_left_out(cells, rows):
                    yield pd.Series(kind.read(cells)[rows]).rank(pct=True).fillna(0.5).to_numpy()
        elif len(cells.distinct) <= _FEW_LEVELS:
            yield from (1.0 * (cells.codes[rows] == code) for code in range(1, len(cells.distinct)))


def _along_the_order(features: list[Floats], places: Ints) -> tuple[float, float]:
    """Of all that a linear fit tells of the values (Pillai's trace), the part that it tells of
    their order, or NaN if it clearly tells nothing. Then that fit's R².
    """
    if not features:
        return np.nan, 0.0
    inputs = _basis(np.column_stack(features))
    n_rows, n_inputs = inputs.shape
    classes, order = _basis(np.eye(places.max() + 1)[places]), _basis(places[:, None].astype(float))
    chance = n_inputs / (n_rows - 1)  # the mean R² of noise
    whole = ((inputs.T @ classes) ** 2).sum() - chance * classes.shape[1]
    r2 = ((inputs.T @ order) ** 2).sum() - chance
    if whole <= _CLEAR * np.sqrt(2 * n_inputs * classes.shape[1]) / n_rows:
        return np.nan, 0.0
    return r2 / whole, r2 / (1 - chance)


def _basis(columns: Floats) -> Floats:
    """Orthonormal, of the centred columns."""
    left, sizes, _ = np.linalg.svd(columns - columns.mean(axis=0), full_matrices=False)
    return left[:, sizes > 1e-8 * sizes[0]]


def _is_one_hill(values: Floats, counts: Ints) -> bool:
    """Whether the values are consecutive, and their counts fall on each side of the largest."""
    if np.median(np.diff(values)) != 1 or counts.max() < _PEAK * counts.min():
        return False
    # The root of a count has a standard deviation of a half.
    rises, top = np.diff(np.sqrt(counts)), counts.argmax()
    return bool((rises[:top] > -1).all() and (rises[top:] < 1).all())
