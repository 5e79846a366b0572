"""A table as its source had it, before any column is typed."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Ints
from kinfold.columns import StoredColumn, tidy

_NAMES_LISTED = 30


class Record(NamedTuple):
    """The cells of one line of a file or sheet, be it a title, the header or a row."""

    line: int
    cells: list[str]


@dataclass
class RawTable:
    columns: dict[str, StoredColumn]
    lines: Ints  # where each row is in the source
    facts: dict[str, str]  # how it was read
    unit: str = "line"  # or "row", where the source has no lines
    caveats: list[Caveat] = field(default_factory=list)
    is_array: bool = False  # its columns have no names of their own, and go by position

    def find(self, wanted: object) -> str | None:
        """The column of that name; failing that, in another letter case or spacing."""
        if str(wanted) in self.columns:
            return str(wanted)
        matches = self._loose_names.get(loosely(str(wanted)), [])
        return matches[0] if len(matches) == 1 else None

    @cached_property
    def _loose_names(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(loosely(name), []).append(name)
        return names

    def require(self, wanted: object, keyword: str) -> str:
        """As `find`, for a name that the caller gave to the option `keyword`."""
        name = self.find(wanted)
        if name is None:
            raise InputError(
                f"There is no column {str(wanted)!r} for {spell(keyword)}. "
                f"The columns are {self.listed_names()}."
            )
        return name

    def listed_names(self) -> str:
        names = [repr(name) for name in list(self.columns)[:_NAMES_LISTED]]
        return ", ".join([*names, "…"] if len(self.columns) > _NAMES_LISTED else names)


def loosely(name: str) -> str:
    """NumPy and gnuplot start the line of names with `# `, which is no part of the first."""
    return " ".join(tidy(name).removeprefix("# ").replace("_", " ").casefold().split())


def told_apart(names: list[str], facts: dict[str, str]) -> list[str]:
    """Every bearer of a repeated name is numbered, so that the bare name picks none by chance."""
    repeated = {name for name, count in Counter(names).items() if count > 1}
    taken, numbers, distinct = set(names), Counter[str](), []
    for name in names:
        label = name
        while name in repeated and label in taken:
            numbers[name] += 1
            label = f"{name} ({numbers[name]})"
        taken.add(label)
        distinct.append(label)
    if repeated:
        facts["repeated names numbered"] = ", ".join(list(numbers)[:_NAMES_LISTED])
    return distinct
