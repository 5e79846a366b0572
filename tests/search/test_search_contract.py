"""The drop-in searches beside scikit-learn's."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import loguniform, randint
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_classifier
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.linear_model import Ridge
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import ESTIMATORS, assert_same_scores, frame, knn_grid, pipeline, table

import kinfold

SEARCHES = {
    "GridSearchCV": {"return_train_score": True},
    "RandomizedSearchCV": {"n_iter": 3, "random_state": 0},
    "HalvingGridSearchCV": {"factor": 2, "random_state": 0},
    "HalvingRandomSearchCV": {"n_candidates": 4, "min_resources": 45, "random_state": 0},
}


def both(name, *args, **settings):
    return [getattr(module, name)(*args, **settings) for module in (kinfold, ms)]


@pytest.mark.sweep(4)
@pytest.mark.parametrize("name", SEARCHES)
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_drop_ins_give_scikit_learns_results(name, kind):
    X, y = frame(kind)
    ours, theirs = (s.fit(X, y) for s in both(name, *ESTIMATORS[kind], cv=3, **SEARCHES[name]))
    if hasattr(theirs, "all_cv_results_"):  # then its cv_results_ hold only the last round
        assert list(ours.all_cv_results_) == list(theirs.all_cv_results_)
        theirs.best_index_ += len(ours.cv_results_["params"]) - len(theirs.cv_results_["params"])
        ours.cv_results_, theirs.cv_results_ = ours.all_cv_results_, theirs.all_cv_results_
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    assert_same_scores(ours, theirs)
    for key, expected in theirs.cv_results_.items():
        if key.startswith(("param_", "rank", "iter", "n_resources")):
            assert_array_equal(ours.cv_results_[key], expected, strict=True)
        elif key.endswith("_score"):
            assert_allclose(ours.cv_results_[key], expected, atol=1e-9)
    for attribute, expected in vars(theirs).items():
        if attribute.endswith("_") and isinstance(expected, int | list | np.integer):
            assert getattr(ours, attribute) == expected, attribute
    assert ours.best_params_ == theirs.best_params_
    assert_array_equal(ours.feature_names_in_, theirs.feature_names_in_)
    assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))
    assert ours.score(X, y) == theirs.score(X, y)
    assert is_classifier(clone(ours)) == is_classifier(theirs)


@pytest.mark.parametrize("name", SEARCHES)
def test_signatures_extend_scikit_learns(name):
    ours, theirs = (search.get_params(deep=False) for search in both(name, None, {}))
    assert repr({key: ours[key] for key in theirs}) == repr(theirs)


@parametrize_with_checks(
    [kinfold.GridSearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=2, error_score="raise")]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_distributions_give_the_same_candidates():
    X, y, _ = table()
    space = [{"alpha": loguniform(1e-3, 1e3)}, {"max_iter": randint(5, 9), "solver": ["lsqr"]}]
    assert_same_scores(
        *(s.fit(X, y) for s in both("RandomizedSearchCV", Ridge(), space, random_state=3))
    )


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_lists_of_grids_with_steps_as_parameters(n_jobs):
    X, y, _ = table()
    grids = [
        {"prep": [StandardScaler(), "passthrough", PCA(2)], "knn__n_neighbors": [3, 8]},
        {"prep": [MinMaxScaler()], "knn": [Ridge()], "knn__alpha": [0.1, 1.0]},
        {"prep": [PCA()], "prep__n_components": [1, 2], "knn": [KNeighborsRegressor(2), Ridge()]},
    ]
    model = pipeline(None, KNeighborsRegressor())
    ours, theirs = (s.fit(X, y) for s in both("GridSearchCV", model, grids, n_jobs=n_jobs))
    assert_same_scores(ours, theirs)
    assert ours.route_ == "shared graph + shared sums + search per split"
    assert (
        ours.cv_results_["param_knn__alpha"].mask.tolist() == [True] * 6 + [False] * 2 + [True] * 4
    )
    assert not hasattr(grids[0]["prep"][0], "mean_")


def test_unchanged_preprocessing_is_fitted_once_per_split():
    fits = []

    class InPlace(TransformerMixin, BaseEstimator):
        def __init__(self, shift=0):
            self.shift = shift

        def fit(self, X, y=None):
            fits.append(self.shift)
            return self

        def transform(self, X):
            X += self.shift
            return X

    X, y, _ = table()
    model = Pipeline([("a", InPlace(1)), ("b", InPlace()), ("c", Ridge(fit_intercept=False))])
    ours, theirs = both(
        "GridSearchCV", model, {"b__shift": [2, 3], "c__alpha": [1, 2, 3]}, refit=False
    )
    ours.fit(X, y)
    assert sorted(fits) == [1] * 5 + [2] * 5 + [3] * 5
    assert_same_scores(ours, theirs.fit(X, y))


def test_unsupervised_and_pairwise_estimators():
    X, _, labels = table()
    ours, theirs = both("GridSearchCV", KMeans(n_init=1, random_state=0), {"n_clusters": [2, 3]})
    assert_same_scores(ours.fit(X), theirs.fit(X))
    assert_allclose(ours.transform(X), theirs.transform(X))
    X = StandardScaler().fit_transform(X)
    searches = both("GridSearchCV", SVC(kernel="precomputed"), {"C": [0.1, 1]})
    assert_same_scores(*(search.fit(X @ X.T, labels) for search in searches))


def test_several_metrics_and_refit():
    X, _, labels = table()
    grid, scoring = (
        {"n_neighbors": [1, 5, 9]},
        {"acc": "accuracy", "loss": get_scorer("neg_log_loss")},
    )
    ours, theirs = both("GridSearchCV", KNeighborsClassifier(), grid, scoring=scoring, refit="loss")
    assert_same_scores(ours.fit(X, labels), theirs.fit(X, labels))
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    assert ours.score(X, labels) == theirs.score(X, labels)
    assert set(ours.scorer_) == {"acc", "loss"}

    ours.set_params(refit=lambda results: 1).fit(X, labels)
    assert ours.best_estimator_.n_neighbors == 5
    assert not hasattr(ours, "best_score_")
    ours.set_params(refit=False).fit(X, labels)
    assert not any(hasattr(ours, name) for name in ("best_index_", "predict", "classes_"))
    for refit, error in ((True, ValueError), (lambda _: 3, IndexError), (lambda _: 0.5, TypeError)):
        with pytest.raises(error, match="refit"):
            ours.set_params(refit=refit).fit(X, labels)
    with pytest.raises(NotFittedError):
        clone(ours).predict(X)


@pytest.mark.parametrize("error_score", [np.nan, -9])
def test_a_failing_candidate_is_reported_once_and_the_rest_go_on(error_score):
    X, y, _ = table()
    grid = {"n_neighbors": [3, -1, 80, 85]}
    search = kinfold.GridSearchCV(KNeighborsRegressor(), grid, error_score=error_score)
    with pytest.warns((FitFailedWarning, UserWarning)) as caught:
        search.fit(X, y)
    assert [warning.category for warning in caught] == [FitFailedWarning, UserWarning]
    assert "5 fits failed out of a total of 20" in str(caught[0].message)
    assert str(caught[0].message).count("{'n_neighbors': -1}") == 1
    assert "The largest usable k is 72" in str(caught[1].message)
    assert_array_equal(search.cv_results_["mean_test_score"][1:], [error_score] * 3)
    assert search.cv_results_["rank_test_score"].tolist() == [1, 2, 2, 2]
    with pytest.raises(ValueError, match="n_neighbors"):
        search.set_params(error_score="raise").fit(X, y)


@pytest.mark.parametrize(
    ("grid", "settings", "message"),
    [
        ({"k": [1]}, {}, "Invalid parameter 'k'"),
        ({"sigma": [1.0]}, {}, "Invalid parameter 'sigma'"),
        ({"weights": ["gaussian"]}, {}, "No candidate could be scored(?s:.*)'gaussian'"),
        ({"metric": ["cosine"], "algorithm": ["kd_tree"]}, {}, "Metric 'cosine' not valid"),
        ([], {}, "no candidates"),
        ({}, {"scoring": "rmse"}, "'rmse'"),
        ({}, {"scoring": lambda *_: "good"}, "must return a number"),
        ({}, {"error_score": "skip"}, "error_score='skip'"),
        ({}, {"pool": "always"}, "pool='always'"),
        ({}, {"cv": []}, "no splits"),
        ({}, {"cv": [([0, 1], [500])]}, "Split 0 does not fit these 90 rows"),
    ],
)
def test_bad_settings_are_named(grid, settings, message):
    with pytest.raises(ValueError, match=message):
        kinfold.GridSearchCV(KNeighborsRegressor(), grid, **settings).fit(*table()[:2])


@pytest.mark.parametrize("preprocessing", [None, StandardScaler()])
def test_bad_data_is_named(preprocessing):
    X, y, _ = table()
    search = kinfold.GridSearchCV(
        pipeline(preprocessing, KNeighborsRegressor()), knn_grid(n_neighbors=[1, 2])
    )
    for data, message in (
        ((np.where(np.eye(90, 3), np.nan, X), y), "X contains NaN"),
        ((np.where(np.eye(90, 3), np.inf, X), y), "X contains infinity"),
        ((X, np.where(y > 0, np.nan, y)), "y contains NaN"),
        ((X, y[1:]), "inconsistent numbers of samples"),
        ((X[:0], y[:0]), "no rows"),
    ):
        with pytest.raises(ValueError, match=message):
            search.fit(*data)


def test_lists_and_frames_with_any_index():
    X, y, _ = table()
    search = kinfold.GridSearchCV(pipeline(StandardScaler(), KNeighborsRegressor()), {})
    expected, index = search.fit(X, y).best_score_, np.arange(90)[::-1]
    assert search.fit(X.tolist(), y.tolist()).best_score_ == expected
    assert search.fit(pd.DataFrame(X, index), pd.Series(y, index)).best_score_ == expected


@pytest.mark.parametrize("column", [pa.array, lambda y: pa.chunked_array([y])])
def test_an_arrow_target_keeps_its_values(column):
    X, y, _ = table()
    scores = [
        kinfold.cross_val_score(DecisionTreeRegressor(random_state=0), X, t) for t in (y, column(y))
    ]
    assert_array_equal(*scores)


def test_fit_parameters_are_sliced_and_weigh_the_scores():
    X, y, _ = table()
    weights = np.random.default_rng(0).random(90)
    searches = both(
        "GridSearchCV", Ridge(), {"alpha": [1, 9]}, scoring=["r2", "neg_max_error"], refit=False
    )
    with pytest.warns(UserWarning, match="sample_weight"):
        assert_same_scores(*(search.fit(X, y, sample_weight=weights) for search in searches))
    searches = both("GridSearchCV", pipeline(StandardScaler(), kinfold.KNeighborsRegressor()), {})
    assert_same_scores(*(search.fit(X, y, prep__sample_weight=weights) for search in searches))


@pytest.mark.parametrize("model", [kinfold.KNeighborsRegressor, Ridge])
def test_metadata_routing(routing, model):
    X, y, _ = table()
    rng = np.random.default_rng(0)
    params = {"fitting": rng.random(90), "scoring": rng.random(90), "groups": np.arange(90) % 7}
    estimator = pipeline(
        StandardScaler().set_fit_request(sample_weight=False),
        model().set_fit_request(sample_weight="fitting"),
    )
    scorer = get_scorer("r2").set_score_request(sample_weight="scoring")
    ours, theirs = both("GridSearchCV", estimator, {}, scoring=scorer, cv=ms.GroupKFold(3))
    assert_same_scores(ours.fit(X, y, **params), theirs.fit(X, y, **params))
    assert ours.score(X, y, scoring=params["scoring"]) == theirs.score(
        X, y, scoring=params["scoring"]
    )
    nested = [
        m.cross_val_score(s, X, y, cv=ms.GroupKFold(3), params=params)
        for m, s in ((kinfold, ours), (ms, theirs))
    ]
    assert_allclose(*nested)
    with pytest.raises(TypeError, match="unexpected argument"):
        ours.fit(X, y, unasked=y, **params)


def test_score_runs_only_the_metric_that_chose():
    X, y, _ = table()
    calls = []
    scoring = {"r2": "r2", "other": lambda *_: calls.append(1) or 0.0}
    search = kinfold.GridSearchCV(Ridge(), {"alpha": [1]}, scoring=scoring, refit="r2").fit(X, y)
    calls.clear()
    assert search.score(X, y) == search.best_estimator_.score(X, y)
    assert calls == []


def test_a_notebook_shows_the_tuned_model():
    model = pipeline(None, KNeighborsRegressor())
    search = kinfold.GridSearchCV(model, {"knn": [Ridge()]})
    assert ">KNeighborsRegressor<" in search._repr_html_()
    page = search.fit(*table()[:2])._repr_html_()
    assert ">Ridge<" in page
    assert ">KNeighborsRegressor<" not in page


def nan_for_a_large_alpha(model, X, y):
    return np.nan if model.alpha > 5 else model.score(X, y)


def test_a_nan_score_is_warned_of_once_even_when_nested():
    X, y, _ = table()
    search = kinfold.GridSearchCV(Ridge(), {"alpha": [1, 9]}, scoring=nan_for_a_large_alpha)
    for call in (search.fit, partial(kinfold.cross_val_score, search, scoring="r2")):
        with pytest.warns(
            UserWarning, match=r"test scores are non-finite, for {'alpha': 9}\."
        ) as caught:
            call(X, y)
        assert len(caught) == 1


@pytest.mark.parametrize("name", ["GridSearchCV", "HalvingGridSearchCV"])
def test_routed_sample_weight_gives_scikit_learns_result(routing, name):
    X, y, _ = table()
    weights = np.random.default_rng(0).random(90)
    model = Ridge().set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
    ours, theirs = (
        search.fit(X, y, sample_weight=weights)
        for search in both(name, model, {"alpha": [1, 90]}, **SEARCHES[name])
    )
    assert ours.best_score_ == pytest.approx(theirs.best_score_, rel=1e-9)
    assert_allclose(ours.predict(X), theirs.predict(X))


def test_halving_has_every_rounds_results_without_ranks():
    search = kinfold.HalvingGridSearchCV(Ridge(), {"alpha": [1, 2, 3, 4]}, factor=2, random_state=0)
    assert not hasattr(search, "all_cv_results_")
    results = search.fit(*table()[:2]).all_cv_results_
    assert results["iter"].tolist() == [0, 0, 0, 0, 1, 1, 2]
    assert set(search.cv_results_) - set(results) == {"rank_test_score"}
    assert search.cv_results_["params"][search.best_index_] == search.best_params_
