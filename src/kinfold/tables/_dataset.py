"""From a raw table to features, a target, and an account of every decision on the way."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array, Floats, Ints
from kinfold.tables._features import ColumnNote, ColumnUse, use_column
from kinfold.tables._leaks import leaks
from kinfold.tables._limits import MAX_ENCODED_VALUES, MIN_ROWS
from kinfold.tables._options import NEWEST_RULES, ColumnOptions
from kinfold.tables._raw_table import RawTable
from kinfold.tables._schema import Feature, Schema
from kinfold.tables._target import Target, read_target
from kinfold.tables._totals import refuse_totals
from kinfold.tables._typed_table import TypedTable

_LEFT_OUT_LISTED = 10


@dataclass
class Dataset:
    schema: Schema
    X: Floats  # a column for each of `schema.features`
    y: Array  # numbers, or places in `schema.classes`
    lines: Ints
    groups: Ints | None
    time: Floats | None
    task_reason: str
    n_without_target: int
    facts: dict[str, str]
    notes: list[ColumnNote]  # one for each column of the table
    warnings: list[Caveat] = field(default_factory=list)

    def take(self, rows: Ints) -> "Dataset":
        return replace(
            self,
            X=self.X[rows],
            y=self.y[rows],
            lines=self.lines[rows],
            groups=None if self.groups is None else self.groups[rows],
            time=None if self.time is None else self.time[rows],
        )


def make_dataset(
    table: RawTable,
    target: Any,
    options: ColumnOptions,
    *,
    enrich: bool = False,
    advance: Callable[[float], None] = lambda share: None,
) -> Dataset:
    """Type the columns, and leave out the rows with no target.

    `enrich` is for models that need no one-hot encoding. It keeps categories with any number of
    levels, merges the spellings of a category, makes an ordered category a quantity, and adds a
    date's month, weekday and hour as further features. `advance` is told each further share of the
    work that is done.
    """
    name = table.require(target, "target")
    typed = TypedTable(table, name, options)
    refuse_totals(typed)
    found = read_target(typed, name, enrich)
    kept = kept_rows(found)
    uses = []
    for column in table.columns:
        is_target = column == name
        uses.append(
            target_use(name, found) if is_target else use_column(typed, column, kept, enrich)
        )
        advance(1 / len(table.columns))
    notes = [use.note for use in uses]
    features = [feature for use in uses for feature, _ in use.features]
    y = found.y[kept]
    require_features(features, notes)
    if not enrich:
        _check_one_hot_size(features, len(y))
    X = np.column_stack([values for use in uses for _, values in use.features])

    schema = Schema(
        features=features,
        target=name,
        task=found.task,
        classes=found.classes,
        columns=list(table.columns),
        header=options.header is not False,
        missing=list(options.missing),
        decimal=typed.conventions.mark(),
        dates=typed.conventions.order(),
        encoding=options.encoding if "encoding" in table.facts else None,
        separator=table.facts.get("separator"),
        rules=NEWEST_RULES,
        merge_spellings=enrich,
    )
    splitting = {use.note.role: use.splitting for use in uses}
    return Dataset(
        schema=schema,
        X=X,
        y=y,
        lines=table.lines[kept],
        groups=splitting.get("group"),
        time=splitting.get("time"),
        task_reason=found.reason,
        n_without_target=len(table.lines) - len(y),
        facts=typed.facts(),
        notes=notes,
        warnings=[
            *leaks(features, X, y, classify=bool(found.classes)),
            *(caveat for use in uses for caveat in use.caveats),
            *table.caveats,
        ],
    )


def kept_rows(target: Target) -> Ints | slice:
    """The rows that have a target. A slice of all of them spares a copy of every column."""
    rows = np.flatnonzero(target.present)
    if len(rows) < MIN_ROWS:
        raise InputError(
            f"Only {len(rows)} rows have a target. An honest estimate takes at least {MIN_ROWS}."
        )
    return slice(None) if target.present.all() else rows


def target_use(name: str, target: Target) -> ColumnUse:
    n_missing = int(np.count_nonzero(~target.present))
    return ColumnUse(ColumnNote(name, "target", target.kind, n_missing), caveats=target.caveats)


def require_features(features: list[Feature], notes: list[ColumnNote]) -> None:
    if features:
        return
    left_out = [note for note in notes if note.role == "left out"][:_LEFT_OUT_LISTED]
    message = "No column is left to predict from."
    message += "".join(f" {note.name!r} is left out ({note.note})." for note in left_out)
    if usable := [note for note in left_out if note.note not in ("empty", "as asked")]:
        message += f" {spell('types', {usable[0].name: usable[0].kind})} keeps one."
    raise InputError(message)


def _check_one_hot_size(features: list[Feature], n_rows: int) -> None:
    width = sum(len(feature.categories) or 1 for feature in features)
    if width * n_rows > MAX_ENCODED_VALUES:
        raise InputError(
            f"One-hot encoding would give {width:,} columns of {n_rows:,} rows, and the limit is "
            f"{MAX_ENCODED_VALUES:,} values. Use {spell('drop')} on the columns with the most "
            "categories."
        )
