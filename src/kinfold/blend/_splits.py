"""The blend in every split of a cross-validation, and on all the rows.

Each fit is one task that gives plain values, so a checkpoint can keep it and a cluster run it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from sklearn import config_context, get_config
from threadpoolctl import threadpool_limits

from kinfold._types import Array, Floats, Params
from kinfold.blend._blend import Blend
from kinfold.blend._fit import Recipe, fit_blend
from kinfold.blend._importance import loss_rises
from kinfold.columns import ParsedTable, Targets
from kinfold.families import Rows
from kinfold.runtime import (
    CheckpointCodec,
    Executor,
    Progress,
    Work,
    detached,
    signature,
    source_digest,
)
from kinfold.scoring import Fold, Splits

RANGE_LEVEL = 0.9  # at which the ranges are tried on the splits' test rows
# Small fits run side by side. Large ones each use all the threads, which bounds the memory.
_LARGE = 300_000  # cells
_FEWEST_SHUFFLED, _SHUFFLED_PER_ROW = 50_000, 3  # predictions for importance, in all
_SHUFFLING = 0.12  # of a split's time
_PROCEDURE = ("blend", "families", "columns", "estimators")  # the packages that define a result


class SplitRecord(NamedTuple):
    """What one split's blend chose, and what it made of the test rows."""

    params: Params
    failures: dict[str, str]
    threshold: float | None
    values: Array  # the predictions
    outputs: Floats
    ranges: Floats | None  # at RANGE_LEVEL, if there are enough errors for that
    by_family: dict[str, Floats]  # each one's outputs
    rises: Floats | None  # in the loss, when each column is shuffled


@dataclass(frozen=True)
class _Task:
    table: ParsedTable
    targets: Targets
    fold: Fold | None  # None for the fit on all the rows
    recipe: Recipe
    n_shuffled: int
    memory: float  # in MB
    progress: Progress


class _Meter:
    """One task's progress. One that is resumed, or runs elsewhere, reports only at its end."""

    def __init__(self, whole: Progress) -> None:
        self._whole, self._done = whole, 0.0

    def report(self, fraction: float) -> None:
        fraction = min(fraction, 1 - self._done)
        self._done += fraction
        self._whole.advance(fraction)


def fit_splits(
    table: ParsedTable,
    targets: Targets,
    splits: Splits,
    recipe: Recipe,
    *,
    in_full: bool,
    executor: Executor,
    progress: Progress,
) -> tuple[list[SplitRecord], Blend | None]:
    """`in_full` adds the families without a share, the columns' importance, and the last fit."""
    folds: list[Fold | None] = [None, *splits] if in_full else [*splits]  # the longest first
    local, n_cells = executor.cluster is None, len(table) * len(table.columns)
    at_once = min(executor.threads, len(folds)) if local and n_cells < _LARGE else 1
    threads = executor.threads // at_once if local else 1
    sizes = np.array([len(f.train) / (1 - _SHUFFLING) if f else len(table) for f in folds])
    meters = [_Meter(progress.part(size / sizes.sum())) for size in sizes]
    n_shuffled = max(_FEWEST_SHUFFLED, _SHUFFLED_PER_ROW * len(table)) // len(splits)
    memory = get_config()["working_memory"] / at_once

    def prepare(number: int) -> _Task:
        fold = folds[number]
        return _Task(
            table=table,
            targets=targets,
            fold=fold,
            recipe=replace(recipe, threads=threads, fit_unshared=in_full and fold is not None),
            n_shuffled=n_shuffled if in_full else 0,
            memory=memory,
            progress=Progress(meters[number].report if local else None),
        )

    job = executor.checkpoint and signature((table, targets, replace(recipe, threads=1), in_full))
    codec = CheckpointCodec(
        key=lambda number: (source_digest(*_PROCEDURE), job, len(splits), folds[number]),
        pack=lambda record: record,
        unpack=lambda _, record: record,
    )
    work = Work(prepare, _run_apart, "threads" if at_once > 1 else "here", codec)

    def results() -> Iterator[Params]:
        for meter, record in zip(meters, executor.map(work, range(len(folds))), strict=True):
            meter.report(1)
            yield record

    executor.broadcast(table, targets)
    with threadpool_limits(1, "blas"):  # its threads would compete, and change the rounding
        found = list(results())
    final = Blend.from_state(found.pop(0), table.columns) if in_full else None
    return [SplitRecord(**record) for record in found], final


def _run_apart(task: _Task) -> Params:
    """Outside the job's session, so that the searches inside keep no checkpoints of their own."""
    with detached(), config_context(working_memory=task.memory):
        return _run(task)


def _run(task: _Task) -> Params:
    table, targets, fold = task.table, task.targets, task.fold
    if fold is None:
        return fit_blend(table, targets, task.recipe, task.progress).to_state()
    fitting = task.progress.part(1 - _SHUFFLING)
    blend = fit_blend(table.take(fold.train), targets.take(fold.train), task.recipe, fitting)
    X = blend.encoders.encode(table.take(fold.test))
    prediction, ranges, rises = blend.predict(X), None, None
    if blend.ranges is not None and blend.ranges.covers(RANGE_LEVEL):
        ranges = blend.range_of(prediction, RANGE_LEVEL)
    if task.n_shuffled:
        rises = loss_rises(
            blend,
            Rows(X, blend.encoders.categorical, targets.take(fold.test)),
            [column.name for column in table.columns],
            n_predictions=task.n_shuffled,
            rng=np.random.default_rng([task.recipe.seed, fold.test[0]]),
            progress=task.progress.part(_SHUFFLING),
        )
    unshared = {name: m.outputs(X) for name, m in blend.members.items() if name not in blend.shares}
    return SplitRecord(
        params=blend.params,
        failures=blend.failures,
        threshold=blend.decision.threshold if blend.decision else None,
        values=prediction.values,
        outputs=prediction.outputs,
        ranges=ranges,
        by_family=prediction.by_family | unshared,
        rises=rises,
    )._asdict()
