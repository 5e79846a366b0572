"""ARFF, Stata and SPSS: formats that declare their columns, value labels and missing codes."""

import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import arff
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold.columns import as_text
from kinfold.tables import _limits
from kinfold.tables._raw_table import FileReading, RawTable
from kinfold.tables.sources._frames import from_frame
from kinfold.tables.text._file import TextFile

# The ARFF library knows no dates, so they reach it as text, and are read like any other.
_ARFF_DATE = re.compile(r"""(?i)^(\s*@attribute\s+("[^"]*"|'[^']*'|\S+)\s+)date\b.*""")
_ARFF_KEYWORD = re.compile(r"(?i)^\s*(@relation|@attribute)\s+")
_STATA_CHUNK_CELLS = 2_000_000
_LABELS_LISTED = 3


def read_arff(reading: FileReading) -> Iterator[RawTable]:
    reading.facts["format"] = "ARFF"
    with TextFile(reading) as text:
        lines = (_as_the_library_takes_it(line) for line in text.lines())
        try:
            content = arff.load(lines, return_type=arff.DENSE_GEN)
            attributes = content["attributes"]
            # The lines read so far are declarations and comments.
            text.check_rows(len(attributes), separator=",", spared=text.line)
            frame = pd.DataFrame(content["data"], columns=[name for name, _ in attributes])
        except arff.ArffException as error:
            error.line = text.line
            raise reading.damaged(error) from None
    for name, kind in attributes:
        if isinstance(kind, list):
            frame[name] = pd.Categorical(frame[name], list(dict.fromkeys(kind)))
    yield _table(frame, reading)


def _as_the_library_takes_it(line: str) -> str:
    return _ARFF_DATE.sub(r"\1string", _ARFF_KEYWORD.sub(r"\1 ", line))


def read_stata(reading: FileReading) -> Iterator[RawTable]:
    """Every missing code, from `.` to `.z`, is missing."""
    reading.facts["format"] = "Stata"
    _limits.check_bytes(reading.file.name, reading.file.size)
    try:
        _check_stata_size(reading)
        with reading.file.open() as stream:
            frame = pd.read_stata(stream, convert_categoricals=False)
        labels = _stata_labels(reading, frame)
    except InputError:
        raise
    except (ValueError, struct.error, StopIteration) as error:
        raise reading.damaged(error) from None
    for name, named in labels.items():
        frame[name] = _labelled(frame[name], named, reading, ordered=False)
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


def _stata_labels(reading: FileReading, codes: pd.DataFrame) -> dict[str, dict[Any, str]]:
    """pandas tells which set of labels a column has only by applying it."""
    with reading.file.open() as stream, pd.read_stata(stream, iterator=True) as reader:
        try:
            shown = reader.read()
        except ValueError:  # two codes share a label. Sets are mostly named after their columns
            return {name: named for name, named in reader.value_labels().items() if name in codes}
    labels = {}
    for name in shown.select_dtypes("category"):
        rows = codes[name].dropna().drop_duplicates().index
        pairs = zip(codes[name][rows], shown[name][rows], strict=True)
        labels[name] = {code: label for code, label in pairs if isinstance(label, str)}
    return labels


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
        frame, about = read(row_limit=_limits.MAX_CELLS // about.number_columns + 1)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise reading.damaged(error) from None
    for name, labels in about.variable_value_labels.items():
        ordered = about.variable_measure.get(name) == "ordinal"
        frame[name] = _labelled(frame[name], labels, reading, ordered=ordered)
    yield _table(frame, reading)


def _labelled(
    codes: pd.Series, labels: Mapping[Any, str], reading: FileReading, *, ordered: bool
) -> pd.Series:
    """Labels in place of codes if every code has one. Otherwise the column is a quantity."""
    as_missing = reading.options.missing
    codes = codes.mask(codes.isin([code for code in labels if as_text(code) in as_missing]))
    used = set(codes.dropna()) - {""}
    named = sorted(used & labels.keys())
    if used and len(named) == len(used):
        levels = list(dict.fromkeys(labels[code] for code in sorted(labels)))
        return pd.Series(pd.Categorical(codes.map(labels), levels, ordered=ordered))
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


def _table(frame: pd.DataFrame, reading: FileReading) -> RawTable:
    return replace(from_frame(frame, reading.facts), caveats=reading.caveats)
