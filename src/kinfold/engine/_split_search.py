"""A real search in one split, behind the real preprocessing."""

import time
from collections.abc import Iterator

import numpy as np
from sklearn.base import clone

from kinfold._progress import Progress
from kinfold._threads import blocks, map_in_order
from kinfold._types import Array, Data, Ints
from kinfold.engine._problem import Problem, take_params, take_rows
from kinfold.engine._splits import Fold
from kinfold.engine._steps import Step, fit_transform
from kinfold.engine._sweep import Digest, Sweep
from kinfold.estimators._base import check_points
from kinfold.neighbors._index import MAX_ENTRIES, NeighbourIndex, distinct_queries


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


def search_split(
    problem: Problem, threads: int, sweeps: list[Sweep], split: int, progress: Progress
) -> float:
    """Feed a split's pending cells to sweeps that share their preprocessing; return its seconds."""
    started, family = time.perf_counter(), sweeps[0].family
    fold, cells = sweeps[0].splits[split], sweeps[0].splits.cells(split)
    sweeps = [sweep for sweep in sweeps if sweep.pending[cells].any()]

    def fail(sweep: Sweep, error: Exception) -> None:
        sweep.fail(range(len(sweep.family.members)), np.array([split]), error, "fit")

    try:
        points = preprocess(family.preprocessing, problem, fold, family.pairwise)
    except Exception as error:
        for sweep in sweeps:
            fail(sweep, error)
        return time.perf_counter() - started
    fitting = time.perf_counter() - started
    for sweep in sweeps:
        metric, asked = sweep.family.search.metric, np.flatnonzero(sweep.pending[cells])
        try:
            train = check_points(points[0], metric, fitting=True, rows=fold.train)
            test = check_points(points[1], metric, fitting=False, rows=fold.test)
            for digest in _digests(
                sweep, fold.train, train, cells.start + asked, test[asked], threads
            ):
                sweep.absorb(digest)
                progress.advance(len(digest.cells) / len(asked) / len(sweeps))
        except Exception as error:
            fail(sweep, error)
    return fitting


def _digests(
    sweep: Sweep, rows: Ints, train: Data, cells: Ints, test: Data, threads: int
) -> Iterator[Digest]:
    queries, places = distinct_queries(test)
    n_queries, width = queries.shape[0], sweep.reading.values_per_cell
    index = NeighbourIndex(train, *sweep.family.search, k=sweep.k, n_queries=n_queries)
    index.space.ranks[0, sweep.family.row_weights[rows] == 0] = -1
    prepared, table_rows = index.prepare(queries), rows.astype(np.int32)

    def spread(answered: Ints, predictions: dict[str, Array]) -> Iterator[Digest]:
        """Give each query's predictions to all the cells that asked it."""
        if places is None:
            yield sweep.digest(cells[answered], predictions)
            return
        askers = np.flatnonzero(np.isin(places, answered, kind="table"))
        for part in blocks(len(askers), 2 * MAX_ENTRIES // width):
            source = np.searchsorted(answered, places[askers[part]])
            yield sweep.digest(
                cells[askers[part]], {kind: p[source] for kind, p in predictions.items()}
            )

    def work(block: slice) -> list[Digest]:
        digests: list[Digest] = []
        for which, found in index.search(prepared[block], sweep.k):
            # Entries past a list's end are arbitrary, hence the clipping.
            found = found._replace(rows=table_rows.take(found.rows, mode="clip"))
            digests += spread(block.start + which, sweep.predict(cells[which], found))
        return digests

    for digests in map_in_order(work, index.blocks(n_queries, max(sweep.k, width // 8)), threads):
        yield from digests
