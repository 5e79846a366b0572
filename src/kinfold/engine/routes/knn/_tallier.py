"""From some cells' neighbours to the little that scoring needs of them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from kinfold._types import Array, Bools, Floats, Ints
from kinfold.engine._job import Job
from kinfold.engine.routes.knn._groups import Family
from kinfold.estimators import Rules, Voters
from kinfold.neighbors import Neighbours, Piece
from kinfold.scoring import Cells, Criterion, Problem, Side, SweepMetric, Truth


class Digest(NamedTuple):
    """Checkpoints hold these fields."""

    cells: Ints  # those that got predictions
    splits: Ints  # ascending; the first axis of `tallies` and `unpredicted`
    tallies: dict[str, Floats]  # a pooled metric's has one row, for all the splits
    stored: dict[str, Array]  # predictions, for the metrics that do not sum
    unpredicted: Bools  # (splits, candidates)


def join(digests: list[Digest]) -> Digest:
    """Digests of one split."""
    first = digests[0]
    return Digest(
        np.concatenate([digest.cells for digest in digests]),
        first.splits,
        {name: np.sum([d.tallies[name] for d in digests], axis=0) for name in first.tallies},
        {kind: np.concatenate([d.stored[kind] for d in digests]) for kind in first.stored},
        np.any([digest.unpredicted for digest in digests], axis=0),
    )


class Reading:
    """How a family's predictions meet the job's metrics on one side of the splits."""

    def __init__(self, job: Job, family: Family, side: Side) -> None:
        self.side = side
        self.keep = job.keep if side == "test" else ()
        pooled = job.pooled if side == "test" else []
        self.pooled = {criterion.name for criterion in pooled}
        self.swept: list[tuple[Criterion, SweepMetric]] = []
        self.called: list[Criterion] = []
        for criterion in job.criteria[side] + pooled:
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


@dataclass(frozen=True)
class Tallier:
    """Changes nothing when it works, so threads and workers can share it."""

    problem: Problem
    family: Family
    reading: Reading
    factors: Floats  # class weights, in one row or one for each split

    def __reduce__(self) -> Any:
        return Tallier, (self.problem, self.family, self.reading, self.factors)

    @property
    def values_per_cell(self) -> int:
        return self.reading.values_per_cell

    @cached_property
    def voters(self) -> Voters:
        encoded, targets = self.problem.encoded, self.problem.targets
        answers = encoded[1][None] if self.family.classifier and encoded else targets
        assert answers is not None
        return Voters(answers, self.family.row_weights)

    @cached_property
    def truths(self) -> dict[str, Truth]:
        """Of all the table's rows."""
        rows = np.arange(self.problem.n_rows)
        return {
            criterion.name: criterion.truth(self.problem, self.family.classifier, rows, rows[:0])
            for criterion, _ in self.reading.swept
        }

    @cached_property
    def _rules(self) -> Rules:
        return Rules(self.family.rules)

    def digest(self, cells: Cells, pieces: Iterable[Piece], voters: Voters) -> Digest:
        splits, local = cells.distinct_splits
        unpredicted = np.zeros((len(splits), len(self._rules)), bool)
        done, stored = [cells.numbers[:0]], defaultdict(list)
        tallies: dict[str, Floats] = {}
        for which, found in pieces:
            predictions = self._predict(found, voters, cells.splits[which])
            done.append(cells.numbers[which])
            for kind in sorted(self.reading.stored):
                stored[kind].append(predictions[kind])
            missing = _missing(predictions)
            if missing is not None:
                np.logical_or.at(unpredicted, local[which], missing)
            for criterion, metric in self.reading.swept:
                if metric.tally is None:
                    continue
                name, read = criterion.name, predictions[metric.reads]
                apart = name not in self.reading.pooled
                truth = self.truths[name].of(cells.rows[which], local[which] * apart)
                if name not in tallies:
                    tallies[name] = metric.blank(read, truth, len(splits) if apart else 1)
                metric.tally(read, truth, tallies[name])
        joined = {str(kind): np.concatenate(parts) for kind, parts in stored.items()}
        return Digest(np.concatenate(done), splits, tallies, joined, unpredicted)

    def _predict(self, found: Neighbours, voters: Voters, splits: Ints) -> dict[str, Array]:
        if not self.family.classifier:
            return {"values": self._rules.average(found, voters)}
        factors = self.factors[splits] if len(self.factors) > 1 else self.factors
        voted = self._rules.vote(found, voters, factors, self.reading.proba)
        return dict(zip(("labels", "proba"), voted, strict=True))


def _missing(predictions: dict[str, Array]) -> Bools | None:
    """As (cells, candidates), or None if every prediction exists."""
    if "labels" in predictions:
        return predictions["labels"] < 0 if predictions["labels"].min() < 0 else None
    finite = np.isfinite(predictions["values"])
    return None if finite.all() else np.asarray(~finite.all(axis=1))
