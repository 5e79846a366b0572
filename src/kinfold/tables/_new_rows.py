"""Read rows to predict on, by a model's schema, and notice where they are unlike its training."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold._errors import InputError
from kinfold._types import Bools, Floats
from kinfold.tables._categories import MISSING, UNSEEN
from kinfold.tables._conventions import Conventions
from kinfold.tables._dates import date_parts
from kinfold.tables._limits import LARGEST_FEATURE
from kinfold.tables._options import RULES, Expected, ReadOptions
from kinfold.tables._raw_column import RawColumn
from kinfold.tables._raw_table import RawTable
from kinfold.tables._reading import read_in_chunks
from kinfold.tables._schema import Schema
from kinfold.tables._screening import refuse_huge

CHUNK_CELLS = 1_000_000
_FAR = 0.5  # of the training range, beyond either end of it
_FARTHEST = 1e100  # training ranges from zero, past which a scaled value cannot be squared
_FEW_ROWS = 4


class NewRows:
    """`training` holds the training rows, or just each feature's lowest and highest value."""

    def __init__(self, schema: Schema, training: Floats, options: ReadOptions) -> None:
        self._schema, self._rules = schema, RULES[schema.rules]
        header = options.header
        if header is None and not schema.header:
            header = False
        self._options = replace(options, header=header, missing=(*schema.missing, *options.missing))
        self._kinds = {feature.column: feature.column_kind for feature in schema.features}
        self._low, self._high = np.fmin.reduce(training), np.fmax.reduce(training)
        self._facts: dict[str, str] = {}
        self._noticed: dict[tuple[str, str], Caveat] = {}  # by code and column
        self._n_rows = 0
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._examples: dict[str, str] = {}

    def chunks(self, source: Any) -> Iterator[tuple[RawTable, Floats]]:
        """The table in pieces, each with its features. They are as if it were read whole."""
        conventions = Conventions(
            self._options,
            usual_mark=self._schema.decimal,
            usual_order=self._schema.dates,
            dates_agree=self._rules.dates_agree,
        )
        surveyed = False
        for table, columns in self._pieces(source):
            self._observe(columns, conventions)
            settled = all(conventions.is_settled(columns[n], k) for n, k in self._kinds.items())
            if not settled and not surveyed:
                # The cell that shows how to read 03/04/2023 may be the file's last.
                for _, later in self._pieces(source):
                    self._observe(later, conventions)
                surveyed = True
            X = np.column_stack(
                [
                    self._read(place, columns[feature.column], conventions)
                    for place, feature in enumerate(self._schema.features)
                ]
            )
            self._n_rows += len(X)
            self._facts = table.facts
            self._noticed |= {(caveat.code, ""): caveat for caveat in table.caveats}
            yield table, X

    def _pieces(self, source: Any) -> Iterator[tuple[RawTable, dict[str, RawColumn]]]:
        schema = self._schema
        expected = Expected(
            names=list(self._kinds),
            encoding=schema.encoding,
            separator=schema.separator,
            rules=self._rules,
        )
        chunk = max(1, CHUNK_CELLS // len(schema.columns))
        for piece in read_in_chunks(source, self._options, expected=expected, chunk=chunk):
            table = self._numbered_as_in_training(piece)
            found = {wanted: table.find(wanted) for wanted in self._kinds}
            if absent := [repr(wanted) for wanted, name in found.items() if name is None]:
                noun = "columns" if len(absent) > 1 else "column"
                raise InputError(
                    f"The model needs the {noun} {', '.join(absent)}, which the table lacks. "
                    f"It has {table.listed_names()}."
                )
            columns = {
                wanted: RawColumn(table, str(name), self._options, self._rules.footnotes)
                for wanted, name in found.items()
            }
            yield table, columns

    def _observe(self, columns: dict[str, RawColumn], conventions: Conventions) -> None:
        for name, kind in self._kinds.items():
            conventions.observe(columns[name], kind)

    def _numbered_as_in_training(self, table: RawTable) -> RawTable:
        """Without a header, a file that lacks just the target has its later columns shifted."""
        if self._options.header is not False or table.unit != "line":
            return table
        names = expected = self._schema.columns
        if len(table.columns) < len(expected):
            names = [name for name in expected if name != self._schema.target]
        if len(table.columns) != len(names):
            raise InputError(
                f"Without a header, columns go by position. The training file had {len(expected)} "
                f"with its target, and this has {len(table.columns)}."
            )
        return replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))

    def _read(self, place: int, column: RawColumn, conventions: Conventions) -> Floats:
        feature = self._schema.features[place]
        if feature.part:
            return date_parts(conventions.local_days(column))[feature.part]
        if feature.column_kind == "category":
            codes = feature.codes(column, self._schema.merge_spellings)
            self._count(feature.name, "missing", codes == MISSING)
            self._count(feature.name, "unseen_category", codes == UNSEEN, column)
            return feature.from_codes(codes)

        values = conventions.values(column, feature.kind)
        low, high = self._low[place], self._high[place]
        if feature.kind == "number":
            scale = min(LARGEST_FEATURE / _FARTHEST, high - low) or 1
            refuse_huge(column, values, _FARTHEST * scale)
            if caveat := column.footnote_caveat():
                self._noticed.setdefault((caveat.code, feature.name), caveat)
        margin = _FAR * (high - low)
        odd = (values < low - margin) | (values > high + margin)
        # Other units can put a whole column just past one end of a wide range.
        outside = (values < low) | (values > high)
        if outside.mean() > 0.5 and len(values) > _FEW_ROWS:
            odd = outside
        self._count(feature.name, "missing", np.isnan(values))
        self._count(feature.name, "out_of_range", odd, column)
        return values

    def _count(self, name: str, code: str, rows: Bools, shown: RawColumn | None = None) -> None:
        self._counts[name][code] += int(rows.sum())
        if shown is not None and rows.any() and name not in self._examples:
            row = int(rows.argmax())
            [text] = shown.cells(slice(row, row + 1))
            self._examples[name] = f"{text[:80]!r} at {shown.table.unit} {shown.table.lines[row]}"

    def caveats(self) -> Iterator[Caveat]:
        if skipped := [f"{key} {value}" for key, value in self._facts.items() if "skipped" in key]:
            yield Caveat(
                "lines_skipped",
                "Some lines have no prediction, so rows do not line up with the input: "
                f"{'; '.join(skipped)}.",
            )
        yield from self._noticed.values()
        for place, feature in enumerate(self._schema.features):
            name, counts = feature.name, self._counts[feature.name]
            rows = f"of {self._n_rows:,} rows"
            if count := counts["unseen_category"]:
                yield Caveat(
                    "unseen_category",
                    f"In {count:,} {rows}, {name!r} has a category that training never saw, such "
                    f"as {self._examples[name]}. It matches no training row; check its spelling.",
                )
            if count := counts["out_of_range"]:
                span = "the training range"
                if feature.kind == "number":
                    span += f" of {self._low[place]:g} to {self._high[place]:g}"
                yield Caveat(
                    "out_of_range",
                    f"In {count:,} {rows}, {name!r} is far outside {span}, such as "
                    f"{self._examples[name]}. Check its units.",
                )
            if counts["missing"] == self._n_rows:
                yield Caveat(
                    "empty_column", f"{name!r} is missing in every row, so it plays no part."
                )
