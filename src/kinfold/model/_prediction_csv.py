"""Predictions as CSV, in which users' text stays text."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TextIO

import pandas as pd

from kinfold._caveat import Caveat
from kinfold._text import printable
from kinfold._types import Floats, Ints
from kinfold.model._model import Model, labels_of
from kinfold.tables import NewRows, ReadOptions, as_text

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_HARMLESS = re.compile(r"\s*[+-]?[$€£]?[\d.,' ]*([eE][+-]?\d+)?%?\s*")
_EXPLAINED = 5  # neighbours listed for each prediction


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What to write beside each prediction."""

    proba: bool = False
    explain: bool = False
    interval: float | None = None


class _SafeWriter:
    def __init__(self, out: TextIO) -> None:
        self._writer, self._on_screen = csv.writer(out, lineterminator="\n"), out.isatty()

    def write_header(self, names: Sequence[str]) -> None:
        self._writer.writerow(map(self._safe, names))

    def write_columns(self, columns: Sequence[Sequence[Any]]) -> None:
        self._writer.writerows(zip(*(map(self._safe, column) for column in columns), strict=True))

    def _safe(self, value: Any) -> str:
        """A spreadsheet would run a cell that starts like a formula, so it is marked as text."""
        text = value if isinstance(value, str) else "" if pd.isna(value) else as_text(value)
        if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
            text = "'" + text
        if self._on_screen:
            return printable(text)
        return text.replace("\r\n", "\n").replace("\r", "\n")


def write_frame(frame: pd.DataFrame, out: TextIO) -> None:
    writer = _SafeWriter(out)
    writer.write_header(list(frame))
    writer.write_columns([frame[name].tolist() for name in frame])


def write_predictions(
    model: Model, source: Any, out: TextIO, *, options: ReadOptions, extras: Extras
) -> list[Caveat]:
    """The input's columns, then ours."""
    reader, writer = NewRows(model._schema, options), _SafeWriter(out)
    for number, (table, parsed) in enumerate(reader.chunks(source)):
        added = _added_columns(model, model._blend.encoders.encode(parsed), extras)
        if number == 0:
            given = [f"{name} (input)" if name in added else name for name in table.columns]
            writer.write_header([*given, *added])
        writer.write_columns(
            [*(cells.tolist() for cells in table.columns.values()), *added.values()]
        )
    return list(reader.caveats())


def _added_columns(model: Model, X: Floats, extras: Extras) -> dict[str, list[Any]]:
    prediction = model._blend.predict(X)
    added = {"prediction": labels_of(prediction.values, model.classes).tolist()}
    if extras.interval is not None:
        added["low"], added["high"] = model._ranges(prediction, extras.interval).T.tolist()
    if extras.proba:
        names = (f"probability_{label}" for label in model.classes)
        added |= zip(names, model._probabilities(prediction).T.tolist(), strict=True)
    if extras.explain:
        listed, counts = model._explain(X, _EXPLAINED)
        added["neighbours"] = _explanations(listed, counts)
        if not model._blend.is_bare:
            added["neighbours_share"] = listed.groupby("row")["weight"].sum().round(3).tolist()
    return added


def _explanations(listed: pd.DataFrame, counts: Ints) -> list[str]:
    texts: list[list[str]] = [[] for _ in counts]
    for row, line, target, distance, weight in listed.itertuples(index=False):
        texts[row].append(
            f"line {line}: {as_text(target)} (distance {distance:.3g}, weight {weight:.0%})"
        )
    for parts, count in zip(texts, counts, strict=True):
        if count > _EXPLAINED:
            parts.append(f"and {count - _EXPLAINED} more")
    return ["; ".join(parts) for parts in texts]
