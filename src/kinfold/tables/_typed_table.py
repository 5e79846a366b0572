"""A table whose columns have been given their roles and kinds."""

from functools import cached_property
from typing import Any

import numpy as np

from kinfold._errors import InputError, spell
from kinfold._types import Floats
from kinfold.tables._conventions import Conventions
from kinfold.tables._options import ColumnOptions
from kinfold.tables._raw_column import RawColumn
from kinfold.tables._raw_table import RawTable

_GAPS_SEEN = 50  # of each column, to learn how the file writes a missing number


class TypedTable:
    """`target` may be None, for a table that is only looked at."""

    def __init__(self, table: RawTable, target: Any, options: ColumnOptions) -> None:
        self.raw, self.options = table, options
        self.roles = dict.fromkeys(table.columns, "feature") | _given_roles(table, target, options)
        self.forced = {table.require(name, "types"): kind for name, kind in options.types.items()}
        self.columns = {name: RawColumn(table, name, options) for name in table.columns}
        self.kinds = {
            name: self.forced.get(name) or column.kind
            for name, column in self.columns.items()
            if self.roles[name] != "left out"
        }
        self.conventions = Conventions(options)
        for name, kind in self.kinds.items():
            self.conventions.observe(self.columns[name], kind)

    def values(self, name: str, kind: str) -> Floats:
        return self.conventions.values(self.columns[name], kind)

    @cached_property
    def writes_na(self) -> bool:
        """Whether NA stands for a missing value among numbers, dates or booleans."""
        quantities = (self.columns[name] for name, kind in self.kinds.items() if kind != "category")
        return any(_has_na(column) for column in quantities if not column.typed)

    def facts(self) -> dict[str, str]:
        facts = dict(self.raw.facts)
        if self.conventions.mark() == ",":
            facts["decimal mark"] = ","
        if order := self.conventions.order():
            facts["dates"] = order
        return facts


def _has_na(column: RawColumn) -> bool:
    if column.plain is None:
        return "NA" in column.texts
    return "NA" in column.cells(np.flatnonzero(np.isnan(column.plain.values))[:_GAPS_SEEN])


def _given_roles(table: RawTable, target: Any, options: ColumnOptions) -> dict[str, str]:
    roles = {table.require(name, "drop"): "left out" for name in options.drop}
    for role, wanted in (("group", options.group), ("time", options.time), ("target", target)):
        if wanted is None:
            continue
        name = table.require(wanted, role)
        if role == "target" and name in roles:
            raise InputError(
                f"{name!r} is the target, so it cannot also be given to {spell('drop')}, "
                f"{spell('group')} or {spell('time')}."
            )
        roles[name] = role
    return roles
