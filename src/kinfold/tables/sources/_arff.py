"""ARFF, as Weka reads it: commas and any white space part the values, and % opens a comment."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError
from kinfold.tables._raw_table import FileReading, RawTable
from kinfold.tables.sources._frames import from_frame
from kinfold.tables.text._file import TextFile

_TOKEN = re.compile(
    r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|%.*|[{}]|[^\s,{}%]+|(?<=,)(?=\s*,)|^(?=\s*,)"""
)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "real", "integer")
# The fields of Java's date formats, as `strptime` has them.
_FIELD = re.compile(r"'[^']*'|([A-Za-z])\1*|%")
_FIELDS = {"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A"}
_LETTERS = {a: f"%{b}" for a, b in zip("yMdDHhmsSaEZX", "YmdjHIMSfpazz", strict=True)}


class _Attribute(NamedTuple):
    name: str
    kind: str  # numeric, string, date or nominal
    levels: dict[str, None]
    date_format: str | None = None  # None leaves the dates to be read as any text's are

    def value(self, token: str | None) -> Any:
        """`token` is None where a sparse row leaves it out."""
        if token is None:
            return 0.0 if self.kind == "numeric" else next(iter(self.levels), None)
        if token in ("?", ""):
            return None
        text = _unquoted(token)
        if self.kind == "nominal" and text not in self.levels:
            raise ValueError(f"{text[:80]!r} is not a declared value of {self.name!r}")
        if self.date_format:
            return datetime.strptime(text, self.date_format)
        return float(text) if self.kind == "numeric" else text


def read_arff(reading: FileReading) -> Iterator[RawTable]:
    reading.facts["format"] = "ARFF"
    with TextFile(reading) as text:
        lines = filter(None, map(_tokens, text.lines()))
        try:
            attributes = list(_attributes(lines))
            # The lines read so far are declarations and comments.
            text.check_rows(len(attributes), separator=",", spared=text.line)
            rows = [_row(tokens, attributes, reading) for tokens in lines]
        except (InputError, UnicodeError):
            raise
        except ValueError as error:
            raise reading.damaged(f"at line {text.line}, {error}") from None
    frame = pd.DataFrame(rows, columns=[one.name for one in attributes], dtype=object)
    for place, one in enumerate(attributes):
        if one.kind == "nominal":
            frame.isetitem(place, pd.Categorical(frame.iloc[:, place], list(one.levels)))
    yield replace(from_frame(frame, reading.facts), caveats=reading.caveats)


def _tokens(line: str) -> list[str]:
    tokens = _TOKEN.findall(line)
    return tokens[:-1] if tokens and tokens[-1].startswith("%") else tokens


def _unquoted(token: str) -> str:
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _attributes(lines: Iterator[list[str]]) -> Iterator[_Attribute]:
    next(lines)  # @relation
    for keyword, *rest in lines:
        if keyword.lower() == "@data":
            return
        if keyword.lower() != "@attribute" or len(rest) < 2:
            break
        name, kind, *more = map(_unquoted, rest)
        if kind == "{" and "}" in more:
            yield _Attribute(name, "nominal", dict.fromkeys(more[: more.index("}")]))
        elif kind.lower() in _NUMERIC:
            yield _Attribute(name, "numeric", {})
        elif kind.lower() in ("string", "date"):
            is_declared = kind.lower() == "date" and more
            yield _Attribute(name, kind.lower(), {}, _strptime(more[0]) if is_declared else None)
        else:
            raise ValueError(f"{name!r} has the type {kind[:80]!r}, which Kinfold does not read")
    raise ValueError("@attribute or @data should follow")


def _strptime(java: str) -> str | None:
    """None if it has a field that `strptime` lacks, such as the name of a zone."""

    def translate(field: re.Match[str]) -> str:
        if not field[1]:
            return field[0].strip("'").replace("%", "%%")
        return _FIELDS.get(field[0]) or _LETTERS[field[1]]

    try:
        return _FIELD.sub(translate, java)
    except KeyError:
        return None


def _row(tokens: list[str], attributes: list[_Attribute], reading: FileReading) -> list[Any]:
    if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
        tokens, weight = tokens[:-3], float(tokens[-2])
        if weight != 1 and all(caveat.code != "weights_ignored" for caveat in reading.caveats):
            message = f"The rows have weights, such as {{{weight:g}}}, which are not used."
            reading.caveats.append(Caveat("weights_ignored", message))
    cells: list[str | None] = list(tokens)
    if (tokens[0], tokens[-1]) == ("{", "}") and len(tokens) % 2 == 0:
        given = dict(zip(map(int, tokens[1:-1:2]), tokens[2:-1:2], strict=True))
        cells = [given.pop(place, None) for place in range(len(attributes))] + [*given.values()]
    if len(cells) != len(attributes):
        raise ValueError(f"there are {len(cells):,} values for {len(attributes):,} attributes")
    return [one.value(cell) for one, cell in zip(attributes, cells, strict=True)]
