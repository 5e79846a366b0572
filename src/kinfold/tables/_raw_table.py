"""What the reader of each format is given, and the untyped table that it returns."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, NamedTuple

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Ints
from kinfold.columns import Conventions, StoredColumn, TableContext, is_number, tidy
from kinfold.tables._options import ReadOptions

_NAMES_LISTED = 30


class Record(NamedTuple):
    """The cells of one line of a file or sheet, be it a title, the header or a row."""

    line: int
    cells: list[str]
    after_gap: bool = False  # an empty line is above it


@dataclass
class RawTable:
    columns: dict[str, StoredColumn]
    lines: Ints  # where each row is in the source
    facts: dict[str, str]  # how it was read
    unit: str = "line"  # or "row", where the source has no lines
    caveats: list[Caveat] = field(default_factory=list)
    is_array: bool = False  # its columns have no names of their own, and go by position

    def context(self, options: ReadOptions, conventions: Conventions) -> TableContext:
        separator = self.facts.get("separator")
        return TableContext(
            self.columns, self.lines, self.unit, separator, conventions, options.missing
        )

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
    """Without case, underscores, and the `# ` that NumPy and gnuplot put before a header."""
    return " ".join(tidy(name).removeprefix("# ").replace("_", " ").casefold().split())


def told_apart(names: list[str], facts: dict[str, str]) -> list[str]:
    """Number every use of a repeated name, so that the bare name matches none by accident."""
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


@dataclass(frozen=True, kw_only=True)
class DataFile:
    """A file on disk, or the one table in an archive."""

    name: str
    format: str  # text, xlsx, xls, ods, Parquet, ARFF, Stata or SPSS
    size: int  # once unpacked
    open: Callable[[], IO[bytes]]


@dataclass(frozen=True, kw_only=True)
class Expected:
    """What is known of a file before it is opened. The options and the file's own signs win."""

    names: Sequence[str] = ()  # of some columns, by which a header is told from a title
    values: Collection[str] = ()  # of categories, which label no totals
    encoding: str | None = None
    separator: str | None = None

    @cached_property
    def wanted(self) -> set[str]:
        """The names in loose form, without numbers, which a row could hold too."""
        return {loosely(name) for name in self.names if not is_number(name)}

    def may_be_in(self, line: str) -> bool:
        """A quick test, before a line is cut into cells."""
        return bool(self.wanted) and max(self.wanted, key=len) in loosely(line)


@dataclass(frozen=True, kw_only=True)
class FileReading:
    """One reading of one file."""

    file: DataFile
    options: ReadOptions
    expected: Expected
    chunk: int | None  # rows to a piece, or None for the whole table
    advance: Callable[[float], None]  # told each further share of the file that is read
    # The reader's account of what it decided, and of what it doubts.
    facts: dict[str, str]
    caveats: list[Caveat] = field(default_factory=list)

    def damaged(self, error: object) -> InputError:
        return InputError(
            f"{self.file.name} is damaged, or cannot be read as {self.file.format}: {error}"
        )
