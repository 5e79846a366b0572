"""A linear model with a ridge penalty: least squares, or logistic regression.

On a wide table, it may keep only the columns that go most with the target.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from typing import Self

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression, Ridge

from kinfold._types import Floats, Ints, Params
from kinfold.columns import Targets
from kinfold.families._family import (
    Cost,
    Family,
    FitSettings,
    Rows,
    TableSize,
    Trial,
)
from kinfold.families._preparation import Preparation

_ALPHAS = np.logspace(5, -2, 15).tolist()  # the strongest penalty first, so that it wins a tie
_CS = np.logspace(-3, 1, 5).tolist()
_ROWS_PER_COLUMN = 2  # with fewer, a table is wide
_COUNTS_KEPT = (256, 64, 16, 8, 4)
_TAKES_ALPHA = "alpha" in LogisticRegression().get_params()  # from scikit-learn 1.10, for 1 / C


def _coefficients(
    X: Floats, targets: Targets, candidates: list[Params]
) -> list[tuple[Floats, Floats]]:
    """Each candidate's slopes and offsets."""
    found, ranking = [], cache(partial(_most_telling, X, targets))
    for n_kept, alike in groupby(candidates, key=lambda params: params.get("n_kept")):
        kept = slice(None) if n_kept is None else ranking()[:n_kept]
        for own, offsets in _penalised(X[:, kept], targets, list(alike)):
            slopes = np.zeros((len(own), X.shape[1]))
            slopes[:, kept] = own
            found.append((slopes, offsets))
    return found


def _most_telling(X: Floats, targets: Targets) -> Ints:
    """The columns by their squared correlation with the target, or with the classes."""
    weights = np.ones(len(X)) if targets.weights is None else targets.weights
    centred = X - np.average(X, axis=0, weights=weights)
    products = ((centred.T @ (weights[:, None] * targets.ideal)) ** 2).sum(axis=1)
    return np.argsort(-products / (weights @ centred**2 + 1e-9), kind="stable")


def _penalised(
    X: Floats, targets: Targets, candidates: list[Params]
) -> list[tuple[Floats, Floats]]:
    if targets.n_classes:
        return [_logistic(X, targets, params["C"]) for params in candidates]
    # As several targets with a penalty each, they share the products of the columns.
    ridge = Ridge(np.array([params["alpha"] for params in candidates]))
    ridge.fit(X, np.tile(targets.ideal, len(candidates)), targets.weights)
    slopes = ridge.coef_.reshape(len(candidates), 1, -1)
    return list(zip(slopes, np.reshape(ridge.intercept_, (-1, 1)), strict=True))


def _logistic(X: Floats, targets: Targets, C: float) -> tuple[Floats, Floats]:
    model = LogisticRegression(max_iter=1000, **{"alpha": 1 / C} if _TAKES_ALPHA else {"C": C})
    model.fit(X, targets.y, sample_weight=targets.weights)
    slopes, offsets = np.zeros((targets.n_classes, X.shape[1])), np.full(targets.n_classes, -np.inf)
    offsets[model.classes_] = 0
    fitted = model.classes_[-len(model.coef_) :]  # of two classes, only the second has a sum
    slopes[fitted], offsets[fitted] = model.coef_, model.intercept_
    return slopes, offsets


def _outputs(prepared: Floats, slopes: Floats, offsets: Floats) -> Floats:
    sums = prepared @ slopes.T + offsets
    return softmax(sums, axis=1) if len(offsets) > 1 else sums


@dataclass
class Linear(Family):
    title = "linear model"

    params: Params
    preparation: Preparation
    slopes: Floats  # as (outputs, prepared columns)
    offsets: Floats  # a class that training lacked has −∞

    @classmethod
    def candidates(cls, size: TableSize, haste: int = 1) -> list[Params]:
        usual = [{"C": C} for C in _CS] if size.n_classes else [{"alpha": a} for a in _ALPHAS]
        is_wide = size.n_rows < _ROWS_PER_COLUMN * size.n_columns and not size.n_naive
        counts = [count for count in _COUNTS_KEPT if is_wide and 2 * count <= size.n_columns]
        return usual + [params | {"n_kept": count} for count in counts for params in usual]

    @classmethod
    def cost(cls, size: TableSize, haste: int = 1) -> Cost:
        n_cells, n_outputs = size.n_rows * size.n_columns, max(1, 2 * size.n_classes)
        return Cost(0.02 + 2e-7 * n_cells * n_outputs, 2e-8 * size.n_columns * n_outputs)

    @classmethod
    def try_out(
        cls, rows: Rows, tests: Sequence[Rows], candidates: list[Params], settings: FitSettings
    ) -> Trial:
        preparation = Preparation.fit(rows.X, rows.categorical)
        fits = _coefficients(preparation.transform(rows.X), rows.targets, candidates)
        prepared = (preparation.transform(test.X) for test in tests)
        return Trial([np.stack([_outputs(X, *fit) for fit in fits]) for X in prepared])

    @classmethod
    def fit(cls, rows: Rows, params: Params, settings: FitSettings) -> Self:
        preparation = Preparation.fit(rows.X, rows.categorical)
        [fit] = _coefficients(preparation.transform(rows.X), rows.targets, [params])
        return cls(params, preparation, *fit)

    def outputs(self, X: Floats) -> Floats:
        return _outputs(self.preparation.transform(X), self.slopes, self.offsets)

    def describe(self) -> str:
        on = f" on {self.params['n_kept']} features" if "n_kept" in self.params else ""
        if "C" in self.params:
            return f"logistic regression{on}, C = {self.params['C']:.3g}"
        return f"ridge regression{on}, penalty {self.params['alpha']:.3g}"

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
