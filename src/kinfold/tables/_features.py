"""From one typed column to its features, or to the reason why it gives none."""

from dataclasses import dataclass, field

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array, Floats, Ints
from kinfold.tables._categories import (
    MISSING,
    Levels,
    alike_spellings,
    by_value,
    merged,
    read_categories,
    read_labels,
    real_markers,
    spelling_caveats,
)
from kinfold.tables._dates import date_parts
from kinfold.tables._limits import LARGEST_FEATURE
from kinfold.tables._raw_column import RawColumn
from kinfold.tables._raw_table import as_text, tidy
from kinfold.tables._schema import Feature
from kinfold.tables._screening import (
    identifier_caveats,
    is_padded_quantity,
    refuse_huge,
    why_no_category,
    why_no_quantity,
)
from kinfold.tables._typed_table import TypedTable

_SHORTEST_MONTH = 28


@dataclass(frozen=True)
class ColumnNote:
    name: str
    role: str  # feature, target, group, time or left out
    kind: str = ""
    missing: int = 0
    note: str = ""


@dataclass
class ColumnUse:
    """All that one column brings to a dataset. Its values are those of the kept rows."""

    note: ColumnNote
    features: list[tuple[Feature, Floats]] = field(default_factory=list)
    caveats: list[Caveat] = field(default_factory=list)
    splitting: Array | None = None  # of a group or a time


def use_column(table: TypedTable, name: str, kept: Ints | slice, enrich: bool) -> ColumnUse:
    """For any column but the target. `enrich` is as in `make_dataset`."""
    role = table.roles[name]
    if role == "left out":
        return ColumnUse(ColumnNote(name, role, note="as asked"))
    if role == "group":
        return _group(table, name, kept, enrich)
    if role == "time":
        return _time(table, name, kept, enrich)
    if table.kinds[name] == "category" or _is_one_sided(table, name, enrich):
        return _category(table, name, kept, enrich)
    return _quantity(table, name, table.kinds[name], kept, enrich)


def _is_one_sided(table: TypedTable, name: str, enrich: bool) -> bool:
    """Whether a boolean has one value, and for its other `none`, a dash or, if enriched, a gap."""
    if table.kinds[name] != "boolean" or name in table.forced:
        return False
    values = table.values(name, "boolean")
    if np.fmin.reduce(values) < np.fmax.reduce(values) or not np.isnan(values).any():
        return False
    levels = read_categories(table.columns[name])
    return enrich or bool((np.isnan(values) & (levels.codes != MISSING)).any())


def _quantity(
    table: TypedTable, name: str, kind: str, kept: Ints | slice, enrich: bool
) -> ColumnUse:
    column, every_row = table.columns[name], table.values(name, kind)
    values = every_row[kept]
    n_missing = int(np.count_nonzero(np.isnan(values)))
    # A counter is known by its unbroken run, so rows without a target count too.
    excuse = None if name in table.forced else why_no_quantity(name, kind, every_row)
    if n_missing == len(values):
        excuse = "empty"
    if excuse:
        return ColumnUse(ColumnNote(name, "left out", kind, missing=n_missing, note=excuse))
    use = ColumnUse(ColumnNote(name, "feature", kind, n_missing), [(Feature(name, kind), values)])
    if kind == "number":
        refuse_huge(column, every_row, LARGEST_FEATURE)
        if caveat := column.footnote_caveat():
            use.caveats.append(caveat)
        if name not in table.forced:
            use.caveats += identifier_caveats(name, values)
    if kind == "date" and enrich:
        use.features += _date_parts(table, name, kept)
    return use


def _date_parts(table: TypedTable, name: str, kept: Ints | slice) -> list[tuple[Feature, Floats]]:
    days = table.conventions.local_days(table.columns[name])[kept]
    parts = date_parts(days)
    dated = np.unique(np.floor(days[~np.isnan(days)]))
    if (np.diff(dated) >= _SHORTEST_MONTH).all():
        del parts["weekday"]  # months or quarters fall on a weekday only by chance
    features = []
    for part, values in parts.items():
        label = f"{name} ({part})"
        while label in table.columns:
            label += "'"
        if np.nanmin(values) < np.nanmax(values):
            features.append((Feature(label, "number", column=name, part=part), values))
    return features


def _category(table: TypedTable, name: str, kept: Ints | slice, enrich: bool) -> ColumnUse:
    column, apart = table.columns[name], table.options.keep_values
    real = real_markers(column, table.writes_na)
    levels = read_categories(column, real.union(apart))
    has_order = column.declared is not None and bool(column.declared.ordered)
    ordered = enrich and has_order and name not in table.forced
    in_use = np.unique(levels.codes[kept])
    names = [levels.names[code] for code in in_use[in_use != MISSING].tolist()]
    n_missing = int(np.count_nonzero(levels.codes[kept] == MISSING))
    if name not in table.forced:
        if is_padded_quantity(column, names, levels, enrich):
            return _padded_quantity(table, name, kept)
        if excuse := why_no_category(names, levels, many_levels=enrich, ordered=ordered):
            note = ColumnNote(name, "left out", "category", missing=n_missing, note=excuse)
            return ColumnUse(note)

    alike = [] if ordered else alike_spellings(levels, apart)
    if enrich and alike:
        levels = merged(levels, alike)
        names = [levels.names[code] for code in np.unique(levels.codes[kept]) if code != MISSING]
    levels = levels.in_order(_declared_order(column) if ordered else by_value(names))
    feature = Feature(name, "ordered" if ordered else "category", levels.names)
    found = sorted(real.intersection(names))
    remark = f"{' and '.join(map(repr, found))} taken as a value" if found else ""
    return ColumnUse(
        ColumnNote(name, "feature", feature.kind, missing=n_missing, note=remark),
        [(feature, feature.from_codes(levels.codes[kept]))],
        list(spelling_caveats(name, alike, are_merged=enrich)),
    )


def _declared_order(column: RawColumn) -> list[str]:
    """With the levels that no training row has, since a new row may."""
    assert column.declared is not None
    names = dict.fromkeys(tidy(as_text(level)) for level in column.declared.categories)
    return [name for name in names if name and name not in column.options.missing]


def _padded_quantity(table: TypedTable, name: str, kept: Ints | slice) -> ColumnUse:
    use = _quantity(table, name, "number", kept, enrich=False)
    if use.features:
        use.caveats.append(
            Caveat(
                "leading_zeros",
                f"{name!r} has leading zeros, and is read as a quantity. If it holds codes, pass "
                f"{spell('types', {name: 'category'})} or {spell('drop', name)}.",
            )
        )
    return use


def _group(table: TypedTable, name: str, kept: Ints | slice, enrich: bool) -> ColumnUse:
    column, kind = table.columns[name], table.kinds[name]
    levels: Levels = read_categories(column) if kind == "number" else read_labels(column)
    alike = alike_spellings(levels, table.options.keep_values)
    if enrich:
        levels = merged(levels, alike)
    codes = levels.in_order(by_value(levels.names)).codes
    _require_every_row(column, "group", codes == MISSING, kept)
    caveats = list(spelling_caveats(name, alike, are_merged=enrich))
    return ColumnUse(ColumnNote(name, "group", kind), caveats=caveats, splitting=codes[kept])


def _time(table: TypedTable, name: str, kept: Ints | slice, enrich: bool) -> ColumnUse:
    column, kind = table.columns[name], table.kinds[name]
    if kind == "category" and column.is_all_digits():
        kind = "number"
    if kind not in ("date", "number", "clock"):
        raise InputError(
            f"{spell('time')} needs dates or numbers, and {name!r} holds text. {column.quote(0)}."
        )
    values = table.values(name, kind)
    _require_every_row(column, "time", np.isnan(values), kept)
    # The date itself lies outside the training range in every split, but its parts come round.
    features = _date_parts(table, name, kept) if enrich and kind == "date" else []
    parts = ", ".join(str(feature.part) for feature, _ in features)
    note = ColumnNote(name, "time", kind, note=f"also gives features: {parts}" if parts else "")
    return ColumnUse(note, features, splitting=values[kept])


def _require_every_row(column: RawColumn, role: str, absent: Array, kept: Ints | slice) -> None:
    rows = np.arange(len(absent))[kept][absent[kept]]
    if len(rows):
        remedy = "Fill it in"
        if column.table.unit == "line":
            remedy += f", or pass {spell('skip_lines', int(column.table.lines[rows[0]]))}"
        raise InputError(
            f"{column.table.place(rows[0], column.name)}: every row needs a {role}, "
            f"and this has none. {remedy}."
        )
