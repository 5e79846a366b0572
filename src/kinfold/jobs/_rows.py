"""From a table to the rows that a job learns from, and those that it sets aside."""

from typing import Any

import numpy as np

from kinfold._errors import InputError, spell
from kinfold._types import Array, Floats
from kinfold.families import TrainingRows
from kinfold.inference import set_aside
from kinfold.jobs._options import JobOptions
from kinfold.tables import MIN_ROWS, Dataset, Schema

_MIN_UNITS = 4  # groups or times, for splits within splits


def rows_of(schema: Schema, X: Floats, y: Array) -> TrainingRows:
    categorical = np.array([feature.kind == "category" for feature in schema.features])
    return TrainingRows(X=X, categorical=categorical, y=y, n_classes=len(schema.classes))


def training_rows(data: Dataset) -> TrainingRows:
    return rows_of(data.schema, data.X, data.y)


def split_off_test(whole: Dataset, options: JobOptions) -> tuple[Dataset, Dataset | None]:
    data, test = whole, None
    if options.test_size is not None:
        parts = set_aside(
            np.arange(len(whole.y)),
            options.test_size,
            labels=whole.y if whole.schema.classes else None,
            groups=whole.groups,
            time=whole.time,
            seed=options.seed if whole.groups is None else options.random_state,
        )
        data, test = (whole.take(rows) for rows in parts)
        if len(test.y) < 2 or len(data.y) < MIN_ROWS:
            raise InputError(
                f"{spell('test_size', options.test_size)} leaves {len(test.y)} rows to test and "
                f"{len(data.y)} to learn from. It takes at least 2 and {MIN_ROWS}."
            )
    _require_units(data.groups, "groups", spell("group", options.group))
    _require_units(data.time, "times", spell("time", options.time))
    return data, test


def _require_units(units: Any, noun: str, option: str) -> None:
    if units is not None and (count := len(np.unique(units))) < _MIN_UNITS:
        raise InputError(
            f"Nested splits take at least {_MIN_UNITS} {noun}, and {option} gives {count}."
        )


def require_two_classes(data: Dataset, purpose: str) -> None:
    """So that every training set, at both levels, can have two."""
    if data.schema.classes:
        counts = np.bincount(data.y, minlength=len(data.schema.classes))
        second = np.argsort(counts)[-2]
        if counts[second] < 3:
            raise InputError(
                f"The class {data.schema.classes[second]!r} has too few rows ({counts[second]}) "
                f"for {purpose}, which takes two classes of at least 3 rows."
            )
