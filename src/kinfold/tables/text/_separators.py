"""Which character separates a text file's cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from kinfold._errors import InputError, spell
from kinfold.columns import is_number
from kinfold.tables._raw_table import Expected, loosely

SPACES = " "  # as a separator, any run of spaces and tabs
COMMENT_MARKS = ("#", "%", "//")
COMMENT = re.compile(r"\s*(##|%%|(#|%|//)( |$))")  # where the mark is not part of a word
_PUNCTUATION = "\t;|,"  # the comma last, since it may be a decimal mark
_SAMPLE, _SAMPLE_LINES, _LARGEST_SAMPLE = 1 << 15, 15, 1 << 22
_REGULAR = 0.8  # of the lines, which must agree on their number of cells
_QUOTED = re.compile(r'"[^"]*"')
_PARTING_COMMA = re.compile(r"(?<!\d),|,(?!\d)|,\d+,")
_DECIMAL_COMMA = re.compile(r"[+-]?[\d.]+,\d+([eE][+-]?\d+)?")


@dataclass(frozen=True, kw_only=True)
class _Fit:
    """How well one separator suits the sample."""

    separator: str
    width: int  # cells to the usual line
    share: float  # of the lines that have so many
    names_found: bool  # some line has the expected names as cells
    may_be_decimal: bool  # it is a comma, and in the last line stands only between digits

    @property
    def regular(self) -> bool:
        return self.width > 1 and self.share >= _REGULAR


def choose_separator(lines: Iterable[str], expected: Expected) -> str:
    marked, unmarked = _sample(lines)
    body = [
        line for line in _QUOTED.sub("q", "".join(unmarked or marked)).splitlines() if line.strip()
    ]
    top = [line for line in unmarked if line.strip()][:_SAMPLE_LINES]
    top += [*marked[:1], *marked[-1:]]
    usual = expected.separator or ""
    known = dict.fromkeys(_PUNCTUATION + usual.strip(SPACES))
    divided = [line for line in body if any(separator in line for separator in known)]
    present = [separator for separator in known if any(separator in line for line in divided)]
    fits = [_fit(separator, divided, top, expected) for separator in dict.fromkeys([*present, ","])]
    best = max(  # a tie goes to the first
        fits,
        key=lambda fit: (
            fit.names_found,
            fit.regular,
            fit.regular and not fit.may_be_decimal,
            fit.separator == usual,
            fit.share if fit.width > 1 else 0,
        ),
    )
    if _is_spaced(_fit(SPACES, body, top, expected), best, body, usual):
        return SPACES
    if len(present) > 1 and not (best.names_found or best.regular):
        raise InputError(
            "The separator is unclear, perhaps because lines differ in their number of cells. "
            f"Name it, as in {spell('separator', ',')}."
        )
    return best.separator


def _sample(lines: Iterable[str]) -> tuple[list[str], list[str]]:
    """The first lines that start like comments, and those that do not."""
    marked: list[str] = []
    unmarked: list[str] = []
    size = unmarked_size = 0
    for line in lines:
        size += len(line)
        if line.lstrip().startswith(COMMENT_MARKS):
            marked.append(line)
        else:
            unmarked.append(line)
            unmarked_size += len(line)
        if size > _LARGEST_SAMPLE or (unmarked_size > _SAMPLE and len(unmarked) > _SAMPLE_LINES):
            break
    return marked, unmarked


def _split(line: str, separator: str) -> list[str]:
    return line.split() if separator == SPACES else line.split(separator)


def _fit(separator: str, lines: list[str], top: list[str], expected: Expected) -> _Fit:
    widths = [len(_split(line, separator)) for line in lines]
    width, count = Counter(widths[::-1]).most_common(1)[0] if lines else (1, 0)
    last = "".join(lines[-1:])
    return _Fit(
        separator=separator,
        width=width,
        share=count / max(1, len(lines)),
        names_found=any(_has_names(line, separator, width, expected) for line in top),
        may_be_decimal=separator == "," and not _PARTING_COMMA.search(last),
    )


def _has_names(line: str, separator: str, width: int, expected: Expected) -> bool:
    if not expected.may_be_in(line):
        return False
    if separator == SPACES:
        line = line.replace("\t", " ").strip()
    try:
        [cells] = csv.reader([line], delimiter=separator, skipinitialspace=True)
    except csv.Error:  # a cell past the csv module's limit
        return False
    if line.lstrip().startswith(COMMENT_MARKS):
        could_be_header = width > 1 and len(cells) - width in (0, 1)  # the mark may stand alone
    else:
        could_be_header = len(cells) > 1 or width == 1
    return could_be_header and expected.wanted <= set(map(loosely, cells))


def _is_spaced(spaced: _Fit, other: _Fit, lines: list[str], usual: str) -> bool:
    """Spaces are common inside cells, so they separate only if no other character fits."""
    if spaced.width == 1:
        return False
    if spaced.names_found != other.names_found:
        return spaced.names_found and (spaced.regular or not other.regular)
    if not spaced.regular:
        return False
    if not other.regular:
        return spaced.names_found or usual in ("", SPACES)
    if other.separator == "\t":
        first = next(line for line in lines if "\t" in line)
        fits_header = len(first.split()) == spaced.width
        return fits_header and any(map(_holds_columns, lines[-1].split("\t")))
    with_commas = [word for word in lines[-1].split() if "," in word]
    decimal_commas = other.separator == "," and all(map(_DECIMAL_COMMA.fullmatch, with_commas))
    # A single comma between digits may still separate cells, as in `Room 1,5`.
    return (
        decimal_commas and (len(with_commas) > 1 or "," not in lines[0]) and not other.names_found
    )


def _holds_columns(cell: str) -> bool:
    words = cell.split()
    several_numbers = len(words) > 1 and all(map(is_number, words)) and not is_number(cell.strip())
    return several_numbers or "  " in cell.strip()
