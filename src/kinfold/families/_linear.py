"""A linear model with a ridge penalty: least squares, or logistic regression."""

from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from kinfold._types import Estimator, Floats, Params
from kinfold.engine import Engine
from kinfold.families._family import (
    Arrays,
    Choice,
    Family,
    FitSettings,
    as_outputs,
    choose_by_engine,
    problem_of,
)
from kinfold.families._preparation import fitted_preparation
from kinfold.families._rows import TrainingRows
from kinfold.runtime import Progress
from kinfold.scoring import Splits

_ALPHAS = np.logspace(5, -2, 15).tolist()  # the strongest penalty first, so that it wins a tie
_CS = np.logspace(-3, 1, 5).tolist()
_TAKES_ALPHA = "alpha" in LogisticRegression().get_params()  # from scikit-learn 1.10, for 1 / C


def _estimator(rows: TrainingRows) -> Estimator:
    return LogisticRegression(max_iter=1000) if rows.n_classes else Ridge()


def _as_arguments(params: Params) -> Params:
    """A model file says C, whichever scikit-learn wrote it."""
    return {"alpha": 1 / params["C"]} if "C" in params and _TAKES_ALPHA else params


class Linear(Family):
    name, title, effort = "linear", "linear model", 0.5

    def __init__(self, rows: TrainingRows, params: Params, slopes: Floats, offsets: Floats) -> None:
        self.rows, self.params = rows, params
        self._slopes, self._offsets = slopes, offsets  # (outputs, prepared columns); (outputs,)

    @classmethod
    def choose(
        cls, rows: TrainingRows, splits: Splits, settings: FitSettings, progress: Progress
    ) -> Choice:
        X = fitted_preparation(rows).transform(rows.X)
        name, values = ("C", _CS) if rows.n_classes else ("alpha", _ALPHAS)
        engine = Engine(_estimator(rows), problem_of(X, rows), n_jobs=1, to_optimum=True)
        candidates = [_as_arguments({name: value}) for value in values]
        choice = choose_by_engine(engine, candidates, rows, splits, progress)
        return choice._replace(params={name: values[candidates.index(choice.params)]})

    @classmethod
    def fit(cls, rows: TrainingRows, params: Params, settings: FitSettings) -> Self:
        X = fitted_preparation(rows).transform(rows.X)
        model = _estimator(rows).set_params(**_as_arguments(params))
        model.fit(X, rows.y, **rows.weight_params)
        return cls(rows, params, np.atleast_2d(model.coef_), np.atleast_1d(model.intercept_))

    @cached_property
    def _preparation(self) -> Estimator:
        return fitted_preparation(self.rows)

    def outputs(self, X: Floats) -> Floats:
        sums = self._preparation.transform(X) @ self._slopes.T + self._offsets
        if not self.rows.n_classes:
            return sums
        if sums.shape[1] == 1:  # of two classes, only the second has a sum
            sums = np.hstack([np.zeros_like(sums), sums])
        return as_outputs(softmax(sums, axis=1), np.unique(self.rows.y), self.rows)

    def describe(self) -> str:
        if self.rows.n_classes:
            return f"logistic regression, C = {self.params['C']:.3g}"
        return f"ridge regression, penalty {self.params['alpha']:.3g}"

    def dump(self) -> Arrays:
        return {"slopes": self._slopes, "offsets": self._offsets}

    @classmethod
    def restore(cls, rows: TrainingRows, params: Params, arrays: Arrays) -> Self:
        return cls(rows, params, arrays["slopes"], arrays["offsets"])
