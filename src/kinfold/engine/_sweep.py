"""From a family's neighbours to its scores, for one batch of splits."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from kinfold._types import Array, Bools, Floats, Ints
from kinfold.engine._fits import fit_model
from kinfold.engine._job import Job
from kinfold.engine._metrics import SweepMetric, Truth
from kinfold.engine._planner import Family
from kinfold.engine._replay import LiveReplay, Replay, Responses
from kinfold.engine._scoring import Criterion
from kinfold.engine._splits import Splits
from kinfold.engine._table import Failure, Side
from kinfold.estimators._base import NO_PREDICTION, TooFewRowsError
from kinfold.estimators._rules import Rules
from kinfold.estimators._weights import class_factors
from kinfold.neighbors._settle import Neighbours


class Digest(NamedTuple):
    """What is left of some cells once their predictions have been tallied."""

    cells: Ints
    tallies: dict[str, Floats]
    unpredicted: Bools | None  # (cells, candidates)


class Reading:
    """How a family's predictions meet the job's metrics on one side of the splits."""

    def __init__(self, job: Job, family: Family, side: Side) -> None:
        self.side = side
        self.keep = job.keep if side == "test" else ()
        self.swept: list[tuple[Criterion, SweepMetric]] = []
        self.called: list[Criterion] = []
        for criterion in job.criteria[side]:
            if criterion.is_default:
                criterion = replace(criterion, label="accuracy" if family.classifier else "r2")
            metric = criterion.sweep_metric(job.problem, family.classifier)
            if metric is None:
                self.called.append(criterion)
            else:
                self.swept.append((criterion, metric))

        self.stored = {metric.reads for _, metric in self.swept if metric.tally is None}
        if self.called or "predict" in self.keep:
            self.stored.add("labels" if family.classifier else "values")
        if family.classifier and (self.called or set(self.keep) - {"predict"}):
            self.stored.add("proba")
        self.proba = "proba" in self.stored | {metric.reads for _, metric in self.swept}
        encoded, targets = job.problem.encoded, job.problem.targets
        width = len(encoded[0]) if self.proba and encoded else 1
        if not family.classifier and targets is not None:
            width = len(targets)
        self.values_per_cell = len(family.members) * width


class Sweep:
    def __init__(
        self, job: Job, family: Family, reading: Reading, splits: Splits, first_split: int
    ) -> None:
        self.family, self.reading, self.splits = family, reading, splits
        self._job, self._first = job, first_split
        self._rules = Rules(family.rules)
        self._truths: dict[str, Truth] = {
            criterion.name: criterion.truth(
                job.problem, family.classifier, splits.cell_rows, splits.cell_splits
            )
            for criterion, _ in reading.swept
        }
        self._tallies: dict[str, Floats] = {}
        self._stored: dict[str, Array] = {}
        self.pending = np.ones(len(splits.cell_rows), bool)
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
        self.pending &= (available >= ks.min())[splits.cell_splits]
        self._prepare_votes()

    def _prepare_votes(self) -> None:
        problem, n_cells, n_rules = self._job.problem, len(self.pending), len(self._rules)
        if self.family.classifier:
            assert problem.encoded is not None
            classes, labels = problem.encoded
            totals = np.ones((1, len(classes)))
            if self.family.class_weight == "balanced":
                totals = self.splits.train_totals(labels, len(classes), self.family.row_weights)
            self._factors = class_factors(self.family.class_weight, classes, totals)
            shapes = {"labels": (n_cells, n_rules), "proba": (n_cells, n_rules, len(classes))}
        else:
            assert problem.targets is not None
            shapes = {"values": (n_cells, len(problem.targets), n_rules)}
        for kind in self.reading.stored:
            self._stored[kind] = np.zeros(shapes[kind], np.int64 if kind == "labels" else float)

    def predict(self, cells: Ints, found: Neighbours) -> dict[str, Array]:
        problem, weights = self._job.problem, self.family.row_weights
        if not self.family.classifier:
            assert problem.targets is not None
            return {"values": self._rules.average(found, problem.targets, weights)}
        assert problem.encoded is not None
        factors = self._factors
        if len(factors) > 1:
            factors = factors[self.splits.cell_splits[cells]]
        voted = self._rules.vote(found, problem.encoded[1], weights, factors, self.reading.proba)
        return dict(zip(("labels", "proba"), voted, strict=True))

    def digest(self, cells: Ints, predictions: dict[str, Array]) -> Digest:
        """Threads may predict and digest at once, for different cells. Cells must ascend."""
        unpredicted: Any
        if self.family.classifier:
            unpredicted = predictions["labels"] < 0 if predictions["labels"].min() < 0 else None
        else:
            finite = np.isfinite(predictions["values"])
            unpredicted = None if finite.all() else ~finite.all(axis=1)
        for kind, stored in self._stored.items():
            stored[cells] = predictions[kind]
        tallies = {
            criterion.name: metric.tally(
                predictions[metric.reads], self._truths[criterion.name].take(cells)
            )
            for criterion, metric in self.reading.swept
            if metric.tally is not None
        }
        return Digest(cells, tallies, unpredicted)

    def absorb(self, digest: Digest) -> None:
        """Add up digests. Their order is fixed, so the sums are too."""
        splits = self.splits.cell_splits[digest.cells]
        self.pending[digest.cells] = False
        for name, tally in digest.tallies.items():
            if name not in self._tallies:
                self._tallies[name] = np.zeros((len(self.splits), *tally.shape[1:]))
            self._tallies[name][splits[0] : splits[-1] + 1] += tally
        if digest.unpredicted is not None:
            fresh = digest.unpredicted & ~self._failed[splits]
            for column in np.flatnonzero(fresh.any(axis=0)):
                self.fail([column], np.unique(splits[fresh[:, column]]), ValueError(NO_PREDICTION))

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
                with np.errstate(all="ignore"):
                    scores = metric.finish(source, self._truths[criterion.name])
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
