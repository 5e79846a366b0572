"""The arguments that the protocols share, and errors that explain why they cannot be used."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils import check_random_state

from kinfold._checks import check_estimator, check_option
from kinfold._errors import InputError, in_callers_terms, spell
from kinfold._rows import count_rows
from kinfold._types import Data, Estimator, Floats, Folder, Ints, Params
from kinfold.inference._design import ForwardFolds, ShuffledFolds
from kinfold.inference._positive import with_positive
from kinfold.runtime import Progress, running
from kinfold.scoring import Criterion, Problem, Splits


@dataclass(frozen=True)
class Setup:
    """The data, and how to split and score it. The fields are as in `evaluate`."""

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
    class_names: Sequence[Any] = ()  # the labels to show, when y holds class numbers
    score_by: str = "row"
    weights: Floats | None = None  # of the rows, in scores and in a `FitsItsSplits`
    screened: bool = False  # copies of rows were looked for when the whole table was read
    share_folds: bool = False

    def __post_init__(self) -> None:
        check_option("pool", self.pool, ("auto", True, False))
        check_option("score_by", self.score_by, ("row", "group"))
        check_option("share_folds", self.share_folds, (False, True))
        refuse_groups_with_time(self.groups, self.time)
        if self.time is not None and count_rows(self.time) != count_rows(self.X):
            raise InputError("time must have one value for each row of X.")
        if self.score_by == "group" and self.groups is None:
            raise InputError(f"{spell('score_by', 'group')} needs groups. Give them too.")

    @property
    def forward(self) -> bool:
        return self.time is not None or isinstance(self.cv, TimeSeriesSplit | ForwardFolds)

    def weighed(self, criterion: Criterion) -> Criterion:
        if self.weights is None:
            return criterion
        return replace(criterion, params={"sample_weight": self.weights})

    def running(
        self, label: str, checkpoint: Folder | None, *settings: Any
    ) -> AbstractContextManager[Progress]:
        data: tuple[Any, ...] = self.X, self.y, self.groups, self.time, self.params
        data += () if self.weights is None else (self.weights,)
        shared = self.cv, self.scoring, self.pool, self.seed
        return running(label, checkpoint, data, (*settings, *shared))


def refuse_groups_with_time(groups: Data, time: Data) -> None:
    if groups is not None and time is not None:
        raise InputError("Splits can keep groups whole or run forward in time. Give only one.")


def prepare(
    estimators: Iterable[Estimator],
    X: Data,
    y: Data,
    *,
    scoring: Any,
    positive: Any,
    random_state: Any,
    checkpoint: Folder | None = None,
    fitted: bool = False,
    **fields: Any,
) -> tuple[list[Estimator], Setup]:
    """A protocol's arguments, checked: the estimators to run, and their `Setup`."""
    estimators = list(estimators)
    for estimator in estimators:
        check_estimator(estimator)
    problem = Problem(X, y, classes=known_classes(estimators[0]) if fitted else None)
    estimators, scoring = with_positive(estimators, problem, scoring, positive, fitted)
    return estimators, Setup(X, y, scoring=scoring, seed=_seed(random_state, checkpoint), **fields)


def known_classes(fitted: Estimator) -> Any:
    return getattr(fitted, "classes_", None) if is_classifier(fitted) else None


def _seed(random_state: Any, checkpoint: Folder | None) -> int:
    if random_state is None and checkpoint is not None:
        raise InputError(
            "With random_state=None the splits would differ when the job resumes. With a "
            "checkpoint, give it a random_state."
        )
    if isinstance(random_state, Integral) and int(random_state) >= 0:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def require_variety(problem: Problem) -> None:
    y = np.asarray(problem.y)
    if y.ndim and problem.n_rows > 1 and (y == y[0]).all():
        raise InputError(
            f"The target is constant: every row has {y[:1].tolist()[0]!r}. There is nothing to "
            "predict, so check that it is the right column."
        )


class OneClassError(InputError):
    """A run failed, and one of its training sets holds a single class."""


@contextmanager
def naming_one_class_splits(
    setup: Setup, estimator: Estimator, splits: Splits, search: Estimator | None
) -> Iterator[None]:
    """Explain a failure that comes of a training set with one class, as groups or time can leave.

    It is not checked beforehand, since some models, such as k-NN, can be fitted on one class.
    """
    try:
        yield
    except ValueError as error:
        encoded = Problem(setup.X, setup.y).encoded if is_classifier(estimator) else None
        if encoded is None or (setup.groups is None and not setup.forward):
            raise
        classes, labels = encoded
        for rows in _training_sets(setup, labels, splits, search):
            if np.ptp(labels[rows]) == 0:
                label = classes.tolist()[labels[rows[0]]]
                shown = setup.class_names[label] if setup.class_names else label
                raise one_class_error(setup.forward, len(rows), shown) from error
        raise


def _training_sets(
    setup: Setup, labels: Ints, splits: Splits, search: Estimator | None
) -> Iterator[Ints]:
    yield from (fold.train for fold in splits.folds)
    inner = getattr(search, "cv", None)
    units = setup.groups if setup.time is None else setup.time
    if isinstance(inner, ForwardFolds | ShuffledFolds):
        for rows, *_ in splits.folds:
            own = None if units is None else np.ravel(units)[rows]
            yield from (rows[train] for train, _ in inner.split(rows, labels[rows], own))


def one_class_error(forward: bool, n_rows: int, label: object) -> OneClassError:
    if forward:
        time = in_callers_terms(command="--time", python="time=")
        return OneClassError(
            f"The earliest {n_rows:,} rows all have the class {label!r}, so a model that is "
            "trained on them has nothing to tell apart. Leave out the rows from before the other "
            f"classes appear or, if the order does not matter, {time}."
        )
    groups = in_callers_terms(command="--group", python="groups=")
    return OneClassError(
        f"With whole groups held out, all {n_rows:,} rows of one training set have the class "
        f"{label!r}: the other classes lie in too few groups. Collect more groups of them, or "
        f"check that {groups} is the right column."
    )
