"""With no flags the score is honest, what is printed is true, and nothing is overwritten."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import kinfold
from kinfold._errors import InputError
from kinfold.inference import figures, percent
from kinfold.jobs import score_headline
from kinfold.report import render_report

QUICK = {"model": "linear", "folds": 3, "n_jobs": 1}
KNN = {"folds": 3, "repeats": 1, "k": [1, 5], "weights": ["uniform"], "n_jobs": 1}


def plain(n=160, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 3)).round(3), columns=list("abc"))
    return table.assign(y=3 * table.a + rng.normal(size=n))


def patients():
    table, own = plain(), np.arange(160) // 8
    table["y"] += 5 * np.random.default_rng(1).normal(size=20)[own]
    return table.assign(patient_id=[f"P{n}" for n in own])


def days():
    table = plain().assign(date=pd.date_range("2022-01-01", periods=160))
    return table.assign(y=table.y + np.arange(160) / 8)


def copies():
    return pd.concat([plain(80)] * 2, ignore_index=True)


def codes(result):
    return [caveat.code for caveat in result.warnings]


@pytest.mark.sweep(1)
@pytest.mark.parametrize(
    ("make", "flag", "whom"),
    [(patients, {"group": "patient_id"}, "new patients"), (days, {"time": "date"}, "later rows")],
)
def test_a_split_that_is_found_equals_the_one_that_is_asked_for(make, flag, whom):
    table = make()
    found, asked = (kinfold.train(table, "y", **QUICK, **more) for more in ({}, flag))
    assert found.estimate == pytest.approx(asked.estimate, rel=0.2 if "group" in flag else 1e-9)
    assert found.evaluation.protocol == asked.evaluation.protocol
    first = repr(found).splitlines()[0]
    for words in (repr(*flag.values()), f"for {whom}", "would have claimed", "split='shuffled'"):
        assert words in first
    split = found.to_dict()["split"]
    assert split["quick_model"]["shuffled"] < split["quick_model"]["estimate"]
    assert kinfold.tune(table, "y", **KNN).to_dict()["split"]["by"] == split["by"]
    assert kinfold.train(table, "y", **QUICK, split="shuffled").to_dict()["split"] is None


@pytest.mark.sweep(1)
@pytest.mark.parametrize("make", [patients, days, copies])
def test_the_auto_estimator_chooses_as_train_does(make):
    table = make()
    X, result = table.drop(columns="y"), kinfold.train(table, "y", model="linear", n_jobs=1)
    auto = kinfold.AutoRegressor("linear", n_jobs=1).fit(X, table.y)
    assert auto.split_[0] == result.to_dict()["split"]["by"]
    assert_allclose(auto.predict_interval(X), result.model.predict_interval(X))


@pytest.mark.slow
def test_times_given_to_the_auto_estimator_keep_their_column():
    table = plain().assign(step=np.arange(160), y=days().y)
    X, result = table.drop(columns="y"), kinfold.train(table, "y", model="linear", time="step")
    auto = kinfold.AutoRegressor("linear").fit(X, table.y, time=table.step)
    assert_allclose(auto.predict(X), result.model.predict(X))


@pytest.mark.slow
def test_copies_share_a_fold_and_the_report_says_so():
    result = kinfold.train(copies(), "y", **QUICK)
    splits = result.predictions["split"].to_numpy()
    assert_array_equal(splits[:80], splits[80:])
    assert "duplicate_rows" not in codes(result)
    page = render_report(result)
    assert page.index("On new rows") < page.index("80 rows repeat another") < page.index("<h2>")
    assert kinfold.tune(copies(), "y", **KNN).estimate > 0.9  # the noise is 1


def test_rows_that_differ_only_in_time_are_no_copies():
    table = days().assign(a=np.arange(160) % 2, y=np.arange(160) // 20 + 0.5)[["a", "date", "y"]]
    assert "duplicate_rows" not in codes(kinfold.tune(table, "y", time="date", **KNN))


def test_group_and_time_may_both_be_given():
    table = patients().assign(visit=np.arange(160) % 8, brand=lambda t: t.patient_id)
    result = kinfold.train(table, "y", group="patient_id", time="visit", **QUICK)
    assert "go by 'patient_id', the more cautious" in repr(result)


def test_an_option_that_the_chosen_split_forbids_is_explained():
    with pytest.raises(InputError, match=r"run forward by 'date'.*permutations.*split='shuffled'"):
        kinfold.train(days(), "y", permutations=9)
    late = days().assign(y=np.where(np.arange(160) > 110, "new", "old"))
    with pytest.raises(InputError, match=r"run forward by 'date'.*one class.*split='shuffled'"):
        kinfold.train(late, "y", **QUICK)


def test_with_a_miss_cost_the_score_is_the_cost_beside_the_best_constant():
    table = plain(300)
    table["y"] = np.where(table.y > 2, "yes", "no")
    result = kinfold.train(table, "y", miss_cost=5, **QUICK)
    counts = result.counts
    cost = counts.false_alarms + 5 * counts.missed
    assert (result.scoring, result.estimate) == ("cost", pytest.approx(cost / 300))
    assert result.baseline == pytest.approx((table.y == "no").mean())  # flagging every row
    assert result.high < result.baseline
    assert codes(result) == []
    assert f"mistakes cost {cost}. Flagging every row would cost {300 - counts.cases}" in repr(
        result
    )


def test_a_wide_interval_is_not_blamed_on_the_features():
    table = plain(40, seed=3)
    assert codes(kinfold.train(table, "y", model="linear", folds=2)) == ["wide_interval"]


def test_no_figure_is_rounded_to_nothing():
    assert figures(471, 12.3, 98_765) == ["470", "12", "99,000"]
    assert figures(32.4, decimals=-2) == ["32"]
    assert figures(0.512, 0.00042, 0.0, 1e-17) == ["0.512", "0.00042", "0.000", "0.000"]
    assert [percent(p) for p in (0, 0.0012, 0.5, 0.9988, 1)] == [
        "0%",
        "0.12%",
        "50%",
        "99.88%",
        "100%",
    ]


def test_errors_and_ranges_are_described_by_their_middle_and_their_extreme():
    result = kinfold.train(plain(), "y", **QUICK)
    rows = result.predictions
    median, widths = (rows.actual - rows.prediction).abs().median(), rows.high - rows.low
    assert f"Half of the errors are under {figures(median)[0]}." in score_headline(result)[1]
    assert (result.ranges.median_width, result.ranges.max_width) == (widths.median(), widths.max())


def test_only_the_same_job_overwrites_unasked(tmp_path, monkeypatch):
    monkeypatch.setattr("kinfold.report.render_report", lambda result: "")
    out, table = tmp_path / "out", plain(60)
    kinfold.train(table, "y", out=out, **QUICK)
    kinfold.train(table.copy(), "y", out=out, **QUICK, seed=1, drop="c")
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    for job, other, target, whose in [
        (kinfold.train, plain(60, seed=1), "y", "another table"),
        (kinfold.train, table, "a", "the target 'y'"),
        (kinfold.tune, table, "y", "from `train`"),
    ]:
        with pytest.raises(InputError, match=f"{whose}.*overwrite=True"):
            job(other, target, out=out)
    with pytest.raises(InputError, match="the table itself"):
        kinfold.tune(out / "out-of-fold.csv", "actual", out=out, overwrite=True)
    assert before == {path.name: path.read_bytes() for path in out.iterdir()}

    kinfold.tune(table, "y", out=out, overwrite=True, **KNN)
    assert not (out / "out-of-fold.csv").exists()
    assert " tune " in json.loads((out / "result.json").read_text())["command"]
    (out / "result.json").write_text("[]")
    with pytest.raises(InputError, match="unknown origin"):
        kinfold.tune(table, "y", out=out)


def test_a_table_entered_twice_gives_the_clean_tables_process():
    fresh = plain(seed=1).drop(columns="y")
    once, twice = (
        kinfold.AutoRegressor("gaussian-process").fit(table.drop(columns="y"), table.y)
        for table in (plain(80), copies())
    )
    assert_allclose(twice.predict(fresh), once.predict(fresh), atol=0.15)  # the noise is 1
