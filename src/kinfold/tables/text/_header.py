"""The columns' names, from a header of one line or of several."""

import re
from collections import Counter
from itertools import groupby, pairwise
from typing import NamedTuple

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold.columns import NEVER_A_NUMBER, is_clock, is_date, is_number, tidy
from kinfold.tables._raw_table import FileReading, Record

NUMERIC = re.compile(r"[+-]?[\d.,]*\d[\d.,]*([eE][+-]?\d+)?")
# What survey tools write under a question.
_SURVEY_WORDS = re.compile(r"(open-ended )?response|\{\W*ImportId\W.*", re.IGNORECASE)
_UNITS = re.compile(
    r"[(\[].*[)\]]|\D*[%°$€£¥]\D*|[a-zµμ]+[²³\d]?(/[\w^]+)+"
    r"|[kcmµμnu]?(m|g|l|s|w|wh|v|a|j|n|pa|hz|mol)[²³23]?|hpa|mmhg|bar|psi|ppm|ppb|db|bpm|rpm|k?cal"
    r"|lbs?|oz|ft|in|inch(es)?|mi|miles|mph|kph|h|hrs?|hours|min|minutes|sec|seconds|days?|weeks"
    r"|months|yrs?|years?|deg ?[cf]?|[cfk]|usd|eur|gbp|percent",
    re.IGNORECASE,
)
_MOST_EXTRA_LINES = 3
_FEWEST_ROWS = 5  # to tell what a column holds; also the rows per level of one with few levels
_MOSTLY = 0.8


class Header(NamedTuple):
    names: list[str]  # empty for a column that has none
    titles: list[Record]  # what is left above the header
    rows: list[Record]  # what is below it


def read_header(
    titles: list[Record], survey: list[Record], width: int, reading: FileReading
) -> Header:
    if not survey:
        raise InputError("The file holds no rows.")
    record, *rows = survey
    names = _aligned(_texts(record), rows, width)
    if titles and _is_upper_line(titles[-1], record, names):
        names = _joined(_texts(titles[-1], len(names)), names, keep_upper=False)
        reading.facts["header lines"] = f"{titles[-1].line} and {record.line}"
        titles = titles[:-1]
    if reading.options.header is None:
        _refuse_data_as_names(record.line, names, rows)
    skipped: list[Record] = []
    while len(skipped) < _MOST_EXTRA_LINES and _is_lower_line(names, rows, reading):
        skipped.append(rows.pop(0))
        names = _joined(names, _texts(skipped[-1], len(names)), keep_upper=True)
    if skipped:
        _note_lower_lines(skipped, reading)
    return Header(names, titles, rows)


def filled_cells(record: Record) -> int:
    return len(list(filter(str.strip, record.cells)))


def _texts(record: Record, width: int | None = None) -> list[str]:
    texts = [" ".join(tidy(cell).split()) for cell in record.cells]
    return texts if width is None else [*texts, *[""] * width][:width]


def _aligned(names: list[str], rows: list[Record], width: int) -> list[str]:
    """Pad a short header: at the start if R left its row labels unnamed, else at the end."""
    blanks = [""] * (width - len(names))
    ends_filled = any(len(row.cells) == width and row.cells[-1].strip() for row in rows)
    return blanks + names if len(blanks) == 1 and ends_filled else names + blanks


def _refuse_data_as_names(line: int, names: list[str], rows: list[Record]) -> None:
    given = [name for name in names if name]
    numbers = [name for name in given if NUMERIC.fullmatch(name)]
    counting = all(map(str.isdigit, numbers)) and all(
        int(b) - int(a) == 1 for a, b in pairwise(numbers)
    )
    is_data = len(numbers) * 2 > len(given) and not counting
    if not is_data and _repeats(names):
        below = {pair for row in rows for pair in enumerate(_texts(row))}
        recurring = [name for place, name in enumerate(names) if name and (place, name) in below]
        # A ticked box is often exported as the name of its column, so a few may recur.
        is_data = len({*recurring, *numbers}) * 2 > len(set(given))
    if is_data:
        raise InputError(
            f"Line {line} looks like data, not like column names. Pass {spell('header', False)} to "
            f"name the columns 1, 2, …, or {spell('header', True)} if these are their names."
        )


def _repeats(names: list[str]) -> int:
    given = [name for name in names if name]
    return len(given) - len(set(given))


def _spans(upper: list[str], lower: list[str]) -> list[str]:
    """Repeat a merged cell's text, which only its first column has, over all its columns."""
    spans, last = [], ""
    for above, below in zip(upper, lower, strict=True):
        last = above or (last if below else "")
        spans.append(last)
    return spans


def _joined(upper: list[str], lower: list[str], *, keep_upper: bool) -> list[str]:
    """Names from two header lines, which are joined only where one line's would repeat.

    `keep_upper` says which line names a column that has a name of its own in each.
    """
    spans = _spans(upper, lower)
    span_sizes, lower_counts = Counter(spans), Counter(lower)
    names = []
    for above, span, below in zip(upper, spans, lower, strict=True):
        is_merged = span != "" and span_sizes[span] > 1
        is_remark = _SURVEY_WORDS.fullmatch(below) or _UNITS.fullmatch(below)
        if below.lower() in NEVER_A_NUMBER or below == above:
            names.append(above)
        elif lower_counts[below] > 1 and (is_merged or not keep_upper):
            names.append(f"{span} {below}".strip())
        elif keep_upper and (is_remark or (above and not is_merged)):
            names.append(above)
        else:
            names.append(below)
    return names


def _is_upper_line(title: Record, header: Record, names: list[str]) -> bool:
    """Whether the line above tells repeated names apart, or names columns that have none."""
    if title.line != header.line - 1 or len(title.cells) > len(names):
        return False
    upper = _texts(title, len(names))
    if filled_cells(title) < 2:
        return False
    fills_a_gap = any(above and not name for above, name in zip(upper[1:], names[1:], strict=True))
    tells_apart = _repeats(_joined(upper, names, keep_upper=False)) < _repeats(names)
    return tells_apart or (fills_a_gap and len(title.cells) == len(names))


def _is_lower_line(names: list[str], rows: list[Record], reading: FileReading) -> bool:
    """Whether the first of `rows` belongs to the header: units, or names under merged cells."""
    if len(rows) < 2 or rows[0].line in reading.options.keep_lines:
        return False
    cells = _texts(rows[0], len(names))
    if _repeats_under_spans(names, cells):
        return True
    absent = NEVER_A_NUMBER | {code.lower() for code in reading.options.missing}
    words = {place: cell for place, cell in enumerate(cells) if cell.lower() not in absent}
    if not words or any(map(is_quantity, words.values())):
        return False
    later = [_texts(row, len(names)) for row in rows[1:]]
    below = {i: [row[i] for row in later if row[i].lower() not in absent] for i in words}
    if any(word in below[place] for place, word in words.items()):
        return False
    over_quantities = [word for place, word in words.items() if are_quantities(below[place])]
    if any(map(_SURVEY_WORDS.fullmatch, words.values())):
        return True
    if any(map(_UNITS.fullmatch, over_quantities)):
        return True
    different_words = {word for word in over_quantities if word[0].isalpha()}
    if len(different_words) > 1 and len(later) >= _FEWEST_ROWS:
        return True
    few_levels = [0 < len(set(cells)) * _FEWEST_ROWS <= len(cells) for cells in below.values()]
    # In rows to predict on, which are read in chunks, such values are reported as unseen.
    if len(words) > 1 and all(few_levels) and reading.chunk is None:
        line = rows[0].line
        raise InputError(
            f"Line {line} looks like a second line of the header: no other row has any of its "
            f"values, such as {next(iter(words.values()))[:80]!r}. Pass "
            f"{spell('skip_lines', line)} to leave it out, or {spell('keep_lines', line)} if it is "
            "an ordinary row."
        )
    return False


def _repeats_under_spans(upper: list[str], lower: list[str]) -> bool:
    """Whether the same names recur under each merged cell: 2023, 2024 under Before and After."""
    pairs = zip(_spans(upper, lower), lower, strict=True)
    runs = [(span, tuple(cell for _, cell in run)) for span, run in groupby(pairs, lambda p: p[0])]
    merged = [cells for span, cells in runs if span and len(cells) > 1]
    others = [cell for span, cells in runs if not span or len(cells) == 1 for cell in cells]
    alike = len(merged) > 1 and len(set(merged)) == 1 and len(set(merged[0])) == len(merged[0])
    return alike and not any(map(is_quantity, others))


def is_quantity(text: str) -> bool:
    return is_number(text) or is_date(text) or is_clock(text)


def are_quantities(texts: list[str]) -> bool:
    return bool(texts) and sum(map(is_quantity, texts)) >= _MOSTLY * len(texts)


def _note_lower_lines(records: list[Record], reading: FileReading) -> None:
    line = records[0].line
    reading.facts["further header lines skipped"] = ", ".join(str(r.line) for r in records)
    example = next(text for text in _texts(records[0]) if text)
    reading.caveats.append(
        Caveat(
            "second_header",
            f"Line {line}, which holds {example[:80]!r}, is taken as part of the header. If it is "
            f"an ordinary row, pass {spell('keep_lines', line)}.",
        )
    )
