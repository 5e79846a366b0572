"""Step 5, the fallback: a real search in one split, behind the real preprocessing."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kinfold._threads import map_in_order
from kinfold._types import Ints, Params
from kinfold.engine.routes._preprocessing import Preprocessor, Stage, sharing_order
from kinfold.engine.routes.knn._backlog import Backlog
from kinfold.engine.routes.knn._predict import KnnPredictor
from kinfold.estimators import Voters, check_points, index_voters
from kinfold.neighbors import join_pieces
from kinfold.runtime import CheckpointCodec, Executor, Progress, Work
from kinfold.scoring import Cells, Fold, PartialScores, ScoreReducer, join_scores


class _Search(NamedTuple):
    """One group of candidates."""

    predictor: KnnPredictor
    reducer: ScoreReducer
    k: int


class _SplitRequest(NamedTuple):
    fold: Fold
    first_cell: int
    wanted: list[Cells]  # for each group


class _Answer(NamedTuple):
    seconds: float  # of preprocessing
    parts: list[PartialScores | Exception | None]  # for each group; None if nothing was wanted
    reported: bool = False  # to the progress bar


def search_splits(backlogs: list[Backlog], executor: Executor, per_cell: Progress) -> float:
    """Search each split that has cells pending. Return the seconds spent on preprocessing."""
    splits, seconds = backlogs[0].scores.splits, 0.0
    pending = np.logical_or.reduce([backlog.pending for backlog in backlogs])
    numbers = np.unique(splits.cell_splits[pending]).tolist()

    def request(split: int) -> _SplitRequest:
        wanted = [splits.take(backlog.pending_in(split)) for backlog in backlogs]
        return _SplitRequest(splits[split], splits.cells(split).start, wanted)

    def key(split: int) -> object:
        return "split", [(backlog.signature, backlog.pending_in(split)) for backlog in backlogs]

    searches = [_Search(each.predictor, each.scores.reducer, each.k) for each in backlogs]
    if executor.cluster:  # each split is one task
        searcher = _Searcher(searches, threads=1, per_cell=None)
    else:  # splits take turns, and each has all the threads
        searcher = _Searcher(searches, threads=executor.threads, per_cell=per_cell)
    work = Work(request, searcher, "here", CheckpointCodec(key, _pack, partial(_unpack, searches)))
    for split, answer in zip(numbers, executor.map(work, numbers), strict=True):
        seconds += answer.seconds
        for backlog, part in zip(backlogs, answer.parts, strict=True):
            if isinstance(part, Exception):
                everyone = range(len(backlog.scores.members))
                backlog.scores.fail(everyone, np.array([split]), part, "fit")
            elif part is not None:
                backlog.add(part)
                per_cell.advance(0 if answer.reported else len(part.cells))
    return seconds


@dataclass(frozen=True)
class _Searcher:
    searches: list[_Search]
    threads: int
    per_cell: Progress | None

    def __call__(self, request: _SplitRequest) -> _Answer:
        hoods = [search.predictor.neighbourhood for search in self.searches]
        preprocessor = Preprocessor(
            self.searches[0].predictor.problem,
            request.fold,
            pairwise=hoods[0].pairwise,
            reused=len({hood.points_key for hood in hoods}) > 1,
        )
        parts: list[PartialScores | Exception | None] = [None] * len(hoods)
        for place in sharing_order([hood.preprocessing for hood in hoods]):
            if len(request.wanted[place].rows):
                try:
                    stage = preprocessor.apply(hoods[place].preprocessing)
                    parts[place] = self._search(place, stage, request)
                except Exception as error:
                    parts[place] = error
        return _Answer(preprocessor.seconds, parts, reported=self.per_cell is not None)

    def _search(self, place: int, stage: Stage, request: _SplitRequest) -> PartialScores:
        (predictor, reducer, k), cells = self.searches[place], request.wanted[place]
        hood, fold = predictor.neighbourhood, request.fold
        if hood.sparse_error and sparse.issparse(stage.X):
            raise hood.sparse_error
        metric, train_rows = hood.index.metric, None if stage.resampled else fold.train
        train = check_points(stage.X, metric, fitting=True, rows=train_rows)
        test = check_points(stage.rows("test"), metric, fitting=False, rows=fold.test)
        weights = np.ones(train.shape[0]) if stage.resampled else hood.row_weights[fold.train]
        if stage.resampled or stage.target_steps:
            predictor, voters = predictor.with_targets(stage.y, weights)
        else:
            answers = predictor.voters.answers.take(fold.train, axis=1)
            voters = Voters(answers, weights, small=predictor.small)
        k = min(k, train.shape[0])
        index, voters = index_voters(train, voters, hood.index, k, len(cells.rows))
        prepared = index.prepare(test[cells.numbers - request.first_cell])
        order = index.arrange(prepared)

        def score(asked: Ints) -> PartialScores:
            some = cells.take(asked)
            pieces = (
                (which, predictor.predict(found, voters, some.splits[which]))
                for which, found in index.search(prepared, asked, k)
            )
            return reducer.reduce(some, pieces)

        if predictor.calls_weights or stage.target_steps:
            # Users' functions get what scikit-learn would give them: all the rows, in order.
            found = join_pieces(index.search_all(prepared, k, self.threads))
            predictions = predictor.predict(found, voters, cells.splits)
            if stage.target_steps:
                predictions = {"values": stage.restore_all(predictions["values"])}
            self._report(len(order))
            return reducer.reduce(cells, [(np.arange(len(order)), predictions)])
        work = index.blocks(len(order), max(k, reducer.plan.values_per_cell // 4))
        parts = []
        for part in map_in_order(score, (order[block] for block in work), self.threads):
            parts.append(part)
            self._report(len(part.cells))
        return join_scores(parts)

    def _report(self, n_cells: int) -> None:
        if self.per_cell is not None:
            self.per_cell.advance(n_cells)


def _pack(answer: _Answer) -> Params | None:
    if any(isinstance(part, Exception) for part in answer.parts):
        return None
    parts = [part.to_record() if isinstance(part, PartialScores) else None for part in answer.parts]
    return {"seconds": answer.seconds, "digests": parts}


def _unpack(searches: list[_Search], _: int, record: Params) -> _Answer | None:
    parts: list[PartialScores | Exception | None] = []
    for search, saved in zip(searches, record["digests"], strict=True):
        parts.append(saved and search.reducer.from_record(saved))
        if saved and parts[-1] is None:
            return None
    return _Answer(record["seconds"], parts)
