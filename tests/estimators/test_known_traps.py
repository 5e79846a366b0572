"""Small inputs on which scikit-learn gives a wrong or arbitrary answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import randint
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GroupKFold, LeaveOneOut

import kinfold
from kinfold import KNeighborsClassifier, KNeighborsRegressor

pytestmark = pytest.mark.usefixtures("plain_and_kernels")


def column(values):
    return np.array(values, float)[:, None]


def test_row_order_does_not_decide():
    for x, y in (([-1, 1], [10, 20]), ([1, -1], [20, 10])):
        assert KNeighborsRegressor(1).fit(column(x), y).predict([[0]]) == 15
    assert KNeighborsRegressor(1, ties="first").fit(column([-1, 1]), [10, 20]).predict([[0]]) == 10


@pytest.mark.parametrize("algorithm", ["auto", "brute", "kd_tree", "ball_tree"])
@pytest.mark.parametrize(("ties", "expected"), [("share", 25), ("first", 30)])
def test_algorithm_does_not_decide(algorithm, ties, expected):
    x = column([4, 3, 2, 1, 0])
    model = KNeighborsRegressor(1, ties=ties, algorithm=algorithm, leaf_size=1)
    assert model.fit(x, 10 * x[:, 0]).predict([[2.5]]) == expected


def test_neighbour_lists_are_prefixes():
    model = KNeighborsRegressor(1).fit(column([1, -1, 5]), [0, 0, 0])
    assert [model.kneighbors([[0]], k)[1].tolist() for k in (1, 2)] == [[[0]], [[0, 1]]]


@pytest.mark.parametrize("nearest", ["ant", "zebra"])
def test_label_names_do_not_decide(nearest):
    model = KNeighborsClassifier(2, vote_ties="nearest").fit(column([1, 3]), [nearest, "bee"])
    assert model.predict([[1.1]]) == [nearest]


def test_large_offsets_do_not_cancel():
    model = KNeighborsRegressor(1, algorithm="brute").fit(1.7e9 + column([0, 3, 10]), [0, 3, 10])
    assert model.predict([[1.7e9 + 9]]) == 10
    assert model.kneighbors([[1.7e9 + 9]], 3)[0].tolist() == [[1, 6, 9]]


def test_gaussian_weights_do_not_underflow():
    model = KNeighborsRegressor(2, weights="gaussian", sigma=1).fit(column([40, 41]), [10, 20])
    assert model.predict([[0]]) == 10.0


def test_row_weights():
    model = KNeighborsRegressor(3).fit(column([0, 1, 2]), [0, 10, 20], sample_weight=[1, 1, 8])
    assert model.predict([[1]]) == 17


def test_r2_under_leave_one_out_is_pooled():
    search = kinfold.GridSearchCV(
        KNeighborsRegressor(ties="first"), {"n_neighbors": [4, 2, 1]}, cv=LeaveOneOut()
    ).fit(column([0, 1, 3, 7, 12, 20]), [0, 2, 3, 8, 11, 21])
    assert_allclose(
        search.cv_results_["mean_test_score"], [0.003109, 0.482587, 0.525705], atol=1e-6
    )
    assert search.best_params_ == {"n_neighbors": 1}
    assert search.pooled_ == ["score"]


@pytest.mark.parametrize("metric", ["roc_auc", "f1"])
def test_auc_and_f1_under_leave_one_out_are_pooled(metric):
    x, y = column([0, 1, 3, 7, 15, 31, 40, 42]), [0, 0, 0, 0, 0, 1, 1, 1]
    with pytest.warns(UserWarning, match="computed once on all the predictions"):
        scores = kinfold.cross_val_score(
            KNeighborsClassifier(1), x, y, cv=LeaveOneOut(), scoring=metric
        )
    assert scores.mean() == 1


def test_no_usable_candidate_names_the_largest_k():
    search = kinfold.GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [5, 6]}, cv=3)
    with pytest.raises(ValueError, match="largest usable k is 4"):
        search.fit(column(range(6)), range(6))


def test_groups_reach_both_levels():
    # Rows of a group are identical, so 1-NN is perfect if any level lets a group straddle a split.
    groups = np.repeat(np.arange(40), 5)
    X, y = np.random.default_rng(0).normal(size=(2, 40, 1))[:, groups]
    search = kinfold.GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 60]}, cv=GroupKFold(4))
    result = kinfold.evaluate(search, X, y[:, 0], cv=GroupKFold(5), groups=groups)
    assert result.chosen_params == [{"n_neighbors": 60}] * 5
    scores = kinfold.cross_val_score(search, X, y[:, 0], cv=GroupKFold(5), groups=groups)
    assert_allclose(scores, result.split_scores)


@pytest.mark.filterwarnings("error")
def test_halving_drops_no_k_for_lack_of_rows():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 2)), rng.normal(size=300)
    grid = {"n_neighbors": range(1, 80, 3)}
    search = kinfold.HalvingGridSearchCV(KNeighborsRegressor(), grid, random_state=0).fit(X, y)
    assert np.isfinite(search.cv_results_["mean_test_score"]).all()
    assert set(search.cv_results_["param_n_neighbors"]) == set(grid["n_neighbors"])
    assert search.best_params_["n_neighbors"] > 20


def test_repeated_draws_are_scored_once():
    fitted = []

    class Counting(DummyRegressor):
        def fit(self, X, y):
            fitted.append(self.constant)
            return super().fit(X, y)

    search = kinfold.RandomizedSearchCV(
        Counting(strategy="constant"),
        {"constant": randint(1, 11)},
        cv=2,
        refit=False,
        random_state=0,
    )
    drawn = search.fit(column(range(8)), range(8)).cv_results_["param_constant"]
    assert len(set(drawn)) < len(drawn) == 10
    assert sorted(fitted) == sorted(2 * list(set(drawn)))
    search.set_params(unique=True).fit(column(range(8)), range(8))
    assert sorted(search.cv_results_["param_constant"]) == list(range(1, 11))
