"""Small tables for the families and the blend."""

import numpy as np
import pandas as pd

from kinfold.blend import Recipe, fit_blend
from kinfold.columns import Encoders, Targets
from kinfold.families import Rows
from kinfold.runtime import Progress, current_executor
from kinfold.tables import read_features


def make_table(n_classes, n=150, seed=0):
    """Two numbers, one with gaps, and a category with gaps; and their targets."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    frame["kind"] = rng.choice(["p", "q", "r", None], n)
    y = np.sin(2 * frame["a"]) + frame["b"] + (frame["kind"] == "q") + rng.normal(0, 0.3, n)
    frame.loc[rng.random(n) < 0.1, "b"] = np.nan
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    return read_features(frame)[1], Targets(np.asarray(y), n_classes)


def make_rows(n_classes, n=150, seed=0):
    table, targets = make_table(n_classes, n, seed)
    encoders, X = Encoders.fit(table, targets)
    return Rows(X, encoders.categorical, targets)


def blend_of(table, targets, **settings):
    return fit_blend(
        table, targets, Recipe(**{"n_folds": 2} | settings), current_executor(1), Progress()
    )
