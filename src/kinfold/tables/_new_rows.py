"""Read rows to predict on, by a model's schema, and notice where they are unlike its training."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from kinfold._caveat import Caveat
from kinfold._types import Floats
from kinfold.tables._cells import RawColumn, decimal_mark
from kinfold.tables._layout import RawTable
from kinfold.tables._options import ReadOptions
from kinfold.tables._reading import read_in_chunks
from kinfold.tables._schema import MISSING, UNSEEN, Feature, Schema

CHUNK_CELLS = 1_000_000
_FAR = 0.5  # of the training range, beyond either end of it


class NewRows:
    def __init__(self, schema: Schema, training: Floats, options: ReadOptions) -> None:
        self._schema = schema
        header = options.header if options.header is not None or schema.header else False
        self._options = replace(options, header=header, missing=(*schema.missing, *options.missing))
        self._low, self._high = np.fmin.reduce(training), np.fmax.reduce(training)
        self._mark = schema.decimal
        self._facts: dict[str, str] = {}
        self._n_rows = 0
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._examples: dict[str, str] = {}

    def chunks(self, source: Any) -> Iterator[tuple[RawTable, Floats]]:
        features = self._schema.features
        for table in read_in_chunks(
            source,
            self._options,
            CHUNK_CELLS // len(self._schema.columns),
            [f.name for f in features],
        ):
            table = self._numbered_as_in_training(table)
            names = [table.find(feature.name) for feature in features]
            if absent := [f.name for f, name in zip(features, names, strict=True) if name is None]:
                raise ValueError(
                    f"The model needs the column{'s' * (len(absent) > 1)} "
                    f"{', '.join(map(repr, absent))}, "
                    "which the table lacks. "
                    f"It has {', '.join(map(repr, list(table.columns)[:30]))}."
                )
            columns = [RawColumn(table, str(name), self._options) for name in names]
            numeric = [c for c, f in zip(columns, features, strict=True) if f.kind == "number"]
            self._mark = decimal_mark(numeric, self._mark)
            X = np.column_stack([self._read(j, cells) for j, cells in enumerate(columns)])
            self._n_rows += len(X)
            self._facts = table.facts
            yield table, X

    def _numbered_as_in_training(self, table: RawTable) -> RawTable:
        """Without a header, a file that lacks just the target has its later columns shifted."""
        if self._options.header is not False or table.unit != "line":
            return table
        names = expected = self._schema.columns
        if len(table.columns) < len(expected):
            names = [name for name in expected if name != self._schema.target]
        if len(table.columns) != len(names):
            raise ValueError(
                f"Without a header, columns go by position. The training file had {len(expected)} "
                f"with its target, and this has {len(table.columns)}."
            )
        return replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))

    def _read(self, j: int, cells: RawColumn) -> Floats:
        feature: Feature = self._schema.features[j]
        values = feature.read(cells, self._mark, self._schema.dates)
        if feature.kind == "category":
            code, odd, missing = "unseen_category", values == UNSEEN, values == MISSING
        else:
            margin = _FAR * (self._high[j] - self._low[j])
            odd = (values < self._low[j] - margin) | (values > self._high[j] + margin)
            outside = (values < self._low[j]) | (values > self._high[j])
            # Other units can put a whole column just past one end of a wide range.
            code, odd, missing = (
                "out_of_range",
                outside if outside.mean() > 0.5 and len(values) > 4 else odd,
                np.isnan(values),
            )
        self._counts[feature.name].update({code: int(odd.sum()), "missing": int(missing.sum())})
        if odd.any() and feature.name not in self._examples:
            row = int(odd.argmax())
            place = f"{cells.table.unit} {cells.table.lines[row]}"
            self._examples[feature.name] = f"{cells.texts[cells.codes[row]][:80]!r} at {place}"
        return values

    def caveats(self) -> Iterator[Caveat]:
        if skipped := [f"{key} {value}" for key, value in self._facts.items() if "skipped" in key]:
            yield Caveat(
                "lines_skipped",
                "Some lines have no prediction, so rows do not line up with the input: "
                f"{'; '.join(skipped)}.",
            )
        for j, feature in enumerate(self._schema.features):
            name, counts = feature.name, self._counts[feature.name]
            rows = f"of {self._n_rows:,} rows"
            if count := counts["unseen_category"]:
                yield Caveat(
                    "unseen_category",
                    f"In {count:,} {rows}, {name!r} has a category that training never saw, "
                    "such as "
                    f"{self._examples[name]}. It matches no training row; check its spelling.",
                )
            if count := counts["out_of_range"]:
                span = f" of {self._low[j]:g} to {self._high[j]:g}" * (feature.kind == "number")
                yield Caveat(
                    "out_of_range",
                    f"In {count:,} {rows}, {name!r} is far outside the training range{span}, "
                    "such as "
                    f"{self._examples[name]}. Check its units.",
                )
            if counts["missing"] == self._n_rows:
                yield Caveat(
                    "empty_column", f"{name!r} is missing in every row, so it plays no part."
                )
