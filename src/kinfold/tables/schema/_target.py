"""The target: which task it sets, and its values or classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array, Bools, Floats
from kinfold.columns import (
    MISSING,
    NEVER_A_CATEGORY,
    Number,
    Quantity,
    RawColumn,
    by_value,
    is_zero_padded,
    refuse_huge,
)
from kinfold.tables._limits import LARGEST_TARGET, MAX_CLASSES
from kinfold.tables.schema._order import evidence_of_order
from kinfold.tables.schema._roles import TypedTable
from kinfold.tables.schema._wild import refuse_wild_target

_FEW_VALUES = 10  # whole numbers, up to which a target may be the codes of classes


@dataclass(frozen=True, kw_only=True)
class Target:
    task: str
    reason: str
    classes: list[Any]  # as the user had them; empty for regression
    y: Array  # for every row: numbers, or places in `classes`
    present: Bools

    @property
    def kind(self) -> str:
        return "category" if self.classes else "number"


def read_target(table: TypedTable, name: str) -> Target:
    task, reason = _choose_task(table, name)
    column = table.cells[name]
    if task == "regression":
        y = Number.read(column)
        refuse_huge(column, y, LARGEST_TARGET)
        _refuse_tiny(column, y)
        refuse_wild_target(column, y, table.options.keep_lines)
        return Target(task=task, reason=reason, classes=[], y=y, present=~np.isnan(y))

    levels = table.labels(name)
    n_classes, n_rows = len(levels.names), len(levels.codes)
    if n_classes > MAX_CLASSES or n_classes > max(_FEW_VALUES, n_rows / 2):
        raise InputError(
            f"The target {name!r} has {n_classes:,} classes in {n_rows:,} rows, too many "
            f"to learn. If it is a quantity, pass {spell('task', 'regression')}."
        )
    names, codes = levels.in_order(by_value(levels.names))
    # A frame's numbers and booleans stay what they were.
    originals = dict(zip(column.texts, column.distinct.tolist(), strict=True))
    as_typed = all(isinstance(originals[text], int | float) for text in names)
    classes = [originals[text] for text in names] if as_typed else names
    if len(classes) == 1:
        raise InputError(
            f"The target is constant: every row has {classes[0]!r}. There is nothing to predict."
        )
    column.caveats += _labels_that_look_missing(names, table)
    return Target(task=task, reason=reason, classes=classes, y=codes, present=codes != MISSING)


def _choose_task(table: TypedTable, name: str) -> tuple[str, str]:
    if table.options.task:
        return table.options.task, "as asked"
    kind, cells = table.kinds[name], table.cells[name]
    if issubclass(kind, Quantity) and kind.can_be_time and not issubclass(kind, Number):
        raise InputError(
            f"The target {name!r} holds dates or times. Turn it into a number, such as a duration, "
            f"or pass {spell('task', 'classification')}."
        )
    if not issubclass(kind, Number) or (is_zero_padded(cells) and name not in table.asked):
        return "classification", "the target is not a quantity"
    numbers = kind.read(cells)
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if table.options.asks_for_series:
        return "regression", "a series is forecast as a quantity"
    few = len(distinct) <= min(_FEW_VALUES, len(numbers) // 3)
    if few and not (distinct % 1).any():
        reason = f"the target has {len(distinct):,} distinct whole numbers"
        ordered = len(distinct) > 2 and not table.options.asks_for_classes
        if ordered and (evidence := evidence_of_order(table, name, numbers)):
            return "regression", f"{reason}, and {evidence}"
        return "classification", reason
    if few and _differ_only_as_texts(cells):
        return "classification", "the target has labels such as 3.1 and 3.10, equal as numbers"
    task = "classification" if len(distinct) == 2 else "regression"
    return task, f"the target has {len(distinct):,} distinct numbers"


def _differ_only_as_texts(cells: RawColumn) -> bool:
    values = cells.numbers.point[np.unique(cells.texts, return_index=True)[1]]
    fractions = values[values % 1 > 0]
    return len(np.unique(fractions)) < len(fractions)


def _refuse_tiny(column: RawColumn, y: Floats) -> None:
    """A tiny target's squared errors would round to zero, and look like a perfect model's."""
    sizes = np.nan_to_num(np.abs(y))
    if 0 < sizes.max() < 1 / LARGEST_TARGET:
        raise InputError(
            f"{column.quote(int(sizes.argmax()))} is the largest target, and too small to compute "
            f"with: the limit is {1 / LARGEST_TARGET:g}. Give the column in a smaller unit."
        )


def _labels_that_look_missing(labels: list[str], table: TypedTable) -> Iterator[Caveat]:
    for label in labels:
        if label.lower() in NEVER_A_CATEGORY and label not in table.options.keep_values:
            yield Caveat(
                "label_looks_missing",
                f"The target's {label!r} is taken as a class. If it means missing, "
                f"pass {spell('missing', label)}.",
            )
