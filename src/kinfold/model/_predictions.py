"""What `kinfold predict` writes: the input's columns, then the predictions and their extras."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._types import Floats
from kinfold.blend import RANGE_LEVEL, Prediction
from kinfold.columns import Number, ParsedTable
from kinfold.model._future import find_future
from kinfold.model._model import Model
from kinfold.model._values import feature_text, own_features, shortened, told_from
from kinfold.model._writers import has_types, table_writer
from kinfold.tables import NewRows, RawTable, ReadOptions, as_text

_EXPLAINED = 5  # neighbours listed for each prediction, and values for each neighbour
_REASONS = 3


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What to write beside each prediction."""

    proba: bool = False
    reasons: bool = False
    explain: bool = False
    interval: float | None = None
    threshold: float | None = None


def write_predictions(
    model: Model, source: Any, out: Path | None, *, options: ReadOptions, extras: Extras
) -> list[Caveat]:
    """With no `out`, as CSV to standard output."""
    reader, watch = NewRows(model._schema, options), model._drift_watch()
    with table_writer(out) as write:
        for table, parsed in reader.chunks(source):
            watch.add(X := model._blend.encoders.encode(parsed))
            added = _added_columns(model, parsed, model._blend.predict(X), extras)
            given = _input_columns(table, parsed, has_types(out))
            renamed = zip(told_from(list(given), added), given.values(), strict=True)
            write(pd.DataFrame(dict(renamed) | added))
    return [*reader.caveats(), *watch.caveats()]


def write_forecast(
    model: Model, source: Any, out: Path | None, *, options: ReadOptions, extras: Extras
) -> list[Caveat]:
    """As `Model.forecast`, with any extras."""
    labels, parsed, caveats = find_future(model._schema, source, options)
    ranges = model._blend.ranges
    if extras.interval is None and ranges and ranges.covers(RANGE_LEVEL):
        extras = replace(extras, interval=RANGE_LEVEL)
    prediction = model._blend.predict(model._blend.encoders.encode(parsed))
    added = _added_columns(model, parsed, prediction, extras)
    given = (cells if cells.dtype.kind != "M" else cells.astype(str) for _, cells in labels.items())
    with table_writer(out) as write:
        write(pd.DataFrame(dict(zip(told_from(list(labels), added), given, strict=True)) | added))
    return caveats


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


def _added_columns(
    model: Model, parsed: ParsedTable, prediction: Prediction, extras: Extras
) -> dict[str, list[Any]]:
    added = {"prediction": model._labels(prediction, extras.threshold).tolist()}
    if extras.interval is not None:
        added["low"], added["high"] = model._ranges(prediction, extras.interval).T.tolist()
    if extras.proba:
        names = (f"probability_{label}" for label in model.classes)
        added |= zip(names, model._probabilities(prediction).T.tolist(), strict=True)
    if extras.reasons:
        added |= _reason_columns(model, parsed, model._reasons_for(prediction))
    if extras.explain:
        added |= _neighbour_columns(model, prediction.X)
    return added


def _reason_columns(model: Model, parsed: ParsedTable, reasons: Floats) -> dict[str, list[Any]]:
    """The base, and the largest parts in words."""
    parts, columns = reasons[:, 1:], parsed.columns
    scale, unit = (100, " points") if model.classes else (1, "")
    values = [parsed.values(column.name) for column in columns]
    missing = [column.is_missing(own) for column, own in zip(columns, values, strict=True)]

    def in_words(row: int, place: int) -> str:
        column, part = columns[place], parts[row, place]
        value = "blank" if missing[place][row] else shortened(column.show(values[place][row]))
        # Two digits, since sampling leaves the third in doubt.
        size = float(f"{part * scale:.2g}")
        return f"{column.name} {value}: {size:+,.15g}{unit}" if part else ""

    largest = np.argsort(-np.abs(parts), axis=1, kind="stable")[:, :_REASONS]
    return {"base": reasons[:, 0].tolist()} | {
        f"reason_{rank}": [in_words(row, place) for row, place in enumerate(places)]
        for rank, places in enumerate(largest.T, 1)
    }


def _neighbour_columns(model: Model, X: Floats) -> dict[str, list[Any]]:
    listed, theirs, counts = model._explain(X, _EXPLAINED)
    features, own = model._blend.encoders.features, own_features(model._blend.encoders)
    shown = [own[name] for name in model._ranking if name in own][:_EXPLAINED]
    weighted = bool(listed["weight"].any())
    outcomes: list[list[str]] = [[] for _ in counts]
    values: list[list[str]] = [[] for _ in counts]
    for found, row in zip(listed.itertuples(index=False), theirs, strict=True):
        line, percent = f"line {found.training_line}", 100 * found.weight
        weight = f", weight {percent:{'.1g' if abs(percent) < 1 else '.0f'}}%" * weighted
        outcome = f"{as_text(found.target)} (distance {found.distance:.3g}{weight})"
        outcomes[found.row].append(f"{line}: {outcome}")
        cells = (f"{c.name} {feature_text(c, features[at], row[at])}" for c, at in shown)
        values[found.row].append(f"{line}: {', '.join(cells)}")
    for parts, count in zip(outcomes, counts, strict=True):
        if count > _EXPLAINED:
            parts.append(f"and {count - _EXPLAINED} more")
    added: dict[str, list[Any]] = {
        "neighbours": ["; ".join(parts) for parts in outcomes],
        "neighbours_values": ["; ".join(parts) for parts in values],
    }
    if not model._blend.is_bare:
        added["neighbours_share"] = listed.groupby("row")["weight"].sum().round(3).tolist()
    return added
