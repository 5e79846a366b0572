"""Every route against scikit-learn on untied data, and against the naive k-NN on tied data."""

import itertools

import naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import config_context, neighbors
from sklearn import model_selection as ms
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    RobustScaler,
    StandardScaler,
    TargetEncoder,
)
from support import against_naive, compare, knn_grid, pipeline, table

import kinfold
from kinfold.engine.routes.knn import _graph, _walk

pytestmark = pytest.mark.usefixtures("plain_and_kernels")

SCALERS = [
    None,
    StandardScaler(),
    MinMaxScaler(),
    MaxAbsScaler(),
    RobustScaler(),
    StandardScaler(with_mean=False),
    StandardScaler(with_std=False),
    MinMaxScaler((-2, 3)),
    RobustScaler(quantile_range=(10, 80), unit_variance=True, with_centering=False),
]
SPLITTERS = [
    ms.KFold(3),
    ms.StratifiedKFold(3, shuffle=True, random_state=0),
    ms.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ms.ShuffleSplit(3, train_size=0.5, test_size=0.2, random_state=0),
    ms.PredefinedSplit(np.arange(200) % 4 - 1),
    ms.GroupKFold(3),
    ms.TimeSeriesSplit(3),
    [(np.arange(199, 49, -1), np.arange(70)), (np.arange(200) % 2 == 0, [1, 3, 3, -1])],
]
GRID = knn_grid(n_neighbors=[1, 4, 11], weights=["uniform", "distance"], p=[1, 2])


def against_scikit_learn(preprocessing, X, y, grid=GRID, **settings):
    # Its brute force loses small distances to cancellation, and its trees do not.
    model = pipeline(preprocessing, neighbors.KNeighborsRegressor(algorithm="ball_tree"))
    ours = pipeline(preprocessing, neighbors.KNeighborsRegressor())
    return compare(ours, model, grid, X, y, **settings)


def cases(kinds, count):
    """A seeded sample in which every kind, scaler and splitter appears."""
    rng = np.random.default_rng(0)
    axes = [rng.permutation(np.arange(count) % len(axis)) for axis in (kinds, SCALERS, SPLITTERS)]
    return [
        pytest.param(seed, kinds[a], SCALERS[b], SPLITTERS[c], id=f"{kinds[a]}-{b}-{c}")
        for seed, (a, b, c) in enumerate(zip(*axes, strict=True))
    ]


def split_inputs(cv, labels):
    if isinstance(cv, ms.StratifiedKFold):
        return {"cv": list(cv.split(labels, labels))}
    grouped = isinstance(cv, ms.GroupKFold)
    return {"cv": cv, "fit": {"groups": np.arange(len(labels)) // 20} if grouped else {}}


@pytest.mark.sweep(8)
@pytest.mark.parametrize(
    ("seed", "kind", "scaler", "cv"),
    cases(["plain", "outlier", "constant", "skewed", "offset"], 40),
)
def test_untied_scores_equal_scikit_learns(seed, kind, scaler, cv):
    X, y, labels = table(kind, 200, seed)
    search = against_scikit_learn(scaler, X, y, **split_inputs(cv, labels))
    assert search.route_ != "fit per candidate"


@pytest.mark.sweep(5)
@pytest.mark.parametrize(("seed", "kind", "scaler", "cv"), cases(["lattice", "duplicates"], 18))
def test_tied_scores_equal_the_naive_loops(seed, kind, scaler, cv):
    X, y, labels = table(kind, 200, seed)
    weights = ["uniform", "distance", "gaussian", lambda d: 1 / (1 + d)]
    grid = knn_grid(n_neighbors=[1, 6], weights=weights, ties=["share", "first"], p=[1 + seed % 2])
    settings = split_inputs(cv, labels)
    if seed % 3:
        against_naive(scaler, X, y, grid, **settings)
    else:
        grid |= knn_grid(vote_ties=["nearest"], class_weight=["balanced" if seed % 2 else None])
        against_naive(scaler, X, labels, grid, classify=True, scoring="accuracy", **settings)


@pytest.mark.sweep(3)
@pytest.mark.parametrize("scaler", SCALERS[:5])
@pytest.mark.parametrize("kind", ["outlier", "constant", "lattice"])
def test_leave_one_out_scales_without_the_row_left_out(scaler, kind):
    X, y, _ = table(kind, 36)
    grid = knn_grid(n_neighbors=[5], weights=["distance", "gaussian"])
    assert against_naive(scaler, X, y, grid, cv=ms.LeaveOneOut()).route_ == "shared graph"


def test_leave_one_out_with_row_and_class_weights():
    X, _, labels = table("lattice", 30)
    fit = {"knn__sample_weight": np.random.default_rng(0).choice([0, 1, 3.0], 30)}
    grid = knn_grid(n_neighbors=[3, 8], class_weight=["balanced", {0: 2}])
    settings = {"cv": ms.LeaveOneOut(), "scoring": "accuracy", "fit": fit}
    against_naive(StandardScaler(), X, labels, grid, classify=True, **settings)


@pytest.mark.parametrize("preprocessing", [None, StandardScaler(), PCA(2)])
def test_row_weights_and_training_scores(preprocessing):
    X, y, _ = table("duplicates")
    fit = {"knn__sample_weight": np.random.default_rng(0).choice([0, 1, 3.0], len(y))}
    grid = knn_grid(n_neighbors=[2, 9], weights=["uniform", "gaussian"], sigma=[0.5])
    against_naive(preprocessing, X, y, grid, cv=3, fit=fit, return_train_score=True)


@pytest.mark.parametrize("p", [1.5, 3, np.inf])
def test_other_powers_stay_on_the_graph(p):
    X, y, _ = table("skewed", 200)
    grid = knn_grid(n_neighbors=[3, 8], weights=["distance"], p=[p])
    assert against_naive(StandardScaler(), X, y, grid, cv=3).route_ == "shared graph"


@pytest.mark.parametrize("worth_deepening", [0, 1 << 16])
@pytest.mark.parametrize("kind", ["skewed", "lattice"])
def test_rows_that_the_graph_cannot_prove(monkeypatch, worth_deepening, kind):
    """A graph barely deeper than k leaves most rows to deepening or to a real search."""
    monkeypatch.setattr(_walk, "_search_cost", lambda n_rows: worth_deepening)
    monkeypatch.setattr(_graph, "_deepest", lambda k: k + 1)
    X, y, _ = table(kind, 70)
    grid = knn_grid(n_neighbors=[2, 7], weights=["distance"], ties=["share", "first"])
    search = against_naive(
        StandardScaler(), X, y, grid, cv=ms.KFold(4, shuffle=True, random_state=0)
    )
    assert search.route_ == "shared graph"
    assert ("could not be proved" in search.route_reason_) == (worth_deepening == 0)


def test_leave_one_out_among_rows_that_float32_cannot_tell_apart():
    X, y, _ = table(n=150)
    X[::3, 0] = -999_999_999
    search = against_naive(
        None, X, y, knn_grid(n_neighbors=[2]), cv=ms.LeaveOneOut(), scoring="neg_mean_squared_error"
    )
    assert search.route_ == "shared graph"


@pytest.mark.sweep(3)
@pytest.mark.parametrize("memory", [1024, 1e-3])
@pytest.mark.parametrize("preprocessing", [StandardScaler(), PCA(2)])
def test_outer_splits_that_choose_different_distances(preprocessing, memory):
    X, y, _ = table(n=90)
    ours, slow = (
        ms.GridSearchCV(pipeline(preprocessing, model), knn_grid(p=[1, 2]), cv=2)
        for model in (kinfold.KNeighborsRegressor(), naive.Regressor())
    )
    expected = ms.cross_validate(slow, X, y, cv=8, return_estimator=True)
    assert {fitted.best_index_ for fitted in expected["estimator"]} == {0, 1}
    with config_context(working_memory=memory):
        scores = kinfold.cross_val_score(ours, X, y, cv=8)
    assert_allclose(scores, expected["test_score"], rtol=1e-9)


def test_small_batches_change_nothing():
    X, y, _ = table("skewed", 200)
    with config_context(working_memory=0.02):
        against_scikit_learn(StandardScaler(), X, y, cv=7, return_train_score=True)


def test_deep_groups_are_searched_split_by_split():
    rng = np.random.default_rng(0)
    groups = np.arange(1500) // 500
    X, y = rng.normal(size=(1500, 2)) + 50 * groups[:, None], rng.normal(size=1500)
    search = against_scikit_learn(None, X, y, cv=ms.GroupKFold(3), fit={"groups": groups})
    assert search.route_ == "search per split"
    assert "large groups" in search.route_reason_


def test_bootstrap_splits_keep_their_repeated_rows():
    X, y, _ = table()
    draws = np.random.default_rng(0).integers(0, len(y), (2, len(y)))
    cv = [(draw, np.setdiff1d(np.arange(len(y)), draw)) for draw in draws]
    against_naive(
        StandardScaler(), X, y, knn_grid(n_neighbors=[2, 5]), cv=[*cv, next(ms.KFold().split(X))]
    )


def mixed_table(n, seed):
    X, y, _ = table("skewed", n, seed)
    rng = np.random.default_rng(seed)
    X[rng.random(X.shape) < 0.1] = np.nan
    colour = rng.choice(np.array(["red", "green", None], object), n)
    colour[[3, 4, 17]] = ["rare", "rare", "unique"]
    return pd.DataFrame(X, columns=["a", "b", "c"]).assign(colour=colour, d=rng.random(n)), y


@pytest.mark.sweep(4)
@pytest.mark.parametrize(
    ("seed", "settings"),
    list(enumerate(itertools.product(["mean", "median", "constant"], SCALERS[1:5]))),
)
def test_imputation_and_one_hot_encoding_stay_on_the_graph(seed, settings):
    strategy, scaler = settings
    leave_one_out = seed % 3 == seed // 4
    frame, y = mixed_table(24 if leave_one_out else 220, seed)
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    preprocessing = ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(strategy=strategy), scaler), ["a", "b", "c"]),
            ("text", encoder, make_column_selector(dtype_exclude="number")),
        ],
        remainder="passthrough",
    )
    grid = knn_grid(n_neighbors=[6], weights=["distance"], p=[1 + seed % 2])
    search = against_naive(
        preprocessing, frame, y, grid, cv=ms.LeaveOneOut() if leave_one_out else 5
    )
    assert search.route_ == "shared graph"


def test_an_unknown_category_fails_where_scikit_learn_fails():
    frame, y = mixed_table(60, 0)
    encode = ColumnTransformer([("text", OneHotEncoder(), ["colour"]), ("d", "passthrough", [4])])
    search = kinfold.GridSearchCV(pipeline(encode, kinfold.KNeighborsRegressor()), {}, cv=3)
    with pytest.raises(ValueError, match="unknown categories"):
        search.fit(frame, y)


@pytest.mark.parametrize(
    ("preprocessing", "dtype", "reason"),
    [
        (PCA(2), float, "PCA does more"),
        (MinMaxScaler(clip=True), float, "clips"),
        (make_pipeline(StandardScaler(), MaxAbsScaler()), float, "scaled twice"),
        (StandardScaler(), np.float32, "rounds to float32"),
    ],
)
def test_other_preprocessing_is_searched_per_split(preprocessing, dtype, reason):
    X, y, _ = table()
    grid = knn_grid(n_neighbors=[1, 7], weights=["distance"], p=[1, 2])
    search = against_naive(preprocessing, X.astype(dtype), y, grid, cv=3)
    assert search.route_ == "search per split"
    assert reason in search.route_reason_


def test_supervised_preprocessing_sees_only_training_targets():
    X, y, _ = table("lattice")
    encoder = TargetEncoder(cv=ms.KFold(3))
    against_naive(encoder, X, y, knn_grid(n_neighbors=[3, 7]), cv=3, return_train_score=True)


@pytest.mark.parametrize("metric", ["cosine", "canberra", "precomputed", "sparse"])
def test_bare_knn_shares_a_graph_under_any_metric(metric):
    X, y, _ = table("skewed", 150)
    X = {"precomputed": cdist(X, X), "sparse": sparse.csr_array(X)}.get(metric, X)
    model = neighbors.KNeighborsRegressor(metric="l1" if metric == "sparse" else metric)
    search = compare(model, model, {"n_neighbors": [1, 5, 9]}, X, y, cv=4)
    assert search.route_ == "shared graph"


def test_a_subclass_is_fitted():
    class Shifted(neighbors.KNeighborsRegressor):
        def predict(self, X):
            return super().predict(X) + 1

    X, y, _ = table()
    search = compare(Shifted(), Shifted(), {"n_neighbors": [2, 3]}, X, y)
    assert (search.route_, "subclass" in search.route_reason_) == ("fit per candidate", True)


@pytest.mark.parametrize("preprocessing", [StandardScaler(), PCA(2)])
def test_one_thread_and_two_give_identical_results(preprocessing):
    X, y, _ = table("skewed", 5000)
    model = pipeline(preprocessing, kinfold.KNeighborsRegressor())
    one, two = (kinfold.GridSearchCV(model, GRID, n_jobs=n).fit(X, y) for n in (1, 2))
    for split in range(5):
        key = f"split{split}_test_score"
        assert_array_equal(one.cv_results_[key], two.cv_results_[key])


@pytest.mark.parametrize("scaler", [None, MaxAbsScaler(), StandardScaler()])
@pytest.mark.parametrize("values", [[0.3], [-0.1, 0.0, 0.1]])
def test_a_mean_that_rounds_to_either_side_of_a_value_in_its_column(scaler, values):
    """A filled row is then another row's copy or not, as the real imputer's rounding has it."""
    X, y, _ = table("lattice", 120)
    gappy = np.where(np.arange(120) % 4 == 0, np.nan, np.resize(values, 120))
    grid = knn_grid(n_neighbors=[2, 5], weights=["distance"])
    preprocessing = make_pipeline(SimpleImputer(), scaler or "passthrough")
    against_naive(preprocessing, np.column_stack([X, gappy]), y, grid, cv=5)
