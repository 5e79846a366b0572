import pickle
from concurrent.futures import ThreadPoolExecutor

import naive
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import table

from kinfold import KNeighborsClassifier, KNeighborsRegressor

pytestmark = pytest.mark.usefixtures("plain_and_kernels")

# A weight scales a neighbour's say; repeating a row would use up more of the k places.
NOT_FREQUENCIES = {
    f"check_sample_weight_equivalence_on_{kind}_data": "row weights are not repeat counts"
    for kind in ("dense", "sparse")
}
WEIGHTS = ["uniform", "distance", "gaussian", lambda d: 1 / (1 + d)]


@pytest.mark.slow
@parametrize_with_checks(
    [KNeighborsRegressor(), KNeighborsClassifier()],
    expected_failed_checks=lambda _: NOT_FREQUENCIES,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.sweep(10)
@pytest.mark.parametrize("kind", ["plain", "lattice", "duplicates"])
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("ties", ["share", "first"])
def test_predictions_match_the_naive_ones(kind, weights, ties):
    X, y, labels = table(kind)
    row_weights = np.random.default_rng(0).choice([0, 1, 1, 2.5], 60)
    for k, given in ((1, None), (4, None), (6, row_weights), (25, row_weights)):
        rule = {"n_neighbors": k, "weights": weights, "sigma": 0.7, "ties": ties, "p": 1}
        outputs = np.column_stack([y, labels])[:60]
        ours, slow = (
            m(**rule).fit(X[:60], outputs, given) for m in (KNeighborsRegressor, naive.Regressor)
        )
        assert_allclose(ours.predict(X[50:]), slow.predict(X[50:]), atol=1e-12)
        for votes in (
            {"vote_ties": "nearest"},
            {"class_weight": "balanced"},
            {"class_weight": {1: 3}},
        ):
            ours, slow = (
                m(**rule, **votes).fit(X[:60], labels[:60], given)
                for m in (KNeighborsClassifier, naive.Classifier)
            )
            assert_array_equal(ours.predict(X[50:]), slow.predict(X[50:]))
            assert_allclose(ours.predict_proba(X[50:]), slow.predict_proba(X[50:]), atol=1e-12)


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda d: d[:, -1:] - d + 0.1])
def test_untied_predictions_match_scikit_learn(weights):
    X, _, labels = table()
    outputs = np.column_stack([labels, labels % 2])
    ours = KNeighborsClassifier(4, weights=weights).fit(X, outputs)
    theirs = neighbors.KNeighborsClassifier(4, weights=weights).fit(X, outputs)
    for queries in (X + 0.1, None):
        assert_array_equal(ours.predict(queries), theirs.predict(queries))
        assert_allclose(
            np.hstack(ours.predict_proba(queries)), np.hstack(theirs.predict_proba(queries))
        )


@pytest.mark.parametrize("weights", [*WEIGHTS, lambda d: d * 0 + np.arange(d.shape[1], 0, -1)])
def test_shared_ties_ignore_the_order_of_rows_and_columns(weights):
    X, y, _ = table("lattice")
    order = np.random.default_rng(1).permutation(len(X))
    model = KNeighborsRegressor(7, weights=weights)
    expected = model.fit(X, y).predict(X + 0.05)
    assert_allclose(model.fit(X[order, ::-1], y[order]).predict(X[:, ::-1] + 0.05), expected)


def test_a_model_owns_its_rows_pickles_and_serves_threads():
    X, y, _ = table(n=1200)
    model, queries = KNeighborsRegressor().fit(X, y), X.copy()
    expected = model.predict(queries)
    X[:], y[:] = 0, 0
    model = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        for predictions in pool.map(model.predict, [queries] * 4):
            assert_array_equal(predictions, expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_neighbors": 0}, "n_neighbors=0 is not valid. Use an integer of at least 1"),
        ({"n_neighbors": 2.5}, "n_neighbors=2.5"),
        ({"n_neighbors": 4}, "n_neighbors=4 is more than .* largest usable k is 3"),
        ({"sigma": 0}, "sigma=0 is not valid. Use a finite number above 0"),
        ({"weights": "gauss"}, "weights='gauss' is not an option. Use one of 'uniform'"),
        ({"ties": "last"}, "ties='last'"),
        ({"vote_ties": "random"}, "vote_ties='random'"),
        ({"algorithm": "lsh"}, "algorithm='lsh'"),
        ({"metric": "euclid"}, "metric='euclid' is not an option.*'euclidean'"),
        ({"metric": "seuclidean"}, "needs metric_params"),
        ({"p": 0}, "p=0"),
        ({"n_jobs": 0}, "n_jobs=0"),
        ({"class_weight": {0: 0}}, "weights above 0"),
        ({"weights": lambda d: 0 * d}, "weights of its neighbours are all zero"),
        ({"weights": lambda d: d.sum()}, "one weight for each distance"),
    ],
)
def test_bad_settings_are_named(settings, message):
    model = KNeighborsClassifier(**{"n_neighbors": 2} | settings)
    with pytest.raises(ValueError, match=message):
        model.fit([[0], [1], [2]], [0, 1, 1]).predict([[0.2]])


@pytest.mark.parametrize(
    ("X", "y", "weights", "message"),
    [
        ([[0, 1], [2, np.nan]], [0, 1], None, "NaN at row 1, column 1.*SimpleImputer"),
        ([[np.inf], [1]], [0, 1], None, "infinity at row 0, column 0"),
        ([[0], [1]], [0, np.nan], None, "y contains NaN"),
        ([[0], [1]], [0, 1, 2], None, r"inconsistent numbers of samples: \[2, 3\]"),
        (np.empty((0, 2)), [], None, "0 sample"),
        ([[0], [1]], [0, 1], [1, -2], "sample_weight holds -2"),
        ([[0], [1]], [0, 1], [1], "one weight for each row"),
    ],
)
def test_bad_data_is_named(X, y, weights, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsRegressor(1).fit(X, y, weights)
