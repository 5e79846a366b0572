import builtins
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from blend_support import blend_of, make_rows, make_table
from numpy.testing import assert_array_equal
from scipy.special import expit

from kinfold._errors import InputError
from kinfold.blend import Blend
from kinfold.blend._fit import fit_shares
from kinfold.blend._probabilities import decide, fit_calibration
from kinfold.blend._ranges import fit_ranges
from kinfold.columns import UNSEEN, Number, Targets
from kinfold.families import FAMILIES


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_learns_and_comes_back_from_its_state(name, n_classes):
    (table, targets), fresh = make_table(n_classes), make_rows(n_classes, seed=1)
    fresh.X[0, 2] = UNSEEN
    blend = blend_of(table, targets, model=name)
    found = blend.predict(fresh.X)
    assert fresh.targets.loss(found.outputs) < 0.8 * fresh.targets.loss(targets.mean_output)
    restored = Blend.from_state(blend.to_state(), table.columns).predict(fresh.X)
    assert_array_equal(restored.outputs, found.outputs)
    assert_array_equal(restored.values, found.values)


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


def test_ranges_cover_at_every_size_of_prediction_and_refuse_what_they_cannot_know():
    rng = np.random.default_rng(0)
    predicted, none = rng.uniform(1, 10, 22_000), np.zeros(22_000)
    actual = predicted * (1 + rng.normal(0, 0.1, 22_000))
    ranges = fit_ranges(predicted[:2000], none[:2000], actual[:2000])
    covered = (np.abs(actual - predicted) <= ranges.scales(predicted, none) * ranges.reach(0.9)[1])[
        2000:
    ]
    for quarter in np.array_split(covered[np.argsort(predicted[2000:])], 4):
        assert 0.87 < quarter.mean() < 0.93
    with pytest.raises(InputError, match=r"2,000 held-out errors serve levels up to 0\.9995"):
        ranges.reach(0.9999)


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

    monkeypatch.setattr(builtins, "__import__", no_openmp)
    blend = blend_of(*make_table(0))
    assert "brew install libomp" in blend.failures["boosting"]
    assert set(blend.losses) == set(FAMILIES) - {"boosting"}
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
