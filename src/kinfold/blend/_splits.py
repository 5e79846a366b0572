"""The blend in every split of a cross-validation, and on all the rows.

First come the trials, one task for each distinct set of training rows. Then each split chooses by
its own inner folds, and one task fits its blend. A task gives plain values, so a checkpoint can
keep it and a cluster run it.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
from sklearn import config_context, get_config
from threadpoolctl import threadpool_limits

from kinfold._errors import InputError
from kinfold._types import Array, Floats, Ints, Params
from kinfold.blend._blend import Blend
from kinfold.blend._fit import assemble
from kinfold.blend._folds import inner_folds, make_folds
from kinfold.blend._importance import loss_rises
from kinfold.blend._plan import Plan, Recipe, make_plan
from kinfold.blend._target import Form, forms_for
from kinfold.blend._trials import (
    Attempt,
    Choice,
    Training,
    TrialTask,
    best_form,
    choose,
    run_trials,
    surviving,
)
from kinfold.columns import ParsedTable, PastEncoder, Targets
from kinfold.families import FAMILIES, FitSettings, Rows, TableSize
from kinfold.runtime import (
    CheckpointCodec,
    Executor,
    Progress,
    Work,
    detached,
    signature,
    source_digest,
)
from kinfold.scoring import Fold

RANGE_LEVEL = 0.9  # at which the ranges are tried on the splits' test rows
# Fits run side by side, unless that would hold more cells than this in memory.
_CELLS_AT_ONCE = 20_000_000
_PROCEDURE = ("blend", "families", "columns", "estimators")  # the packages that define a result
# The form of the target is chosen by a quick model, on few enough rows to cost little.
_SCOUTS: dict[str, list[Params]] = {
    "boosting": [{"num_leaves": 8, "learning_rate": 0.3, "n_rounds": 25}],
    "linear": [{"alpha": 100.0}, {"alpha": 1.0}],
}
_ROWS_SCOUTED = 2000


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
    naive: Floats | None  # for series, as (rows, naive forecasts)


@dataclass(eq=False)
class _Split:
    train: Ints
    test: Ints | None  # None for the fit on all the rows
    inner: list[Fold]
    tested: Targets  # of the inner folds' test rows, fold after fold
    forms: dict[str, Form] = field(default_factory=dict)  # of each family
    choices: dict[str, Choice] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def fit_blend(
    table: ParsedTable, targets: Targets, recipe: Recipe, executor: Executor, progress: Progress
) -> Blend:
    _, blend = fit_splits(
        table, targets, [], recipe, in_full=True, executor=executor, progress=progress
    )
    assert blend is not None
    return blend


def fit_splits(
    table: ParsedTable,
    targets: Targets,
    outer: list[Fold],
    recipe: Recipe,
    *,
    in_full: bool,
    executor: Executor,
    progress: Progress,
) -> tuple[list[SplitRecord], Blend | None]:
    """`in_full` adds the families without a share, the columns' importance, and the last fit."""
    plan = make_plan(recipe, TableSize.of(table, targets.n_classes))
    run = _Run(table, targets, plan, executor)
    inner = inner_folds(outer, targets, plan.n_folds, recipe.seed)
    splits = [run.split(f.train, f.test, folds) for f, folds in zip(outer, inner, strict=True)]
    if in_full:  # first, since it takes the longest
        folds = make_folds(targets, plan.n_folds, recipe.seed)
        splits.insert(0, run.split(np.arange(len(table)), None, folds))
    executor.broadcast(table, targets)
    with threadpool_limits(1, "blas"):  # its threads would compete, and change the rounding
        run.choose_forms(splits, progress.part(0.03))
        run.choose_candidates(splits, progress.part(0.62))
        found = run.fit_blends(splits, in_full, progress.part(0.35))
    final = Blend.from_state(found.pop(0), table.columns) if in_full else None
    return [SplitRecord(**record) for record in found], final


@dataclass
class _Trials:
    """The work on one set of training rows, which several splits may want."""

    train: Ints
    tests: dict[bytes, Ints] = field(default_factory=dict)
    results: dict[tuple[str, Form], Params] = field(default_factory=dict)  # empty until tried

    def outputs(self, family: str, form: Form, test: Ints) -> Floats:
        result = self.results[family, form]
        if "failure" in result:
            raise InputError(result["failure"])
        return result["outputs"][list(self.tests).index(_key(test))]


def _key(rows: Ints) -> bytes:
    return hashlib.sha256(rows.astype(np.int64).tobytes()).digest()


class _Run:
    def __init__(
        self, table: ParsedTable, targets: Targets, plan: Plan, executor: Executor
    ) -> None:
        self._table, self._targets, self._plan, self._executor = table, targets, plan, executor
        self._job = executor.checkpoint and signature((table, targets, plan))
        self._ranks = np.random.default_rng(plan.recipe.seed).permutation(len(table))

    def split(self, train: Ints, test: Ints | None, inner: list[Fold]) -> _Split:
        inner = [Fold(fold.train, self._sample(fold.test, self._plan.n_tested)) for fold in inner]
        tested = self._targets.take(np.concatenate([fold.test for fold in inner]))
        return _Split(train, test, inner, tested)

    def _sample(self, rows: Ints, most: int) -> Ints:
        """In their order. Whether a row is taken does not depend on any target."""
        return rows if len(rows) <= most else rows[np.sort(self._ranks[rows].argsort()[:most])]

    def choose_forms(self, splits: list[_Split], progress: Progress) -> None:
        """The linear model chooses for itself, and a little boosting for the other families."""
        free = [name for name in self._plan.candidates if not FAMILIES[name].needs_past]
        scouts = {name: name if name in _SCOUTS else "boosting" for name in free}
        wishes = {}
        for split in splits:
            forms = forms_for(self._targets.take(split.train), self._table)
            split.forms = dict.fromkeys(self._plan.candidates, forms[0])
            names = dict.fromkeys(scouts.values()) if len(forms) > 1 else {}
            wishes[split] = [(name, form) for name in names for form in forms]
        for split, found in self._try(wishes, _SCOUTS, progress, most_rows=_ROWS_SCOUTED).items():
            for name, scout in scouts.items():
                tried = [c for (by, _), c in found.items() if by == scout and isinstance(c, Choice)]
                if tried:
                    split.forms[name] = best_form(tried, split.tested)

    def choose_candidates(self, splits: list[_Split], progress: Progress) -> None:
        candidates = self._plan.candidates
        forward = self._targets.time is not None  # where there are few fits, and no closed form
        tried = [name for name in candidates if forward or not FAMILIES[name].holds_out]
        wishes = {split: [(name, split.forms[name]) for name in tried] for split in splits}
        for split, found in self._try(wishes, candidates, progress).items():
            for name, form in split.forms.items():
                choice = found.get((name, form)) or Choice(form, candidates[name][0], None)
                if isinstance(choice, Choice):
                    split.choices[name] = choice
                else:
                    split.failures[name] = choice

    def _try(
        self,
        wishes: dict[_Split, list[tuple[str, Form]]],
        candidates: dict[str, list[Params]],
        progress: Progress,
        most_rows: int | None = None,
    ) -> dict[_Split, dict[tuple[str, Form], Choice | str]]:
        """For each split's families and forms, the best candidate, or why there is none."""
        trials: dict[bytes, _Trials] = {}
        for split, pairs in wishes.items():
            for fold in split.inner if pairs else ():
                shared = trials.setdefault(_key(fold.train), _Trials(fold.train))
                shared.tests[_key(fold.test)] = fold.test
                shared.results |= {pair: {} for pair in pairs}
        saving = {_key(split.train) for split in wishes if most_rows is None}
        tasks = [
            partial(
                TrialTask,
                self._table,
                self._targets,
                self._sample(each.train, most_rows or len(each.train)),
                list(each.tests.values()),
                [Attempt(name, form, candidates[name]) for name, form in each.results],
                key in saving,
            )
            for key, each in trials.items()
        ]
        found = self._map(run_trials, tasks, [task.args[2:] for task in tasks], progress)
        for each, record in zip(trials.values(), found, strict=True):
            each.results = dict(zip(each.results, record["results"], strict=True))

        def choice(split: _Split, name: str, form: Form) -> Choice | str:
            failures: dict[str, str] = {}
            with surviving(name, failures):
                outputs = [trials[_key(f.train)].outputs(name, form, f.test) for f in split.inner]
                own = trials.get(_key(split.train), _Trials(split.train))
                saved = own.results.get((name, form), {}).get("saved")
                return choose(form, candidates[name], outputs, split.tested)._replace(saved=saved)
            return failures[name]

        return {
            split: {pair: choice(split, *pair) for pair in pairs} for split, pairs in wishes.items()
        }

    def fit_blends(self, splits: list[_Split], in_full: bool, progress: Progress) -> list[Params]:
        n_shuffled = self._plan.n_shuffled // max(1, sum(s.test is not None for s in splits))
        shared = self._table, self._targets, self._plan.recipe
        tasks = [partial(_BlendTask, *shared, s, n_shuffled if in_full else 0) for s in splits]
        keys = [(s.train, s.test, s.inner, in_full, n_shuffled) for s in splits]
        return self._map(_fit_blend, tasks, keys, progress)

    def _map(
        self,
        compute: Callable[[Any], Params],
        tasks: Sequence[Callable[[FitSettings], Any]],
        keys: Sequence[tuple[Any, ...]],
        progress: Progress,
    ) -> list[Params]:
        """A key begins with the task's training rows, and tells it from the job's other tasks."""
        executor, local = self._executor, self._executor.cluster is None
        affordable = _CELLS_AT_ONCE // prod(TableSize.of(self._table, 0)[:2])
        at_once = max(1, min(executor.threads, len(tasks), affordable)) if local else 1
        threads = executor.threads // at_once if local else 1
        settings = FitSettings(seed=self._plan.recipe.seed, threads=threads)
        codec = CheckpointCodec(
            key=lambda number: (source_digest(*_PROCEDURE), self._job, keys[number]),
            pack=lambda record: record,
            unpack=lambda _, record: record,
        )
        work = Work(
            prepare=lambda number: tasks[number](settings),
            compute=partial(_run_apart, compute, get_config()["working_memory"] / at_once),
            place="threads" if at_once > 1 else "here",
            codec=codec,
        )
        found, total = [], sum(len(key[0]) for key in keys)
        for key, record in zip(keys, executor.map(work, range(len(tasks))), strict=True):
            progress.advance(len(key[0]) / total)
            found.append(record)
        progress.advance(0 if tasks else 1)
        return found


def _run_apart(compute: Callable[[Any], Params], memory: float, task: Any) -> Params:
    """Outside the job's session, so that the searches inside keep no checkpoints of their own."""
    with detached(), config_context(working_memory=memory):
        return compute(task)


class _BlendTask(NamedTuple):
    table: ParsedTable
    targets: Targets
    recipe: Recipe
    split: _Split
    n_shuffled: int
    settings: FitSettings


def _fit_blend(task: _BlendTask) -> Params:
    table, targets, recipe, split, n_shuffled, settings = task
    places = np.zeros(len(table), int)
    places[split.train] = np.arange(len(split.train))
    blend = assemble(
        Training.fit(table.take(split.train), targets.take(split.train)),
        [Fold(places[fold.train], places[fold.test]) for fold in split.inner],
        split.choices,
        split.failures,
        recipe,
        settings,
        fit_unshared=split.test is not None and n_shuffled > 0,
    )
    if split.test is None:
        return blend.to_state(with_rows=True)
    X = blend.encoders.encode(tested := table.take(split.test))
    prediction, ranges, rises, naive = blend.predict(X), None, None, None
    if (past := table.past) and isinstance(encoder := blend.encoders.of(past.name), PastEncoder):
        naive = encoder.naive(tested.values(past.name))
    if blend.ranges is not None and blend.ranges.covers(RANGE_LEVEL):
        ranges = blend.range_of(prediction, RANGE_LEVEL)
    if n_shuffled:
        rises = loss_rises(
            blend,
            Rows(X, blend.encoders.categorical, targets.take(split.test)),
            [column.name for column in table.columns],
            n_predictions=n_shuffled,
            rng=np.random.default_rng([recipe.seed, split.test[0]]),
        )
    unshared = blend.outputs_of([name for name in blend.members if name not in blend.shares], X)
    return SplitRecord(
        params=blend.params,
        failures=blend.failures,
        threshold=blend.decision.threshold if blend.decision else None,
        values=prediction.values,
        outputs=prediction.outputs,
        ranges=ranges,
        by_family=prediction.by_family | unshared,
        rises=rises,
        naive=naive,
    )._asdict()
