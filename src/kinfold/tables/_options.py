"""The options of reading a table and of typing its columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from kinfold._checks import check_option

KINDS = ("number", "category", "boolean", "date", "clock")
TASKS = ("regression", "classification")


def _listify(options: Any) -> None:
    """One value may stand for a list of one."""
    for option in fields(options):
        value = getattr(options, option.name)
        if option.default == ():
            many = () if value is None else value
            single = isinstance(many, str) or not hasattr(many, "__iter__")
            setattr(options, option.name, (many,) if single else tuple(many))


@dataclass(kw_only=True)
class ReadOptions:
    header: bool | None = None  # None: there is one, unless that looks doubtful
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()
    skip_lines: Sequence[int] = ()
    keep_lines: Sequence[int] = ()

    def __post_init__(self) -> None:
        _listify(self)
        self.missing = tuple(str(code).strip() for code in self.missing)
        self.separator = {"tab": "\t", "\\t": "\t"}.get(self.separator or "", self.separator)
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(
                f"--separator {self.separator!r} is not valid. Use one character, or tab."
            )
        check_option("decimal", self.decimal, (None, ".", ","))
        check_option("dates", self.dates, (None, "day-first", "month-first"))


@dataclass(kw_only=True)
class ColumnOptions(ReadOptions):
    task: str | None = None
    group: str | None = None
    time: str | None = None
    drop: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("task", self.task, (None, *TASKS))
        for kind in self.types.values():
            check_option("type", kind, KINDS)
