"""Adds up some candidates' partial scores over a batch of splits, and writes them to the table."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Literal

import numpy as np

from kinfold._errors import InputError
from kinfold._types import Array, Bools, Estimator, Floats, Ints
from kinfold.scoring._reducer import KIND_OF_METHOD, PartialScores, ScoreReducer
from kinfold.scoring._replay import LazyModel, Replay, Responses
from kinfold.scoring._splits import Splits
from kinfold.scoring._table import Failure, ScoreTable


class BatchScores:
    """A *column* is a candidate's place among those scored together."""

    def __init__(
        self,
        table: ScoreTable,
        reducer: ScoreReducer,
        splits: Splits,
        *,
        first_split: int,
        pooled_tallies: dict[str, Floats],
        fit: Callable[[int, Ints], Estimator],
    ) -> None:
        """`pooled_tallies` outlast the batch. `fit` really fits a candidate on some rows."""
        self.reducer, self.splits, self.side = reducer, splits, reducer.plan.side
        self.members = reducer.plan.predictors.members
        self.span = slice(first_split, first_split + len(splits))
        self.wanted: Bools = table.wanted[self.members, self.span]
        self._table, self._plan, self._problem = table, reducer.plan, reducer.problem
        self._pooled_tallies, self._fit = pooled_tallies, fit
        self._tallies: dict[str, Floats] = {}
        self._stored: dict[str, Array] = {}
        self._failed = np.zeros((len(splits), len(self.members)), bool)

    def add(self, part: PartialScores, why_unpredicted: str) -> None:
        """Parts come in a fixed order, so the sums do not depend on who made them."""
        for kind, predictions in part.stored.items():
            if kind not in self._stored:
                shape = (len(self.splits.cell_rows), *predictions.shape[1:])
                self._stored[kind] = np.zeros(shape, predictions.dtype)
            self._stored[kind][part.cells] = predictions
        for name, tally in part.tallies.items():
            if name in self._plan.pooled:
                self._pooled_tallies[name] = self._pooled_tallies.get(name, 0) + tally
                continue
            if name not in self._tallies:
                self._tallies[name] = np.zeros((len(self.splits), *tally.shape[1:]))
            self._tallies[name][part.splits] += tally
        fresh = part.unpredicted & ~self._failed[part.splits]
        for column in np.flatnonzero(fresh.any(axis=0)).tolist():
            self.fail([column], part.splits[fresh[:, column]], InputError(why_unpredicted))

    def fail(
        self,
        columns: Iterable[int],
        splits: Ints,
        error: Exception,
        stage: Literal["fit", "score"] = "score",
    ) -> None:
        for column in columns:
            self._failed[splits, column] = True
            member = self.members[column]
            self._table.fail(Failure(member, splits + self.span.start, error, stage, self.side))

    def finish(self) -> None:
        for criterion, metric, kind in self._plan.vectorised:
            source = self._tallies.get(criterion.name) if metric.tally else self._stored.get(kind)
            if source is None:
                continue
            if kind == "margins":  # of two classes, to be ranked like probabilities
                source = np.concatenate([-source, source], axis=2)
            truth = self.reducer.truths[criterion.name]
            with np.errstate(all="ignore"):
                scores = metric.finish(
                    source, truth.of(self.splits.cell_rows, self.splits.cell_splits)
                )
            self._table.column(self.side, criterion.name)[self.members, self.span] = scores.T
        if self._plan.keep and self._stored:
            self._keep_responses()
        if self._plan.called:
            for split in range(len(self.splits)):
                self._call_scorers(split)

    def _keep_responses(self) -> None:
        for column, member in enumerate(self.members):
            if self.wanted[column].all():
                parts = {0: slice(None)}
            else:
                parts = {
                    s: self.splits.cells(s) for s in np.flatnonzero(self.wanted[column]).tolist()
                }
            for split, cells in parts.items():
                responses = self._responses(cells, column, self._plan.keep)
                self._table.keep(member, self.span.start + split, responses)

    def _responses(self, cells: slice, column: int, methods: Iterable[str]) -> Responses:
        problem = self._problem
        if not self._plan.predictors.classifier:
            values = self._stored["values"][cells, :, column]
            return {"predict": values if np.ndim(problem.y) == 2 else values[:, 0]}
        assert problem.encoded is not None
        responses = {}
        for method in methods:
            stored = self._stored[KIND_OF_METHOD.get(method, "labels")][cells, column]
            if method == "predict":
                responses[method] = problem.encoded[0][stored]
            elif method == "decision_function" and stored.shape[1] == 1:
                responses[method] = stored[:, 0]
            else:
                responses[method] = stored
        return responses

    def _call_scorers(self, split: int) -> None:
        problem, predictors, fold = self._problem, self._plan.predictors, self.splits[split]
        number = self.span.start + split
        X = problem.features(fold.test, fold.train, predictors.pairwise)
        classes = seen = None
        if predictors.classifier and problem.encoded is not None:
            seen = np.unique(problem.encoded[1][fold.train])
            classes = problem.encoded[0][seen]
        for column in np.flatnonzero(self.wanted[:, split] & ~self._failed[split]).tolist():
            member = self.members[column]
            responses = self._responses(self.splits.cells(split), column, predictors.methods)
            if "predict_proba" in responses:
                responses["predict_proba"] = responses["predict_proba"][:, seen]
            for criterion in self._plan.called:
                if criterion.reads_only_predictions:
                    model = Replay(responses, X, classes)
                else:
                    model = LazyModel(responses, X, classes, partial(self._fit, member, fold.train))
                try:
                    scores = criterion.call(model, X, problem, fold.test)
                except Exception as error:
                    where = np.array([number])
                    self._table.fail(
                        Failure(member, where, error, "score", self.side, criterion.owns)
                    )
                    continue
                for name, score in scores.items():
                    self._table.column(self.side, name)[member, number] = score
