"""The roles that Kinfold itself gives to columns, when it chooses the split."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import spell
from kinfold._types import Array, Ints
from kinfold.columns import Date, ParsedTable, Quantity, Targets, detect_kind
from kinfold.structure import ReadColumn, Structure, find_structure, more_cautious
from kinfold.tables.schema._roles import ColumnNote, ColumnUse, TypedTable

_USES: dict[str, Any] = {
    "as asked": "dropped",
    "an identifier": "identifier",
    "a row counter": "identifier",
}


def choose_split(
    typed: TypedTable,
    uses: list[ColumnUse],
    rows: Ints | slice,
    table: ParsedTable,
    targets: Targets,
) -> tuple[Structure, list[ColumnUse]]:
    """With the columns' uses as they are under that split. What the caller gave always stands."""
    if targets.groups is not None and targets.time is not None:
        names = {use.note.role: use.note.name for use in uses}
        return more_cautious(table, targets, names.get("group"), names.get("time")), uses
    columns = [_as_read(typed, use, rows) for use in uses if use.note.role != "target"]
    free = typed.options.split == "auto" and targets.groups is None and targets.time is None
    structure = find_structure(columns, table, targets, choose=free)
    recast = [_recast(typed, use, rows, structure) for use in uses]
    return structure, recast if any(use.learned for use in recast) else uses


def column_of_times(typed: TypedTable, rows: Ints | slice, time: Array) -> str | None:
    """The column, if there is one, that rises in step with times that were given apart."""
    order = np.argsort(time)
    steps = np.sign(np.diff(time[order]))
    for name, kind in sorted(typed.kinds.items(), key=lambda item: item[1] is not Date):
        if issubclass(kind, Quantity) and kind.can_be_time:
            values = kind.read(typed.cells[name])
            if (np.sign(np.diff(values[rows][order])) == steps).all():
                return name
    return None


def copies_across_splits(structure: Structure, targets: Targets) -> Iterator[Caveat]:
    """Copies of one group or one time are never parted."""
    if structure.copies is not None and targets.groups is None and targets.time is None:
        yield Caveat(
            "duplicate_rows",
            f"{structure.n_copies:,} rows are copies of others, and {spell('split', 'shuffled')} "
            "lets them fall on both sides of a split. That flatters the score, unless such copies "
            "will turn up in use too.",
        )


def _as_read(typed: TypedTable, use: ColumnUse, rows: Ints | slice) -> ReadColumn:
    name, cells = use.note.name, typed.cells[use.note.name]
    return ReadColumn(
        cells=cells,
        rows=rows,
        kind=typed.kinds.get(name) or detect_kind(cells),
        use="feature" if use.learned else _USES.get(use.note.note, "other"),
        asked=name in typed.asked,
    )


def _recast(
    typed: TypedTable, use: ColumnUse, rows: Ints | slice, structure: Structure
) -> ColumnUse:
    note, chosen = use.note, structure.chosen
    cells = typed.cells[note.name]
    if note.name in structure.identifiers and note.name not in typed.asked:
        cells.caveats.clear()
        return ColumnUse(
            ColumnNote(note.name, "left out", note.kind, note.missing, "an identifier")
        )
    if chosen is None or note.name != chosen.column:
        return use
    if chosen.sort == "subjects":
        cells.caveats.clear()
        return ColumnUse(ColumnNote(note.name, "group", note.kind, note.missing))
    if not use.learned:  # it orders the rows, but the model is not to have it
        return ColumnUse(ColumnNote(note.name, "time", note.kind, note.missing))
    kind = typed.kinds[note.name]
    assert issubclass(kind, Quantity)
    return ColumnUse(replace(note, role="time"), kind.learn_as_time(cells, rows))
