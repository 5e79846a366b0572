"""The typed columns that a model was trained on. New rows are read by them, and never retyped."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from kinfold._types import Params
from kinfold.columns import Column, Past, column_from_state, distinct_texts, past_among
from kinfold.tables._options import ReadOptions


@dataclass(frozen=True, kw_only=True)
class Schema:
    target: str
    task: str
    classes: list[Any]  # as the user had them; empty for regression
    columns: list[Column]  # those that give features
    # How the training table was written, which a table to predict on is likely to share.
    names: list[str]  # of all its columns
    header: bool
    missing: list[str]
    decimal: str | None
    dates: str | None
    encoding: str | None  # if the caller had to name it
    separator: str | None

    @property
    def past(self) -> Past | None:
        return past_among(self.columns)

    @cached_property
    def levels(self) -> set[str]:
        """Of all its columns."""
        return {level for column in self.columns for level in column.levels}

    @cached_property
    def code_page(self) -> str | None:
        """The encoding, unless it is Unicode: any bytes could pass for UTF-16."""
        name = ReadOptions(encoding=self.encoding).encoding
        return None if name is None or name.startswith("utf") else name

    def to_state(self) -> Params:
        return {
            "target": self.target,
            "task": self.task,
            "classes": self.classes,
            "columns": [column.to_state() for column in self.columns],
            "source": {
                "names": self.names,
                "header": self.header,
                "missing": self.missing,
                "decimal": self.decimal,
                "dates": self.dates,
                "encoding": self.encoding,
                "separator": self.separator,
            },
        }

    @classmethod
    def from_state(cls, state: Params) -> Self:
        """Raises a ValueError, KeyError or TypeError if the state cannot be a schema's."""
        source, classes = state["source"], state["classes"]
        columns = [column_from_state(column) for column in state["columns"]]
        if not distinct_texts([column.name for column in columns], "columns"):
            raise ValueError("it has no columns")
        if not isinstance(classes, list) or not len(set(classes)) == len(classes) != 1:
            raise ValueError("its classes are not two or more distinct labels")
        if state["task"] != ("classification" if classes else "regression"):
            raise ValueError("its task does not match its classes")
        types: Params = {"header": bool, "missing": list, "encoding": str | None}
        if not all(isinstance(source[key], wanted) for key, wanted in types.items()):
            raise ValueError("its settings for reading are not valid")
        ReadOptions(decimal=source["decimal"], dates=source["dates"], separator=source["separator"])
        return cls(
            target=state["target"],
            task=state["task"],
            classes=classes,
            columns=columns,
            names=distinct_texts(source["names"], "columns"),
            header=source["header"],
            missing=source["missing"],
            decimal=source["decimal"],
            dates=source["dates"],
            encoding=source["encoding"],
            separator=source["separator"],
        )
