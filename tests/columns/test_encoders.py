"""Parsed tables, their encoders, and what is stored of them."""

import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import train_test_split
from support import people, reviews

from kinfold._errors import InputError
from kinfold.columns import KINDS, UNSEEN, Encoders, ParsedTable, Targets
from kinfold.runtime import signature
from kinfold.storage import read_model_file, write_model_file
from kinfold.storage.migrations._schema_v1 import migrate_schema
from kinfold.tables import (
    ColumnOptions,
    NewRows,
    ReadOptions,
    Schema,
    make_dataset,
    read_features,
    read_table,
)

RELEASED = Path(__file__).parents[1] / "fixtures" / "release-2bfa043"
FRAME = people().assign(
    opens=[f"{6 + i % 9}:30" for i in range(60)],
    grade=pd.Categorical(["b", "a", None] * 20, ["b", "a"], ordered=True),
)


def parse(schema, source):
    pieces = NewRows(schema, ReadOptions()).chunks(source)
    return ParsedTable.concatenate([table for _, table in pieces])


def fit(table):
    return Encoders.fit(table, Targets(np.zeros(len(table)), 0))


def test_a_stored_state_encodes_as_the_fitted_one(tmp_path):
    frame = FRAME.assign(load=[f"{i % 7} kg" for i in range(60)], said=reviews(60)["review"])
    schema, table, *_ = read_features(frame)
    assert {column.kind for column in schema.columns} == set(KINDS)
    encoders, _ = Encoders.fit(table, Targets(frame["height"].to_numpy(), 0))
    write_model_file({"schema": schema.to_state(), "each": encoders.to_state()}, tmp_path / "m")
    state = read_model_file(tmp_path / "m", dict)
    loaded = Schema.from_state(state["schema"])
    restored = Encoders.from_state(loaded.columns, state["each"])
    assert (loaded, restored.features) == (schema, encoders.features)
    assert_array_equal(restored.encode(parse(loaded, frame)), encoders.encode(table))


def test_a_date_keeps_the_parts_that_vary_in_the_training_rows():
    _, table, *_ = read_features(FRAME[["joined", "city"]])
    mondays = table.take(np.flatnonzero(FRAME["joined"].dt.day_of_week == 0))
    assert [f.part for f in fit(table)[0].features] == [None, "month", "weekday", None]
    assert [f.part for f in fit(mondays)[0].features] == [None, "month", None]
    plain = Encoders.plain(table)
    assert [f.name for f in plain.features] == ["joined", "city"]
    assert plain.categorical.tolist() == [False, True]
    assert_array_equal(plain.encode(table), fit(table)[1][:, [0, 3]])


def test_a_parsed_table_is_split_shuffled_and_signed():
    schema, table, *_ = read_features(FRAME)
    encoders, X = fit(table)
    part, _, rows, _ = train_test_split(table, X, random_state=0)
    assert_array_equal(encoders.encode(part), rows)

    arrays = [table.values(c.name)[:: -1 if c.name == "joined" else 1] for c in table.columns]
    turned = ParsedTable(table.columns, arrays)
    dated = [feature.column == "joined" for feature in encoders.features]
    assert_array_equal(encoders.encode(turned), np.where(dated, X[::-1], X))

    before = signature(table)
    assert signature(parse(schema, FRAME)) == signature(table) == before != signature(turned)
    assert signature(pickle.loads(pickle.dumps(table))) == before


def test_an_estimators_input_is_read_as_a_table_to_train_on_is():
    raw = read_table(FRAME, ColumnOptions(), "size")
    expected = fit(make_dataset(raw, "size", ColumnOptions()).table)[1]
    frame = FRAME.drop(columns="size")
    assert_array_equal(fit(read_features(frame)[1])[1], expected)
    frame, expected = frame.drop(columns="grade"), expected[:, :-1]
    sources = [frame, pl.from_pandas(frame), frame.to_numpy(), frame.to_numpy().tolist()]
    for source in sources:
        schema, table, caveats, *_ = read_features(source)
        assert caveats == []
        for same in (table, *(parse(schema, other) for other in sources)):
            assert_array_equal(fit(same)[1], expected)


def test_an_array_is_screened_unless_nothing_would_be_left():
    X = np.column_stack([np.arange(20), np.arange(20) % 3, np.ones(20)])
    schema, table, [caveat], *_ = read_features(X, types={1: "category"}, keep=np.arange(5))
    assert [(c.name, c.levels) for c in schema.columns] == [("x1", ["0", "1", "2"])]
    assert (len(table), caveat.message) == (5, "'x0' is left out (a row counter).")
    assert parse(schema, [[0, 7, 1]]).values("x1").tolist() == [UNSEEN]
    with pytest.raises(InputError, match="had 3, and this has 2"):
        parse(schema, X[:, :2])
    for few in (X[:, :1], X[:1]):
        assert_array_equal(fit(read_features(few)[1])[1], few)
    with pytest.raises(InputError, match=r"shape \(20,\)"):
        read_features(X[:, 0])


@pytest.mark.parametrize("name", ["v1-numbers", "v2-two-knn", "v2-ordered-and-timed"])
def test_a_released_schema_reads_its_training_rows_as_it_did(name):
    with zipfile.ZipFile(RELEASED / f"{name}.kinfold") as archive:
        old = json.loads(archive.read("model.json"))["schema"]
        stored = np.load(io.BytesIO(archive.read("features.npy")))
    state, description = migrate_schema(old, stored)
    schema = Schema.from_state(state)
    encoders = Encoders.from_state(schema.columns, description)
    assert [(f.name, f.kind) for f in encoders.features] == [
        (f["name"], f["kind"]) for f in old["features"]
    ]
    table = parse(schema, RELEASED / "training.csv")
    if "timed" in name:
        table = table[~np.isnan(table.values("listed")[:, 0])]
    assert_array_equal(encoders.encode(table), stored)
    # The second new row has `oslo` for `Oslo`, which a model from `tune` took for another town.
    town = parse(schema, RELEASED / "new.csv").values("town")[1]
    assert town == (UNSEEN if name.startswith("v1") else 2)
