"""Every route, beside scikit-learn's own loop over a slow and obvious estimator.

To hold a new route to all of this, add a line to `CASES`.
"""

from contextlib import contextmanager
from importlib import import_module
from typing import NamedTuple

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context, ensemble, linear_model
from sklearn import model_selection as ms
from sklearn.base import clone, is_classifier
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import make_scorer, mean_pinball_loss, zero_one_loss
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, PowerTransformer, StandardScaler
from sklearn.tree import DecisionTreeRegressor
from support import table

import kinfold
from kinfold.engine import force_route
from kinfold.engine.routes import ROUTES
from kinfold.runtime import Progress, _checkpoint, _session

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:X does not have valid")


class Case(NamedTuple):
    route: str
    model: object
    grid: dict
    slow: object = None  # by default, the model itself
    prepare: object = StandardScaler()
    n_classes: int = 3
    tolerance: float = 1e-9
    invalid: object = -1  # a value of the grid's first parameter

    def estimators(self):
        slow = self.model if self.slow is None else self.slow
        return [Pipeline([("prepare", self.prepare), ("model", m)]) for m in (self.model, slow)]

    def searches(self, **settings):
        grid = {f"model__{name}": values for name, values in self.grid.items()}
        ours, slow = self.estimators()
        return (
            kinfold.GridSearchCV(ours, grid, to_optimum=True, **settings),
            ms.GridSearchCV(slow, grid, **settings),
        )

    def data(self, n=60):
        X, y, labels = table(n=n)
        return X, np.minimum(labels, self.n_classes - 1) if is_classifier(self.model) else y

    @property
    def loss(self):
        return "accuracy" if is_classifier(self.model) else "neg_mean_squared_error"


def path(model, grid, converged, **settings):
    slow = clone(model).set_params(**converged)
    return Case("warm path", model, grid, slow, tolerance=1e-6, **settings)


def sized(model, parameter="n_estimators", **settings):
    model.set_params(random_state=0)
    return Case("shared fit", model, {parameter: [3, 1, 4]}, **settings)


def optional(module, name, **settings):
    return getattr(import_module(module), name)(n_jobs=1, **settings)


def on_powers(model):
    return TransformedTargetRegressor(model, transformer=PowerTransformer())


KS = {"n_neighbors": [1, 6], "weights": ["uniform", "distance"]}
ALPHAS, CS = {"alpha": [0.3, 0.001, 30.0]}, {"C": [1.0, 0.01, 50.0]}
TIGHT = {"tol": 1e-13, "max_iter": 100_000}
NEWTON = {"tol": 1e-12, "solver": "newton-cholesky"}
REGRESSOR, CLASSIFIER = kinfold.KNeighborsRegressor(), kinfold.KNeighborsClassifier()
CASES = {
    "k-NN": Case("shared graph", REGRESSOR, KS, naive.Regressor()),
    "k-NN classes": Case("shared graph", CLASSIFIER, KS, naive.Classifier()),
    "k-NN forced": Case("search per split", CLASSIFIER, KS, naive.Classifier(), n_classes=2),
    "k-NN target": Case(
        "search per split",
        on_powers(REGRESSOR),
        {"regressor__n_neighbors": [1, 6]},
        on_powers(naive.Regressor()),
    ),
    "ridge": Case("shared sums", linear_model.Ridge(), ALPHAS),
    "ridge min-max": Case("shared sums", linear_model.Ridge(), ALPHAS, prepare=MinMaxScaler()),
    "ridge PCA": Case("shared sums", linear_model.Ridge(), ALPHAS, prepare=PCA(2)),
    "ridge target": Case(
        "shared sums", on_powers(linear_model.Ridge()), {"regressor__alpha": [1, 9]}
    ),
    "ridge classes": Case("shared sums", linear_model.RidgeClassifier(), ALPHAS),
    "ridge two classes": Case("shared sums", linear_model.RidgeClassifier(), ALPHAS, n_classes=2),
    "least squares": Case("shared sums", linear_model.LinearRegression(), {"tol": [1e-6]}),
    "lasso": path(linear_model.Lasso(), ALPHAS, TIGHT),
    "elastic net": path(
        linear_model.ElasticNet(), {"alpha": [0.1, 1], "l1_ratio": [0.2, 1]}, TIGHT
    ),
    "logistic": path(linear_model.LogisticRegression(class_weight="balanced"), CS, NEWTON),
    "logistic two classes": path(linear_model.LogisticRegression(), CS, NEWTON, n_classes=2),
    "forest": sized(ensemble.RandomForestClassifier()),
    "histogram boosting": sized(ensemble.HistGradientBoostingRegressor(), "max_iter"),
    "any other": Case(
        "fit per candidate", DecisionTreeRegressor(random_state=0), {"max_depth": [1, 3]}
    ),
}
# These differ from those above only in how one model answers for a smaller one.
ENSEMBLES = {
    "forest of values": sized(ensemble.RandomForestRegressor(max_features=1, max_samples=0.8)),
    "extra trees": sized(ensemble.ExtraTreesClassifier(), n_classes=2),
    "extra trees of values": sized(ensemble.ExtraTreesRegressor()),
    "boosting": sized(ensemble.GradientBoostingClassifier(subsample=0.7), n_classes=2),
    "boosting of values": sized(ensemble.GradientBoostingRegressor(n_iter_no_change=1, tol=0.2)),
    "histogram classes": sized(
        ensemble.HistGradientBoostingClassifier(
            early_stopping=True, n_iter_no_change=1, min_samples_leaf=3, learning_rate=1
        ),
        "max_iter",
        n_classes=2,
    ),
    "AdaBoost": sized(ensemble.AdaBoostClassifier()),
    "AdaBoost of values": sized(ensemble.AdaBoostRegressor()),
    "LightGBM": sized(optional("lightgbm", "LGBMClassifier", verbose=-1, min_child_samples=3)),
    "LightGBM of values": sized(
        optional("lightgbm", "LGBMRegressor", verbose=-1, subsample=0.7, subsample_freq=1)
    ),
    "XGBoost": sized(optional("xgboost", "XGBClassifier", subsample=0.7), n_classes=2),
    "XGBoost of values": sized(optional("xgboost", "XGBRegressor", colsample_bytree=0.7)),
    "forest target": Case(
        "shared fit",
        on_powers(ensemble.RandomForestRegressor(random_state=0)),
        {"regressor__n_estimators": [1, 3]},
    ),
}
each_case = pytest.mark.parametrize("case", CASES.values(), ids=CASES)
one_of_each_route = pytest.mark.parametrize(
    "case", {case.route: case for case in CASES.values()}.values(), ids=lambda case: case.route
)


def assert_conforms(case, X, y, fit=None, **settings):
    ours, theirs = case.searches(**{"refit": False, "error_score": "raise"} | settings)
    with force_route(case.route):
        ours.fit(X, y, **fit or {})
    theirs.fit(X, y, **fit or {})
    assert ours.route_ == case.route
    keys = [key for key in theirs.cv_results_ if key.startswith("split")]
    assert keys
    for key in keys:
        found, expected = ours.cv_results_[key], theirs.cv_results_[key]
        assert_allclose(found, expected, rtol=case.tolerance, atol=case.tolerance, err_msg=key)


def test_every_route_has_a_case():
    models = {type(case.model) for case in [*CASES.values(), *ENSEMBLES.values()]}
    assert all(models & set(route(None).models()) for route in ROUTES)


@pytest.mark.sweep(12)
@pytest.mark.parametrize("case", (CASES | ENSEMBLES).values(), ids=CASES | ENSEMBLES)
def test_several_metrics_on_both_sides(case):
    names = ["r2", "neg_mean_absolute_error", "neg_median_absolute_error"]
    made = make_scorer(mean_pinball_loss, alpha=0.2)
    if is_classifier(case.model):
        names, made = ["accuracy", "f1_macro", "matthews_corrcoef"], make_scorer(zero_one_loss)
        names += ["roc_auc", "average_precision"] if case.n_classes == 2 else []
        names += ["neg_log_loss", "roc_auc_ovr"] if hasattr(case.model, "predict_proba") else []
    scoring = dict(zip(names, names, strict=True)) | {"made": made}
    assert_conforms(case, *case.data(), cv=2, scoring=scoring, return_train_score=True)


@each_case
def test_uneven_splits_with_row_weights_and_the_default_score(case):
    X, y = case.data()
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    cv = [(np.arange(59, 14, -1), np.arange(15)), (np.arange(25), np.arange(40, 60))]
    assert_conforms(case, X, y, fit={"model__sample_weight": weights}, cv=cv)


@pytest.mark.sweep(2)
@pytest.mark.parametrize("name", [name for name in CASES if name.startswith(("k-NN", "ridge"))])
def test_the_kernels_conform_as_plain_numpy_does(name, kernels):
    test_several_metrics_on_both_sides(CASES[name])
    test_uneven_splits_with_row_weights_and_the_default_score(CASES[name])
    test_leave_one_out(CASES[name])
    test_nested(CASES[name])


@pytest.mark.sweep(5)
@each_case
def test_leave_one_out(case):
    assert_conforms(case, *case.data(14), cv=ms.LeaveOneOut(), scoring=case.loss)


@pytest.mark.sweep(8)
@each_case
def test_nested(case):
    X, y = case.data()
    ours, theirs = case.searches(cv=2, scoring=case.loss)
    with force_route(case.route):
        found = kinfold.cross_val_score(ours, X, y, cv=3)
    assert_allclose(found, ms.cross_val_score(theirs, X, y, cv=3), rtol=case.tolerance)


@one_of_each_route
def test_a_pooled_score_is_that_of_all_the_predictions(case):
    X, y = case.data()
    is_ranked = is_classifier(case.model) and case.n_classes == 2
    scoring = "roc_auc" if is_ranked else "accuracy" if is_classifier(case.model) else "r2"
    search, _ = case.searches(cv=3, scoring=scoring, refit=False)
    with force_route(case.route), config_context(working_memory=1e-3):
        search.set_params(pool=True).fit(X, y)
    with force_route("fit per candidate"):
        slow = clone(search).set_params(estimator=case.estimators()[1]).fit(X, y)
    scores = [each.cv_results_["mean_test_score"] for each in (search, slow)]
    assert_allclose(*scores, rtol=case.tolerance)


@each_case
@pytest.mark.filterwarnings("ignore:One or more")
def test_an_invalid_candidate_fails_alone(case):
    name, values = next(iter(case.grid.items()))
    spoiled = case._replace(grid=case.grid | {name: [*values, case.invalid]})
    search, expected = spoiled.searches(cv=2)[0], case.searches(cv=2)[0]
    with pytest.warns(FitFailedWarning, match="fits failed"):
        search.fit(*case.data())
    failed = np.array([p[f"model__{name}"] == case.invalid for p in search.cv_results_["params"]])
    scores = search.cv_results_["mean_test_score"]
    assert np.isnan(scores[failed]).all()
    assert_allclose(scores[~failed], expected.fit(*case.data()).cv_results_["mean_test_score"])


@one_of_each_route
def test_a_checkpoint_holds_all_the_work(case, tmp_path, monkeypatch):
    def scores():
        search = case.searches(cv=3, refit=False)[0].set_params(checkpoint=tmp_path)
        with force_route(case.route):
            return search.fit(*case.data()).cv_results_["mean_test_score"]

    expected = scores()
    assert list(tmp_path.glob("parts/*"))
    monkeypatch.setattr(_checkpoint.Checkpoint, "save", lambda *_: pytest.fail("computed again"))
    assert_array_equal(scores(), expected)


@one_of_each_route
def test_progress_adds_up_to_the_whole(case, monkeypatch):
    steps = []
    monkeypatch.setattr(
        _session, "show_progress", contextmanager(lambda _: (yield Progress(steps.append)))
    )
    with force_route(case.route):
        case.searches(cv=5, refit=False, return_train_score=True)[0].fit(*case.data())
    assert len(steps) > 1
    assert sum(steps) == pytest.approx(1)


@pytest.mark.slow
@one_of_each_route
def test_the_number_of_workers_changes_nothing(case):
    one, two = (case.searches(cv=3, refit=False, n_jobs=n)[0] for n in (1, 2))
    with force_route(case.route):
        scores = [search.fit(*case.data()).cv_results_["mean_test_score"] for search in (one, two)]
    assert_array_equal(*scores)
