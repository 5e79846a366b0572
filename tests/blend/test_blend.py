import builtins
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from blend_support import blend_of, make_rows, make_table
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from kinfold._errors import InputError
from kinfold.blend import Blend
from kinfold.blend._fit import fit_shares
from kinfold.blend._importance import loss_rises
from kinfold.blend._probabilities import decide, fit_calibration
from kinfold.blend._ranges import Doubts, fit_ranges
from kinfold.columns import UNSEEN, Number, ParsedTable, Targets
from kinfold.families import FAMILIES, Rows
from kinfold.tables import read_features


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("name", [name for name in FAMILIES if not FAMILIES[name].needs_past])
def test_a_family_learns_and_comes_back_from_its_state(name, n_classes):
    (table, targets), fresh = make_table(n_classes), make_rows(n_classes, seed=1)
    fresh.X[0, 2] = UNSEEN
    blend = blend_of(table, targets, model=name)
    found = blend.predict(fresh.X)
    assert fresh.targets.loss(found.outputs) < 0.8 * fresh.targets.loss(targets.mean_output)
    restored = Blend.from_state(blend.to_state(), table.columns).predict(fresh.X)
    assert_array_equal(restored.outputs, found.outputs)
    assert_array_equal(restored.values, found.values)


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("model", ["boosting", "auto"])
def test_importance_equals_predicting_every_shuffled_table_in_full(model, n_classes):
    table, targets = make_table(n_classes)
    rare = Number("rare", 0, 1)  # on too few rows for a tree to split
    arrays = [*(table.values(c.name) for c in table.columns), 1.0 * (np.arange(150) == 7)]
    table = ParsedTable([*table.columns, rare], arrays)
    blend, fresh = blend_of(table, targets, model=model), make_rows(n_classes, 50, seed=1)
    X = np.column_stack([fresh.X, np.arange(50) % 2])
    X[0, 0] = 1e6
    tested, names = Rows(X, blend.encoders.categorical, fresh.targets), ["a", "b", "kind", "rare"]
    found = loss_rises(blend, tested, names, n_predictions=200, rng=np.random.default_rng(0))

    rng = np.random.default_rng(0)
    sample = tested.take(rng.permutation(50))

    def loss(X):
        outputs, y = blend.predict(X).outputs, sample.targets.y
        if n_classes:
            return -np.log(outputs[np.arange(50), y]).mean()
        return np.sqrt(np.mean((outputs[:, 0] - y) ** 2))

    for place, rise in enumerate(found):
        shuffled = sample.X.copy()
        shuffled[:, place] = sample.X[rng.permutation(50), place]
        assert rise == pytest.approx(loss(shuffled) - loss(sample.X), abs=1e-6)


def test_encoders_are_fitted_inside_each_split(monkeypatch):
    """Even one that hands the training rows their own targets gains nothing on held-out rows."""
    fit_encoder = Number.fit_encoder

    def cheat(column, values, targets):
        return fit_encoder(column, values, targets)[0], targets.y[:, None]

    monkeypatch.setattr(Number, "fit_encoder", cheat)
    table, _ = make_table(0)
    noise = Targets(np.random.default_rng(1).normal(size=150), 0)
    assert blend_of(table, noise, model="linear").losses["linear"] > 0.9 * noise.y.var()


def test_shares_beat_every_mixture_on_a_grid_and_drop_the_useless():
    rng = np.random.default_rng(0)
    tested = Targets(rng.normal(size=500), 0)
    sizes = {"a": 1.0, "b": 1.3, "c": 1.6, "d": 30}
    held_out = {name: tested.ideal + rng.normal(0, size, (500, 1)) for name, size in sizes.items()}
    shares = fit_shares(held_out, tested)
    assert list(shares) == ["a", "b", "c"]
    assert sum(shares.values()) == pytest.approx(1)

    def loss(weights):
        return tested.loss(sum(w * held_out[name] for name, w in zip("abc", weights, strict=True)))

    grid = [(a, b, 1 - a - b) for a, b in product(np.linspace(0, 1, 41), repeat=2) if a + b <= 1]
    assert loss(shares.values()) <= min(map(loss, grid))


def test_a_family_with_a_small_share_cannot_drag_the_blend_far_from_the_leading_one():
    rng = np.random.default_rng(0)
    table = read_features(rng.normal(size=(300, 6))).table
    X = np.column_stack([table.values(column.name) for column in table.columns])
    y = 3 * np.sign(X[:, 0]) + X.sum(axis=1) + rng.normal(size=300)
    blend = blend_of(table, Targets(y, 0), model=["linear", "boosting"], n_folds=4)
    assert list(blend.shares) == ["boosting", "linear"]
    usual, far = blend.predict(X[:5]), blend.predict(np.full((1, 6), 6.0))
    plain = sum(share * usual.by_family[name] for name, share in blend.shares.items())
    assert_allclose(usual.outputs, plain)
    assert far.by_family["linear"] > 40
    assert 0 < far.outputs - far.by_family["boosting"] < 3


def test_ranges_cover_at_every_size_and_on_each_side_and_refuse_what_they_cannot_know():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(1, 10, 28_000)
    actual = predicted * rng.lognormal(-0.125, 0.5, 28_000)

    def no_doubts(n):
        return Doubts(np.zeros(n), np.zeros((n, 0), bool))

    ranges = fit_ranges(predicted[:8000], no_doubts(8000), Targets(actual[:8000], 0))
    predicted, actual = predicted[8000:], actual[8000:]
    low, high = np.outer(ranges.reach(0.9), ranges.scales(predicted, no_doubts(20_000))) + predicted
    assert 0.03 < np.mean(actual < low) < 0.07
    assert 0.03 < np.mean(actual > high) < 0.07
    for quarter in np.array_split(((low <= actual) & (actual <= high))[np.argsort(predicted)], 4):
        assert 0.87 < quarter.mean() < 0.93
    with pytest.raises(InputError, match=r"8,000 held-out errors serve levels up to 0\.9998"):
        ranges.reach(0.99999)


def test_ranges_cover_by_weight():
    rng = np.random.default_rng(0)
    wide = rng.random(4000) < 0.2
    tested = Targets(rng.normal(0, np.where(wide, 5, 1)), 0, np.where(wide, 4.0, 0.25))
    doubts, zeros = Doubts(np.zeros(4000), np.zeros((4000, 0), bool)), np.zeros(4000)
    ranges = fit_ranges(zeros, doubts, tested)
    low, high = ranges.scales(zeros, doubts)[0] * ranges.reach(0.9)
    covered = (low <= tested.y) & (tested.y <= high)
    assert np.average(covered, weights=tested.weights) == pytest.approx(0.9, abs=0.005)


def test_calibration_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(-1, 1, 5000)
    tested = Targets((rng.random(5000) < expit(logits)).astype(int), 2)
    boastful = np.column_stack([expit(-1.7 * logits), expit(1.7 * logits)])
    calibrated = fit_calibration(boastful, tested, tested.mean_output)(boastful)
    assert np.abs(boastful[:, 1] - expit(logits)).mean() > 0.07
    assert np.abs(calibrated[:, 1] - expit(logits)).mean() < 0.015


@pytest.mark.parametrize(
    ("frequency", "given", "expected"),
    [
        (0.05, {"positive": 0}, (0, 0.05)),
        (0.05, {"positive": 1}, (1, 0.95)),
        (0.7, {}, (1, 0.5)),
        (0.7, {"threshold": "balanced"}, (1, 0.3)),
        (0.05, {"positive": 0, "threshold": 0.4}, (0, 0.4)),
        (0.5, {"miss_cost": 3}, (1, 0.25)),
    ],
)
def test_thresholds(frequency, given, expected):
    settings = {"positive": 1, "threshold": "auto", "miss_cost": None} | given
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

    blend_of_all = blend_of(*make_table(0))
    monkeypatch.setattr(builtins, "__import__", no_openmp)
    blend = blend_of(*make_table(0))
    assert "brew install libomp" in blend.failures["boosting"]
    assert set(blend.losses) == set(blend_of_all.losses) - {"boosting"}
    with pytest.raises(InputError, match="libgomp1"):
        blend_of(*make_table(0), model="boosting")


def test_a_family_that_fails_only_when_refitted_gives_up_its_share(monkeypatch):
    table, targets = make_table(0)
    targets = replace(targets, y=3 * table.values("a"))
    monkeypatch.setattr(FAMILIES["linear"], "fit", lambda *_: 1 / 0)
    blend = blend_of(table, targets)
    assert blend.failures == {"linear": "ZeroDivisionError: division by zero"}
    assert sum(blend.shares.values()) == pytest.approx(1)
    assert targets.loss(blend.predict(blend.rows.X).outputs) < 0.1 * targets.y.var()
