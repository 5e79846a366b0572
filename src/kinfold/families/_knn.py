"""Plain k-NN: its pipeline, its grid, its description, and the fitted model."""

from collections.abc import Sequence
from functools import cached_property
from math import sqrt

import numpy as np
from sklearn.pipeline import Pipeline

from kinfold._flags import DISTANCES, WEIGHTS
from kinfold._types import Array, Floats, Params
from kinfold.estimators import (
    Influences,
    KNeighborsClassifier,
    KNeighborsRegressor,
    find_influences,
    make_rule,
)
from kinfold.families._preparation import prepared
from kinfold.families._rows import TrainingRows

_N_KS = 28
_MAX_GRAPH = 60_000_000  # rows × k
_WEIGHT_TITLES = {"uniform": "equal", "distance": "inverse-distance", "gaussian": "Gaussian"}


def knn_pipeline(rows: TrainingRows, scaling: str, params: Params | None = None) -> Pipeline:
    knn = KNeighborsClassifier(vote_ties="nearest") if rows.n_classes else KNeighborsRegressor()
    return prepared(knn.set_params(**params or {}), rows.categorical, scaling)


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


class Knn:
    """k-NN with chosen settings. Its rows are the model, so there is nothing else to save."""

    def __init__(self, rows: TrainingRows, params: Params, scaling: str = "standard") -> None:
        self.rows, self.params, self.scaling = rows, params, scaling

    def check(self) -> None:
        """Settings from a file may be anything."""
        settings = dict(self.params)
        if settings.pop("metric") not in DISTANCES or settings["weights"] not in WEIGHTS:
            raise ValueError("it names an unknown distance or weighting")
        knn_pipeline(self.rows, self.scaling, self.params)
        if make_rule(**settings).k > len(self.rows.y):
            raise ValueError("it asks for more neighbours than it has rows")

    @cached_property
    def pipeline(self) -> Pipeline:
        return knn_pipeline(self.rows, self.scaling, self.params).fit(self.rows.X, self.rows.y)

    def describe(self) -> str:
        params = self.params
        distance = params["metric"].capitalize().replace("Cosine", "cosine")
        weighting = f"{_WEIGHT_TITLES[params['weights']]} weights"
        if "sigma" in params:
            weighting += f" with σ = {params['sigma']:.3g}"
        return f"k = {params['n_neighbors']}, {distance} distance, {weighting}"

    def predict(self, X: Floats) -> Array:
        return self.pipeline.predict(X)

    def predict_proba(self, X: Floats) -> Floats:
        probabilities = np.zeros((len(X), self.rows.n_classes))
        probabilities[:, self.pipeline.classes_] = self.pipeline.predict_proba(X)
        return probabilities

    def influences(self, X: Floats, limit: int | None) -> Influences:
        return find_influences(self.pipeline[-1], self.pipeline[0].transform(X), limit)
