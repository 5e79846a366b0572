"""How a table is read, column by column. A fault is listed, and the other columns still shown."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError
from kinfold._types import Ints
from kinfold.columns import Targets, as_text
from kinfold.tables._options import ColumnOptions
from kinfold.tables._raw_table import RawTable
from kinfold.tables.schema._dataset import caveats_of, rows_with_target, screen, target_use
from kinfold.tables.schema._roles import ColumnNote, ColumnUse, TypedTable
from kinfold.tables.schema._series import name_the_time
from kinfold.tables.schema._target import read_target

_FIRST_VALUES = 3


@dataclass(frozen=True)
class InspectedColumn:
    note: ColumnNote  # whose role may also be "unreadable"
    first_values: list[str]  # as they were understood, or as typed if the column is not used


@dataclass(kw_only=True)
class Inspection:
    facts: dict[str, str]
    n_rows: int
    task: str | None = None
    task_reason: str | None = None
    columns: list[InspectedColumn] = field(default_factory=list)
    warnings: list[Caveat] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # each would stop `make_dataset`

    @contextmanager
    def listing_faults(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.faults.append(str(error))


def inspect_table(raw: RawTable, target: Any, options: ColumnOptions) -> Inspection:
    """`target` may be None."""
    typed = TypedTable(raw, target, options)
    found = Inspection(facts=typed.facts(), n_rows=len(raw.lines))
    target_name = None if target is None else raw.require(target, "target")
    uses: dict[str, ColumnUse] = {}
    rows: Ints | slice = slice(None)
    with found.listing_faults():
        name_the_time(typed)
    targets = None
    if target_name is not None:
        with found.listing_faults():
            known = read_target(typed, target_name)
            found.task, found.task_reason = known.task, known.reason
            uses[target_name] = target_use(target_name, known)
            rows = rows_with_target(known)
            targets = Targets(known.y[rows], len(known.classes))

    for name in (name for name in typed.cells if name != target_name):
        with found.listing_faults():
            uses[name] = typed.use(name, rows)
    if targets and not found.faults:
        with found.listing_faults():
            _, screened, _, found.warnings = screen(typed, list(uses.values()), rows, known)
            uses = {use.note.name: use for use in screened}

    for name, cells in typed.cells.items():
        use = uses.get(name) or ColumnUse(ColumnNote(name, "unreadable", typed.kinds[name].kind))
        shown = cells.texts_of(np.arange(len(raw.lines))[rows][:_FIRST_VALUES])
        if name == target_name and targets and not targets.n_classes:
            shown = [as_text(float(f"{value:.10g}")) for value in targets.y[:_FIRST_VALUES]]
        elif use.learned:
            column, values = use.learned.column, use.learned.values[:_FIRST_VALUES]
            pairs = zip(values, column.is_missing(values), strict=True)
            shown = ["" if missing else column.show(value) for value, missing in pairs]
        found.columns.append(InspectedColumn(use.note, shown))
    found.warnings += caveats_of(typed)
    return found
