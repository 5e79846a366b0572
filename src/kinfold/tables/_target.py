"""The target: which task it sets, and its values or classes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array, Bools, Floats
from kinfold.tables._categories import (
    MISSING,
    alike_spellings,
    by_value,
    merged,
    read_labels,
    spelling_caveats,
)
from kinfold.tables._limits import LARGEST_TARGET, MAX_CLASSES
from kinfold.tables._missing import NEVER_A_CATEGORY
from kinfold.tables._raw_column import RawColumn
from kinfold.tables._screening import refuse_huge
from kinfold.tables._typed_table import TypedTable

_FEW_VALUES = 10  # whole numbers, up to which a target is taken for classes


@dataclass(frozen=True, kw_only=True)
class Target:
    task: str
    reason: str
    classes: list[Any]  # as the user had them; empty for regression
    y: Array  # for every row: numbers, or places in `classes`
    present: Bools
    caveats: list[Caveat]

    @property
    def kind(self) -> str:
        return "category" if self.classes else "number"


def read_target(table: TypedTable, name: str, enrich: bool) -> Target:
    task, reason = _choose_task(table, name)
    column = table.columns[name]
    if task == "regression":
        y = table.values(name, "number")
        refuse_huge(column, y, LARGEST_TARGET)
        _refuse_tiny(column, y)
        caveats = [caveat] if (caveat := column.footnote_caveat()) else []
        return Target(
            task=task, reason=reason, classes=[], y=y, present=~np.isnan(y), caveats=caveats
        )

    levels = read_labels(column)
    alike = alike_spellings(levels, table.options.keep_values)
    if enrich:
        levels = merged(levels, alike)
    n_classes, n_rows = len(levels.names), len(levels.codes)
    if n_classes > MAX_CLASSES or n_classes > max(_FEW_VALUES, n_rows / 2):
        raise InputError(
            f"The target {name!r} has {n_classes:,} classes in {n_rows:,} rows, too many "
            f"to learn. If it is a quantity, pass {spell('task', 'regression')}."
        )
    names, codes = levels.in_order(by_value(levels.names))
    # A frame's numbers and booleans stay what they were.
    originals = dict(zip(column.texts, column.distinct.tolist(), strict=True))
    classes = [text if isinstance(originals[text], str) else originals[text] for text in names]
    if len(classes) == 1:
        raise InputError(
            f"The target is constant: every row has {classes[0]!r}. There is nothing to predict."
        )
    caveats = list(_labels_that_look_missing(names, table))
    caveats += spelling_caveats(name, alike, are_merged=True) if enrich else _alike_labels(alike)
    return Target(
        task=task,
        reason=reason,
        classes=classes,
        y=codes,
        present=codes != MISSING,
        caveats=caveats,
    )


def _choose_task(table: TypedTable, name: str) -> tuple[str, str]:
    if table.options.task:
        return table.options.task, "as asked"
    if table.kinds[name] in ("date", "clock"):
        raise InputError(
            f"The target {name!r} holds dates or times. Turn it into a number, such as a duration, "
            f"or pass {spell('task', 'classification')}."
        )
    if table.kinds[name] != "number":
        return "classification", "the target is not a quantity"
    numbers = table.values(name, "number")
    distinct = np.unique(numbers[~np.isnan(numbers)])
    if len(distinct) <= min(_FEW_VALUES, len(numbers) // 3) and not (distinct % 1).any():
        return "classification", f"the target has {len(distinct):,} distinct whole numbers"
    task = "classification" if len(distinct) == 2 else "regression"
    return task, f"the target has {len(distinct):,} distinct numbers"


def _refuse_tiny(column: RawColumn, y: Floats) -> None:
    """Its squared errors would all round to zero, which would pass for a perfect model."""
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


def _alike_labels(alike: list[list[str]]) -> Iterator[Caveat]:
    for usual, *others in alike:
        for other in others:
            yield Caveat(
                "labels_differ_in_case",
                f"The target's {usual!r} and {other!r} are taken as two classes. "
                "If they are one, spell them alike.",
            )
