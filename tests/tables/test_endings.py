"""Notes, totals, subtotals and second tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from table_support import assert_same, read, read_new, warning

from kinfold._errors import InputError
from kinfold.tables.text import _file

NOTES = [
    "Notes:",
    "Source: Office for Statistics, 2024",
    "1,Provisional",
    "Figures are rounded, and so, in places, totals may differ",
    *(f"({i}) A footnote" for i in range(15)),
]


def sales(n_rows):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "shop": rng.choice(["North", "South", "Old Town"], n_rows),
            "year": 2000 + np.arange(n_rows) // 4,
            "sold": rng.integers(1, 90, n_rows),
            "y": rng.normal(50, 9, n_rows).round(2),
        }
    )


@pytest.fixture(params=[12, 400])
def frame(request, monkeypatch):
    monkeypatch.setattr(_file, "_BLOCK", 200)
    return sales(request.param)


@pytest.fixture(params=["csv", "padded", "xlsx"])
def save(request, write, tmp_path):
    def save_lines(lines):
        rows = [line.split(",") for line in lines]
        if request.param != "csv":
            rows = [row + [""] * (4 - len(row)) for row in rows]
        if request.param != "xlsx":
            return write("\n".join(map(",".join, rows)))
        pd.DataFrame(rows).to_excel(tmp_path / "t.xlsx", header=False, index=False)
        return tmp_path / "t.xlsx"

    return save_lines


def lines_of(frame):
    return frame.to_csv(index=False).splitlines()


def assert_clean(path, frame):
    clean, data = read(frame, "y"), read(path, "y")
    assert_same(data, clean)
    X, warnings = read_new(clean, path)
    assert_array_equal(X, clean.X)
    assert "lines_skipped" in warnings
    return data


@pytest.mark.parametrize("gap", [[], [""]])
def test_notes_below(save, frame, gap):
    first = len(frame) + len(gap) + 2
    data = assert_clean(save(lines_of(frame) + gap + NOTES), frame)
    assert data.facts["notes skipped"] == f"{first} to {first + 18}"


@pytest.mark.parametrize("label", ["Total", "Subtotal", "{} Total"])
def test_subtotals(save, frame, label):
    lines = lines_of(frame)[:1]
    for year, part in frame.groupby("year"):
        lines += [*lines_of(part)[1:], f"{label.format(year)},,{part['sold'].sum()},1"]
    lines += [f"Grand Total,,{frame['sold'].sum()},1", "Average,,45,50", "", "Source: us"]
    assert assert_clean(save(lines), frame).facts["totals skipped"].startswith("6, 11, 16")


def test_a_category_may_be_called_total(write):
    frame = sales(40).replace({"North": "Total", "South": "Colgate Total"})
    assert_same(read(write(frame.to_csv(index=False)), "y"), read(frame, "y"))

    frame = sales(36).assign(shop=["Total", "men", "women"] * 12, sold=[7, 3, 4] * 12)
    path = write(frame.to_csv(index=False))
    assert len(read(path, "y").y) == 24
    kept = read(path, "y", keep_values="Total")
    assert len(kept.y) == len(read_new(kept, path)[0]) == 36


@pytest.mark.parametrize("header", ["shop,year,sold,y", "town,when,bought,cost"])
def test_a_second_table_is_named(save, frame, header):
    path = save([*lines_of(frame), "", "Last year", header, *lines_of(frame)[1:]])
    line = len(frame) + 3
    advice = f"Line {line} starts a second table.* --skip-line {line} --skip-line {line + 1}"
    with pytest.raises(InputError, match=advice):
        read(path, "y")
    assert len(read(path, "y", skip_lines=[line, line + 1]).y) == 2 * len(frame)


def test_a_second_table_of_another_shape(write, frame):
    path = write("\n".join([*lines_of(frame), "", "Key", "code,meaning", "1,a", "2,b", "3,c"]))
    assert "a second table" in warning(assert_clean(path, frame), "second_table")


def test_files_that_were_joined(save, frame):
    assert_clean(save(lines_of(frame) * 2), pd.concat([frame, frame]))


def test_rows_with_gaps_are_no_notes(write, frame):
    clean = read(frame, "y")
    for last in (["North,,,"], ["", "North,2001,3,"], [",2001,,"]):
        assert len(read_new(clean, write("\n".join(lines_of(frame) + last)))[0]) == len(frame) + 1
    with pytest.raises(InputError, match="has 2 cells, not 4"):
        read(write("\n".join([*lines_of(frame), "North,20"])), "y")


def test_an_empty_line_after_every_row(write):
    frame = sales(24).assign(sold=["5", "<5", "6"] * 8, y=["a", "b"] * 12).drop(columns="year")
    assert_clean(write("\r\r\n".join([*lines_of(frame), "Source: us"])), frame)
