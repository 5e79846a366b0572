"""Splits share their fits, and the result is that of plain nested cross-validation."""

from dataclasses import replace

import numpy as np
import pytest
from blend_support import make_table
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kinfold.blend import Recipe, _splits, fit_blend, fit_splits
from kinfold.blend._folds import inner_folds, make_folds
from kinfold.columns import Targets
from kinfold.runtime import Progress, current_executor
from kinfold.tables import read_features


def run(table, targets, outer, in_full=False, n_jobs=1, **settings):
    recipe, executor = Recipe(n_folds=len(outer), **settings), current_executor(n_jobs)
    return fit_splits(
        table, targets, outer, recipe, in_full=in_full, executor=executor, progress=Progress()
    )


def timed(targets):
    return replace(targets, time=np.arange(len(targets.y)) // 2)


def test_the_result_is_scikit_learns_nested_search_on_those_folds():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 12))
    targets = Targets(X[:, 0] + rng.normal(0, 1.5, 60), 0)
    outer = make_folds(targets, 4, seed=0)
    records, _ = run(read_features(X)[1], targets, outer, model="linear")
    fold_of = np.argsort(np.concatenate([fold.test for fold in outer])) // 15
    for (train, test, _), record in zip(outer, records, strict=True):
        search = GridSearchCV(
            make_pipeline(StandardScaler(), Ridge()),
            {"ridge__alpha": np.logspace(5, -2, 15)},
            cv=PredefinedSplit(fold_of[train]),
            scoring="neg_mean_squared_error",
        ).fit(X[train], targets.y[train])
        assert record.params["linear"]["alpha"] == search.best_params_["ridge__alpha"]
        assert_allclose(record.values, search.predict(X[test]), atol=1e-9)


@pytest.mark.parametrize("kind", ["classes", "skewed", "forward"])
def test_a_folds_targets_change_nothing_that_is_chosen_for_its_split(kind):
    table, targets = make_table(2 if kind == "classes" else 0, n=90)
    if kind == "skewed":
        targets = replace(targets, y=np.exp(targets.y))
    if kind == "forward":
        targets = timed(targets)
    outer = make_folds(targets, 3, seed=0)
    y = targets.y.copy()
    y[outer[1].test] = 1 - y[outer[1].test]  # which also rules out logs for the other splits
    before, after = (run(table, t, outer, True)[0] for t in (targets, replace(targets, y=y)))
    assert before[1].params == after[1].params
    assert_array_equal(before[1].outputs, after[1].outputs)
    assert_array_equal(before[1].ranges, after[1].ranges)
    assert not np.allclose(before[2].outputs, after[2].outputs)


@pytest.mark.parametrize("forward", [False, True])
def test_sharing_and_threads_change_no_result(forward):
    table, targets = make_table(0, n=90)
    targets = timed(targets) if forward else targets
    outer, recipe = make_folds(targets, 3, seed=0), Recipe(n_folds=3, keep_rows=False)
    records, final = run(table, targets, outer, in_full=True, n_jobs=2, keep_rows=False)
    # Without the last fit, no trial is on an outer split's own rows, so each is fitted afresh.
    for shared, alone in zip(records, run(table, targets, outer, keep_rows=False)[0], strict=True):
        assert_array_equal(shared.outputs, alone.outputs)
    alone = fit_blend(table, targets, recipe, current_executor(1), Progress())
    X = alone.encoders.encode(table)
    assert_array_equal(final.predict(X).outputs, alone.predict(X).outputs)


@pytest.mark.parametrize(("forward", "expected"), [(False, 10 + 5), (True, 3 + 5)])
def test_each_set_of_training_rows_is_tried_once(forward, expected, monkeypatch):
    table, targets = make_table(2)
    targets = timed(targets) if forward else targets
    tried, run_trials = [], _splits.run_trials
    monkeypatch.setattr(_splits, "run_trials", lambda t: tried.append(t) or run_trials(t))
    run(table, targets, make_folds(targets, 5, seed=0), in_full=True, model="linear")
    assert len(tried) == expected


@pytest.mark.parametrize("n_folds", [2, 3, 5, 20])
@pytest.mark.parametrize("units", ["groups", "time"])
def test_inner_folds_keep_to_the_splits_rows_and_to_its_rule(units, n_folds):
    numbers = np.random.default_rng(0).integers(0, 45, 200)
    targets = Targets(np.zeros(200), 0, **{units: numbers})
    outer = make_folds(targets, n_folds, seed=0)
    for fold, inner in zip(outer, inner_folds(outer, targets, 5, seed=0), strict=True):
        assert inner
        for train, test, _ in inner:
            assert set(train) | set(test) <= set(fold.train)
            assert not set(numbers[train]) & set(numbers[test])
            assert units == "groups" or numbers[train].max() < numbers[test].min()
