"""The rows that a forecast is for: those that the caller gives, or else the next horizon's."""

from datetime import timedelta, timezone
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, in_callers_terms, spell
from kinfold._types import Floats
from kinfold.columns import Column, Date, ParsedTable, Past
from kinfold.inference import listed
from kinfold.tables import NewRows, ReadOptions, Schema, Sequel


class Future(NamedTuple):
    labels: pd.DataFrame  # each row's time and series
    table: ParsedTable
    caveats: list[Caveat]


def find_future(schema: Schema, source: Any, options: ReadOptions) -> Future:
    """`source` may be None."""
    if (past := schema.past) is None:
        raise InputError(
            "This model is not of series, so it needs rows to predict for. For one that forecasts, "
            f"train with {spell('horizon')}."
        )
    [time] = [column for column in schema.columns if column.name == past.time]
    sequel = Sequel.of(past) if source is None else NewRows(schema, options).read_sequel(source)
    if sequel.is_future.any():
        reader, caveats = NewRows(schema, options), []
    else:
        caveats = sequel.of_values
        source = _next_horizon(schema, past, time, sequel)
        reader = NewRows(schema, ReadOptions(header=True), after=sequel)
    table = ParsedTable.concatenate([parsed for _, parsed in reader.chunks(source)])
    assert reader.sequel is not None
    sequel = reader.sequel
    table, series = table.take(sequel.is_future), sequel.series[sequel.is_future]
    labels = {past.time: _as_index(time, table.times(past.time))}
    for name, names in zip(past.series, zip(*sequel.keys, strict=True), strict=True):
        labels[name] = _whole_if_all_are(pd.Index(names))[series]
    return Future(pd.DataFrame(labels), table, [*caveats, *reader.caveats()])


def _as_index(column: Column, times: Floats) -> pd.Index:
    if not isinstance(column, Date):
        return pd.Index(times if (times % 1).any() else times.astype(int))
    moments = pd.DatetimeIndex(np.round(times * 86400).astype(np.int64).astype("datetime64[s]"))
    if column.zone is None:
        return moments
    zone = column.zone if isinstance(column.zone, str) else timezone(timedelta(hours=column.zone))
    return moments.tz_localize("UTC").tz_convert(zone)


def _next_horizon(schema: Schema, past: Past, time: Column, sequel: Sequel) -> pd.DataFrame:
    history = sequel.history
    keys = history.recent(past.recent.values.shape[1] + history.last).keys
    steps = history.last + 1 + np.arange(past.horizon)
    times = _as_index(time, past.calendar.times_of(steps))
    if needed := past.needed_of(schema.columns):
        call = in_callers_terms(command="kinfold predict MODEL DATA", python="forecast(table)")
        raise InputError(
            f"The model needs {listed([repr(name) for name in needed])} for each step that it "
            f"forecasts. Give the future rows, from {times.astype(str)[0]}, with no "
            f"{schema.target!r}: {call}. Or train again with {spell('drop', needed)}."
        )
    rows = pd.DataFrame(keys, range(len(keys)), past.series, dtype=object)
    rows = rows.loc[rows.index.repeat(len(times))].reset_index(drop=True)
    rows[past.time] = times[np.tile(np.arange(len(times)), len(keys))]
    return rows


def _whole_if_all_are(names: pd.Index) -> pd.Index:
    return names.astype(int) if names.str.fullmatch(r"0|-?[1-9]\d{0,17}").all() else names
