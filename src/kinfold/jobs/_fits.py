"""The fits of `train`: one in each outer split, and one on all the rows.

Each is one task, whose result is plain values. So a checkpoint can keep it, and a cluster run it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from sklearn import config_context, get_config
from threadpoolctl import threadpool_limits

from kinfold._types import Params
from kinfold.families import Blend, Recipe, TrainingRows, fit_blend
from kinfold.jobs._importance import loss_rises
from kinfold.runtime import CheckpointCodec, Executor, Progress, Work, detached, signature
from kinfold.scoring import Fold, Splits

RANGE_LEVEL = 0.9  # at which the ranges are tried on the outer folds
# Small fits run side by side. Large ones each use all the threads, which bounds the memory.
_LARGE = 300_000  # cells
_FEWEST_SHUFFLED, _SHUFFLED_PER_ROW = 50_000, 3  # predictions for importance, in all
_SHUFFLING = 0.12  # of an outer split's time


class Fits(NamedTuple):
    splits: list[Params]  # as `_test` makes them
    final: Blend


@dataclass(frozen=True)
class _Task:
    rows: TrainingRows
    fold: Fold | None  # None for the fit on all the rows
    recipe: Recipe
    columns: list[list[int]]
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


def run_fits(
    rows: TrainingRows,
    splits: Splits,
    recipe: Recipe,
    *,
    columns: list[list[int]],
    executor: Executor,
    progress: Progress,
) -> Fits:
    folds: list[Fold | None] = [None, *splits]  # the longest first
    local = executor.cluster is None
    at_once = min(executor.threads, len(folds)) if local and rows.X.size < _LARGE else 1
    job = cache(partial(signature, (rows, recipe, columns, splits.folds)))
    recipe = replace(recipe, threads=executor.threads // at_once if local else 1)
    sizes = np.array([len(rows), *(splits.train_sizes / (1 - _SHUFFLING))])
    meters = [_Meter(progress.part(size / sizes.sum())) for size in sizes]
    n_shuffled = max(_FEWEST_SHUFFLED, _SHUFFLED_PER_ROW * len(rows)) // len(splits)
    memory = get_config()["working_memory"] / at_once

    def prepare(number: int) -> _Task:
        return _Task(
            rows=rows,
            fold=folds[number],
            recipe=recipe,
            columns=columns,
            n_shuffled=n_shuffled,
            memory=memory,
            progress=Progress(meters[number].report if local else None),
        )

    codec = CheckpointCodec(
        key=lambda number: ("train", job(), number),
        pack=lambda record: record,
        unpack=lambda _, record: record,
    )
    work = Work(prepare, _run_apart, "threads" if at_once > 1 else "here", codec)

    def results() -> Iterator[Params]:
        for meter, record in zip(meters, executor.map(work, range(len(folds))), strict=True):
            meter.report(1)
            yield record

    executor.broadcast(rows)
    with threadpool_limits(1, "blas"):  # its threads would compete, and change the rounding
        final, *tested = results()
    return Fits(tested, Blend.restore(rows, final["description"], final["arrays"]))


def _run_apart(task: _Task) -> Params:
    """Outside the job's session, so that the searches inside keep no checkpoints of their own."""
    with config_context(working_memory=task.memory), detached():
        return (_fit_all if task.fold is None else _test)(task)


def _fit_all(task: _Task) -> Params:
    description, arrays = fit_blend(task.rows, task.recipe, task.progress).dump()
    return {"description": description, "arrays": arrays}


def _test(task: _Task) -> Params:
    assert task.fold is not None
    training, tested = task.rows.take(task.fold.train), task.rows.take(task.fold.test)
    recipe = replace(task.recipe, fit_unshared=True)
    blend = fit_blend(training, recipe, task.progress.part(1 - _SHUFFLING))
    outputs = blend.outputs(tested.X)
    record = {
        "outputs": outputs,
        "predictions": blend.decide(outputs),
        "families": {name: member.outputs(tested.X) for name, member in blend.members.items()},
        "params": blend.params,
        "failures": blend.failures,
        "threshold": blend.decision and blend.decision.threshold,
        "range": None,
        "rises": loss_rises(
            blend,
            tested,
            task.columns,
            n_predictions=task.n_shuffled,
            rng=np.random.default_rng([recipe.seed, task.fold.test[0]]),
            progress=task.progress.part(_SHUFFLING),
        ),
    }
    if blend.ranges is not None and blend.ranges.covers(RANGE_LEVEL):
        record["range"] = np.column_stack(blend.predict_range(tested.X, RANGE_LEVEL))
    return record
