"""Meet a time limit by a plan: fewer folds, larger steps of boosting, fewer families, fewer rows.

The plan is fixed before any judging, so that every split judges one procedure. It is a set of
ordinary options, by which the run can be repeated. Its time is estimated from the families' costs,
which a rehearsal on a sample corrects for this table and this machine.
"""

import logging
import time
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import NamedTuple

import numpy as np

from kinfold._errors import InputError, spell
from kinfold._threads import thread_count
from kinfold.blend import Recipe, default_folds, estimate_seconds, families_of
from kinfold.families import FAMILIES, TableSize
from kinfold.inference import set_aside
from kinfold.jobs._options import TrainOptions
from kinfold.runtime import Checkpoint, detached
from kinfold.tables import Dataset

_ESSENTIAL = ("boosting", "linear", "naive")
_FEWEST_FOLDS, _FEWEST_ROWS, _FEWEST_REHEARSED = 3, 1000, 300
_AIM, _REHEARSAL = 0.9, 0.1  # of the time that is left
_AMPLE = 8.0  # times the estimate. With so much time, nothing need be rehearsed
_SLOWNESS_UNKNOWN, _LEAST_SLOWNESS = 2.0, 0.4
_LONG_RUN = 90  # seconds
_REPORT_SECONDS, _SECONDS_PER_ROW = 3.0, 3e-5  # besides the fits: to score, and to write


class Economy(NamedTuple):
    """The options that decide how long a run takes."""

    model: list[str]
    folds: int
    haste: int
    max_rows: int

    @classmethod
    def asked(cls, options: TrainOptions, data: Dataset) -> "Economy":
        n_rows = min(len(data.y), options.max_rows or len(data.y))
        families = families_of(
            Recipe(model=options.model, keep_rows=options.keep_rows), _size(data)
        )
        return cls(families, int(options.folds or default_folds(n_rows)), options.haste, n_rows)

    def applied_to(self, options: TrainOptions) -> TrainOptions:
        return replace(options, time_limit=None, **self._asdict())

    def given_up(self, asked: "Economy") -> Iterator[str]:
        if self.max_rows < asked.max_rows:
            yield f"a sample of about {self.max_rows:,} of the {asked.max_rows:,} rows"
        yield from (f"no {FAMILIES[name].title}" for name in asked.model if name not in self.model)
        if self.folds < asked.folds:
            yield f"{self.folds} folds in place of {asked.folds}"
        if self.haste > asked.haste:
            yield f"boosting in steps {self.haste // asked.haste} times as large"


def sample_of(data: Dataset, options: TrainOptions) -> Dataset:
    """About `max_rows` rows: the latest, whole groups, or any. A series' rows bring their past."""
    n_rows, labels = len(data.y), data.y if data.schema.classes else None
    if options.max_rows is None or options.max_rows >= n_rows:
        return data
    groups = data.groups if data.time is None else None
    fraction, seed = options.max_rows / n_rows, options.random_state
    order = None if data.table.past else data.time
    return data.take(set_aside(np.arange(n_rows), fraction, labels, groups, order, seed)[1])


def plan_within_limit(
    data: Dataset, options: TrainOptions, began: float, run: Callable[[TrainOptions], object]
) -> Economy:
    """`run` does the job. A checkpoint keeps the plan, so that a resumed run has the same."""
    if options.checkpoint is None:
        return _plan(data, options, began, run)
    job = (data.table, data.targets), replace(options, checkpoint=None, scheduler=None)
    kept = Checkpoint(Path(options.checkpoint, "plan"), *job)
    if record := kept.load(job):
        return Economy(**record)
    economy = _plan(data, options, began, run)
    kept.begin_computing()
    kept.save(job, economy._asdict())
    return economy


def _plan(
    data: Dataset, options: TrainOptions, began: float, run: Callable[[TrainOptions], object]
) -> Economy:
    limit = options.time_limit
    assert limit is not None
    ladder = list(_ladder(Economy.asked(options, data), options))

    seconds = _timer(data, options)

    def compiling(economy: Economy) -> float:
        return sum(FAMILIES[name].seconds_to_compile() for name in economy.model)

    def left() -> float:
        return _AIM * (began + limit - time.monotonic()) - _REPORT_SECONDS

    def best(slowness: float) -> Economy:
        for economy in ladder:
            if slowness * seconds(economy) + compiling(economy) <= left():
                return economy
        least = ladder[-1]
        n_rows = _most_rows(least, seconds, (left() - compiling(least)) / slowness)
        return least._replace(max_rows=max(n_rows, min(least.max_rows, _FEWEST_ROWS)))

    economy = best(1.0)
    # A run that is a little late is better than none.
    if (overrun := seconds(economy) + compiling(economy) - left()) > 0.2 * limit:
        raise InputError(
            f"{spell('time_limit', limit)} is too short. To read this table, and to judge even "
            f"the simplest model, takes about {ceil(limit + overrun / _AIM)} s."
        )
    if economy == ladder[0] and _AMPLE * seconds(economy) + compiling(economy) < left():
        return economy
    small = economy._replace(folds=_FEWEST_FOLDS)
    n_rows = max(_most_rows(small, seconds, _REHEARSAL * left()), _FEWEST_REHEARSED)
    small = small._replace(max_rows=min(n_rows, small.max_rows))
    if seconds(small) > 3 * _REHEARSAL * left():
        return economy
    slowness, unpaid, started = _SLOWNESS_UNKNOWN, compiling(small), time.monotonic()
    # A sample may lack what the table has, such as enough rows of a class.
    with suppress(InputError), detached(), warnings.catch_warnings(action="ignore"):
        run(replace(small.applied_to(options), checkpoint=None))
        slowness = (time.monotonic() - started - unpaid) / seconds(small)
    return best(max(slowness, 1.0 if unpaid else _LEAST_SLOWNESS))


def announce_if_long(data: Dataset, options: TrainOptions) -> None:
    """It logs, since a warning would stop a program that forbids warnings."""
    seconds = _timer(data, options)(Economy.asked(options, data))
    if seconds > _LONG_RUN and options.scheduler is None:
        logging.getLogger("kinfold").warning(
            f"This will take roughly {round(seconds / 60):,} minutes. {spell('time_limit')} sets "
            "a limit, in seconds."
        )


def _size(data: Dataset) -> TableSize:
    return TableSize.of(data.table, len(data.schema.classes))


def _timer(data: Dataset, options: TrainOptions) -> Callable[[Economy], float]:
    """From a plan to its seconds on the machine that the costs are for."""
    table, threads = data.table, thread_count(options.n_jobs)
    encoding = sum(c.seconds_to_encode(table.values(c.name)) for c in table.columns)
    passes = (options.repeats or 1) + (options.permutations or 0)

    def seconds(economy: Economy) -> float:
        size = _size(data)._replace(n_rows=economy.max_rows)
        recipe = Recipe(model=economy.model, n_folds=economy.folds, haste=economy.haste)
        fits = estimate_seconds(recipe, size, threads, encoding)
        return passes * fits + _SECONDS_PER_ROW * size.n_rows

    return seconds


def _ladder(economy: Economy, options: TrainOptions) -> Iterator[Economy]:
    """Ever quicker plans for all the rows, giving up first what costs the least accuracy.

    What the caller has set is not given up.
    """
    yield economy
    while options.folds is None and economy.folds > _FEWEST_FOLDS:
        yield (economy := economy._replace(folds=economy.folds - 1))
    may_hasten = options.haste == 1 and "boosting" in economy.model
    if may_hasten:
        yield (economy := economy._replace(haste=2))
    if options.model == "auto":
        yield (economy := economy._replace(model=[n for n in economy.model if n in _ESSENTIAL]))
    if may_hasten:
        yield economy._replace(haste=4)


def _most_rows(economy: Economy, seconds: Callable[[Economy], float], most: float) -> int:
    """To two digits."""
    counts = range(1, economy.max_rows + 1)
    count = bisect_right(counts, most, key=lambda n: seconds(economy._replace(max_rows=n)))
    return count - count % 10 ** max(0, len(str(count)) - 2)
