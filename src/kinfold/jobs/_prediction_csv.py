"""Predictions as CSV: the input's columns, then ours."""

import csv
import re
from typing import Any, TextIO

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._text import printable
from kinfold._threads import blocks
from kinfold._types import Floats
from kinfold.jobs._model import Model
from kinfold.tables import NewRows, ReadOptions, as_text

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"\s*[+-]?[$€£]?[\d.,' ]*([eE][+-]?\d+)?%?\s*")
_EXPLAINED = 5  # neighbours listed for each prediction


def write_predictions(
    model: Model, source: Any, options: ReadOptions, out: TextIO, proba: bool, explain: bool
) -> list[Caveat]:
    reader = NewRows(model._contents.schema, model._contents.X, options)
    writer, on_screen = csv.writer(out, lineterminator="\n"), out.isatty()

    def safe(value: Any) -> str:
        """A spreadsheet would run a cell that starts like a formula, so it is marked as text."""
        text = value if isinstance(value, str) else "" if pd.isna(value) else as_text(value)
        if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
            text = "'" + text
        return printable(text) if on_screen else text.replace("\r\n", "\n").replace("\r", "\n")

    for number, (table, X) in enumerate(reader.chunks(source)):
        added = {"prediction": model._predict(X).tolist()}
        if proba:
            shares = model._probabilities(X).T.tolist()
            added |= {
                f"probability_{label}": p for label, p in zip(model.classes, shares, strict=True)
            }
        if explain:
            added["neighbours"] = [
                text for part in blocks(len(X), 2000) for text in _explanations(model, X[part])
            ]
        if not number:
            writer.writerow(
                [safe(name) for name in (*(_apart(n, added) for n in table.columns), *added)]
            )
        columns = [*(column.tolist() for column in table.columns.values()), *added.values()]
        writer.writerows(zip(*(map(safe, column) for column in columns), strict=True))
    return list(reader.caveats())


def _apart(name: str, ours: dict[str, Any]) -> str:
    return f"{name} (input)" if name in ours else name


def _explanations(model: Model, X: Floats) -> list[str]:
    found = model._explain(X)
    texts: list[list[str]] = [[] for _ in X]
    for row, line, target, distance, weight in (
        found.groupby("row").head(_EXPLAINED).itertuples(index=False)
    ):
        texts[row].append(
            f"line {line}: {as_text(target)} (distance {distance:.3g}, weight {weight:.0%})"
        )
    for row, count in enumerate(np.bincount(found["row"])):
        if count > _EXPLAINED:
            texts[row].append(f"and {count - _EXPLAINED} more")
    return ["; ".join(parts) for parts in texts]
