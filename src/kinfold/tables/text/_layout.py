"""Find the table among a file's records: past comments, titles, empty rows and empty columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from math import ceil

import pandas as pd

from kinfold._errors import InputError, spell
from kinfold._types import Ints
from kinfold.columns import StoredColumn
from kinfold.tables._limits import check_cells
from kinfold.tables._raw_table import Expected, FileReading, RawTable, Record, loosely, told_apart
from kinfold.tables.text._ending import Ending
from kinfold.tables.text._header import NUMERIC, filled_cells, read_header
from kinfold.tables.text._packing import PackedColumn, PackedRows
from kinfold.tables.text._separators import COMMENT, COMMENT_MARKS, SPACES

# How many records are looked at to find the table's shape: fewer if they are wide.
_SURVEYED, _FEWEST_SURVEYED, _SURVEYED_CELLS = 200, 14, 20_000
_MOST_COMMENTS = 10_000
_TITLE_LINES = 12
_COMPARED_CELLS = 50
_NEARLY_FULL = 0.75


class Layout:
    """Where the table is, judged by the first `records`. Their rows are kept in `first_rows`."""

    def __init__(self, records: Iterator[Record], reading: FileReading) -> None:
        self._reading, self._options, self._facts = reading, reading.options, reading.facts
        self._skipped = set(reading.options.skip_lines)
        self._first_empty: int | None = None
        self._last_empty = -1
        self._comment_mark = ""  # if the file opens with comments
        self._used: dict[str, int] | None = None

        marked, survey = self._survey(self._filled(records))
        if not marked and not survey:
            raise InputError("The file holds no rows.")
        plain = [record for record in survey if not COMMENT.match(record.cells[0])] or marked
        widths = Counter(len(record.cells) for record in reversed(plain or survey))
        # A short table may have more lines of notes than rows.
        self.width = max(widths, key=lambda width: widths[width] * min(width, 3))
        check_cells(0, self.width)
        survey = self._without_comments(marked, survey)

        n_titles = _count_titles(survey, self.width, reading)
        titles, survey = survey[:n_titles], survey[n_titles:]
        header = None
        if self._options.header is False:
            self.names = [str(number) for number in range(1, self.width + 1)]
        else:
            header = survey[0] if survey else None
            self.names, titles, survey = read_header(titles, survey, self.width, reading)
        if titles:
            self._facts["title lines skipped"] = ", ".join(str(record.line) for record in titles)
        self.width = len(self.names)
        check_cells(0, self.width)
        self._needed = max((i + 1 for i, name in enumerate(self.names) if name), default=0)
        self.ending = Ending(header, survey, self.width, reading)
        self.first_rows = [self._fitted(record) for record in self.ending.rows(survey)]
        if not self.first_rows:
            raise InputError("The file has a header but no rows.")

    def _survey(self, records: Iterator[Record]) -> tuple[list[Record], list[Record]]:
        """The opening records that start like comments, and enough of those that follow."""
        marked: list[Record] = []
        survey: list[Record] = []
        n_cells = 0
        for record in records:
            n_cells += len(record.cells)
            if not survey and len(marked) < _MOST_COMMENTS and self._is_marked(record):
                marked.append(record)
            else:
                survey.append(record)
            if len(record.cells) > _SURVEYED_CELLS:
                check_cells(0, len(record.cells))
            enough = n_cells > _SURVEYED_CELLS and len(survey) >= _FEWEST_SURVEYED
            if enough or len(survey) == _SURVEYED:
                break
        return marked, survey

    def _is_marked(self, record: Record) -> bool:
        return (
            record.cells[0].lstrip().startswith(COMMENT_MARKS)
            and record.line not in self._options.keep_lines
        )

    def _without_comments(self, marked: list[Record], survey: list[Record]) -> list[Record]:
        count = _count_comments(marked, survey, self.width, self._reading)
        if count:
            first, last = marked[0], marked[count - 1]
            self._comment_mark = first.cells[0].lstrip()[0]
            lines = f"{first.line} to {last.line}" if count > 1 else str(first.line)
            self._facts["comment lines skipped"] = lines
        # The first may be a header that starts with the mark.
        rest = [*marked[count:], *survey]
        return rest[:1] + [record for record in rest[1:] if not self._is_comment(record)]

    def _is_comment(self, record: Record) -> bool:
        """Whether a line among the rows is a comment. A row may start with #N/A or #ff0000."""
        if not self._is_marked(record):
            return False
        start = record.cells[0].lstrip()
        is_short = len(record.cells) != self.width or filled_cells(record) == 1 < self.width
        as_at_top = start[0] == self._comment_mark
        is_worded = COMMENT.match(start) is not None and (is_short or " " in start.strip())
        found = sum([is_short, as_at_top, is_worded]) >= 2 and not start.startswith("#N/A")
        if found:
            self._facts.setdefault("comments among the rows skipped from", str(record.line))
        return found

    def _filled(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if not "".join(record.cells).strip(" \t\xa0\x1a"):
                self._first_empty = self._first_empty or record.line
                self._last_empty = record.line
            elif record.line not in self._skipped:
                self._note_empty_lines()
                after_gap = record.line == self._last_empty + 1
                yield record._replace(after_gap=True) if after_gap else record

    def _note_empty_lines(self) -> None:
        """Called when a row follows them: empty lines that end a file are not worth a note."""
        if self._first_empty:
            self._facts.setdefault("empty lines skipped from", str(self._first_empty))

    def rows(self, records: Iterable[Record]) -> Iterator[Record]:
        """Later records, without comments and empty lines, each with a cell for every column."""
        records = (record for record in self._filled(records) if not self._is_comment(record))
        return map(self._fitted, self.ending.rows(records))

    def may_have_comments(self, block: str) -> bool:
        """Lines with a cell for every column are comments only if the file opened with some."""
        return self._comment_mark != "" and self._comment_mark in block

    def takes_whole(self, packed: PackedRows) -> bool:
        """Whether none of these consecutive lines is to be skipped."""
        first, last = packed.lines[[0, -1]]
        skips = any(first <= line <= last for line in self._skipped)
        if skips or first == self._last_empty + 1 or not self.ending.takes_whole(packed):
            return False
        self._note_empty_lines()
        return True

    def _fitted(self, record: Record) -> Record:
        line, cells, _ = record
        if len(cells) == self.width:
            return record
        if "".join(cells[self.width :]).strip():
            fault = f"goes on past column {self.names[self._needed - 1]!r}"
            remedy = "quote any cell that holds the separator"
        elif len(cells) < self._needed and line not in self._options.keep_lines:
            fault = f"ends before column {self.names[len(cells)]!r}"
            remedy = f"pass {spell('keep_lines', line)} to read the rest as missing"
        else:
            return Record(line, [*cells, *[""] * self.width][: self.width])
        count = "1 cell" if len(cells) == 1 else f"{len(cells):,} cells"
        raise InputError(
            f"Line {line} has {count}, not {self._needed}: it {fault}. Mend it, "
            f"{remedy}, or pass {spell('skip_lines', line)}."
        )

    def table(self, columns: Sequence[StoredColumn], lines: Ints) -> RawTable:
        """One chunk as a table. A nameless column that is empty in the first is dropped."""
        if self._used is None:
            used = [i for i, name in enumerate(self.names) if name or not _is_empty(columns[i])]
            labels = told_apart([self.names[i] or f"column {i + 1}" for i in used], self._facts)
            self._used = dict(zip(labels, used, strict=True))
        named = {name: columns[place] for name, place in self._used.items()}
        table = RawTable(named, lines, self._facts, caveats=self._reading.caveats)
        return self.ending.without_totals(table)


def _is_empty(column: StoredColumn) -> bool:
    return (
        column.is_empty()
        if isinstance(column, PackedColumn)
        else all(pd.isna(cell) or not str(cell).strip() for cell in column.tolist())
    )


def _count_comments(
    marked: list[Record], below: list[Record], width: int, reading: FileReading
) -> int:
    """How many of the opening records that start with a mark such as # are comments.

    The rest are the table's own: a header may start with `#,name` or `# x`, and a row with `#1`.
    """
    spaced = reading.facts.get("separator") == SPACES
    for record in marked:
        if spaced and record.cells[0] in COMMENT_MARKS and len(record.cells) == width + 1:
            record.cells[:2] = [" ".join(record.cells[:2])]
    full = [
        place
        for place, record in enumerate(marked)
        if len(record.cells) == width and filled_cells(record) >= _NEARLY_FULL * _in_use(below)
    ]
    if not full:
        return len(marked)
    tight = [place for place in full if not _is_worded(marked[place])]
    if reading.options.header is False:
        return tight[0] if tight else len(marked)
    wanted = reading.expected.wanted
    naming = [place for place in full if wanted and wanted <= _cells(marked[place])]
    if _line_of_names(below, reading.expected) is not None and (
        not naming or _starts_with_names(below)
    ):
        return len(marked)
    if naming:
        return naming[-1]
    if _starts_with_names(below):
        return len(marked)
    return tight[0] if tight else full[-1]


def _is_worded(record: Record) -> bool:
    start = record.cells[0].strip()
    return COMMENT.match(start) is not None and start not in COMMENT_MARKS


def _in_use(records: list[Record]) -> int:
    return max(map(filled_cells, records[:_TITLE_LINES]), default=0)


def _starts_with_names(records: list[Record]) -> bool:
    """Whether the first record looks like names: no number, and nothing that recurs below."""
    if not records:
        return False
    first, *later = records
    cells = {(place, cell) for place, cell in enumerate(first.cells) if cell.strip()}
    recurs = any(cells.intersection(enumerate(record.cells)) for record in later)
    return not recurs and not any(NUMERIC.fullmatch(cell.strip()) for _, cell in cells)


def _count_titles(survey: list[Record], width: int, reading: FileReading) -> int:
    """A title fills a cell or two; a header fills nearly all the columns that are in use."""
    options = reading.options
    if not survey:
        return 0
    if options.header is not False:
        named = _line_of_names(survey, reading.expected)
        if named is not None:
            return named
    filled = [{i for i, cell in enumerate(record.cells) if cell.strip()} for record in survey]
    uses = Counter(
        place
        for record, places in zip(survey, filled, strict=True)
        if len(record.cells) == width
        for place in places
    )
    used = {place for place, count in uses.items() if count > 1} or set(uses)
    for number, (record, places) in enumerate(zip(survey, filled, strict=True)):
        if options.header is False:
            is_number = NUMERIC.fullmatch("".join(record.cells))
            is_title = len(places) == 1 and len(used) > 2 and not is_number
        else:
            # The name of an index column is often left blank.
            unnamed_index = len(places) > 1 and places >= used - {min(used, default=0)}
            is_title = len(places) < ceil(_NEARLY_FULL * len(used)) and not unnamed_index
        if not is_title or record.line in options.keep_lines:
            return number
    return 0


def _cells(record: Record) -> set[str]:
    return set(map(loosely, record.cells))


def _line_of_names(survey: list[Record], expected: Expected) -> int | None:
    """The record that the wanted names show to be the header, if they show one."""
    wanted = expected.wanted
    naming = {
        number: filled_cells(record)
        for number, record in enumerate(survey[:_TITLE_LINES])
        if expected.may_be_in(" ".join(record.cells)) and wanted <= _cells(record)
    }
    # A title may hold the target's name, but then the header below repeats it on a fuller line.
    full = (n for n, filled in naming.items() if filled >= _NEARLY_FULL * max(naming.values()))
    return next((n for n in full if _could_be_names(survey[n], survey, wanted)), None)


def _could_be_names(record: Record, survey: list[Record], wanted: set[str]) -> bool:
    """A column "churn" may hold the value churn. A value recurs in it, and a name does not."""
    cells = [(place, text) for place, text in enumerate(map(loosely, record.cells)) if text]
    if len(cells) == 1 and cells[0][0] == 0:
        return False
    rows = [other.cells for other in survey if filled_cells(other) > 1]

    def is_value(place: int, text: str) -> bool:
        column = [loosely(row[place]) for row in rows if place < len(row)]
        return column.count(text) > 1 or NUMERIC.fullmatch(text) is not None

    compared = cells[:_COMPARED_CELLS]
    if 2 * sum(is_value(place, text) for place, text in compared) > len(compared):
        return False
    return not all(
        any(text == name and is_value(place, text) for place, text in cells) for name in wanted
    )
