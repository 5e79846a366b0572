"""A job's table, read with a progress bar if that takes a while."""

from typing import Any

from kinfold.runtime import show_progress
from kinfold.tables import ColumnOptions, Dataset, make_dataset, read_table


def read_dataset(source: Any, target: Any, options: ColumnOptions, *, enrich: bool) -> Dataset:
    with show_progress("Reading") as progress:
        table = read_table(source, options, target, advance=progress.part(0.5).advance)
        typing = progress.part(0.5)
        return make_dataset(table, target, options, enrich=enrich, advance=typing.advance)
