"""Each row as predicted by a model that had not seen it, and what can be counted from that."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kinfold._types import Floats
from kinfold.blend import RANGE_LEVEL, SplitRecord
from kinfold.model import labels_of, told_from
from kinfold.scoring import Splits
from kinfold.tables import Dataset

_TOPS = np.array([0.05, 0.1, 0.2, 0.3, 0.5])
_WORST = 10


@dataclass(frozen=True)
class Coverage:
    """How the ranges did."""

    level: float
    covered: float
    covered_by_quarter: list[float]  # of the predictions, from the lowest
    mean_width: float
    median_width: float
    max_width: float


@dataclass(frozen=True)
class Counts:
    """The decisions between two classes, with each row counted once, or by its weight."""

    found: int
    missed: int
    false_alarms: int
    cleared: int

    @property
    def cases(self) -> int:
        return self.found + self.missed

    @property
    def flagged(self) -> int:
        return self.found + self.false_alarms

    @property
    def n_rows(self) -> int:
        return self.cases + self.false_alarms + self.cleared


def out_of_fold_frame(data: Dataset, splits: Splits, records: list[SplitRecord]) -> pd.DataFrame:
    rows, classes = splits.cell_rows, data.schema.classes
    columns = {
        "line": data.lines[rows],
        "split": splits.cell_splits,
        "actual": labels_of(data.y[rows], classes),
        "prediction": labels_of(np.concatenate([record.values for record in records]), classes),
    }
    ranges = [record.ranges for record in records if record.ranges is not None]
    if classes:
        names = (f"probability_{label}" for label in classes)
        columns |= zip(names, np.vstack([record.outputs for record in records]).T, strict=True)
    elif len(ranges) == len(records):
        columns["low"], columns["high"] = np.vstack(ranges).T
    if len(classes) == 2:
        columns["threshold"] = np.array([r.threshold for r in records])[splits.cell_splits]
    if data.weights is not None:
        columns["weight"] = data.weights[rows]
    named = data.identifiers.iloc[rows].reset_index(drop=True)
    named.columns = told_from(list(named), [*columns, "low", "high", "weight"])
    return pd.DataFrame(columns).join(named).sort_values(["line", "split"], ignore_index=True)


def weights_of(frame: pd.DataFrame) -> Floats:
    return frame["weight"].to_numpy() if "weight" in frame else np.ones(len(frame))


def middle(values: pd.Series, frame: pd.DataFrame) -> float:
    """The median of a value for each row."""
    if "weight" not in frame:
        return float(values.median())
    return float(np.quantile(values, 0.5, weights=weights_of(frame), method="inverted_cdf"))


def coverage_of(frame: pd.DataFrame) -> Coverage | None:
    if "low" not in frame:
        return None
    ordered = frame.sort_values("prediction", kind="stable")
    inside = ordered["actual"].between(ordered["low"], ordered["high"]).to_numpy()
    widths, weights = ordered["high"] - ordered["low"], weights_of(ordered)
    quarters = np.array_split(np.arange(len(inside)), min(4, len(inside)))
    return Coverage(
        level=RANGE_LEVEL,
        covered=float(np.average(inside, weights=weights)),
        covered_by_quarter=[float(np.average(inside[q], weights=weights[q])) for q in quarters],
        mean_width=float(np.average(widths, weights=weights)),
        median_width=middle(widths, ordered),
        max_width=float(widths.max()),
    )


def counts_of(frame: pd.DataFrame, positive: object) -> Counts:
    once = frame.drop_duplicates("line")
    case, flagged = once["actual"] == positive, once["prediction"] == positive
    kinds = (case & flagged, case & ~flagged, ~case & flagged, ~case & ~flagged)
    totals = (weights_of(once)[rows.to_numpy()].sum() for rows in kinds)
    return Counts(*(max(round(total), int(total > 0)) for total in totals))


def lift_of(frame: pd.DataFrame, positive: object) -> pd.DataFrame:
    """What the rows with the highest probabilities hold. Rows that tie are taken evenly."""
    weights = weights_of(frame)
    _, places = np.unique(-frame[f"probability_{positive}"], return_inverse=True)
    taken, cases = (
        np.append(0, np.bincount(places, each).cumsum())
        for each in (weights, weights * (frame["actual"] == positive).to_numpy())
    )
    found = np.interp(_TOPS * taken[-1], taken, cases)
    table = {"top": _TOPS, "hit_rate": found / (_TOPS * taken[-1]), "cases": found / cases[-1]}
    return pd.DataFrame(table).assign(lift=table["cases"] / _TOPS)


def worst_of(frame: pd.DataFrame, classes: list[object]) -> pd.DataFrame:
    """The rows with the largest errors, or the least probability of their own class."""
    once = frame.drop_duplicates("line")
    if classes:
        chances = once[[f"probability_{label}" for label in classes]].to_numpy()
        own = chances[np.arange(len(once)), pd.Index(classes).get_indexer(once["actual"])]
        misses = np.where(once["actual"] == once["prediction"], 0, 1 - own)
    else:
        misses = (once["actual"] - once["prediction"]).abs().to_numpy()
    worst = np.argsort(-misses, kind="stable")[:_WORST]
    return once.iloc[worst[misses[worst] > 0]]
