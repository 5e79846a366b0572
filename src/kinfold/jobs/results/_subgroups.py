"""Scores by subgroup: those that were asked for, and the one where the model is weakest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kinfold._types import Array, Bools
from kinfold.columns import Category, Column, ParsedTable, Quantity
from kinfold.inference import Evaluation, SubsetScore
from kinfold.model import ShownMetric

_MOST_LEVELS, _FEW_VALUES = 30, 12
_SEARCHED = 5  # columns, for the weak spot
_FEWEST_ROWS, _LEAST_SHARE = 20, 0.03  # of a weak spot
_COLUMNS = ["column", "value", "n_rows", "estimate", "low", "high", "worse"]

Scorer = Callable[[ShownMetric, list[Bools]], list[SubsetScore]]


@dataclass(frozen=True)
class WeakSpot:
    """Rows on which the model is clearly worse than on all."""

    column: str
    value: str
    n_rows: int
    scoring: str
    estimate: float
    overall: float


def subgroup_frame(table: ParsedTable | None, metric: ShownMetric, score: Scorer) -> pd.DataFrame:
    parts = (
        [part for c in table.columns for part in _parts(c, table.values(c.name))] if table else []
    )
    scores = score(metric, [rows for *_, rows in parts]) if parts else []
    listed = [
        (name, value, found.n_rows, *metric.values(found), found.is_worse)
        for (name, value, _), found in zip(parts, scores, strict=True)
        if found.n_rows
    ]
    return pd.DataFrame(listed, columns=_COLUMNS)


def plainest_metric(scores: dict[str, Evaluation]) -> str:
    """To tell a weak spot in. Large percent errors come of targets near 0, and tell little."""
    if "mape" in scores and -scores["mape"].estimate < 0.5:
        return "mape"
    return "mae" if "mae" in scores else "accuracy"


def weak_spot(
    table: ParsedTable, ranking: list[str], metric: ShownMetric, score: Scorer
) -> WeakSpot | None:
    """Among the subgroups of the most important columns, the worst that is clearly worse."""
    columns, fewest = (
        {c.name: c for c in table.columns},
        max(_FEWEST_ROWS, _LEAST_SHARE * len(table)),
    )
    parts = [
        part
        for name in ranking[:_SEARCHED]
        for part in _parts(columns[name], table.values(name))
        if part[2].sum() >= fewest
    ]
    overall, *scores = score(metric, [np.ones(len(table), bool), *(rows for *_, rows in parts)])
    worse = [pair for pair in zip(parts, scores, strict=True) if pair[1].is_worse]
    if not worse:
        return None
    (name, value, _), found = max(worse, key=lambda pair: pair[1].loss_ratio)
    estimates = (metric.sign * each.estimate for each in (found, overall))
    return WeakSpot(name, value, found.n_rows, metric.name, *estimates)


def _parts(column: Column, values: Array) -> Iterator[tuple[str, str, Bools]]:
    """A column's name, a value or a quarter of its range, and the rows that have it."""
    if not isinstance(column, Quantity | Category):
        return
    missing, numbers = column.is_missing(values), values.reshape(len(values), -1)[:, 0]
    distinct, counts = np.unique(numbers[~missing], return_counts=True)
    if column.levels or len(distinct) <= _FEW_VALUES:
        named = np.sort(distinct[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]])
        yield from ((column.name, column.show(value), numbers == value) for value in named)
        if len(named) < len(distinct):
            yield column.name, "(any other)", ~missing & ~np.isin(numbers, named)
    else:
        edges = np.quantile(numbers[~missing], [0.25, 0.5, 0.75], method="lower")
        quarters = np.where(missing, -1, np.searchsorted(edges, numbers))
        for rows in (quarters == quarter for quarter in np.unique(quarters[~missing])):
            ends = dict.fromkeys(map(column.show, (numbers[rows].min(), numbers[rows].max())))
            yield column.name, " to ".join(ends), rows
    if missing.any():
        yield column.name, "(blank)", missing
