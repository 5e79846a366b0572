"""From a raw table to parsed columns, a target, and an account of every decision on the way."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array, Floats, Ints
from kinfold.columns import Number, ParsedTable, Targets
from kinfold.structure import Structure
from kinfold.tables._limits import MIN_ROWS
from kinfold.tables._options import ColumnOptions
from kinfold.tables._raw_table import RawTable
from kinfold.tables.schema._extras import identifiers, subgroup_columns, training_weights
from kinfold.tables.schema._roles import ColumnNote, ColumnUse, TypedTable
from kinfold.tables.schema._schema import Schema
from kinfold.tables.schema._screening import leaks, refuse_leaks
from kinfold.tables.schema._series import name_the_time, with_past
from kinfold.tables.schema._splitting import choose_split, column_of_times, copies_across_splits
from kinfold.tables.schema._target import Target, read_target
from kinfold.tables.schema._wild import wild_cells
from kinfold.tables.sources._reading import read_table

_LEFT_OUT_LISTED = 10


@dataclass
class Dataset:
    schema: Schema
    table: ParsedTable
    y: Array  # numbers, or places in `schema.classes`
    lines: Ints
    groups: Ints | None
    time: Array | None  # for series, the step from which each row is forecast
    task_reason: str
    n_without_target: int
    facts: dict[str, str]
    notes: list[ColumnNote]  # one for each column of the table
    structure: Structure
    identifiers: pd.DataFrame
    weights: Floats | None = None  # as rows are counted; those of `targets` have a mean of 1
    by: ParsedTable | None = None  # the columns to give scores by
    warnings: list[Caveat] = field(default_factory=list)

    @property
    def targets(self) -> Targets:
        weights = None if self.weights is None else self.weights / self.weights.mean()
        return Targets(self.y, len(self.schema.classes), weights, self.groups, self.time)

    def take(self, rows: Ints) -> "Dataset":
        part = self.targets.take(rows)
        return replace(
            self,
            table=self.table.take(rows),
            y=part.y,
            lines=self.lines[rows],
            groups=part.groups,
            time=part.time,
            identifiers=self.identifiers.iloc[rows],
            weights=None if self.weights is None else self.weights[rows],
            by=self.by and self.by.take(rows),
        )


def make_dataset(
    raw: RawTable,
    target: Any,
    options: ColumnOptions,
    *,
    advance: Callable[[float], None] = lambda share: None,
) -> Dataset:
    """Type the columns, leave out the rows with no target, and choose the split.

    `advance` is told each further share of the work that is done.
    """
    name = raw.require(target, "target")
    typed = TypedTable(raw, name, options)
    name_the_time(typed)
    found = read_target(typed, name)
    weights = training_weights(typed, found.present)
    rows = rows_with_target(found if weights is None else replace(found, present=weights > 0))
    uses = []
    for other in raw.columns:
        uses.append(target_use(name, found) if other == name else typed.use(other, rows))
        advance(1 / len(raw.columns))
    structure, uses, targets, caveats = screen(typed, uses, rows, found)
    table = parsed_table(uses)
    return Dataset(
        schema=replace(_schema(typed, table), target=name, task=found.task, classes=found.classes),
        table=table,
        y=found.y[rows],
        lines=raw.lines[rows],
        groups=targets.groups,
        time=targets.time,
        task_reason=found.reason,
        n_without_target=int(np.count_nonzero(~found.present)),
        facts=typed.facts(),
        notes=[use.note for use in uses if use.note.role != "past"],
        structure=structure,
        identifiers=identifiers(typed, uses, rows),
        weights=None if weights is None else weights[rows],
        by=subgroup_columns(typed, rows),
        warnings=[*caveats, *caveats_of(typed)],
    )


def screen(
    typed: TypedTable, uses: list[ColumnUse], rows: Ints | slice, target: Target
) -> tuple[Structure, list[ColumnUse], Targets, list[Caveat]]:
    """Refuse exact leaks, and choose the split. The uses and targets are those of that split."""
    splitting = {use.note.role: use.splitting for use in uses}
    groups, time = splitting.get("group"), splitting.get("time")
    table, targets = parsed_table(uses), Targets(target.y[rows], len(target.classes))
    ordering = [use.note.name for use in uses if use.note.role == "time"]
    refuse_leaks(table, targets, confirmed=[*typed.asked, *ordering])
    targets = replace(targets, groups=groups, time=time)
    structure, uses = choose_split(typed, uses, rows, table, targets)
    [name] = (use.note.name for use in uses if use.note.role == "target")
    uses, targets = with_past(typed, uses, rows, structure.applied_to(targets), name)
    if past := (table := parsed_table(uses)).past:  # a series' name may well tell its size
        needed = {past.time, *past.needed_of(table.columns)}
        table = parsed_table([use for use in uses if use.note.name in needed])
    caveats = [
        *leaks(table, targets),
        *copies_across_splits(structure, targets),
        *_wild_features(typed, uses),
    ]
    return structure, uses, targets, caveats


def _wild_features(typed: TypedTable, uses: list[ColumnUse]) -> Iterator[Caveat]:
    for use in uses:
        if use.learned and isinstance(column := use.learned.column, Number):
            yield from wild_cells(typed.cells[column.name], column, typed.options.keep_lines)


class Features(NamedTuple):
    schema: Schema  # the caller fills in its task and classes
    table: ParsedTable
    caveats: list[Caveat]
    structure: Structure
    targets: Targets | None  # with the groups or times that the splits go by


def read_features(
    X: Any,
    targets: Targets | None = None,
    *,
    target: str = "y",
    options: ColumnOptions | None = None,
    types: Mapping[Any, str] | None = None,
    keep: Ints | None = None,
) -> Features:
    """For an estimator, whose target comes apart. With `targets`, it chooses the split.

    `types` gives some columns' kinds, by name or position. Only the rows in `keep` are learned
    from and returned. If every column would be left out, all but the empty ones are kept.
    """
    # With no header, a frame's index is no column, as scikit-learn has it.
    raw = read_table(X, ColumnOptions(header=False), None)
    names = list(raw.columns)
    while raw.find(target) is not None:  # or later rows would seem to hold the target
        target += "'"
    types = {k if isinstance(k, str) else names[k]: kind for k, kind in (types or {}).items()}
    typed = TypedTable(raw, None, replace(options or ColumnOptions(), types=types))
    rows = slice(None) if keep is None else keep
    time = None if targets is None else targets.time
    if time is not None and (name := column_of_times(typed, rows, time)):
        typed.roles[name] = "time"
    elif time is None:
        name_the_time(typed)
    uses = [typed.use(name, rows) for name in names]
    if not any(use.learned for use in uses):
        typed.asked = typed.kinds
        uses = [typed.use(name, rows) for name in names]
    structure = Structure()
    if targets is not None:
        if time is None:
            time = next((use.splitting for use in uses if use.note.role == "time"), None)
        targets = replace(targets, time=time)
        structure, uses = choose_split(typed, uses, rows, parsed_table(uses), targets)
        uses, targets = with_past(typed, uses, rows, structure.applied_to(targets), target)
    table, caveats = parsed_table(uses), [*_wild_features(typed, uses), *caveats_of(typed)]
    notes = [u.note for u in uses if u.note.role == "left out"]
    if notes := [note for note in notes if note.note not in ("empty", "constant")]:
        caveats.append(Caveat("columns_left_out", _left_out(notes)))
    schema = replace(_schema(typed, table), target=target)
    return Features(schema, table, caveats, structure, targets)


def _schema(typed: TypedTable, table: ParsedTable) -> Schema:
    raw, options = typed.raw, typed.options
    return Schema(
        target="",
        task="regression",
        classes=[],
        columns=table.columns,
        names=list(raw.columns),
        header=options.header is not False and not raw.is_array,
        missing=list(options.missing),
        decimal=typed.conventions.of_file("decimal"),
        dates=typed.conventions.of_file("dates"),
        encoding=options.encoding if "encoding" in raw.facts else None,
        separator=raw.facts.get("separator"),
    )


def rows_with_target(target: Target) -> Ints | slice:
    """A slice if that is all of them, which saves copying every column."""
    rows = np.flatnonzero(target.present)
    if len(rows) < MIN_ROWS:
        raise InputError(
            f"Only {len(rows)} rows have a target. An honest estimate takes at least {MIN_ROWS}."
        )
    return slice(None) if target.present.all() else rows


def target_use(name: str, target: Target) -> ColumnUse:
    n_missing = int(np.count_nonzero(~target.present))
    return ColumnUse(ColumnNote(name, "target", target.kind, n_missing))


def caveats_of(typed: TypedTable) -> list[Caveat]:
    return [*(c for cells in typed.cells.values() for c in cells.caveats), *typed.raw.caveats]


def parsed_table(uses: list[ColumnUse]) -> ParsedTable:
    if learned := [use.learned for use in uses if use.learned]:
        return ParsedTable([one.column for one in learned], [one.values for one in learned])
    left_out = [use.note for use in uses if use.note.role == "left out"]
    message = f"No column is left to predict from. {_left_out(left_out)}".strip()
    if usable := [note for note in left_out if note.note not in ("empty", "as asked")]:
        message += f" {spell('types', {usable[0].name: usable[0].kind})} keeps one."
    raise InputError(message)


def _left_out(notes: list[ColumnNote]) -> str:
    return " ".join(f"{n.name!r} is left out ({n.note})." for n in notes[:_LEFT_OUT_LISTED])
