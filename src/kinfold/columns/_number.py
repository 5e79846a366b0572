"""Numbers, and the signs that a column of them only counts or names the rows."""

import re
from decimal import Decimal
from typing import ClassVar

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array, Bools, Floats, Ints
from kinfold.columns._boolean import BOOLEANS, Boolean
from kinfold.columns._kind import Learned, Quantity, span
from kinfold.columns._numerals import Band, Readings, is_number, read_numbers
from kinfold.columns._raw_column import MANY_VALUES, Convention, RawColumn, once

_LARGEST = 1e150  # distances are sums of squares
_FARTHEST = 1e100  # training ranges from zero, past which a scaled value cannot be squared
_NEARLY_ALL = 0.9
_LONGEST_PADDED = 6  # digits, of a quantity that is padded with zeros
_LEAST_PERSONAL = 1e6  # a number that names a person has seven digits or more

_PADDED = re.compile(r"0\d+")
# A bare letter counts only if it is seldom a unit or a multiplier, as g, k and m are.
_FOOTNOTE = re.compile(
    r"(?<=[\d%)]) ?([a-fpru](,[a-fpru])*|[*†‡§]+|[ᵃᵇᶜᵈᵉᶠᵖʳ]+|\([A-Za-z]\)|\[(\w|note \d+)\])$"
)
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|key|[gu]uid|identifier)($|[\W_])|^(index|no|nr)\W*$)|[a-z]I[dD]$|^I[dD][A-Z]"
    r"|(?i:^(customer|client|user|patient|subject|employee|student|member|account|order|invoice"
    r"|ticket|case|record|serial|sample)[\W_]*(id|no|nr|num|number|#)\W*$)"
)
PERSONAL_NAME = re.compile(
    r"(?i:(phone|mobile|fax|passport|(^|[\W_])(tel|cell|ssn|contact))([\W_]*(no|nr|num|number|#))?"
    r"|(account|card|licen[cs]e|security|insurance)[\W_]*(no|nr|num|number|#))[\W_\d]*$"
)
_NO_NAME = re.compile(r"(?i:^unnamed)|^column \d")
_CODE_NAME = re.compile(
    r"(?i:zip|post(al)?_?code|phone|code($|[\W_])|(^|[\W_])(plz|fips|sku|isbn|ean|upc|ssn|tel"
    r"|ref|account|tract|county|no|nr|number)($|[\W_]))"
)


class DecimalMark(Convention):
    keyword, choices = "decimal", (".", ",")

    def readings(self, cells: RawColumn) -> Readings:
        return _readings(cells)

    def shown(self, cells: RawColumn) -> str | None:
        if cells.plain:
            return None if cells.plain.ambiguous else cells.plain.mark
        return super().shown(cells)

    def ambiguous(self, cells: RawColumn) -> Bools:
        clear = cells.plain and not cells.plain.ambiguous
        return np.zeros(0, bool) if clear else super().ambiguous(cells)

    def default(self, cells: RawColumn) -> str | None:
        """A point, unless there are semicolons, commas, or 1.200 among whole numbers like 950."""
        if cells.table.separator == ";":
            return None
        if cells.plain:
            return None if cells.plain.mark == "," else "."
        point, comma = (values[~cells.blank] for values in self.readings(cells))
        whole, grouped = point[point == comma], point[point != comma]
        smaller = len(whole) and len(grouped) and np.median(whole) > 10 * np.median(grouped)
        return None if smaller or any("," in text for text in cells.texts) else "."


_DECIMAL_MARK = DecimalMark()


class Number(Quantity):
    kind = "number"
    convention: ClassVar[Convention] = _DECIMAL_MARK

    @classmethod
    def detect(cls, cells: RawColumn) -> bool:
        if cells.plain:
            return not _are_repeating_keys(cells.name, cells.plain.values)
        if cells.holds == "numbers":
            return True
        if is_zero_padded(cells):
            return _is_padded_quantity(cells)
        if not cells.some(is_number):
            return False
        few_values = len(cells.evidence) <= MANY_VALUES
        if few_values and cells.some(lambda text: Band.of(text) is not None):
            return False  # the answers to a question, such as 1, 2, 3+ and unsure
        return cells.mostly(np.fmax(*_readings(cells)))

    @classmethod
    def read(cls, cells: RawColumn) -> Floats:
        return _values(cells)

    @classmethod
    def why_left_out(cls, cells: RawColumn, rows: Ints | slice) -> str | None:
        # A counter is known by its unbroken run, so rows without a target count too.
        return super().why_left_out(cells, rows) or _why_no_quantity(cells.name, cls.read(cells))

    @classmethod
    def learn(cls, cells: RawColumn, rows: Ints | slice, *, asked: bool) -> Learned:
        refuse_huge(cells, cls.read(cells), _LARGEST)
        learned, name = super().learn(cells, rows, asked=asked), cells.name
        if not asked and is_zero_padded(cells):
            message = (
                f"{name!r} has leading zeros, and is read as a quantity. If it holds codes, pass "
                f"{spell('types', {name: 'category'})} or {spell('drop', name)}."
            )
            cells.caveats.append(Caveat("leading_zeros", message))
        return learned

    def parse(self, cells: RawColumn) -> Array:
        values = self.read_new(cells)
        refuse_huge(cells, values, min(_LARGEST, _FARTHEST * ((self.high - self.low) or 1)))
        return values

    def read_new(self, cells: RawColumn) -> Floats:
        is_switch = (self.low, self.high) == (0, 1) and not cells.plain
        if is_switch and any(text.lower() in BOOLEANS for text in cells.texts):
            return Boolean.read(cells)
        return self.read(cells)


@once
def _values(cells: RawColumn) -> Floats:
    plain, mark = cells.plain, cells.table.conventions.of_column(cells, _DECIMAL_MARK)
    if plain and plain.mark in (None, mark):
        if not cells.table.missing:
            return plain.values
        coded = np.isin(plain.values, np.concatenate(read_numbers(cells.table.missing)))
        return np.where(coded, np.nan, plain.values)
    values = cells.by_row(_DECIMAL_MARK.read(cells), "number")
    marked = np.isnan(np.fmax(*cells.numbers)) & ~np.isnan(np.fmax(*_readings(cells)))
    bands = marked.copy()
    bands[marked] = [Band.of(text) is not None for text in cells.texts[marked]]
    if (marked & ~bands).any():
        message = (
            f"{cells.quote(cells.first_row(marked & ~bands))} is read as a number with a footnote, "
            "which is ignored. If such marks are units or part of a code, mend the column."
        )
        cells.caveats.append(Caveat("footnotes_ignored", message))
    if bands.any():
        row = cells.first_row(bands)
        message = (
            f"{cells.quote(row)} is read as {values[row]:g}: a range stands for its middle, and "
            "an open one for a number just past its limit."
        )
        cells.caveats.append(Caveat("ranges_as_numbers", message))
    return values


@once
def _readings(cells: RawColumn) -> Readings:
    """As `RawColumn.numbers`, with a number for `12a` and `<5` among many other numbers."""
    unread = np.isnan(np.fmax(*cells.numbers)) & ~cells.blank
    if not unread.any():
        return cells.numbers
    readings = np.array(cells.numbers)
    readings[:, unread] = np.transpose([_read_loosely(text) for text in cells.texts[unread]])
    # Among few numbers, 3a is likelier a stage or a grade.
    likely = len(np.unique(np.fmax(*readings))) > MANY_VALUES
    return Readings(*readings) if likely or cells.table.kinds_known else cells.numbers


def _read_loosely(text: str) -> list[float]:
    """Under each decimal mark."""
    band = Band.of(text)
    if band is None or band.unit:
        return np.ravel(read_numbers([_FOOTNOTE.sub("", text)])).tolist()
    return [_number_within(low, high) for low, high in band.limits().tolist()]


def _number_within(low: float, high: float) -> float:
    """The middle; or, if one end is open, half a unit of its last digit past the other."""
    if np.isinf(low) == np.isinf(high):
        return (low + high) / 2
    limit, side = (high, -1) if np.isinf(low) else (low, 1)
    last_digit = min(0, int(Decimal(repr(limit)).normalize().as_tuple().exponent))
    return limit + side * 10.0**last_digit / 2


def is_zero_padded(cells: RawColumn) -> bool:
    return all(map(str.isalnum, cells.evidence)) and any(map(_PADDED.fullmatch, cells.evidence))


def _is_padded_quantity(cells: RawColumn) -> bool:
    """Whether digits such as 007 are a quantity. A few of them serve as well as categories."""
    texts = cells.evidence
    if len(texts) <= MANY_VALUES or _ID_NAME.search(cells.name) or _CODE_NAME.search(cells.name):
        return False
    return all(map(str.isdecimal, texts)) and max(map(len, texts)) <= _LONGEST_PADDED


def _why_no_quantity(name: str, values: Floats) -> str | None:
    low, high = span(values)
    if max(-low, high) > _FARTHEST:
        return None
    if low >= _LEAST_PERSONAL and PERSONAL_NAME.search(name) and _are_whole(values):
        return "an identifier"
    if high - low + 1 < _NEARLY_ALL * len(values) or not _are_whole(values):
        return None
    distinct = np.unique(values[~np.isnan(values)])
    if len(distinct) == len(values):
        steps = np.diff(values)
        if ((steps > 0).all() and np.median(steps) == 1) or (np.diff(distinct) == 1).all():
            return "a row counter"
        if _ID_NAME.search(name) or _NO_NAME.search(name):
            return "an identifier"
    if len(distinct) <= MANY_VALUES or len(distinct) < _NEARLY_ALL * len(values):
        return None
    if _ID_NAME.search(name):
        return "an identifier"
    counts_up = np.count_nonzero(np.diff(values) == 1) >= _NEARLY_ALL * len(values)
    return "a row counter" if counts_up else None


def _are_repeating_keys(name: str, values: Floats) -> bool:
    """Such as those of `store_id`, which are categories: their size means nothing."""
    if not _ID_NAME.search(name) or not _are_whole(values):
        return False
    return MANY_VALUES < len(np.unique(values[~np.isnan(values)])) < _NEARLY_ALL * len(values)


def _are_whole(values: Floats) -> bool:
    return not any((part > np.floor(part)).any() for part in (values[:MANY_VALUES], values))


def refuse_huge(cells: RawColumn, values: Floats, largest: float) -> None:
    """Distances and errors are squared, and past `largest` the result would be infinite."""
    huge = np.abs(values) > largest
    if huge.any():
        row = int(huge.argmax())
        raise InputError(
            f"{cells.quote(row)} is too large to compute with: the limit here is {largest:.0e}. "
            f"If it stands for a missing value, pass {spell('missing', cells.text(row))}. "
            "Otherwise give the column in a larger unit."
        )
