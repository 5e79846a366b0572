"""An estimator under evaluation, ready to be measured on any splits."""

import warnings
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import check_random_state

from kinfold._rows import count_rows
from kinfold._types import Data, Estimator, Folder, Params
from kinfold.inference._design import Design, outer_splitter
from kinfold.inference._scores import Scores, scores_from
from kinfold.inference._splitters import ForwardFolds, ShuffledFolds, number_groups
from kinfold.runtime import Progress, running
from kinfold.scoring import Problem, Scoring, Splits, make_criteria
from kinfold.search import (
    CrossRun,
    as_kinfold,
    make_validator,
    require_one_metric,
    with_inner_splits,
)

_SMALL_FOLD = 30  # rows, below which a fold's own R² is wild


@dataclass(frozen=True)
class Setup:
    """The arguments that `evaluate` and `compare` share."""

    X: Data
    y: Data
    cv: Any = None
    scoring: Any = None
    groups: Data = None
    time: Data = None
    params: Params | None = None
    pool: bool | str = "auto"
    seed: int = 0
    n_jobs: int | None = None
    class_names: Sequence[Any] = ()  # for messages, when y holds their places

    def __post_init__(self) -> None:
        require_one_metric(self.scoring)
        if self.groups is not None and self.time is not None:
            raise ValueError("Splits can keep groups whole or run forward in time. Give only one.")
        if self.time is not None and count_rows(self.time) != count_rows(self.X):
            raise ValueError("time must have one value for each row of X.")

    @property
    def forward(self) -> bool:
        return self.time is not None or isinstance(self.cv, TimeSeriesSplit | ForwardFolds)

    def running(
        self, label: str, checkpoint: Folder | None, *settings: Any
    ) -> AbstractContextManager[Progress]:
        data = self.X, self.y, self.groups, self.time, self.params
        shared = self.cv, self.scoring, self.pool, self.seed
        return running(label, checkpoint, data, (*settings, *shared))


def seed_from(random_state: Any, checkpoint: Folder | None = None) -> int:
    if random_state is None and checkpoint is not None:
        raise ValueError(
            "With random_state=None the splits would differ when the job resumes. With a "
            "checkpoint, give it a random_state."
        )
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


class Evaluator:
    def __init__(self, estimator: Estimator, setup: Setup, cv: Any = None) -> None:
        """`cv` stands in for the setup's, when an interval has its own default."""
        self.setup = setup
        problem = Problem(setup.X, setup.y)
        require_variety(problem)
        stratify = is_classifier(estimator) and problem.encoded is not None
        self._splitter = outer_splitter(
            setup.cv if cv is None else cv,
            problem.n_rows,
            stratify,
            setup.time is not None,
            setup.seed,
        )
        self.estimator = _with_matching_inner_splits(as_kinfold(estimator), setup, stratify)
        self.validator = make_validator(
            self.estimator,
            setup.X,
            setup.y,
            cv=self._splitter,
            groups=setup.groups if setup.time is None else number_groups(setup.time, "time"),
            time=setup.time,
            scoring=setup.scoring,
            params=setup.params,
            n_jobs=setup.n_jobs,
            keep_choices=True,
        )
        self.problem, self.classifier = self.validator.problem, self.validator.classifier
        [self.criterion] = (c.recognised(self.problem) for c in self.validator.criteria)
        self.runs: dict[Splits, CrossRun] = {}
        self._measured: dict[Splits, Scores] = {}

    @property
    def metric(self) -> str:
        return self.criterion.title

    @property
    def chooses_by_metric(self) -> bool:
        """Whether this is a search, which picks its winner by the metric being reported."""
        search, scoring = self.validator.search, self.setup.scoring
        if search is None or scoring is None or scoring == search.scoring:
            return search is not None
        inner = make_criteria(search.estimator, search.scoring)
        labels = [c.label for c in inner if c.name in ("score", search.refit)]
        return self.criterion.label is not None and labels == [self.criterion.label]

    def design(self) -> Design:
        setup, grouped = self.setup, self.setup.groups is not None
        units = number_groups(setup.groups) if grouped else np.arange(self.problem.n_rows)
        with warnings.catch_warnings():
            # Both are reported with the result, under their own codes.
            warnings.filterwarnings("ignore", "The least populated class|The groups parameter")
            splits = self.validator.split(self._splitter)
        if setup.time is not None:
            times = number_groups(setup.time, "time")
            if any(times[fold.train].max() > times[fold.test].min() for fold in splits.folds):
                raise ValueError(
                    "cv trains on rows that are later than those it tests. With `time`, leave cv "
                    "out or give it a number of splits."
                )
        return Design(splits, units, grouped, setup.forward, setup.seed)

    def pools(self, design: Design, interval: str) -> bool:
        setup, scoring = self.setup, Scoring((self.criterion,), self.setup.pool)
        all_defaults = setup.pool == interval == "auto" and setup.cv is None
        metric = self.criterion.metric
        if all_defaults and metric and metric.relative_to_fold and not self.criterion.twin:
            # Our own folds may be small or each unlike the rest, and each has its own variance.
            small = int(design.splits.test_sizes.min()) < _SMALL_FOLD
            return design.grouped or design.forward or small
        return bool(scoring.pooled(design.splits, self.problem))

    def measure(self, splits: Splits, progress: Progress, pool: bool = False) -> Scores:
        if splits not in self._measured:
            criterion = self.criterion
            methods = ("predict", *criterion.methods(self.problem, self.classifier))
            keep = () if self.problem.y is None else methods
            scoring = Scoring((criterion,), pool, error_score="raise", keep=keep)
            run = self.runs[splits] = self.validator.run(splits, scoring, progress)
            if list(run.table.test) != [criterion.name]:
                raise ValueError(
                    "The scorer returns several metrics. Give one that returns a number."
                )
            scores = run.table.test[criterion.name][0]
            if not np.isfinite(scores).all():
                raise ValueError(
                    f"{self.metric} is undefined on {np.count_nonzero(~np.isfinite(scores))} of "
                    f"{len(scores)} splits. Use larger folds, pool=True or another metric."
                )
            responses = run.table.responses() if keep else {}
            self._measured[splits] = scores_from(
                criterion, responses, self.problem, self.classifier, splits.cell_rows, scores, pool
            )
        return self._measured[splits]


def require_variety(problem: Problem) -> None:
    y = np.asarray(problem.y)
    if y.ndim and problem.n_rows > 1 and (y == y[0]).all():
        raise ValueError(
            f"The target is constant: every row has {y[:1].tolist()[0]!r}. There is nothing to "
            "predict, so check that it is the right column."
        )


def _with_matching_inner_splits(estimator: Estimator, setup: Setup, stratify: bool) -> Estimator:
    """A search that gives only a number of folds gets folds that respect groups or time."""
    if setup.forward:
        return with_inner_splits(estimator, ForwardFolds, needs_groups=setup.time is not None)
    if setup.groups is not None:
        folds = partial(ShuffledFolds, stratify=stratify, seed=setup.seed)
        return with_inner_splits(estimator, folds, needs_groups=True)
    return estimator
