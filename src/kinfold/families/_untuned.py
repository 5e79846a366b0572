"""The usual models with their usual settings, which `compare` sets beside k-NN."""

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV

from kinfold._types import Estimator
from kinfold.families._preparation import prepared
from kinfold.families._rows import TrainingRows


def untuned_models(rows: TrainingRows, *, guess_median: bool, seed: int) -> dict[str, Estimator]:
    boosting = {"early_stopping": False, "random_state": seed}
    if rows.n_classes:
        constant, linear = DummyClassifier(), LogisticRegression(max_iter=2000)
        trees = HistGradientBoostingClassifier(**boosting)
    else:
        constant = DummyRegressor(strategy="median" if guess_median else "mean")
        linear, trees = RidgeCV(np.logspace(-3, 3, 7)), HistGradientBoostingRegressor(**boosting)
    return {
        "constant guess": constant,
        "linear model": prepared(linear, rows.categorical, "standard"),
        "gradient boosting": prepared(trees, rows.categorical, "none"),
    }
