"""Find the table among a file's records: past titles, blank rows and blank columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain, islice, pairwise
from math import ceil

import numpy as np
import pandas as pd

from kinfold._types import Ints
from kinfold.tables._limits import check_cells
from kinfold.tables._options import ReadOptions
from kinfold.tables._records import Record

_SURVEYED = 200  # records that show the table's shape
_TITLE_LINES = 12
_NUMERIC = re.compile(r"[+-]?[\d.,]*\d[\d.,]*([eE][+-]?\d+)?")


@dataclass
class RawTable:
    """Cells as text, or as numbers where the source had typed them."""

    columns: dict[str, pd.Series]
    lines: Ints  # where each row is in the source
    facts: dict[str, str]  # how it was read
    unit: str = "line"  # or "row", for a data frame

    def take(self, rows: Ints) -> "RawTable":
        columns = {
            name: cells.iloc[rows].reset_index(drop=True) for name, cells in self.columns.items()
        }
        return RawTable(columns, self.lines[rows], self.facts, self.unit)

    def place(self, row: int, name: str) -> str:
        return f"{self.unit.capitalize()} {self.lines[row]}, column {name!r}"

    def find(self, wanted: object) -> str | None:
        """The column of that name; failing that, in another letter case or spacing."""
        if str(wanted) in self.columns:
            return str(wanted)
        matches = [name for name in self.columns if _loosely(name) == _loosely(str(wanted))]
        return matches[0] if len(matches) == 1 else None

    def require(self, wanted: object, role: str) -> str:
        name = self.find(wanted)
        if name is None:
            names = ", ".join(map(repr, list(self.columns)[:30])) + ", …" * (len(self.columns) > 30)
            raise ValueError(
                f"There is no column {str(wanted)!r} for {role}. The columns are {names}."
            )
        return name


def tidy(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip().strip("\ufeff\u200b").strip())


def _loosely(name: str) -> str:
    return " ".join(tidy(name).replace("_", " ").casefold().split())


def check_names(names: list[str]) -> None:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise ValueError(
            f"Several columns are named {repeated[0]!r}. Rename one, or if the first line is data "
            "pass --no-header."
        )


def tables_from(
    records: Iterator[Record],
    options: ReadOptions,
    facts: dict[str, str],
    chunk: int | None,
    sought: Collection[str],
) -> Iterator[RawTable]:
    """The table in pieces of `chunk` rows, or whole. `sought` are names that its header has."""
    skipped = set(options.skip_lines)

    def filled_records() -> Iterator[Record]:
        blank: list[int] = []
        for record in records:
            if not "".join(record.cells).strip(" \t\xa0\x1a"):
                blank.append(record.line)
            elif record.line not in skipped:
                if blank:  # and so not at the end of the file
                    facts.setdefault("empty lines skipped from", str(blank[0]))
                    blank.clear()
                yield record

    filled = filled_records()
    survey = list(islice(filled, _SURVEYED))
    if not survey:
        raise ValueError("The file holds no rows.")
    width = Counter(len(record.cells) for record in survey[::-1]).most_common(1)[0][0]
    first = _first_of_table(survey, width, options, sought)
    if first:
        facts["title lines skipped"] = ", ".join(str(record.line) for record in survey[:first])
    if options.header is False:
        names = [str(number) for number in range(1, width + 1)]
    else:
        names = _header(survey[first:], width, options)
        first += 1
    rows = chain(survey[first:], filled)
    kept: dict[str, int] | None = None
    while True:
        lines, cells = _rectangle(islice(rows, chunk), names, options)
        if not lines:
            break
        if kept is None:
            used = [i for i, name in enumerate(names) if name or "".join(cells[:, i]).strip()]
            labels = [names[i] or f"column {i + 1}" for i in used]
            check_names(labels)
            kept = dict(zip(labels, used, strict=True))
        columns = {name: pd.Series(cells[:, i], dtype=object) for name, i in kept.items()}
        yield RawTable(columns, np.array(lines), facts)
    if kept is None:
        raise ValueError("The file has a header but no rows.")


def _first_of_table(
    survey: list[Record], width: int, options: ReadOptions, sought: Collection[str]
) -> int:
    """A title fills a cell or two; a header fills nearly all the columns that are in use."""
    if options.header is not False and (named := _line_of_names(survey, sought)) is not None:
        return named
    marks = [{i for i, cell in enumerate(record.cells) if cell.strip()} for record in survey]
    uses = Counter(
        i
        for record, mark in zip(survey, marks, strict=True)
        if len(record.cells) == width
        for i in mark
    )
    used = {i for i, count in uses.items() if count > 1} or set(uses)
    for number, mark in enumerate(marks):
        if options.header is False:
            is_title = (
                len(mark) == 1
                and len(used) > 2
                and not _NUMERIC.fullmatch("".join(survey[number].cells))
            )
        else:
            # The name of an index column is often left blank.
            unnamed_index = len(mark) > 1 and mark >= used - {min(used)}
            is_title = len(mark) < ceil(0.75 * len(used)) and not unnamed_index
        if not is_title or survey[number].line in options.keep_lines:
            return number
    return 0


def _line_of_names(survey: list[Record], sought: Collection[str]) -> int | None:
    """The record that the sought names show to be the header, if they show one."""
    wanted = {_loosely(name) for name in sought if not _NUMERIC.fullmatch(name)}
    rows = [[_loosely(cell) for cell in record.cells] for record in survey]
    filled = [sum(map(bool, row)) for row in rows]
    seen = Counter(
        pair
        for row, count in zip(rows, filled, strict=True)
        if count > 1
        for pair in enumerate(row)
    )

    def could_be_names(number: int) -> bool:
        """A value can equal a name, as in a column "churn" of churn or stay. But values recur."""
        row = rows[number]
        values = [c for i, c in enumerate(row) if c and (seen[i, c] > 1 or _NUMERIC.fullmatch(c))]
        is_data = 2 * len(values) > filled[number] or wanted <= set(values)
        return not is_data and not (row[0] and filled[number] == 1)

    naming = [n for n, row in enumerate(rows[:_TITLE_LINES]) if wanted and wanted <= set(row)]
    # A title may hold the target's name, but then the header below repeats it on a fuller line.
    full = (n for n in naming if filled[n] >= 0.75 * max(filled[m] for m in naming))
    return next(filter(could_be_names, full), None)


def _header(survey: list[Record], width: int, options: ReadOptions) -> list[str]:
    record, *rows = survey
    names = [" ".join(tidy(cell).split()) for cell in record.cells]
    given = [name for name in names if name]
    numbers = [name for name in given if _NUMERIC.fullmatch(name)]
    counting = all(map(str.isdigit, numbers)) and all(
        int(b) - int(a) == 1 for a, b in pairwise(numbers)
    )
    if options.header is None and len(numbers) * 2 > len(given) and not counting:
        raise ValueError(
            f"Line {record.line} looks like data, not like column names. Pass --no-header to name "
            "the columns 1, 2, …, or --header if these are their names."
        )
    # R leaves out the name of its row labels, where others leave a separator at the end of rows.
    filled = [row for row in rows if len(row.cells) == width and row.cells[-1].strip()]
    blanks = [""] * (width - len(names))
    return blanks + names if len(blanks) == 1 and filled else names + blanks


def _rectangle(
    records: Iterator[Record], names: list[str], options: ReadOptions
) -> tuple[list[int], np.ndarray]:
    width = len(names)
    needed = max((i + 1 for i, name in enumerate(names) if name), default=0)
    lines, rows = [], []
    for line, cells in records:
        if len(cells) != width:
            too_many = "".join(cells[width:]).strip()
            if too_many or (len(cells) < needed and line not in options.keep_lines):
                remedy = (
                    "quote any cell that holds the separator"
                    if too_many
                    else f"pass --keep-line {line} to read the rest as missing"
                )
                where = (
                    f"goes on past column {names[needed - 1]!r}"
                    if too_many
                    else f"ends before column {names[len(cells)]!r}"
                )
                raise ValueError(
                    f"Line {line} has {len(cells)} cells, not {needed}: it {where}. Mend it, "
                    f"{remedy}, or pass --skip-line {line}."
                )
            cells = (cells + [""] * width)[:width]
        lines.append(line)
        rows.append(cells)
        if len(rows) % 4096 == 1:
            check_cells(len(rows), width)
    return lines, np.array(rows, object)
