"""Rows as programs hold them, and predictions in the formats that people ask for."""

import datetime
import shlex

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from support import people
from typer.testing import CliRunner

import kinfold
from kinfold.cli._app import app
from kinfold.model import _writers
from kinfold.tables.schema import _new_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*(missing in every row|is blank|blank in)")


def table(seed=0):
    frame = people(seed=seed)
    return frame.assign(zip=np.resize(["007", "1.5", "x9"], 60), floor=np.arange(60) % 4)


@pytest.fixture(scope="module")
def numbers():
    return kinfold.train(table(), "height", model="linear", folds=3).model


@pytest.fixture(scope="module")
def classes():
    return kinfold.train(table(), "size", model="linear", folds=3).model


def predict(model, flags, code=0):
    model.save("model")
    result = CliRunner().invoke(app, shlex.split(f"predict model {flags}"), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_every_frame_has_the_inputs_index(numbers, classes):
    new = table(1)
    shuffled = new.sample(frac=1, random_state=0)
    auto = kinfold.AutoRegressor("linear").fit(new.drop(columns="height"), new["height"])
    for method in (
        numbers.predict_interval,
        classes.predict_proba,
        lambda rows: auto.predict_interval(rows.drop(columns="height")),
        lambda rows: numbers.explain(rows, limit=1).drop(columns="row"),
    ):
        assert_frame_equal(method(shuffled).sort_index(), method(new), check_index_type=False)
    assert numbers.predict_interval(shuffled.loc[17]).index.tolist() == [17]


def test_dicts_and_series_give_what_the_frame_gives(numbers):
    new = table(1)[:20]
    expected, records = numbers.predict(new), new.to_dict("records")
    assert_allclose(numbers.predict(records), expected)
    assert_allclose(numbers.predict(new.to_dict("list")), expected)
    assert_allclose(numbers.predict(records[:1]), expected[:1])
    assert_allclose([numbers.predict(row)[0] for row in records], expected)
    assert_allclose([numbers.predict(row)[0] for _, row in new.iterrows()], expected)


@pytest.mark.parametrize(
    "cell",
    [
        {"mass": None},
        {"mass": pd.NA},
        {"mass": "4,100.5"},
        {"mass": np.float32(4100.5)},
        {"mass": 4100.123},
        {"city": None},
        {"city": " lima"},
        {"member": 1},
        {"member": np.True_},
        {"member": "no"},
        {"joined": "2022-03-04"},
        {"joined": datetime.date(2022, 3, 4)},
        {"joined": None},
        {"zip": 7},
        {"zip": 1.5},
        {"unused": {"nested": [1]}, "other": [1, 2]},
    ],
    ids=str,
)
def test_one_cell_is_read_as_in_a_frame(numbers, cell):
    row = table(1).to_dict("records")[0] | cell
    assert_allclose(numbers.predict(row), numbers.predict(pd.DataFrame([row])), rtol=1e-12)


def test_bad_records_are_refused_by_their_cause(numbers):
    row = table().to_dict("records")[0]
    for rows, message in [
        (row | {"mass": "heavy"}, "Row 0, column 'mass': 'heavy' is not a number"),
        (row | {"mass": np.inf}, "'inf' is not a number"),
        ({"mass": 3}, "needs the columns 'city'"),
        ({}, "holds no rows"),
        ([row, 3], "Row 1 is not a dict"),
        ({"mass": [1], "city": []}, "from 0 to 1 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            numbers.predict(rows)


def test_a_threshold_moves_the_decision(numbers, classes):
    new = table(1)
    chances = classes.predict_proba(new)[classes.positive]
    assert_array_equal(classes.predict(new, threshold=0.1) == classes.positive, chances >= 0.1)
    new.to_csv("new.csv", index=False)
    predict(classes, "new.csv --threshold 0.9 --out p.csv")
    assert_array_equal(pd.read_csv("p.csv")["prediction"] == classes.positive, chances >= 0.9)
    assert "--threshold 90.0 is not" in predict(classes, "new.csv --threshold 90", 2).stderr
    assert "no threshold" in predict(numbers, "new.csv --threshold 0.5", 2).stderr


@pytest.mark.parametrize("name", ["p.parquet", "P.XLSX", "p.tsv"])
def test_the_name_sets_the_format_and_text_stays_text(numbers, monkeypatch, name):
    notes = ["=1+1", "00123", "12345678901234567890", "http://a.b", "1e5"] * 12
    new = table(1).assign(note=notes, prediction="mine")
    new.to_csv("new.csv", index=False)
    monkeypatch.setattr(_new_rows, "CHUNK_CELLS", 100)
    predict(numbers, f"new.csv --interval 0.8 --out {name}")
    if name == "p.parquet":
        found = pd.read_parquet(name)
    elif name == "p.tsv":
        found = pd.read_csv(name, sep="\t", dtype={"note": str}).replace("'=1+1", "=1+1")
    else:
        header, *rows = openpyxl.load_workbook(name).active.iter_rows()
        assert {row[8].data_type for row in rows} == {"s"}
        cells = [[cell.value for cell in row] for row in rows]
        found = pd.DataFrame(cells, columns=[cell.value for cell in header])
    assert list(found)[-5:] == ["note", "prediction (input)", "prediction", "low", "high"]
    assert (found["note"].tolist(), found["zip"].tolist()) == (notes, new["zip"].tolist())
    assert_allclose(found["mass"], new["mass"])
    assert_allclose(found["prediction"], numbers.predict(new))


def test_parquet_keeps_its_types_from_piece_to_piece(classes, monkeypatch):
    late = np.arange(60) > 30
    new = table(1).assign(count=pd.array(range(60), "Int64"), flag=pd.array(late, "boolean"))
    new.loc[late, ["count", "flag"]] = None
    new.to_parquet("new.parquet")
    monkeypatch.setattr(_new_rows, "CHUNK_CELLS", 100)
    predict(classes, "new.parquet --out p.parquet")
    found = pd.read_parquet("p.parquet").convert_dtypes()
    assert_frame_equal(found[["count", "flag"]], new[["count", "flag"]])
    assert_array_equal(found["prediction"], classes.predict(new))


def test_what_cannot_be_written_is_refused_and_leaves_no_file(numbers, monkeypatch, tmp_path):
    table(1).to_csv("new.csv", index=False)
    assert "does not write .json" in predict(numbers, "new.csv --out p.json", 2).stderr
    monkeypatch.setattr(_writers, "_SHEET_ROWS", 60)
    assert "at most 60 rows" in predict(numbers, "new.csv --out p.xlsx", 2).stderr
    table(1)[:5].assign(note="x" * 40_000).to_csv("new.csv", index=False)
    assert "32,767 characters" in predict(numbers, "new.csv --out p.xlsx", 2).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model", "new.csv"]
