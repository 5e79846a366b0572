"""Find the table among a file's records: past comments, titles, empty rows and empty columns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from kinfold._errors import InputError, spell
from kinfold._types import Ints
from kinfold.columns import StoredColumn
from kinfold.tables._header import read_header
from kinfold.tables._limits import check_cells
from kinfold.tables._packed import PackedColumn
from kinfold.tables._raw_table import RawTable, Record, told_apart
from kinfold.tables._request import Request
from kinfold.tables._separators import COMMENT, COMMENT_MARKS
from kinfold.tables._titles import count_comments, count_titles, filled_cells

# The records that show the table's shape: fewer where they are wide.
_SURVEYED, _FEWEST_SURVEYED, _SURVEYED_CELLS = 200, 14, 20_000
_MOST_COMMENTS = 10_000


class Layout:
    """Made from the first of `records`, of which it takes no more than it keeps in `first_rows`."""

    def __init__(self, records: Iterator[Record], request: Request) -> None:
        self._request, self._options, self._facts = request, request.options, request.facts
        self._skipped = set(request.options.skip_lines)
        self._first_empty: int | None = None  # of the empty lines since the last filled one
        self._comment_mark = ""  # if the file opens with comments
        self._used: dict[str, int] | None = None

        marked, survey = self._survey(self._filled(records))
        if not marked and not survey:
            raise InputError("The file holds no rows.")
        plain = [record for record in survey if not COMMENT.match(record.cells[0])] or marked
        [(self.width, _)] = Counter(len(r.cells) for r in reversed(plain or survey)).most_common(1)
        check_cells(0, self.width)
        survey = self._without_comments(marked, survey)

        n_titles = count_titles(survey, self.width, request)
        titles, survey = survey[:n_titles], survey[n_titles:]
        if self._options.header is False:
            self.names = [str(number) for number in range(1, self.width + 1)]
        else:
            self.names, titles, survey = read_header(titles, survey, self.width, request)
        if titles:
            self._facts["title lines skipped"] = ", ".join(str(record.line) for record in titles)
        self.width = len(self.names)
        check_cells(0, self.width)
        self._needed = max((i + 1 for i, name in enumerate(self.names) if name), default=0)
        self.first_rows = [self._fitted(record) for record in survey]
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
        count = count_comments(marked, survey, self.width, self._request)
        if count:
            first, last = marked[0], marked[count - 1]
            self._comment_mark = first.cells[0].lstrip()[0]
            lines = f"{first.line} to {last.line}" if count > 1 else str(first.line)
            self._facts["comment lines skipped"] = lines
        # The first may be a header that starts with the mark.
        rest = [*marked[count:], *survey]
        return rest[:1] + [record for record in rest[1:] if not self._is_comment(record)]

    def _is_comment(self, record: Record) -> bool:
        """Among the rows, where a cell such as #N/A or #ff0000 may start a line."""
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
            elif record.line not in self._skipped:
                self._note_empty_lines()
                yield record

    def _note_empty_lines(self) -> None:
        """Once a row follows them, since those at the end of a file are no news."""
        if self._first_empty:
            self._facts.setdefault("empty lines skipped from", str(self._first_empty))

    def rows(self, records: Iterable[Record]) -> Iterator[Record]:
        """Those of some later records that are rows, each with a cell for every column."""
        return (self._fitted(r) for r in self._filled(records) if not self._is_comment(r))

    def may_have_comments(self, block: str) -> bool:
        """Of a block of full rows, which can hold comments only if the file opened with some."""
        return self._comment_mark != "" and self._comment_mark in block

    def takes_whole(self, lines: Ints) -> bool:
        """Whether some consecutive full rows can do without `rows`."""
        if any(lines[0] <= line <= lines[-1] for line in self._skipped):
            return False
        self._note_empty_lines()
        return True

    def _fitted(self, record: Record) -> Record:
        line, cells = record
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
        """Of one chunk. The first shows which columns with no name are in use."""
        if self._used is None:
            used = [i for i, name in enumerate(self.names) if name or not _is_empty(columns[i])]
            labels = told_apart([self.names[i] or f"column {i + 1}" for i in used], self._facts)
            self._used = dict(zip(labels, used, strict=True))
        named = {name: columns[place] for name, place in self._used.items()}
        return RawTable(named, lines, self._facts, caveats=self._request.caveats)


def _is_empty(column: StoredColumn) -> bool:
    return (
        column.is_empty()
        if isinstance(column, PackedColumn)
        else not "".join(column.tolist()).strip()
    )
