"""The learned k-NN as users meet it: any table, groups and time, and scikit-learn's contract."""

import json
import tracemalloc
from dataclasses import asdict
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import kinfold
from kinfold import LearnedKNeighborsClassifier as Classifier
from kinfold import LearnedKNeighborsRegressor as Regressor
from kinfold.estimators import TableCoder
from kinfold.estimators.learned import _base


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [Regressor, Classifier])
def test_scikit_learns_checks(kind):
    check_estimator(kind(n_steps=10))


def test_noise_columns_are_ignored(rng):
    X = rng.normal(size=(900, 22))
    y = np.sin(2 * X[:, 0]) * X[:, 1] + rng.normal(0, 0.1, 900)
    model = Regressor().fit(X[:600], y[:600])
    assert model.feature_importances_[:2].sum() > 0.95
    assert model.score(X[600:], y[600:]) > 0.85
    assert Regressor(n_steps=0).fit(X[:600], y[:600]).score(X[600:], y[600:]) < 0.3


def test_a_column_is_stretched_where_the_target_changes(rng):
    x = rng.uniform(0, 8, (600, 1))
    y = np.where(x[:, 0] > 6, np.sin(8 * x[:, 0]), 0) + rng.normal(0, 0.2, 600)
    flat, wavy = np.diff(Regressor().fit(x, y).transform([[2], [4], [6], [8]])[:, 0])[[0, 2]]
    assert wavy > 2 * flat


def test_a_category_of_many_levels_and_gaps_are_used(rng):
    level, gap, effects = rng.integers(0, 150, 2000), rng.random(2000) < 0.3, rng.normal(size=150)
    X = pd.DataFrame({"shop": [f"s{i}" for i in level], "size": rng.normal(size=2000)})
    X.loc[gap, "size"] = np.nan
    y = effects[level] + 2 * gap + rng.normal(0, 0.2, 2000)
    assert Regressor().fit(X[:1500], y[:1500]).score(X[1500:], y[1500:]) > 0.93


def test_every_kind_of_table_gives_the_same_model(rng):
    colour = rng.choice(np.array(["red", "green", "blue", None]), 80).tolist()
    size = [None if i % 9 == 0 else float(v) for i, v in enumerate(rng.integers(0, 30, 80))]
    y = rng.normal(size=80) + [2 * (c == "red") for c in colour]
    cells = {"colour": colour, "size": size}
    frame = pd.DataFrame(cells)
    tables = [
        frame.astype({"colour": "category", "size": "Int64"}),
        frame.astype({"colour": "string"}),
        frame.to_numpy(),
        pl.DataFrame(cells),
        pl.DataFrame(cells, schema_overrides={"colour": pl.Categorical}),
        [list(row) for row in zip(colour, size, strict=True)],
    ]
    expected = Regressor(n_steps=10).fit(frame, y).predict(frame)
    for table in tables:
        assert_array_equal(Regressor(n_steps=10).fit(table, y).predict(table), expected)
    codes = TableCoder.fit(frame).transform(frame)
    coded = Regressor(n_steps=10, categorical_features=[0]).fit(codes, y)
    assert_array_equal(coded.predict(codes), expected)


def test_the_coder_reads_labels_flags_and_dates():
    days = [date(1970, 1, 2), None, date(1970, 1, 1)]
    cells = {"port": ["b", None, "a"], "zone": [10, 2, -1], "paid": [True, None, False]}
    expected = [[1, 1, 1, 86400], [-1, 0, np.nan, np.nan], [0, -1, 0, 0]]
    for frame in (
        pl.DataFrame({**cells, "day": days}),
        pd.DataFrame({**cells, "day": pd.to_datetime(days, utc=True)}),
        pd.DataFrame({**cells, "day": days}),
    ):
        coder = TableCoder(**json.loads(json.dumps(asdict(TableCoder.fit(frame, [1])))))
        assert coder.categorical == [0, 1]
        assert_array_equal(coder.transform(frame), expected)
    assert_array_equal(coder.transform([["new", 10.0, None, None]]), [[-1, 1, np.nan, np.nan]])


def test_a_text_column_that_was_empty_in_training_may_hold_text_later():
    frame = pd.DataFrame({"x": [0, 1, 2, 3], "note": [None, None, None, "late"]})
    model = Regressor().fit(frame[:3], [0, 1, 2])
    assert_array_equal(model.predict(frame), model.predict(frame.assign(note=None)))


def subjects(rng):
    """Column 0 names the subject, whose own level swamps the true effect of column 1."""
    groups = np.repeat(np.arange(40), 12)
    X = np.column_stack([rng.normal(size=40)[groups], rng.normal(size=480)])
    return X, 2 * rng.normal(size=40)[groups] + X[:, 1], groups


def test_with_groups_it_does_not_learn_to_recognise_a_subject(rng):
    X, y, groups = subjects(rng)
    new = rng.normal(size=(500, 2))
    told, untold = Regressor().fit(X, y, groups=groups), Regressor().fit(X, y)
    assert untold.feature_importances_[0] > 0.8
    errors = [np.std(model.predict(new) - new[:, 1]) for model in (told, untold)]
    assert errors[0] < errors[1] / 2


def test_with_time_a_row_is_never_predicted_from_its_own_day(rng):
    X, y, day = subjects(rng)
    new = rng.normal(size=(500, 2))
    told = Regressor().fit(X, y, time=np.datetime64("2020-01-01") + day)
    errors = [np.std(model.predict(new) - new[:, 1]) for model in (told, Regressor().fit(X, y))]
    assert errors[0] < errors[1] / 2


@pytest.fixture
def trainings(monkeypatch):
    """What each fit was given."""
    seen, fit_model = [], _base.fit_model
    monkeypatch.setattr(
        _base, "fit_model", lambda given, *rest: seen.append(given) or fit_model(given, *rest)
    )
    return seen


@pytest.mark.parametrize("name", ["groups", "time"])
@pytest.mark.parametrize("wrapper", ["bare", "pipeline", "search"])
def test_evaluate_hands_each_fit_its_own_groups_or_time(name, wrapper, trainings, rng):
    X, y, labels = subjects(rng)
    X[:, 0] = labels
    model = Regressor(8, n_steps=0)
    if wrapper == "pipeline":
        model = make_pipeline(StandardScaler(), model)
    if wrapper == "search":
        model = kinfold.GridSearchCV(model, {"n_neighbors": [4, 8]}, cv=2)
    kinfold.evaluate(model, X, y, cv=2, **{name: labels})
    assert len(trainings) >= 2
    for given in trainings:
        assert_array_equal(getattr(given, name), np.unique_inverse(given.table[:, 0])[1])


@pytest.mark.usefixtures("routing")
def test_scikit_learn_routes_groups_and_time(trainings, rng):
    X, y, labels = subjects(rng)
    splits, params = model_selection.GroupKFold(2), {"groups": labels, "time": labels}
    model_selection.cross_val_score(Regressor(8, n_steps=0), X, y, cv=splits, params=params)
    assert [(len(set(given.groups)), len(set(given.time))) for given in trainings] == [(20, 20)] * 2


def test_sample_weights_count_and_their_scale_does_not(rng):
    X, first = rng.normal(size=(400, 2)), np.arange(400) < 200
    y, weights = np.where(first, X[:, 0], X[:, 1]), np.where(first, 1, 1 / 128)
    model = Regressor().fit(X, y, weights)
    assert model.score(X, X[:, 0]) > 0.95
    assert_array_equal(Regressor().fit(X, y, weights * 1024).predict(X), model.predict(X))
    assert_array_equal(
        Regressor().fit(X, y, first).predict(X), Regressor().fit(X[:200], y[:200]).predict(X)
    )


AWKWARD = {
    "one row": lambda X: X[:1],
    "ten rows": lambda X: X[:10],
    "twenty rows": lambda X: X[:20],
    "wide": lambda X: np.tile(X[:25], 60),
    "constant and empty columns": lambda X: X * [1, 0, np.nan],
    "nothing varies": lambda X: X * [0, 0, np.nan],
    "one gap and nothing else": lambda X: np.where(X.max() == X, np.nan, 0),
    "copies": lambda X: X[np.arange(100) % 2],
    "huge and tiny": lambda X: X * [1e300, 1e-300, 1],
    "an identifier": lambda X: np.array([[f"id{i}"] for i in range(100)]),
}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_tables_give_sound_models(case, rng):
    X = AWKWARD[case](rng.normal(size=(100, 3)))
    y = rng.normal(size=len(X))
    predicted = Regressor(n_steps=20).fit(X, y).predict(X)
    assert (np.abs(predicted - y.mean()) <= np.ptp(y)).all()
    assert_allclose(Regressor(n_steps=20).fit(X, np.full(len(X), 0.1)).predict(X), 0.1)
    labels = np.where(np.arange(len(X)) == 0, "alone", np.where(y > 0, "high", "low"))
    model = Classifier(n_steps=20).fit(X, labels)
    assert (model.predict_proba(X) > 0).all()
    assert_allclose(model.predict_proba(X).sum(axis=1), 1)
    assert model.feature_importances_.sum() in (0, pytest.approx(1))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", ["groups", "time"])
@pytest.mark.parametrize("n_values", [1, 2])
def test_one_or_two_groups_or_times_give_a_sound_model(name, n_values, rng):
    X = rng.normal(size=(200, 2))
    model = Regressor().fit(X, X[:, 0], **{name: np.arange(200) % n_values})
    assert model.score(X, X[:, 0]) > 0.8


def test_ties_are_not_settled_by_the_order_of_the_rows():
    X, y = np.arange(2000)[:, None] % 2, np.arange(2000) >= 1000
    assert_allclose(Classifier().fit(X, y).predict_proba([[0], [1]]), 0.5, atol=0.1)


def test_memory_does_not_grow_with_rows_squared(rng):
    X = rng.normal(size=(30_000, 3))
    Regressor(n_steps=1).fit(X[:100], X[:100, 0])  # compiles
    tracemalloc.start()
    Regressor(n_steps=1, n_jobs=1).fit(X, X[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) ** 2 / 4


@pytest.mark.parametrize(
    ("params", "given", "message"),
    [
        ({"n_neighbors": 0}, {}, "n_neighbors=0"),
        ({"n_steps": -1}, {}, "n_steps=-1"),
        ({"categorical_features": [2]}, {}, "positions from 0 to 1"),
        ({"categorical_features": [True, False]}, {}, "positions from 0 to 1"),
        ({}, {"X": [[0, 1], [np.inf, 2]]}, "Column 0 holds infinity at row 1"),
        ({}, {"groups": [1]}, "one value for each row"),
        ({}, {"groups": [1, None]}, "groups is missing at row 1"),
        ({}, {"time": ["May", "June"]}, "time holds text"),
    ],
)
def test_bad_input_is_named(params, given, message):
    with pytest.raises(ValueError, match=message):
        Regressor(**params).fit(**{"X": [[0, 1], [1, 2]], "y": [0, 1], **given})


def test_new_rows_must_have_the_training_columns():
    frame = pd.DataFrame({"age": [1, 2, 3], "port": ["a", "a", "b"]})
    model = Regressor().fit(frame, [1, 2, 3])
    with pytest.raises(ValueError, match="'age' held numbers in training"):
        model.predict(frame.assign(age="old"))
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(frame[["port", "age"]])


def test_the_plot_draws_the_distances_that_transform_gives(rng):
    X = pd.DataFrame({"$x$": rng.normal(size=300), "kind": rng.choice(["a", "$b", "c"], 300)})
    model = Regressor().fit(X.assign(same=1), X["$x$"] * (X["kind"] == "a") + 2 * X["$x$"])
    figure = kinfold.plot_stretches(model, figure=Figure())
    figure.draw_without_rendering()
    curve, bars = figure.axes
    knots, places = curve.lines[0].get_data()
    points = model.transform(pd.DataFrame({"$x$": knots, "kind": "a", "same": 1}))
    assert curve.get_title().startswith("$x$: ")
    assert_allclose(places, points[:, 0], atol=1e-12)
    names = [tick.get_text() for tick in bars.get_xticklabels()]
    assert bars.patches[names.index("a")].get_height() == pytest.approx(points[0, 1:].sum())
    with pytest.raises(ValueError, match="no learned distance"):
        kinfold.plot_stretches(StandardScaler())
