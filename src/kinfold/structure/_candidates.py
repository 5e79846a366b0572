"""The columns that may name a subject or give the time, by their names and their shapes."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from kinfold._errors import InputError
from kinfold._types import Array, Floats, Ints
from kinfold.columns import (
    MISSING,
    NEVER_A_CATEGORY,
    Column,
    Date,
    Levels,
    Number,
    Quantity,
    RawColumn,
)

_BEINGS = frozenset(
    "subject subj patient pat participant person individual respondent volunteer donor user "  # noqa: SIM905
    "username customer cust client member account employee worker student pupil child driver "
    "player athlete speaker author writer rater reviewer household animal mouse rat cow bird "
    "specimen session device email mrn name".split()
)
_NO_NOUNS = {"subj", "pat", "cust", "mrn", "email", "username"}
_PLURALS = {"person": "people", "child": "children", "mouse": "mice"}
_KEYS = frozenset({"id", "ids", "uid", "uuid", "guid", "key", "identifier", "pid", "sid"})
_NUMBERINGS = _KEYS | {"no", "nr", "num", "number", "code", "name", "idx", "index", "ref", "hash"}
# The values of these recur in use, however they are written.
_CATEGORIES = frozenset(
    "category cat class type kind status level grade brand make model job title role occupation "  # noqa: SIM905
    "department dept region country state county city town zip zipcode postcode postal "
    "channel plan segment source language currency diagnosis icd".split()
)
_COUNTED = frozenset(
    "age year yr month week day hour hr minute second time step period round size count n".split()  # noqa: SIM905
)
_DESCRIBING_DATE = re.compile(
    r"birth|\bdob\b|\bborn\b|\bhir(e|ing)|\bjoin|\bbuilt|\bfounded|\bestablished|\bmanufactur"
    r"|\bexpir|\bsince\b|\bgeburt|\bnaissance|\bnacimiento"
)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_]+")
_RUN_TOGETHER = re.compile(rf"({'|'.join(sorted(_BEINGS))})(id|no|nr|num|number)")
_SERIAL = re.compile(r"[\w#/. -]{0,30}\d[^\W\d]?")  # P017, S-3, phon_R01_S01
_OPAQUE = re.compile(r"(?i:[\da-f-]{8,})|[^@\s]+@[^@\s]+")  # a hash, or an e-mail address

_FEWEST_NAMED, _FEWEST_SHAPED = 5, 12  # subjects
_FEWEST_TIMES = 8
_MOST_BLANK = 0.05  # of the times. A date that many rows lack is that of something they may do
_LEAST_EVEN = 1 / 3
_TEXTS_SEEN = 200


@dataclass(frozen=True)
class ReadColumn:
    """Any column but the target, whether or not the model gets it."""

    cells: RawColumn
    rows: Ints | slice  # those that have a target
    kind: type[Column]
    use: Literal["feature", "identifier", "dropped", "other"]
    asked: bool  # the caller named its kind

    @property
    def name(self) -> str:
        return self.cells.name

    @cached_property
    def likeness(self) -> Ints:
        """Equal numbers for equal cells."""
        plain = self.cells.plain
        return pd.factorize(plain.values if plain else self.cells.codes)[0][self.rows]


def subjects_of(column: ReadColumn) -> Ints | None:
    """Each row's subject, if the column is named or shaped like an identifier.

    A row with a blank is a subject of its own.
    """
    is_number = issubclass(column.kind, Number)
    words = _words(column.name)
    if (issubclass(column.kind, Quantity) and not is_number) or (is_number and column.asked):
        return None
    named = names_beings(column.name) or bool(_KEYS.intersection(words))
    if _CATEGORIES.intersection(words) or (not named and _COUNTED.intersection(words)):
        return None
    codes = _numbered(column, named) if is_number else _written(column, named)
    if codes is None:
        return None
    sizes = np.bincount(codes[codes != MISSING])
    if len(sizes) < (_FEWEST_NAMED if names_beings(column.name) else _FEWEST_SHAPED):
        return None
    # Subjects have like numbers of rows, where a few of a category's values take most of them.
    if not named and sizes.sum() ** 2 < _LEAST_EVEN * len(sizes) * (sizes @ sizes):
        return None
    blank = codes == MISSING
    return np.where(blank, len(sizes) + blank.cumsum() - 1, codes)


def times_of(column: ReadColumn) -> Floats | None:
    """Each row's time, if the column may say when it was recorded.

    A row with a blank takes the earliest, and so is never tested.
    """
    words = _words(column.name)
    dated = issubclass(column.kind, Date) or (
        issubclass(column.kind, Number) and bool({"date", "datetime", "timestamp"} & set(words))
    )
    if not dated or _DESCRIBING_DATE.search(" ".join(words)):
        return None
    times = _values(column)
    if times is None or (blank := np.isnan(times)).mean() > _MOST_BLANK:
        return None
    times = np.where(blank, np.nanmin(times), times)
    return times if len(np.unique(times)) >= _FEWEST_TIMES else None


def _words(name: str) -> list[str]:
    words = [word.lower() for word in _WORD.findall(name)]
    joined = _RUN_TOGETHER.fullmatch(words[-1]) if words else None
    return [*words[:-1], *joined.groups()] if joined else words


def names_beings(name: str) -> bool:
    """As `patient` and `Customer No.` do, but not `patient age`."""
    words = _words(name)
    return bool(_BEINGS.intersection(words)) and set(words) <= _BEINGS | _NUMBERINGS


def plural_of(name: str) -> str | None:
    """ "patients", for `patient_id`."""
    beings = [word for word in _words(name) if word not in _NUMBERINGS]
    if len(beings) != 1 or beings[0] not in _BEINGS - _NO_NOUNS:
        return None
    return _PLURALS.get(beings[0], f"{beings[0]}s")


def _values(column: ReadColumn) -> Floats | None:
    assert issubclass(column.kind, Quantity)
    with suppress(InputError):  # a column may have been dropped because it cannot be read
        return column.kind.read(column.cells)[column.rows]
    return None


def _numbered(column: ReadColumn, named: bool) -> Ints | None:
    values = _values(column)
    if values is None or (values[:_TEXTS_SEEN] % 1 > 0).any():
        return None
    if not named and not (_counts_in_runs(values) or _are_long_keys(values)):
        return None
    return pd.factorize(values)[0]


def _counts_in_runs(values: Floats) -> bool:
    """1, 1, 2, 2, 2, 3 and so on."""
    steps = np.diff(values)
    return bool(values[0] % 100 <= 1 and ((steps == 0) | (steps == 1)).all())


def _are_long_keys(values: Floats) -> bool:
    """All of one length, of six digits or more, each repeated, and not rounded as sums are."""
    low, high = values.min(), values.max()
    if not 1e5 <= low <= high < 10 ** (np.floor(np.log10(max(low, 1))) + 1):
        return False
    return bool(np.mean(values % 5 == 0) < 0.5 and 2 * len(np.unique(values)) <= len(values))


def _written(column: ReadColumn, named: bool) -> Ints | None:
    cells = column.cells
    absent = cells.absent(NEVER_A_CATEGORY)
    if not named and not _are_shaped_like_keys(cells.texts[~absent][:_TEXTS_SEEN]):
        return None
    folded = np.array([text.casefold() for text in cells.texts], object)
    codes = Levels.of(cells, absent, folded).codes[column.rows]
    return pd.factorize(np.where(codes == MISSING, np.nan, codes))[0]


def _are_shaped_like_keys(texts: Array) -> bool:
    if all(map(_OPAQUE.fullmatch, texts)):
        return True
    patterns = {re.sub(r"\d+", "0", text) for text in texts}
    # One pattern, or one length: serial numbers have either, and model names neither.
    uniform = len(patterns) == 1 or len(set(map(len, texts))) == 1
    return uniform and all(_SERIAL.fullmatch(pattern) for pattern in patterns)
