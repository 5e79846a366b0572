"""Files as people save them give the clean table, or a message that settles the doubt."""

import csv
import gzip
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import people
from table_support import assert_same, column_of, read

from kinfold._errors import InputError
from kinfold.tables import _limits


def test_columns_are_typed():
    frame = people()
    data = read(frame)
    assert [f.kind for f in data.features] == [
        "number",
        "number",
        "category",
        "boolean",
        "date",
        "number",
        "number",
    ]
    assert_array_equal(data.X[:, :2], frame[["height", "mass"]])
    assert_array_equal(np.array(data.features[2].levels)[data.X[:, 2].astype(int)], frame["city"])
    assert_array_equal(data.X[:, 4], (frame["joined"] - pd.Timestamp("1970-01-01")).dt.days)
    assert_array_equal(np.array(data.schema.classes)[data.y], frame["size"])


@pytest.mark.parametrize("seed", range(60))
def test_any_mix_of_habits_gives_the_clean_table(tmp_path, seed):
    rng, frame = np.random.default_rng(seed), people(seed=seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    separator, missing, pad = pick(",", ";", "\t", "|"), pick("", "NA", "?", "n/a"), pick("", " ")
    marks = pick({}, str.maketrans(",.", ".,"))
    number, dates = (
        pick("{:.2f}", "{:,.2f}", "{:.6e}"),
        pick("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y"),
    )
    words, case, margin = (
        pick(("no", "yes"), ("FALSE", "TRUE")),
        pick(str.upper, str.title, str),
        pick([], [""]),
    )
    rows = [[case(name) for name in frame.columns]]
    for height, mass, city, member, joined, size in frame.itertuples(index=False):
        numbers = [
            missing if np.isnan(v) else number.format(v).translate(marks) for v in (height, mass)
        ]
        rows.append([*numbers, city, words[member], joined.strftime(dates), size])
    rows = [[*margin, *(pad + cell + pad for cell in row), *margin] for row in rows]
    rows.insert(20, pick([], [""] * len(rows[0])))
    rows[:0] = pick([], [["Members, 2024"], []], [["Export", *[""] * (len(rows[0]) - 1)]])

    path, encoding = tmp_path / "people", pick("utf-8", "utf-8-sig", "utf-16", "cp1252")
    with pick(open, gzip.open)(path, "wt", encoding=encoding, newline="") as file:
        ending, quoting = pick("\n", "\r\n", "\r"), pick(csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
        csv.writer(file, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(
            rows
        )
    assert_same(read(path), read(frame))


def test_workbooks_parquet_and_polars(tmp_path):
    frame = people()
    frame.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Notes": ["read me"]}).to_excel(book, sheet_name="About", index=False)
        frame.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
    for source in (
        tmp_path / "t.parquet",
        tmp_path / "t.xlsx",
        pl.from_pandas(frame),
        frame.convert_dtypes(),
    ):
        assert_same(read(source), read(frame))

    with pd.ExcelWriter(tmp_path / "t.xlsx", mode="a", engine="openpyxl") as book:
        frame[:30].to_excel(book, sheet_name="Half", index=False)
    with pytest.raises(ValueError, match="--sheet: 'Data', 'Half'"):
        read(tmp_path / "t.xlsx")
    assert len(read(tmp_path / "t.xlsx", sheet="half").y) == 30


@pytest.mark.parametrize(
    ("texts", "settings", "values"),
    [
        (["1,234", "2,500"], {"decimal": "."}, [1234, 2500]),
        (["1,234", "2,500"], {"decimal": ","}, [1.234, 2.5]),
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1,234", "1,000,000"], {}, [1234, 1e6]),
        (["1.234", "2.500"], {}, [1.234, 2.5]),
        (["$1,200.50", "(3.00)", "−4", "5-", "12%", "1 000"], {}, [1200.5, -3, -4, -5, 0.12, 1000]),
        (["1,5", "-200,0", "-200", "2"], {"missing": -200}, [1.5, np.nan, np.nan, 2]),
        (["1.5", "?", "2"], {}, [1.5, np.nan, 2]),
        (["02/01/1970", "03/01/1970"], {"dates": "day-first"}, [1, 2]),
        (["1970-01-02T12:00:00+06:00", "Jan 3, 1970 6:00 PM"], {}, [1.25, 2.75]),
        (["18:30:00", "12:15 am"], {}, [18.5, 0.25]),
    ],
)
def test_values_as_people_write_them(read_text, texts, settings, values):
    assert_allclose(read_text(column_of(texts), **settings).X[: len(values), 0], values)


@pytest.mark.parametrize(
    ("text", "message", "settings"),
    [
        (
            column_of(["1,234", "5,678"]),
            "Line 2, column 'x': '1,234' .* --decimal",
            {"decimal": "."},
        ),
        (column_of(["1.234", "5.678"], ";"), "Line 2, column 'x'.* --decimal", {"decimal": ","}),
        (
            column_of(["01/02/2024", "03/02/2024"]),
            "Line 2, column 'x'.* --dates",
            {"dates": "day-first"},
        ),
        (
            column_of(range(0, 72, 3)) + "\nlots,1",
            "Line 26, column 'x': 'lots' .* --missing lots",
            {"missing": "lots"},
        ),
        (
            column_of([2, 5]) + "\n3,1,4",
            "Line 26 has 3 cells, not 2.* --skip-line 26",
            {"skip_lines": 26},
        ),
        (
            column_of([2, 5]) + "\n3",
            "Line 26 .* before column 'y'.* --keep-line 26",
            {"keep_lines": 26},
        ),
        (column_of([2, 5]) + "\n84,12", "Line 26, column 'x': .* totals", {"skip_lines": 26}),
        (
            column_of(["a", "b"]) + "\nTotal,7",
            "Line 26, .* totals.* --keep-line 26",
            {"keep_lines": 26},
        ),
        (
            column_of([2, 5]).replace("x,y", "7.5,1"),
            "Line 1 looks like data.* --no-header",
            {"header": False, "target": 2},
        ),
    ],
)
def test_what_is_ambiguous_names_the_flag_that_settles_it(read_text, text, message, settings):
    with pytest.raises(ValueError, match=message):
        read_text(text)
    assert len(read_text(text, **settings).y) >= 24


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("", {}, "holds no rows"),
        ("x,y\n", {}, "a header but no rows"),
        ("x,y\n1,2\n3,4", {}, "Only 2 rows have a target"),
        ('x,y\n1,"a\n2,b\n3,c', {"separator": ","}, "Line 2, column 2: a quote opens"),
        (
            column_of([2, 5]),
            {"target": "z"},
            "no column 'z' for --target. The columns are 'x', 'y'",
        ),
        (column_of([2, 5]), {"drop": "y"}, "'y' is the target"),
        (column_of([2, 5]), {"encoding": "klingon"}, "--encoding klingon is not known"),
        (column_of(["é", "a"]), {"encoding": "ascii"}, "is not ascii text"),
        (column_of([7]), {}, r"No column is left.*'x' is left out \(constant\)"),
        (column_of(["a", ""]), {"group": "x"}, "Line 3, column 'x': every row needs a group"),
        (column_of(["a", "b"]), {"time": "x"}, "--time needs dates or numbers"),
    ],
)
def test_bad_files_are_named(read_text, text, settings, message):
    with pytest.raises(ValueError, match=message):
        read_text(text, **settings)


def test_labels_stay_as_typed(read_text):
    data = read_text(column_of(["None", "NA", "007", "7", "", "?"]), "x")
    assert data.schema.classes == ["007", "7", "NA", "None"]
    assert (data.n_without_target, [w.code for w in data.warnings]) == (8, ["label_looks_missing"])
    assert read_text(column_of(["10", "7", "NA"]), "x").schema.classes == ["7", "10"]


@pytest.mark.parametrize(
    ("values", "task"),
    [
        ([1, 2, 3], "classification"),
        ([0.5, 1.5], "classification"),
        ([0.5, 1, 2], "regression"),
        (range(24), "regression"),
    ],
)
def test_the_task_follows_the_target(read_text, values, task):
    assert read_text(column_of(values), "x").schema.task == task


def test_useless_columns_are_left_out_unless_typed():
    rng = np.random.default_rng(0)
    frame = people().assign(
        row=np.arange(60),
        customer_id=rng.permutation(10**6)[:60],
        code=[f"A{i}" for i in range(60)],
        remark=[f"this is remark {i}" for i in range(60)],
        site="north",
        nothing=np.nan,
        salary=rng.permutation(10**6)[:60],
    )
    assert {note.name: note.note for note in read(frame).notes if note.role == "left out"} == {
        "row": "a row counter",
        "customer_id": "an identifier",
        "code": "an identifier",
        "remark": "an identifier",
        "site": "constant",
        "nothing": "empty",
    }
    assert "row" in [feature.name for feature in read(frame, types={"row": "number"}).features]


def test_columns_that_give_the_target_away():
    frame = people().dropna()

    def leaks(target, **columns):
        try:
            caveats = read(frame.assign(**columns), target).warnings
        except InputError as error:  # an exact one
            return [str(error)]
        return [caveat.message for caveat in caveats if caveat.code == "target_leak"]

    assert leaks("size") == leaks("height") == []
    assert "'copy'" in leaks("size", copy=frame["size"].str.upper())[0]
    assert "'score'" in leaks("size", score=frame["mass"] + 1e5 * (frame["size"] == "tall"))[0]
    assert "'logged'" in leaks("height", logged=np.log(frame["height"]))[0]
    assert "'height' and 'mass'" in leaks("total", total=50 * frame["height"] + frame["mass"])[0]


def test_input_past_a_limit_is_refused(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ1000000"] = "x", 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(ValueError, match="over 50,000,000 cells"):
        read(tmp_path / "far.xlsx")
    monkeypatch.setattr(_limits, "MAX_BYTES", 1 << 20)
    (tmp_path / "bomb.gz").write_bytes(gzip.compress(b"1,2\n" * 10**6))
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 10**7)
    for name in ("bomb.gz", "bomb.xlsx"):
        with pytest.raises(ValueError, match="over 1 MB"):
            read(tmp_path / name)


@pytest.mark.parametrize("suffix", ["csv.gz", "xlsx", "parquet"])
def test_a_truncated_file_is_refused(tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    getattr(people(), {"csv.gz": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[suffix])(
        path
    )
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(ValueError, match=r"damaged|corrupted"):
        read(path)


def test_a_header_one_cell_short_names_the_later_columns(read_text):
    rows = [f'"r{i}",{i % 5}.5,{i % 2}' for i in range(24)]
    data = read_text("\n".join(['"x","y"', *rows]))
    assert_array_equal(np.column_stack([data.X, data.y])[:2], [[0.5, 0], [1.5, 1]])


@pytest.mark.parametrize("top", ["x,,y", "Sales, March,\nx,,y", "y\n\nx,z,y"])
def test_the_targets_name_tells_a_header_from_a_title(read_text, top):
    assert read_text(
        "\n".join([top, *(f"{i % 5},{i % 3},{i % 2}" for i in range(24))])
    ).X.shape == (24, 2)


@pytest.mark.parametrize("top", ["", "y\n", "Target:,y\n"])
@pytest.mark.parametrize("corner", ["x", ""])
@pytest.mark.parametrize("place", [1, 2])
@pytest.mark.parametrize("every", [2, 24])
def test_a_value_that_equals_the_targets_name_is_no_header(read_text, top, corner, place, every):
    rows = [[str(i % 5), "ab"[i % 2], "cd"[i % 3 > 0]] for i in range(24)]
    for row in rows[3::every]:
        row[place] = "Y"
    data = read_text(top + "\n".join([f"{corner},z,y", *map(",".join, rows)]))
    assert len(data.y) == 24


def test_a_value_is_not_taken_for_a_missing_target(read_text):
    rows = (f"{'ab'[i % 2]},{'ny'[i % 3 == 2]}" for i in range(24))
    with pytest.raises(ValueError, match=r"no column 'y'.*'kind', 'status'"):
        read_text("\n".join(["kind,status", *rows]))


def test_a_workbooks_typed_numbers_ignore_the_decimal_mark_of_its_text(tmp_path):
    frame = pd.DataFrame(
        {"typed": [2.131, 3.5] * 6, "text": ["3,5", "1,25"] * 6, "y": ["a", "b"] * 6}
    )
    frame.to_excel(tmp_path / "t.xlsx", index=False)
    for settings in ({}, {"decimal": ","}):
        assert read(tmp_path / "t.xlsx", "y", **settings).X[:2].tolist() == [
            [2.131, 3.5],
            [3.5, 1.25],
        ]


@pytest.mark.parametrize("ending", [",12", "Total (all),5", "84,12\nSource: us,"])
def test_other_totals_rows(read_text, ending):
    with pytest.raises(ValueError, match=r"Line 26.* totals"):
        read_text(column_of([2, 5]) + "\n" + ending)


def test_spellings_of_one_class(read_text):
    assert read_text(column_of(["1", "0", "1.0", "0.0", "-"]), "x").schema.classes == ["0", "1"]
    assert read_text(column_of(["yes", "no", "Yes"]), "x").schema.classes == ["Yes", "no"]
    with pytest.raises(ValueError, match="every row has 'a'"):
        read_text(column_of(["a"]), "x")
    for labels in (pd.Categorical([1, 2] * 30), np.array([True, False, None] * 20)):
        assert read(people().assign(size=labels)).schema.classes == sorted(set(labels) - {None})


@pytest.mark.parametrize(
    ("texts", "flag"),
    [
        (["950", "1.200", "870", "2.400"], "--decimal"),
        (["01.02.2024", "03.02.2024"], "--dates"),
        ([*(f"{i}.5" for i in range(16)), *["ND", "<5", "bdl"] * 3], "--missing ND"),
    ],
)
def test_more_that_is_not_guessed(read_text, texts, flag):
    with pytest.raises(ValueError, match=flag):
        read_text(column_of(texts))


def test_a_cell_may_span_lines(read_text):
    assert read_text(column_of(["1 High St\nLeeds, UK", "none"])).X.shape == (24, 1)
