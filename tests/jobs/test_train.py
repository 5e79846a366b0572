import subprocess
import sys
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import balanced_accuracy_score
from support import people

import kinfold
from kinfold import _source
from kinfold._errors import InputError
from kinfold.blend import _splits
from kinfold.families import FAMILIES
from kinfold.inference import ShuffledFolds

LINEAR = {"model": "linear", "folds": 3}


def houses(n=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(1, 3, (n, 2)), columns=["area", "noise"])
    frame["town"] = rng.choice(["Cork", "Lund", "Pau"], n)
    value = frame["area"] ** 2 + 2 * (frame["town"] == "Lund")
    return frame.assign(price=value * (1 + rng.normal(0, 0.1, n)))


def patients(n=1200, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 2)), columns=["age", "noise"])
    return frame.assign(state=np.where(frame["age"] + rng.normal(size=n) > 2.2, "ill", "well"))


@pytest.fixture(scope="module")
def trained():
    return kinfold.train(houses(), "price", folds=3)


def test_train_is_evaluate_of_the_auto_estimator_and_then_one_fit():
    trained = kinfold.train(houses(), "price", folds=2, keep_rows=False)  # two share no fits
    X = houses()
    y = X.pop("price")
    outer, rmse = ShuffledFolds(2), "neg_root_mean_squared_error"
    auto = kinfold.AutoRegressor(keep_rows=False)
    slow = kinfold.evaluate(auto, X, y, cv=outer, scoring=rmse)
    assert_allclose(trained.evaluation.predictions, slow.predictions, rtol=1e-9)
    assert (trained.estimate, trained.low) == pytest.approx((-slow.estimate, -slow.high))
    fresh = houses(seed=1).drop(columns="price")
    assert_allclose(trained.predict(fresh), auto.fit(X, y).predict(fresh))


def test_no_held_out_target_has_a_part_in_its_own_prediction_or_range():
    frame = houses(120)
    before = kinfold.train(frame, "price", **LINEAR).predictions
    first = before["split"] == 0
    frame.loc[first, "price"] += 50
    after = kinfold.train(frame, "price", **LINEAR).predictions
    kept = ["prediction", "low", "high"]
    assert_array_equal(after[first][kept], before[first][kept])
    assert not np.allclose(after[~first][kept], before[~first][kept])


def test_importance_finds_the_columns_that_matter(trained):
    importance = trained.importance.set_index("column")
    assert importance.index.tolist() == ["area", "town", "noise"]
    assert (importance["low"] > 0).tolist() == [True, True, False]
    # Shuffling x in f(x) adds twice the variance of f to the squared error.
    expected = np.sqrt(trained.estimate**2 + 2 * (houses()["area"] ** 2).var()) - trained.estimate
    assert importance["estimate"]["area"] == pytest.approx(expected, rel=0.1)
    assert [effect.feature.name for effect in trained.effects] == ["area", "town"]


def test_a_dates_effect_is_that_of_the_part_that_matters():
    rng = np.random.default_rng(0)
    days = pd.Series(pd.Timestamp("2021-01-04") + pd.to_timedelta(rng.permutation(280), "D"))
    frame = pd.DataFrame({"day": days, "y": days.dt.day_of_week + rng.normal(0, 0.1, 280)})
    [effect] = kinfold.train(frame, "y", **LINEAR).effects
    assert effect.feature.part == "weekday"
    assert_allclose(effect.means[:, 0], range(7), atol=0.1)


def test_on_noise_nothing_is_claimed():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 13))).add_prefix("x")
    result = kinfold.train(frame, "x0", folds=4)
    assert result.estimate > 0.99 * result.baseline
    assert "no_better_than_constant" in [caveat.code for caveat in result.warnings]
    assert not (result.importance["low"] > 0).any()


def test_ranges_cover_new_rows_and_widen_with_the_noise():
    trained = kinfold.train(houses(2000), "price", model="knn", folds=2)
    fresh = houses(3000, seed=1)
    ranges = trained.model.predict_interval(fresh)
    assert 0.88 < fresh["price"].between(ranges["low"], ranges["high"]).mean() < 0.93
    assert np.corrcoef(ranges["high"] - ranges["low"], fresh["price"])[0, 1] > 0.7
    assert (trained.model.predict_interval(fresh, 0.5)["high"] < ranges["high"]).all()
    rows = trained.predictions
    assert trained.ranges.covered == rows["actual"].between(rows["low"], rows["high"]).mean()


def test_a_rare_class_is_positive_and_each_split_sets_its_own_threshold():
    frame = patients()
    result = kinfold.train(frame, "state", **LINEAR)
    rows, ill, counts = result.predictions, frame["state"] == "ill", result.counts
    assert (result.positive, result.scoring) == ("ill", "balanced_accuracy")
    assert result.threshold == pytest.approx(ill.mean())
    scores = []
    for _, part in rows.groupby("split"):
        assert_allclose(part["threshold"], ill.drop(part["line"]).mean())
        assert_array_equal(
            part["prediction"] == "ill", part["probability_ill"] >= part["threshold"]
        )
        scores.append(balanced_accuracy_score(part["actual"], part["prediction"]))
    assert result.estimate == pytest.approx(np.mean(scores))
    assert (counts.cases, counts.n_rows) == (ill.sum(), 1200)
    assert counts.found > 0.7 * counts.cases
    assert f"{counts.found} of the {counts.cases} rows where state is “ill”" in str(result)


@pytest.mark.sweep(2)
@pytest.mark.parametrize(
    ("options", "positive", "threshold"),
    [
        ({"threshold": 0.3}, "ill", 0.3),
        ({"miss_cost": 4}, "ill", 0.2),
        ({"scoring": "accuracy"}, "ill", 0.5),
        ({"positive": "well", "threshold": 0.9, "test_size": 0.2}, "well", 0.9),
    ],
)
def test_the_decision_can_be_overridden(options, positive, threshold):
    frame = patients(300)
    model = kinfold.train(frame, "state", **LINEAR, **options).model
    assert (model.positive, model.threshold) == (positive, threshold)
    flagged = model.predict_proba(frame)[positive] >= threshold
    assert_array_equal(model.predict(frame) == positive, flagged)


@pytest.mark.parametrize(("option", "promise"), [("group", "within one"), ("time", "the future")])
def test_groups_and_time_expose_a_model_that_only_recognises_subjects(option, promise):
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(40), 5)
    frame = pd.DataFrame(rng.normal(size=(40, 3))[subject], columns=["a", "b", "y"])
    frame += 0.01 * rng.normal(size=frame.shape)  # or they would be copies
    options = {"model": "knn", "folds": 3, "scoring": "r2"}
    assert kinfold.train(frame, "y", **options).estimate > 0.9
    result = kinfold.train(frame.assign(who=subject), "y", **options, **{option: "who"})
    assert result.estimate < 0.15
    assert result.best_params["knn"]["n_neighbors"] > 5
    assert promise in str(result)


def test_explanations_say_how_much_the_rows_account_for(trained):
    frame = houses()
    knn = kinfold.train(frame, "price", model="knn", folds=2).model
    found = knn.explain(frame[:5])
    assert_allclose(
        np.bincount(found["row"], found["target"] * found["weight"]), knn.predict(frame[:5])
    )
    blended = trained.model.explain(frame[:5], limit=len(frame)).groupby("row")["weight"].sum()
    share = next(p["share"] for name, p in trained.best_params.items() if FAMILIES[name].needs_rows)
    assert blended.between(0.05, 1.1 * share).all()
    similar = kinfold.train(frame, "price", **LINEAR).model.explain(frame[:5], limit=1)
    assert (similar["training_line"].tolist(), similar["weight"].sum()) == ([0, 1, 2, 3, 4], 0)


def test_a_family_that_fails_is_reported_and_the_rest_go_on(monkeypatch):
    monkeypatch.setattr(FAMILIES["boosting"], "try_out", lambda *_: 1 / 0)
    result = kinfold.train(people(), "size", folds=2)
    [failed] = [caveat for caveat in result.warnings if caveat.code == "family_failed"]
    assert "'boosting' failed" in failed.message
    assert "ZeroDivisionError" in failed.message
    families = {row["family"]: row for row in result.to_dict()["families"]}
    assert (families["boosting"]["share"], families["boosting"]["estimate"]) == (0, None)
    assert families["linear"]["estimate"] < 0.2
    other, blend = (
        families["gaussian-process"],
        result.metrics.loc[result.family_scoring, "estimate"],
    )
    assert other["minus_blend"] == pytest.approx(other["estimate"] - blend)
    assert other["minus_blend_low"] < other["minus_blend"] < other["minus_blend_high"]


def test_a_killed_job_continues_and_threads_change_nothing(tmp_path, monkeypatch):
    options = {"model": "boosting", "folds": 3, "checkpoint": tmp_path, "n_jobs": 1}
    whole = kinfold.train(patients(300), "state", model="boosting", folds=3, n_jobs=2)
    real, calls = _splits.run_trials, []

    def run_trials(*arguments):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(_splits, "run_trials", run_trials)
    with pytest.raises(KeyboardInterrupt):
        kinfold.train(patients(300), "state", **options)
    resumed = kinfold.train(patients(300), "state", **options)
    assert len(calls) == 1 + 3 + 3  # the lost fit, then one without each fold and each pair
    assert resumed.predictions.equals(whole.predictions)
    assert resumed.importance.equals(whole.importance)
    assert resumed.model.predict_proba(patients(9)).equals(whole.model.predict_proba(patients(9)))
    with pytest.raises(InputError, match="other settings"):
        kinfold.train(patients(300), "state", **options, miss_cost=3)


def test_parts_of_a_changed_procedure_are_computed_again(tmp_path, monkeypatch):
    stale = kinfold.train(houses(), "price", checkpoint=tmp_path, **LINEAR)
    monkeypatch.setattr("kinfold.families._linear._ALPHAS", [1e3])
    monkeypatch.setitem(_source._FILES, "families/_linear.py", "edited")
    afresh = kinfold.train(houses(), "price", **LINEAR)
    with pytest.warns(UserWarning, match="computed again"):
        resumed = kinfold.train(houses(), "price", checkpoint=tmp_path, **LINEAR)
    assert resumed.estimate == afresh.estimate != stale.estimate


def test_copies_of_rows_are_warned_of_even_with_gaps():
    frame = people(80).drop(columns="joined")
    for copies, expected in ((0, False), (20, True)):
        table = pd.concat([frame, frame[:copies]], ignore_index=True)
        found = kinfold.train(table, "size", split="shuffled", **LINEAR).warnings
        assert ("duplicate_rows" in [caveat.code for caveat in found]) == expected


def test_groups_are_scored_once_each_and_permuted():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(20), 3)
    frame = pd.DataFrame({"x": subject + rng.normal(size=60), "who": subject, "y": subject * 1.5})
    result = kinfold.train(frame, "y", group="who", score_by="group", permutations=9, **LINEAR)
    means = result.predictions.groupby(subject).mean()
    squares = ((means["actual"] - means["prediction"]) ** 2).groupby(means["split"]).mean()
    assert result.estimate == pytest.approx(np.sqrt(squares).mean(), rel=0.02)
    assert len(result.evaluation.actual) == 20
    assert result.to_dict()["permutation"]["p_value"] == 0.1
    assert "p = 0.1, from 9 permutations of whole groups" in str(result)


@pytest.mark.parametrize("plot", ["validation_curve", "choices", "sigma", "comparison"])
def test_a_plot_of_tuning_says_what_to_use_instead(trained, plot):
    with pytest.raises(InputError, match=r"result of kinfold\.tune.*Use plot_importance"):
        getattr(kinfold, f"plot_{plot}")(trained)


@pytest.mark.slow
def test_a_cluster_gives_the_same_result():
    from distributed import Client, get_task_stream

    local = kinfold.train(houses(90), "price", **LINEAR)
    settings = {"threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(n_workers=1, **settings) as client, get_task_stream(client) as stream:
        spread = kinfold.train(houses(90), "price", scheduler=client.scheduler.address, **LINEAR)
    assert spread.to_dict() == local.to_dict()
    # Whole folds travel, and not the steps of their preprocessing.
    assert {task["key"].partition("-")[0] for task in stream.data} == {"run_task"}


@pytest.mark.slow
def test_a_saved_model_predicts_the_same_in_a_new_process(trained, tmp_path):
    trained.model.save(tmp_path / "m")
    houses(20, seed=1).to_csv(tmp_path / "new.csv", index=False)
    command = [sys.executable, "-m", "kinfold", "predict", "m", "new.csv", "--interval", "0.8"]
    done = subprocess.run([*command, "--explain"], cwd=tmp_path, capture_output=True, check=True)
    found = pd.read_csv(StringIO(done.stdout.decode()))
    assert_allclose(found["prediction"], trained.predict(tmp_path / "new.csv"), rtol=1e-12)
    ranges = trained.model.predict_interval(tmp_path / "new.csv", 0.8)
    assert_allclose(found[["low", "high"]], ranges, rtol=1e-12)
    assert found["neighbours_share"].between(0, 1, inclusive="neither").all()


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("height", {"threshold": 0.3}, "two classes, and the target is a quantity"),
        ("city", {"miss_cost": 3}, "two classes, and there are 3"),
        ("city", {"scoring": "sensitivity"}, "one class of two, and there are 3"),
        ("size", {"threshold": 0}, "threshold=0 is not valid"),
        ("size", {"threshold": 0.3, "miss_cost": 2}, "each set the threshold"),
        ("size", {"model": "forest"}, "model='forest' is not an option"),
        ("size", {"folds": "loo"}, "again for each row"),
        ("size", {"time": "height", "drop": "joined"}, "earliest .* rows all have the class"),
    ],
)
def test_bad_input_is_named(target, options, message):
    frame = people().assign(size=lambda f: np.where(f["height"].rank() > 40, "tall", "short"))
    with pytest.raises(InputError, match=message):
        kinfold.train(frame, target, **options)


def test_later_rows_of_one_class_are_no_test():
    frame = people().assign(size=["tall", "short"] * 10 + ["short"] * 40, day=range(60))
    with pytest.raises(InputError, match="latest 30 rows all have the class 'short'"):
        kinfold.train(frame, "size", time="day")


def test_only_a_trained_regression_has_ranges():
    with pytest.raises(InputError, match="from `tune` has no ranges"):
        kinfold.tune(people(), "height", folds=2, repeats=1).model.predict_interval(people())
    with pytest.raises(InputError, match="predict_proba tells how sure"):
        kinfold.train(people(), "size", **LINEAR).model.predict_interval(people())


@pytest.mark.sweep(1)
@pytest.mark.parametrize("target", ["height", "size", "city"])
def test_the_smallest_table_gets_a_model_and_a_report(target, tmp_path):
    result = kinfold.train(people(12), target, folds=3, out=tmp_path)
    assert len(result.predictions) == len(pd.read_csv(tmp_path / "out-of-fold.csv")) == 12
    assert "family_failed" not in str(result)
    assert_array_equal(kinfold.load(tmp_path).predict(people(12)), result.predict(people(12)))
