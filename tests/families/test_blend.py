import builtins
import json
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from kinfold._errors import InputError
from kinfold._flags import MODELS
from kinfold.families import FAMILIES, Blend, Recipe, TrainingRows, fit_blend
from kinfold.families._blending import fit_shares
from kinfold.families._calibration import fit_calibration
from kinfold.families._decision import decide
from kinfold.families._family import FitSettings
from kinfold.families._preparation import fitted_preparation
from kinfold.families._ranges import fit_ranges
from kinfold.runtime import Progress
from kinfold.scoring import Fold, Splits


def make_rows(n_classes, n=150, seed=0):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(n, 2)), rng.integers(-1, 3, n)])
    y = np.sin(2 * X[:, 0]) + X[:, 1] + (X[:, 2] == 1) + rng.normal(0, 0.3, n)
    X[rng.random(n) < 0.1, 1] = np.nan
    if n_classes:
        y = np.searchsorted(np.quantile(y, np.arange(1, n_classes) / n_classes), y)
    return TrainingRows(X, np.array([False, False, True]), y, n_classes)


def targets_only(y, n_classes=0):
    return TrainingRows(np.zeros((len(y), 1)), np.array([False]), y, n_classes)


def test_the_flag_lists_the_families():
    assert ("auto", *FAMILIES) == MODELS


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_learns_and_comes_back_from_plain_values(name, n_classes):
    rows, fresh = make_rows(n_classes), make_rows(n_classes, seed=1)
    fresh.X[0, 2] = -2  # a category that training never saw
    blend = fit_blend(rows, Recipe(model=name, n_folds=2), Progress())
    assert fresh.loss(blend.outputs(fresh.X)) < 0.8 * fresh.loss(rows.mean_output)
    description, arrays = blend.dump()
    assert all(array.dtype.kind in "fiu" for array in arrays.values())
    restored = Blend.restore(rows, json.loads(json.dumps(description)), arrays)
    assert_array_equal(restored.outputs(fresh.X), blend.outputs(fresh.X))
    assert_array_equal(restored.predict(fresh.X), blend.predict(fresh.X))


@pytest.mark.parametrize("name", FAMILIES)
def test_held_out_outputs_are_those_of_a_fit_without_those_rows(name):
    rows, family = make_rows(0), FAMILIES[name]
    fold = Fold(np.arange(100), np.arange(100, 150))
    choice = family.choose(rows, Splits([fold]), FitSettings(), Progress())
    alone = family.fit(rows.take(fold.train), choice.params, FitSettings())
    tested = rows.take(fold.test)
    # Only the scaling and the bins, which see no target, come from all the rows.
    assert tested.loss(choice.held_out) == pytest.approx(tested.loss(alone.outputs(tested.X)), 0.3)


@pytest.mark.parametrize("classes", [[0, 2], [0, 1, 3]])
def test_the_linear_model_is_scikit_learns_even_with_a_class_absent(classes):
    rows = make_rows(len(classes))
    rows = TrainingRows(rows.X, rows.categorical, np.array(classes)[rows.y], 4)
    outputs = FAMILIES["linear"].fit(rows, {"C": 1.0}, FitSettings()).outputs(rows.X)
    slow = make_pipeline(fitted_preparation(rows), LogisticRegression(tol=1e-10))
    assert_allclose(outputs[:, classes], slow.fit(rows.X, rows.y).predict_proba(rows.X), atol=2e-3)
    assert_allclose(outputs.sum(axis=1), 1)


def test_boosting_keeps_the_digits_of_a_large_target():
    rows = make_rows(0)
    rows = TrainingRows(rows.X, rows.categorical, rows.y + 1e10, 0)
    blend = fit_blend(rows, Recipe(model="boosting", n_folds=2), Progress())
    assert blend.losses["boosting"] < 0.5 * rows.y.var()


def test_shares_beat_every_mixture_on_a_grid_and_drop_the_useless():
    rng = np.random.default_rng(0)
    tested = targets_only(rng.normal(size=500))
    sizes = {"a": 1.0, "b": 1.3, "c": 1.6, "d": 30}
    held_out = {name: tested.ideal + rng.normal(0, size, (500, 1)) for name, size in sizes.items()}
    shares = fit_shares(held_out, tested)
    assert list(shares) == ["a", "b", "c"]
    assert sum(shares.values()) == pytest.approx(1)

    def loss(weights):
        return tested.loss(sum(w * held_out[name] for name, w in zip("abc", weights, strict=True)))

    grid = [(a, b, 1 - a - b) for a, b in product(np.linspace(0, 1, 41), repeat=2) if a + b <= 1]
    assert loss(shares.values()) <= min(map(loss, grid))


def test_ranges_cover_at_every_size_of_prediction_and_refuse_what_they_cannot_know():
    rng = np.random.default_rng(0)
    predicted, none = rng.uniform(1, 10, 22_000), np.zeros(22_000)
    actual = predicted * (1 + rng.normal(0, 0.1, 22_000))
    ranges = fit_ranges(predicted[:2000], none[:2000], actual[:2000])
    covered = (np.abs(actual - predicted) <= ranges.half_widths(predicted, none, 0.9))[2000:]
    for quarter in np.array_split(covered[np.argsort(predicted[2000:])], 4):
        assert 0.87 < quarter.mean() < 0.93
    with pytest.raises(InputError, match=r"2,000 held-out errors serve levels up to 0\.9995"):
        ranges.half_widths(predicted, none, 0.9999)


def test_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(-1, 1, 5000)
    tested = targets_only((rng.random(5000) < expit(logits)).astype(int), 2)
    boastful = np.column_stack([expit(-1.7 * logits), expit(1.7 * logits)])
    calibrated = fit_calibration(boastful, tested, tested.mean_output)(boastful)
    assert np.abs(boastful[:, 1] - expit(logits)).mean() > 0.07
    assert np.abs(calibrated[:, 1] - expit(logits)).mean() < 0.015


@pytest.mark.parametrize(
    ("frequency", "given", "expected"),
    [
        (0.05, {}, (0, 0.05)),
        (0.05, {"positive": 1}, (1, 0.95)),
        (0.7, {}, (1, 0.5)),
        (0.7, {"threshold": "balanced"}, (1, 0.3)),
        (0.05, {"threshold": 0.4}, (0, 0.4)),
        (0.5, {"miss_cost": 3}, (1, 0.25)),
    ],
)
def test_thresholds(frequency, given, expected):
    settings = {"positive": None, "threshold": "auto", "miss_cost": None} | given
    decision = decide(np.array([frequency, 1 - frequency]), **settings)
    assert (decision.positive, decision.threshold) == pytest.approx(expected)
    above = np.full((1, 2), 1 - decision.threshold - 0.01)
    above[0, decision.positive] = decision.threshold + 0.01
    assert decision(above).tolist() == [decision.positive]


def test_without_openmp_boosting_says_what_to_install_and_the_rest_go_on(monkeypatch):
    real_import = builtins.__import__

    def no_openmp(name, *arguments):
        if name == "lightgbm":
            raise OSError("libomp.dylib not found")
        return real_import(name, *arguments)

    monkeypatch.setattr(builtins, "__import__", no_openmp)
    blend = fit_blend(make_rows(0), Recipe(n_folds=2), Progress())
    assert "brew install libomp" in blend.failures["boosting"]
    assert set(blend.losses) == {"learned-knn", "knn", "linear"}
    with pytest.raises(InputError, match="libgomp1"):
        fit_blend(make_rows(0), Recipe(model="boosting"), Progress())


def test_a_family_that_fails_only_when_refitted_gives_up_its_share(monkeypatch):
    rows = make_rows(0)
    rows = TrainingRows(rows.X, rows.categorical, 3 * rows.X[:, 0], 0)
    monkeypatch.setattr(FAMILIES["linear"], "fit", lambda *_: 1 / 0)
    blend = fit_blend(rows, Recipe(n_folds=2), Progress())
    assert blend.failures == {"linear": "ZeroDivisionError: division by zero"}
    assert sum(blend.shares.values()) == pytest.approx(1)
    assert rows.loss(blend.outputs(rows.X)) < 0.1 * rows.y.var()
