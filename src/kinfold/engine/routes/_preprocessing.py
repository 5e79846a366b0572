"""The real preprocessing of one split. Candidates share the steps that they agree on."""

import time
from collections.abc import Callable, Hashable
from copy import deepcopy
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone

from kinfold._rows import take_params, take_rows
from kinfold._types import Array, Data, Estimator, Floats, Ints
from kinfold.engine._steps import Step, at_full_size, can_be_cut, cut_down
from kinfold.scoring import Fold, Problem, Side

# A side of the split, or by its number the test rows of a split with the same training rows.
RowSet: TypeAlias = Side | int


@dataclass
class Stage:
    """A split's rows after some steps. The rows to be scored are transformed on demand."""

    X: Data
    y: Data
    fitted: dict[str, Estimator]  # the steps so far, by path
    transform: Callable[[RowSet], Data]
    target_steps: tuple[Estimator, ...] = ()
    resampled: bool = False
    _transformed: dict[RowSet, Data] = field(default_factory=dict)

    def rows(self, which: RowSet) -> Data:
        if which not in self._transformed:
            self._transformed[which] = self.transform(which)
        # A later step may work in place, and the next candidate needs these rows too.
        return deepcopy(self._transformed[which])

    def restore(self, predictions: Array) -> Array:
        """A model's predictions for all the rows of one side, in the target's own units."""
        for step in reversed(self.target_steps):
            predictions = step.predict(predictions)
        return predictions

    def restore_all(self, values: Floats) -> Floats:
        """The same for (rows, outputs, candidates). A candidate that lacks any value gets NaN."""
        restored = []
        for each in np.moveaxis(values, 2, 0):
            each = each[:, 0] if np.ndim(self.y) == 1 else each
            restored.append(
                self.restore(each).reshape(len(each), -1) if np.isfinite(each).all() else None
            )
        missing = np.full((len(values), 1), np.nan)
        found = np.broadcast_arrays(*(missing if each is None else each for each in restored))
        return np.stack(found, axis=2, dtype=np.float64)


class _Relay(RegressorMixin, BaseEstimator):
    """A stub for a TransformedTargetRegressor. It records the target, and predicts its input."""

    def fit(self, X: Data, y: Array) -> Self:
        self.targets_ = y
        return self

    def predict(self, predictions: Array) -> Array:
        return predictions


class _FittedStep(NamedTuple):
    step: Step
    result: Stage | Exception
    full: tuple[Estimator, Data] | None  # the step at its full size, and its output


class Preprocessor:
    """Remembers the last chain of steps, so candidates should come in `sharing_order`."""

    def __init__(
        self,
        problem: Problem,
        fold: Fold,
        *,
        pairwise: bool,
        reused: bool,
        tests: dict[int, Ints] | None = None,
    ) -> None:
        """Unless it is `reused` for several candidates, steps may change their input."""
        self._problem, self._fold, self._reused = problem, fold, reused
        self._chain: list[_FittedStep] = []
        self.seconds = 0.0

        def rows(which: RowSet) -> Data:
            numbers = getattr(fold, which) if isinstance(which, str) else (tests or {})[which]
            return problem.features(numbers, fold.train, pairwise)

        self.start = Stage(rows("train"), take_rows(problem.y, fold.train), {}, rows)

    def apply(self, steps: list[Step]) -> Stage:
        stage = self.start
        for depth, step in enumerate(steps):
            last = self._chain[depth] if depth < len(self._chain) else None
            if last is None or last.step.key != step.key:
                alike = last is not None and last.step.unsized_key == step.unsized_key
                started = time.perf_counter()
                self._chain[depth:] = [
                    self._fit(step, stage, last.full if last and alike else None)
                ]
                self.seconds += time.perf_counter() - started
            result = self._chain[depth].result
            if isinstance(result, Exception):
                raise result
            stage = result
        return stage

    def fit_arguments(self, step: Step, stage: Stage) -> tuple[Data, Data, dict[str, Data]]:
        X, y = deepcopy((stage.X, stage.y)) if self._reused else (stage.X, stage.y)
        return X, y, take_params(step.fit_params, self._fold.train, self._problem.n_rows)

    def _fit(self, step: Step, stage: Stage, full: tuple[Estimator, Data] | None) -> _FittedStep:
        X, y, params = self.fit_arguments(step, stage)
        target_steps, transform = stage.target_steps, stage.rows
        try:
            fitted = clone(step.estimator)
            if step.changes == "rows":
                X, y = fitted.fit_resample(X, y, **params)
            elif step.changes == "target":
                y = fitted.set_params(regressor=_Relay()).fit(X, y).regressor_.targets_
                target_steps += (fitted,)
            elif step.key != step.unsized_key and can_be_cut(fitted, X):
                if full is None:
                    largest = at_full_size(fitted)
                    full = largest, _fit_transform(largest, X, y, params)
                fitted, X = cut_down(*full, like=fitted, X=X)
            else:
                X = _fit_transform(fitted, X, y, params)
        except Exception as error:
            return _FittedStep(step, error, full)

        def transform_further(which: RowSet) -> Data:
            return fitted.transform(transform(which))

        result = Stage(
            X,
            y,
            fitted=stage.fitted | {step.path: fitted},
            transform=transform_further if step.changes == "columns" else transform,
            target_steps=target_steps,
            resampled=stage.resampled or step.changes == "rows",
        )
        return _FittedStep(step, result, full)


def sharing_order(chains: list[list[Step]]) -> list[int]:
    """An order for chains of steps in which those that begin alike are side by side."""
    ranks: dict[Hashable, int] = {}

    def rank(steps: list[Step]) -> list[int]:
        keys = (key for step in steps for key in (step.unsized_key, step.key))
        return [ranks.setdefault(key, len(ranks)) for key in keys]

    ranked = [rank(steps) for steps in chains]
    return sorted(range(len(chains)), key=ranked.__getitem__)


def _fit_transform(step: Estimator, X: Data, y: Data, params: dict[str, Data]) -> Data:
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **params)
    return step.fit(X, y, **params).transform(X)
