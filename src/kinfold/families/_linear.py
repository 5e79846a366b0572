"""A linear model with a ridge penalty: least squares, or logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from kinfold._types import Estimator, Floats, Params
from kinfold.families._family import (
    Cost,
    Family,
    FitSettings,
    Rows,
    TableSize,
    Trial,
    trial_by_engine,
)
from kinfold.families._preparation import Preparation

_ALPHAS = np.logspace(5, -2, 15).tolist()  # the strongest penalty first, so that it wins a tie
_CS = np.logspace(-3, 1, 5).tolist()
_TAKES_ALPHA = "alpha" in LogisticRegression().get_params()  # from scikit-learn 1.10, for 1 / C


def _estimator(n_classes: int) -> Estimator:
    return LogisticRegression(max_iter=1000) if n_classes else Ridge()


def _as_arguments(params: Params) -> Params:
    """A model file says C, whichever scikit-learn wrote it."""
    return {"alpha": 1 / params["C"]} if "C" in params and _TAKES_ALPHA else params


@dataclass
class Linear(Family):
    title = "linear model"

    params: Params
    preparation: Preparation
    slopes: Floats  # as (outputs, prepared columns)
    offsets: Floats  # a class that training lacked has −∞

    @classmethod
    def candidates(cls, size: TableSize, haste: int = 1) -> list[Params]:
        return [{"C": C} for C in _CS] if size.n_classes else [{"alpha": a} for a in _ALPHAS]

    @classmethod
    def cost(cls, size: TableSize, haste: int = 1) -> Cost:
        n_cells, n_outputs = size.n_rows * size.n_columns, max(1, 2 * size.n_classes)
        return Cost(0.02 + 2e-7 * n_cells * n_outputs, 2e-8 * size.n_columns * n_outputs)

    @classmethod
    def try_out(
        cls, rows: Rows, tests: Sequence[Rows], candidates: list[Params], settings: FitSettings
    ) -> Trial:
        arguments = [_as_arguments(params) for params in candidates]
        return trial_by_engine(_estimator(rows.targets.n_classes), rows, tests, arguments, 1)

    @classmethod
    def fit(cls, rows: Rows, params: Params, settings: FitSettings) -> Self:
        preparation, targets = Preparation.fit(rows.X, rows.categorical), rows.targets
        model = _estimator(targets.n_classes).set_params(**_as_arguments(params))
        model.fit(preparation.transform(rows.X), targets.y, sample_weight=targets.weights)
        if not targets.n_classes:
            return cls(params, preparation, model.coef_[None], np.array([model.intercept_]))
        slopes = np.zeros((targets.n_classes, model.coef_.shape[1]))
        offsets = np.full(targets.n_classes, -np.inf)
        offsets[model.classes_] = 0
        fitted = model.classes_[-len(model.coef_) :]  # of two classes, only the second has a sum
        slopes[fitted], offsets[fitted] = model.coef_, model.intercept_
        return cls(params, preparation, slopes, offsets)

    def outputs(self, X: Floats) -> Floats:
        sums = self.preparation.transform(X) @ self.slopes.T + self.offsets
        return softmax(sums, axis=1) if len(self.offsets) > 1 else sums

    def describe(self) -> str:
        if "C" in self.params:
            return f"logistic regression, C = {self.params['C']:.3g}"
        return f"ridge regression, penalty {self.params['alpha']:.3g}"

    def to_state(self) -> Params:
        return {
            "preparation": self.preparation.to_state(),
            "slopes": self.slopes,
            "offsets": self.offsets,
        }

    @classmethod
    def from_state(cls, params: Params, state: Params, rows: Rows | None) -> Self:
        preparation = Preparation.from_state(state["preparation"])
        return cls(params, preparation, state["slopes"], state["offsets"])


FAMILY = Linear
