"""The cross-validation functions and curves beside scikit-learn's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn.base import is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.linear_model import LogisticRegression, Ridge, SGDRegressor
from sklearn.neighbors import KNeighborsRegressor
from support import ESTIMATORS, frame, table

import kinfold

CV = ms.KFold(3, shuffle=True, random_state=0)


@pytest.fixture(params=ESTIMATORS)
def case(request):
    return *ESTIMATORS[request.param], *frame(request.param)


@pytest.mark.sweep(2)
@pytest.mark.parametrize("nested", [False, True])
def test_cross_validate_and_predict(case, nested):
    model, grid, X, y = case
    classifier = is_classifier(model)
    model = ms.GridSearchCV(model, grid, cv=2) if nested else model
    scoring = (
        ["accuracy", "neg_log_loss", "recall_macro"] if classifier else ["r2", "neg_max_error"]
    )
    settings = {"scoring": scoring, "cv": CV, "return_train_score": True, "return_indices": True}
    ours, theirs = (module.cross_validate(model, X, y, **settings) for module in (kinfold, ms))
    assert list(ours) == list(theirs)
    for key in theirs:
        if key.startswith(("test_", "train_")):
            assert_allclose(ours[key], theirs[key], rtol=1e-9)
    assert_array_equal(ours["indices"]["train"], theirs["indices"]["train"])
    assert_allclose(*(module.cross_val_score(model, X, y, cv=CV) for module in (kinfold, ms)))
    for method in ("predict", "predict_proba") if classifier else ("predict",):
        assert_allclose(
            *(m.cross_val_predict(model, X, y, cv=CV, method=method) for m in (kinfold, ms))
        )


def test_curves(case):
    model, grid, X, y = case
    name, values = next(iter(grid.items()))
    curves = (
        m.validation_curve(model, X, y, param_name=name, param_range=values, cv=CV)
        for m in (kinfold, ms)
    )
    assert_allclose(*curves, rtol=1e-9)
    settings = {"train_sizes": [0.3, 1.0], "cv": CV, "shuffle": True, "random_state": 0}
    ours, theirs = (module.learning_curve(model, X, y, **settings) for module in (kinfold, ms))
    assert_array_equal(ours[0], theirs[0])
    assert_allclose(ours[1:], theirs[1:], rtol=1e-9)


def test_a_learning_curve_survives_a_size_below_k():
    X, y, _ = table()
    with pytest.warns(UserWarning, match="'train_size': 3.*largest usable k is 3"):
        sizes, _, test, *times = kinfold.learning_curve(
            KNeighborsRegressor(), X, y, train_sizes=[3, 50], return_times=True
        )
    assert sizes.tolist() == [3, 50]
    assert np.isnan(test).all(axis=1).tolist() == [True, False]
    assert [part.shape for part in times] == [(2, 5)] * 2


def test_incremental_learning_curves():
    X, y, _ = table()
    arguments = SGDRegressor(random_state=0), X - X.mean(axis=0), y
    ours, theirs = (
        m.learning_curve(*arguments, exploit_incremental_learning=True) for m in (kinfold, ms)
    )
    assert_allclose(ours[2], theirs[2])


@pytest.mark.parametrize("method", ["decision_function", "predict_log_proba"])
def test_other_prediction_methods(method):
    X, _, labels = table()
    arguments = LogisticRegression(), X - X.mean(axis=0), labels
    assert_allclose(
        *(module.cross_val_predict(*arguments, method=method) for module in (kinfold, ms))
    )


def test_fitted_searches_are_returned_and_seen_by_plain_scorers():
    X, y, _ = table()
    groups, cv = np.arange(90) % 9, ms.GroupKFold(3)
    search = kinfold.GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 5, 20]}, cv=cv)
    fitted = kinfold.cross_validate(search, X, y, groups=groups, cv=cv, return_estimator=True)
    best = kinfold.cross_val_score(
        search, X, y, groups=groups, cv=cv, scoring=lambda s, *_: s.best_score_
    )
    assert best.tolist() == [search.best_score_ for search in fitted["estimator"]]
    assert_allclose(
        fitted["test_score"], kinfold.cross_val_score(search, X, y, groups=groups, cv=cv)
    )


def test_an_outer_split_whose_search_fails_gets_the_error_score():
    X, y, _ = table()
    search = kinfold.GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [30]})
    with pytest.warns((FitFailedWarning, UserWarning), match="largest usable k"):
        scores = kinfold.cross_val_score(search, X, y, cv=ms.TimeSeriesSplit(3), error_score=-7)
    assert [score == -7 for score in scores] == [True, False, False]


def test_bad_calls_are_named():
    X, y, _ = table()
    with pytest.raises(ValueError, match="only works for partitions"):
        kinfold.cross_val_predict(Ridge(), X, y, cv=ms.ShuffleSplit())
    with pytest.raises(AttributeError, match="predict_proba"):
        kinfold.cross_val_predict(KNeighborsRegressor(), X, y, method="predict_proba")
    with pytest.raises(ValueError, match="several metrics"):
        kinfold.cross_val_score(Ridge(), X, y, scoring=["r2"])
    with pytest.raises(ValueError, match=r"Every split failed(?s:.*)alpha"):
        kinfold.cross_val_score(Ridge(alpha=-1), X, y)
    with pytest.raises(ValueError, match="groups has 3 entries and X has 90 rows"):
        kinfold.cross_val_score(Ridge(), X, y, groups=[1, 2, 3])
