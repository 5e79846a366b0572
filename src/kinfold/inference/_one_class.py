"""Groups and time can leave a training set with one class, on which most models fail obscurely."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from sklearn.base import is_classifier

from kinfold._errors import InputError, in_callers_terms
from kinfold._types import Estimator, Ints
from kinfold.inference._setup import Setup
from kinfold.inference._splitters import ForwardFolds, ShuffledFolds
from kinfold.scoring import Problem, Splits


class OneClassError(InputError):
    """A run failed, and one of its training sets holds a single class."""


@contextmanager
def naming_one_class_splits(
    setup: Setup, estimator: Estimator, splits: Splits, search: Estimator | None
) -> Iterator[None]:
    """Some models, k-NN for one, do fit a single class. So this waits for a failure."""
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
    return OneClassError(_message(forward, n_rows, label))


def _message(forward: bool, n_rows: int, label: object) -> str:
    if forward:
        time = in_callers_terms(command="--time", python="time=")
        return (
            f"The earliest {n_rows:,} rows all have the class {label!r}, so a model that is "
            "trained on them has nothing to tell apart. Leave out the rows from before the other "
            f"classes appear or, if the order does not matter, {time}."
        )
    groups = in_callers_terms(command="--group", python="groups=")
    return (
        f"With whole groups held out, all {n_rows:,} rows of one training set have the class "
        f"{label!r}: the other classes lie in too few groups. Collect more groups of them, or "
        f"check that {groups} is the right column."
    )
