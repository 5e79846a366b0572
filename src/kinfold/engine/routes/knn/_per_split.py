"""A real search in one split, behind the real preprocessing."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from kinfold._rows import take_params, take_rows
from kinfold._threads import map_in_order
from kinfold._types import Data, Ints, Params
from kinfold.engine._steps import Step, fit_transform
from kinfold.engine.routes.knn._sweep import Sweep
from kinfold.engine.routes.knn._tallier import Digest, Tallier, join
from kinfold.estimators import Voters, check_points, index_voters
from kinfold.runtime import Executor, Keeping, Progress
from kinfold.scoring import Cells, Fold, Problem


class _Request(NamedTuple):
    fold: Fold
    first_cell: int
    wanted: list[Cells]  # for each family


class _Answer(NamedTuple):
    seconds: float  # of preprocessing
    digests: list[Any]  # for each family: a Digest, an error, or None if nothing was wanted
    reported: bool = False  # to the progress bar

    def pack(self) -> Params | None:
        if any(isinstance(digest, Exception) for digest in self.digests):
            return None
        return {"seconds": self.seconds, "digests": [d and d._asdict() for d in self.digests]}

    @staticmethod
    def unpack(record: Params) -> "_Answer":
        return _Answer(record["seconds"], [d and Digest(**d) for d in record["digests"]])


def preprocess(
    steps: list[Step], problem: Problem, fold: Fold, pairwise: bool
) -> tuple[Data, Data]:
    train = problem.features(fold.train, fold.train, pairwise)
    test = problem.features(fold.test, fold.train, pairwise)
    y = take_rows(problem.y, fold.train)
    for step in steps:
        fitted = clone(step.estimator)
        train = fit_transform(
            fitted, train, y, take_params(step.fit_params, fold.train, problem.n_rows)
        )
        test = fitted.transform(test) if len(fold.test) else test
    return train, test


@dataclass(frozen=True)
class _SplitSearch:
    """For families that share their preprocessing, each with its largest k."""

    families: list[tuple[Tallier, int]]
    threads: int
    per_cell: Progress | None

    def __call__(self, request: _Request) -> _Answer:
        started, (first, _) = time.perf_counter(), self.families[0]
        steps, pairwise = first.family.preprocessing, first.family.pairwise
        try:
            points = preprocess(steps, first.problem, request.fold, pairwise)
        except Exception as error:
            return _Answer(0.0, [error if len(cells.rows) else None for cells in request.wanted])
        answer = _Answer(time.perf_counter() - started, [], self.per_cell is not None)
        for (tallier, k), cells in zip(self.families, request.wanted, strict=True):
            try:
                wanted = len(cells.rows)
                digest = self._digest(tallier, k, request, cells, *points) if wanted else None
                answer.digests.append(digest)
            except Exception as error:
                answer.digests.append(error)
        return answer

    def _digest(
        self, tallier: Tallier, k: int, request: _Request, cells: Cells, train: Data, test: Data
    ) -> Digest:
        fold, search, everyone = request.fold, tallier.family.search, tallier.voters
        train = check_points(train, search.metric, fitting=True, rows=fold.train)
        test = check_points(test, search.metric, fitting=False, rows=fold.test)
        voters = Voters(everyone.answers.take(fold.train, axis=1), everyone.weights[fold.train])
        index, voters = index_voters(train, voters, search, k, len(cells.rows))
        prepared = index.prepare(test[cells.numbers - request.first_cell])
        order = index.arrange(prepared)

        def work(asked: Ints) -> Digest:
            return tallier.digest(cells.take(asked), index.search(prepared, asked, k), voters)

        shares = index.blocks(len(order), max(k, tallier.values_per_cell // 4))
        digests = []
        for digest in map_in_order(work, (order[share] for share in shares), self.threads):
            digests.append(digest)
            if self.per_cell is not None:
                self.per_cell.advance(len(digest.cells))
        return join(digests)


def search_splits(workers: Executor, sweeps: list[Sweep], per_cell: Progress) -> float:
    """Search each split that has cells pending. Return the seconds spent on preprocessing."""
    splits, seconds = sweeps[0].splits, 0.0
    pending = np.logical_or.reduce([sweep.pending for sweep in sweeps])
    numbers = np.unique(splits.cell_splits[pending]).tolist()

    def request(split: int) -> _Request:
        wanted = [splits.take(sweep.pending_in(split)) for sweep in sweeps]
        return _Request(splits[split], splits.cells(split).start, wanted)

    def key(split: int) -> Any:
        return "split", [(sweep.signature, sweep.pending_in(split)) for sweep in sweeps]

    # Here, splits take turns and share the threads. On a cluster, each is one task.
    families = [(sweep.tallier, sweep.k) for sweep in sweeps]
    search = _SplitSearch(
        families, *((1, None) if workers.cluster else (workers.threads, per_cell))
    )
    answers = workers.map(search, numbers, request, Keeping(key, _Answer.pack, _Answer.unpack), 1)
    for split, answer in zip(numbers, answers, strict=True):
        seconds += answer.seconds
        for sweep, digest in zip(sweeps, answer.digests, strict=True):
            if isinstance(digest, Exception):
                sweep.fail(range(len(sweep.family.members)), np.array([split]), digest, "fit")
            elif digest is not None:
                sweep.absorb(digest)
                per_cell.advance(0 if answer.reported else len(digest.cells))
    return seconds
