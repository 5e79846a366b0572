import pickle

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


@pytest.mark.slow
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
    assert set(model.losses_) == {"gaussian-process", "linear", "boosting"}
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
    assert AutoRegressor("knn", split="shuffled").fit(X, y).losses_["knn"] < 0.1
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


def messy(n, seed):
    """Hourly rows with a weekend effect, numbers and dates held as text, codes, and gaps."""
    rng = np.random.default_rng(seed)
    when = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(400)[:n], "h")
    size, town = rng.uniform(500, 3000, n).round(1), rng.choice(["Oslo", "Lima", "Pune"], n)
    code = rng.choice(["007", "012", "100"], n)
    y = size / 100 + 30 * (when.day_of_week > 4) + 10 * (town == "Oslo") + 10 * (code == "007")
    X = pd.DataFrame({"when": when, "size": [f"{value:,}" for value in size], "town": town})
    X = X.assign(code=code, paid=(when + pd.to_timedelta(size, "D")).strftime("%d/%m/%Y"))
    return X.mask(rng.random(X.shape) < 0.04), pd.Series(y + rng.normal(size=n), name="y")


@pytest.mark.parametrize("classify", [False, True])
def test_train_and_the_auto_estimator_give_one_model(classify, tmp_path):
    (X, y), (fresh, truth) = messy(150, 0), messy(100, 1)
    if classify:
        y, truth = (pd.Series(np.where(v > 40, "high", "low"), name="y") for v in (y, truth))
    auto = (AutoClassifier if classify else AutoRegressor)().fit(X, y)
    trained = kinfold.train(X.assign(y=y), "y", folds=2).model
    assert auto.score(fresh, truth) > 0.8
    auto.save(tmp_path / "m")
    for model in (trained, kinfold.load(tmp_path / "m")):
        assert (model.target, model.features) == ("y", auto.model_.features)
        assert_array_equal(model.predict(fresh), auto.predict(fresh))
        if classify:
            assert_array_equal(model.predict_proba(fresh), auto.predict_proba(fresh))
        else:
            assert_array_equal(model.predict_interval(fresh), auto.predict_interval(fresh))


def test_new_rows_are_read_as_a_saved_model_reads_them():
    (X, y), fresh = messy(200, 0), messy(50, 1)[0].dropna()
    model = AutoRegressor("linear").fit(X, y)
    retyped = fresh.assign(
        code=fresh["code"].astype(int),
        town=fresh["town"].str.lower(),
        size=fresh["size"].str.replace(",", "").astype(float),
        when=fresh["when"].astype(str),
    )
    assert_allclose(model.predict(retyped), model.predict(fresh))
    with pytest.warns(UserWarning, match="'size' is far outside the training range"):
        model.predict(retyped[:1].assign(size=99999))


def test_a_model_of_an_array_is_saved_too(tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 2))
    model = AutoClassifier("linear").fit(X, X[:, 0] > 0)
    model.save(tmp_path / "m")
    assert_array_equal(kinfold.load(tmp_path / "m").predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("common", "rare", "positive"),
    [(1, 0, 1), (True, False, True), ("yes", "no", "yes"), ("ok", "fraud", "fraud"), (1, 2, 2)],
)
def test_everything_takes_the_same_class_as_positive(common, rare, positive):
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=60)})
    y = pd.Series([rare if value > 0.4 else common for value in X["x"]])
    options = {"scoring": "f1", "folds": 2, "repeats": 1}
    assert kinfold.train(X.assign(y=y), "y", model="linear", **options).positive == positive
    assert kinfold.tune(X.assign(y=y), "y", k=[3], **options).positive == positive
    assert AutoClassifier("linear").fit(X, y).positive_ == positive
    found = kinfold.evaluate(kinfold.KNeighborsClassifier(), X, y, cv=2, scoring="f1")
    assert found.positive == positive
