"""Dates, identifiers, quantities in disguise, and texts that only look missing."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import people
from table_support import column_of, days, read, read_new, warning

from kinfold._errors import InputError

MONTHS = pd.period_range("2013-11", periods=30, freq="M")
QUARTERS = pd.period_range("1998Q2", periods=30, freq="Q")
WEEKS = pd.period_range("2019-12-02", periods=30, freq="W")
DAYS = pd.period_range("2019-12-02", periods=30, freq="D")
SPELLINGS = [
    (MONTHS, ["%m/%Y", "%Y/%m", "%b-%y", "%m-%Y", "%m.%Y", "%YM%m", "%Y-%b", "%B %Y", "%b '%y"]),
    (QUARTERS, ["%YQ%q", "%Y-Q%q", "%Y q%q", "Q%q %Y", "Q%q/%Y", "Q%q-%y", "%qQ%y"]),
    (WEEKS, ["%G-W%V"]),
    (DAYS, ["%d%b%Y", "%A, %B %d, %Y", "%a %d/%m/%Y", "%Y年%m月%d日"]),
]


@pytest.mark.parametrize(
    ("periods", "spelling"), [(periods, one) for periods, many in SPELLINGS for one in many]
)
def test_periods_are_dates(read_text, periods, spelling):
    texts = (periods if "%q" in spelling else periods.start_time).strftime(spelling)
    data = read_text(column_of(texts))
    assert data.features[0].kind == "date"
    assert_array_equal(data.X[:, 0], days(*periods.start_time))
    frame = pd.DataFrame({"x": texts, "z": [1, 5] * 15, "y": [0, 1, 2] * 10})
    assert_array_equal(read(frame, "y", time="x").time, data.X[:, 0])


@pytest.mark.parametrize("periods", [MONTHS, QUARTERS, WEEKS, DAYS])
def test_pandas_periods(periods):
    for column in (periods, periods.astype(str)):
        assert_array_equal(
            read(people(30).assign(joined=column)).X[:, 4], days(*periods.start_time)
        )


@pytest.mark.parametrize(
    "text",
    [
        "2021-07-14 16:30:00 UTC",
        "2021-07-14 12:30 EDT",
        "14/07/2021 18:30 CEST",
        "Jul 14th, 2021 at 9:30 AM PDT",
        "Wed Jul 14 09:30:00 PDT 2021",
        "Wed, 14 Jul 2021 22:00:00 +0530",
        "2021-07-14 18:30:00 Europe/Paris",
        "2021-07-14T18:30:00+02:00[Europe/Paris]",
        "2021-07-14 13:30 GMT-3",
        "14JUL2021:16:30:00",
    ],
)
def test_time_zones(read_text, text):
    found = read_text(column_of([text, "2021-01-01"])).X[0, 0]
    assert_allclose(found, days("2021-07-14T16:30"), rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    "texts",
    [["2008/09", "2009/10", "2010/11"], ["Mar-05", "Mar-31", "Apr-12"], ["1.2.10", "1.3.11"]],
)
def test_what_only_resembles_dates(read_text, texts):
    assert read_text(column_of(texts)).features[0].kind == "category"


@pytest.mark.parametrize(
    "stray", ["2021-06-31", "2021-07-14 12:30 XYZ", "2021-07-14 12:30 Mars/Base"]
)
def test_an_impossible_date_is_named(read_text, stray):
    with pytest.raises(InputError, match=f"Line 32, column 'x': '{stray}' is not a date"):
        read_text(column_of([*DAYS.astype(str), stray]))


def note_on(name, values, **settings):
    data = read(people(300).assign(**{name: values}), **settings)
    return data.notes[-1], data


SCATTERED = np.random.default_rng(0).permutation(9000)[:300]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Id", [*range(299), 7]),
        ("customerID", [*SCATTERED[:290], *SCATTERED[:10]]),
        ("Order No.", [*SCATTERED[:298], None, None]),
        ("ref", [f"{n:04}-{''.join(chr(65 + int(d)) for d in f'{n:05}')}" for n in SCATTERED]),
        ("ref", [f"{n}{chr(65 + n % 26)}{chr(65 + n % 7)}" for n in SCATTERED]),
        ("ref", [f"{n}-AB" for n in SCATTERED]),
        ("zip", [f"{n:05}" for n in SCATTERED]),
        ("card", [f"{n * 7919:010}" for n in SCATTERED]),
    ],
)
def test_identifiers_are_left_out(name, values):
    note, _ = note_on(name, values)
    assert (note.role, note.note) == ("left out", "an identifier")


@pytest.mark.parametrize(
    ("name", "values", "use"),
    [
        ("row", [*range(299), 7], ("left out", "number")),
        ("patient_id", np.arange(300) // 5, ("feature", "category")),
        ("subject#", SCATTERED % 40, ("feature", "category")),
    ],
)
def test_numbers_that_name_things_are_no_quantities(name, values, use):
    note, _ = note_on(name, values, split="shuffled")
    assert (note.role, note.kind) == use
    assert not note_on(name, values, types={name: "number"})[1].warnings


@pytest.mark.parametrize("name", ["price", "paid", "humid", "number of rooms"])
def test_distinct_quantities_are_features(name):
    note, data = note_on(name, SCATTERED)
    assert (note.role, data.warnings) == ("feature", [])


@pytest.mark.parametrize(
    ("values", "digits"), [(SCATTERED, 5), (SCATTERED % 360, 3), (SCATTERED, 6)]
)
def test_zero_padded_quantities(read_text, values, digits):
    data = read_text(column_of([f"{n:0{digits}}" for n in values]))
    assert_array_equal(data.X[:, 0], values)
    assert "--type x=category" in warning(data, "leading_zeros")


def test_a_few_padded_codes_are_categories(read_text):
    assert read_text(column_of(["01", "02", "10"])).features[0].levels == [
        "01",
        "02",
        "10",
    ]


@pytest.mark.parametrize("mark", ["a", " b", "*", "†", " (p)", "[1]", "ᵃ", "a,b"])
def test_footnotes(read_text, write, mark):
    values = np.arange(24) * 7 % 23 + 0.5
    text = column_of([f"{v}{mark}" if i % 3 == 1 else f"{v}" for i, v in enumerate(values)])
    data = read_text(text)
    assert_array_equal(data.X[:, 0], values)
    assert "Line 3, column 'x'" in warning(data, "footnotes_ignored")
    X, warnings = read_new(data, write(f'x\n"7{mark}"'))
    assert (X.tolist(), warnings) == ([[7]], ["footnotes_ignored"])


@pytest.mark.parametrize("text", ["5k", "3M", "12 g", "12¹"])
def test_what_may_change_a_number_is_no_footnote(read_text, text):
    with pytest.raises(InputError, match=f"'{text}' is not a number"):
        read_text(column_of([*(f"{i}.5" for i in range(24)), text]))


def test_stages_are_no_footnotes(read_text):
    assert read_text(column_of(["1", "2", "3a", "3b"])).features[0].kind == "category"


@pytest.mark.parametrize(
    ("texts", "settings", "categories"),
    [
        (["EU", "NA", "AS", ""], {}, ["AS", "EU", "NA"]),
        (["EMEA", "NA", "APAC"], {}, ["APAC", "EMEA", "NA"]),
        (["Gravel", "NA", "Paved", ""], {}, ["Gravel", "NA", "Paved"]),
        (["K", "Na", "Cl", "?"], {}, ["Cl", "K", "Na"]),
        (["Lee", "Null", "Kim"], {"keep_values": "Null"}, ["Kim", "Lee", "Null"]),
        (["male", "NA", "female"], {}, ["female", "male"]),
        (["EU", "NA", "AS", ""], {"missing": "NA"}, ["AS", "EU"]),
    ],
)
def test_na_as_a_value(read_text, write, texts, settings, categories):
    data = read_text(column_of(texts), **settings)
    assert data.features[0].levels == categories
    expected = [categories.index(text) if text in categories else -1 for text in texts]
    assert data.X[: len(texts), 0].tolist() == expected
    assert_array_equal(read_new(data, write(column_of(texts)))[0], data.X)


def test_na_is_missing_in_a_file_that_writes_it_so(read_text):
    rows = "CA,1.5,0\nNA,NA,1\nNY,2.5,1\nCA,1.5,1\n" * 8
    assert read_text("state,n,y\n" + rows).features[0].levels == ["CA", "NY"]


@pytest.mark.parametrize("dtype", ["category", "string", object])
def test_na_and_a_gap_in_a_frame(dtype):
    frame = people().assign(region=pd.Series(["EU", "NA", "AS", None] * 15, dtype=dtype))
    data = read(frame)
    assert (data.X[:4, -1].tolist(), data.notes[-1].missing) == ([1, 2, 0, -1], 15)


@pytest.mark.parametrize("other", ["none", "-", ""])
def test_yes_beside_something_other_than_no(other):
    note, data = note_on("phone", ["yes", other] * 150)
    assert (note.role, note.kind) == ("feature", "category")
    assert data.X[0, -1] != data.X[1, -1]
    assert note_on("phone", ["yes", "no", other] * 100)[0].kind == "boolean"


@pytest.mark.parametrize(
    "levels",
    [
        ["below21", "21", "26", "31", "36", "41", "46", "50plus"],
        ["never", "less1", "1~3", "4~8", "gt8"],
        ["<5", "5", "6", "10+"],
        ["Under 18", "18-24 years", "25 to 64 years", "65 and over"],
        ["Less than $12,500", "$12,500 - $99,999", "$100,000 or More"],
        ["≤0,5", "0,5-1,5", ">1,5"],
    ],
)
def test_bands_stand_in_order(read_text, levels):
    [feature] = read_text(column_of(levels[::-1])).features
    assert (feature.kind, feature.levels) == ("ordered", levels)
    respelt = [*levels * 4, levels[0].upper() + ".", levels[-1].replace(" ", "\xa0")]
    assert read_text(column_of(respelt)).features == [feature]


@pytest.mark.parametrize(
    "texts",
    [
        ["1-2", "1-3", "2-3"],
        ["2-1", "0-1", "3-4"],
        ["1-2 weeks", "3-4 days"],
        ["1", "2", "3", "4", "5", "6", "7", "8", "9+", "unsure"],
    ],
)
def test_what_has_no_order_is_a_category(read_text, texts):
    assert read_text(column_of(texts)).features[0].kind == "category"


def test_open_ends_among_many_numbers(read_text):
    data = read_text(column_of(["<5", "<0.05", "90+", "10-12", *range(5, 40, 2)]))
    assert data.X[:4, 0].tolist() == pytest.approx([4.5, 0.045, 90.5, 11])
    assert "'<5' is read as 4.5" in warning(data, "ranges_as_numbers")


def test_flags_on_most_numbers(read_text):
    data = read_text(column_of([f"{n} b" if i % 5 else n for i, n in enumerate(SCATTERED)]))
    assert_array_equal(data.X[:, 0], SCATTERED)
    assert "Line 3" in warning(data, "footnotes_ignored")


def test_numbers_that_name_people():
    digits = 2_000_000_000 + 791_903 * (SCATTERED % 200)
    for name in ("phone", "Mobile No.", "homePhone2", "account_number"):
        assert note_on(name, digits)[0].note == "an identifier"
    for name, form in [
        ("who", "ann{}@example.org"),
        ("who", "+47 22 33 4{:03}"),
        ("tel", "022-33{:02}"),
    ]:
        assert note_on(name, [form.format(n % 20) for n in SCATTERED])[0].note == "an identifier"
    for name, values in [("phone_sales", digits), ("phone", SCATTERED % 3), ("hotel", digits)]:
        assert note_on(name, values)[0].role == "feature"
