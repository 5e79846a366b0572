"""Adds up a family's digests into its scores, for one batch of splits."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from kinfold._types import Array, Floats, Ints
from kinfold.engine._job import Job
from kinfold.engine.routes._split_fits import fit_model
from kinfold.engine.routes.knn._groups import Family
from kinfold.engine.routes.knn._tallier import Digest, Reading, Tallier
from kinfold.estimators import NO_PREDICTION, TooFewRowsError, class_factors
from kinfold.runtime import signature
from kinfold.scoring import Failure, LiveReplay, Replay, Responses, Splits


class Sweep:
    def __init__(
        self,
        job: Job,
        family: Family,
        reading: Reading,
        splits: Splits,
        first_split: int,
        pooled: dict[str, Floats],
    ) -> None:
        """The tallies of pooled metrics are added to `pooled`, which outlasts the batch."""
        self.family, self.reading, self.splits = family, reading, splits
        self._job, self._first, self._pooled = job, first_split, pooled
        self._tallies: dict[str, Floats] = {}
        self._stored: dict[str, Array] = {}
        self._failed = np.zeros((len(splits), len(family.members)), bool)

        available = splits.train_sizes
        if not family.row_weights.all():
            one_class = np.zeros(job.problem.n_rows, int)
            available = splits.train_totals(one_class, 1, np.sign(family.row_weights))[:, 0]
        ks = np.array([rule.k for rule in family.rules])
        for column in np.flatnonzero(ks > available.min()):
            error = TooFewRowsError(int(ks[column]), int(available.min()))
            self.fail([column], np.flatnonzero(available < ks[column]), error)
        self.k = int(ks[ks <= available.max()].max(initial=0))
        wanted = available >= ks.min()
        if job.table.choice is not None:
            wanted &= np.isin(job.table.choice[first_split:][: len(splits)], family.members)
        self.pending = np.repeat(wanted, splits.test_sizes)

        problem, n_cells, factors = job.problem, len(self.pending), np.empty((0, 0))
        if family.classifier:
            assert problem.encoded is not None
            classes, labels = problem.encoded
            totals = np.ones((1, len(classes)))
            if family.class_weight == "balanced":
                totals = splits.train_totals(labels, len(classes), family.row_weights)
            factors = class_factors(family.class_weight, classes, totals)
            shapes = {"labels": (n_cells, len(ks)), "proba": (n_cells, len(ks), len(classes))}
        else:
            assert problem.targets is not None
            shapes = {"values": (n_cells, len(problem.targets), len(ks))}
        for kind in reading.stored:
            self._stored[kind] = np.zeros(shapes[kind], np.int64 if kind == "labels" else float)
        self.tallier = Tallier(problem, family, reading, factors)

    @cached_property
    def signature(self) -> str:
        candidates = [self._job.candidates[member] for member in self.family.members]
        return signature(
            (self._job.signature, candidates, self.reading.side, self.splits.signature)
        )

    def pending_in(self, split: int) -> Ints:
        cells = self.splits.cells(split)
        return cells.start + np.flatnonzero(self.pending[cells])

    def absorb(self, digest: Digest) -> None:
        """Digests come in a fixed order, so the sums do not depend on who made them."""
        self.pending[digest.cells] = False
        for kind, predictions in digest.stored.items():
            self._stored[kind][digest.cells] = predictions
        for name, tally in digest.tallies.items():
            if name in self.reading.pooled:
                self._pooled[name] = self._pooled.get(name, 0) + tally
                continue
            if name not in self._tallies:
                self._tallies[name] = np.zeros((len(self.splits), *tally.shape[1:]))
            self._tallies[name][digest.splits] += tally
        fresh = digest.unpredicted & ~self._failed[digest.splits]
        for column in np.flatnonzero(fresh.any(axis=0)):
            self.fail([column], digest.splits[fresh[:, column]], ValueError(NO_PREDICTION))

    def fail(self, columns: Any, splits: Ints, error: Exception, stage: Any = "score") -> None:
        side = self.reading.side
        for column in columns:
            self._failed[splits, column] = True
            member = self.family.members[column]
            self._job.table.fail(Failure(member, splits + self._first, error, stage, side))

    def finish(self) -> None:
        """Write the scores and the kept predictions to the job's table."""
        table, members = self._job.table, self.family.members
        span = slice(self._first, self._first + len(self.splits))
        for criterion, metric in self.reading.swept:
            source = self._tallies.get(criterion.name) if metric.tally else self._stored["proba"]
            if source is not None:
                truth = self.tallier.truths[criterion.name]
                with np.errstate(all="ignore"):
                    scores = metric.finish(
                        source, truth.of(self.splits.cell_rows, self.splits.cell_splits)
                    )
                table.column(self.reading.side, criterion.name)[members, span] = scores.T
        if self.reading.keep and table.choice is None:
            for column, member in enumerate(members):
                table.keep(
                    member, self._first, self._responses(slice(None), column, self.reading.keep)
                )
        elif self.reading.keep and table.choice is not None:
            column_of = {member: column for column, member in enumerate(members)}
            for split, member in enumerate(table.choice[span].tolist()):
                if member in column_of:
                    cells, column = self.splits.cells(split), column_of[member]
                    kept = self._responses(cells, column, self.reading.keep)
                    table.keep(member, self._first + split, kept)
        if self.reading.called:
            for split in range(len(self.splits)):
                self._call_scorers(split)

    def _responses(self, cells: slice, column: int, methods: tuple[str, ...]) -> Responses:
        problem, responses = self._job.problem, {}
        if not self.family.classifier:
            values = self._stored["values"][cells, :, column]
            return {"predict": values if np.ndim(problem.y) == 2 else values[:, 0]}
        assert problem.encoded is not None
        if "predict" in methods:
            responses["predict"] = problem.encoded[0][self._stored["labels"][cells, column]]
        if "predict_proba" in methods:
            responses["predict_proba"] = self._stored["proba"][cells, column]
        return responses

    def _call_scorers(self, split: int) -> None:
        job, problem, side = self._job, self._job.problem, self.reading.side
        fold, number = self.splits[split], self._first + split
        X = problem.features(fold.test, fold.train, self.family.pairwise)
        classes = seen = None
        if self.family.classifier and problem.encoded is not None:
            seen = np.unique(problem.encoded[1][fold.train])
            classes = problem.encoded[0][seen]
        for column, member in enumerate(self.family.members):
            if self._failed[split, column] or not job.table.wants(member, number):
                continue
            responses = self._responses(
                self.splits.cells(split), column, ("predict", "predict_proba")
            )
            if seen is not None:
                responses["predict_proba"] = responses["predict_proba"][:, seen]
            fit = partial(fit_model, job.estimator, job.candidates[member], problem, fold.train)
            for criterion in self.reading.called:
                if criterion.reads_only_predictions:
                    model = Replay(responses, X, classes)
                else:
                    model = LiveReplay(responses, X, classes, fit)
                try:
                    scores = criterion.call(model, X, problem, fold.test)
                except Exception as error:
                    splits = np.array([number])
                    job.table.fail(Failure(member, splits, error, "score", side, criterion.owns))
                    continue
                for name, score in scores.items():
                    job.table.column(side, name)[member, number] = score


def finish_pooled(job: Job, family: Family, reading: Reading, tallies: dict[str, Floats]) -> None:
    """Give every split the score of all the splits' predictions together."""
    for criterion, metric in reading.swept:
        if criterion.name in tallies:
            rows = job.splits.cell_rows
            truth = criterion.truth(job.problem, family.classifier, rows, np.zeros_like(rows))
            with np.errstate(all="ignore"):
                scores = metric.finish(tallies[criterion.name], truth)
            job.table.column("test", criterion.name)[family.members] = scores.T
