"""The cells of one batch of splits that a group of candidates still needs predictions for."""

from functools import cached_property

import numpy as np

from kinfold._types import Ints
from kinfold.engine._job import ScoringJob
from kinfold.engine._route import Group
from kinfold.engine.routes.knn._candidates import Neighbourhood
from kinfold.engine.routes.knn._predict import KnnPredictor
from kinfold.estimators import NO_PREDICTION, TooFewRowsError
from kinfold.scoring import BatchScores, PartialScores


class Backlog:
    def __init__(self, group: Group, scores: BatchScores, job: ScoringJob, small: bool) -> None:
        """Candidates whose k is more than a split's rows fail there at once."""
        self.neighbourhood: Neighbourhood = group.common
        self.scores, self._job = scores, job
        self.predictor = KnnPredictor.for_splits(job.problem, group, scores, small)
        ks, available = np.array([rule.k for rule in group.settings]), self._available_rows()
        for column in np.flatnonzero(ks > available.min()).tolist():
            error = TooFewRowsError(int(ks[column]), int(available.min()))
            scores.fail([column], np.flatnonzero(available < ks[column]), error)
        self.k = int(ks[ks <= available.max()].max(initial=0))  # the largest that is usable
        wanted = (available >= ks.min()) & scores.wanted.any(axis=0)
        self.pending = np.repeat(wanted, scores.splits.test_sizes)

    @property
    def n_pending(self) -> int:
        return int(np.count_nonzero(self.pending))

    @cached_property
    def signature(self) -> str:
        return self._job.batch_signature(self.scores)

    def pending_in(self, split: int) -> Ints:
        cells = self.scores.splits.cells(split)
        return cells.start + np.flatnonzero(self.pending[cells])

    def add(self, part: PartialScores) -> None:
        self.pending[part.cells] = False
        self.scores.add(part, NO_PREDICTION)

    def _available_rows(self) -> Ints:
        splits, weights = self.scores.splits, self.neighbourhood.row_weights
        if any(step.changes == "rows" for step in self.neighbourhood.preprocessing):
            return np.full(len(splits), np.iinfo(np.int32).max)  # not known before resampling
        if weights.all():
            return splits.train_sizes
        return splits.train_totals(np.zeros(len(weights), int), 1, np.sign(weights))[:, 0]
