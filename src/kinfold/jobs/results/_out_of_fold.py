"""Each row as predicted by a model that had not seen it, and what can be counted from that."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from kinfold.blend import RANGE_LEVEL, SplitRecord
from kinfold.model import labels_of
from kinfold.scoring import Splits
from kinfold.tables import Dataset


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
    """The decisions between two classes, with each row counted once."""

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
    return pd.DataFrame(columns).sort_values(["line", "split"], ignore_index=True)


def coverage_of(frame: pd.DataFrame) -> Coverage | None:
    if "low" not in frame:
        return None
    ordered = frame.sort_values("prediction", kind="stable")
    inside = ordered["actual"].between(ordered["low"], ordered["high"]).to_numpy()
    widths = frame["high"] - frame["low"]
    return Coverage(
        level=RANGE_LEVEL,
        covered=float(inside.mean()),
        covered_by_quarter=[float(part.mean()) for part in np.array_split(inside, 4)],
        mean_width=float(widths.mean()),
        median_width=float(widths.median()),
        max_width=float(widths.max()),
    )


def counts_of(frame: pd.DataFrame, positive: object) -> Counts:
    once = frame.drop_duplicates("line")
    case, flagged = once["actual"] == positive, once["prediction"] == positive
    return Counts(
        found=int((case & flagged).sum()),
        missed=int((case & ~flagged).sum()),
        false_alarms=int((~case & flagged).sum()),
        cleared=int((~case & ~flagged).sum()),
    )
