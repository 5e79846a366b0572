"""Many levels, spellings, ordered categories, and the parts of dates."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from support import people
from table_support import column_of, read, read_new, warning

SIZES = ["small", "medium", "large", "huge"]


def test_a_category_with_many_levels_is_kept():
    shops = [f"shop {i % 150}" for i in range(600)]
    frame = people(600).assign(shop=shops, code=[f"A{i}" for i in range(600)])
    data = read(frame)
    assert data.features[-1].name == "shop"
    assert_array_equal(np.array(data.features[-1].levels)[data.X[:, -1].astype(int)], shops)
    assert_array_equal(read_new(data, frame)[0], data.X)


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        ("yellow", "Yellow"),
        ("New York", "New\xa0York"),
        ("ABC", "\uff21\uff22\uff23"),
        ("New York", "new  york"),
        ("d'Or", "d\u2019Or"),
        ("male", "male."),
        ("Straße", "STRASSE"),
    ],
)
def test_spellings_of_one_category(read_text, write, usual, other):
    text = column_of([usual, usual, other, "z"])
    data = read_text(text)
    assert f"{usual!r} and {other!r}" in warning(data, "spellings_merged")
    assert data.features[0].levels == [usual, "z"]
    assert "--keep-value" in warning(data, "spellings_merged")
    X, warnings = read_new(data, write(column_of([other, usual, "Z", "z"])))
    assert (X[:4, 0].tolist(), warnings) == ([0, 0, 1, 1], [])

    apart = read_text(text, keep_values=other)
    assert sorted(apart.features[0].levels) == sorted([usual, other, "z"])
    assert_array_equal(read_new(apart, write(text))[0], apart.X)


def test_spellings_of_one_class_or_group():
    frame = people().assign(site=["North", "north", "North", "South"] * 15)
    assert read(frame, "site").schema.classes == ["North", "South"]
    assert len(set(read(frame, group="site").groups)) == 2
    assert "'North' and 'north'" in warning(read(frame, group="site"), "spellings_merged")


@pytest.mark.parametrize("source", ["pandas", "polars", "parquet"])
def test_an_ordered_category_keeps_its_order(source, tmp_path):
    values = ["large", "small", None, "medium"] * 6
    frame = pd.DataFrame({"x": pd.Categorical(values, SIZES, ordered=True), "y": [0, 1, 2] * 8})
    frame.to_parquet(tmp_path / "t.parquet")
    table = {
        "pandas": frame,
        "polars": pl.DataFrame({"x": pl.Series(values, dtype=pl.Enum(SIZES)), "y": frame["y"]}),
        "parquet": tmp_path / "t.parquet",
    }[source]
    data = read(table, "y")
    assert (data.features[0].kind, data.features[0].levels) == ("ordered", SIZES)
    assert_array_equal(data.X[:4, 0], [2, 0, np.nan, 1])
    X, warnings = read_new(data, pd.DataFrame({"x": ["huge", "Small", "vast", None]}))
    assert_array_equal(X[:, 0], [3, 0, np.nan, np.nan])
    assert warnings == ["unseen_category"]


def test_ordered_bins():
    frame = people().assign(band=lambda frame: pd.cut(frame["height"], [0, 95, 170, 1000]))
    assert_array_equal(read(frame).X[:, -1], frame["band"].cat.codes)


@pytest.mark.parametrize("zone", [None, "America/New_York", "Asia/Kolkata"])
def test_a_dates_parts_follow_the_clock_on_the_wall(zone):
    when = pd.Series(pd.date_range("1969-11-03", periods=60, freq="101h", tz=zone))
    frame = people().assign(joined=when.mask(when.index == 3))
    data, at = read(frame), frame["joined"].dt
    places = [i for i, feature in enumerate(data.features) if feature.column == "joined"]
    assert [data.features[i].part for i in places] == [None, "month", "weekday", "hour"]
    assert_array_equal(data.X[:, places[1:]], np.column_stack([at.month, at.day_of_week, at.hour]))
    assert_array_equal(read_new(data, frame)[0], data.X)
    assert [note.name for note in data.notes] == list(frame.columns)


def test_only_the_parts_that_mean_something():
    def parts(frame, **settings):
        features = read(frame, **settings).features
        return [feature.part for feature in features if feature.column == "joined"]

    assert parts(people()) == [None, "month", "weekday"]
    assert parts(people(), time="joined") == [None, "month", "weekday"]
    months = pd.period_range("2015-01", periods=60, freq="M")
    assert parts(people().assign(joined=months)) == [None, "month"]
