import io
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import kinfold
from kinfold._errors import InputError
from kinfold.cli._app import app

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
QUICK = {"model": ["linear", "naive"], "folds": 3}


def shops(n_months=96, n_shops=4, seed=0):
    """Wandering, growing, seasonal sales of very different sizes."""
    rng, months = np.random.default_rng(seed), pd.date_range("2010", periods=n_months, freq="MS")
    parts = []
    for n in range(n_shops):
        logs = rng.normal(0.01, 0.02, n_months).cumsum() + rng.normal(0, 0.01, n_months)
        sales = 10 ** (1 + n % 3) * np.exp(logs) * (1 + 0.3 * np.sin(months.month + n))
        names = {"shop": f"shop {n}", "region": "north" if n % 2 else "south"}
        parts.append(pd.DataFrame({"month": months, **names, "sales": sales}))
    return pd.concat(parts).sort_values("month", kind="stable", ignore_index=True)


def one_series(times, seed=0, level=100):
    y = level + np.random.default_rng(seed).normal(size=len(times)).cumsum()
    return pd.DataFrame({"when": times, "y": y})


WHOLE = shops(120)
EARLY, LATER = WHOLE[:384], WHOLE[384:]


@pytest.fixture(scope="module")
def trained():
    return kinfold.train(EARLY, "sales", time="month")


def test_series_are_found_and_forecast_better_than_by_last_years_value(trained):
    found = trained.to_dict()["forecasts"]
    assert [found[key] for key in ("step", "seasons", "horizon", "series", "n_series")] == [
        *("1 month", {"year": 12}, 12, ["shop"], 4)
    ]
    assert found["known_in_advance"] == []
    assert "12 months ahead (the default; horizon= sets it)" in " ".join(str(trained).split())

    forecast = trained.model.forecast()
    assert list(forecast) == ["month", "shop", "prediction", "low", "high"]
    joined = forecast.merge(LATER, on=["month", "shop"])
    assert len(joined) == len(forecast) == 48
    last_year = EARLY.assign(month=EARLY["month"] + pd.DateOffset(years=1))
    naive = joined[["month", "shop"]].merge(last_year)["sales"]
    errors = [(each - joined["sales"]).abs().mean() for each in (joined["prediction"], naive)]
    assert errors[0] < 0.8 * errors[1]
    widths = ((forecast["high"] - forecast["low"]) / forecast["prediction"]).to_numpy()
    assert (np.diff(widths.reshape(4, 3, 4).mean(axis=2)) > 0).all()


def test_the_baselines_are_the_plain_naive_forecasts_of_whole_horizons(trained):
    rows, sales = trained.predictions, EARLY.set_index(["shop", "month"])["sales"]
    assert (rows.groupby("split")["month"].min().dt.month == 1).all()
    sources = {
        "last year's value": rows["month"] - pd.DateOffset(years=1),
        "the last value": pd.to_datetime((rows["month"].dt.year - 1).astype(str) + "-12-01"),
    }
    expected = {}
    for title, months in sources.items():
        squares = (
            sales[list(zip(rows["shop"], months, strict=True))].to_numpy() - rows["actual"]
        ) ** 2
        expected[title] = np.sqrt(squares.groupby(rows["split"]).mean()).mean()
    found = {b["forecast"]: b["estimate"] for b in trained.to_dict()["forecasts"]["baselines"]}
    assert found == pytest.approx(expected)
    assert trained.baseline == pytest.approx(min(expected.values()))
    errors = (rows["prediction"] - rows["actual"]).abs().groupby(rows["month"].dt.month).mean()
    assert_allclose(trained.forecasts.by_ahead["model"], errors)


def test_the_verdict_needs_evidence():
    steady = one_series(pd.date_range("2020", periods=300), level=0).assign(
        y=np.random.default_rng(0).normal(size=300)
    )
    assert "The model beats " in str(kinfold.train(steady, "y", horizon=5, model="linear"))
    walk = one_series(pd.date_range("2020", periods=300))
    result = kinfold.train(walk, "y", horizon=5, **QUICK)
    assert result.forecasts.verdict == "inconclusive"
    assert "is not shown to beat the last value" in str(result)


@pytest.mark.parametrize("start", ["2015-01-01", "2016-07-01"])
def test_no_target_after_a_forecasts_start_has_a_part_in_it(start):
    """The second start is within a split. With the other column, every form is tried."""
    rng = np.random.default_rng(0)
    table = EARLY.assign(offer=rng.integers(0, 2, len(EARLY)))
    later = table["month"] >= start
    changed = table.assign(sales=np.where(later, rng.normal(0, 900, len(table)), table["sales"]))
    first, second = (
        kinfold.train(each, "sales", horizon=6, folds=4).predictions for each in (table, changed)
    )
    ours = first["month"] < pd.Timestamp(start) + pd.DateOffset(months=6)
    assert (first["month"][ours] >= start).sum() == 24
    columns = ["prediction", "low", "high"]
    assert_array_equal(first[ours][columns], second[ours][columns])
    assert (first["prediction"][~ours] != second["prediction"][~ours]).all()


def test_later_values_extend_the_history_but_not_that_of_their_own_horizon(trained):
    model, first, second = trained.model, LATER[:48], LATER[48:]
    predicted = model.predict(LATER)
    assert_allclose(predicted[:48], model.predict(first.drop(columns="sales")))
    assert_allclose(predicted[:48], model.predict(LATER.assign(sales=LATER["sales"] * 2))[:48])
    assert_allclose(predicted, model.predict(LATER[::-1])[::-1])

    onward = model.forecast(first[["month", "shop", "sales"]])
    assert_allclose(second.merge(onward)["prediction"], predicted[48:])
    asked = model.forecast(pd.concat([first, second.assign(sales=np.nan)]))
    assert_allclose(asked["prediction"], predicted[48:])
    doubled = model.forecast(LATER.assign(sales=2 * LATER["sales"]))["prediction"]
    assert (doubled / model.forecast(LATER)["prediction"]).between(1.7, 2.6).all()
    assert model.forecast(LATER[:12])["month"].min() == pd.Timestamp("2018-04-01")


def test_the_model_is_one_for_train_the_estimator_its_file_and_the_command(trained, tmp_path):
    expected = trained.model.forecast()
    auto = kinfold.AutoRegressor(horizon=12).fit(EARLY.drop(columns="sales"), EARLY["sales"])
    pd.testing.assert_frame_equal(auto.model_.forecast(), expected)
    auto.save(path := tmp_path / "model.kinfold")
    pd.testing.assert_frame_equal(kinfold.load(path).forecast(), expected)

    def predict(*arguments):
        run = CliRunner().invoke(app, ["predict", str(path), *map(str, arguments)])
        assert run.exit_code == 0, run.output
        return pd.read_csv(io.StringIO(run.stdout))

    assert_allclose(predict().iloc[:, 2:], expected.iloc[:, 2:])
    assert predict()["month"][0] == "2018-01-01"
    LATER.to_csv(later := tmp_path / "later.csv", index=False)
    assert_allclose(predict(later)["prediction"], trained.predict(LATER))
    onward = predict(later, "--forecast", "--reasons")
    assert_allclose(onward["prediction"], trained.model.forecast(LATER)["prediction"])
    assert onward["reason_1"].str.startswith("past sales ending at").all()


def test_a_file_without_rows_holds_only_recent_history_and_forecasts_the_same(tmp_path):
    table = one_series(pd.date_range("2020", periods=400)).assign(name="open", kind="a")
    table = pd.concat([table[:50].assign(name="closed", kind="b"), table])
    result = kinfold.train(table, "y", horizon=7, **QUICK)
    assert "its values for the last 105 days" in " ".join(str(result).split())
    result.model.save(path := tmp_path / "model.kinfold")
    loaded, expected = kinfold.load(path), result.model.forecast()
    assert loaded._schema.past.history.values.shape == (1, 105)
    assert expected["name"].tolist() == ["open"] * 7
    pd.testing.assert_frame_equal(loaded.forecast(), expected, check_exact=True)

    old = table[100:200]
    assert_allclose(result.predict(old.drop(columns="y")), old["y"], atol=5)
    with pytest.warns(UserWarning, match="100 of 100 rows have no time, or no earlier value"):
        loaded.predict(old.drop(columns="y"))


def test_a_table_in_many_chunks_has_the_same_past(trained, tmp_path, monkeypatch):
    LATER[::-1].to_csv(path := tmp_path / "later.csv", index=False)
    monkeypatch.setattr("kinfold.tables.schema._new_rows.CHUNK_CELLS", 40)
    assert_allclose(trained.predict(path)[::-1], trained.predict(LATER))
    LATER.drop(columns="region").to_csv(path, index=False)  # which the model remembers
    assert_allclose(trained.predict(path), trained.predict(LATER))


def test_a_check_scores_only_later_rows_and_reasons_add_up(trained):
    checked = trained.model.check(WHOLE)
    errors = trained.predict(LATER) - LATER["sales"]
    assert (checked.n_scored, checked.drifted) == (96, [])
    assert checked.estimate == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert_allclose(trained.model.reasons(LATER[:3]).sum(axis=1), trained.predict(LATER[:3]))


def test_rows_beyond_the_horizon_go_on_with_the_trend_and_are_warned_of():
    days = pd.date_range("2020", periods=400)
    y = 100 + 0.5 * np.arange(400) + np.random.default_rng(0).normal(size=400)
    model = kinfold.train(pd.DataFrame({"day": days, "y": y})[:300], "y", time="day", **QUICK).model
    with pytest.warns(
        UserWarning, match="72 of 100 rows lie up to 100 days after their.*for 28 days"
    ):
        predicted = model.predict(pd.DataFrame({"day": days[300:]}))
    assert np.abs(predicted - y[300:]).max() < 6


def test_a_new_series_gets_a_rough_guess_until_it_has_values(trained):
    new = LATER[LATER["shop"] == "shop 2"].assign(shop="new", sales=lambda t: 50 * t["sales"])
    with pytest.warns(UserWarning, match="never saw"):
        forecast = trained.model.forecast(pd.concat([LATER, new])).query("shop == 'new'")
    assert forecast["prediction"].mean() == pytest.approx(new["sales"][-12:].mean(), rel=0.3)
    with warnings.catch_warnings(record=True, action="always") as caught:
        [guess] = trained.predict({"month": "2018-01-01", "shop": "new", "region": "north"})
    assert any("no earlier value of their series" in str(each.message) for each in caught)
    assert EARLY["sales"].min() < guess < EARLY["sales"].max()


def test_other_columns_must_be_known_in_advance():
    rng = np.random.default_rng(0)
    table = one_series(pd.date_range("2020", periods=307)).assign(offer=rng.integers(0, 2, 307))
    table["y"] += 30 * table["offer"]
    result = kinfold.train(table[:300], "y", horizon=7, **QUICK)
    assert "assumes that 'offer' is known in advance" in " ".join(str(result).split())
    with pytest.raises(InputError, match=r"needs 'offer'.*from 2020-10-27.*drop=\['offer'\]"):
        result.model.forecast()
    forecast = result.model.forecast(table[300:].drop(columns="y"))
    assert_allclose(forecast["prediction"], table["y"][300:], atol=12)
    [band] = kinfold.plot_forecast(result, ax=Figure().subplots()).collections
    assert band.get_paths()[0].vertices[:, 1].max() == result.predictions["high"][-21:].max()


def test_on_few_rows_the_past_does_not_drown_a_column_that_tells_the_target(tmp_path):
    rng, days = np.random.default_rng(0), pd.date_range("2020", periods=220)
    table = pd.DataFrame({"day": days, "x": rng.normal(size=220)})
    table["y"] = 5 * table["x"] + 0.03 * np.arange(220) + rng.normal(size=220)
    kinfold.train(table[:200], "y", horizon=20, model="linear", out=tmp_path)
    plain = kinfold.train(table[:200], "y", time="day", horizon=0, model="linear")
    model = kinfold.load(tmp_path)
    assert model.params["linear"]["target"].endswith("without the past")
    with warnings.catch_warnings(action="ignore"):
        assert_allclose(model.predict(table[200:]), plain.predict(table[200:]), atol=0.1)


def test_gaps_zeros_negatives_and_short_series_are_forecast_at_their_own_levels():
    rng, days = np.random.default_rng(0), pd.date_range("2020", periods=200)
    levels = {"zeros": 0, "rare": 0, "below": -40, "flat": 7, "short": 60, "one": 90, "gaps": 20}
    table = pd.DataFrame([(d, n, float(v)) for d in days for n, v in levels.items()])
    table.columns = ["day", "name", "y"]
    name, age = table["name"], (days[-1] - table["day"]).dt.days
    table["y"] += np.where(name.isin(["zeros", "flat", "rare"]), 0, rng.normal(size=len(table)))
    table["y"] += (name == "rare") * rng.poisson(0.05, len(table))
    absent = (name == "short") & (age > 2) | (name == "one") & (age > 0)
    absent |= (name == "gaps") & ((rng.random(len(table)) < 0.4) | (age < 5))
    forecast = kinfold.train(table[~absent], "y", horizon=7, folds=3).model.forecast()
    assert_allclose(forecast["prediction"], forecast["name"].map(levels), atol=1.5, rtol=0.05)
    assert (forecast["low"] < forecast["high"]).all()


@pytest.mark.parametrize("end", ["2021-03-27 20:00", "2021-10-30 20:00", "2021-11-04 00:00"])
@pytest.mark.parametrize("zoned", [True, False])
def test_a_days_shape_follows_the_clock_when_it_changes(end, zoned):
    last = pd.Timestamp(end, tz="Europe/Paris")
    hours = pd.date_range(end=last, periods=500, freq="h")
    noise = np.random.default_rng(0).normal(0, 0.1, 500)
    table = pd.DataFrame({"at": hours if zoned else hours.tz_localize(None)})
    table["y"] = 10.0 * (hours.hour == 12) + noise
    forecast = kinfold.train(table, "y", horizon=24, **QUICK).model.forecast()
    assert forecast["at"].tolist() == [
        table["at"].max() + pd.Timedelta(hours=n + 1) for n in range(24)
    ]
    assert_allclose(forecast["prediction"], 10 * (forecast["at"].dt.hour == 12), atol=1)


def test_several_columns_of_numbers_can_name_a_series_and_years_can_be_numbers():
    keys = [
        (year, shop, item) for year in range(1990, 2020) for shop in (1, 2) for item in (7, 8, 9)
    ]
    table = pd.DataFrame(keys, columns=["year", "shop", "item"])
    table["y"] = 10 * table["shop"] * table["item"] + np.random.default_rng(0).normal(size=180)
    result = kinfold.train(table, "y", time="year", **QUICK)
    forecast = result.model.forecast()
    assert forecast.iloc[-1, :3].tolist() == [2022, 2, 9]
    assert_allclose(forecast["prediction"], 10 * forecast["shop"] * forecast["item"], atol=2)
    named = kinfold.train(table, "y", time="year", series=["shop", "item"], **QUICK)
    assert named.estimate == result.estimate


def test_a_series_is_forecast_from_its_own_latest_values_whatever_the_others_have(trained):
    own = LATER[LATER["shop"] == "shop 0"][:3].copy()
    own["sales"] *= [2, 2, np.nan]
    alone = trained.model.forecast(own)
    pd.testing.assert_frame_equal(trained.model.forecast(pd.concat([own, LATER[9:10]])), alone)
    assert alone["prediction"][0] > 1.4 * trained.model.forecast()["prediction"][2]
    with pytest.warns(UserWarning, match="27 of 48 rows lie up to 33 months after their series"):
        trained.model.forecast(LATER[LATER["shop"] == "shop 0"][:21])


def test_later_values_that_do_not_fit_the_series_are_named():
    table = one_series(pd.bdate_range("2020-01-06", periods=200))
    model = kinfold.train(table, "y", horizon=3, **QUICK).model
    with pytest.warns(UserWarning, match="23 rows give a second value"):
        found = model.forecast(one_series(pd.date_range("2020-10-12", periods=24, freq="h")))
    pd.testing.assert_frame_equal(found, model.forecast())
    for when in ("2020-10-10", None):  # a Saturday
        with pytest.warns(UserWarning, match="no value of theirs joins the history"):
            found = model.forecast(
                [{"when": when, "y": 8}, {"when": "2020-10-09", "y": table["y"][199]}]
            )
        pd.testing.assert_frame_equal(found, model.forecast())
    with pytest.warns(UserWarning, match="such as -999, are far from"):
        assert (model.forecast({"when": "2020-10-12", "y": -999})["prediction"] < 0).all()
    later = one_series(pd.date_range("2020-10-12", periods=2))
    zoned = later.assign(when=later["when"].dt.tz_localize("Asia/Kolkata"))
    pd.testing.assert_frame_equal(model.forecast(zoned), model.forecast(later))


def test_after_a_leap_the_naive_family_is_still_the_last_value_and_the_range_is_wide():
    table = one_series(pd.date_range("2020", periods=60, freq="MS"))
    result = kinfold.train(table, "y", horizon=3, model="naive")
    assert result.estimate == pytest.approx(result.baseline)
    [(_, row), *_] = result.model.forecast({"when": "2025-01-01", "y": 300}).iterrows()
    assert row["prediction"] == pytest.approx(300)
    usual = result.model.forecast().iloc[0]
    assert row["high"] - row["low"] > 5 * (usual["high"] - usual["low"])


def test_a_series_of_zeros_stays_at_zero_beside_large_ones():
    table = EARLY.assign(sales=1e4 * EARLY["sales"] * (EARLY["shop"] != "shop 0"))
    forecast = kinfold.train(table, "sales", horizon=3, **QUICK).model.forecast()
    assert not forecast[:3][["prediction", "low"]].to_numpy().any()


def test_a_shop_names_its_series_though_other_columns_tell_the_rows_apart_too():
    number, late = EARLY.index % 4, EARLY["month"] > "2015"
    rivals = {
        "staff": 10 * number + late,
        "rank": (number + EARLY["month"].dt.month) % 4,
        "manager": np.array(list("abcde"))[np.where(late & (number == 0), 4, number)],
    }
    table = pd.DataFrame(rivals).join(EARLY.assign(sales=EARLY["sales"] + 1e5 * number))
    result = kinfold.train(table, "sales", horizon=3, **QUICK)
    assert result.forecasts.past.series == ["shop"]
    assert "'shop'" not in " ".join(map(str, result.warnings))


def test_slips_in_the_dates_are_borne_or_named():
    def train(months, **options):
        return kinfold.train(EARLY.assign(month=months), "sales", time="month", **QUICK, **options)

    months, expected = EARLY["month"], train(EARLY["month"]).baseline
    ends = months.mask(EARLY["shop"] == "shop 1", months + pd.offsets.MonthEnd())
    assert train(ends).baseline == expected
    assert train(months.mask(months.index == 20, "2010-06-02")).baseline == expected
    slipped = train(months.mask(months.index == 20, "2010-07-01"))
    assert "repeated_steps" in [warning.code for warning in slipped.warnings]
    for year in (2027, 2071):
        with pytest.raises(InputError, match=rf"Row 20.*{year}.*long after the other rows"):
            train(months.mask(months.index == 20, f"{year}-06-01"))
    with pytest.raises(InputError, match="if 202401 is a month, pass types="):
        train(100 * months.dt.year + months.dt.month, horizon=3)


def test_steps_of_several_hours_keep_to_the_clock():
    times = pd.date_range(end="2021-03-27 18:00", periods=200, freq="6h").tz_localize(
        "Europe/Berlin"
    )
    forecast = kinfold.train(one_series(times), "y", horizon=4, **QUICK).model.forecast()
    assert forecast["when"].dt.hour.tolist() == [0, 6, 12, 18]


def test_an_estimator_takes_no_feature_for_its_unnamed_target():
    def predict(name):
        X = WHOLE.drop(columns="sales").assign(**{name: WHOLE.index % 4 + 0.5})
        auto = kinfold.AutoRegressor("linear", series=X.columns[1:2], horizon=6)
        with pytest.warns(UserWarning, match="beyond_horizon"):
            return auto.fit(X[:384], EARLY["sales"].to_numpy()).predict(X[384:])

    assert_array_equal(predict("y"), predict("north"))


def records():
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 60, 300), "D")
    return pd.DataFrame({"when": days, "room": rng.choice(list("abcd"), 300), "y": rng.random(300)})


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (records(), {}),
        (one_series(pd.date_range("2020", periods=280)).sample(150, random_state=0), {}),
        (one_series(np.arange(100) * 2.5), {}),
        (one_series(pd.date_range("2020", periods=100)), {"horizon": 0}),
        (one_series(pd.date_range("2020", periods=100)).assign(y=["a", "b", "b", "b"] * 25), {}),
    ],
)
def test_other_rows_in_time_are_no_series(table, options):
    result = kinfold.train(table, "y", time="when", model="linear", folds=3, **options)
    assert (result.forecasts, result.model.horizon) == (None, None)
    with pytest.raises(InputError, match="not of series"):
        result.model.forecast()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (records(), {"horizon": 3}, r"Row \d+, column 'when'.* time of an earlier row, .*series="),
        (records(), {"series": "room"}, "earlier row with the same 'room'"),
        (records(), {"series": "rooms"}, "rooms"),
        (records(), {"series": "y"}, "'y' is the target, so it cannot also name"),
        (records(), {"horizon": 16}, "spans 60 days, so the longest is 15"),
        (records(), {"horizon": -1}, "horizon"),
        (records(), {"horizon": 3, "group": "room"}, "cannot go with group="),
        (records(), {"horizon": 3, "split": "shuffled"}, "cannot go with split='shuffled'"),
        (records(), {"model": "naive"}, "not taken for series"),
        (records().assign(y=["p", "q"] * 150), {"horizon": 3}, "holds classes"),
        (records().drop(columns="when"), {"horizon": 3}, "has no date"),
        (one_series(np.arange(50) ** 2.5), {"horizon": 3, "time": "when"}, "regular step"),
    ],
)
def test_what_cannot_be_forecast_is_refused_with_its_cause(table, options, message):
    with pytest.raises(InputError, match=message):
        kinfold.train(table, "y", **options)


def test_a_sample_a_test_set_and_a_checkpoint_keep_the_whole_history(tmp_path):
    options = {"horizon": 6, "max_rows": 200, "test_size": 0.1, "checkpoint": tmp_path, **QUICK}
    first, again = (kinfold.train(EARLY, "sales", keep_rows=False, **options) for _ in range(2))
    assert first.test.n_rows % 24 == 0
    pd.testing.assert_frame_equal(first.model.forecast(), again.model.forecast())
    joined = first.model.forecast().merge(LATER)
    assert len(joined) == 24
    assert_allclose(joined["prediction"], joined["sales"], rtol=0.25)


def test_the_report_draws_forecasts_and_keeps_names_as_text(tmp_path):
    table = EARLY.assign(shop=EARLY["shop"] + " <b>$x_$")
    result = kinfold.train(table, "sales", horizon=6, out=tmp_path, **QUICK)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count('alt="History and forecasts"') == 4
    assert "Forecasting sales up to 6 months ahead, the model" in page
    assert "<b>" not in page
    assert len(json.loads((tmp_path / "result.json").read_text())["forecasts"]["by_ahead"]) == 6

    ax = kinfold.plot_forecast(result, "shop 1 <b>$x_$", Figure().subplots())
    actual, *past, coming = (line.get_ydata() for line in ax.lines)
    own = [frame[frame["shop"].str.startswith("shop 1")] for frame in (table, result.predictions)]
    assert_array_equal(actual, own[0]["sales"][-24:])
    assert_array_equal(np.concatenate(past), own[1]["prediction"][-18:])
    assert_array_equal(coming, result.model.forecast()["prediction"][6:12])
    with pytest.raises(InputError, match="no series 'shop 9'"):
        kinfold.plot_forecast(result, "shop 9", Figure().subplots())
