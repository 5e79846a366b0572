"""A column's categories: which texts are missing, which are one, and in what order they stand."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import spell
from kinfold._types import Array, Bools, Ints
from kinfold.tables._missing import NEVER_A_CATEGORY, NEVER_A_LABEL, NEVER_A_NUMBER
from kinfold.tables._numbers import read_numbers
from kinfold.tables._raw_column import RawColumn

MISSING, UNSEEN = -1, -2  # the codes of a category that has none of its own
# A marker of missing values that is also a real code, and the look of the codes beside it.
_CODES_LIKE = {"NA": re.compile(r"[A-Z]{2,5}"), "Na": re.compile(r"[A-Z][a-z]?")}
_LOOKALIKES = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc", "'")
    | dict.fromkeys("\u2010\u2011\u2013\u2014", "-")
    | dict.fromkeys("\u00ad\u200b\ufeff", "")
)
_SPELLINGS_LISTED = 3


class Levels(NamedTuple):
    names: list[str]
    codes: Ints  # each row's place in `names`, or MISSING

    def counts(self) -> Ints:
        return np.bincount(self.codes[self.codes != MISSING], minlength=len(self.names))

    def recoded(self, new_codes: list[int]) -> Ints:
        """Each row's code, given a new one for each name."""
        return np.array([*new_codes, MISSING])[self.codes]

    def in_order(self, names: list[str]) -> "Levels":
        """Rows whose name is not listed become missing."""
        places = {name: place for place, name in enumerate(names)}
        return Levels(names, self.recoded([places.get(name, MISSING) for name in self.names]))


def by_value(names: list[str]) -> list[str]:
    """Numbers in their order, and then words in theirs."""
    values = np.nan_to_num(read_numbers(names).point, nan=np.inf)
    return [name for _, name in sorted(zip(values.tolist(), names, strict=True))]


def read_categories(column: RawColumn, real: Collection[str] = ()) -> Levels:
    """In order of appearance. The texts in `real` are categories even if they look missing."""
    absent = column.absent(NEVER_A_CATEGORY)
    if real:
        marked = np.flatnonzero(absent & ~column.absent(frozenset()))
        absent[marked] = [text not in real for text in column.texts[marked]]
    return _levels(column, column.texts, absent)


def read_labels(column: RawColumn) -> Levels:
    """As a target or a group has them, where few texts mean missing."""
    if column.kind == "boolean":
        return read_categories(column)
    if column.kind != "number":
        return _levels(column, column.texts, column.absent(NEVER_A_LABEL))
    # NA is no class here, and 1.0 is the class 1, under the shortest of its spellings.
    values, texts = column.bare_readings.point, column.texts.copy()
    numbers = np.flatnonzero(~np.isnan(values))
    shortest = {values[i]: texts[i] for i in sorted(numbers, key=lambda i: -len(texts[i]))}
    texts[numbers] = [shortest[value] for value in values[numbers]]
    return _levels(column, texts, column.absent(NEVER_A_NUMBER - {"none"}))


def _levels(column: RawColumn, texts: Array, absent: Bools) -> Levels:
    codes = np.full(len(texts), MISSING)
    codes[~absent], names = pd.factorize(texts[~absent])
    return Levels(names.tolist(), codes[column.codes])


def real_markers(column: RawColumn, file_writes_na: bool) -> set[str]:
    """The texts that look missing but are categories here, such as NA for North America.

    That takes two of three signs: the other cells are codes like it, the column has blanks as
    well, and the file's numbers do not use NA. A frame's categorical column settles it alone.
    """
    markers = set(column.texts[column.absent(NEVER_A_CATEGORY)])
    if column.declared is not None:
        return {text for text in markers if text.lower() not in NEVER_A_LABEL}
    real = set()
    for marker in markers & _CODES_LIKE.keys():
        others = (text for text in column.texts if text not in markers)
        alike = all(map(_CODES_LIKE[marker].fullmatch, others)) and len(markers) < len(column.texts)
        if sum([alike, "" in markers, not file_writes_na]) >= 2:
            real.add(marker)
    return real


def spelling_key(name: str) -> str:
    """A name without letter case, width, the choice of space or dash, and a closing full stop."""
    words = unicodedata.normalize("NFKC", name).translate(_LOOKALIKES).casefold().split()
    return " ".join(words).removesuffix(".")


def alike_spellings(levels: Levels, apart: Collection[str] = ()) -> list[list[str]]:
    """Each set of names that are one but for their spelling, the commonest first."""
    counts, alike = levels.counts(), defaultdict(list)
    for name, count in zip(levels.names, counts.tolist(), strict=True):
        if name not in apart:
            alike[spelling_key(name)].append((-count, name))
    return [[name for _, name in sorted(names)] for names in alike.values() if len(names) > 1]


def merged(levels: Levels, alike: list[list[str]]) -> Levels:
    usual = {name: names[0] for names in alike for name in names}
    codes, names = pd.factorize(np.array([usual.get(n, n) for n in levels.names], object))
    return Levels(names.tolist(), levels.recoded(codes.tolist()))


def spelling_caveats(name: str, alike: list[list[str]], *, are_merged: bool) -> Iterator[Caveat]:
    if not alike:
        return
    # Escapes show what differs in names that look the same.
    sets = [" and ".join(map(repr, names[:_SPELLINGS_LISTED])) for names in alike]
    listed = "; ".join(sets[:_SPELLINGS_LISTED])
    if len(alike) > _SPELLINGS_LISTED:
        listed += f"; and {len(alike) - _SPELLINGS_LISTED:,} more"
    if are_merged:
        yield Caveat(
            "spellings_merged",
            f"In {name!r}, these spellings are taken as one: {listed}. "
            f"To keep one apart, pass {spell('keep_values', alike[0][1])}.",
        )
    else:
        yield Caveat(
            "spellings_differ",
            f"In {name!r}, these spellings are taken as different categories: {listed}. "
            "If they are one, spell them alike.",
        )
