"""What stands above a table: comments, and then titles."""

import re
from collections import Counter
from math import ceil

from kinfold.tables._options import Expected
from kinfold.tables._raw_table import Record, loosely
from kinfold.tables._request import Request
from kinfold.tables._separators import COMMENT, COMMENT_MARKS, SPACES

NUMERIC = re.compile(r"[+-]?[\d.,]*\d[\d.,]*([eE][+-]?\d+)?")
_TITLE_LINES = 12
_COMPARED_CELLS = 50
_NEARLY_FULL = 0.75


def filled_cells(record: Record) -> int:
    return len(list(filter(str.strip, record.cells)))


def count_comments(marked: list[Record], below: list[Record], width: int, request: Request) -> int:
    """How many of the opening records that start with a mark such as # are comments.

    The rest are the table's own: a header may start with `#,name` or `# x`, and a row with `#1`.
    """
    spaced = request.facts.get("separator") == SPACES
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
    if request.options.header is False:
        return tight[0] if tight else len(marked)
    wanted = request.expected.wanted
    naming = [place for place in full if wanted and wanted <= _cells(marked[place])]
    if _line_of_names(below, request.expected) is not None and (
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
    """Whether the first record has no number, and nothing that recurs below it."""
    if not records:
        return False
    first, *later = records
    cells = {(place, cell) for place, cell in enumerate(first.cells) if cell.strip()}
    recurs = any(cells.intersection(enumerate(record.cells)) for record in later)
    return not recurs and not any(NUMERIC.fullmatch(cell.strip()) for _, cell in cells)


def count_titles(survey: list[Record], width: int, request: Request) -> int:
    """A title fills a cell or two; a header fills nearly all the columns that are in use."""
    options = request.options
    if not survey:
        return 0
    if options.header is not False:
        named = _line_of_names(survey, request.expected)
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
    """A value can equal a name, as in a column "churn" of churn or stay. But values recur."""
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
