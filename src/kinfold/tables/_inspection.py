"""How a table is read, column by column. A fault is listed, and the other columns still shown."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError
from kinfold._types import Ints
from kinfold.tables._dataset import kept_rows, require_features, target_use
from kinfold.tables._features import ColumnNote, ColumnUse, use_column
from kinfold.tables._leaks import leaks
from kinfold.tables._options import ColumnOptions
from kinfold.tables._raw_table import RawTable, as_text
from kinfold.tables._schema import Feature
from kinfold.tables._target import Target, read_target
from kinfold.tables._totals import refuse_totals
from kinfold.tables._typed_table import TypedTable

_FIRST_VALUES = 3


@dataclass(frozen=True, kw_only=True)
class InspectedColumn:
    note: ColumnNote  # whose role may also be "unreadable"
    first_values: list[str]  # as they were understood, or as typed if the column is not used
    enriched: str = ""  # what `make_dataset(enrich=True)` does differently


@dataclass(kw_only=True)
class Inspection:
    facts: dict[str, str]
    n_rows: int
    task: str | None = None
    task_reason: str | None = None
    columns: list[InspectedColumn] = field(default_factory=list)
    warnings: list[Caveat] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # each would stop `make_dataset`


def inspect_table(raw: RawTable, target: Any, options: ColumnOptions) -> Inspection:
    """`target` may be None."""
    table = TypedTable(raw, target, options)
    found = Inspection(facts=table.facts(), n_rows=len(raw.lines))
    target_name = None if target is None else raw.require(target, "target")
    uses: dict[str, ColumnUse] = {}
    kept: Ints | slice = slice(None)
    known: Target | None = None
    try:
        refuse_totals(table)
    except InputError as error:
        found.faults.append(str(error))
    if target_name is not None:
        try:
            known = read_target(table, target_name, enrich=False)
            found.task, found.task_reason = known.task, known.reason
            uses[target_name] = target_use(target_name, known)
            kept = kept_rows(known)
        except InputError as error:
            found.faults.append(str(error))
            known = None

    for name, column in table.columns.items():
        enriched = ""
        if name != target_name:
            try:
                uses[name] = use_column(table, name, kept, enrich=False)
                if table.kinds.get(name) in ("category", "date", "boolean"):
                    enriched = _difference(uses[name], use_column(table, name, kept, enrich=True))
            except InputError as error:
                found.faults.append(str(error))
        use = uses.get(name) or ColumnUse(ColumnNote(name, "unreadable", table.kinds[name]))
        values = column.cells(np.arange(len(raw.lines))[kept][:_FIRST_VALUES])
        if name == target_name and known and not known.classes:
            values = [_number(value) for value in known.y[kept][:_FIRST_VALUES]]
        elif use.note.role == "feature":
            feature, read = use.features[0]
            values = [_shown(feature, value) for value in read[:_FIRST_VALUES]]
        found.columns.append(InspectedColumn(note=use.note, first_values=values, enriched=enriched))
        found.warnings += use.caveats
    found.warnings += raw.caveats
    if known and not found.faults:
        _check_together(found, list(uses.values()), known)
    return found


def _check_together(found: Inspection, uses: list[ColumnUse], target: Target) -> None:
    features = [feature for use in uses for feature, _ in use.features]
    try:
        require_features(features, [use.note for use in uses])
    except InputError as error:
        found.faults.append(str(error))
        return
    X = np.column_stack([values for use in uses for _, values in use.features])
    found.warnings[:0] = leaks(features, X, target.y[target.present], classify=bool(target.classes))


def _difference(plain: ColumnUse, enriched: ColumnUse) -> str:
    if parts := [feature.part for feature, _ in enriched.features if feature.part]:
        return f"adds its {', '.join(parts)}"
    if not enriched.features:
        return ""
    [(feature, _)] = enriched.features
    if feature.kind != plain.note.kind:
        return "uses its order" if feature.kind == "ordered" else f"reads it as a {feature.kind}"
    if not plain.features:
        return f"uses its {len(feature.categories):,} categories"
    return "merges its spellings" if feature != plain.features[0][0] else ""


def _shown(feature: Feature, value: float) -> str:
    if np.isnan(value) or (feature.kind == "category" and value < 0):
        return ""
    if feature.kind == "category":
        return feature.categories[int(value)]
    if feature.kind == "boolean":
        return "yes" if value else "no"
    if feature.kind == "clock":
        hours, seconds = divmod(round(value * 3600), 3600)
        return f"{hours}:{seconds // 60:02}:{seconds % 60:02}".removesuffix(":00")
    if feature.kind == "date":
        moment = str(np.datetime64(round(value * 86400), "s"))
        return moment.removesuffix("T00:00:00").replace("T", " ")
    return _number(value)


def _number(value: float) -> str:
    return as_text(float(f"{value:.10g}"))
