"""Read rows to predict on, by a model's schema, and notice where they are unlike its training."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError
from kinfold._types import Array
from kinfold.columns import Column, Conventions, ParsedTable, RawColumn
from kinfold.tables._options import ReadOptions
from kinfold.tables._raw_table import Expected, RawTable
from kinfold.tables.schema._schema import Schema
from kinfold.tables.schema._sequel import LaterRows, Sequel
from kinfold.tables.sources._reading import read_in_chunks

CHUNK_CELLS = 1_000_000


class NewRows:
    def __init__(self, schema: Schema, options: ReadOptions, after: Sequel | None = None) -> None:
        """For series, the rows follow the model's history, or else that of `after`."""
        self._schema, self._past = schema, schema.past
        self._columns = [column for column in schema.columns if column is not self._past]
        self._names = [column.name for column in self._columns]
        self.sequel = after or (Sequel.of(self._past) if self._past else None)
        header = options.header
        if header is None and not schema.header:
            header = False
        self._options = replace(options, header=header, missing=(*schema.missing, *options.missing))
        self._conventions = Conventions(vars(self._options), usual=vars(schema))
        self._facts: dict[str, str] = {}
        self._noticed: dict[tuple[str, str], Caveat] = {}  # by code and column
        self._n_rows = 0
        self._n_missing, self._n_strange = Counter[str](), Counter[str]()
        self._examples: dict[str, str] = {}

    def chunks(self, source: Any) -> Iterator[tuple[RawTable, ParsedTable]]:
        """The table in pieces, which are parsed as they would be if it were read whole."""
        if self.sequel is not None:  # a row's past may come later in the table
            self.sequel = self.read_sequel(source, self.sequel.past.needed_of(self._columns))
        columns, conventions = self._columns, self._conventions
        surveyed = False
        for table, cells in self._pieces(source, conventions):
            settled = (
                conventions.is_settled(cells[column.name], column.convention)
                for column in columns
                if column.convention
            )
            if not surveyed and not all(settled):
                # The cell that shows how to read 03/04/2023 may be the file's last.
                for _ in self._pieces(source, conventions):
                    pass
                surveyed = True
            arrays = [self._parse(column, cells[column.name]) for column in columns]
            if self.sequel is not None:
                rows = slice(self._n_rows, self._n_rows + len(arrays[0]))
                arrays.append(self.sequel.values(rows))
            parsed = ParsedTable(self._schema.columns, arrays)
            self._n_rows += len(parsed)
            self._facts = table.facts
            self._noticed |= {(caveat.code, ""): caveat for caveat in table.caveats}
            yield table, parsed

    def read_sequel(self, source: Any, required: Collection[str] = ()) -> Sequel:
        """The table needs only the columns that place a row in its series, and those `required`."""
        past, target = self._past, self._schema.target
        assert past is not None
        assert self.sequel is not None
        columns = [c for c in self._columns if c.name in {past.time, *past.series, *required}]
        reader = NewRows(replace(self._schema, columns=columns, missing=[]), self._options)
        pieces = [
            LaterRows.read(past, target, parsed, partial(reader.cells, table))
            for table, parsed in reader.chunks(source)
        ]
        return self.sequel.followed_by(pieces)

    def cells(self, table: RawTable, wanted: str) -> RawColumn | None:
        """Of a column that the model does not predict from, if this piece has it."""
        context = replace(table.context(self._options, self._conventions), kinds_known=True)
        name = table.find(wanted)
        return None if name is None else RawColumn(name, table.columns[name], context)

    def _pieces(
        self, source: Any, conventions: Conventions
    ) -> Iterator[tuple[RawTable, dict[str, RawColumn]]]:
        """Each with the cells of the model's columns, which `conventions` has then observed."""
        schema = self._schema
        expected = Expected(
            names=self._names,
            values=schema.levels,
            encoding=schema.code_page,
            separator=schema.separator,
        )
        chunk = max(1, CHUNK_CELLS // len(schema.names))
        rows = slice(0, 0)
        for piece in read_in_chunks(source, self._options, expected=expected, chunk=chunk):
            table = self._named_by_position(piece) if self._goes_by_position(piece) else piece
            table = self._with_constants(
                table, rows := slice(rows.stop, rows.stop + len(table.lines))
            )
            found = {wanted: table.find(wanted) for wanted in self._names}
            if absent := [repr(wanted) for wanted, name in found.items() if name is None]:
                noun = "columns" if len(absent) > 1 else "column"
                raise InputError(
                    f"The model needs the {noun} {', '.join(absent)}, which the table lacks. "
                    f"It has {table.listed_names()}."
                )
            context = replace(table.context(self._options, conventions), kinds_known=True)
            cells = {
                wanted: RawColumn(str(name), table.columns[str(name)], context)
                for wanted, name in found.items()
            }
            for column in self._columns:
                if column.convention:
                    conventions.observe(cells[column.name], column.convention)
            yield table, cells

    def _with_constants(self, table: RawTable, rows: slice) -> RawTable:
        """The model remembers the columns that never change within a series."""
        if self.sequel is None:
            return table
        lacking = [name for name in self.sequel.past.constants if table.find(name) is None]
        added = {n: pd.Series(self.sequel.constant_cells(n, rows), dtype=object) for n in lacking}
        return replace(table, columns=table.columns | added)

    def _goes_by_position(self, table: RawTable) -> bool:
        if self._options.header is not False:
            return table.is_array
        return table.is_array or table.unit == "line" or not all(map(table.find, self._names))

    def _named_by_position(self, table: RawTable) -> RawTable:
        """The table has the training table's columns, with or without the target."""
        names = expected = self._schema.names
        if len(table.columns) < len(expected):
            names = [name for name in expected if name != self._schema.target]
        if len(table.columns) != len(names):
            with_target = " with its target" if self._schema.target in expected else ""
            raise InputError(
                "Without a header, columns go by position. The training table had "
                f"{len(expected)}{with_target}, and this has {len(table.columns)}."
            )
        return replace(table, columns=dict(zip(names, table.columns.values(), strict=True)))

    def _parse(self, column: Column, cells: RawColumn) -> Array:
        values, name = column.parse(cells), column.name
        strange = column.is_strange(values)
        self._n_missing[name] += int(np.count_nonzero(column.is_missing(values)))
        self._n_strange[name] += int(np.count_nonzero(strange))
        if self._n_strange[name] and name not in self._examples:
            row, table = int(strange.argmax()), cells.table
            self._examples[name] = f"{cells.text(row)[:80]!r} at {table.unit} {table.lines[row]}"
        for caveat in cells.caveats:
            self._noticed.setdefault((caveat.code, name), caveat)
        return values

    def caveats(self) -> Iterator[Caveat]:
        if skipped := [f"{key} {value}" for key, value in self._facts.items() if "skipped" in key]:
            yield Caveat(
                "lines_skipped",
                "Some lines have no prediction, so rows do not line up with the input: "
                f"{'; '.join(skipped)}.",
            )
        yield from self._noticed.values()
        yield from self.sequel.caveats() if self.sequel else ()
        for column in self._columns:
            name = column.name
            if count := self._n_strange[name]:
                how_many = f"{count:,} of {self._n_rows:,} rows"
                yield column.strange_caveat(how_many, self._examples[name])
            if self._n_missing[name] == self._n_rows > 1:
                yield Caveat(
                    "empty_column", f"{name!r} is missing in every row, so it plays no part."
                )
