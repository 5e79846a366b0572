import pickle

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import people

import kinfold
from kinfold import AutoClassifier, AutoRegressor

REPEATS_CROSS_FOLDS = {
    "check_sample_weight_equivalence_on_dense_data": "a repeated row's copies fall in other folds"
}


@parametrize_with_checks(
    [AutoRegressor("linear", cv=2), AutoClassifier("linear", cv=2)],
    expected_failed_checks=lambda _: REPEATS_CROSS_FOLDS,
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_frames_with_text_and_gaps_go_straight_in_and_the_model_pickles():
    X, fresh = people(120), people(1000, seed=1)
    y, truth = X.pop("size"), fresh.pop("size")
    model = AutoClassifier(cv=2).fit(X, y)
    assert set(model.losses_) == {"learned-knn", "knn", "linear", "boosting"}
    assert model.score(fresh, truth) > 0.8
    expected = model.predict_proba(fresh)
    assert_allclose(expected.sum(axis=1), 1)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(fresh), expected)
    assert_allclose(model.predict_proba(pl.from_pandas(fresh)), expected)


def test_the_blend_is_as_good_as_the_family_that_suits_the_table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4))
    for y in (X @ [1, 2, 3, 4], 4 * np.sin(3 * X[:, 0]) * (X[:, 1] > 0)):
        y = y + rng.normal(0, 0.5, 900)
        errors = {
            name: np.std(AutoRegressor(name, cv=3).fit(X[:300], y[:300]).predict(X[300:]) - y[300:])
            for name in ("auto", "linear", "boosting")
        }
        assert errors["auto"] < 1.05 * min(errors.values())


def test_weights_count_and_a_row_of_weight_zero_is_not_there():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 2)), np.tile([0.0, 10.0], 60)
    weights = np.tile([9.0, 1.0], 60) * (np.arange(120) < 100)
    weighted = AutoRegressor(cv=2).fit(X, y, weights)
    assert weighted.failures_ == {}
    assert weighted.predict(rng.normal(size=(200, 2))).mean() == pytest.approx(1, abs=0.7)
    without = AutoRegressor(cv=2).fit(X[:100], y[:100], weights[:100])
    assert_array_equal(weighted.predict(X), without.predict(X))


@pytest.mark.parametrize("kind", ["groups", "time"])
def test_groups_and_time_reach_the_inner_folds(kind):
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(30), 5)
    X, y = rng.normal(size=(30, 3))[subject], rng.normal(size=30)[subject]
    assert AutoRegressor("knn").fit(X, y).losses_["knn"] < 0.1
    assert AutoRegressor("knn").fit(X, y, **{kind: subject}).losses_["knn"] > 0.4


def test_a_rare_class_is_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=2000)})
    y = np.where(X["x"] + rng.normal(size=2000) > 2.3, "case", "none")
    model = AutoClassifier("linear").fit(X, y)
    assert (model.positive_, model.threshold_) == ("case", pytest.approx(np.mean(y == "case")))
    found = kinfold.evaluate(model, X, y, cv=3, scoring="balanced_accuracy")
    assert found.estimate > 0.75


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "forest"}, "model='forest' is not an option"),
        ({"threshold": 1.5}, "threshold=1.5 is not valid"),
        ({"threshold": 0.3, "miss_cost": 2}, "each set the threshold"),
        ({"positive": "giant"}, "not one of the classes"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        AutoClassifier(**settings).fit(people()[["height"]], people()["size"])


@pytest.mark.parametrize(("n_columns", "expected"), [(3, 1), (700, 2)])
def test_boosting_takes_more_threads_only_for_a_table_that_repays_them(
    monkeypatch, n_columns, expected
):
    asked = set()

    def on_one_thread(function):
        def run(options, *arguments, **keywords):
            asked.add(options["num_threads"])
            return function(options | {"num_threads": 1}, *arguments, **keywords)

        return run

    monkeypatch.setattr(lightgbm, "cv", on_one_thread(lightgbm.cv))
    monkeypatch.setattr(lightgbm, "train", on_one_thread(lightgbm.train))
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 3, (300, n_columns)).astype(float), rng.normal(size=300)
    AutoRegressor("boosting", cv=2, n_jobs=8).fit(X, y)
    assert asked == {expected}
