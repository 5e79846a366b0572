"""The vectorised reading gives what the csv module and `float` give."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import spearmanr
from table_support import read

from kinfold._errors import InputError
from kinfold.tables import ReadOptions, read_table
from kinfold.tables.text import _file
from kinfold.tables.text._packing import PackedTable, pack_text


@pytest.mark.parametrize("separator", [",", "\t"])
def test_packing_agrees_with_the_csv_module_or_declines(separator):
    rng = np.random.default_rng(0)
    cells = ["", "1", " a", "  ", "é東", "a b ", '"a"', '" a"', '""', '"a""b"', '""""', "x" * 60]
    cells += [f'"a{separator} b"', f'"a""{separator}"'] * 2
    odd = ['a"b', '"a', '"a"b', ' "a"', '"a\nb"', "\x1f", "\xa0", separator, "\n"]
    n_packed = 0
    for _ in range(800):
        rows = rng.choice(cells * 10 + odd, (rng.integers(1, 4), 3))
        text = rng.choice(["\n", "\r\n", "\r"]).join(map(separator.join, rows))
        packed = pack_text(text, separator=separator, width=3, first_line=1)
        if packed is None:
            continue
        n_packed += 1
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=separator == ","
        )
        expected = list(reader)
        assert all("".join(row).strip() for row in expected)
        columns = PackedTable([packed], 3).columns
        assert [list(row) for row in zip(*(c.tolist() for c in columns), strict=True)] == expected
        for column in columns:
            codes, distinct = column.factorize()
            assert distinct[codes].tolist() == column.tolist()
            assert len(set(distinct)) == len(distinct)
    assert n_packed > 400


def test_every_digit_counts(write):
    rng = np.random.default_rng(0)
    values = rng.normal(size=2000) * 10.0 ** rng.integers(-30, 30, 2000)
    texts = [repr(value) for value in values.tolist()]
    for mark in ".,":
        rows = "".join(f"{text.replace('.', mark)};{i % 3}\n" for i, text in enumerate(texts))
        path = write("x;y\n" + rows)
        assert read_table(path, ReadOptions(), "y").columns["x"].numbers is not None
        assert_array_equal(read(path, "y").X[:, 0], values)


def outcome(source, settings):
    try:
        data = read(source, "y", **settings)
    except InputError as error:
        return str(error).split(": ", 1)[-1].split(" or --")[0]
    return data.X.tobytes(), data.features, data.notes, data.schema.decimal


@pytest.mark.parametrize("seed", range(4))
def test_a_file_is_typed_as_a_frame_of_its_texts_is(write, monkeypatch, seed):
    """A frame's texts are read one by one, in Python."""
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(_file, "_BLOCK", 64)
    usual = [
        ["1", "20", "-3"],
        ["1.5", "0.25", "7"],
        ["1,5", "2"],
        ["1.234", "2.500", "3"],
        ["1.234", "-20.500", "999.000"],
        ["1,234", "12,500"],
        ["1e3", ""],
    ]
    odd = [
        "NA",
        "nan",
        "-",
        "",
        "007",
        " 08",
        "1.234",
        "1,234",
        "0,5",
        "2.",
        ".5",
        "+4",
        "inf",
        "1e999",
    ]
    odd += [
        "True",
        "1_0",
        "0x10",
        "1d3",
        "5%",
        "1 000",
        "9" * 20,
        "1e",
        "--5",
        "3 ",
        "-200",
        "1.5.1",
    ]
    odd += ["1.2e0", "01.234", "0.234", "1000.234", "+1.234"]
    for _ in range(40):
        frame = pd.DataFrame(
            {name: rng.choice(usual[rng.integers(len(usual))], 230) for name in "ab"}
        )
        frame = frame.astype(object).assign(y=np.arange(230) % 3)
        for _ in range(rng.integers(3)):
            frame.iloc[rng.choice([0, 9, 220]), rng.integers(2)] = str(rng.choice(odd))
        settings = [{}, {}, {"decimal": "."}, {"decimal": ","}, {"missing": -200}][rng.integers(5)]
        path = write(frame.to_csv(index=False, sep="\t"))
        assert outcome(path, settings | {"keep_lines": 2}) == outcome(frame, settings)


@pytest.mark.parametrize("seed", range(5))
def test_a_leak_is_a_rank_correlation_of_98_percent(seed):
    rng = np.random.default_rng(seed)
    y = rng.normal(size=300).round(1)
    frame = pd.DataFrame(
        {f"c{i}": (y + rng.normal(0, 0.1 + i / 100, 300)).round(i % 3 + 1) for i in range(20)}
    )
    frame = frame.mask(rng.random(frame.shape) < 0.01).assign(y=y)
    [message] = [caveat.message for caveat in read(frame, "y").warnings]
    for name in frame.columns[:-1]:
        leaks = spearmanr(frame[name], y, nan_policy="omit").statistic >= 0.98
        assert (repr(name) in message) == leaks
