"""k-NN with a learned distance. It tunes itself, so it has one candidate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from kinfold._kernel_cache import is_compiled
from kinfold._threads import blocks
from kinfold._types import Estimator, Floats, Params
from kinfold.estimators import (
    Influences,
    LearnedKNeighborsClassifier,
    LearnedKNeighborsRegressor,
    dump_learned,
    restore_learned,
)
from kinfold.families._family import Cost, Family, FitSettings, Rows, TableSize, estimator_outputs

_EXPLAINED_AT_ONCE = 2000


def _kind(n_classes: int) -> Estimator:
    return LearnedKNeighborsClassifier if n_classes else LearnedKNeighborsRegressor


@dataclass
class LearnedKnn(Family):
    title, by_default, needs_rows = "learned k-NN", False, True

    params: Params
    estimator: Estimator
    n_classes: int

    @classmethod
    def cost(cls, size: TableSize, haste: int = 1) -> Cost:
        width = (size.n_columns + 10) / 30
        return Cost(
            0.1 + 1.2e-3 * size.n_rows**0.75 * width, (2e-5 + 2.5e-7 * size.n_rows**0.5) * width
        )

    @classmethod
    def seconds_to_compile(cls) -> float:
        return 0.0 if is_compiled("leave_one_out") else 20.0

    @classmethod
    def fit(cls, rows: Rows, params: Params, settings: FitSettings) -> Self:
        targets = rows.targets
        estimator = _kind(targets.n_classes)(
            categorical_features=np.flatnonzero(rows.categorical).tolist(),
            random_state=settings.seed % 2**32,
            n_jobs=settings.threads,
        )
        estimator.fit(rows.X, targets.y, targets.weights, groups=targets.groups, time=targets.time)
        return cls(params, estimator, targets.n_classes)

    def outputs(self, X: Floats) -> Floats:
        return estimator_outputs(self.estimator, X, self.n_classes)

    def influences(self, X: Floats, limit: int | None) -> Influences:
        parts = []
        for block in blocks(len(X), _EXPLAINED_AT_ONCE):
            why = self.estimator.explain(X[block])
            parts.append([a[:, :limit].copy() for a in (why.rows, why.distances, why.weights)])
        rows, distances, weights = (np.vstack(part) for part in zip(*parts, strict=True))
        return Influences(
            queries=np.repeat(np.arange(len(X)), rows.shape[1]),
            rows=rows.ravel(),
            distances=distances.ravel(),
            weights=weights.ravel(),
            counts=np.full(len(X), why.rows.shape[1]),
        )

    def describe(self) -> str:
        return "a distance learned from the rows"

    def to_state(self) -> Params:
        description, arrays = dump_learned(self.estimator)
        description["params"]["n_jobs"] = None  # the machine that loads it decides
        return {"description": description, "arrays": arrays}

    @classmethod
    def from_state(cls, params: Params, state: Params, rows: Rows | None) -> Self:
        assert rows is not None
        n_classes = rows.targets.n_classes
        estimator = restore_learned(_kind(n_classes), state["description"], state["arrays"])
        return cls(params, estimator, n_classes)


FAMILY = LearnedKnn
