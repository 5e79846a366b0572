from dataclasses import replace

import lightgbm
import numpy as np
import pytest
from blend_support import make_rows
from numpy.testing import assert_allclose
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from kinfold.columns import UNSEEN, Targets
from kinfold.families import FAMILIES, SCALERS, FitSettings, Preparation, Rows, TrialSplit
from kinfold.runtime import Progress
from kinfold.scoring import Fold

FOLDS = [Fold(np.arange(100), np.arange(100, 150)), Fold(np.arange(50, 150), np.arange(50))]


def try_out(family, rows, folds=FOLDS):
    splits = [TrialSplit(fold, rows.take(fold.train), rows.take(fold.test)) for fold in folds]
    return family.try_out(rows, splits, FitSettings(), Progress())


def with_targets(rows, **changes):
    return replace(rows, targets=replace(rows.targets, **changes))


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_trial_is_a_fit_for_each_split_that_never_sees_the_held_out_rows(name, n_classes):
    weights = np.random.default_rng(0).uniform(0.5, 2, 150)
    rows, family = with_targets(make_rows(n_classes), weights=weights), FAMILIES[name]
    trial = try_out(family, rows)
    best = int(trial.errors.sum(axis=1).argmin())
    outputs = np.split(trial.outputs(best), 2)
    for fold, found, error in zip(FOLDS, outputs, trial.errors[best], strict=True):
        alone = family.fit(rows.take(fold.train), trial.candidates[best], FitSettings())
        tested = rows.take(fold.test)
        # scikit-learn's logistic regression stops short of the optimum, which the trial reaches.
        assert_allclose(found, alone.outputs(tested.X), atol=2e-3 if "C" in alone.params else 1e-9)
        misses = ((found - tested.targets.ideal) ** 2).sum(axis=1)
        assert error == pytest.approx(misses @ tested.targets.weights, rel=1e-9)


@pytest.mark.parametrize("name", FAMILIES)
def test_held_out_targets_have_no_part_in_a_candidates_outputs(name, monkeypatch):
    monkeypatch.setattr("kinfold.families._boosting._MOST_ROUNDS", 1)  # so the settings are fixed
    monkeypatch.setattr("kinfold.families._boosting._FEWEST_ROUNDS", 1)
    rows = make_rows(0)
    changed = with_targets(rows, y=np.where(np.arange(150) < 100, rows.targets.y, 50.0))
    before, after = (try_out(FAMILIES[name], these, FOLDS[:1]) for these in (rows, changed))
    assert before.candidates == after.candidates
    for number in {0, len(before.candidates) - 1}:
        assert_allclose(before.outputs(number), after.outputs(number), rtol=0, atol=1e-10)
    assert (before.errors < after.errors).all()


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


def test_boosting_keeps_the_digits_of_a_large_target():
    rows = make_rows(0)
    trial = try_out(FAMILIES["boosting"], with_targets(rows, y=rows.targets.y + 1e10))
    assert trial.errors.sum(axis=1).min() / 100 < 0.5 * rows.targets.y.var()


@pytest.mark.parametrize(("n_columns", "expected"), [(3, 1), (700, 2)])
def test_boosting_takes_more_threads_only_for_a_table_that_repays_them(
    monkeypatch, n_columns, expected
):
    asked, train = [], lightgbm.train

    def on_one_thread(options, *arguments):
        asked.append(options["num_threads"])
        return train(options | {"num_threads": 1}, *arguments)

    monkeypatch.setattr(lightgbm, "train", on_one_thread)
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 3, (300, n_columns)).astype(float), rng.normal(size=300)
    params = {"num_leaves": 4, "learning_rate": 0.1, "n_rounds": 2}
    rows = Rows(X, np.zeros(n_columns, bool), Targets(y, 0))
    FAMILIES["boosting"].fit(rows, params, FitSettings(threads=8))
    assert asked == [expected]
