"""Settings on which a shortcut could differ from the model that is refitted."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import model_selection as ms
from sklearn import neighbors
from sklearn.compose import ColumnTransformer
from sklearn.datasets import load_diabetes
from sklearn.exceptions import FitFailedWarning
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from support import against_naive, compare, knn_grid, pipeline, table

import kinfold

pytestmark = pytest.mark.usefixtures("plain_and_kernels")

BOTH = pytest.mark.parametrize("kind", [neighbors.KNeighborsRegressor, kinfold.KNeighborsRegressor])


def by_the_median(distances):
    return np.exp(-((distances / np.median(distances)) ** 2))


@pytest.mark.parametrize(
    ("settings", "k", "score"),
    [({"metric": "braycurtis"}, 25, 0.436112), ({"weights": by_the_median}, None, 0.45584)],
)
def test_on_diabetes(settings, k, score):
    model = pipeline(StandardScaler(), neighbors.KNeighborsRegressor(**settings))
    search = kinfold.GridSearchCV(model, knn_grid(n_neighbors=range(1, 40, 2)))
    search.fit(*load_diabetes(return_X_y=True))
    assert search.best_score_ == pytest.approx(score, abs=5e-6)
    assert k in (None, search.best_params_["knn__n_neighbors"])


NAMED = {name for names in neighbors.VALID_METRICS.values() for name in names}


@pytest.mark.filterwarnings("ignore:Data was converted")
@pytest.mark.parametrize("metric", sorted(NAMED - {"precomputed", "pyfunc"}))
def test_every_metric_on_signed_data(metric):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2 if metric == "haversine" else 5))
    X[:, 2:][rng.random(X[:, 2:].shape) < 0.4] = 0
    params = {"seuclidean": {"V": X.var(0)}, "mahalanobis": {"VI": np.linalg.inv(np.cov(X.T))}}
    settings = {"metric": metric, "metric_params": params.get(metric)}
    found, expected = (
        kind(9, **settings).fit(X[10:], X[10:, 0]).kneighbors(X[:10])[0]
        for kind in (kinfold.KNeighborsRegressor, neighbors.KNeighborsRegressor)
    )
    assert_allclose(found, expected, atol=1e-9)


@BOTH
@pytest.mark.parametrize(
    ("cv", "n", "route"), [(2, 1200, "search per split"), (ms.LeaveOneOut(), 30, "shared graph")]
)
def test_a_weights_function_sees_what_scikit_learn_shows_it(kind, cv, n, route):
    def by_place(distances):
        return (1 + distances / distances.mean()) ** -np.linspace(1, 2, len(distances))[:, None]

    X, y, _ = table(n=n)
    grid = {"n_neighbors": [3, 8], "weights": [by_place]}
    slow = neighbors.KNeighborsRegressor(algorithm="kd_tree")
    assert compare(kind(), slow, grid, X, y, cv=cv).route_ == route
    found, expected = (m.set_params(weights=by_place).fit(X, y) for m in (kind(), slow))
    for queries in (X + 1, None):
        assert_allclose(found.predict(queries), expected.predict(queries))


@pytest.mark.parametrize("encoded_first", [True, False])
def test_a_distance_that_sparse_input_rules_out_fails_as_a_candidate(encoded_first):
    rng = np.random.default_rng(0)
    X, y, encoder = rng.integers(0, 3, (60, 4)), rng.normal(size=60), OneHotEncoder()
    if encoded_first:
        X, encoder = encoder.fit_transform(X), None
    model = pipeline(encoder, neighbors.KNeighborsRegressor())
    with pytest.warns((FitFailedWarning, UserWarning)) as caught:
        search = kinfold.GridSearchCV(model, knn_grid(p=[1, 2, 3])).fit(X, y)
    assert any("not valid for sparse" in str(warning.message) for warning in caught)
    assert_array_equal(np.isnan(search.cv_results_["mean_test_score"]), [False, False, True])


@BOTH
def test_doubtful_values_of_p_are_warned_of(kind):
    X, y, _ = table()
    for settings, category in (
        ({"p": 0.5}, UserWarning),
        ({"metric_params": {"p": 3}}, SyntaxWarning),
    ):
        with pytest.warns(category, match="p < 1|p is found"):
            kind(**settings).fit(X, y)
        with pytest.warns(category, match="p < 1|p is found"):
            kinfold.cross_val_score(kind(**settings), X, y)


@pytest.mark.parametrize(("weights", "expected"), [("distance", 22), ("uniform", 25)])
def test_a_row_that_shares_no_column_has_no_say(weights, expected):
    X, settings = (
        [[np.nan, 1], [5, np.nan], [0, 0]],
        {"metric": "nan_euclidean", "weights": weights},
    )
    model = kinfold.KNeighborsRegressor(3, **settings).fit(X, [10, 20, 30])
    assert model.predict([[4, np.nan]]) == pytest.approx([expected])
    model = kinfold.KNeighborsClassifier(3, **settings).fit(X, [10, 20, 30])
    assert model.predict_proba([[4, np.nan]])[0] @ model.classes_ == pytest.approx(expected)


@pytest.mark.parametrize("form", [sparse.dok_array, sparse.dia_array, sparse.bsr_array])
def test_distances_in_a_form_that_loses_zeros_are_refused(form):
    X, y, _ = table(n=20)
    distances, model = cdist(X, X), kinfold.KNeighborsRegressor(metric="precomputed")
    for use in (
        lambda: model.fit(form(distances), y),
        lambda: model.fit(distances, y).predict(form(distances)),
        lambda: kinfold.cross_val_score(model, form(distances), y),
    ):
        with pytest.raises(TypeError, match="explicit zeros"):
            use()


def test_each_outputs_probabilities_have_a_column_for_every_class():
    x, Y = np.c_[[0, 9, 0.1, 9.1]], np.array([[0, 0], [1, 1], [0, 0], [2, 1]])
    model, settings = (
        kinfold.KNeighborsClassifier(1),
        {"cv": ms.KFold(2), "method": "predict_proba"},
    )
    with pytest.warns(RuntimeWarning, match="classes in training fold"):
        first, second = kinfold.cross_val_predict(model, x, Y, **settings)
    assert_array_equal(first, [[1, 0, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0]])
    assert_array_equal(second, [[1, 0], [0, 1], [1, 0], [0, 1]])


def text(*steps):
    return make_pipeline(SimpleImputer(strategy="most_frequent"), *steps)


UNKNOWN_IS_LAST = {"handle_unknown": "use_encoded_value", "unknown_value": 9}
DENSE = {"handle_unknown": "ignore", "sparse_output": False}


@pytest.mark.sweep(2)
@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("cv", [ms.KFold(6), ms.LeaveOneOut()])
@pytest.mark.parametrize(
    "encoder",
    [
        text(OneHotEncoder(**DENSE)),
        text(OneHotEncoder(drop="first", **DENSE)),
        OneHotEncoder(drop="if_binary", **DENSE),
        text(OrdinalEncoder(**UNKNOWN_IS_LAST), StandardScaler()),
    ],
)
def test_steps_that_learn_categories_or_a_mode_stay_on_the_graph(encoder, cv):
    """Some splits lack the first category, and the modes are all but tied."""
    X, y, _ = table("lattice", 24)
    X[::5, 1] = np.nan
    colour = np.array(["red", "green"] * 10 + [np.nan, "amber", np.nan, "red"], object)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(colour=colour)
    prepare = ColumnTransformer(
        [("n", text(StandardScaler()), ["a", "b", "c"]), ("t", encoder, ["colour"])]
    )
    grid = knn_grid(n_neighbors=[4], weights=["gaussian"])
    assert against_naive(prepare, frame, y, grid, cv=cv).route_ == "shared graph"
