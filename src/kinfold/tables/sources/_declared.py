"""Stata and SPSS: formats that declare their columns, value labels and missing codes."""

import re
import struct
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Array
from kinfold.columns import as_text
from kinfold.tables import _limits
from kinfold.tables._raw_table import FileReading, RawTable
from kinfold.tables.sources._frames import from_frame

_SPSS_DATE = re.compile(r"[AEJS]?DATE|QYR|MOYR|WKYR|YMDHMS")  # and DATETIME
_SPSS_DURATION = re.compile(r"[DM]?TIME")
_SPSS_EPOCH = np.datetime64("1582-10-14", "us")
_STATA_CHUNK_CELLS = 2_000_000
_LABELS_LISTED = 3


def read_stata(reading: FileReading) -> Iterator[RawTable]:
    """Every missing code, from `.` to `.z`, is missing."""
    reading.facts["format"] = "Stata"
    _limits.check_bytes(reading.file.name, reading.file.size)
    try:
        _check_stata_size(reading)
        with (
            reading.file.open() as stream,
            pd.read_stata(stream, iterator=True, convert_categoricals=False) as reader,
        ):
            frame, label_sets = reader.read(), reader.value_labels()
            # pandas has no public way to tell which set a column has, if two codes share a label.
            set_names = dict(zip(frame, reader._lbllist, strict=True))
    except InputError:
        raise
    except (ValueError, struct.error, StopIteration) as error:
        raise reading.damaged(error) from None
    for name, set_name in set_names.items():
        if set_name in label_sets:
            frame[name] = _labelled(frame[name], label_sets[set_name], reading, ordered=False)
    yield _table(frame, reading)


def _check_stata_size(reading: FileReading) -> None:
    """pandas does not tell the number of rows before it has read them."""
    with (
        reading.file.open() as stream,
        pd.read_stata(
            stream, iterator=True, convert_categoricals=False, convert_dates=False
        ) as reader,
    ):
        width, n_rows = len(reader.variable_labels()), 0
        _limits.check_cells(0, width)
        while reading.file.size > _limits.MAX_CELLS:  # a smaller file cannot have too many cells
            try:
                n_rows += len(reader.read(_STATA_CHUNK_CELLS // width))
            except StopIteration:
                return
            _limits.check_cells(n_rows, width)


def read_spss(reading: FileReading) -> Iterator[RawTable]:
    """The codes that a variable declares as missing are missing."""
    if find_spec("pyreadstat") is None:
        raise InputError(
            f"{reading.file.name} is an SPSS file, and reading it needs pyreadstat. "
            "Install it with: pip install pyreadstat"
        )
    import pyreadstat

    def read(**settings: Any) -> Any:
        with reading.file.open() as stream:
            return pyreadstat.read_sav(stream, encoding=reading.options.encoding, **settings)

    reading.facts["format"] = "SPSS"
    try:
        _, about = read(metadataonly=True)
        _limits.check_cells(about.number_rows or 0, about.number_columns)
        # The library would cut a duration to a time of day, and leave months as seconds.
        frame, about = read(
            row_limit=_limits.MAX_CELLS // about.number_columns + 1,
            disable_datetime_conversion=True,
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise reading.damaged(error) from None
    for name, shown_as in about.original_variable_types.items():
        if _SPSS_DATE.match(shown_as or ""):
            frame[name] = _SPSS_EPOCH + _durations(frame[name])
        elif _SPSS_DURATION.match(shown_as or ""):
            frame[name] = _durations(frame[name])
    for name, labels in about.variable_value_labels.items():
        ordered = about.variable_measure.get(name) == "ordinal"
        frame[name] = _labelled(frame[name], labels, reading, ordered=ordered)
    yield _table(frame, reading)


def _durations(seconds: pd.Series) -> Array:
    return np.round(seconds.to_numpy(float) * 1e6).astype("timedelta64[us]")


def _labelled(
    codes: pd.Series, labels: Mapping[Any, str], reading: FileReading, *, ordered: bool
) -> pd.Series:
    """Labels in place of codes if every code has one. Otherwise the column is a quantity."""
    as_missing = reading.options.missing
    codes = codes.mask(codes.isin([code for code in labels if as_text(code) in as_missing]))
    used = set(codes.dropna()) - {""}
    named = sorted(used & labels.keys())
    if used and len(named) == len(used):
        levels = _one_for_each_code(labels)
        return pd.Series(pd.Categorical(codes.map(levels), [*levels.values()], ordered=ordered))
    if named:
        listed = ", ".join(
            f"{as_text(code)} is {labels[code]!r}" for code in named[-_LABELS_LISTED:]
        )
        reading.caveats.append(
            Caveat(
                "some_codes_labelled",
                f"In {codes.name!r}, only some values have labels ({listed}), so all are read as "
                "they are stored. If one means missing, "
                f"pass {spell('missing', as_text(named[-1]))}.",
            )
        )
    return codes


def _one_for_each_code(labels: Mapping[Any, str]) -> dict[Any, str]:
    """A label that repeats, or is only a mark, as in `never, .., .., always`, gets its code too."""
    words = {code: " ".join(label.casefold().split()).strip(".?") for code, label in labels.items()}
    counts = Counter([*words.values(), ""])
    return {
        code: label if counts[words[code]] == 1 else f"{label} ({as_text(code)})".strip()
        for code, label in sorted(labels.items())
    }


def _table(frame: pd.DataFrame, reading: FileReading) -> RawTable:
    return replace(from_frame(frame, reading.facts), caveats=reading.caveats)
