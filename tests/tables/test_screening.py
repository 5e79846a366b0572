"""What stops a run, what is only named, and which task a few whole numbers set."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits, load_iris, load_wine

from kinfold._errors import InputError, called_from_command
from kinfold.jobs import TrainOptions
from kinfold.tables import inspect_table, make_dataset, read_table
from kinfold.tables.schema._wild import _wild_rows

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 3)).round(2), columns=list("abc"))
Y = (30 + 5 * X.a + RNG.normal(size=200)).round(2)
LEFT = np.where(X.a + RNG.normal(size=200) > 0.7, "left", "stayed")


def read(table, target="y", **options):
    options = TrainOptions(**options)
    return make_dataset(read_table(table, options, target), target, options)


def codes(table, **options):
    return [caveat.code for caveat in read(table, **options).warnings]


@pytest.mark.parametrize("wild", [99999, -999])
def test_a_wild_target_stops_the_run_and_each_flag_settles_it(tmp_path, wild):
    path = tmp_path / "t.csv"
    X.assign(y=Y.where(X.index != 10, wild)).to_csv(path, index=False)
    flags = f"Line 12, column 'y'.*--missing {wild}.*--skip-line 12.*--keep-line 12"
    with called_from_command(), pytest.raises(InputError, match=flags):
        read(path)
    assert len(read(path, skip_lines=12).y) == len(read(path, missing=wild).y) == 199
    assert wild in read(path, keep_lines=12).y
    assert inspect_table(read_table(path, TrainOptions(), "y"), "y", TrainOptions()).faults


def test_a_repeated_stand_in_is_wild_too():
    with pytest.raises(InputError, match=r"with 5 more.*keep_lines="):
        read(X.assign(y=Y.where(X.index >= 6, 9999)))


def test_heavy_tails_are_seldom_wild():
    rng = np.random.default_rng(0)
    tails = [
        lambda n: rng.lognormal(0, 2.5, n),
        lambda n: rng.pareto(1.1, n),
        lambda n: rng.standard_t(2, n),
        lambda n: rng.lognormal(0, 1.5, n) * (rng.random(n) < 0.2),
        lambda n: 1.0 * rng.negative_binomial(0.3, 0.3, n),
    ]
    stopped = [len(_wild_rows(draw(n))) > 0 for draw in tails for n in (100, 1000) * 100]
    assert np.mean(stopped) < 0.005


def test_a_wild_feature_is_named():
    [caveat] = read(X.assign(b=X.b.where(X.index != 7, 99999), y=Y)).warnings
    assert caveat.code == "wild_value"
    assert "column 'b': '99999" in caveat.message


@pytest.mark.parametrize(
    ("leaks", "y"),
    [
        ({"copy": Y}, Y),
        ({"fahrenheit": 32 + 1.8 * Y}, Y),
        ({"log": np.log(Y)}, Y),
        ({"casual": (Y * RNG.random(200)).round(2), "registered": lambda t: Y - t.casual}, Y),
        ({"status": np.where(LEFT == "left", "closed", "open")}, LEFT),
        ({"flag": 1 * (LEFT == "left")}, LEFT),
        ({"exit_fee": Y.where(LEFT == "left")}, LEFT),
        ({"next_bill": Y.where(LEFT != "left")}, LEFT),
        ({"reason": np.where(LEFT == "left", RNG.choice(["price", "move"], 200), None)}, LEFT),
        ({"claimed_on": X.b.where(LEFT == "left")}, Y.where(LEFT == "left", 0)),
    ],
)
def test_an_exact_leak_stops_the_run_until_it_is_dropped_or_kept(leaks, y):
    table, names = X.assign(**leaks, y=y), list(leaks)
    flags = f"'{names[0]}'.*--drop {names[-1]}.*--type {names[0]}="
    with called_from_command(), pytest.raises(InputError, match=flags):
        read(table)
    assert codes(table, drop=names) == []
    kinds = {name: "category" if name in ("status", "reason") else "number" for name in names}
    assert len(read(table, types=kinds).table.columns) == 3 + len(names)


def test_a_merely_strong_column_trains():
    assert codes(X.assign(strong=Y + 0.1 * X.b**2, y=Y)) == ["target_leak"]
    assert codes(X.assign(y=np.where(X.a > 0, "high", "low"))) == ["target_leak"]
    assert codes(X.assign(fee=Y.where((LEFT == "left") & (X.b < 1)), y=LEFT)) == ["target_leak"]
    years = np.arange(1800, 2200, 2)
    assert codes(X.assign(year=years, y=1.01**years)) == ["target_leak"]


@pytest.mark.parametrize(
    "y",
    [
        RNG.poisson(np.exp(0.3 + 0.5 * X.a)).clip(max=8),
        RNG.poisson(1.5, 200),
        pd.qcut(X.a + X.b + RNG.normal(size=200), 5, labels=False) + 1,
        pd.qcut(X.a + 0.5 * RNG.normal(size=200), 3, labels=False),
    ],
)
def test_counts_and_ratings_are_quantities(y):
    assert read(X.assign(y=y)).schema.task == "regression"
    assert read(X.assign(y=y), scoring="accuracy").schema.task == "classification"
    assert read(X.assign(Class=y), "Class").schema.task == "classification"


@pytest.mark.parametrize("load", [load_iris, load_wine, load_digits])
def test_codes_stay_classes(load):
    assert read(load(as_frame=True).frame, "target").schema.task == "classification"


def test_labels_that_are_equal_as_numbers_stay_apart(tmp_path):
    for labels in (["3.1", "3.10", "3.9"], ["3.1", "3.10", "3.11", "3.9"]):
        table = X.assign(y=np.resize(labels, 200))
        table.to_csv(tmp_path / "t.csv", index=False)
        assert read(table).schema.classes == read(tmp_path / "t.csv").schema.classes == labels
    assert read(X.assign(y=np.resize(["0", "1", "1.0"], 200))).schema.classes == ["0", "1"]


def test_na_is_no_class_in_a_file_that_writes_gaps_so(tmp_path):
    gappy = X.a.where(X.b < 1)

    def classes(labels, a=gappy, **options):
        X.assign(a=a, y=np.resize(labels, 200)).to_csv(tmp_path / "t.csv", index=False, na_rep="NA")
        return read(tmp_path / "t.csv", **options).schema.classes

    assert classes(["cat", "dog", "NA"]) == ["cat", "dog"]
    assert classes(["cat", "dog", "NA"], a=X.a) == ["NA", "cat", "dog"]
    assert classes(["cat", "dog", "NA"], keep_values="NA") == ["NA", "cat", "dog"]
    assert classes(["EU", "AS", "NA"]) == ["AS", "EU", "NA"]
