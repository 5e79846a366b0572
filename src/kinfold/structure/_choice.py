"""The split that a table's rows call for."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from kinfold._types import Array, Ints
from kinfold.columns import ParsedTable, Targets
from kinfold.structure._candidates import ReadColumn, names_beings, subjects_of, times_of
from kinfold.structure._copies import find_copies
from kinfold.structure._quick_model import Gap, measure_gap

_FEWEST_ROWS = 24
_MOST_TRIED = 3  # columns of each sort
# A key that does not say what it names may be a category, such as a shop's, which recurs in use.
_LARGE_GAP = 1.15
_RECURRING = 0.95  # of the later half of the rows
_REPEATING = 0.9  # subjects for each row, above which a column hardly repeats


@dataclass(frozen=True)
class Finding:
    sort: Literal["copies", "subjects", "time"]
    column: str | None
    units: Array  # each row's group or time
    gap: Gap


@dataclass(frozen=True)
class Structure:
    chosen: Finding | None = None  # what the splits go by, if the caller did not settle that
    passed_over: Finding | None = None  # of subjects and time, the one that matters less
    copies: Ints | None = None  # equal for rows that are copies
    identifiers: list[str] = field(default_factory=list)  # which repeat only in copies

    @property
    def n_copies(self) -> int:
        """The rows that repeat an earlier one."""
        return 0 if self.copies is None else len(self.copies) - int(self.copies.max()) - 1

    def applied_to(self, targets: Targets) -> Targets:
        if self.chosen is None:
            return targets
        if self.chosen.sort == "time":
            return replace(targets, groups=None, time=self.chosen.units)
        return replace(targets, groups=self.chosen.units, time=None)


def find_structure(
    columns: Sequence[ReadColumn], table: ParsedTable, targets: Targets, *, choose: bool
) -> Structure:
    """Unless it is to `choose` the split, this only looks for copies."""
    if len(table) < _FEWEST_ROWS:
        return Structure()
    likeliest = sorted(columns, key=lambda column: not names_beings(column.name))
    keys = {c.name: subjects for c in likeliest if (subjects := subjects_of(c)) is not None}
    # A copy may have been given a new key, but rows of different subjects are no copies.
    compared = [
        column
        for column in columns
        if column.use in ("feature", "other")
        and not (column.name in keys and not _repeats(keys[column.name]))
    ]
    copies = find_copies(compared, targets.y)
    if not choose:
        return Structure(copies=copies)

    # Copies would make any careful split look worse, so the others are judged without them.
    once = np.arange(len(table)) if copies is None else np.unique(copies, return_index=True)[1]
    features = {column.name for column in table.columns}
    identifiers = [name for name in keys if name in features and not _repeats(keys[name][once])]
    dates = {c.name: times for c in columns if (times := times_of(c)) is not None}
    keys = {name: keys[name] for name in keys if _repeats(keys[name][once]) and features != {name}}
    keys = {
        name: units
        for name, units in keys.items()
        if names_beings(name) or not any(_recurs(units, times) for times in dates.values())
    }
    found = [
        finding
        for sort, candidates in (("subjects", keys), ("time", dates))
        if (finding := _clearest(sort, candidates, table, targets, once))
    ]
    chosen, passed_over = [*sorted(found, key=lambda one: -one.gap.ratio), None, None][:2]
    if copies is None:
        return Structure(chosen, passed_over)
    if chosen is None:
        chosen = Finding(
            "copies", None, copies, measure_gap(table, targets, copies, None, forward=False)
        )
    elif chosen.sort == "subjects":
        chosen = replace(chosen, units=_joined(chosen.units, copies))
    return Structure(chosen, passed_over, copies, [] if features <= {*identifiers} else identifiers)


def more_cautious(
    table: ParsedTable, targets: Targets, group: str | None, time: str | None
) -> Structure:
    """Of the targets' groups and their times, the one under which the error is larger."""
    assert targets.groups is not None
    assert targets.time is not None
    by_group = measure_gap(table, targets, targets.groups, group, forward=False)
    by_time = measure_gap(table, targets, targets.time, time, forward=True)
    subjects = Finding("subjects", group, targets.groups, by_group)
    times = Finding("time", time, targets.time, by_time)
    if by_time.ratio > by_group.ratio:
        return Structure(times, passed_over=subjects)
    return Structure(subjects, passed_over=times)


def _repeats(subjects: Ints) -> bool:
    return len(np.unique(subjects)) <= _REPEATING * len(subjects)


def _recurs(keys: Ints, times: Array) -> bool:
    """Whether the later rows keep to earlier rows' keys, as a chain's sales keep to its shops."""
    later = times > np.median(times)
    return bool(later.any() and np.isin(keys[later], keys[~later]).mean() >= _RECURRING)


def _clearest(
    sort: str, candidates: dict[str, Array], table: ParsedTable, targets: Targets, rows: Ints
) -> Finding | None:
    forward, clear = sort == "time", []
    for name, units in list(candidates.items())[:_MOST_TRIED]:
        gap = measure_gap(
            table.take(rows),
            targets.take(rows),
            units[rows],
            name,
            forward=forward,
        )
        if gap.is_clear and (forward or names_beings(name) or gap.ratio >= _LARGE_GAP):
            clear.append(Finding("time" if forward else "subjects", name, units, gap))
    return max(clear, key=lambda finding: finding.gap.ratio, default=None)


def _joined(subjects: Ints, copies: Ints) -> Ints:
    """Subjects that share a row are one group."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and seldom needed

    n_subjects = subjects.max() + 1
    n_nodes = n_subjects + copies.max() + 1
    links = coo_array((np.ones(len(copies)), (subjects, n_subjects + copies)), (n_nodes, n_nodes))
    return csgraph.connected_components(links, directed=False)[1][subjects]
