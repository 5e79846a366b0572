"""The typed columns that a model was trained on. New rows are read by them, never retyped.

A model file holds every field of `Feature` and `Schema`. A field that is added later needs a
default that reads files as the models that lack it did.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kinfold._checks import check_option
from kinfold._errors import InputError
from kinfold._types import Floats, Ints
from kinfold.tables._categories import UNSEEN, read_categories, spelling_key
from kinfold.tables._numbers import is_number, read_numbers
from kinfold.tables._options import KINDS, RULES, ReadOptions
from kinfold.tables._raw_column import RawColumn

FEATURE_KINDS = (*KINDS, "ordered")
DATE_PARTS = ("month", "weekday", "hour")


@dataclass(frozen=True)
class Feature:
    """One column of `Dataset.X`.

    A `category` holds places in `categories`, or MISSING or UNSEEN. Every other kind is a quantity
    with NaN for missing. That of an `ordered` one is its place in `categories`.
    """

    name: str
    kind: str
    categories: list[str] = field(default_factory=list)
    column: str = ""  # of the table; by default `name`. A date gives several features
    part: str | None = None  # of the date in `column`, one of DATE_PARTS

    def __post_init__(self) -> None:
        check_option("kind", self.kind, FEATURE_KINDS)
        check_option("part", self.part, (None, *DATE_PARTS))
        object.__setattr__(self, "column", self.column or self.name)

    @property
    def column_kind(self) -> str:
        """What the cells of its column are read as."""
        if self.part:
            return "date"
        return "category" if self.kind == "ordered" else self.kind

    def codes(self, column: RawColumn, merge_spellings: bool) -> Ints:
        """A text that looks missing, such as NA, is a category if it was one in training."""
        levels = read_categories(column, real=self._places)
        return levels.recoded([self._code(name, merge_spellings) for name in levels.names])

    def from_codes(self, codes: Ints) -> Floats:
        return np.where(codes < 0, np.nan, codes) if self.kind == "ordered" else codes.astype(float)

    def _code(self, name: str, merge_spellings: bool) -> int:
        if name in self._places:
            return self._places[name]
        if merge_spellings and spelling_key(name) in self._places_by_key:
            return self._places_by_key[spelling_key(name)]
        # A frame holds the number 1 where a file has 1.0 or 01.
        if not is_number(name):
            return UNSEEN
        equal = np.flatnonzero(self._numbers == read_numbers([name]).point)
        return int(equal[0]) if len(equal) == 1 else UNSEEN

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.categories)}

    @cached_property
    def _places_by_key(self) -> dict[str, int]:
        """Without the keys of spellings that were kept apart."""
        places: dict[str, int] = {}
        for name, place in self._places.items():
            key = spelling_key(name)
            places[key] = UNSEEN if key in places else place
        return places

    @cached_property
    def _numbers(self) -> Floats:
        return read_numbers(self.categories).point


@dataclass(frozen=True)
class Schema:
    features: list[Feature]
    target: str
    task: str
    classes: list[Any]  # as the user had them; empty for regression
    # How the training file was written, which a file to predict on is likely to share.
    columns: list[str]
    header: bool
    missing: list[str]
    decimal: str | None
    dates: str | None
    encoding: str | None = None  # if the caller had to name it
    separator: str | None = None
    # How it was read.
    rules: int = 1  # a key of RULES
    merge_spellings: bool = False

    def __post_init__(self) -> None:
        # It may come from a file that was edited.
        ReadOptions(decimal=self.decimal, dates=self.dates, separator=self.separator)
        if not isinstance(self.encoding, str | None):
            raise InputError(f"The encoding {self.encoding!r} is not a name.")
        if self.rules not in RULES:
            raise InputError(
                f"This Kinfold does not know the reading rules {self.rules!r}. Upgrade it."
            )

    @property
    def feature_columns(self) -> dict[str, list[int]]:
        """Each column of the table that the model uses, and the places of its features."""
        places: dict[str, list[int]] = {}
        for place, feature in enumerate(self.features):
            places.setdefault(feature.column, []).append(place)
        return places
