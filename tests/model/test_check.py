import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from scipy.stats import fisher_exact, mannwhitneyu
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from typer.testing import CliRunner

import kinfold
from kinfold.cli._app import app
from kinfold.columns import Feature
from kinfold.model._drift import _Events, _rank_test


def customers(n, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "tenure": rng.uniform(0, 72, n).round(),
            "spend": rng.lognormal(3, 1, n),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.normal(45, 12, n)),
            "calls": rng.poisson(1, n),
            "plan": rng.choice(["basic", "plus", "<b>max"], n, p=[0.6, 0.3, 0.1]),
            "town": np.char.add("t", (rng.zipf(1.5, n) % 90).astype(str)),
            "member": rng.random(n) < 0.3,
        }
    )
    frame["y"] = 50 + frame["tenure"] + 5 * frame["calls"] + rng.normal(0, 10, n)
    return frame


def leavers(n, seed, cut=85):
    frame = customers(n, seed)
    return frame.assign(y=np.where(frame["y"] < cut, "left", "stayed"))


@pytest.fixture(scope="module")
def trained():
    return kinfold.train(customers(400, 0), "y", model="linear", folds=3)


@pytest.fixture(scope="module")
def churn():
    return kinfold.train(leavers(600, 0), "y", model="linear", folds=3, scoring="roc_auc").model


def test_like_rows_keep_the_promise_of_a_saved_model(trained, tmp_path):
    trained.model.save(tmp_path / "model")
    model, new = kinfold.load(tmp_path / "model"), customers(300, 1)
    new.loc[:49, "y"] = np.nan
    checked = model.check(new)
    with pytest.warns(UserWarning, match="town"):
        predicted, ranges = model.predict(new[50:]), model.predict_interval(new[50:])
    assert checked.estimate == pytest.approx(root_mean_squared_error(new["y"][50:], predicted))
    assert checked.low < checked.estimate < checked.high
    assert (checked.expected, checked.verdict) == (trained.estimate, "as expected")
    assert (checked.n_rows, checked.n_scored, checked.drifted) == (300, 250, [])
    assert checked.ranges.actual == new["y"][50:].between(ranges["low"], ranges["high"]).mean()
    assert (checked.ranges_hold, checked.probabilities_hold) == (True, None)


def test_a_changed_world_breaks_it(trained, churn):
    new = customers(300, 1)
    checked = trained.model.check(new.assign(y=new["y"] + 15))
    assert (checked.verdict, checked.ranges_hold, checked.drifted) == ("worse", False, [])
    assert churn.check(leavers(400, 1)).probabilities_hold
    checked = churn.check(new := leavers(400, 1, cut=100).replace({"left": "LEFT "}))
    assert checked.probabilities_hold is False
    with pytest.warns(UserWarning, match="town"):
        chances = churn.predict_proba(new)["stayed"]
    assert checked.estimate == pytest.approx(roc_auc_score(new["y"] == "stayed", chances))


def test_rows_that_give_no_score_still_show_their_drift(churn):
    new = leavers(200, 1).assign(tenure=lambda rows: rows["tenure"] / 7, member=True)
    for rows, codes in ((new.drop(columns="y"), set()), (new.assign(y="left"), {"not_scored"})):
        checked = churn.check(rows)
        assert (checked.estimate, checked.verdict) == (None, None)
        assert checked.drifted == ["tenure", "member"]
        assert {warning.code for warning in checked.warnings} - {"unseen_category"} == codes
    assert checked.shifts[1].description.startswith("'member' is yes in 100% of rows, against")
    with pytest.raises(ValueError, match=r"Row 0, column 'y': 'moved' is not one of the model's"):
        churn.check(new.assign(y="moved"))


def test_training_rows_are_not_scored():
    old, new = customers(200, 0), customers(100, 1)
    model = kinfold.tune(old, "y", k=5, weights="distance", folds=3, repeats=1).model
    checked = model.check(pd.concat([old, new]))
    assert (checked.n_scored, checked.estimate) == (100, model.check(new).estimate)
    assert "training_rows" in [warning.code for warning in checked.warnings]
    coarse = [leavers(300, seed)[["plan", "member", "y"]] for seed in (0, 1)]
    model = kinfold.tune(coarse[0], "y", k=5, folds=3, repeats=1).model
    assert model.check(coarse[1]).n_scored == 300  # these match by chance


def drifted(model, rows):
    watch = model._drift_watch()
    watch.add(model._read(rows, {}, watch_drift=False))
    return [shift.column for shift in watch.shifts()]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_drift_is_seldom_named_by_chance_and_nearly_always_at_half_a_deviation(trained):
    model, pool = trained.model, customers(20_000, 1)
    sizes = np.resize([30, 100, 400, 2000], 200)
    alarms = [drifted(model, pool.sample(n, random_state=seed)) for seed, n in enumerate(sizes)]
    assert np.mean(list(map(bool, alarms))) <= 0.05
    named = []
    for seed, name in enumerate(["tenure", "spend", "age", "calls"] * 20):
        rows = pool.sample(400, random_state=seed)
        rows[name] += pool[name].std() * (0.5 if seed % 8 < 4 else -0.5)
        named.append(name in drifted(model, rows))
    assert np.mean(named) >= 0.95
    assert drifted(model, pool[:400].assign(age=np.nan, plan="plus")) in (
        ["age", "plan"],
        ["plan", "age"],
    )


def test_new_subjects_are_not_drift():
    def visits(seed):
        rng = np.random.default_rng(seed)
        own = rng.normal(size=(12, 2)).repeat(30, axis=0)
        frame = pd.DataFrame(own, columns=["age", "mass"]).assign(who=np.arange(360) // 30)
        return frame.assign(y=own[:, 0] + rng.normal(size=12).repeat(30) + rng.normal(size=360))

    model = kinfold.train(visits(0), "y", group="who", model="linear", folds=3).model
    checks = [model.check(visits(seed)) for seed in range(1, 9)]
    assert not any(checked.drifted for checked in checks)
    assert checks[0].evaluation.unit == "group"


def test_the_tests_are_scipys():
    old, new = np.array([0, 30, 50, 20]), np.array([0, 5, 20, 25])
    samples = (np.repeat(np.arange(3), counts[1:]) for counts in (old, new))
    expected = mannwhitneyu(*samples, use_continuity=False, method="asymptotic").pvalue
    assert _rank_test(old[1:], new[1:], 1) == pytest.approx(expected)
    feature = Feature("a", "a", "category")
    least = fisher_exact([[25, 25], [20, 80]], alternative="greater").pvalue
    assert _Events(feature, old).p_value(_Events(feature, new), 1) == pytest.approx(2 * 4 * least)


def test_the_commands_check_and_mention_a_large_drift(churn, tmp_path, monkeypatch):
    def run(*words):
        return CliRunner().invoke(app, words, catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    churn.save("model")
    new = leavers(200, 1).assign(tenure=lambda rows: rows["tenure"] / 7, plan="<b>max", town="t1")
    new.to_csv("new.csv", index=False)
    printed = json.loads(run("check", "model", "new.csv", "--json", "--out", "out").stdout)
    assert printed == json.loads(Path("out/check.json").read_text("utf-8"))
    assert printed == churn.check("new.csv").to_dict()
    page = BeautifulSoup(Path("out/check.html").read_text("utf-8"), "html.parser")
    assert "'plan' is '<b>max' in 100% of rows" in page.text
    assert "Promised" in run("check", "model", "new.csv").stdout
    assert "'tenure' is " in run("predict", "model", "new.csv").stderr
    with pytest.warns(UserWarning, match=r"'tenure' is .*\[drift\]"):
        churn.predict(new)


def test_an_old_model_file_can_be_checked_and_gives_reasons():
    folder = Path(__file__).parents[1] / "fixtures/release-2bfa043"
    model = kinfold.load(folder / "v2-numbers-linear.kinfold")
    checked = model.check(folder / "training.csv")
    assert (checked.expected, checked.drifted, checked.n_scored) == (None, [], 0)
    with pytest.warns(UserWarning, match="training"):
        total, predicted = (f(folder / "new.csv") for f in (model.reasons, model.predict))
    np.testing.assert_allclose(total.sum(axis=1), predicted)
