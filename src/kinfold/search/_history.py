"""The rounds that a search has scored, and `cv_results_`."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from kinfold._types import Array, Bools, Floats, Params
from kinfold.scoring import ScoreTable, Side


class Round(NamedTuple):
    candidates: list[Params]
    table: ScoreTable
    columns: dict[str, int]  # further results that hold for the whole round

    def means(self, metric: str, side: Side = "test") -> Floats:
        scores = self.table.column(side, metric)
        pooled = side == "test" and metric in self.table.pooled
        return scores[:, 0] if pooled else scores.mean(axis=1)

    def deviations(self, metric: str, side: Side) -> Floats:
        if side == "test" and metric in self.table.pooled:
            return np.full(len(self.candidates), np.nan)  # one number has no spread
        return _deviations(self.table.column(side, metric))

    @property
    def is_troubled(self) -> bool:
        """Whether a fit failed, or a test score is NaN or infinite."""
        finite = all(np.isfinite(scores).all() for scores in self.table.test.values())
        return bool(self.table.failures) or not finite

    def usable(self, metric: str) -> Bools:
        return ~np.isnan(self.means(metric)) & ~self.table.failed(metric).all(axis=1)


class History:
    def __init__(self, rounds: list[Round] | None = None) -> None:
        self.rounds = rounds or []

    def record(self, candidates: list[Params], table: ScoreTable, **columns: int) -> Round:
        self.rounds.append(Round(candidates, table, columns))
        return self.rounds[-1]

    @property
    def candidates(self) -> list[Params]:
        return [params for round_ in self.rounds for params in round_.candidates]

    @property
    def metrics(self) -> list[str]:
        return list(self.rounds[0].table.test)

    def means(self, metric: str, side: Side = "test") -> Floats:
        return np.concatenate([round_.means(metric, side) for round_ in self.rounds])

    def usable(self, metric: str) -> Bools:
        return np.concatenate([round_.usable(metric) for round_ in self.rounds])

    def results(self) -> dict[str, Any]:
        """scikit-learn's `cv_results_`, with its keys in its order."""
        rounds, candidates = self.rounds, self.candidates
        sizes = [len(round_.candidates) for round_ in rounds]
        results: dict[str, Any] = {
            name: np.repeat([round_.columns[name] for round_ in rounds], sizes)
            for name in rounds[0].columns
        }
        for name in ("fit_time", "score_time"):
            times = [getattr(round_.table, name) for round_ in rounds]
            results[f"mean_{name}"] = np.concatenate([t.mean(axis=1) for t in times], dtype=float)
            results[f"std_{name}"] = np.concatenate([_deviations(t) for t in times], dtype=float)
        results |= _parameter_columns(candidates)
        results["params"] = candidates
        for metric in self.metrics:
            for side in ("test", "train") if rounds[0].table.scores["train"] else ("test",):
                key, means = f"{side}_{metric}", self.means(metric, side)
                by_split = _stack([round_.table.column(side, metric) for round_ in rounds]).T
                results |= {f"split{i}_{key}": scores for i, scores in enumerate(by_split)}
                results[f"mean_{key}"] = means
                results[f"std_{key}"] = np.concatenate([r.deviations(metric, side) for r in rounds])
                if side == "test":
                    worst_first = np.where(np.isnan(means), -np.inf, means)
                    results[f"rank_{key}"] = rankdata(-worst_first, "min").astype(np.int32)
        return results


def plain_params(params: Params) -> Params:
    """With Python's numbers in place of NumPy's."""
    return {name: v.item() if isinstance(v, np.generic) else v for name, v in params.items()}


def _deviations(values: Array) -> Floats:
    # Under leave-one-out a row at a time stays in cache, and needs no copy of the whole table.
    with np.errstate(invalid="ignore"):
        return np.array([row.std() for row in values]) if values.shape[1] > 4096 else values.std(1)


def _stack(tables: list[Floats]) -> Floats:
    """One above the other, with NaN for the splits that a round did not use."""
    if len(tables) == 1:
        return tables[0]
    width = max(table.shape[1] for table in tables)
    return np.vstack(
        [np.pad(t, ((0, 0), (0, width - t.shape[1])), constant_values=np.nan) for t in tables]
    )


def _parameter_columns(candidates: list[Params]) -> dict[str, Any]:
    given: dict[str, dict[int, Any]] = defaultdict(dict)
    for number, params in enumerate(candidates):
        for name, value in params.items():
            given[f"param_{name}"][number] = value
    columns = {}
    for key, values in given.items():
        numeric = all(
            isinstance(value, int | float | np.number | np.bool_) for value in values.values()
        )
        dtype = np.array(list(values.values())).dtype if numeric else object
        data, mask = np.zeros(len(candidates), dtype), np.ones(len(candidates), bool)
        for number, value in values.items():
            data[number], mask[number] = value, False
        columns[key] = np.ma.MaskedArray(data, mask)
    return columns
