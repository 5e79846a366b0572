"""Each format gives the clean table, and one that is not read is named."""

import bz2
import gzip
import io
import lzma
import pickle
import tarfile
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlwt
from numpy.testing import assert_array_equal
from support import people
from table_support import assert_same, days, read, read_new, warning

from kinfold._errors import InputError

FRAME = people(30).assign(member=lambda frame: frame["member"].map({True: "yes", False: "no"}))
CSV = FRAME.to_csv(index=False).encode()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def to_xls(path):
    book = xlwt.Workbook()
    sheet, as_date = book.add_sheet("rows"), xlwt.easyxf(num_format_str="D-MMM-YY")
    for line, row in enumerate([FRAME.columns, *FRAME.itertuples(index=False)]):
        for place, value in enumerate(row):
            if not pd.isna(value):
                sheet.write(line, place, value, *[as_date][: isinstance(value, pd.Timestamp)])
    book.save(path)


def to_arff(path):
    header = (
        "% a note\n@RELATION\tpeople\n@attribute height numeric\n@ATTRIBUTE\tmass\tREAL\n"
        "@attribute city {Zürich, 'Oslo, NO', Lima}\n@attribute member string\n"
        "@attribute 'joined' date \"yyyy-MM-dd\"\n@attribute size {tall,short}\n@data\n% rows\n"
    )
    rows = FRAME.to_csv(index=False, header=False, na_rep="?", quotechar="'")
    path.write_text(header + rows, "utf-8")


WRITERS = {
    "zip": lambda path: path.write_bytes(zipped({"people.csv": CSV})),
    "xls": to_xls,
    "ods": lambda path: FRAME.to_excel(path, index=False, engine="odf"),
    "xlsx": lambda path: FRAME.to_excel(path, index=False),
    "parquet": FRAME.to_parquet,
    "arff": to_arff,
    "dta": lambda path: FRAME.to_stata(path, write_index=False, version=118),
    "114.dta": lambda path: FRAME.to_stata(path, write_index=False, version=114),
    "sav": lambda path: pyreadstat.write_sav(FRAME, path),
    "zsav": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_format_bare_packed_and_cut_short(tmp_path, suffix):
    WRITERS[suffix](path := tmp_path / f"t.{suffix}")
    content, clean = path.read_bytes(), read(FRAME)
    forms = [content]
    if suffix != "zip":
        forms += [gzip.compress(content), zipped({f"data/t.{suffix}": content, "README.txt": "hi"})]
    for form in forms:
        (tmp_path / "unnamed").write_bytes(form)
        assert_same(read(tmp_path / "unnamed"), clean)
        assert_array_equal(read_new(clean, tmp_path / "unnamed")[0], clean.X)
    for share in (0.05, 0.4):
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(InputError, match="damaged"):
            read(path)


def test_other_frames():
    assert_same(read(pa.Table.from_pandas(FRAME)), read(FRAME))
    with pytest.raises(InputError, match="The table is a LazyFrame"):
        read(pl.from_pandas(FRAME).lazy())


def test_a_zip_of_several_files(tmp_path):
    path = tmp_path / "t.zip"
    path.write_bytes(zipped({"t.txt": CSV, "__MACOSX/._t.txt": "x", "LICENSE": "x"}))
    assert read(path).facts["member"] == "t.txt"
    path.write_bytes(zipped({"train.csv": CSV, "test.csv": "x"}))
    with pytest.raises(
        InputError, match=r"zip archive of 2 files.* --sheet: 'train.csv', 'test.csv'"
    ):
        read(path)
    assert_same(read(path, sheet="train.csv"), read(FRAME))


def test_sparse_arff(write):
    header = "@relation r\n@attribute a numeric\n@attribute b {u,v}\n@attribute y {0,1}\n@data\n"
    data = read(write(header + "{0 2.5, 2 1}\n{1 v}\n" * 6), "y")
    assert (data.X[:2].tolist(), data.y[:2].tolist()) == ([[2.5, 0], [0, 1]], [1, 0])
    with pytest.raises(InputError, match="line 7"):
        read(write(header + "1,u,0\n1,w,0\n"), "y")


CODES = pd.DataFrame({"mood": [3, 1, 2, 9] * 5, "age": [30, 41, 99, 25] * 5, "y": [1, 2] * 10})
LABELS = {"mood": {1: "sad", 2: "calm", 3: "glad", 9: "unsure"}, "y": {1: "stay", 2: "go"}}


def test_spss_labels_and_missing_codes(tmp_path):
    pyreadstat.write_sav(
        CODES,
        tmp_path / "t.sav",
        variable_value_labels=LABELS | {"age": {99: "refused"}},
        missing_ranges={"mood": [9], "age": [{"lo": 97, "hi": 99}]},
        variable_measure={"mood": "ordinal"},
    )
    data = read(tmp_path / "t.sav", "y")
    assert data.schema.classes == ["go", "stay"]
    assert_array_equal(data.X[:4], [[2, 30], [0, 41], [1, np.nan], [np.nan, 25]])


@pytest.mark.parametrize("sad", ["sad", "calm"])
def test_stata_labels_and_missing_codes(tmp_path, sad):
    path, labels = tmp_path / "t.dta", LABELS | {"mood": LABELS["mood"] | {1: sad}}
    CODES.to_stata(path, write_index=False, value_labels=labels | {"age": {99: "refused"}})
    data = read(path, "y")
    moods = np.array(data.features[0].levels)[data.X[:4, 0].astype(int)]
    assert (moods.tolist(), data.schema.classes) == (
        ["glad", *(["sad", "calm"] if sad == "sad" else ["calm (1)", "calm (2)"]), "unsure"],
        ["go", "stay"],
    )
    assert "99 is 'refused'" in warning(data, "some_codes_labelled")
    assert_array_equal(read(path, "y", missing=[9, 99]).X[2:4, 1], [np.nan, 25])

    ages = CODES["age"].astype(object).replace({99: "a"})
    pyreadstat.write_dta(CODES.assign(age=ages), path, missing_user_values={"age": ["a"]})
    assert_array_equal(read(path, "y").X[:4, 1], [30, 41, np.nan, 25])


def tarred():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("t.csv"))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "what"),
    [
        (bz2.compress(CSV), "a bzip2 archive"),
        (lzma.compress(CSV), "an xz archive"),
        (tarred(), "a tar archive"),
        (pickle.dumps([1, 2]), "a Python pickle"),
        (b'[{"a": 1, "size": 2}]', "JSON"),
        (b'{"a": 1}\n{"a": 2}', "JSON"),
        (b"<!DOCTYPE html><table>", "a web page"),
        (b"%PDF-1.7", "a PDF document"),
        (b"SQLite format 3\0", "an SQLite database"),
        (gzip.compress(b"RDX3\nX\n"), "an R data file"),
        (zipped({"word/document.xml": ""}), "a Word document"),
        (zipped({"t.csv.gz": gzip.compress(CSV)}), "an archive within an archive"),
        (zipped({}), "a zip archive that holds no table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(tmp_path, content, what):
    (tmp_path / "t.csv").write_bytes(content)
    with pytest.raises(InputError, match=f" is {what}"):
        read(tmp_path / "t.csv")


def test_arff_as_weka_reads_it(write):
    header = (
        "@relation r\n@attribute day date 'yy/MM/dd' % a note\n@attribute n integer\n"
        "@attribute y {a\t'b, c%'}\n@data\n"
    )
    data = read(write(header + "23/12/20\t2.75\ta % a note\n23/12/21, 3 ,'b, c%', {5}\n" * 6), "y")
    assert_array_equal(data.X[:2, 0], days("2023-12-20", "2023-12-21"))
    assert (data.X[:2, -1].tolist(), data.schema.classes) == ([2.75, 3], ["a", "b, c%"])
    assert "{5}" in warning(data, "weights_ignored")


def test_every_labelled_code_is_kept(tmp_path):
    frame = pd.DataFrame({"often": [1, 2, 3, 4] * 5, "y": [1, 2] * 10})
    labels = {"often": {1: "never", 2: "..", 3: "..", 4: "always"}, "y": LABELS["y"]}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels)
    # This names its sets of labels otherwise than their columns.
    pyreadstat.write_dta(frame, tmp_path / "t.dta", variable_value_labels=labels)
    for name in ("t.sav", "t.dta"):
        data = read(tmp_path / name, "y", encoding="latin-1")
        assert data.features[0].levels == [".. (2)", ".. (3)", "always", "never"]
        assert data.schema.classes == ["go", "stay"]
