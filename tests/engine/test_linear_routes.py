"""Linear models on awkward tables, against scikit-learn's separate fits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import model_selection as ms
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Lasso, LinearRegression, LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, RobustScaler, StandardScaler
from support import compare, table

import kinfold

ALPHAS = {"ridge__alpha": [1e-6, 1e-2, 1.0, 1e4]}
SHUFFLED = ms.KFold(4, shuffle=True, random_state=0)


def ridge(X, y, *steps, grid=ALPHAS, cv=SHUFFLED, **settings):
    model = make_pipeline(*steps, Ridge())
    return compare(model, model, grid, X, y, cv=cv, **settings)


def awkward(kind):
    rng = np.random.default_rng(0)
    if kind in ("outlier", "constant", "skewed", "offset", "lattice", "duplicates"):
        return table(kind)[:2]
    X = rng.normal(size=(40, 90) if kind.startswith("wide") else (90, 6))
    y = X[:, 0] - X[:, 1] + rng.normal(size=len(X))
    if kind == "collinear":
        X[:, 2], X[:, 3] = X[:, 0] + X[:, 1], X[:, 4] + 1e-6 * X[:, 5]
    if kind.endswith("badly scaled"):
        X *= np.logspace(-3, 3, X.shape[1])
    return X, y


KINDS = ["outlier", "constant", "skewed", "offset", "duplicates", "collinear", "badly scaled"]


@pytest.mark.sweep(12)
@pytest.mark.filterwarnings("ignore::scipy.linalg.LinAlgWarning")
@pytest.mark.parametrize(
    "scaler", ["passthrough", StandardScaler(), MinMaxScaler(), RobustScaler()]
)
@pytest.mark.parametrize("kind", [*KINDS, "wide", "wide and badly scaled"])
def test_awkward_tables_stay_accurate_or_fall_back(kind, scaler):
    ridge(*awkward(kind), scaler)


@pytest.mark.parametrize("kind", ["constant", "collinear", "badly scaled", "wide"])
def test_a_sound_penalty_needs_no_real_fit(kind):
    search = ridge(*awkward(kind), "passthrough", grid={"ridge__alpha": [0.1, 10]})
    assert search.route_reason_.count("\n") == 0
    assert search.route_ == "shared sums"


@pytest.mark.parametrize("kind", [*KINDS, "wide"])
def test_least_squares_where_the_answer_is_not_unique(kind):
    compare(LinearRegression(), LinearRegression(), {}, *awkward(kind), cv=SHUFFLED)


def mixed(n):
    X, y, _ = table("skewed", n)
    rng = np.random.default_rng(1)
    X[rng.random(X.shape) < 0.15] = np.nan
    colour = rng.choice(np.array(["red", "green", "blue"], object), n)
    colour[3] = "unique"
    return pd.DataFrame(X, columns=["a", "b", "c"]).assign(colour=colour), y


@pytest.mark.sweep(2)
@pytest.mark.parametrize("cv", [SHUFFLED, ms.LeaveOneOut()])
@pytest.mark.parametrize("strategy", ["mean", "median", "most_frequent"])
def test_imputing_scaling_and_encoding_are_fitted_inside_each_split(strategy, cv):
    numbers = make_pipeline(SimpleImputer(strategy=strategy), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore")
    prepare = ColumnTransformer([("n", numbers, ["a", "b", "c"]), ("t", text, ["colour"])])
    search = ridge(*mixed(20), prepare, grid={"ridge__alpha": [0.1, 10]}, cv=cv)
    assert (search.route_, "were fitted" in search.route_reason_) == ("shared sums", False)


def test_an_unknown_category_fails_where_scikit_learn_fails():
    frame, y = mixed(40)
    with pytest.raises(ValueError, match="unknown categories"):
        ridge(frame[["colour"]], y, OneHotEncoder(sparse_output=False))


def test_several_targets_and_repeated_training_rows():
    X, y, _ = table()
    draw = np.random.default_rng(0).integers(0, 90, 90)
    cv = [(draw, np.setdiff1d(np.arange(90), draw))]
    for scaler in (StandardScaler(), MinMaxScaler()):
        ridge(X, np.column_stack([y, y**2]), scaler, cv=cv, scoring="r2")


def test_a_tied_vote_is_left_to_the_real_model():
    X = np.tile([[1.0], [-1.0]], (10, 1))
    y = np.tile([0, 0, 1, 1], 5)
    grid = {"alpha": [1.0, 1e9]}
    search = compare(RidgeClassifier(), RidgeClassifier(), grid, X, y, cv=5, scoring="accuracy")
    assert search.route_ == "fit per candidate"


def test_out_of_fold_margins():
    X, _, labels = table()
    for y in (labels, np.where(labels, "some", "none")):
        found, expected = (
            module.cross_val_predict(RidgeClassifier(), X, y, method="decision_function")
            for module in (kinfold, ms)
        )
        assert_allclose(found, expected, atol=1e-9)


class Shifted(Ridge):
    def predict(self, X):
        return super().predict(X) + 1


@pytest.mark.parametrize(
    ("model", "change", "settings", "reason"),
    [
        (Shifted(), None, {}, "subclass"),
        (Ridge(solver="lsqr"), None, {}, "iterates"),
        (Ridge(positive=True), None, {}, "with this positive"),
        (Ridge(fit_intercept=False), None, {}, "no intercept"),
        (Ridge(), sparse.csr_array, {}, "sparse"),
        (Ridge(), np.float32, {}, "float32"),
        (Ridge(), None, {"scoring": lambda model, X, y: model.coef_[0]}, "make_scorer"),
        (Lasso(), None, {}, "to_optimum=True"),
    ],
)
def test_what_cannot_be_matched_is_fitted(model, change, settings, reason):
    X, y, _ = table()
    search = compare(model, model, {"alpha": [0.1, 1]}, change(X) if change else X, y, **settings)
    assert search.route_ == "fit per candidate"
    assert reason in search.route_reason_


def test_a_class_that_training_lacks_is_fitted():
    X, _, labels = table()
    order = np.argsort(labels)
    model, settings = RidgeClassifier(), {"cv": ms.KFold(3), "scoring": "accuracy"}
    search = compare(model, model, {"alpha": [0.1, 1]}, X[order], labels[order], **settings)
    assert "lack a class" in search.route_reason_


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("kind", "n_classes", "settings"),
    [
        ("plain", 2, {"l1_ratio": 1, "solver": "saga"}),
        ("plain", 3, {"l1_ratio": 0.5, "solver": "saga"}),
        ("separable", 2, {"solver": "newton-cholesky"}),
        ("collinear", 3, {"solver": "newton-cholesky", "class_weight": {0: 3}}),
        ("wide", 2, {"solver": "newton-cholesky"}),
    ],
)
def test_the_logistic_path_reaches_the_optimum(kind, n_classes, settings):
    X, y = awkward(kind)
    y = X[:, 0] if kind == "separable" else y
    labels = np.digitize(y, np.quantile(y, np.arange(1, n_classes) / n_classes))
    model = LogisticRegression(**settings, random_state=0)
    tight = LogisticRegression(**settings, random_state=0, tol=1e-12, max_iter=100_000)
    grid, shared = {"C": [0.2, 20]}, {"cv": 2, "scoring": "neg_log_loss", "refit": False}
    found = kinfold.GridSearchCV(model, grid, to_optimum=True, **shared).fit(X, labels)
    expected = ms.GridSearchCV(tight, grid, **shared).fit(X, labels)
    assert (found.route_, "were fitted" in found.route_reason_) == ("warm path", False)
    scores = [search.cv_results_["mean_test_score"] for search in (found, expected)]
    assert_allclose(*scores, atol=1e-6)


def test_class_weights_go_to_the_labels_that_scikit_learn_gives_them_to():
    """For the labels "0" and "1", its releases differ in which keys they take."""
    X, _, labels = table()
    y, settings = np.where(labels, "1", "0"), {"cv": 2, "scoring": "neg_log_loss"}
    n_taken = 0
    for weights in ({0: 1, 1: 5}, {"0": 1, "1": 5}):
        model = LogisticRegression(class_weight=weights, solver="newton-cholesky", tol=1e-12)
        ours = kinfold.GridSearchCV(model, {"C": [1, 9]}, to_optimum=True, **settings)
        try:
            expected = ms.GridSearchCV(model, {"C": [1, 9]}, **settings).fit(X, y)
        except ValueError:
            with pytest.raises(ValueError, match="not in class_weight"):
                ours.fit(X, y)
            continue
        n_taken += 1
        assert ours.fit(X, y).route_ == "warm path"
        assert_allclose(ours.best_score_, expected.best_score_, atol=1e-6)
    assert n_taken


@pytest.mark.parametrize("solver", ["svd", "cholesky"])
def test_features_so_small_that_a_solver_ignores_them(solver):
    X, y = awkward("plain")
    model = Ridge(solver=solver)
    compare(model, model, {"alpha": [1e-40, 1e-34, 1]}, X * 1e-18, y, scoring="r2")
