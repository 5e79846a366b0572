"""What `train` tells besides its score: subgroups, lift, effects, the worst rows, and weights."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from support import people

import kinfold

LINEAR = {"model": "linear", "folds": 3, "n_jobs": 1}


def stones(n=600, seed=0):
    """Two columns tell the size, and one mine's prices are noisy."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"carat": rng.uniform(0.3, 2, n).round(2)})
    frame["width"] = frame["carat"] + rng.normal(0, 0.1, n)
    frame["mine"] = rng.choice(["a", "b", "c"], n)
    frame["lot"] = [f"{number:05}-x" for number in rng.permutation(n)]
    level = frame["mine"].map({"a": 1.5, "b": 0.7, "c": 1.0})
    noise = rng.normal(size=n) * np.where(frame["mine"] == "c", 0.3, 0.05)
    frame["price"] = 1000 * (frame["carat"] + frame["width"] + level) * np.exp(noise)
    return frame.set_axis(rng.permutation(n) + 5000)


def leavers(n=400, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    frame["w"] = rng.integers(1, 3, n) + 3 * (frame["a"] > 1)
    return frame.assign(y=np.where(frame["a"] + rng.normal(size=n) > 0.6, "left", "stayed"))


@pytest.fixture(scope="module")
def priced():
    return kinfold.train(stones(), "price", scoring="mape", by=["mine", "carat"], **LINEAR)


def test_out_of_fold_rows_keep_their_index_and_identifier(priced):
    frame, rows = stones(), priced.predictions
    assert_array_equal(frame.join(rows["actual"])["actual"], frame["price"])
    assert rows["lot"].equals(frame["lot"].astype(rows["lot"].dtype))
    errors = (rows["actual"] - rows["prediction"]).abs()
    assert priced.worst_rows.index.tolist() == errors.nlargest(10).index.tolist()
    dropped = kinfold.train(
        frame[:60].rename(columns={"lot": "line"}), "price", drop="line", **LINEAR
    )
    assert dropped.predictions["line (input)"].tolist() == frame["lot"][:60].tolist()


def test_percent_error(priced):
    rows = priced.predictions
    relative = (rows["prediction"] / rows["actual"] - 1).abs()
    assert priced.estimate == pytest.approx(relative.groupby(rows["split"]).mean().mean())
    assert priced.median_percent_error == pytest.approx(relative.median())
    signed = stones(60).assign(price=lambda frame: frame["price"] - 2000)
    assert "mape" not in kinfold.train(signed, "price", **LINEAR).metrics.index
    with pytest.raises(ValueError, match="divides by the target, which is 0 or less in"):
        kinfold.train(signed, "price", scoring="mape", **LINEAR)


def test_subgroups_are_scored_and_the_worse_one_is_named(priced):
    rows, found = priced.predictions.join(stones()["mine"]), priced.subgroups
    relative = (rows["prediction"] / rows["actual"] - 1).abs().groupby(rows["mine"])
    mines = found[found["column"] == "mine"].set_index("value")
    assert_allclose(mines["estimate"], relative.mean())
    assert mines["n_rows"].tolist() == relative.size().tolist()
    assert_allclose(mines["high"] - mines["low"], 2 * 2.05 * 2**0.5 * relative.sem(), rtol=0.3)
    assert mines["worse"].tolist() == [False, False, True]
    assert found[found["column"] == "carat"]["n_rows"].sum() == 600
    assert (priced.weak_spot.column, priced.weak_spot.value) == ("mine", "c")
    assert set(priced.to_dict()["subgroups"][0]) >= {"column", "value", "n_rows", "low", "high"}


def test_subgroups_of_any_column_and_of_any_size():
    frame = people(90).assign(site=np.arange(90) % 6, one=["x"] + ["y"] * 89)
    by = ["site", "one", "joined", "mass", "size"]
    result = kinfold.train(
        frame, "size", scoring="roc_auc", group="site", drop="one", by=by, **LINEAR
    )
    found = result.subgroups.set_index(["column", "value"])
    assert found.groupby("column")["n_rows"].sum().eq(90).all()
    assert found.loc["site", "low"].notna().all()
    assert found.loc["size", "estimate"].isna().all()  # one class has no AUC
    assert np.isnan(found.loc[("one", "x"), "estimate"])
    assert "(blank)" in found.loc["mass"].index
    assert "no score on 1 rows" in repr(result)
    with pytest.raises(ValueError, match="no column 'z' for by="):
        kinfold.train(frame, "size", by="z", **LINEAR)


def test_an_effect_is_that_of_real_rows(priced):
    frame = stones()
    effects = {effect.feature.name: effect for effect in priced.effects}
    mine, size = effects["mine"], effects.get("carat") or effects["width"]
    assert [mine.feature.levels[int(code)] for code in mine.values] == ["b", "c", "a"]
    assert_allclose(mine.actual[:, 0], frame.groupby("mine")["price"].mean()[["b", "c", "a"]])
    smallest = frame.nsmallest(size.n_rows[0], size.feature.name)
    assert size.actual[0, 0] == pytest.approx(smallest["price"].mean())
    assert size.means[0, 0] == pytest.approx(
        priced.predictions["prediction"][smallest.index].mean()
    )


def test_lift():
    result = kinfold.train(leavers(), "y", **LINEAR)
    top = result.predictions.nlargest(40, "probability_left")["actual"] == "left"
    found, usual = result.lift.set_index("top").loc[0.1], (leavers()["y"] == "left").mean()
    assert_allclose(found, [top.mean(), top.sum() / (400 * usual), top.mean() / usual])


@pytest.mark.parametrize("target", ["y", "b"])
def test_a_weight_scores_as_repeated_rows_do(target):
    frame = leavers().assign(b=lambda rows: np.exp(rows["b"] / 3 + rows["a"] / 3))
    frame["half"] = frame["a"] > 0
    result = kinfold.train(frame[:300], target, row_weight="w", by="half", **LINEAR)
    assert "w" not in result.model.features
    rows = result.predictions.join(frame["half"])
    rows = rows.loc[rows.index.repeat(rows["weight"])]
    scorers = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}
    scorers["mape"] = metrics.mean_absolute_percentage_error
    if target == "y":
        scorers = {"accuracy": metrics.accuracy_score}
        scorers["balanced_accuracy"] = metrics.balanced_accuracy_score

    def scores(name, key):
        parts = (part for _, part in rows.groupby(key))
        return [scorers[name](part["actual"], part["prediction"]) for part in parts]

    for name in scorers:
        assert result.metrics["estimate"][name] == pytest.approx(np.mean(scores(name, "split")))
    assert_allclose(result.subgroups["estimate"], scores(result.scoring, "half"))
    if target == "y":
        case = rows["actual"] == result.positive
        assert (result.counts.cases, result.counts.n_rows) == (case.sum(), len(rows))
    else:
        inside = rows["actual"].between(rows["low"], rows["high"])
        assert result.ranges.covered == pytest.approx(inside.mean())
        others = [rows["actual"][rows["split"] != split].mean() for split in rows["split"]]
        rows["prediction"] = others
        assert result.baseline == pytest.approx(np.mean(scores("rmse", "split")))

    later = frame[300:]
    repeated = later.loc[later.index.repeat(later["w"])].drop(columns="w")
    checked, unweighted = result.model.check(later), result.model.check(repeated)
    assert checked.estimate == pytest.approx(unweighted.estimate)
    assert "unweighted" in [warning.code for warning in unweighted.warnings]


def test_weights_steer_the_fit_and_their_unit_does_not_matter():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=200), "w": np.resize([9.0, 1.0], 200)})
    frame["y"] = frame["x"] + 5 * (frame["w"] == 1) + rng.normal(size=200)
    result = kinfold.train(frame, "y", row_weight="w", **LINEAR)
    assert result.predict({"x": 0})[0] == pytest.approx(0.5, abs=0.25)
    padded = pd.concat([frame.assign(w=frame["w"] * 1e-5), frame[:30].assign(w=0.0, y=3.0)])
    same = kinfold.train(padded, "y", row_weight="w", **LINEAR)
    assert (same.n_rows, same.estimate) == (200, pytest.approx(result.estimate))


@pytest.mark.parametrize(
    ("weight", "options", "message"),
    [
        (-2, {}, r"Line 9, column 'w': the row's weight is negative \(-2\)"),
        (
            None,
            {},
            "Line 9, column 'w': the row's weight is missing. Mend it, or pass skip_lines=9",
        ),
        ("heavy", {}, "Line 9, column 'w': 'heavy' is not a number"),
        (1, {"group": "w"}, "'w' is the group, so it cannot also be the weight"),
        (1, {"permutations": 9}, "needs rows of equal weight"),
    ],
)
def test_bad_weights_are_refused(weight, options, message, tmp_path):
    frame = leavers(40).astype({"w": object})
    frame.loc[7, "w"] = weight
    frame.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(ValueError, match=message):
        kinfold.train(tmp_path / "t.csv", "y", row_weight="w", **LINEAR, **options)
