"""Plain k-NN: its pipeline, its grid, its description, and the fitted model."""

from collections.abc import Sequence
from functools import cached_property
from math import sqrt
from typing import Self

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from kinfold._flags import DISTANCES, SCALINGS, WEIGHTS
from kinfold._types import Array, Estimator, Floats, Params
from kinfold.engine import Engine
from kinfold.estimators import (
    Influences,
    KNeighborsClassifier,
    KNeighborsRegressor,
    find_influences,
    make_rule,
)
from kinfold.families._family import (
    Arrays,
    Choice,
    Family,
    FitSettings,
    choose_by_engine,
    estimator_outputs,
    problem_of,
)
from kinfold.families._preparation import fitted_preparation, prepared
from kinfold.families._rows import TrainingRows
from kinfold.runtime import Progress
from kinfold.scoring import Splits
from kinfold.search import grid_candidates

_N_KS = 28
_LARGEST_K_IN_BLEND = 100
_MAX_GRAPH = 60_000_000  # rows × k
_WEIGHT_TITLES = {"uniform": "equal", "distance": "inverse-distance", "gaussian": "Gaussian"}


def _estimator(rows: TrainingRows) -> Estimator:
    return KNeighborsClassifier(vote_ties="nearest") if rows.n_classes else KNeighborsRegressor()


def knn_pipeline(rows: TrainingRows, scaling: str, params: Params | None = None) -> Pipeline:
    return prepared(_estimator(rows).set_params(**params or {}), rows.categorical, scaling)


def default_ks(n_rows: int, largest_usable: int) -> list[int]:
    """From 1 to 2.5 √n, evenly on a log scale."""
    largest = max(1, min(round(2.5 * sqrt(n_rows)), _MAX_GRAPH // n_rows, largest_usable))
    return np.unique(np.geomspace(1, largest, _N_KS).round().astype(int)).tolist()


def default_sigmas(rows: TrainingRows, scaling: str) -> list[float]:
    """Fractions of the typical distance between rows, which grows as the root of the features."""
    unit = {"minmax": 0.25, "maxabs": 0.25}.get(scaling, 1.0)
    typical = unit * sqrt(rows.X.shape[1])
    if scaling == "none":
        typical = sqrt(np.where(rows.categorical, 1, np.nanvar(rows.X, axis=0)).sum()) or 1.0
    return [float(f"{typical * fraction:.2g}") for fraction in (0.1, 0.2, 0.4, 0.8)]


def knn_grids(
    *,
    ks: Sequence[int],
    sigmas: Sequence[float],
    distances: Sequence[str] = (),
    weights: Sequence[str] = (),
) -> list[Params]:
    """Gaussian weights have a grid of their own, since only they have a σ.

    The first of tied candidates wins, so names go in one fixed order, however they were given.
    """
    shared = {
        "metric": [name for name in DISTANCES if name in (distances or DISTANCES[:2])],
        "n_neighbors": list(ks),
    }
    weights = [name for name in WEIGHTS if name in (weights or WEIGHTS)]
    grids: list[Params] = []
    if plain := [name for name in weights if name != "gaussian"]:
        grids.append(shared | {"weights": plain})
    if "gaussian" in weights:
        grids.append(shared | {"sigma": list(sigmas), "weights": ["gaussian"]})
    return grids


class Knn(Family):
    """Its rows are the model, so there is nothing else to save."""

    name, title, effort = "knn", "plain k-NN", 1.0

    def __init__(
        self,
        rows: TrainingRows,
        params: Params,
        scaling: str | None = None,
        threads: int | None = None,
    ) -> None:
        """With `scaling` it is prepared as `tune` prepares it, and without as in a blend."""
        self.rows, self.params, self.scaling, self._threads = rows, params, scaling, threads

    @classmethod
    def choose(
        cls, rows: TrainingRows, splits: Splits, settings: FitSettings, progress: Progress
    ) -> Choice:
        largest = min(_LARGEST_K_IN_BLEND, int(splits.train_sizes.min()))
        grids = knn_grids(
            ks=default_ks(len(rows), largest)[::-2], sigmas=default_sigmas(rows, "standard")[1:3]
        )
        X = fitted_preparation(rows).transform(rows.X)
        engine = Engine(_estimator(rows), problem_of(X, rows), n_jobs=settings.threads)
        return choose_by_engine(engine, grid_candidates(grids), rows, splits, progress)

    @classmethod
    def fit(cls, rows: TrainingRows, params: Params, settings: FitSettings) -> Self:
        model = cls(rows, params, threads=settings.threads)
        model.outputs(rows.X[:1])  # so that any failure comes now
        return model

    @cached_property
    def pipeline(self) -> Pipeline:
        rows = self.rows
        if self.scaling is not None:
            return knn_pipeline(rows, self.scaling, self.params).fit(rows.X, rows.y)
        prepare = fitted_preparation(rows)
        knn = _estimator(rows).set_params(**self.params, n_jobs=self._threads)
        return make_pipeline(prepare, knn.fit(prepare.transform(rows.X), rows.y, rows.weights))

    def outputs(self, X: Floats) -> Floats:
        return estimator_outputs(self.pipeline, X, self.rows)

    def predict(self, X: Floats) -> Array:
        return self.pipeline.predict(X)

    def influences(self, X: Floats, limit: int | None) -> Influences:
        return find_influences(self.pipeline[-1], self.pipeline[0].transform(X), limit)

    def describe(self) -> str:
        params = self.params
        distance = params["metric"].capitalize().replace("Cosine", "cosine")
        weighting = f"{_WEIGHT_TITLES[params['weights']]} weights"
        if "sigma" in params:
            weighting += f" with σ = {params['sigma']:.3g}"
        return f"k = {params['n_neighbors']}, {distance} distance, {weighting}"

    def dump(self) -> Arrays:
        return {}

    @classmethod
    def restore(cls, rows: TrainingRows, params: Params, arrays: Arrays) -> Self:
        return cls(rows, params)

    def check(self) -> None:
        """Settings from a file may be anything."""
        settings = dict(self.params)
        if settings.pop("metric") not in DISTANCES or settings["weights"] not in WEIGHTS:
            raise ValueError("it names an unknown distance or weighting")
        if self.scaling not in SCALINGS:
            raise ValueError("it names an unknown scaling")
        _estimator(self.rows).set_params(**self.params)
        if make_rule(**settings).k > len(self.rows):
            raise ValueError("it asks for more neighbours than it has rows")
