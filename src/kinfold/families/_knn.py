"""Plain k-NN: its grid, its description, and the fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Self

import numpy as np

from kinfold._flags import DISTANCES, WEIGHTS
from kinfold._kernel_cache import is_compiled
from kinfold._types import Estimator, Floats, Ints, Params
from kinfold.engine import Engine
from kinfold.estimators import (
    Influences,
    KNeighborsClassifier,
    KNeighborsRegressor,
    find_influences,
)
from kinfold.families._family import (
    Cost,
    Family,
    FitSettings,
    Rows,
    TableSize,
    Trial,
    as_outputs,
    estimator_outputs,
)
from kinfold.families._preparation import Preparation
from kinfold.runtime import Progress
from kinfold.scoring import Fold, Problem, Scoring, Splits
from kinfold.search import grid_candidates

_N_KS = 28
_LARGEST_K_IN_BLEND = 100
_MAX_GRAPH = 60_000_000  # rows × k
_WEIGHT_TITLES = {"uniform": "equal", "distance": "inverse-distance", "gaussian": "Gaussian"}
_ROUNDING = 1e-6  # within which two classes' votes may be tied


def knn_estimator(n_classes: int) -> Estimator:
    return KNeighborsClassifier(vote_ties="nearest") if n_classes else KNeighborsRegressor()


def default_ks(n_rows: int, largest_usable: int) -> list[int]:
    """From 1 to 2.5 √n, evenly on a log scale."""
    largest = max(1, min(round(2.5 * sqrt(n_rows)), _MAX_GRAPH // n_rows, largest_usable))
    return np.unique(np.geomspace(1, largest, _N_KS).round().astype(int)).tolist()


def default_sigmas(rows: Rows, scaling: str) -> list[float]:
    """Fractions of the typical distance between rows, which grows as the root of the features."""
    unit = {"minmax": 0.25, "maxabs": 0.25}.get(scaling, 1.0)
    typical = unit * sqrt(rows.X.shape[1])
    if scaling == "none":
        typical = sqrt(np.where(rows.categorical, 1, np.nanvar(rows.X, axis=0)).sum()) or 1.0
    return _fractions_of(typical)


def _fractions_of(typical: float) -> list[float]:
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


@dataclass
class Knn(Family):
    title, by_default, needs_rows = "plain k-NN", False, True

    params: Params
    preparation: Preparation
    rows: Rows
    threads: int | None = None

    @classmethod
    def candidates(cls, size: TableSize, haste: int = 1) -> list[Params]:
        sigmas = _fractions_of(sqrt(size.n_columns))[1:3]
        ks = default_ks(size.n_rows, _LARGEST_K_IN_BLEND)
        return grid_candidates(knn_grids(ks=ks[::-2] + ks[: 1 - len(ks) % 2], sigmas=sigmas))

    @classmethod
    def cost(cls, size: TableSize, haste: int = 1) -> Cost:
        return Cost(0.1, 3e-5 + 1e-10 * size.n_rows * size.n_columns)

    @classmethod
    def seconds_to_compile(cls) -> float:
        return 0.0 if is_compiled("scan") else 15.0

    @classmethod
    def try_out(
        cls, rows: Rows, tests: Sequence[Rows], candidates: list[Params], settings: FitSettings
    ) -> Trial:
        possible = np.array([params["n_neighbors"] <= len(rows) for params in candidates])
        # The last has one neighbour, and stands in for those with more than there are rows.
        tried = [
            params if ok else candidates[-1]
            for params, ok in zip(candidates, possible, strict=True)
        ]
        trial = _trial_on_one_graph(rows, tests, tried, settings.threads)
        for outputs in trial.outputs:
            outputs[~possible] = np.nan
        return trial

    @classmethod
    def fit(cls, rows: Rows, params: Params, settings: FitSettings) -> Self:
        model = cls(params, Preparation.fit(rows.X, rows.categorical), rows, settings.threads)
        model.outputs(rows.X[:1])  # so that any failure comes now
        return model

    @cached_property
    def _estimator(self) -> Estimator:
        targets = self.rows.targets
        knn = knn_estimator(targets.n_classes).set_params(**self.params, n_jobs=self.threads)
        return knn.fit(self.preparation.transform(self.rows.X), targets.y, targets.weights)

    def outputs(self, X: Floats) -> Floats:
        prepared = self.preparation.transform(X)
        return estimator_outputs(self._estimator, prepared, self.rows.targets.n_classes)

    def likeliest(self, X: Floats, outputs: Floats) -> Ints:
        """A tied vote goes to the class with the nearest row."""
        classes = outputs.argmax(axis=1)
        tied = (outputs >= outputs.max(axis=1, keepdims=True) - _ROUNDING).sum(axis=1) > 1
        if tied.any():
            classes[tied] = self._estimator.predict(self.preparation.transform(X[tied]))
        return classes

    def influences(self, X: Floats, limit: int | None) -> Influences:
        return find_influences(self._estimator, self.preparation.transform(X), limit)

    def describe(self) -> str:
        params = self.params
        distance = params["metric"].capitalize().replace("Cosine", "cosine")
        weighting = f"{_WEIGHT_TITLES[params['weights']]} weights"
        if "sigma" in params:
            weighting += f" with σ = {params['sigma']:.3g}"
        return f"k = {params['n_neighbors']}, {distance} distance, {weighting}"

    def to_state(self) -> Params:
        return {"preparation": self.preparation.to_state()}

    @classmethod
    def from_state(cls, params: Params, state: Params, rows: Rows | None) -> Self:
        assert rows is not None
        return cls(params, Preparation.from_state(state["preparation"]), rows)


def _trial_on_one_graph(
    rows: Rows, tests: Sequence[Rows], candidates: list[Params], threads: int
) -> Trial:
    targets, preparation = rows.targets, Preparation.fit(rows.X, rows.categorical)
    X = preparation.transform(np.vstack([rows.X, *(test.X for test in tests)]))
    # The engine wants a target for every row, and is not shown those of the tests.
    padding = np.arange(len(X)).clip(max=len(rows) - 1)
    weights = {} if targets.weights is None else {"sample_weight": targets.weights[padding]}
    engine = Engine(
        knn_estimator(targets.n_classes), Problem(X, targets.y[padding], weights), threads
    )
    method = "predict_proba" if targets.n_classes else "predict"
    splits = Splits([Fold(np.arange(len(rows)), np.arange(len(rows), len(X)))])
    scoring = Scoring((), False, "raise", keep=(method,))
    [table] = engine.score(candidates, [splits], scoring, Progress())
    classes = np.unique(targets.y)
    responses = (table.responses(number)[method] for number in range(len(candidates)))
    outputs = np.stack([as_outputs(found, classes, targets.n_classes) for found in responses])
    return Trial(np.split(outputs, np.cumsum([len(test) for test in tests])[:-1], axis=1))


FAMILY = Knn
