"""Each column's role and kind, and what it brings to a dataset."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from kinfold._errors import InputError, spell
from kinfold._types import Array, Bools, Ints
from kinfold.columns import (
    KINDS,
    MISSING,
    NEVER_A_CATEGORY,
    NEVER_A_LABEL,
    NEVER_A_NUMBER,
    Boolean,
    Category,
    Conventions,
    Learned,
    Levels,
    Measure,
    Number,
    Quantity,
    RawColumn,
    by_value,
    detect_kind,
    is_zero_padded,
    merge_spellings,
)
from kinfold.tables._options import ColumnOptions
from kinfold.tables._raw_table import RawTable

_GAPS_SEEN = 50  # of each column, to learn how the file writes a missing number


@dataclass(frozen=True)
class ColumnNote:
    name: str
    role: str  # feature, target, group, time, series, weight or left out
    kind: str = ""
    missing: int = 0
    note: str = ""


@dataclass(frozen=True)
class ColumnUse:
    note: ColumnNote
    learned: Learned | None = None  # if it gives features
    splitting: Array | None = None  # each row's group or time


class TypedTable:
    """`target` is None for a table that has none, or is only looked at."""

    def __init__(self, raw: RawTable, target: Any, options: ColumnOptions) -> None:
        self.raw, self.options = raw, options
        self.roles = dict.fromkeys(raw.columns, "feature") | _given_roles(raw, target, options)
        self.asked = {raw.require(name, "types"): KINDS[k] for name, k in options.types.items()}
        self.conventions = Conventions(vars(options), usual={})
        context = raw.context(options, self.conventions)
        context.keep_values, context.writes_na = options.keep_values, cache(self._writes_na)
        self.cells = {
            name: RawColumn(name, stored, context) for name, stored in raw.columns.items()
        }
        self.kinds = {
            name: self.asked.get(name) or detect_kind(cells)
            for name, cells in self.cells.items()
            if self.roles[name] != "left out"
        }
        for name, kind in self.kinds.items():
            if self.roles[name] == "target" and self.cells[name].holds == "durations":
                self.kinds[name] = Number  # of seconds
            elif self.roles[name] == "target" and kind is Measure:
                self.kinds[name] = Category  # a prediction has no unit, so they stay in the labels
            if kind.convention:
                self.conventions.observe(self.cells[name], kind.convention)

    def _writes_na(self) -> bool:
        quantities = (self.cells[n] for n, kind in self.kinds.items() if issubclass(kind, Quantity))
        return any(_has_na(cells) for cells in quantities if not cells.holds)

    def facts(self) -> dict[str, str]:
        facts = dict(self.raw.facts)
        if self.conventions.of_file("decimal") == ",":
            facts["decimal mark"] = ","
        if order := self.conventions.of_file("dates"):
            facts["dates"] = order
        return facts

    def labels(self, name: str) -> Levels:
        """The classes of a target, among which few texts mean missing."""
        cells, kind = self.cells[name], self.kinds[name]
        if not issubclass(kind, Number) or is_zero_padded(cells):
            markers = NEVER_A_CATEGORY if kind is Boolean else NEVER_A_LABEL
            # Where the file's numbers have NA for a gap, so have its labels, unless they are codes.
            if "NA" in cells.texts and "NA" not in self.options.keep_values and self._writes_na():
                are_codes = all(text.isupper() for text in cells.texts if text)
                markers = markers if are_codes else markers | {"na"}
            return merge_spellings(cells, Levels.of(cells, cells.absent(markers)))
        # NA is no class here, and 1.0 is the class 1, under the shortest of its spellings.
        values, texts = cells.numbers.point, cells.texts.copy()
        numbers = np.flatnonzero(values % 1 == 0)  # but 3.10 is not the class 3.1
        shortest = {values[i]: texts[i] for i in sorted(numbers, key=lambda i: -len(texts[i]))}
        texts[numbers] = [shortest[value] for value in values[numbers]]
        levels = Levels.of(cells, cells.absent(NEVER_A_NUMBER - {"none"}), texts)
        return merge_spellings(cells, levels)

    def use(self, name: str, rows: Ints | slice) -> ColumnUse:
        """Of any column but the target. `rows` are those that have a target."""
        role = self.roles[name]
        if role == "left out":
            return ColumnUse(ColumnNote(name, role, note="as asked"))
        if role == "weight":
            return ColumnUse(ColumnNote(name, role, Number.kind))
        return {"feature": self._feature, "group": self._group, "time": self._time}[role](
            name, rows
        )

    def _feature(self, name: str, rows: Ints | slice) -> ColumnUse:
        cells, kind, asked = self.cells[name], self.kinds[name], name in self.asked
        n_missing = kind.count_missing(cells, rows)
        if n_missing == len(self.raw.lines[rows]):
            reason: str | None = "empty"
        else:
            reason = None if asked else kind.why_left_out(cells, rows)
        if reason:
            cells.caveats.clear()
            return ColumnUse(ColumnNote(name, "left out", kind.kind, n_missing, reason))
        learned = kind.learn(cells, rows, asked=asked)
        return ColumnUse(ColumnNote(name, "feature", kind.kind, n_missing, learned.remark), learned)

    def _group(self, name: str, rows: Ints | slice) -> ColumnUse:
        cells, kind = self.cells[name], self.kinds[name]
        markers = NEVER_A_CATEGORY if issubclass(kind, Quantity) else NEVER_A_LABEL
        levels = merge_spellings(cells, Levels.of(cells, cells.absent(markers)))
        codes = levels.in_order(by_value(levels.names)).codes
        _require_every_row(cells, "group", codes == MISSING, rows)
        return ColumnUse(ColumnNote(name, "group", kind.kind), splitting=codes[rows])

    def _time(self, name: str, rows: Ints | slice) -> ColumnUse:
        cells, kind = self.cells[name], self.kinds[name]
        if not issubclass(kind, Quantity) and all(map(str.isdecimal, cells.texts[~cells.blank])):
            kind = Number
        if not issubclass(kind, Quantity) or not kind.can_be_time:
            raise InputError(
                f"{spell('time')} needs dates or numbers, and {name!r} holds text. "
                f"{cells.quote(0)}."
            )
        values = kind.read(cells)
        _require_every_row(cells, "time", np.isnan(values), rows)
        learned = kind.learn_as_time(cells, rows)
        note = ColumnNote(name, "time", kind.kind, note=learned.remark)
        return ColumnUse(note, learned, splitting=values[rows])


def _has_na(cells: RawColumn) -> bool:
    if cells.plain is None:
        return "NA" in cells.texts
    return "NA" in cells.texts_of(np.flatnonzero(np.isnan(cells.plain.values))[:_GAPS_SEEN])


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
    if options.weight_name is not None:
        name = table.require(options.weight_name, "row_weight")
        if roles.get(name, "left out") != "left out":
            raise InputError(f"{name!r} is the {roles[name]}, so it cannot also be the weight.")
        roles[name] = "weight"
    return roles


def _require_every_row(cells: RawColumn, role: str, absent: Bools, rows: Ints | slice) -> None:
    lacking = np.arange(len(absent))[rows][absent[rows]]
    if len(lacking):
        remedy = "Fill it in"
        if cells.table.unit == "line":
            remedy += f", or pass {spell('skip_lines', int(cells.table.lines[lacking[0]]))}"
        raise InputError(
            f"{cells.place(lacking[0])}: every row needs a {role}, and this has none. {remedy}."
        )
