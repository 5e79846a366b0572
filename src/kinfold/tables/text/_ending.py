"""Where a table's rows end: at notes, at a second table, and at its totals and subtotals.

What cannot be a row is left out, and listed. What may be one stops the reading, with a message.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import takewhile
from math import isclose

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Bools, Floats, Ints
from kinfold.columns import NEVER_A_NUMBER, Conventions, RawColumn, is_number, read_numbers, tidy
from kinfold.tables._raw_table import FileReading, RawTable, Record
from kinfold.tables.text._header import are_quantities, filled_cells, is_quantity
from kinfold.tables.text._packing import CELL_END, ROW_END, PackedColumn, PackedRows

_SAMPLED_ROWS, _SAMPLED_COLUMNS = 20, 12  # which show what a row looks like
_NAME_WORDS = 3  # the most, in a column of names
_MOST_NOTES = 10_000
_CLOSING_ROWS, _FEWEST_ADDED = 4, 3
_OUTWEIGHED = 19  # rows just above a total, of which none is as large
_ROUNDING = 1e-4  # the share by which a total may miss its sum
_LINES_LISTED = 10
_RULE = re.compile(r"([-=_*`~])\1{2,}")
_TOTAL = re.compile(
    r"((grand |sub-? ?)?totals?( \(.*\))?|sum|summe|gesamt|average|mean):?", re.IGNORECASE
)
_TOTAL_OF = re.compile(r"(.{,30} )?(sub-?)?total\b.{,30}", re.IGNORECASE)  # as East Total


class Ending:
    """`header` is the record of the names, if there is one. `first` are the records below it."""

    def __init__(
        self, header: Record | None, first: list[Record], width: int, reading: FileReading
    ) -> None:
        self._header = header.cells if header and width > 1 else None
        self._width, self._reading, self._facts = width, reading, reading.facts
        self._is_wide = any(filled_cells(record) > 1 for record in first[:_FEWEST_ADDED])
        # Some programs put an empty line after every row.
        self._is_spaced = all(record.after_gap for record in first[:_FEWEST_ADDED])
        unbroken = takewhile(lambda r: self._is_spaced or not r.after_gap, first[1:_SAMPLED_ROWS])
        self._sample = [*first[:1], *takewhile(self._is_whole, unbroken)]
        self._remarks: list[Record] = []  # since the last row
        self._total_labels: set[tuple[str, str]] = set()  # with their columns, in earlier chunks
        self._total_lines: list[int] = []

    def rows(self, records: Iterable[Record]) -> Iterator[Record]:
        """Remarks are held back. If no row follows them, they were notes."""
        for record in records:
            if self._is_spaced:
                record = record._replace(after_gap=False)
            is_kept = record.line in self._reading.options.keep_lines
            if not is_kept and self._repeats_header(record):
                if self._remarks or record.after_gap:
                    raise self._second_table([*self._remarks, record])
                self._facts.setdefault("repeated header skipped from", str(record.line))
            elif not is_kept and len(self._remarks) < _MOST_NOTES and self._is_remark(record):
                self._remarks.append(record)
            else:
                remarks, self._remarks = self._remarks, []
                if self._quantities and any(map(self._may_be_header, remarks)):
                    raise self._second_table(remarks)
                yield from remarks
                yield record

    def takes_whole(self, packed: PackedRows) -> bool:
        """Whether these are all rows. Notes would reach the last of them."""
        last = packed.data[packed.data.rfind(ROW_END.encode(), 0, -1) + 1 : -1].decode()
        if self._remarks or self._is_remark(Record(0, last.split(CELL_END), after_gap=True)):
            return False
        return not self._header or CELL_END.join(self._header).encode() not in packed.data

    def close(self) -> None:
        """Called after the last record."""
        if not self._remarks:
            return
        first, last = self._remarks[0].line, self._remarks[-1].line
        self._facts["notes skipped"] = f"{first} to {last}" if last > first else str(first)
        figures = [r for r in self._remarks if filled_cells(r) > 1 and any(map(is_number, r.cells))]
        if len(figures) >= _FEWEST_ADDED:
            message = f"Lines {first} to {last} hold a second table, which is not read."
            self._reading.caveats.append(Caveat("second_table", message))

    def _repeats_header(self, record: Record) -> bool:
        header, cells = self._header, record.cells
        if header is None or cells[1:] != header[1:] or tidy(cells[0]) != tidy(header[0]):
            return False
        # Among texts alone it may be a row, as a ticked box is exported as its column's name.
        return bool(self._quantities or self._remarks or record.after_gap)

    def _may_be_header(self, record: Record) -> bool:
        return filled_cells(record) > 1 and not any(map(is_quantity, record.cells))

    def _second_table(self, heading: list[Record]) -> InputError:
        lines = [record.line for record in heading[:_LINES_LISTED]]
        return InputError(
            f"Line {lines[0]} starts a second table. Give each table a file or a sheet of its own. "
            f"If its rows continue the first, pass {spell('skip_lines', lines)}."
        )

    def _is_whole(self, record: Record) -> bool:
        return len(record.cells) == self._width and filled_cells(record) > self._is_wide

    def _is_remark(self, record: Record) -> bool:
        is_whole = self._is_whole(record)
        if not (record.after_gap or self._remarks) and (is_whole or not self._is_wide):
            return False
        filled = [pair for pair in enumerate(map(tidy, record.cells)) if _is_value(pair[1])]
        if not filled:
            return bool(self._remarks) and not is_whole
        place, text = filled[0]
        if is_whole:
            words = [not is_quantity(text) for place, text in filled if place in self._quantities]
            if 2 * sum(words) > len(words):
                return True
            return len(words) < len(self._quantities) and self._is_prose(place, text)
        if self._remarks or self._is_prose(place, text):
            return True
        is_title = record.after_gap and self._holds_names(place)
        return not is_quantity(text) and (is_title or place in self._quantities)

    def _is_prose(self, place: int, text: str) -> bool:
        is_wordy = (
            ":" in text or len(text.split()) > _NAME_WORDS or _RULE.fullmatch(text) is not None
        )
        return is_wordy and self._holds_names(place) and not is_quantity(text)

    def _holds_names(self, place: int) -> bool:
        return all(len(text.split()) <= _NAME_WORDS for text in self._sampled(place))

    @cached_property
    def _quantities(self) -> set[int]:
        places = range(min(self._width, _SAMPLED_COLUMNS))
        return {place for place in places if are_quantities(self._sampled(place))}

    def _sampled(self, place: int) -> list[str]:
        texts = (tidy(row.cells[place]) for row in self._sample if place < len(row.cells))
        return list(filter(_is_value, texts))

    def without_totals(self, table: RawTable) -> RawTable:
        """A row is a total if it says so and adds up. One sign alone leaves it in doubt."""
        options, n_rows = self._reading.options, len(table.lines)
        context = table.context(options, Conventions({}, {}))
        columns = [RawColumn(name, stored, context) for name, stored in table.columns.items()]
        kept = np.isin(table.lines, options.keep_lines)
        totals = np.zeros(n_rows, bool)
        for column in columns:
            if not column.plain and not column.holds:
                totals |= self._labelled_totals(column, columns) & ~kept
        if self._reading.chunk is None and not totals[-1]:
            _refuse_doubtful_totals(columns, ~kept & ~totals, self._reading.expected.values)
        if not totals.any() or totals.all():
            return table
        self._total_lines += table.lines[totals].tolist()
        listed = ", ".join(map(str, self._total_lines[:_LINES_LISTED]))
        self._facts["totals skipped"] = listed + ", …" * (len(self._total_lines) > _LINES_LISTED)
        rows = np.flatnonzero(~totals)
        parts = {name: _rows_of(stored, rows) for name, stored in table.columns.items()}
        return replace(table, columns=parts, lines=table.lines[rows])

    def _labelled_totals(self, column: RawColumn, columns: list[RawColumn]) -> Bools:
        """The last group has a total too, so only a column that ends with one is searched."""

        def is_label(text: str) -> bool:
            found = _TOTAL.fullmatch(text) or _TOTAL_OF.fullmatch(text)
            return bool(found) and text not in self._reading.expected.values

        n_rows = len(column.table.lines)
        known = [text for name, text in self._total_labels if name == column.name]
        if not known and not any(map(is_label, column.texts_of(slice(-_CLOSING_ROWS, None)))):
            return np.zeros(n_rows, bool)
        labelled = np.array(list(map(is_label, column.texts)))[column.codes]
        sums = (_are_sums(values, labelled) for other in columns for values in _readings(other))
        adding = max(sums, key=np.count_nonzero)
        if not known and 2 * adding.sum() < labelled.sum():
            return np.zeros(n_rows, bool)
        plainly = np.array([bool(_TOTAL.fullmatch(text)) or text in known for text in column.texts])
        totals = adding | (labelled & plainly[column.codes])
        self._total_labels |= {(column.name, text) for text in column.texts[column.codes[totals]]}
        return totals


def _is_value(text: str) -> bool:
    return text.lower() not in NEVER_A_NUMBER


def _rows_of(stored: object, rows: Ints) -> pd.Series | PackedColumn:
    assert isinstance(stored, pd.Series | PackedColumn)
    taken = stored.take(rows)
    return taken.reset_index(drop=True) if isinstance(taken, pd.Series) else taken


def _readings(column: RawColumn) -> list[Floats]:
    """Each row's number, under each decimal mark that the column may have."""
    if column.plain:
        return [column.plain.values]
    return [values[column.codes] for values in column.numbers]


@np.errstate(over="ignore", invalid="ignore")  # a cell may be too large, which is reported later
def _are_sums(values: Floats, marked: Bools) -> Bools:
    """Which marked rows are the sum of the rows back to the last such one, or on to the next, or
    of all the unmarked rows above.
    """
    parts = np.where(marked, 0, np.nan_to_num(values))
    places = np.flatnonzero(marked)
    edges = np.r_[0, places, len(values)]
    sums, counts = (np.r_[0, np.cumsum(terms)][edges] for terms in (parts, parts != 0))
    found = np.zeros(len(values), bool)
    for start, end in ((np.s_[:-2], np.s_[1:-1]), (np.s_[1:-1], np.s_[2:]), (0, np.s_[1:-1])):
        equal = np.isclose(values[places], sums[end] - sums[start], rtol=_ROUNDING, atol=0)
        found[places] |= equal & (counts[end] - counts[start] > 1)
    return found


def _refuse_doubtful_totals(
    columns: list[RawColumn], open_rows: Bools, values: Collection[str]
) -> None:
    """A closing row that is only labelled as a total, or only adds up. `values` are no labels."""
    n_rows = len(open_rows)
    start = max(0, n_rows - _CLOSING_ROWS - _OUTWEIGHED)
    sizes = np.abs([_last_numbers(column, start) for column in columns])
    for row in range(max(_FEWEST_ADDED, n_rows - _CLOSING_ROWS), n_rows):
        if not open_rows[row]:
            continue
        near = sizes[:, max(start, row - _OUTWEIGHED) - start : row - start + 1]
        largest = np.flatnonzero(near[:, -1] > np.fmax.reduce(near[:, :-1], axis=1, initial=0))
        sums = [columns[place] for place in largest if _adds_up(columns[place], row)]
        labels = [column for column in columns if _is_only_label(column, row, values)]
        stands_alone = len(sums) == 1 and sum(bool(column.text(row)) for column in columns) == 1
        if labels or len(sums) >= 2 or stands_alone:
            line = int(columns[0].table.lines[row])
            raise InputError(
                f"{(labels + sums)[0].place(row)}: this looks like a row of totals. "
                f"Pass {spell('skip_lines', line)} to leave it out, "
                f"or {spell('keep_lines', line)} if it is an ordinary row."
            )


def _last_numbers(column: RawColumn, start: int) -> Floats:
    if column.plain:
        return column.plain.values[start:]
    return np.fmax(*read_numbers(column.texts_of(slice(start, None))))


def _is_only_label(column: RawColumn, row: int, values: Collection[str]) -> bool:
    if column.plain or not _TOTAL.fullmatch(text := column.text(row)) or text in values:
        return False
    return column.counts[column.texts == text].sum() == 1


@np.errstate(over="ignore", invalid="ignore")
def _adds_up(column: RawColumn, row: int) -> bool:
    for values in _readings(column):
        terms = values[:row][np.abs(values[:row]) > 0]
        if len(terms) >= _FEWEST_ADDED and isclose(terms.sum(), values[row], rel_tol=_ROUNDING):
            return True
    return False
