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
from kinfold.tables._frames import from_frame
from kinfold.tables._raw_table import RawTable
from kinfold.tables._request import Request
from kinfold.tables._text_file import TextFile

# The ARFF library knows no dates, so they reach it as text, and are read like any other.
_ARFF_DATE = re.compile(r"""(?i)^(\s*@attribute\s+("[^"]*"|'[^']*'|\S+)\s+)date\b.*""")
_ARFF_KEYWORD = re.compile(r"(?i)^\s*(@relation|@attribute)\s+")
_STATA_CHUNK_CELLS = 2_000_000
_LABELS_LISTED = 3


def read_arff(request: Request) -> Iterator[RawTable]:
    request.facts["format"] = "ARFF"
    with TextFile(request) as text:
        lines = (_as_the_library_takes_it(line) for line in text.lines())
        try:
            content = arff.load(lines, return_type=arff.DENSE_GEN)
            attributes = content["attributes"]
            # Less its lines of declarations, and some of comments.
            text.check_rows(len(attributes), separator=",", spared=text.line)
            frame = pd.DataFrame(content["data"], columns=[name for name, _ in attributes])
        except arff.ArffException as error:
            error.line = text.line
            raise request.damaged(error) from None
    for name, kind in attributes:
        if isinstance(kind, list):
            frame[name] = pd.Categorical(frame[name], list(dict.fromkeys(kind)))
    yield _table(frame, request)


def _as_the_library_takes_it(line: str) -> str:
    return _ARFF_DATE.sub(r"\1string", _ARFF_KEYWORD.sub(r"\1 ", line))


def read_stata(request: Request) -> Iterator[RawTable]:
    """Every missing code, from `.` to `.z`, is missing."""
    request.facts["format"] = "Stata"
    _limits.check_bytes(request.file.name, request.file.size)
    try:
        _check_stata_size(request)
        with request.file.open() as stream:
            frame = pd.read_stata(stream, convert_categoricals=False)
        labels = _stata_labels(request, frame)
    except InputError:
        raise
    except (ValueError, struct.error, StopIteration) as error:
        raise request.damaged(error) from None
    for name, named in labels.items():
        frame[name] = _labelled(frame[name], named, request, ordered=False)
    yield _table(frame, request)


def _check_stata_size(request: Request) -> None:
    """pandas does not tell the number of rows before it has read them."""
    with (
        request.file.open() as stream,
        pd.read_stata(
            stream, iterator=True, convert_categoricals=False, convert_dates=False
        ) as reader,
    ):
        width, n_rows = len(reader.variable_labels()), 0
        _limits.check_cells(0, width)
        while request.file.size > _limits.MAX_CELLS:  # a cell takes a byte at the least
            try:
                n_rows += len(reader.read(_STATA_CHUNK_CELLS // width))
            except StopIteration:
                return
            _limits.check_cells(n_rows, width)


def _stata_labels(request: Request, codes: pd.DataFrame) -> dict[str, dict[Any, str]]:
    """pandas tells which set of labels a column has only by applying it."""
    with request.file.open() as stream, pd.read_stata(stream, iterator=True) as reader:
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


def read_spss(request: Request) -> Iterator[RawTable]:
    """The codes that a variable declares as missing are missing."""
    if find_spec("pyreadstat") is None:
        raise InputError(
            f"{request.file.name} is an SPSS file, and reading it needs pyreadstat. "
            "Install it with: pip install pyreadstat"
        )
    import pyreadstat

    def read(**settings: Any) -> Any:
        with request.file.open() as stream:
            return pyreadstat.read_sav(stream, encoding=request.options.encoding, **settings)

    request.facts["format"] = "SPSS"
    try:
        _, about = read(metadataonly=True)
        _limits.check_cells(about.number_rows or 0, about.number_columns)
        frame, about = read(row_limit=_limits.MAX_CELLS // about.number_columns + 1)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise request.damaged(error) from None
    for name, labels in about.variable_value_labels.items():
        ordered = about.variable_measure.get(name) == "ordinal"
        frame[name] = _labelled(frame[name], labels, request, ordered=ordered)
    yield _table(frame, request)


def _labelled(
    codes: pd.Series, labels: Mapping[Any, str], request: Request, *, ordered: bool
) -> pd.Series:
    """Labels in place of codes if every code has one. Otherwise the column is a quantity."""
    as_missing = request.options.missing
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
        request.caveats.append(
            Caveat(
                "some_codes_labelled",
                f"In {codes.name!r}, only some values have labels ({listed}), so all are read as "
                "they are stored. If one means missing, "
                f"pass {spell('missing', as_text(named[-1]))}.",
            )
        )
    return codes


def _table(frame: pd.DataFrame, request: Request) -> RawTable:
    return replace(from_frame(frame, request.facts), caveats=request.caveats)
