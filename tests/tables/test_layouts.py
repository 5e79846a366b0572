"""Comments, spaces, repeated names and headers of several lines give the clean table."""

import csv

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import people
from table_support import assert_same, column_of, read, read_new, warning

from kinfold._errors import InputError
from kinfold.tables import ReadOptions, read_table
from kinfold.tables.text import _file


def body(width, separator=",", n_rows=24):
    """Rows of numbers, whose last column holds three classes."""
    rows = (
        [f"{i * (j + 3) % 17}.5" for j in range(width - 1)] + [str(i % 3)] for i in range(n_rows)
    )
    return "\n".join(map(separator.join, rows))


@pytest.mark.parametrize("seed", range(40))
def test_any_mix_of_layouts_gives_the_clean_table(write, monkeypatch, seed):
    rng, frame = np.random.default_rng(seed), people(260, seed)
    monkeypatch.setattr(_file, "_BLOCK", 400)

    def pick(*options):
        return options[rng.integers(len(options))]

    separator, mark = pick(",", ";", "\t", " ", " "), pick("#", "#", "%", "//")
    decimal = "." if separator == "," else pick(".", ",")

    def line(cells):
        if separator != " ":
            return separator.join(f'"{cell}"' if separator in cell else cell for cell in cells)
        cells = [f'"{cell}"' if " " in cell or not cell else cell for cell in cells]
        return pick("", "  ") + "".join(cell + pick(" ", "   ", "\t", " \t") for cell in cells)

    lines = [
        f"{mark} " + pick("made, by, us", 'a 5" pipe; "open', "size") for _ in range(pick(0, 1, 15))
    ]
    if lines and pick(True, False):
        lines.append(f"{mark} " + line(list("abcdef")).strip())
    n_comments = len(lines)
    lines.append(line(list(frame.columns)))
    lines += pick([], [line(["cm", "g", "", "", "", ""])], [line(["", "", *["Response"] * 4])])
    for height, mass, city, member, joined, size in frame.itertuples(index=False):
        numbers = [
            "NA" if np.isnan(v) else f"{v:.2f}".replace(".", decimal) for v in (height, mass)
        ]
        lines.append(line([*numbers, city, str(member), f"{joined:%Y-%m-%d}", size]))
    if n_comments:
        for place in (n_comments + 30, len(lines) - 20):
            lines.insert(place, f"{mark} the scales were changed")
    path = write(pick("\n", "\r\n").join(lines), encoding=pick("utf-8", "cp1252"))
    data = read(path)
    assert_same(data, read(frame))
    assert_array_equal(read_new(read(frame), path)[0], read(frame).X)


@pytest.mark.parametrize(
    ("top", "first_name"),
    [
        ("# a note\n" * 14 + "# by A, B, and C\na,b,y", "a"),
        ("#a note\n#one,two,three\na,b,y", "a"),
        ("% note\n" * 500 + "a,b,y", "a"),
        ("// columns: a, b, y\na,b,y", "a"),
        ('# an "open quote,"\n\n# more\na,b,y', "a"),
        ("# a note\n# a,b,y", "# a"),
        ("#,b,y", "#"),
        ("## a note\n#a,b,y", "#a"),
        ("% fat,b,y", "% fat"),
    ],
)
@pytest.mark.parametrize("target", ["y", None])
def test_comments_are_told_from_the_header(write, top, first_name, target):
    table = read_table(write(f"{top}\n{body(3)}"), ReadOptions(), target)
    assert (list(table.columns), len(table.lines)) == ([first_name, "b", "y"], 24)


@pytest.mark.parametrize("top", ["", "# a note\n"])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("cells", [["#ff0000", "#00ff00"], ["#N/A", "a", "b"], ["#1", "2b", "%"]])
def test_rows_that_start_with_a_mark_are_rows(read_text, top, header, cells):
    rows = "".join(f"{cell},{i % 2}\n" for i, cell in enumerate(np.resize(cells, 24)))
    data = read_text(top + "x,y\n" + rows) if header else read_text(top + rows, "2", header=False)
    assert len(data.y) == 24


@pytest.mark.parametrize("settings", [{}, {"separator": " "}, {"separator": "space"}])
@pytest.mark.parametrize(
    "header", ["", "mpg  cyl   y\tname\n", "mpg cyl y name\n", "# mpg cyl y name\n"]
)
def test_runs_of_spaces_and_a_tab_before_the_last_cell(read_text, header, settings):
    rows = "".join(f'{i % 7}.5   {i % 5}  {i % 3}\t"car {i % 2}, used"\n' for i in range(24))
    if not header:
        settings = settings | {"header": False, "target": 3}
    data = read_text(header + rows, **settings)
    assert_array_equal(data.X, [[i % 7 + 0.5, i % 5, i % 2] for i in range(24)])


@pytest.mark.parametrize(
    ("header", "row", "settings"),
    [
        ("first name,y\n", "Ann {},{}", {}),
        ("date of birth\ty\n", "1{} Jan 2020\t{}", {}),
        ("", "Ann {},{}", {"header": False, "target": 2}),
        ("", "1{} 000\t{}", {"header": False, "target": 2}),
        ("", "1{}, {}", {"header": False, "target": 2}),
        ("", '"a;{}",{}', {"header": False, "target": 2}),
        ("x,y\n", "a|{},{}", {}),
        ("", "1,{}5\tclass {}", {"header": False, "target": 2}),
        ("", "{},5;{}", {"header": False, "target": 2}),
        ("# of x|y\n", "{},5|y{}", {}),
    ],
)
def test_what_is_inside_a_cell_is_no_separator(read_text, header, row, settings):
    rows = "\n".join(row.format(i % 5, i % 3) for i in range(24))
    assert read_text(header + rows, **settings).table.shape == (24, 1)


@pytest.mark.parametrize(
    ("top", "names"),
    [
        ("x,Other,Other,y", ["x", "Other (1)", "Other (2)"]),
        ("a,a,a (1),y", ["a (2)", "a (3)", "a (1)"]),
        ("Before,,After,,\nmean,count,mean,count,y", None),
        ("Before,,After,,y\nmean,count,mean,count,", None),
        ("Before,Before,After,After,y\nmean,count,mean,count,", None),
        ("Results\nBefore,,After,,Outcome\nmean,count,mean,count,y", None),
        ("A,,B,,y\n2023,2024,2023,2024,", ["A 2023", "A 2024", "B 2023", "B 2024"]),
        ("Size,,n,\nlength,width,,y", ["length", "width", "n"]),
        ("Pets,,y\nCat,Dog,Response", ["Cat", "Dog"]),
        ("a,b,y\nkg,m/s,", ["a", "b"]),
        ("a,b,y\n[°C],-,-", ["a", "b"]),
        ("a,b,y\n,Response,Response", ["a", "b"]),
        ('a,b,y\nHow old?,How tall?,Why?\n"{""ImportId"":""Q1""}",x,z', ["a", "b"]),
        ("a,b,y\nHow old?,How tall?,Why?\n{'ImportId': 'Q1'},{'ImportId': 'Q2'},z", ["a", "b"]),
        ("a,b,y\na,b,y", ["a", "b"]),
    ],
)
def test_names_from_one_line_or_two(read_text, write, top, names):
    names = names or ["Before mean", "Before count", "After mean", "After count"]
    text = f"{top}\n{body(len(names) + 1)}"
    data = read_text(text)
    assert data.schema.names == [*names, "y"]
    assert_same(data, read_text(",".join([*names, "y\n"]) + body(len(names) + 1)))
    assert_array_equal(read_new(data, write(text))[0], data.X)


def test_merged_cells_in_a_workbook(tmp_path):
    names = pd.MultiIndex.from_product([["Before", "After"], ["mean", "count"]])
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)).round(3), columns=names)
    frame.to_excel(tmp_path / "t.xlsx")
    data = read(tmp_path / "t.xlsx", "After count")
    assert [f.name for f in data.features] == ["Before mean", "Before count", "After mean"]
    assert_array_equal(data.X, frame.iloc[:, :3])


def test_a_repeated_name_picks_no_column_by_chance(read_text):
    with pytest.raises(InputError, match=r"no column 'y'.* 'y \(1\)', 'y \(2\)'"):
        read_text("x,y,y\n" + body(3))
    frame = people().rename(columns={"mass": "height"})
    assert read(frame).schema.names[:2] == ["height (1)", "height (2)"]
    with pytest.raises(InputError, match=r"Line 1 looks like data.* --no-header"):
        read_text("p,p,x\ne,p,x\np,e,b\n" * 8, "x")


def test_a_second_header_line_is_noticed_or_doubted(read_text):
    rows = "".join(f"{1000 + 7 * i},{'ab'[i % 2]},{'cde'[i % 3]}\n" for i in range(24))
    data = read_text("n,q,y\n,Response,Response\n" + rows)
    assert (data.schema.classes, data.lines[0]) == (["c", "d", "e"], 3)
    assert "Line 2" in warning(data, "second_header")
    with pytest.raises(InputError, match=r"Line 2 looks like a second line.* --skip-line 2"):
        read_text("n,q,y\n,Antwort,Antwort\n" + rows)
    assert len(read_text("n,q,y\n,Antwort,Antwort\n" + rows, keep_lines=2).y) == 25


@pytest.mark.parametrize("first", ["ND,ND,", "<5,ND,", "lots,,"])
def test_a_first_row_of_slips_is_not_passed_over(read_text, first):
    with pytest.raises(InputError, match="Line 2"):
        read_text(f"a,b,y\n{first}\n{body(3)}")


@pytest.mark.parametrize(
    ("texts", "encoding"),
    [
        (["£100", "£250"], "cp1252"),
        (["€100", "€250"], "cp1252"),
        (["100\xa0£", "250\xa0£"], "latin-1"),
    ],
)
def test_western_text(write, texts, encoding):
    data = read(write(column_of(texts), encoding=encoding), "y")
    assert data.X[:2, 0].tolist() == [100, 250]
    assert data.facts["encoding"] == "cp1252"


def test_an_assumed_encoding_is_shown(write):
    path = write(column_of(["Łódź", "Oslo"]), encoding="cp1250")
    assert "'£ódŸ'" in warning(read(path, "y"), "encoding_assumed")
    assert read(path, "y", encoding="cp1250").features[0].levels == ["Oslo", "Łódź"]
    with pytest.raises(InputError, match="--encoding utf-16-le"):
        read(write(column_of([2, 5]), encoding="utf-16-le"), "y")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("size", range(100, 112))
def test_the_sample_of_a_long_file_may_end_anywhere(write, monkeypatch, encoding, size):
    monkeypatch.setattr("kinfold.tables.text._file._ENCODING_SAMPLE", size)
    text = "\ufeffy,x\n" + "".join(f"{i % 3},{'東é'[i % 2]}\n" for i in range(40))
    assert read(write(text, encoding=encoding), "y").features[0].levels == ["é", "東"]


def test_bytes_that_windows_lacks_have_one_reading(write):
    data = read(write(column_of(["Zürich", "Oslo"]), encoding="cp850"), "y")
    assert "iso8859-1 was assumed" in warning(data, "encoding_assumed")


def test_a_long_cell(read_text):
    limit = csv.field_size_limit()
    assert len(read_text(column_of(["a, " * 50_000, *"bc" * 12]), types={"x": "category"}).y) == 25
    assert csv.field_size_limit() == limit
