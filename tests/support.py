"""Data and comparisons that several test files use."""

import naive
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn import model_selection as ms
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import kinfold


def table(kind="plain", n=90, seed=0):
    """Features with a given difficulty, a numeric target and three classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3)) * [1, 10, 0.1] + [0, 100, -5]
    signal = X[:, 0] + X[:, 1] / 10 - 10
    if kind == "outlier":
        X[rng.integers(n), 1] = 1e5
    elif kind == "constant":
        X = np.column_stack([X, np.full(n, 0.1), np.arange(n) == 7])
    elif kind == "skewed":
        X = np.exp(2 * rng.normal(size=(n, 3)))
    elif kind == "offset":
        X[:, 1] += 1.7e9
    elif kind == "lattice":
        X = np.column_stack([signal.round(), rng.integers(0, 3, (n, 2))]) / 10
    elif kind == "duplicates":
        X = X[rng.integers(0, n // 6, n)]
    y = signal + rng.normal(size=n)
    return X, y, np.digitize(y, np.quantile(y, [0.4, 0.7]))


def pipeline(preprocessing, model):
    return Pipeline([("prep", preprocessing or "passthrough"), ("knn", model)])


def knn_grid(**values):
    return {f"knn__{name}": value for name, value in values.items()}


def assert_same_scores(ours, theirs):
    """Every score column of two searches' `cv_results_`, split by split."""
    assert ours.cv_results_["params"] == theirs.cv_results_["params"]
    keys = [key for key in theirs.cv_results_ if key.startswith("split")]
    assert keys
    for key in keys:
        assert_allclose(
            ours.cv_results_[key], theirs.cv_results_[key], rtol=1e-9, atol=1e-9, err_msg=key
        )


def compare(ours, theirs, grid, X, y, *, fit=None, **settings):
    settings = {
        "scoring": "neg_mean_squared_error",
        "refit": False,
        "error_score": "raise",
    } | settings
    search = kinfold.GridSearchCV(ours, grid, **settings).fit(X, y, **fit or {})
    assert_same_scores(search, ms.GridSearchCV(theirs, grid, **settings).fit(X, y, **fit or {}))
    return search


def against_naive(preprocessing, X, y, grid, classify=False, **settings):
    ours = kinfold.KNeighborsClassifier() if classify else kinfold.KNeighborsRegressor()
    slow = naive.Classifier() if classify else naive.Regressor()
    return compare(
        pipeline(preprocessing, ours), pipeline(preprocessing, slow), grid, X, y, **settings
    )


_ENCODE = ColumnTransformer(
    [("scale", StandardScaler(), ["a", "b", "c"]), ("encode", OneHotEncoder(), ["kind"])]
)
ESTIMATORS = {
    "k-NN": (KNeighborsClassifier(), {"n_neighbors": [2, 7], "weights": ["uniform", "distance"]}),
    "linear": (Ridge(), {"alpha": [0.1, 1.0, 10.0, 100.0]}),
    "forest": (RandomForestClassifier(3, random_state=0), {"max_depth": [1, 2, 4, None]}),
    "columns": (pipeline(_ENCODE, Ridge()), knn_grid(alpha=[0.1, 1.0, 10.0, 100.0])),
}


def frame(kind):
    """Data for one of the `ESTIMATORS`."""
    X, y, labels = table(n=150)
    X = pd.DataFrame(X, columns=["a", "b", "c"])
    if kind == "columns":
        X["kind"] = np.array(["x", "y"])[np.arange(150) % 2]
    return X, labels if is_classifier(ESTIMATORS[kind][0]) else y


def reviews(n=300, seed=0):
    """Texts of made-up words, whose score rises with `splendid` and falls with `dreadful`."""
    rng = np.random.default_rng(seed)
    fillers = ["".join(rng.choice(list("aeioukmnt"), 5)) for _ in range(80)]
    signs = rng.integers(-1, 2, n)
    texts = [
        " ".join(rng.permutation([*rng.choice(fillers, 7), ("fine", "splendid", "dreadful")[sign]]))
        for sign in signs
    ]
    return pd.DataFrame({"review": texts, "score": 3 + signs + rng.normal(0, 0.3, n)})


def people(n=60, seed=0):
    """A small table with a column of each type."""
    rng = np.random.default_rng(seed)
    height, city = rng.normal(170, 9, n).round(1), rng.choice(["Zürich", "Oslo, NO", "Lima"], n)
    return pd.DataFrame(
        {
            "height": height,
            "mass": np.where(rng.random(n) < 0.1, np.nan, rng.normal(4000, 500, n).round(2)),
            "city": city,
            "member": rng.random(n) < 0.5,
            "joined": pd.Timestamp("2021-01-13") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "size": np.where(
                height + 6 * (city == "Lima") + rng.normal(0, 3, n) > 172, "tall", "short"
            ),
        }
    )
