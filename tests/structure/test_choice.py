"""Copies, subjects and time order are found where they are, and only there."""

import numpy as np
import pandas as pd
import pytest

from kinfold.structure._copies import _chances
from kinfold.tables import ColumnOptions, make_dataset, read_table


def plain(n=240, seed=0, noise=1.0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 4)).round(3), columns=list("abcd"))
    return table.assign(y=2 * table.a - table.b + noise * rng.normal(size=n))


def with_subjects(name, spelt, effect=3.0, seed=0):
    table, subjects = plain(seed=seed), np.arange(240) // 8
    table["y"] += effect * np.random.default_rng(seed + 99).normal(size=30)[subjects]
    return table.assign(**{name: [spelt(subject) for subject in subjects]})


def with_dates(name, drift=8.0, seed=0):
    table = plain(seed=seed)
    table["y"] += drift * np.linspace(0, 1, 240)
    dated = table.assign(**{name: pd.date_range("2021-01-01", periods=240)})
    return dated.sample(frac=1, random_state=0)


def read(table, **options):
    options = ColumnOptions(**options)
    return make_dataset(read_table(table, options, "y"), "y", options)


def chosen(table, **options):
    found = read(table, **options).structure.chosen
    return found and (found.sort, found.column)


@pytest.mark.parametrize(
    ("name", "spelt"),
    [
        ("patient_id", "P{:03}".format),
        ("subject#", lambda n: 7 * n % 31),
        ("CustomerID", lambda n: 1000 + 37 * n),
        ("userid", lambda n: f"{n * 2654435761:x}"),
        ("Participant", lambda n: "abcdef"[n // 6] + "ghijkl"[n % 6]),
        ("who", "S-{}".format),
        ("nummer", lambda n: n + 1),
    ],
)
def test_subjects_are_found_and_not_used_as_a_feature(name, spelt):
    data = read(with_subjects(name, spelt))
    assert (data.structure.chosen.sort, data.structure.chosen.column) == ("subjects", name)
    assert pd.Series(data.groups).groupby(np.arange(240) // 8).nunique().eq(1).all()
    assert len(set(data.groups)) == 30
    assert [column.name for column in data.table.columns] == list("abcd")
    assert data.warnings == []


@pytest.mark.parametrize(
    ("name", "spelt"),
    [
        ("job_title", lambda n: "abcdef"[n // 6] + " " + "ghijkl"[n % 6]),
        ("brand", "B{}".format),
        ("category_id", lambda n: 7 * n % 31),
        ("patient age", lambda n: 20 + n),
    ],
)
def test_an_ordinary_category_is_left_alone(name, spelt):
    assert chosen(with_subjects(name, spelt)) is None


def test_an_identifier_or_a_date_that_makes_no_gap_is_left_alone():
    for seed in range(4):
        assert chosen(with_subjects("patient_id", "P{}".format, effect=0, seed=seed)) is None
        assert chosen(with_dates("date", drift=0, seed=seed)) is None


def test_a_subject_is_found_when_dropped_or_with_blanks():
    table = with_subjects("patient", "P{}".format)
    table["d"] = np.repeat(np.random.default_rng(1).normal(size=30), 8)  # as a height would
    assert chosen(table, drop="patient") == ("subjects", "patient")
    table.loc[[3, 50], "patient"] = None
    assert len(set(read(table).groups)) == 32


def test_time_order_is_found_but_not_in_a_date_that_describes_the_row():
    table = with_dates("sold on")
    data = read(table)
    assert np.array_equal(np.argsort(data.time), np.argsort(table["sold on"]))
    assert data.schema.columns == read(table, time="sold on").schema.columns
    assert chosen(with_dates("date_of_birth")) is None
    assert chosen(with_dates("Joined")) is None


def test_what_the_caller_says_wins():
    table = with_subjects("patient", "P{}".format).assign(day=np.arange(240) % 40)
    assert read(table, split="shuffled").groups is None
    assert read(table, time="day").groups is None
    assert len(set(read(table, group="day").groups)) == 40
    with pytest.raises(ValueError, match="takes the rows as independent"):
        read(table, split="shuffled", group="patient")


@pytest.mark.parametrize(("effect", "drift", "sort"), [(6, 5, "subjects"), (1, 60, "time")])
@pytest.mark.parametrize("options", [{}, {"group": "patient", "time": "date"}])
def test_of_subjects_and_time_the_more_cautious_is_taken(effect, drift, sort, options):
    days = np.random.default_rng(2).permutation(240)
    table = with_subjects("patient", "P{}".format, effect)
    table["date"] = pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D")
    table["y"] += drift * days / 240
    table["town"] = table["patient"].str.replace("P", "town ")  # which gives the patient away
    data = read(table, **options)
    assert data.structure.chosen.sort == sort
    assert (data.groups is None, data.time is None) == (sort == "time", sort == "subjects")


def test_copies_share_a_group_whatever_their_identifier_or_target():
    twice = pd.concat([plain(100)] * 2, ignore_index=True)
    twice.loc[:4, "y"] += 1
    for ids in (np.arange(200), np.arange(200) % 100, [f"r{n % 100}" for n in range(200)]):
        data = read(twice.assign(id=ids))
        assert np.array_equal(data.groups, np.arange(200) % 100)
        assert [column.name for column in data.table.columns] == list("abcd")
        assert data.warnings == []
    [caveat] = read(twice, split="shuffled").warnings
    assert (caveat.code, caveat.message[:8]) == ("duplicate_rows", "100 rows")


def test_rows_that_coincide_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    for n_rows, n_columns, n_levels in [(300, 3, 3), (300, 5, 4), (1000, 12, 2), (200, 2, 20)]:
        common = rng.integers(n_levels, size=(n_rows, 1))
        own = rng.integers(n_levels, size=(n_rows, n_columns))
        table = pd.DataFrame(np.where(rng.random(own.shape) < 0.4, common, own)).add_prefix("x")
        for y in (rng.choice(["a", "b"], n_rows), (table**2).sum(axis=1) + 0.5):
            assert table.assign(y=y).duplicated().mean() > 0.05
            assert chosen(table.assign(y=y), types=dict.fromkeys(table, "number")) is None


def test_rows_that_differ_in_a_text_are_no_copies():
    twice = pd.concat([plain(100)] * 2, ignore_index=True)
    data = read(twice.assign(note=[f"this is the note number {n} of all" for n in range(200)]))
    assert (data.groups, data.structure.copies) == (None, None)


def test_chances_equal_a_count_over_pairs():
    rows = np.unique(np.random.default_rng(0).integers(3, size=(60, 6)), axis=0)
    same = rows[:, None] == rows
    expected = [
        (same[..., block].all(axis=2).sum(axis=1) - 1)
        * (np.delete(same, block, axis=2).all(axis=2).sum(axis=1) - 1)
        / (len(rows) - 1)
        for block in ([0, 1], [2, 3], [4, 5])
    ]
    assert np.allclose(_chances(list(rows.T)), np.max(expected, axis=0))


def test_a_table_of_nearly_one_time_or_group_is_measured_without_a_fault():
    table = with_dates("date").sort_values("date")
    table["date"] = table["date"].clip(upper=table["date"].iloc[9])
    assert chosen(table) is None
    assert read(table.assign(site="one"), group="site", time="date").structure.chosen.gap.ratio == 1


def test_keys_that_come_back_in_time_are_a_category_unless_they_name_people():
    weeks = pd.Timestamp("2021-01-01") + pd.to_timedelta(np.arange(240) % 8, "W")
    assert chosen(with_subjects("store_id", int)) == ("subjects", "store_id")
    assert chosen(with_subjects("store_id", int).assign(date=weeks)) is None
    assert chosen(with_subjects("patient", int).assign(date=weeks)) == ("subjects", "patient")
