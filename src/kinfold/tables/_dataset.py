"""From a raw table to features, a target, and an account of every decision on the way."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold._types import Array, Floats, Ints
from kinfold.tables._cells import RawColumn, decimal_mark, looks_missing
from kinfold.tables._layout import RawTable
from kinfold.tables._options import ColumnOptions
from kinfold.tables._schema import MISSING, Feature, Schema
from kinfold.tables._screening import leaks, reason_to_leave_out, refuse_totals

MIN_ROWS = 10
MAX_CLASSES = 1000
MAX_ENCODED_VALUES = 1 << 27
_FEW_VALUES = 10  # whole numbers, up to which a target is taken for classes


@dataclass(frozen=True)
class ColumnNote:
    name: str
    role: str  # feature, target, group, time or left out
    kind: str = ""
    missing: int = 0
    note: str = ""


@dataclass
class Dataset:
    schema: Schema
    X: Floats
    y: Array  # numbers, or places in `schema.classes`
    lines: Ints
    groups: Ints | None
    time: Floats | None
    task_reason: str
    n_without_target: int
    facts: dict[str, str]
    notes: list[ColumnNote]
    warnings: list[Caveat] = field(default_factory=list)

    def take(self, rows: Ints) -> "Dataset":
        fields: dict[str, Any] = {
            name: getattr(self, name) for name in ("X", "y", "lines", "groups", "time")
        }
        fields = {name: v if v is None else v[rows] for name, v in fields.items()}
        return replace(self, **fields)


def make_dataset(table: RawTable, target: Any, options: ColumnOptions) -> Dataset:
    refuse_totals(table, options)
    roles = _roles(table, target, options)
    target = next(name for name, role in roles.items() if role == "target")
    forced = {table.require(name, "--type"): kind for name, kind in options.types.items()}
    cells = {
        name: RawColumn(table, name, options)
        for name in table.columns
        if roles.get(name) != "left out"
    }
    kinds = {name: forced.get(name) or column.kind for name, column in cells.items()}
    mark = decimal_mark([cells[name] for name in cells if kinds[name] == "number"], options.decimal)
    orders = {cells[name].date_order() for name in cells if kinds[name] == "date"} - {None}
    order = options.dates or (orders.pop() if len(orders) == 1 else None)

    task, reason, classes, y = _read_target(cells[target], kinds[target], mark, options)
    kept = np.flatnonzero(y >= 0 if classes else ~np.isnan(y))
    if len(kept) < MIN_ROWS:
        raise ValueError(
            f"Only {len(kept)} rows have a target. An honest estimate takes at least {MIN_ROWS}."
        )
    features, columns, notes, splitting = [], [], [], {}
    for name in table.columns:
        role = roles.get(name, "feature")
        if role == "left out":
            notes.append(ColumnNote(name, role, note="as asked"))
        elif role == "target":
            notes.append(
                ColumnNote(name, role, "category" if classes else "number", len(y) - len(kept))
            )
        elif role != "feature":
            splitting[role] = _read_splitting(cells[name], role, kinds[name], mark, order, kept)
            notes.append(ColumnNote(name, role, kinds[name]))
        else:
            feature = _feature(cells[name], kinds[name], kept)
            values = feature.read(cells[name], mark, order)
            # A counter is known by its unbroken run, so rows without a target count too.
            excuse = None if name in forced else reason_to_leave_out(feature, values)
            values = values[kept]
            if feature.kind != "category" and np.isnan(values).all():
                excuse = "empty"
            n_missing = np.count_nonzero(
                values == MISSING if feature.kind == "category" else np.isnan(values)
            )
            notes.append(
                ColumnNote(
                    name, "left out" if excuse else role, feature.kind, int(n_missing), excuse or ""
                )
            )
            if not excuse:
                features.append(feature)
                columns.append(values)
    _require_usable(features, notes, len(kept))

    X, y = np.column_stack(columns), y[kept]
    schema = Schema(
        features,
        target,
        task,
        classes,
        list(table.columns),
        options.header is not False,
        list(options.missing),
        options.decimal or mark,
        order,
    )
    facts = (
        table.facts
        | ({"decimal mark": ","} if mark == "," else {})
        | ({"dates": order} if order else {})
    )
    warnings = [*leaks(features, X, y, bool(classes)), *_doubtful_labels(classes)]
    return Dataset(
        schema,
        X,
        y,
        table.lines[kept],
        splitting.get("group"),
        splitting.get("time"),
        reason,
        len(table.lines) - len(kept),
        facts,
        notes,
        warnings,
    )


def _roles(table: RawTable, target: Any, options: ColumnOptions) -> dict[str, str]:
    roles = {table.require(name, "--drop"): "left out" for name in options.drop}
    for role, wanted in (("group", options.group), ("time", options.time), ("target", target)):
        if wanted is not None or role == "target":
            name = table.require(wanted, f"--{role}")
            if role == "target" and name in roles:
                raise ValueError(
                    f"{name!r} is the target, so it cannot also be given to --drop, "
                    "--group or --time."
                )
            roles[name] = role
    return roles


def _read_target(
    cells: RawColumn, kind: str, mark: str | None, options: ColumnOptions
) -> tuple[str, str, list[Any], Array]:
    task, reason, numbers = options.task, "as asked", None
    if task == "regression" or (task is None and kind == "number"):
        numbers = cells.values("number", mark, None)
        distinct = np.unique(numbers[~np.isnan(numbers)])
        few = len(distinct) <= min(_FEW_VALUES, len(numbers) // 3) and not (distinct % 1).any()
        if task is None:
            task = "classification" if few or len(distinct) == 2 else "regression"
            reason = f"the target has {len(distinct):,} distinct {'whole ' * few}numbers"
    elif task is None:
        if kind in ("date", "clock"):
            raise ValueError(
                f"The target {cells.name!r} holds dates or times. Turn it into a number, "
                "such as a duration."
            )
        task, reason = "classification", "the target is not a quantity"
    if task == "regression":
        assert numbers is not None
        return task, reason, [], numbers

    names, codes = cells.categories(as_labels=True)
    if len(names) > MAX_CLASSES or len(names) > max(_FEW_VALUES, len(codes) / 2):
        raise ValueError(
            f"The target {cells.name!r} has {len(names):,} classes in {len(codes):,} rows, "
            "too many "
            "to learn. If it is a quantity, pass --task regression."
        )
    # A frame's numbers and booleans stay what they were.
    originals = dict(zip(cells.texts, cells.distinct.tolist(), strict=True))
    classes = [name if isinstance(originals[name], str) else originals[name] for name in names]
    if len(classes) == 1:
        raise ValueError(
            f"The target is constant: every row has {classes[0]!r}. There is nothing to predict."
        )
    return task, reason, classes, codes if classes else np.full(len(codes), np.nan)


def _read_splitting(
    cells: RawColumn, role: str, kind: str, mark: str | None, order: str | None, kept: Ints
) -> Array:
    values: Array
    if role == "group":
        values = cells.categories(as_labels=kind != "number")[1]
    elif kind in ("date", "number", "clock"):
        values = cells.values(kind, mark, order)
    else:
        raise ValueError(f"--time needs dates or numbers, and {cells.name!r} holds text.")
    absent = kept[values[kept] < 0 if role == "group" else np.isnan(values[kept])]
    if len(absent):
        raise ValueError(
            f"{cells.table.place(absent[0], cells.name)}: every row needs a {role}, "
            "and this has none. "
            f"Fill it in, or pass --skip-line {cells.table.lines[absent[0]]}."
        )
    return values[kept]


def _feature(cells: RawColumn, kind: str, kept: Ints) -> Feature:
    if kind != "category":
        return Feature(cells.name, kind)
    names, codes = cells.categories()
    return Feature(cells.name, kind, [names[code] for code in np.unique(codes[kept]) if code >= 0])


def _require_usable(features: list[Feature], notes: list[ColumnNote], n_rows: int) -> None:
    if not features:
        left_out = "".join(
            f" {n.name!r} is left out ({n.note})." for n in notes if n.role == "left out"
        )
        raise ValueError(
            f"No column is left to predict from.{left_out} --type COLUMN=number keeps one."
        )
    width = sum(len(feature.categories) or 1 for feature in features)
    if width * n_rows > MAX_ENCODED_VALUES:
        raise ValueError(
            f"One-hot encoding would give {width:,} columns of {n_rows:,} rows, and the limit is "
            f"{MAX_ENCODED_VALUES:,} values. Use --drop on the columns with the most categories."
        )


def _doubtful_labels(classes: list[Any]) -> Iterator[Caveat]:
    spellings: dict[str, str] = {}
    for label in (label for label in classes if isinstance(label, str)):
        if looks_missing(label):
            yield Caveat(
                "label_looks_missing",
                f"The target's {label!r} is taken as a class. If it means missing, "
                f"pass --missing {label}.",
            )
        if (other := spellings.setdefault(label.casefold(), label)) != label:
            yield Caveat(
                "labels_differ_in_case",
                f"The target's {other!r} and {label!r} are taken as two classes. "
                "If they are one, spell them alike.",
            )
