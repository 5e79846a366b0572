"""New rows are read by the model's schema, in one way however the file is cut."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from table_support import column_of, days, read, read_new

import kinfold
from kinfold._errors import InputError
from kinfold.tables.schema import _new_rows

DAY_FIRST, POINTS, COMMAS = ["25/03/2023", "26/04/2023"], ["1.5", "2500.25"], ["1,5", "2500,25"]


@pytest.fixture(params=[30, 10**6], ids=["chunks", "whole"])
def _chunk_sizes(request, monkeypatch):
    monkeypatch.setattr(_new_rows, "CHUNK_CELLS", request.param)


@pytest.mark.usefixtures("_chunk_sizes")
@pytest.mark.parametrize("telling_row", [0, 250, 400])
@pytest.mark.parametrize(
    ("training", "open_text", "telling", "value"),
    [
        (DAY_FIRST, "03/04/2023", "03/25/2023", days("2023-03-04")),
        (DAY_FIRST, "03/04/2023", "25/03/2023", days("2023-04-03")),
        (DAY_FIRST, "03/04/2023", "05/05/2023", days("2023-04-03")),
        (POINTS, "1,234", "0,5", 1.234),
        (POINTS, "1,234", "7", 1234),
        (COMMAS, "1.234", "0.5", 1.234),
        (COMMAS, "1.234", "7", 1234),
    ],
)
def test_equal_cells_get_one_reading(
    read_text, write, training, open_text, telling, value, telling_row
):
    texts = [open_text] * 400
    texts.insert(telling_row, telling)
    X, _ = read_new(read_text(column_of(training)), write(column_of(texts)))
    assert_array_equal(np.unique(np.delete(X[:, 0], telling_row)), value)


@pytest.mark.usefixtures("_chunk_sizes")
@pytest.mark.parametrize(
    ("training", "open_text", "telling", "value"),
    [(DAY_FIRST, "03/04/2023", "03/25/2023", days("2023-03-04")), (POINTS, "1,234", "0,5", 1.234)],
)
def test_another_column_may_show_it_late(read_text, write, training, open_text, telling, value):
    data = read_text("a;b;y\n" + "".join(f"{t};{t};{i % 3}\n" for i, t in enumerate(training * 9)))
    text = "a;b\n" + f"{open_text};{open_text}\n" * 400 + f"{open_text};{telling}\n"
    assert_array_equal(np.unique(read_new(data, write(text))[0][:, 0]), value)


@pytest.mark.usefixtures("_chunk_sizes")
@pytest.mark.parametrize(
    ("training", "early", "late"), [(DAY_FIRST, "25/03/2023", "03/25/2023"), (POINTS, "0.5", "0,5")]
)
def test_a_file_that_changes_its_habits_is_refused(read_text, write, training, early, late):
    with pytest.raises(InputError, match=f"column 'x': '({early}|{late})'"):
        read_new(read_text(column_of(training)), write(column_of([early] * 400 + [late] * 40)))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("huge", ["1.797e308", "-1.797e308", "1e160"])
@pytest.mark.parametrize("line", [7, 25])
def test_a_huge_cell_is_named(read_text, write, huge, line):
    texts = [f"{i}.5" for i in range(24)]
    data = read_text(column_of(texts))
    texts[line - 2] = huge
    for reading in (
        lambda: read_text(column_of(texts)),
        lambda: read_text(column_of(texts), "x"),
        lambda: read_new(data, write(column_of(texts))),
    ):
        with pytest.raises(InputError, match=f"^Line {line}, column 'x': '{huge}' is too large"):
            reading()
    assert np.isnan(read_text(column_of(texts), missing=huge).X[line - 2, 0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("scale", "fault"), [(1e200, "large"), (1e80, "large"), (1e-200, "small")])
def test_a_target_whose_errors_cannot_be_squared_is_refused(scale, fault):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["x", "y"])
    with pytest.raises(InputError, match=rf"^Row \d+, column 'y': .* too {fault}"):
        kinfold.tune(frame * [1, scale], "y")


@pytest.mark.filterwarnings("error:overflow")
def test_the_largest_values_allowed_give_the_ordinary_result():
    frame = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (30, 2)), columns=["x", "y"])
    quick = {"k": [1, 3], "weights": "uniform", "distance": "euclidean", "folds": 3, "repeats": 1}
    ordinary, large = (kinfold.tune(frame * s, "y", **quick) for s in ([1, 1], [1e150, 1e70]))
    assert [large.low, large.high] == pytest.approx([ordinary.low * 1e70, ordinary.high * 1e70])
    with pytest.raises(InputError, match=r"Row 0, column 'x': '1e\+140' is too large.* missing="):
        ordinary.predict(pd.DataFrame({"x": [1e140]}))


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [("cp1250", ["Łódź", "Győr"]), ("cp1251", ["Омск", "Уфа"]), ("utf-16", ["Łódź", "Oslo"])],
)
def test_a_model_remembers_its_encoding(write, encoding, towns):
    data = read(write(column_of(towns), encoding=encoding), "y", encoding=encoding)
    for later in (encoding, "utf-8", "utf-8-sig", "utf-16"):
        X, warnings = read_new(data, write(column_of(towns), encoding=later))
        assert_array_equal(X, data.X)
        assert warnings == []


def test_a_model_remembers_its_separator(read_text, write):
    data = read_text(column_of([2, 5], "^"), separator="^")
    for separator in "^,":
        assert_array_equal(read_new(data, write(column_of([2, 5], separator)))[0], data.X)
