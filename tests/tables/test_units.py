"""Numbers with units."""

import pandas as pd
import pytest
from table_support import column_of, read_new, warning

from kinfold._errors import InputError

KILOS = [f"{n / 4}kg" for n in range(1, 25)]


@pytest.mark.parametrize(
    ("texts", "values", "note"),
    [
        (["8GB", "16 GB", "", "4gb"], [8, 16], "in GB"),
        (["500GB", "1TB", "256GB"], [500, 1000], "in GB, converted from TB"),
        (["1,5 kg", "250 g", "2 KGs", "1,5 kg", "0"], [1.5, 0.25], "in kg, converted from g"),
        (["20 °C", "212°F", "-3 °C"], [20, 100], "in °C, converted from °F"),
        (["1,200.5 sq ft", "900 sq ft"], [1200.5, 900], "in sq ft"),
        (["70 m²", "85 m2", "70 m²"], [70, 85], "in m²"),
        (["2 weeks", "7 days", "3 weeks"], [2, 1], "in weeks, converted from days"),
        ([f"{n * n} pts" for n in range(24)], [0, 1], "in pts"),
    ],
)
def test_one_unit_or_several_of_one_sort(read_text, texts, values, note):
    data = read_text(column_of(texts))
    assert (data.notes[0].kind, data.notes[0].note) == ("measure", note)
    assert data.X[:2, 0].tolist() == values


@pytest.mark.parametrize(
    "texts", [["1st", "2nd", "3rd"], ["4G", "5G"], ["6PM", "10AM"], ["1 kg", "2 m"], ["9", "1.2k"]]
)
def test_what_is_no_measure(read_text, texts):
    assert read_text(column_of(texts)).features[0].kind == "category"


def test_units_that_cannot_be_converted_are_named(read_text):
    with pytest.raises(InputError, match="its units cannot be converted: EUR, USD"):
        read_text(column_of([f"{n} {('EUR', 'USD')[n % 2]}" for n in range(24)]))
    with pytest.raises(InputError, match=r"Line 26, column 'x': '900' has no unit"):
        read_text(column_of([*KILOS, "900"]))


def test_a_model_remembers_its_unit(read_text, write):
    data = read_text(column_of(KILOS))
    X, warnings = read_new(data, write("x\n1370 g\n2 lbs\n1.5kg"))
    assert (X[:, 0].tolist(), warnings) == ([1.37, 0.90718474, 1.5], [])
    X, warnings = read_new(data, pd.DataFrame({"x": [1.5]}))
    assert (X.tolist(), warnings) == ([[1.5]], ["unit_assumed"])
    with pytest.raises(InputError, match=r"'2 m' is in m, which cannot be converted to .* kg"):
        read_new(data, write("x\n2 m"))
    with pytest.raises(InputError, match="'2' has no unit"):
        read_new(read_text(column_of([*KILOS, "5 g"])), write("x\n2"))


def test_a_wild_measure_is_named(read_text):
    assert "Line 26" in warning(read_text(column_of([*KILOS, "900 tonnes"])), "wild_value")
