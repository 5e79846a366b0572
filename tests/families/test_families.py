from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from blend_support import make_rows
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from kinfold.columns import UNSEEN, Targets
from kinfold.families import FAMILIES, SCALERS, FitSettings, Preparation, Rows, TableSize

TRIED = [name for name, family in FAMILIES.items() if not (family.holds_out or family.needs_past)]


def try_out(family, rows):
    """Trains on the first 90 rows, and tests on two sets of 30."""
    candidates = family.candidates(TableSize(len(rows), 3, rows.targets.n_classes))
    training, *tests = (rows.take(part) for part in np.split(np.arange(150), [90, 120]))
    return training, tests, candidates, family.try_out(training, tests, candidates, FitSettings())


def with_targets(rows, **changes):
    return replace(rows, targets=replace(rows.targets, **changes))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("name", TRIED)
def test_a_trial_gives_what_a_fit_of_each_candidate_gives(name, n_classes):
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    rows, family = with_targets(make_rows(n_classes), weights=weights), FAMILIES[name]
    training, tests, candidates, trial = try_out(family, rows)
    best = int(np.nanargmin([tests[1].targets.loss(found) for found in trial.outputs[1]]))
    for number in {0, best}:
        alone = family.fit(training, candidates[number], FitSettings())
        assert_allclose(trial.outputs[1][number], alone.outputs(tests[1].X), atol=1e-9)
    # Boosting's last candidate has more rounds than the trial grew.
    for params in (candidates[best], candidates[-1]) if (saved := trial.save()) else ():
        resumed = family.resume(saved, training, params, FitSettings())
        afresh = family.fit(training, params, FitSettings())
        assert_array_equal(resumed.outputs(rows.X), afresh.outputs(rows.X))


@pytest.mark.parametrize("name", TRIED)
def test_one_tests_targets_have_no_part_in_anothers_outputs(name):
    rows = make_rows(0)
    changed = with_targets(rows, y=np.where(np.arange(150) < 120, rows.targets.y, -rows.targets.y))
    before, after = (try_out(FAMILIES[name], these)[-1] for these in (rows, changed))
    assert_array_equal(before.outputs[0], after.outputs[0])


@pytest.mark.parametrize("scaling", [*SCALERS, "none"])
@pytest.mark.parametrize("most_levels", [3, 4, 5, 40])
def test_preparation_is_scikit_learns(scaling, most_levels):
    X, fresh = make_rows(0).X, make_rows(0, seed=1).X
    fresh[:2, 2] = UNSEEN, 9
    scaler = SCALERS[scaling]() if scaling in SCALERS else None
    numbers = make_pipeline(SimpleImputer(strategy="median"), scaler)
    levels = OneHotEncoder(handle_unknown="ignore", max_categories=most_levels)
    slow = ColumnTransformer([("n", numbers, [0, 1]), ("c", levels, [2])], sparse_threshold=0)
    found = Preparation.fit(X, np.array([False, False, True]), scaling, most_levels)
    assert_allclose(found.transform(fresh), slow.fit(X).transform(fresh), atol=1e-12)


@pytest.mark.parametrize("classes", [[0, 2], [0, 1, 3]])
def test_the_linear_model_is_scikit_learns_even_with_a_class_absent(classes):
    rows = make_rows(len(classes))
    y = np.array(classes)[rows.targets.y]
    model = FAMILIES["linear"].fit(with_targets(rows, y=y, n_classes=4), {"C": 1.0}, FitSettings())
    outputs, X = model.outputs(rows.X), model.preparation.transform(rows.X)
    slow = LogisticRegression(tol=1e-10).fit(X, y).predict_proba(X)
    assert_allclose(outputs[:, classes], slow, atol=2e-3)
    assert_allclose(outputs.sum(axis=1), 1)


def boosted(rows):
    params = {"num_leaves": 8, "learning_rate": 0.2, "n_rounds": 60}
    return FAMILIES["boosting"].fit(rows, params, FitSettings()).outputs(rows.X)


def test_boosting_keeps_the_digits_of_a_large_target_and_of_a_tiny_feature():
    rows = make_rows(0)
    usual = boosted(rows)
    assert_allclose(boosted(with_targets(rows, y=rows.targets.y + 1e10)) - 1e10, usual, atol=1e-3)
    assert_allclose(boosted(replace(rows, X=rows.X * [2.0**-140, 2.0**400, 1])), usual)


def test_boosting_splits_on_levels_of_few_rows():
    codes = np.repeat(np.arange(12), 8)
    targets = Targets(np.random.default_rng(0).normal(size=12)[codes], 0)
    rows = Rows(codes[:, None].astype(float), np.ones(1, bool), targets)
    assert targets.loss(boosted(rows)) < 0.02 * targets.y.var()


@pytest.mark.parametrize(("n_columns", "expected"), [(3, 1), (700, 2)])
def test_boosting_takes_more_threads_only_for_a_table_that_repays_them(
    monkeypatch, n_columns, expected
):
    asked, start = [], lightgbm.Booster

    def on_one_thread(options, *arguments):
        asked.append(options["num_threads"])
        return start(options | {"num_threads": 1}, *arguments)

    monkeypatch.setattr(lightgbm, "Booster", on_one_thread)
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 3, (300, n_columns)).astype(float), rng.normal(size=300)
    params = {"num_leaves": 4, "learning_rate": 0.1, "n_rounds": 2}
    rows = Rows(X, np.zeros(n_columns, bool), Targets(y, 0))
    FAMILIES["boosting"].fit(rows, params, FitSettings(threads=8))
    assert asked == [expected]


@pytest.mark.parametrize("n_classes", [0, 2])
def test_on_a_wide_table_the_linear_model_may_keep_the_columns_that_scikit_learn_selects(n_classes):
    rng, linear = np.random.default_rng(0), FAMILIES["linear"]
    X = rng.normal(size=(60, 200)) * rng.uniform(1, 50, 200)
    y = X[:, :3] @ (1 / X[:, :3].std(axis=0)) + rng.normal(0, 0.3, 60)
    y = (y > 0).astype(int) if n_classes else y
    rows = Rows(X, np.zeros(200, bool), Targets(y, n_classes))
    candidates = linear.candidates(TableSize(60, 200, n_classes))
    params = {"C": 1.0, "n_kept": 8} if n_classes else {"alpha": 1.0, "n_kept": 8}
    [outputs], _ = linear.try_out(rows.take(np.arange(50)), [rows], candidates, FitSettings())
    last = LogisticRegression() if n_classes else Ridge()
    plain = make_pipeline(StandardScaler(), SelectKBest(f_regression, k=8), last).fit(
        X[:50], y[:50]
    )
    expected = plain.predict_proba(X) if n_classes else plain.predict(X)[:, None]
    assert_allclose(outputs[candidates.index(params)], expected, atol=1e-3)
    assert not any("n_kept" in each for each in linear.candidates(TableSize(400, 200, n_classes)))
