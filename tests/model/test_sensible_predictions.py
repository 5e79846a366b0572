"""What the model makes of trends, skew, wild cells and blanks, with no option given."""

import warnings

import numpy as np
import pandas as pd
import pytest

import kinfold
from kinfold import AutoRegressor
from kinfold.columns import usual_span

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def rmse(a, b):
    return np.sqrt(np.mean((a - b) ** 2))


def linear_rows(n, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(50, 10, (n, 3)), columns=list("abc"))
    return X, X @ [2.0, -1, 0.5] + rng.normal(0, 5, n)


def covered(model, X, y):
    ranges = model.predict_interval(X).to_numpy()
    return np.mean((ranges[:, 0] <= y) & (y <= ranges[:, 1]))


@pytest.mark.parametrize("time", ["date", "step"])
def test_a_trend_is_followed_past_the_training_period(time):
    rng, step = np.random.default_rng(0), np.arange(240)
    dates = pd.date_range("2000-01-01", periods=240, freq="MS")
    table = pd.DataFrame({time: dates if time == "date" else step, "busy": dates.month == 12})
    table["sales"] = 100 + 2 * step + 30 * table["busy"] + rng.normal(0, 3, 240)
    model = kinfold.train(table[:180], "sales", time=time, model="boosting", folds=2).model
    with warnings.catch_warnings(action="error"):
        assert rmse(model.predict(table[180:]), table["sales"][180:]) < 5


def test_a_skewed_target_is_modelled_in_logs_without_bias():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 2))
    y = np.exp(X @ [0.8, 0.4] + rng.normal(0, 0.6, 3000))
    model = AutoRegressor("linear").fit(X[:1500], y[:1500])
    assert model.best_params_["linear"]["target"] == "in logs"
    assert model.predict(X[1500:]).mean() == pytest.approx(y[1500:].mean(), rel=0.06)


def test_counts_with_zeros_are_modelled_in_roots_without_bias():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(2000, 2))
    y = rng.poisson((X @ [8, 4]) ** 2 / 2 * (X[:, 0] > 0.02)).astype(float)
    model = AutoRegressor("linear").fit(X[:1000], y[:1000])
    assert model.best_params_["linear"]["target"] == "in roots"
    assert model.predict(X[1000:]).mean() == pytest.approx(y[1000:].mean(), rel=0.03)


def test_a_skewed_sum_stays_out_of_logs():
    X = np.random.default_rng(0).lognormal(size=(300, 2))
    assert "target" not in AutoRegressor("linear").fit(X, X.sum(axis=1)).best_params_["linear"]


def test_a_wild_cell_has_a_bounded_pull_in_training_and_in_use():
    (X, y), (fresh, truth) = linear_rows(150, 0), linear_rows(1000, 1)
    X.loc[7, "a"] = 99999
    result = kinfold.train(X.assign(y=y), "y", model="linear")
    assert result.estimate < 6.5
    assert rmse(result.model.predict(fresh), truth) < 5.5
    with pytest.warns(UserWarning, match="'a' is far outside"):
        wild = result.model.predict(fresh[:3].assign(a=[500, 5000, -1e9]))
    assert (np.abs(wild - y.mean()) < 1.5 * np.ptp(y)).all()


def test_a_wild_cell_does_not_flatten_its_column_in_tune():
    X, y = linear_rows(150, 0)
    clean = kinfold.tune(X.assign(y=y), "y", repeats=1, k=[5])
    X.loc[7, "a"] = 99999
    assert kinfold.tune(X.assign(y=y), "y", repeats=1, k=[5]).estimate < 1.1 * clean.estimate


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*range(50), 99999], (0, 49)),
        ([-999] * 4 + [*range(100)] + [9999] * 3, (0, 99)),
        ([0] * 97 + [1, 2, 5], (0, 5)),
        ([0] * 99 + [500], (0, 500)),
        ([*range(200), *range(10**6, 10**6 + 9)], (0, 10**6 + 8)),
        ([1.5**power for power in range(60)], (1, 1.5**59)),
    ],
)
def test_only_isolated_values_are_wild(values, expected):
    assert usual_span(np.array([*values, np.nan])) == expected


def test_a_target_that_was_never_negative_gets_no_negative_prediction_or_range():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    y = np.maximum(0, X[:, 0] + rng.normal(0, 0.3, 300))
    model = AutoRegressor("linear").fit(X, y)
    assert model.predict(X).min() == model.predict_interval(X).min().min() == 0
    assert AutoRegressor("linear").fit(X, y - 1e-3).predict(X).min() < -0.1


def test_a_first_seen_blank_gets_a_typical_value():
    age = np.random.default_rng(0).uniform(20, 80, (400, 1))
    model = AutoRegressor("boosting", cv=2).fit(age, np.where(age[:, 0] < 30, 100.0, 10))
    assert model.predict([[np.nan]])[0] == pytest.approx(10, abs=1)
    assert model.predict_interval([[np.nan]])["high"][0] > 90


@pytest.mark.parametrize("blank_in_training", [0, 0.1])
def test_ranges_hold_where_the_main_feature_is_blank(blank_in_training):
    (X, y), (fresh, truth) = linear_rows(600, 0), linear_rows(1000, 1)
    X.loc[: 600 * blank_in_training - 1, "a"] = np.nan
    model = AutoRegressor("linear").fit(X, y)
    assert 0.85 < covered(model, fresh, truth) < 0.95
    assert 0.83 < covered(model, fresh.assign(a=np.nan), truth) < 0.97


def test_ranges_hold_for_unseen_categories():
    rng = np.random.default_rng(0)
    effects, codes = rng.normal(0, 10, 400), rng.integers(0, 25, 600)
    X = pd.DataFrame({"town": [f"t{code}" for code in codes]})
    model = AutoRegressor("linear").fit(X, effects[codes] + rng.normal(size=600))
    new = pd.DataFrame({"town": [f"t{code}" for code in range(25, 400)]})
    assert covered(model, new, effects[25:]) > 0.75


@pytest.mark.parametrize(
    ("options", "held"),
    [
        ({"model": "linear"}, False),
        ({"model": "linear", "keep_rows": True}, True),
        ({"model": "knn"}, True),
        ({"keep_rows": False}, False),
    ],
)
def test_a_model_file_holds_rows_only_if_it_needs_them_or_is_asked_to(options, held, tmp_path):
    X, y = linear_rows(100, 0)
    result = kinfold.train(X.assign(y=y), "y", folds=3, out=tmp_path, **options)
    assert f"holds {'the' if held else 'no'} training rows" in str(result)
    with np.load(tmp_path / "model.kinfold") as arrays:
        floats = [arrays[name] for name in arrays if name != "model.json"]
    assert any(np.isin(y, a).any() for a in floats if a.dtype == float) == held
    model = kinfold.load(tmp_path)
    assert model.predict(X).tolist() == result.model.predict(X).tolist()
    if not held:
        with pytest.raises(ValueError, match=r"holds no training rows.*keep_rows=True"):
            model.explain(X)


def test_a_family_of_rows_cannot_go_without_them():
    with pytest.raises(ValueError, match="model='knn' predicts from the training rows"):
        AutoRegressor("knn", keep_rows=False).fit(*linear_rows(30, 0))
