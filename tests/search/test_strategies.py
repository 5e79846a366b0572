import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import loguniform, randint, uniform
from sklearn import model_selection as ms
from sklearn.base import BaseEstimator
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.preprocessing import StandardScaler
from support import assert_same_scores, knn_grid, pipeline, table

import kinfold
from kinfold import KNeighborsRegressor
from kinfold.neighbors._index import NeighbourIndex

SCALED = pipeline(StandardScaler(), KNeighborsRegressor(weights="gaussian"))
SPACE = knn_grid(n_neighbors=randint(1, 20), sigma=loguniform(0.1, 3))
STRATEGIES = [
    kinfold.GridSearchCV(SCALED, knn_grid(n_neighbors=[1, 4, 15], sigma=[0.3, 2]), cv=3),
    kinfold.RandomizedSearchCV(SCALED, SPACE, n_iter=5, cv=3, random_state=0),
    kinfold.RefinedSearchCV(SCALED, SPACE, n_iter=6, grid_size=9, cv=3, random_state=0),
    kinfold.HalvingGridSearchCV(
        SCALED, knn_grid(n_neighbors=range(1, 20, 2)), cv=3, random_state=0
    ),
    kinfold.HalvingRandomSearchCV(
        SCALED, SPACE, n_candidates=9, resource="splits", cv=6, random_state=0
    ),
    kinfold.GridSearchCV(
        SCALED, knn_grid(n_neighbors=range(1, 30)), refit=kinfold.OneStandardError()
    ),
    kinfold.GridSearchCV(SCALED, knn_grid(n_neighbors=[1, 4, 15]), cv=ms.LeaveOneOut()),
    kinfold.GuidedSearchCV(SCALED, SPACE, n_iter=5, cv=3, random_state=0),
]


@pytest.mark.parametrize("search", STRATEGIES)
def test_nesting_equals_refitting_the_search_in_each_split(search):
    X, y, _ = table(n=120)
    cv = ms.KFold(3, shuffle=True, random_state=0)
    slow = ms.cross_validate(search, X, y, cv=cv, return_estimator=True)
    result = kinfold.evaluate(search, X, y, cv=cv)
    assert_allclose(result.split_scores, slow["test_score"], rtol=1e-9)
    assert result.chosen_params == [fitted.best_params_ for fitted in slow["estimator"]]
    assert result.route == "shared graph"


@pytest.mark.parametrize("search", STRATEGIES[:3] + STRATEGIES[4:5])
def test_rounds_and_levels_share_one_neighbour_search(monkeypatch, search):
    searched, shortlist = [], NeighbourIndex.shortlist

    def counting(index, prepared, which, depth):
        searched.append(len(which))
        return shortlist(index, prepared, which, depth)

    monkeypatch.setattr(NeighbourIndex, "shortlist", counting)
    kinfold.cross_val_score(search, *table(n=1000)[:2])
    assert 1000 <= sum(searched) <= 1200  # each row once, then a pilot and a few longer lists


def test_the_prior_for_k():
    prior = kinfold.k_prior(9)
    assert (prior.mean(), prior.pmf(0), prior.rvs(2000, random_state=0).min()) == (3, 0, 1)


def test_unique_draws_stop_when_the_distribution_is_used_up():
    search = kinfold.RandomizedSearchCV(
        KNeighborsRegressor(), {"n_neighbors": randint(1, 4)}, unique=True
    )
    with pytest.warns(UserWarning, match="only 3 distinct"):
        search.fit(*table()[:2])
    assert sorted(search.cv_results_["param_n_neighbors"]) == [1, 2, 3]


class Bowl(BaseEstimator):
    """Scores best at count 37, rate 0.01, share 0.7 and kind "b"."""

    def __init__(self, count=37, rate=0.01, share=0.7, kind="b"):
        self.count, self.rate, self.share, self.kind = count, rate, share, kind

    def fit(self, X):
        return self

    def score(self, X):
        off = [(self.count - 37) / 50, np.log10(self.rate / 0.01) / 3, self.share - 0.7]
        return -np.dot(off, off) - (self.kind != "b")


@pytest.mark.parametrize(
    ("space", "name", "best"),
    [
        ({"count": randint(1, 200)}, "count", 37),
        ({"count": list(range(200, 0, -1))}, "count", 37),
        ({"count": kinfold.k_prior(900)}, "count", 37),
        ({"rate": loguniform(1e-6, 1e3)}, "rate", pytest.approx(0.01, rel=0.1)),
        ({"share": uniform(0, 1)}, "share", pytest.approx(0.7, abs=0.01)),
    ],
)
def test_refining_homes_in_on_each_kind_of_parameter(space, name, best):
    space = space | {"kind": ["a", "b", "c"]}
    search = kinfold.RefinedSearchCV(Bowl(), space, cv=2, random_state=0).fit(np.zeros((4, 1)))
    assert search.best_params_ == {name: best, "kind": "b"}
    results = search.cv_results_
    assert len(set(map(str, results["params"]))) == len(results["params"]) <= 100
    assert set(results["param_kind"][results["iter"] == 2]) <= {"b"}


def test_refining_leaves_a_poor_subgrid_and_respects_its_budget():
    spaces = [
        {"kind": [kind], "count": randint(1, 99), "rate": loguniform(1e-4, 1), "share": uniform()}
        for kind in "ab"
    ]
    search = kinfold.RefinedSearchCV(Bowl(), spaces, grid_size=5, cv=2, random_state=0)
    results = search.fit(np.zeros((4, 1))).cv_results_
    assert np.bincount(results["iter"]).tolist() == [20, 20, 5]
    assert set(results["param_kind"][results["iter"] > 0]) == {"b"}


def test_halving_by_splits_scores_survivors_on_the_whole_cross_validation():
    X, y, _ = table(n=200)
    grid, cv = (
        {"n_neighbors": range(1, 28)},
        ms.RepeatedKFold(n_splits=5, n_repeats=2, random_state=0),
    )
    search = kinfold.HalvingGridSearchCV(KNeighborsRegressor(), grid, resource="splits", cv=cv).fit(
        X, y
    )
    full = ms.GridSearchCV(KNeighborsRegressor(), grid, cv=cv).fit(X, y).cv_results_
    scores = np.column_stack([full[f"split{i}_test_score"] for i in range(10)])
    results = search.cv_results_
    assert (search.n_resources_, search.n_candidates_) == ([1, 3, 10], [27, 9, 3])
    columns = results["param_n_neighbors"], results["n_resources"], results["mean_test_score"]
    for k, n_splits, mean in zip(*columns, strict=True):
        assert_allclose(mean, scores[k - 1, :n_splits].mean())
    assert np.isnan(results["split9_test_score"]).sum() == 36


@pytest.mark.parametrize("aggressive", [False, True])
def test_halving_by_a_parameter_equals_scikit_learn(aggressive):
    settings = {"resource": "n_estimators", "max_resources": 4, "factor": 2, "cv": 2}
    ours, theirs = (
        module.HalvingGridSearchCV(
            RandomForestRegressor(random_state=0),
            {"max_depth": range(1, 10)},
            aggressive_elimination=aggressive,
            **settings,
        ).fit(*table()[:2])
        for module in (kinfold, ms)
    )
    theirs.cv_results_ = getattr(theirs, "all_cv_results_", theirs.cv_results_)
    assert_same_scores(ours, theirs)
    assert (ours.n_resources_, ours.best_params_) == (theirs.n_resources_, theirs.best_params_)


def test_a_k_too_large_for_the_last_round_gets_one_more():
    search = kinfold.HalvingGridSearchCV(
        KNeighborsRegressor(), {"n_neighbors": [1, 2, 50]}, min_resources="smallest", random_state=0
    ).fit(*table()[:2])
    assert search.n_resources_ == [10, 30, 90]
    assert search.cv_results_["param_n_neighbors"][-1] == 50


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"resource": "rows"}, "resource='rows'"),
        ({"resource": "leaf_size"}, "needs max_resources"),
        ({"resource": "p", "max_resources": 2}, "cannot be searched as well"),
        ({"min_resources": 1000}, "greater than max_resources_=90"),
        ({"factor": 1}, "factor=1"),
        ({"scoring": ["r2"], "refit": "r2"}, "one metric"),
    ],
)
def test_bad_halving_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        kinfold.HalvingGridSearchCV(KNeighborsRegressor(), {"p": [1, 2]}, **settings).fit(
            *table()[:2]
        )


def test_the_one_standard_error_rule_divides_by_folds_not_by_repeats():
    X, y, _ = table(n=200)
    cv = ms.RepeatedKFold(n_splits=5, n_repeats=8, random_state=0)
    search = kinfold.GridSearchCV(
        KNeighborsRegressor(),
        {"n_neighbors": range(1, 150)},
        cv=cv,
        refit=kinfold.OneStandardError(),
    ).fit(X, y)
    scores = np.column_stack([search.cv_results_[f"split{i}_test_score"] for i in range(40)])
    means = scores.mean(axis=1)
    floor = means.max() - scores[means.argmax()].std(ddof=1) / np.sqrt(5)
    assert search.best_index_ == np.flatnonzero(means >= floor).max() > means.argmax()
    simplest = kinfold.OneStandardError("n_neighbors", simpler="smaller")
    assert search.set_params(refit=simplest).fit(X, y).best_index_ == np.argmax(means >= floor)
