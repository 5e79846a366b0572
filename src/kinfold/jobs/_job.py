"""What `train` and `tune` do alike: read the table, settle what is scored, and test the model."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from kinfold._caveat import Caveat
from kinfold._errors import InputError, spell
from kinfold._types import Data, Estimator, Params
from kinfold.blend import RARE, Blend
from kinfold.inference import (
    Evaluation,
    OneClassError,
    PermutationTest,
    Setup,
    ShuffledFolds,
    permutation_test_on,
    set_aside,
)
from kinfold.jobs._options import JobOptions, TrainOptions
from kinfold.model import (
    COST,
    Model,
    Promise,
    ShownMetric,
    find_positive,
    score_prediction,
    shown_metric,
)
from kinfold.runtime import show_progress
from kinfold.scoring import default_positive
from kinfold.tables import MIN_ROWS, Dataset, ReadOptions, make_dataset, read_table

MAX_LOO_GROUPS = 1000
_THRESHOLDS: Params = {"accuracy": 0.5, "balanced_accuracy": "balanced"}  # the best for each
_MIN_UNITS = 4  # groups or times, for splits within splits


@dataclass(frozen=True)
class Job:
    """What was asked, of which rows. Reports are made from it."""

    command: str  # tune, compare or train
    options: JobOptions
    data: Dataset
    set_aside: Dataset | None  # for a last test; these rows are not in `data`
    metric: ShownMetric
    positive: int | None  # with two classes, the positive one's place
    digest: str  # of the table, to know it again

    @property
    def miss_cost(self) -> float | None:
        return _miss_cost(self.options)

    @property
    def threshold(self) -> float | str:
        """That of `train`, as `AutoClassifier` takes it."""
        given = self.options.threshold if isinstance(self.options, TrainOptions) else None
        return given or ("auto" if self.miss_cost else _THRESHOLDS.get(self.metric.name, "auto"))

    @property
    def positive_label(self) -> Any:
        return None if self.positive is None else self.data.schema.classes[self.positive]

    def metric_named(self, name: str) -> ShownMetric:
        return shown_metric(self.data, name, self.positive, self.miss_cost)

    def setup(self, X: Data, cv: Any) -> Setup:
        data, options = self.data, self.options
        return Setup(
            X=X,
            y=data.y,
            cv=cv,
            scoring=self.metric.scoring,
            groups=data.groups,
            time=data.time,
            pool=self.metric.pool,
            seed=options.seed,
            n_jobs=options.n_jobs,
            class_names=data.schema.classes,
            score_by=options.score_by,
            weights=data.targets.weights,
            screened=True,
        )

    @contextmanager
    def explaining_split(self) -> Iterator[None]:
        """A refusal that comes of a split that Kinfold chose must say so."""
        try:
            yield
        except OneClassError as error:
            if self.data.structure.chosen is None or self.options.group is not None:
                raise
            problem = "But then some split is left with only one class. Collect more of the others"
            raise _chosen_split_error(self.data, problem) from error

    def permutation_test(self, estimator: Estimator, setup: Setup) -> PermutationTest | None:
        """On one pass of the outer folds, since the permutations already repeat the work."""
        if self.options.permutations is None:
            return None
        if isinstance(setup.cv, ShuffledFolds):
            setup = replace(setup, cv=replace(setup.cv, n_repeats=1))
        with setup.running("Permuting", None) as progress:
            return permutation_test_on(estimator, setup, self.options.permutations, progress)

    def test(self, blend: Blend) -> Evaluation | None:
        """The score on the rows set aside."""
        if (test := self.set_aside) is None:
            return None
        return score_prediction(
            blend.predict(blend.encoders.encode(test.table)),
            test.targets,
            self.metric,
            level=self.options.level,
            seed=self.options.seed,
            score_by=self.options.score_by,
        )

    def model(
        self, blend: Blend, evaluation: Evaluation, ranking: list[str] | None = None
    ) -> Model:
        """`ranking` has its columns, most important first."""
        data, columns = self.data, blend.encoders.columns
        roles = {note.role: note.name for note in data.notes}
        promise = Promise(
            metric=self.metric,
            score=self.metric.values(evaluation),
            ranking=ranking or [column.name for column in columns],
            group=roles.get("group"),
            weight=roles.get("weight"),
            score_by=self.options.score_by,
        )
        schema = replace(data.schema, columns=columns)
        return Model(schema, blend, data.lines, groups=data.groups, promise=promise)

    def caveats(self) -> Iterator[Caveat]:
        yield from self.data.warnings
        # A metric of one class flatters a model when that class is the common one.
        positive, classes = self.metric.positive, self.data.schema.classes
        if (
            self.metric.record.has_positive
            and positive is not None
            and (fraction := self.data.targets.mean_output[positive]) > 0.6
        ):
            other = classes[1 - positive]
            yield Caveat(
                "positive_is_common",
                f"This is the {self.metric.record.title} for {classes[positive]!r}, which "
                f"{fraction:.0%} of the rows have. If the aim is to find {other!r}, pass "
                f"{spell('positive', other)}.",
            )


def read_job(command: str, source: Any, target: Any, options: JobOptions) -> Job:
    with show_progress("Reading") as progress:
        table = read_table(source, options, target, advance=progress.part(0.5).advance)
        whole = make_dataset(table, target, options, advance=progress.part(0.5).advance)
    _require_options_to_suit_split(whole, options)
    data, test = _split_off_test(whole, options)
    classes, positive, scoring = data.schema.classes, None, "rmse"
    if classes:
        counts, scoring = np.bincount(data.y, data.weights, len(classes)), "accuracy"
    if len(classes) == 2:
        positive = default_positive(classes, counts.tolist())
        # Only `train` moves its threshold so as to find a rare class.
        if command == "train" and counts.min() < RARE * counts.sum():
            scoring = "balanced_accuracy"
        if _miss_cost(options):
            scoring = COST
    if options.positive is not None:
        positive = find_positive(data, options.positive)
    metric = shown_metric(data, options.scoring or scoring, positive, _miss_cost(options))
    return Job(command, options, data, test, metric, positive, table_digest(source, options.sheet))


def table_digest(source: Any, sheet: Any) -> str:
    """The same for the same file or frame, however it is then read."""
    if not isinstance(source, str | os.PathLike):
        columns = read_table(source, ReadOptions(), None).columns
        digest = hashlib.sha256(ascii(list(columns)).encode())
        for column in columns.values():
            cells = column if isinstance(column, pd.Series) else pd.Series(column.tolist())
            cells = cells.astype(str) if cells.dtype == object else cells
            digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
        return digest.hexdigest()[:32]
    with Path(source).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(repr(sheet).encode())
    return digest.hexdigest()[:32]


def _miss_cost(options: JobOptions) -> float | None:
    return options.miss_cost if isinstance(options, TrainOptions) else None


def _require_options_to_suit_split(data: Dataset, options: JobOptions) -> None:
    if data.structure.chosen is None or options.group is not None:
        return
    too_many = data.groups is not None and len(np.unique(data.groups)) > MAX_LOO_GROUPS
    if options.folds == "loo" and (too_many or data.time is not None):
        problem = f"{spell('folds', 'loo')} cannot do that here. Give a number of folds"
        raise _chosen_split_error(data, problem)
    if options.permutations is not None and data.time is not None:
        problem = (
            f"Shuffling the target would destroy that order. Leave out {spell('permutations')}"
        )
        raise _chosen_split_error(data, problem)


def _chosen_split_error(data: Dataset, problem: str) -> InputError:
    chosen = data.structure.chosen
    assert chosen is not None
    need = {
        "copies": "keep copies of a row together",
        "subjects": f"keep rows with the same {chosen.column!r} together",
        "time": f"run forward by {chosen.column!r}",
    }
    return InputError(
        f"For an honest score, the splits must {need[chosen.sort]}. {problem} or, to take the rows "
        f"as independent, pass {spell('split', 'shuffled')}."
    )


def _split_off_test(whole: Dataset, options: JobOptions) -> tuple[Dataset, Dataset | None]:
    data, test = whole, None
    if options.test_size is not None:
        parts = set_aside(
            np.arange(len(whole.y)),
            options.test_size,
            labels=whole.y if whole.schema.classes else None,
            groups=whole.groups,
            time=whole.time,
            seed=options.seed if whole.groups is None else options.random_state,
        )
        data, test = (whole.take(rows) for rows in parts)
        if len(test.y) < 2 or len(data.y) < MIN_ROWS:
            raise InputError(
                f"{spell('test_size', options.test_size)} leaves {len(test.y)} rows to test and "
                f"{len(data.y)} to learn from. It takes at least 2 and {MIN_ROWS}."
            )
    found = data.structure.chosen and data.structure.chosen.column
    _require_units(data.groups, "groups", spell("group", found or options.group))
    if data.table.past:
        _require_units(data.time, "horizons", spell("test_size", options.test_size))
    _require_units(data.time, "times", spell("time", found or options.time))
    return data, test


def _require_units(units: Any, noun: str, option: str) -> None:
    if units is not None and (count := len(np.unique(units))) < _MIN_UNITS:
        raise InputError(
            f"Nested splits take at least {_MIN_UNITS} {noun}, and {option} gives {count}."
        )


def require_two_classes(data: Dataset, purpose: str) -> None:
    """So that every training set, at both levels, can have two."""
    if data.schema.classes:
        counts = np.bincount(data.y, minlength=len(data.schema.classes))
        second = np.argsort(counts)[-2]
        if counts[second] < 3:
            raise InputError(
                f"The class {data.schema.classes[second]!r} has too few rows ({counts[second]}) "
                f"for {purpose}, which takes two classes of at least 3 rows."
            )
