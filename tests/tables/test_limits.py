"""Input past a limit is refused before it is held. benchmarks/reading.py times it at full size."""

import zipfile

import pandas as pd
import pyreadstat
import pytest
from table_support import read

from kinfold._errors import InputError
from kinfold.tables import ReadOptions, _limits, read_table
from kinfold.tables.text import _file


@pytest.mark.parametrize("row", ["1,2,3\n", '"a\nb",2,3\r\n', "1  2 3\n"])
def test_too_many_cells_are_refused_before_they_are_packed(write, monkeypatch, row):
    header = "a b y\n" if "  " in row else "a,b,y\n"
    monkeypatch.setattr(_limits, "MAX_CELLS", 3000)
    assert (
        len(
            read_table(
                write(header + row * 1000 + ",,\n" * 500 * ("," in row)), ReadOptions(), "y"
            ).lines
        )
        == 1000
    )
    monkeypatch.setattr(_file, "pack_text", None)
    with pytest.raises(InputError, match="over 3,000 cells"):
        read(write(header + row * 1001), "y")


@pytest.mark.parametrize("n_rows", [0, 5, 500])
def test_a_long_line_is_named(write, monkeypatch, n_rows):
    monkeypatch.setattr(_limits, "MAX_LINE", 1000)
    with pytest.raises(InputError, match=f"Line {n_rows + 2} is over 1,000 characters"):
        read(write("x,y\n" + "1,2\n" * n_rows + "1," * 200_000), "y")


@pytest.mark.parametrize("width", [5001, 100_000])
def test_too_many_columns(write, width):
    with pytest.raises(InputError, match=f"has {width:,} columns, and the limit is 5,000"):
        read(write((",".join(["1"] * width) + "\n") * 3), "y")


def test_one_ods_element_may_stand_for_a_million_rows(tmp_path):
    pd.DataFrame({"x": [1], "y": [2]}).to_excel(tmp_path / "t.ods", engine="odf")
    with zipfile.ZipFile(tmp_path / "t.ods") as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    far = b'<table:table-row table:number-rows-repeated="90000000">'
    members["content.xml"] = members["content.xml"].replace(b"<table:table-row>", far, 1)
    with zipfile.ZipFile(tmp_path / "t.ods", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(InputError, match="over 50,000,000 cells"):
        read(tmp_path / "t.ods", "y")


def test_other_formats_past_the_limit(tmp_path, write, monkeypatch):
    frame = pd.DataFrame({"x": range(600), "y": range(600)})
    frame.to_stata(tmp_path / "t.dta")
    frame.to_parquet(tmp_path / "t.parquet")
    pyreadstat.write_sav(frame, tmp_path / "t.sav")
    write("@relation r\n@attribute x real\n@attribute y real\n@data\n" + "1,2\n" * 600, "t.arff")
    monkeypatch.setattr(_limits, "MAX_CELLS", 1000)
    for suffix in ("dta", "parquet", "sav", "arff"):
        with pytest.raises(InputError, match="over 1,000 cells"):
            read(tmp_path / f"t.{suffix}", "y")
