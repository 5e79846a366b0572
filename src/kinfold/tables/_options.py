"""The options of reading a table and of typing its columns."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from kinfold._checks import check_count, check_option
from kinfold._errors import InputError, spell
from kinfold._flags import SPLITS
from kinfold.columns import KINDS

TASKS = ("regression", "classification")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


def _listify(options: Any) -> None:
    """One value may stand for a list of one."""
    for option in fields(options):
        if option.default != ():
            continue
        value = getattr(options, option.name)
        if value is None:
            value = ()
        elif isinstance(value, str) or not hasattr(value, "__iter__"):
            value = (value,)
        setattr(options, option.name, tuple(value))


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
        self.separator = _SEPARATOR_NAMES.get(self.separator or "", self.separator)
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(
                f"{spell('separator', self.separator)} is not valid. "
                "Use one character, or tab, or space."
            )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)  # `lookup` also knows codecs that are not for text
                self.encoding = codecs.lookup(self.encoding).name
            except LookupError:
                raise InputError(
                    f"{spell('encoding', self.encoding)} is not known. Try utf-8 or cp1252."
                ) from None
        check_option("decimal", self.decimal, (None, ".", ","))
        check_option("dates", self.dates, (None, "day-first", "month-first"))


@dataclass(kw_only=True)
class ColumnOptions(ReadOptions):
    task: str | None = None
    group: str | None = None
    time: str | None = None
    split: str = "auto"
    drop: Sequence[str] = ()
    types: Mapping[str, str] = field(default_factory=dict)
    keep_values: Sequence[str] = ()

    @property
    def asks_for_classes(self) -> bool:
        """Whether another option makes sense only for classes."""
        return False

    @property
    def asks_for_series(self) -> bool:
        return False

    @property
    def weight_name(self) -> str | None:
        return None

    @property
    def subgroup_names(self) -> Sequence[str]:
        return ()

    def __post_init__(self) -> None:
        super().__post_init__()
        self.keep_values = tuple(str(text).strip() for text in self.keep_values)
        check_option("task", self.task, (None, *TASKS))
        check_option("split", self.split, SPLITS)
        for name in ("group", "time"):
            if self.split == "shuffled" and getattr(self, name) is not None:
                raise InputError(
                    f"{spell('split', 'shuffled')} takes the rows as independent, and "
                    f"{spell(name)} says that they are not. Give one."
                )
        for name, kind in self.types.items():
            if kind not in KINDS:
                raise InputError(
                    f"{spell('types', {name: kind})} is not an option. "
                    f"Use one of {', '.join(map(repr, KINDS))}."
                )


@dataclass(kw_only=True)
class SeriesOptions(ColumnOptions):
    """Of a job that looks for series."""

    series: Sequence[str] = ()
    horizon: int | None = None

    @property
    def asks_for_series(self) -> bool:
        return bool(self.series or self.horizon)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.horizon is not None:
            self.horizon = check_count("horizon", self.horizon, 0)
        others = {
            spell("horizon", 0): self.horizon == 0,
            spell("split", "shuffled"): self.split == "shuffled",
            spell("group"): self.group is not None,
        }
        clashing = [other for other, given in others.items() if given]
        if clashing and self.asks_for_series:
            raise InputError(
                f"{spell('series' if self.series else 'horizon')} asks for forecasts of series "
                f"from their own past, so it cannot go with {clashing[0]}."
            )
