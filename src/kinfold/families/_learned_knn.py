"""k-NN with a learned distance. It tunes itself, so the splits only measure it."""

import json
from typing import Self

import numpy as np

from kinfold._threads import blocks
from kinfold._types import Estimator, Floats, Params
from kinfold.estimators import (
    Influences,
    LearnedKNeighborsClassifier,
    LearnedKNeighborsRegressor,
    dump_learned,
    restore_learned,
)
from kinfold.families._family import Arrays, Choice, Family, FitSettings, estimator_outputs
from kinfold.families._rows import TrainingRows
from kinfold.runtime import Progress
from kinfold.scoring import Splits

_EXPLAINED_AT_ONCE = 2000


def _kind(rows: TrainingRows) -> Estimator:
    return LearnedKNeighborsClassifier if rows.n_classes else LearnedKNeighborsRegressor


class LearnedKnn(Family):
    name, title, effort = "learned-knn", "learned k-NN", 5.0

    def __init__(self, rows: TrainingRows, params: Params, model: Estimator) -> None:
        self.rows, self.params, self._model = rows, params, model

    @classmethod
    def choose(
        cls, rows: TrainingRows, splits: Splits, settings: FitSettings, progress: Progress
    ) -> Choice:
        held_out = []
        for fold in splits:
            held_out.append(cls.fit(rows.take(fold.train), {}, settings).outputs(rows.X[fold.test]))
            progress.advance(1 / len(splits))
        return Choice({}, np.vstack(held_out))

    @classmethod
    def fit(cls, rows: TrainingRows, params: Params, settings: FitSettings) -> Self:
        model = _kind(rows)(
            categorical_features=np.flatnonzero(rows.categorical).tolist(),
            random_state=settings.seed % 2**32,
            n_jobs=settings.threads,
        )
        model.fit(rows.X, rows.y, rows.weights, groups=rows.groups, time=rows.time)
        return cls(rows, params, model)

    def outputs(self, X: Floats) -> Floats:
        return estimator_outputs(self._model, X, self.rows)

    def influences(self, X: Floats, limit: int | None) -> Influences:
        parts = []
        for block in blocks(len(X), _EXPLAINED_AT_ONCE):
            why = self._model.explain(X[block])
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

    def dump(self) -> Arrays:
        values, arrays = dump_learned(self._model)
        values["params"]["n_jobs"] = None  # the machine that loads it decides
        return arrays | {"json": np.frombuffer(json.dumps(values).encode(), np.uint8)}

    @classmethod
    def restore(cls, rows: TrainingRows, params: Params, arrays: Arrays) -> Self:
        values = json.loads(arrays["json"].tobytes())
        return cls(rows, params, restore_learned(_kind(rows), values, arrays))
