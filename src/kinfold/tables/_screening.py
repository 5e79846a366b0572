"""Columns that would mislead a model: counters, identifiers, free text and impossible sizes."""

import re
from collections.abc import Iterator

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Floats
from kinfold.tables._categories import MISSING, Levels
from kinfold.tables._raw_column import RawColumn

MAX_CATEGORIES = 100
_FEW = 10  # levels, up to which no column is taken for an identifier
_NEARLY_ALL = 0.9
_LONGEST_QUANTITY = 6  # digits, of one that is padded with zeros
_LARGEST_IDENTIFIER = 1e100
_SAMPLED = 10_000  # of a column's texts, to word the reason why it is left out

_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|[gu]uid|identifier)($|[\W_])|^(index|no|nr)\W*$)|[a-z]I[dD]$|^I[dD][A-Z]"
    r"|(?i:^(customer|client|user|patient|subject|employee|student|member|account|order|invoice"
    r"|ticket|case|record|serial|sample)[\W_]*(id|no|nr|num|number|#)\W*$)"
)
_NO_NAME = re.compile(r"(?i:^unnamed)|^column \d")
_CODE_NAME = re.compile(
    r"(?i:zip|post(al)?_?code|phone|code($|[\W_])|(^|[\W_])(plz|fips|sku|isbn|ean|upc|ssn|tel"
    r"|ref|account|tract|county|no|nr|number)($|[\W_]))"
)
_WITH_UNIT = re.compile(r"[+-]?[\d.,]+ ?([^\d\s_-][^\d\s]{0,7})")
_FEW_UNITS = 5


def why_no_category(
    names: list[str], levels: Levels, *, many_levels: bool, ordered: bool
) -> str | None:
    """`names` are the levels that the rows with a target have."""
    count, present = len(names), np.count_nonzero(levels.codes != MISSING)
    if count == 0:
        return "empty"
    if (levels.codes == levels.codes[0]).all():
        return "constant"
    if ordered:
        return None
    mostly_distinct = (count > _FEW and count > present / 2) or count == len(levels.codes)
    if not mostly_distinct and count <= MAX_CATEGORIES:
        return None
    sample = names[:_SAMPLED]
    units = [_WITH_UNIT.fullmatch(name) for name in sample]
    if all(units) and len({match[1].lower() for match in units if match}) <= _FEW_UNITS:
        return "numbers with units; remove the units to use it"
    if mostly_distinct:
        wordy = np.mean([name.count(" ") for name in sample]) >= 3
        return "free text" if wordy else "an identifier"
    return None if many_levels else f"over {MAX_CATEGORIES} categories"


def is_padded_quantity(column: RawColumn, names: list[str], levels: Levels, enrich: bool) -> bool:
    """Whether digits such as 007 are a quantity. A few of them, one-hot, serve either way."""
    if len(names) <= _FEW or not column.is_all_digits():
        return False
    if _ID_NAME.search(column.name) or _CODE_NAME.search(column.name):
        return False
    too_many = why_no_category(names, levels, many_levels=False, ordered=False) is not None
    return (enrich or too_many) and max(map(len, names)) <= _LONGEST_QUANTITY


def why_no_quantity(name: str, kind: str, values: Floats) -> str | None:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if not low < high:
        return "constant" if low == high else "empty"
    if kind != "number" or max(-low, high) > _LARGEST_IDENTIFIER:
        return None
    if high - low + 1 < _NEARLY_ALL * len(values) or not _are_whole(values):
        return None
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) == len(values):
        steps = np.diff(values)
        if ((steps > 0).all() and np.median(steps) == 1) or (np.diff(distinct) == 1).all():
            return "a row counter"
        if _ID_NAME.search(name) or _NO_NAME.search(name):
            return "an identifier"
    nearly_distinct = len(distinct) > _FEW and len(distinct) >= _NEARLY_ALL * len(values)
    return "an identifier" if nearly_distinct and _ID_NAME.search(name) else None


def identifier_caveats(name: str, values: Floats) -> Iterator[Caveat]:
    """Of numbers that are kept, but whose name or run suggests that they only tell rows apart."""
    counts_up = np.count_nonzero(values[1:] - values[:-1] == 1) >= _NEARLY_ALL * len(values)
    if not (counts_up or _ID_NAME.search(name)) or not _are_whole(values):
        return
    n_distinct = len(np.unique(values))
    # The hours of each day count up too, but start again.
    if n_distinct > _FEW and (_ID_NAME.search(name) or n_distinct >= _NEARLY_ALL * len(values)):
        yield Caveat(
            "looks_like_identifier",
            f"{name!r} looks like an identifier, but repeats, and is used as a quantity. If it "
            f"names a subject, pass {spell('group', name)}; if it means nothing, "
            f"{spell('drop', name)}; if it is a quantity, {spell('types', {name: 'number'})}.",
        )


def _are_whole(values: Floats) -> bool:
    return not any((part > np.floor(part)).any() for part in (values[:_FEW], values))


def refuse_huge(column: RawColumn, values: Floats, largest: float) -> None:
    """Distances and errors are squared, and past `largest` the result would be infinite."""
    huge = np.abs(values) > largest
    if huge.any():
        row = int(huge.argmax())
        [text] = column.cells(slice(row, row + 1))
        raise InputError(
            f"{column.quote(row)} is too large to compute with: the limit here is {largest:.0e}. "
            f"If it stands for a missing value, pass {spell('missing', text)}. Otherwise give the "
            "column in a larger unit."
        )
