"""Compile every kernel ahead of time, by running jobs that are just too large for plain NumPy."""

import numpy as np
from sklearn.linear_model import Lasso
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kinfold import _kernel_cache
from kinfold._errors import SetupError
from kinfold.columns import Targets
from kinfold.estimators import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    LearnedKNeighborsClassifier,
    LearnedKNeighborsRegressor,
)
from kinfold.families import FAMILIES, FitSettings, Rows
from kinfold.search import GridSearchCV

_ROWS = 1500
_POWERS = 1, 2, 1.5, 1.2, np.inf  # one for each form of distance


def compile_kernels() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(_ROWS, 3))
    y = X.sum(axis=1) + rng.normal(size=_ROWS)
    labels = y > 0

    far_apart = X + 1e6 * labels[:, None]  # so that brute force also measures by differences
    for p in _POWERS:
        for algorithm in ("brute", "kd_tree"):
            KNeighborsRegressor(p=p, algorithm=algorithm).fit(far_apart, y).predict(far_apart)
    KNeighborsRegressor().fit(X > 0, y).predict(X)  # crowds of equal rows

    for model, target, scoring in (
        (KNeighborsRegressor(), y, "r2"),
        (KNeighborsClassifier(), labels, "f1"),
    ):
        pipeline = make_pipeline(StandardScaler(), model)
        grid = {f"{pipeline.steps[-1][0]}__n_neighbors": [1, 5]}
        GridSearchCV(pipeline, grid, scoring=scoring).fit(X, target)
    GridSearchCV(Lasso(), {"alpha": [0.1, 1]}, to_optimum=True).fit(X, y)
    LearnedKNeighborsRegressor(random_state=0).fit(X, y).predict(X)
    LearnedKNeighborsClassifier(random_state=0).fit(X, labels).predict_proba(X)
    if _kernel_cache.unsaved:
        raise SetupError(
            f"The compiled kernels could not be saved: {_kernel_cache.unsaved[0]}. Set "
            "NUMBA_CACHE_DIR to a writable folder with room, now and when Kinfold runs."
        )
    rows = Rows(X, np.zeros(X.shape[1], bool), Targets(y, 0))
    FAMILIES["gaussian-process"].fit(rows, {}, FitSettings()).outputs(X)
