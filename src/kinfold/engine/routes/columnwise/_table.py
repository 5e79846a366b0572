"""A table's columns, and what each split's preprocessing makes of them."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from kinfold._threads import map_in_order
from kinfold._types import Bools, Floats, Ints
from kinfold.engine._route import Refusal
from kinfold.engine._steps import Step
from kinfold.engine.routes._preprocessing import Preprocessor
from kinfold.engine.routes.columnwise._column_fits import (
    MEAN,
    NONE,
    STANDARD,
    ColumnSteps,
    Folds,
    fit_column,
)
from kinfold.engine.routes.columnwise._recognise import ColumnReader, NotColumnwise
from kinfold.neighbors import TrainMasks
from kinfold.scoring import Fold, Problem, Splits

_EPS = np.finfo(np.float64).eps
_WORTH_THREADS = 1 << 16  # training rows, over all the folds
_FIT_WORK = 2000  # of one column in one split, in Python


class Scalings(NamedTuple):
    """Each array is (splits, columns). A column that a split drops has a stretch of 0.

    A split with a NaN stretch is *irregular*: only the real preprocessing can say what it does.
    """

    fills: Floats
    stretches: Floats
    centres: Floats

    def take(self, splits: Ints | Bools | slice) -> "Scalings":
        return Scalings._make(field[splits] for field in self)

    @property
    def regular(self) -> Bools:
        return np.asarray(np.isfinite(self.stretches).all(axis=1) & self.stretches.any(axis=1))


class ColumnwiseTable:
    def __init__(self, problem: Problem, steps: list[Step]) -> None:
        self._arguments = problem, steps
        reader = ColumnReader()
        self.columns = reader.read([step.estimator for step in steps], problem.X)
        self._conditions = reader.conditions
        self.points = np.column_stack([column.values for column in self.columns])
        self.is_imputed = np.array([column.steps.imputer != NONE for column in self.columns])
        self.is_rounded = np.array([column.offset is not None for column in self.columns])
        self.offset = sum(column.offset or 0.0 for column in self.columns)
        # A real run, since only scikit-learn knows which settings it refuses. Scalers refuse
        # no finite rows, so for them a few will do.
        rows = np.arange(min(problem.n_rows, 8) if reader.only_scales else problem.n_rows)
        preprocessor = Preprocessor(problem, Fold(rows, rows), pairwise=False, reused=False)
        self.is_sparse = bool(steps) and sparse.issparse(preprocessor.apply(steps).X)

    def __reduce__(self) -> Any:
        """A worker has the problem already, and derives the rest."""
        return ColumnwiseTable, self._arguments

    @cached_property
    def standardised(self) -> Bools | None:
        """Which columns get unit variance, if that is all that the steps learn from the rows."""
        all_steps = [column.steps for column in self.columns]
        plain = all(r.imputer == NONE and r.scaler in (NONE, STANDARD) for r in all_steps)
        has_constant = (self.points == self.points[0]).all(axis=0).any()
        if not plain or self._conditions or has_constant:
            return None
        return np.array([steps.scaler == STANDARD and steps.scales for steps in all_steps])

    def plain_work(self, splits: Splits) -> int:
        """What `fit` costs without its kernel."""
        return _FIT_WORK * len(splits) * len(self.columns)

    def fit(self, splits: Splits, masks: TrainMasks, threads: int, small: bool) -> Scalings:
        sizes = np.array([len(fold.train) for fold in splits.folds])
        singly = np.array([fold.leave_one_out for fold in splits.folds])
        folds = Folds(masks, sizes, splits.fold_starts, singly)

        def fit_one(column: tuple[Floats, Ints, ColumnSteps]) -> Floats:
            fitted = fit_column(*column, folds, small)
            values, _, steps = column
            if steps.imputer == MEAN and len(values):
                fitted[1, _could_equal_a_value(fitted[0], values)] = np.nan
            return fitted

        threads = threads if sizes.sum() > _WORTH_THREADS and not small else 1
        fitted = map_in_order(fit_one, self._sorted, threads)
        scalings = Scalings(*np.stack(list(fitted), axis=-1))
        for condition in self._conditions:
            scalings.stretches[~condition.holds(splits)] = np.nan
        return scalings

    @cached_property
    def corners(self) -> Floats:
        """Each column's least value, and its greatest."""
        return np.array([np.fmin.reduce(self.points), np.fmax.reduce(self.points)])

    @cached_property
    def _sorted(self) -> list[tuple[Floats, Ints, ColumnSteps]]:
        found = []
        for column in self.columns:
            rows = np.argsort(column.values)[: np.count_nonzero(~np.isnan(column.values))]
            found.append((column.values[rows], rows, column.steps))
        return found


def read_columnwise(problem: Problem, steps: list[Step]) -> ColumnwiseTable | Refusal:
    if any(step.changes != "columns" for step in steps):
        return Refusal("each split resamples its rows or transforms its target")
    if any(step.fit_params for step in steps):
        return Refusal("the preprocessing takes fit parameters")
    try:
        return ColumnwiseTable(problem, steps)
    except NotColumnwise as reason:
        return Refusal(str(reason))
    except (ValueError, TypeError, KeyError, IndexError):
        return Refusal("the whole table cannot be used, and each split says why")


def _could_equal_a_value(means: Floats, sorted_values: Floats) -> Bools:
    """Where the rounding of a mean decides whether a filled row is another row's exact copy."""
    error = _EPS * (8 + np.sqrt(len(sorted_values))) * np.abs(sorted_values).mean()
    below = np.searchsorted(sorted_values, means - error, "left")
    return np.searchsorted(sorted_values, means + error, "right") > below
