"""The table of scores that every route fills in."""

from collections import defaultdict
from collections.abc import Sequence
from copy import copy
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from kinfold._types import Bools, Estimator, Floats, Ints
from kinfold.scoring._replay import Responses

Side: TypeAlias = Literal["test", "train"]


class Failure(NamedTuple):
    candidate: int
    splits: Ints
    error: Exception
    stage: Literal["fit", "score"]
    side: Side | None = None  # None is both
    metric: str | None = None  # None is all


class ScoreTable:
    """Arrays are (candidates, splits). Only the places that are `wanted` need a score."""

    def __init__(self, wanted: Bools, error_score: Any = np.nan) -> None:
        self.wanted = wanted
        self.error_score = error_score
        self.scores: dict[Side, dict[str, Floats]] = {"test": {}, "train": {}}
        self.fit_time = np.zeros(self.shape, np.float32)
        self.score_time = np.zeros(self.shape, np.float32)
        self.failures: list[Failure] = []
        self.pooled: set[str] = set()
        self.models: dict[int, Estimator] = {}  # by split, for a lone candidate
        self._kept: dict[int, dict[int, Responses]] = defaultdict(dict)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.wanted), self.wanted.shape[1]

    @property
    def test(self) -> dict[str, Floats]:
        return self.scores["test"]

    def column(self, side: Side, metric: str) -> Floats:
        if metric not in self.scores[side]:
            self.scores[side][metric] = np.full(self.shape, np.nan)
        return self.scores[side][metric]

    def fail(self, failure: Failure) -> None:
        wanted = self.wanted[failure.candidate, failure.splits]
        failure = failure._replace(splits=failure.splits[wanted])
        if not len(failure.splits):
            return
        if self.error_score == "raise":
            raise failure.error
        self.failures.append(failure)

    def failed(self, metric: str | None = None) -> Bools:
        """Where a test score is missing."""
        failed = np.zeros(self.shape, bool)
        for failure in self.failures:
            if failure.side != "train" and failure.metric in (None, metric):
                failed[failure.candidate, failure.splits] = True
        return failed

    def mark_failures(self) -> None:
        for failure in self.failures:
            for side, metrics in self.scores.items():
                for metric, scores in metrics.items():
                    if failure.side in (None, side) and failure.metric in (None, metric):
                        scores[failure.candidate, failure.splits] = self.error_score

    def keep(self, candidate: int, first_split: int, responses: Responses) -> None:
        """Store predictions for the cells of one or more splits in a row."""
        self._kept[candidate][first_split] = responses

    def responses(self, candidate: int = 0) -> Responses:
        """Predictions for all cells, by the methods that every split's model had."""
        parts = [part for _, part in sorted(self._kept[candidate].items())]
        shared = [method for method in parts[0] if all(method in part for part in parts)]
        return {method: _join([part[method] for part in parts]) for method in shared}

    def forget_responses(self) -> None:
        self._kept.clear()

    def chosen(self, choice: Ints) -> "ScoreTable":
        """One row, in which split s has candidate `choice[s]`."""
        table = self._select((choice[None], np.arange(self.shape[1])[None]))
        table.failures = [failure._replace(candidate=0) for failure in self.failures]
        table._kept = defaultdict(dict)
        for parts in self._kept.values():
            table._kept[0].update(parts)
        return table

    def rows(self, candidates: Sequence[int]) -> "ScoreTable":
        table = self._select(np.asarray(candidates))
        table._kept = {row: self._kept.get(old, {}) for row, old in enumerate(candidates)}
        rows_of = defaultdict(list)
        for row, candidate in enumerate(candidates):
            rows_of[candidate].append(row)
        table.failures = [
            failure._replace(candidate=row)
            for failure in self.failures
            for row in rows_of[failure.candidate]
        ]
        return table

    def columns(self, start: int, stop: int) -> "ScoreTable":
        if stop - start == self.shape[1]:
            return self
        table = self._select(np.s_[:, start:stop])
        table.failures = []
        for failure in self.failures:
            splits = failure.splits[(start <= failure.splits) & (failure.splits < stop)]
            if len(splits):
                table.failures.append(failure._replace(splits=splits - start))
        return table

    def beside(self, other: "ScoreTable") -> "ScoreTable":
        """The same candidates, on these splits and then on `other`'s."""
        width = self.shape[1]
        table = ScoreTable(np.hstack([self.wanted, other.wanted]), self.error_score)
        table.fit_time = np.hstack([self.fit_time, other.fit_time])
        table.score_time = np.hstack([self.score_time, other.score_time])
        for side, metrics in self.scores.items():
            for metric in metrics:
                parts = [self.column(side, metric), other.column(side, metric)]
                table.scores[side][metric] = np.hstack(parts)
        moved = [failure._replace(splits=failure.splits + width) for failure in other.failures]
        table.failures = self.failures + moved
        return table

    @staticmethod
    def stacked(tables: "list[ScoreTable]") -> "ScoreTable":
        """Different candidates on the same splits, one table above the next."""
        if len(tables) == 1:
            return tables[0]
        whole = ScoreTable(np.vstack([table.wanted for table in tables]), tables[0].error_score)
        first = 0
        for table in tables:
            rows = slice(first, first + table.shape[0])
            whole.fit_time[rows], whole.score_time[rows] = table.fit_time, table.score_time
            for side, metrics in table.scores.items():
                for metric, scores in metrics.items():
                    whole.column(side, metric)[rows] = scores
            whole.failures += [f._replace(candidate=first + f.candidate) for f in table.failures]
            whole.pooled |= table.pooled
            whole._kept |= {first + candidate: kept for candidate, kept in table._kept.items()}
            first = rows.stop
        return whole

    def _select(self, index: Any) -> "ScoreTable":
        table = copy(self)
        table.scores = {
            side: {metric: scores[index] for metric, scores in metrics.items()}
            for side, metrics in self.scores.items()
        }
        table.fit_time, table.score_time = self.fit_time[index], self.score_time[index]
        table.wanted = self.wanted[index]
        return table


def _join(parts: list[Any]) -> Any:
    if len(parts) == 1:
        return parts[0]
    if isinstance(parts[0], list):  # one array for each output
        return [np.concatenate(output) for output in zip(*parts, strict=True)]
    return (
        sparse.vstack(parts, format="csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
    )
