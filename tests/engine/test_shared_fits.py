"""Ensembles, sized steps and wrappers: fewer fits, and the scores of separate ones."""

import lightgbm
import naive
import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from numpy.testing import assert_allclose
from scipy.stats import randint
from sklearn import model_selection as ms
from sklearn.compose import TransformedTargetRegressor
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor, HistGradientBoostingRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import SelectKBest, SelectPercentile, f_regression
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier
from support import assert_same_scores, compare, table
from xgboost import XGBRegressor

import kinfold
from kinfold.engine.routes import _ensembles

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid")
SIZES = {"n_estimators": [2, 4]}
FOREST = ExtraTreesRegressor(random_state=0)


@pytest.fixture
def fits(monkeypatch):
    """Records each fit of a class."""

    def watch(kind, method="fit"):
        made, fit = [], getattr(kind, method)
        monkeypatch.setattr(
            kind, method, lambda own, *a, **k: made.append(own) or fit(own, *a, **k)
        )
        return made

    return watch


def test_one_fit_serves_every_size_beside_other_parameters(fits):
    X, y, _ = table()
    grid = {"n_estimators": [1, 3, 2], "max_depth": [2, None]}
    compare(FOREST, FOREST, grid, X, y, cv=2)
    made = fits(ExtraTreesRegressor)
    kinfold.GridSearchCV(FOREST, grid, cv=2, refit=False).fit(X, y)
    assert [model.n_estimators for model in made] == [3, 3, 3, 3]


@pytest.mark.parametrize(
    ("name", "settings"),
    [("RandomizedSearchCV", {"n_iter": 6}), ("HalvingRandomSearchCV", {"n_candidates": 6})],
)
def test_random_search_and_halving_share_too(name, settings):
    X, y, _ = table()
    space = {"n_estimators": randint(1, 6), "max_depth": [2, 3]}
    ours, theirs = (
        getattr(module, name)(FOREST, space, cv=2, random_state=0, **settings).fit(X, y)
        for module in (kinfold, ms)
    )
    assert ours.route_ == "shared fit"
    assert ours.best_params_ == theirs.best_params_
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-9)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"min_split_gain": 10},
        {"min_child_samples": 1000},
        {"objective": "poisson"},
        {"reg_alpha": 8, "colsample_bytree": 0.3},
    ],
    ids=["plain", "runs out of splits", "never splits", "not a plain sum", "drops some rounds"],
)
def test_lightgbm_gives_each_size_its_own_trees(settings):
    X, y, _ = table()
    model = LGBMRegressor(verbose=-1, min_child_samples=3).set_params(**settings)
    search = compare(model, model, {"n_estimators": [40, 1, 7, 25, 7]}, X, y + 20, cv=2)
    assert search.route_ == "shared fit"


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_lightgbm_classifiers_sizes_come_from_running_sums(n_classes):
    X, _, labels = table()
    y, model = np.array(["b", "c", "a"])[labels % n_classes], LGBMClassifier(verbose=-1)
    scoring = ["accuracy", "f1_macro", "neg_log_loss", "neg_brier_score", "roc_auc_ovr"]
    scoring = scoring[:3] + (["roc_auc"] if n_classes == 2 else scoring[3:])
    grid, weights = {"n_estimators": [9, 1, 4]}, {"sample_weight": np.arange(90) % 3 + 1.0}
    settings = {"cv": 2, "scoring": scoring, "return_train_score": True, "fit": weights}
    assert compare(model, model, grid, X, y, **settings).route_ == "shared fit"


def test_every_lightgbm_alias_of_a_setting_that_matters_is_fitted_separately():
    aliases = lightgbm.basic._ConfigAliases.get
    names = aliases("num_iterations", "early_stopping_round", "boosting", "objective")
    for name in names - LGBMRegressor().get_params().keys():
        search = kinfold.GridSearchCV(LGBMRegressor(**{name: 3}), SIZES)
        assert str(search.plan(*table()[:2])).startswith("fit per candidate"), name


def test_a_model_that_ran_other_rounds_than_asked_is_fitted_separately(monkeypatch):
    monkeypatch.setattr(_ensembles, "_LIGHTGBM_SETTINGS", "max_iter verbose")
    model = LGBMRegressor(max_iter=20, verbose=-1)
    assert compare(model, model, SIZES, *table()[:2], cv=2).route_ == "shared fit"


class Doubled(ExtraTreesRegressor):
    def fit(self, X, y):
        return super().fit(X, y * self.n_estimators)


@pytest.mark.parametrize(
    ("model", "grid", "reason"),
    [
        (LGBMRegressor(boosting_type="dart", verbose=-1), SIZES, "under dart"),
        (XGBRegressor(booster="dart", n_jobs=1), SIZES, "under dart"),
        (LGBMRegressor(num_iterations=3, verbose=-1), SIZES, "with this num_iterations"),
        (LGBMRegressor(max_iter=20, verbose=-1), SIZES, "with this max_iter"),
        (Doubled(random_state=0), SIZES, "subclass"),
        (ExtraTreesRegressor(random_state=np.random.RandomState(0)), SIZES, "integer random_state"),
        (ExtraTreesRegressor(2, random_state=0), {"max_depth": [1, 2]}, "differ in n_estimators"),
    ],
)
def test_what_is_no_prefix_is_fitted_separately(model, grid, reason):
    search = compare(model, model, grid, *table()[:2], cv=2)
    assert search.route_ == "fit per candidate"
    assert reason in search.route_reason_


def test_an_unseeded_model_shares_only_if_it_draws_nothing():
    X, y, _ = table()
    for model, grid in (
        (HistGradientBoostingRegressor(), {"max_iter": [2, 4]}),
        (LGBMRegressor(verbose=-1, colsample_bytree=0.5), SIZES),
    ):
        assert compare(model, model, grid, X, y, cv=2).route_ == "shared fit"
    for model, grid in (
        (HistGradientBoostingRegressor(early_stopping=True), {"max_iter": [2, 4]}),
        (ExtraTreesRegressor(), SIZES),
    ):
        assert kinfold.GridSearchCV(model, grid, cv=2).fit(X, y).route_ == "fit per candidate"


def wide_table():
    X = np.random.default_rng(0).normal(size=(80, 6)) * np.arange(1, 7)
    return X, X[:, 0] + X[:, 3] / 3 + np.random.default_rng(1).normal(size=80)


@pytest.mark.parametrize("model", [SVR(), KNeighborsRegressor(), Ridge()])
@pytest.mark.parametrize(
    ("step", "grid", "method"),
    [
        (SelectKBest(f_regression), {"k": [1, 4, 2]}, "fit"),
        (SelectPercentile(f_regression), {"percentile": [30, 80]}, "fit"),
        (PCA(whiten=True), {"n_components": [1, 6, 3]}, "fit_transform"),
        (PCA(svd_solver="covariance_eigh"), {"n_components": [2, 3]}, "fit_transform"),
    ],
)
def test_one_fit_serves_every_size_of_a_step(step, grid, method, model, fits):
    chain = Pipeline([("scale", StandardScaler(with_std=False)), ("cut", step), ("model", model)])
    grid = {f"cut__{name}": values for name, values in grid.items()}
    compare(chain, chain, grid, *wide_table(), cv=3)
    made = fits(type(step), method)
    kinfold.GridSearchCV(chain, grid, cv=3, refit=False).fit(*wide_table())
    assert len(made) == 3


def test_a_cut_down_step_is_the_step_that_a_scorer_would_have_seen():
    def scorer(model, X, y):
        pca = model[0]
        return pca.noise_variance_ + pca.singular_values_.sum() + len(pca.get_feature_names_out())

    chain = make_pipeline(PCA().set_output(transform="pandas"), SVR())
    compare(chain, chain, {"pca__n_components": [1, 4, 6, 0.8]}, *wide_table(), scoring=scorer)


def test_an_iterating_pca_is_fitted_for_each_size():
    pca = PCA(svd_solver="randomized", iterated_power=0, n_oversamples=1, random_state=0)
    chain = make_pipeline(pca, SVR())
    compare(chain, chain, {"pca__n_components": [1, 2]}, *wide_table())


@pytest.mark.parametrize("inside", [True, False])
def test_a_transformed_target_around_or_inside_a_pipeline(inside):
    def wrapped(knn):
        # This inverse looks at all the rows at once, so it must be given them as they are.
        functions = {"func": np.sinh, "inverse_func": lambda v: np.arcsinh(v) - np.median(v)}
        target = TransformedTargetRegressor(knn, **functions, check_inverse=False)
        if inside:
            return make_pipeline(StandardScaler(), target), "transformedtargetregressor__regressor"
        target.regressor = Pipeline([("scale", StandardScaler()), ("knn", knn)])
        return target, "regressor__knn"

    (ours, path), (slow, _) = wrapped(kinfold.KNeighborsRegressor()), wrapped(naive.Regressor())
    X, y, _ = table("lattice", 700)
    search = compare(ours, slow, {f"{path}__n_neighbors": [2, 9]}, X, y / 3, cv=2)
    assert search.route_ == "search per split"


def test_imbalanced_learns_pipelines_keep_the_routes():
    imblearn = pytest.importorskip("imblearn")
    X, y, _ = table(n=120)
    labels = np.where(y > np.quantile(y, 0.8), "rare", "usual")
    smote = imblearn.over_sampling.SMOTE(k_neighbors=2, random_state=0)
    fewer = imblearn.under_sampling.RandomUnderSampler(random_state=0)
    knn = {"class_weight": "balanced"}
    knns = kinfold.KNeighborsClassifier(**knn), naive.Classifier(**knn)
    for sampler, (ours, slow), grid, route in (
        (smote, knns, {"n_neighbors": [3, 100]}, "search per split"),
        (fewer, knns, {"n_neighbors": [1, 7]}, "search per split"),
        ("passthrough", knns, {"n_neighbors": [1, 7]}, "shared graph"),
        (smote, [RidgeClassifier()] * 2, {"alpha": [1, 100]}, "shared sums"),
        (fewer, [DecisionTreeClassifier(random_state=0)] * 2, {"max_depth": [1, 3]}, "fit per"),
    ):
        chains = [
            imblearn.pipeline.Pipeline([("a", StandardScaler()), ("b", sampler), ("c", model)])
            for model in (ours, slow)
        ]
        grid = {f"c__{name}": values for name, values in grid.items()}
        settings = {"cv": 3, "scoring": "balanced_accuracy", "return_train_score": True}
        assert compare(*chains, grid, X, labels, **settings).route_.startswith(route)


def test_a_grid_over_several_models_gives_each_its_route():
    X, y, _ = table()
    chain = Pipeline([("scale", StandardScaler()), ("model", "passthrough")])
    grids = [
        {"model": [KNeighborsRegressor()], "model__n_neighbors": [2, 5]},
        {"model": [Ridge()], "model__alpha": [1, 10]},
        {"model": [FOREST], "model__n_estimators": [1, 2]},
        {"model": [SVR()]},
    ]
    settings = {"cv": 3, "scoring": "r2"}
    search = kinfold.GridSearchCV(chain.set_params(model=SVR()), grids, **settings).fit(X, y)
    theirs = ms.GridSearchCV(chain, grids, **settings)
    assert search.route_ == "shared graph + shared sums + shared fit + fit per candidate"
    assert_same_scores(search, theirs.fit(X, y))
    assert_allclose(kinfold.cross_val_score(search, X, y), ms.cross_val_score(theirs, X, y))
