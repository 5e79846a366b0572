"""The learned k-NN's kernels and predictions against the plain reference."""

import json
import pickle

import naive_learned
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone

from kinfold import LearnedKNeighborsClassifier, LearnedKNeighborsRegressor
from kinfold.estimators import dump_learned, restore_learned
from kinfold.estimators.learned._examples import Examples
from kinfold.estimators.learned._learning import MiniBatch, loss_and_slopes
from kinfold.estimators.learned._pieces import Pieces
from kinfold.estimators.learned._tuning import find_neighbourhoods

CODES = [3, 4]


def mixed(n_rows, seed=0):
    """Numbers with ties and gaps, and two categories; a numeric target and three classes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    X[:, 1] = X[:, 1].round()
    X[:, 3], X[:, 4] = rng.integers(-1, 4, n_rows), rng.integers(0, 2, n_rows)
    y = np.sin(2 * X[:, 0]) * X[:, 1] + X[:, 2] + (X[:, 3] == 2) + rng.normal(0, 0.3, n_rows)
    X[rng.random(n_rows) < 0.1, 2] = np.nan
    return X, y, np.digitize(y, [-0.5, 0.7])


def problem(classify, grouped, timed, n_rows=75):
    rng = np.random.default_rng(1)
    X, numbers, classes = mixed(n_rows)
    row_weights = rng.uniform(0.5, 1.5, n_rows)
    groups = rng.integers(0, 9, n_rows) if grouped else np.arange(n_rows)
    time = rng.integers(0, 12, n_rows) if timed else None
    allowed = groups[:, None] != groups
    if timed:
        allowed &= time < time[:, None]
    pieces = Pieces.fit(X, CODES, row_weights)
    y, n_classes = (classes, 3) if classify else (numbers, 0)
    examples = Examples(pieces.place(X), y, n_classes, row_weights, groups, time)
    plain = naive_learned.all_pieces([part._asdict() for part in pieces.parts], X)
    return pieces, examples, rng.uniform(0.1, 1, len(pieces.start)), plain, allowed


RULES = pytest.mark.parametrize(("grouped", "timed"), [(0, 0), (1, 0), (0, 1), (1, 1)])


@RULES
@pytest.mark.parametrize("classify", [False, True])
def test_loss_and_gradient_match_finite_differences(classify, grouped, timed):
    pieces, examples, weights, plain, allowed = problem(classify, grouped, timed)
    rows = np.random.default_rng(2).permutation(len(plain))[:70]

    def expected(weights):
        y, row_weights, among = examples.y[rows], examples.weights[rows], allowed[rows][:, rows]
        return naive_learned.loss(plain[rows], weights, y, classify, row_weights, among, 40)

    loss, slopes = loss_and_slopes(pieces, examples, MiniBatch(rows, 40, weights))
    nudges = np.exp(1e-5 * np.eye(len(weights)))
    differences = [(expected(weights * n) - expected(weights / n)) / 2e-5 for n in nudges]
    assert loss == pytest.approx(expected(weights), rel=1e-4)
    assert np.abs(differences).max() > 0.005
    assert_allclose(slopes, differences, atol=1e-5)


@RULES
def test_tuning_uses_the_nearest_allowed_rows_and_no_others(grouped, timed):
    pieces, examples, weights, plain, allowed = problem(False, grouped, timed)
    queries, near = find_neighbourhoods(pieces, examples, weights, k=40, threads=1)
    apart = np.where(allowed, naive_learned.distances(plain, plain, weights), np.inf)
    assert_array_equal(queries, np.flatnonzero(allowed.any(axis=1)))
    assert_allclose(near.distances, np.sort(apart[queries])[:, :40], rtol=1e-5)
    forbidden = ~allowed[queries[:, None], near.rows]
    [kriged] = near.kriged(6.0, [0.1])
    assert not near.fading(1.0)[forbidden].any()
    assert not kriged[forbidden[:, :32]].any()
    assert_allclose(kriged.sum(axis=1), 1)
    assert len(examples.folds()) >= 3
    for train, test in examples.folds():
        assert allowed[test][:, train].all()


@pytest.fixture(scope="module", params=["regressor", "classifier"])
def fitted(request):
    """An estimator, its training rows and targets, and new rows with outliers and a new level."""
    X, numbers, classes = mixed(300)
    row_weights = np.random.default_rng(3).uniform(0.2, 2, 300)
    row_weights[::10] = 0
    if request.param == "regressor":
        model, y = LearnedKNeighborsRegressor(), numbers
    else:
        model, y = LearnedKNeighborsClassifier(), np.array(["a", "b", "c"])[classes]
    new = mixed(37, seed=1)[0]
    new[0, 0], new[1, 0], new[2, 3], new[3, 0] = 1e9, -40, 17, np.nan
    model.set_params(categorical_features=CODES).fit(X, y, row_weights)
    # Tuning may leave a term out, and here every term must count.
    values, arrays = dump_learned(model)
    values["model"]["blend"].update(fading_share=0.5, kriging_share=0.3)
    nudges = np.random.default_rng(4).normal(0, 0.05, arrays["slopes"].shape)
    if request.param == "classifier":
        nudges -= nudges.mean(axis=0)
    arrays["slopes"] = arrays["slopes"] + nudges
    return restore_learned(type(model), values, arrays), X, y, new


def outputs(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


@pytest.mark.usefixtures("plain_and_kernels")
def test_predictions_match_the_reference(fitted):
    model, _, _, new = fitted
    values, arrays = dump_learned(model)
    expected = naive_learned.predict(values["model"], arrays, new)
    assert_allclose(outputs(model, new), expected, atol=1e-9)


@pytest.mark.usefixtures("plain_and_kernels")
def test_a_table_of_many_copies_matches_the_reference():
    rng = np.random.default_rng(0)
    X, new = rng.integers(0, 2, (600, 2)).astype(float), np.array([[0, 1], [1, 1], [0.3, 0]])
    model = LearnedKNeighborsRegressor(10).fit(X, X[:, 0] * X[:, 1] + rng.normal(0, 0.1, 600))
    values, arrays = dump_learned(model)
    assert_allclose(model.predict(new), naive_learned.predict(values["model"], arrays, new))
    assert not model.kneighbors(new[:2], 100)[0].any()


def test_an_explanation_accounts_for_the_whole_prediction(fitted):
    model, _, y, new = fitted
    why = model.explain(new)
    total = why.neighbours + why.baseline + why.trend.sum(axis=1) + why.adjustment
    assert_allclose(total, outputs(model, new), atol=1e-10)
    assert_array_equal(why.targets, y[why.rows])
    assert_array_equal(why.rows, model.kneighbors(new, return_distance=False))
    if hasattr(model, "classes_"):
        votes = why.targets[..., None] == model.classes_
        assert_allclose(why.neighbours, (why.weights[..., None] * votes).sum(axis=1), atol=1e-12)
        assert_allclose((total - why.adjustment).sum(axis=1), 1)
    else:
        assert_allclose(why.neighbours, (why.weights * why.targets).sum(axis=1))
        assert not why.adjustment.any()


def test_neighbours_are_the_nearest_after_transform(fitted):
    model, X, _, new = fitted
    kept = np.flatnonzero(np.arange(len(X)) % 10)
    apart = cdist(model.transform(new), model.transform(X), "cityblock")
    distances, rows = model.kneighbors(new, 7)
    assert_allclose(distances, np.sort(apart[:, kept])[:, :7])
    assert_allclose(distances, np.take_along_axis(apart, rows, axis=1))
    among = cdist(model.transform(X[kept]), model.transform(X[kept]), "cityblock")
    distances, rows = model.kneighbors(n_neighbors=3)
    assert_allclose(distances, np.sort(among)[:, 1:4])
    assert (rows != kept[:, None]).all()


def test_importance_is_a_columns_share_of_the_mean_distance():
    X, y, _ = mixed(150)
    model = LearnedKNeighborsRegressor(categorical_features=CODES).fit(X, y)
    points = model.transform(X)
    by_axis = np.abs(points[:, None] - points).mean(axis=(0, 1))
    columns = [int(name[1]) for name in model.get_feature_names_out()]
    assert_allclose(model.feature_importances_, np.bincount(columns, by_axis, 5) / by_axis.sum())


def test_saved_state_and_pickles_predict_identically(fitted):
    model, X, y, new = fitted
    model = clone(model).fit(pd.DataFrame(X).add_prefix("x"), y)
    new = pd.DataFrame(new).add_prefix("x")
    values, arrays = dump_learned(model)
    assert all(array.dtype.kind in "if" for array in arrays.values())
    restored = restore_learned(type(model), json.loads(json.dumps(values, allow_nan=False)), arrays)
    for copy in (restored, pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        assert_array_equal(copy.predict(new), model.predict(new))
        assert_array_equal(outputs(copy, new), outputs(model, new))


def test_the_seed_and_not_the_threads_decides_the_model():
    X, y, _ = mixed(7000)  # enough rows for several batches a step
    one, three, other = (
        LearnedKNeighborsRegressor(16, n_steps=5, random_state=seed, n_jobs=n_jobs)
        .fit(X, y)
        .predict(X[:600])
        for seed, n_jobs in [(0, 1), (0, 3), (1, 1)]
    )
    assert_array_equal(one, three)
    assert (one != other).any()
