"""The guided search: what it scores, that it learns, and that it repeats."""

import numpy as np
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from scipy.stats import loguniform, norm, randint, uniform
from search.test_strategies import Bowl
from sklearn import model_selection as ms
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVR
from support import assert_same_scores, table

import kinfold

BOOSTING = {"n_estimators": randint(1, 6), "learning_rate": loguniform(0.01, 1)}
QUIET = {"verbose": -1, "min_child_samples": 3}


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("model", "space", "route", "each"),
    [
        (LGBMRegressor(**QUIET), BOOSTING, "shared fit", 5),
        (LGBMClassifier(**QUIET), BOOSTING, "shared fit", 5),
        (LGBMRegressor(boosting_type="dart", **QUIET), BOOSTING, "fit per candidate", 1),
        (KNeighborsRegressor(), {"n_neighbors": [1, 4, 9], "p": uniform(1, 1)}, "shared graph", 3),
        (Ridge(), {"alpha": [0.1, 10], "tol": uniform()}, "shared sums", 2),
        (SVR(), {"C": loguniform(0.1, 10), "epsilon": [0.1, 0.2]}, "fit per candidate", 1),
    ],
)
def test_each_proposal_is_scored_on_every_cheap_value_as_separate_fits_would(
    model, space, route, each
):
    X, y, labels = table()
    y = labels if isinstance(model, LGBMClassifier) else y
    search = kinfold.GuidedSearchCV(model, space, n_iter=4, cv=2, random_state=0).fit(X, y)
    assert search.route_ == route
    assert np.bincount(search.cv_results_["iter"]).tolist() == [3 * each, each]
    grids = [{name: [v] for name, v in params.items()} for params in search.cv_results_["params"]]
    slow = ms.GridSearchCV(model, grids, cv=2).fit(X, y)
    assert_same_scores(search, slow)
    assert search.best_params_ == slow.best_params_


def test_it_beats_as_many_random_draws_and_repeats_under_a_seed(capfd):
    space = {"count": randint(1, 200), "rate": loguniform(1e-6, 1e3), "share": norm()}
    space["kind"] = ["a", "b", "c"]

    def best(kind, seed):
        search = kind(Bowl(), space, n_iter=40, cv=2, random_state=seed)
        return search.fit(np.zeros((4, 1))).best_score_

    guided = [best(kinfold.GuidedSearchCV, seed) for seed in range(3)]
    assert np.mean(guided) > np.mean([best(ms.RandomizedSearchCV, seed) for seed in range(3)]) / 2
    assert best(kinfold.GuidedSearchCV, 0) == guided[0] != guided[1]
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("unique", [True, False])
def test_nothing_is_scored_twice_and_a_small_space_is_used_up(unique):
    spaces = [{"kind": ["a"], "count": [1, 2]}, {"kind": ["b"], "count": [30, 37, 50]}]
    search = kinfold.GuidedSearchCV(Bowl(), spaces, n_iter=12, cv=2, unique=unique, random_state=0)
    tried = search.fit(np.zeros((4, 1))).cv_results_["params"]
    assert len(set(map(str, tried))) == len(tried) <= 5
    assert len(tried) == 5 or not unique


class Halves:
    def rvs(self, random_state):
        return random_state.randint(1, 9) / 2


def test_it_takes_what_a_random_search_takes_and_outlives_failures():
    ours, theirs = (
        kind(SVR(), {}) for kind in (kinfold.GuidedSearchCV, kinfold.RandomizedSearchCV)
    )
    assert ours.get_params().keys() == theirs.get_params().keys()
    space = {"C": Halves(), "kernel": ["rbf", "no such"]}
    ours.set_params(param_distributions=space, n_iter=6, cv=2, random_state=0)
    ours.set_params(scoring=["r2", "neg_max_error"], refit="r2")
    with pytest.warns(FitFailedWarning):
        ours.fit(*table()[:2])
    assert (ours.best_params_["kernel"], ours.best_params_["C"] % 0.5) == ("rbf", 0)
    with pytest.raises(ValueError, match="not a dict"):
        ours.set_params(param_distributions=[3]).fit(*table()[:2])
