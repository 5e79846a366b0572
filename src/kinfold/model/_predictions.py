"""What `kinfold predict` writes: the input's columns, then the predictions and their extras."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from kinfold._caveat import Caveat
from kinfold._types import Floats, Ints
from kinfold.columns import Number, ParsedTable
from kinfold.model._model import Model
from kinfold.model._writers import has_types, table_writer
from kinfold.tables import NewRows, RawTable, ReadOptions, as_text

_EXPLAINED = 5  # neighbours listed for each prediction


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What to write beside each prediction."""

    proba: bool = False
    explain: bool = False
    interval: float | None = None
    threshold: float | None = None


def write_predictions(
    model: Model, source: Any, out: Path | None, *, options: ReadOptions, extras: Extras
) -> list[Caveat]:
    """With no `out`, as CSV to standard output."""
    reader = NewRows(model._schema, options)
    with table_writer(out) as write:
        for table, parsed in reader.chunks(source):
            added = _added_columns(model, model._blend.encoders.encode(parsed), extras)
            given = _input_columns(table, parsed, has_types(out))
            taken = {*given, *added}
            for name in [name for name in given if name in added]:
                other = f"{name} (input)"
                while other in taken:
                    other += "'"
                given = {other if key == name else key: cells for key, cells in given.items()}
            write(pd.DataFrame(given | added))
    return list(reader.caveats())


def _input_columns(table: RawTable, parsed: ParsedTable, typed: bool) -> dict[str, pd.Series]:
    """As the source had them. In a `typed` format, a text that was read as a number is one."""
    given = {
        name: cells if isinstance(cells, pd.Series) else pd.Series(cells.tolist(), dtype=object)
        for name, cells in table.columns.items()
    }
    for column in parsed.columns:
        name = str(table.find(column.name))
        if typed and type(column) is Number and given[name].dtype == object:
            given[name] = pd.Series(parsed.values(column.name))
    return given


def _added_columns(model: Model, X: Floats, extras: Extras) -> dict[str, list[Any]]:
    prediction = model._blend.predict(X)
    added = {"prediction": model._labels(prediction, extras.threshold).tolist()}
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
