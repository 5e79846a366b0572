"""Tables of few distinct points, whose copies are merged, against the naive k-NN."""

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler
from support import against_naive, knn_grid, pipeline

import kinfold
from kinfold.neighbors import _index

pytestmark = pytest.mark.usefixtures("plain_and_kernels")

GRID = knn_grid(n_neighbors=[1, 7], weights=["uniform", "distance"], ties=["share", "first"])


def crowded(n, seed=0):
    """Three points with many copies, and a few rows scattered among them."""
    rng = np.random.default_rng(seed)
    X = np.array([[0.0, 0], [2, 0], [0, 2]])[rng.integers(0, 3, n)]
    X[rng.choice(n, 12, replace=False)] = rng.integers(-1, 4, (12, 2))
    y = X.sum(axis=1) + rng.normal(size=n)
    return X, y, np.digitize(y, [1, 2]), rng.choice([0, 1, 3.0], n, p=[0.1, 0.6, 0.3])


@pytest.fixture
def depths(monkeypatch):
    """The depth of each shortlist that is made."""
    asked, shortlist = [], _index.NeighbourIndex.shortlist

    def recording(index, prepared, which, depth):
        asked.extend([depth] * len(which))
        return shortlist(index, prepared, which, depth)

    monkeypatch.setattr(_index.NeighbourIndex, "shortlist", recording)
    return asked


@pytest.mark.parametrize("algorithm", ["brute", "kd_tree", "ball_tree"])
@pytest.mark.parametrize("far", [-999_999_999, 1e15, 3.4e38])
@pytest.mark.parametrize("p", [1, 2, np.inf])
def test_rows_that_only_float32_would_tie_need_no_deep_lists(algorithm, far, p, depths):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    X[rng.random(1000) < 0.4, 0] = far
    weights = np.arange(1000) >= 30  # so that the index holds only some of the rows
    model = kinfold.KNeighborsRegressor(algorithm=algorithm, p=p).fit(X, X[:, 1], weights)
    assert_array_equal(
        model.kneighbors(X[:30])[1] - 30, naive.neighbours(X[30:], X[:30], 5, p=p)[1]
    )
    assert max(depths) < 50


@pytest.mark.sweep(4)
@pytest.mark.parametrize("preprocessing", [None, StandardScaler(), PCA(2)])
@pytest.mark.parametrize("classify", [False, True])
def test_folds(preprocessing, classify):
    X, y, labels, weights = crowded(900)
    settings = {"cv": ms.ShuffleSplit(2, test_size=60, random_state=0)}
    settings["fit"] = {"knn__sample_weight": weights}
    if classify:
        settings["scoring"] = "neg_brier_score"
    against_naive(preprocessing, X, labels if classify else y, GRID, classify, **settings)


@pytest.mark.slow
@pytest.mark.parametrize("scaler", [None, StandardScaler()])
@pytest.mark.parametrize("classify", [False, True])
def test_leave_one_out(scaler, classify):
    X, y, labels, weights = crowded(400, seed=1)
    grid = knn_grid(n_neighbors=[5], ties=["share", "first"])
    settings = {"cv": ms.LeaveOneOut(), "fit": {"knn__sample_weight": weights}}
    if classify:
        settings["scoring"] = "accuracy"
    against_naive(scaler, X, labels if classify else y, grid, classify, **settings)


def test_leave_one_out_inside_folds():
    X, y, _, _ = crowded(900)
    grid, outer = {"n_neighbors": [1, 3, 9], "ties": ["first", "share"]}, ms.KFold(2)
    search = kinfold.GridSearchCV(
        kinfold.KNeighborsRegressor(), grid, cv=ms.LeaveOneOut(), scoring="neg_mean_squared_error"
    )
    one_by_one = ms.cross_val_score(search, X, y, cv=outer)
    assert_allclose(kinfold.cross_val_score(search, X, y, cv=outer), one_by_one, rtol=1e-12)


@pytest.mark.parametrize("ties", ["share", "first"])
@pytest.mark.parametrize("weights", ["uniform", "gaussian", lambda d: 1 / (1 + d)])
def test_predictions(ties, weights):
    X, y, labels, row_weights = crowded(600)
    queries = np.random.default_rng(0).integers(-1, 4, (30, 2))
    settings = {"n_neighbors": 6, "weights": weights, "ties": ties}
    for ours, slow, target, method in (
        (kinfold.KNeighborsRegressor, naive.Regressor, np.column_stack([y, y**2]), "predict"),
        (kinfold.KNeighborsClassifier, naive.Classifier, labels, "predict_proba"),
    ):
        models = (kind(**settings).fit(X, target, row_weights) for kind in (ours, slow))
        assert_allclose(*(getattr(model, method)(queries) for model in models), atol=1e-12)


def test_each_row_without_itself():
    X, y, _, _ = crowded(500)
    model = kinfold.KNeighborsRegressor(4).fit(X, y)
    expected = ms.cross_val_predict(naive.Regressor(4), X, y, cv=ms.LeaveOneOut())
    assert_allclose(model.predict(None), expected, atol=1e-12)
    for k in (4, 200):  # more than the model was fitted for, too
        _, rows = naive.neighbours(X, X, k + 1)
        others = [[row for row in near if row != own][:k] for own, near in enumerate(rows)]
        assert_array_equal(model.kneighbors(n_neighbors=k)[1], others)


@pytest.mark.parametrize("cv", [5, ms.LeaveOneOut()])
def test_the_work_per_row_does_not_grow_with_the_ties(cv, depths):
    model = pipeline(StandardScaler(), kinfold.KNeighborsRegressor())
    X, y, _, _ = crowded(30_000)
    kinfold.GridSearchCV(model, GRID, cv=cv, scoring="neg_mean_squared_error").fit(X, y)
    assert sum(depths) < 200 * len(X)  # a row has 10,000 ties


def on_rays(n):
    """Three directions at any length, some zero rows, and a few rows that point elsewhere."""
    X, y, _, _ = crowded(n)
    lengths = np.random.default_rng(1).uniform(0.1, 100, (n, 1))
    return (X @ [[0.3, -0.7, 0.1], [1.1, 0.2, 0.9]] + (y > 2)[:, None]) * lengths, y


@pytest.mark.parametrize("ties", ["share", "first"])
def test_rows_that_point_the_same_way_under_cosine(ties):
    X, y = on_rays(1500)
    unit = X / np.maximum(np.linalg.norm(X, axis=1, keepdims=True), 1e-300)
    queries = np.vstack([np.random.default_rng(2).normal(size=(20, 3)), X[X.any(axis=1)][:20]])
    expected = []
    for query in queries:
        distances = (1 - unit @ query / np.linalg.norm(query)).round(9)
        order = np.argsort(distances, kind="stable")
        nearer, tied = distances < distances[order[5]], distances == distances[order[5]]
        shared = (y[nearer].sum() + (6 - nearer.sum()) * y[tied].mean()) / 6
        expected.append(shared if ties == "share" else y[order[:6]].mean())
    model = kinfold.KNeighborsRegressor(6, metric="cosine", ties=ties).fit(X, y)
    assert_allclose(model.predict(queries), expected, atol=1e-12)


@pytest.mark.parametrize("cv", [5, ms.LeaveOneOut()])
def test_the_work_per_row_does_not_grow_with_the_rows_that_point_its_way(cv, depths):
    X, y = on_rays(20_000)
    model, grid = kinfold.KNeighborsRegressor(metric="cosine"), {"n_neighbors": [1, 7]}
    kinfold.GridSearchCV(model, grid, cv=cv, scoring="neg_mean_squared_error").fit(X, y).predict(X)
    assert sum(depths) < 300 * len(X)
