import naive_lags
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from kinfold._errors import InputError
from kinfold.columns import Calendar, SeriesHistory
from kinfold.columns.past import _lags
from kinfold.columns.past._lags import lag_names, seen_from, steps_read


def days_of(moments):
    return pd.DatetimeIndex(moments).as_unit("s").asi8 / 86400


def office_hours(n):
    hours = pd.date_range("2021-03-01", periods=8 * n, freq="h")
    return hours[(hours.day_of_week < 5) & (hours.hour >= 9) & (hours.hour < 17)][:n]


RANGES = {
    "h": (2000, "1 hour", {"day": 24, "week": 168}, 168),
    "30min": (200, "1 step of 30 minutes", {"day": 48}, 48),
    "6h": (200, "1 step of 6 hours", {"day": 4, "week": 28}, 28),
    "D": (600, "1 day", {"week": 7, "year": 364}, 28),
    "B": (100, "1 open day", {"week": 5}, 20),
    "W-SAT": (100, "1 week", {"year": 52}, 8),
    "2W": (60, "1 step of 2 weeks", {"year": 26}, 4),
    "4W": (60, "1 step of 4 weeks", {"year": 13}, 2),
    "MS": (40, "1 month", {"year": 12}, 12),
    "ME": (17, "1 month", {}, 12),
    "QE": (20, "1 quarter", {"year": 4}, 4),
    "YS": (20, "1 year", {}, 3),
}


@pytest.mark.parametrize("freq", RANGES)
def test_a_calendar_finds_its_step_despite_gaps_and_goes_on_as_pandas_does(freq):
    n, *described = RANGES[freq]
    days = days_of(pd.date_range("2001-01-01", periods=n + 30, freq=freq))
    calendar = Calendar.of_dates(np.delete(days[:n], [2, 3, 9]), None)
    assert [calendar.count(1), calendar.seasons, calendar.usual_horizon()] == described
    steps, between = calendar.locate(days)
    assert_array_equal(steps, np.arange(1 - n, 31))
    assert not between.any()
    assert_allclose(calendar.times_of(steps[n:]), days[n:], atol=1e-8, rtol=0)


def test_hours_that_are_always_closed_are_no_steps():
    days = days_of(office_hours(400))
    calendar = Calendar.of_dates(days[:333], None)
    assert calendar.seasons == {"day": 8, "week": 40}
    assert_allclose(calendar.times_of(np.arange(1, 68)), days[333:], atol=1e-8, rtol=0)
    assert calendar.locate(days_of(["2021-03-07 12:00"]))[1].all()


@pytest.mark.parametrize("freq", ["BMS", "WOM-1FRI"])
def test_any_one_day_of_each_month_is_monthly(freq):
    days = days_of(pd.date_range("2001-01-01", periods=40, freq=freq))
    assert Calendar.of_dates(days, None).count(2) == "2 months"


def test_readings_that_are_a_little_late_are_on_their_step():
    late = np.random.default_rng(0).uniform(0, 20, 300) / 86400
    days = days_of(pd.date_range("2001-01-01", periods=300, freq="h")) + late
    assert_array_equal(Calendar.of_dates(days, None).locate(days)[0], np.arange(-299, 1))


@pytest.mark.parametrize("mean_gap", [0.01, 1, 20])
def test_events_at_random_times_have_no_step(mean_gap):
    days = 12000 + np.random.default_rng(0).exponential(mean_gap, 300).cumsum()
    assert Calendar.of_dates(days, None) is None


@pytest.mark.parametrize("seasons", [{}, {"year": 4}, {"day": 3, "week": 9}])
@pytest.mark.parametrize("seed", range(2))
def test_lags_equal_their_definitions_on_only_the_values_before_the_start(
    seasons, seed, monkeypatch
):
    monkeypatch.setattr(_lags, "_CELLS_AT_ONCE", 250)
    rng, calendar = np.random.default_rng(seed), Calendar("number", 1, 0, seasons=seasons)
    values = rng.normal([[50], [0], [-5], [1], [1]], 2, (5, 120))
    values[3] = rng.poisson(0.1, 120)
    values[rng.random(values.shape) < 0.15], values[4, :100] = np.nan, np.nan
    series, starts = rng.integers(-1, 5, 60), rng.integers(-30, 120, 60)
    steps = starts + rng.integers(1, 20, 60)
    history = SeriesHistory([(str(n),) for n in range(5)], -119, values)
    found = seen_from(history, calendar, 10, series, steps - 119, starts - 119)
    found = pd.DataFrame(found, columns=lag_names(calendar)).drop(columns="day of the year")
    for place, step, start, (_, row) in zip(series, steps, starts, found.iterrows(), strict=True):
        known = {t: v for t, v in enumerate(values[place]) if t <= start and not np.isnan(v)}
        if place < 0 or not known:
            assert np.isnan(row[["centre", "ahead"]]).all()
        else:
            expected = naive_lags.lags(known, step, seasons, calendar.cycle, 10)
            assert row.to_dict() == pytest.approx(expected, abs=1e-9, nan_ok=True)


@pytest.mark.parametrize("seasons", [{}, {"day": 3, "week": 9}])
def test_the_steps_that_are_kept_give_the_forecast_of_the_whole_history(seasons):
    calendar = Calendar("number", 1, 0, seasons=seasons)
    whole = SeriesHistory([()], -299, np.random.default_rng(0).normal(9, 2, (1, 300)))
    asked = 30, np.zeros(30, int), np.arange(1, 31), np.zeros(30, int)
    kept = whole.recent(steps_read(calendar))
    assert_allclose(
        seen_from(kept, calendar, *asked), seen_from(whole, calendar, *asked), atol=1e-9
    )


def test_a_history_takes_new_values_in_place_of_its_own_and_refuses_a_wild_date():
    history = SeriesHistory([("a",)], -1, np.array([[1.0, 2.0]]))
    series, steps = np.array([1, 0, 0]), np.array([0, 2, 2])
    later = history.extended([("b",), ("a",)], series, steps, np.array([7.0, 3.0, 5.0]))
    assert_array_equal(later.values, [[1, 7, np.nan, np.nan], [np.nan, np.nan, np.nan, 4]])
    assert later.last_steps().tolist() == [0, 2]
    assert history.values.tolist() == [[1, 2]]
    with pytest.raises(InputError, match="Look for a wrong date"):
        history.extended([("a",)], np.array([0]), np.array([10**9]), np.array([1.0]))
