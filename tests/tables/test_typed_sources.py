"""A table means the same in every source, and a model from one reads any other."""

from datetime import time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlwt
from numpy.testing import assert_allclose, assert_array_equal
from odf import opendocument, table
from openpyxl import Workbook
from pyarrow import parquet
from support import people, reviews
from table_support import column_of, days, read, read_new, warning

import kinfold
from kinfold._errors import InputError
from kinfold.columns import KINDS
from kinfold.tables import ReadOptions, read_table

BANDS = ["below21", "21", "26", "31-49", "50plus"]


def random_table(seed, n=60):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2021-01-01")
    frame = pd.DataFrame(
        {
            "amount": rng.normal(0, 30, n).round(3),
            "count": rng.integers(0, 500, n),
            "member": pd.array(rng.random(n) < 0.5),
            "day": start + pd.to_timedelta(rng.integers(0, 900, n), "D"),
            "moment": start + pd.to_timedelta(rng.integers(0, 10**6, n), "min"),
            "lasted": pd.to_timedelta(rng.integers(0, 200_000, n), "s"),
            "load": [
                f"{grams} g" if grams < 1000 else f"{grams / 1000} kg"
                for grams in rng.integers(1, 300, n) * 10
            ],
            "said": reviews(n, seed)["review"],
            "age": rng.choice(BANDS, n),
            "town": rng.choice(["Zürich", "Oslo, NO", "Lima"], n),
        }
    ).convert_dtypes()
    y = frame["amount"] + frame["lasted"].dt.total_seconds() / 9000 + rng.normal(0, 9, n)
    return frame.mask(rng.random(frame.shape) < 0.1).assign(y=y.astype(float).round(2))


def cells_of(frame):
    rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
    return [list(frame), *rows]


def to_xlsx(frame, path):
    book = Workbook()
    for row in cells_of(frame):
        book.active.append(row)
    book.save(path)


def to_xls(frame, path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("rows")
    date, duration = (xlwt.easyxf(num_format_str=f) for f in ("YYYY-MM-DD hh:mm", "[h]:mm:ss"))
    for line, row in enumerate(cells_of(frame)):
        for place, cell in enumerate(row):
            if isinstance(cell, timedelta):
                sheet.write(line, place, cell / timedelta(1), duration)
            elif cell is not None:
                sheet.write(line, place, cell, *[date][: isinstance(cell, pd.Timestamp)])
    book.save(path)


def to_ods(frame, path):
    def typed(cell):
        if isinstance(cell, timedelta):
            minutes, seconds = divmod(int(cell.total_seconds()), 60)
            value = f"PT{minutes // 60:02}H{minutes % 60:02}M{seconds:02}S"
            return {"valuetype": "time", "timevalue": value}
        if isinstance(cell, pd.Timestamp):
            return {"valuetype": "date", "datevalue": cell.isoformat()}
        if isinstance(cell, bool):
            return {"valuetype": "boolean", "booleanvalue": cell}
        if isinstance(cell, str):
            return {"valuetype": "string", "stringvalue": cell}
        return {} if cell is None else {"valuetype": "float", "value": cell}

    book, sheet = opendocument.OpenDocumentSpreadsheet(), table.Table(name="rows")
    for cells in cells_of(frame):
        sheet.addElement(row := table.TableRow())
        for cell in cells:
            row.addElement(table.TableCell(**typed(cell)))
    book.spreadsheet.addElement(sheet)
    book.save(path)


def plainly_typed(frame):
    """For formats with no booleans and no durations."""
    texts = frame.select_dtypes(["string", "timedelta"])
    texts = texts.astype(object).map(lambda cell: "" if pd.isna(cell) else str(cell))
    return frame.astype(dict.fromkeys(["amount", "count", "member"], float)).assign(**texts)


def to_sav(frame, path):
    seconds = frame["lasted"].dt.total_seconds()
    frame = plainly_typed(frame).assign(lasted=seconds)
    pyreadstat.write_sav(frame, path, variable_format={"lasted": "TIME11"})


def to_arff(frame, path):
    frame = plainly_typed(frame).replace("", np.nan)
    kinds = {"f": "numeric", "M": "date 'yy/MM/dd HH:mm'", "O": "string"}
    header = "".join(f"@attribute {name} {kinds[frame[name].dtype.kind]}\n" for name in frame)
    for name in frame.select_dtypes("datetime"):
        frame[name] = frame[name].dt.strftime("%y/%m/%d %H:%M")
    rows = ("\t".join("?" if c is None else repr(c) for c in row) for row in cells_of(frame)[1:])
    path.write_text(f"@relation r\n{header}@data\n" + "\n".join(rows), "utf-8")


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "tsv": lambda frame, path: frame.to_csv(path, index=False, sep="\t", decimal=","),
    "parquet": lambda frame, path: frame.set_index("amount").to_parquet(path),
    "dta": lambda frame, path: plainly_typed(frame).to_stata(path, write_index=False, version=118),
    "xlsx": to_xlsx,
    "xls": to_xls,
    "ods": to_ods,
    "sav": to_sav,
    "arff": to_arff,
}


@pytest.mark.parametrize("seed", [0, *(pytest.param(s, marks=pytest.mark.slow) for s in (1, 2))])
def test_every_source_gives_one_model_that_reads_every_other(tmp_path, seed):
    frame = random_table(seed)
    sources = [frame, pl.from_pandas(frame), pa.Table.from_pandas(frame), frame.to_dict("records")]
    for suffix, write in WRITERS.items():
        write(frame, tmp_path / f"t.{suffix}")
        sources.append(tmp_path / f"t.{suffix}")
    results = [kinfold.train(source, "y", model="linear", folds=2) for source in sources]
    expected = results[0].model.predict(frame)
    assert set(results[0].model.features.values()) == set(KINDS)
    for result, source in zip(results, sources, strict=True):
        assert result.estimate == pytest.approx(results[0].estimate, rel=1e-9), source
        # By default, every model and every source is tried, but not every pair.
        for other in sources if seed or source is frame else [source, sources[4]]:
            assert_allclose(result.model.predict(other), expected, atol=1e-9, err_msg=str(other))


def with_x(values):
    return pd.DataFrame({"x": values, "y": np.arange(len(values)) % 3})


DENVER = pd.Series(pd.date_range("2022-01-01", periods=200, freq="43h", tz="America/Denver"))


@pytest.mark.parametrize("as_text", [False, True])
def test_the_same_moments_in_any_zone(write, as_text):
    training = with_x(DENVER[:150])
    data = read(write(training.to_csv(index=False)) if as_text else training, "y")
    at = DENVER.dt
    expected = np.column_stack([days(*at.tz_convert(None)), at.month, at.day_of_week, at.hour])
    for zone in ("America/Denver", "UTC", "America/Chicago", "Asia/Kolkata"):
        later = with_x(at.tz_convert(zone))
        for source in (later, write(later.to_csv(index=False))):
            assert_allclose(read_new(data, source)[0], expected, rtol=1e-14)
    assert_allclose(read_new(data, with_x(at.tz_localize(None)))[0], expected, rtol=1e-14)


def test_one_seasons_offset_and_several_zones(write):
    winter = read(write(with_x(DENVER[:30]).to_csv(index=False)), "y")
    assert_array_equal(read_new(winter, with_x(DENVER[:30].dt.tz_convert("UTC")))[0], winter.X)
    assert_array_equal(read_new(winter, with_x(DENVER))[0][:, -1], DENVER.dt.hour)
    texts = [f"2022-01-{1 + i:02}T{i:02}:00{('+09:00', '-05:00')[i % 2]}" for i in range(24)]
    assert read(with_x(texts), "y").X[:, -1].tolist() == list(range(24))


@pytest.mark.parametrize("stand_in", ["9999-12-31", "0001-01-01", "1900-01-01", "1970-01-01"])
def test_stand_in_dates_are_missing(read_text, write, stand_in):
    texts = [f"2021-03-{day:02}" for day in range(1, 29)]
    data = read_text(column_of([*texts, stand_in]))
    assert_array_equal(data.X, read_text(column_of([*texts, ""])).X)
    assert "Line 30" in warning(data, "stand_in_dates")
    X, warnings = read_new(read_text(column_of(texts)), write(f"x\n{stand_in}"))
    assert np.isnan(X).all()
    assert "stand_in_dates" in warnings


@pytest.mark.parametrize("years", [range(1900, 2021, 10), [1970, 2000, 2020]])
def test_a_round_year_among_others_is_a_date(read_text, years):
    assert not np.isnan(read_text(column_of([f"{year}-01-01" for year in years])).X).any()


def test_compact_dates(read_text):
    dates = pd.date_range("2024-01-01", periods=70)
    numbers = dates.strftime("%Y%m%d").astype(int)
    for data in (read_text(column_of(numbers)), read(with_x(numbers), "y")):
        assert_array_equal(data.X[:, 0], days(*dates))
    assert read(with_x(numbers[::-1] + 5), "y").features[0].kind == "number"
    months = read_text(column_of([202312, 202401]), types={"x": "date"})
    assert_array_equal(months.X[:2, 0], days("2023-12-01", "2024-01-01"))


def test_durations(write, tmp_path):
    for hours in ([24, 48, 96], [-1.5, 0.25, 26.75]):
        frame = with_x(pd.to_timedelta(hours * 8, "h"))
        for source in (frame, write(frame.to_csv(index=False))):
            assert read(source, "y").X[:3, 0].tolist() == hours
    assert read(frame, "x", task="regression").y[:2].tolist() == [-5400, 900]

    book = Workbook()
    for row in [["x", "y"], *[[time(2, 30), 1], [26.75 / 24, 2]] * 6]:
        book.active.append(row)
        book.active.cell(book.active.max_row, 1).number_format = "h:mm"
    book.save(tmp_path / "t.xlsx")
    assert read(tmp_path / "t.xlsx", "y").X[:2, 0].tolist() == [2.5, 26.75]


def test_long_keys_keep_every_digit(tmp_path):
    keys = [1234567890123456789, 1234567890123456790, None] * 8
    arrow = pa.table({"x": keys, "y": [1, 2] * 12})
    parquet.write_table(arrow, tmp_path / "t.parquet")
    for source in (tmp_path / "t.parquet", arrow, pl.from_arrow(arrow)):
        assert read_table(source, ReadOptions(), "y").columns["x"].tolist()[:2] == keys[:2]
        data = read(source, "y", types={"x": "category"})
        assert data.features[0].levels == [str(key) for key in keys[:2]]
    one_key = read(with_x([keys[0], 5] * 6), "y", types={"x": "category"})
    assert read_new(one_key, with_x(keys[1:2]))[1] == ["unseen_category"]


def test_only_a_named_index_is_a_column():
    frame = people()
    assert read(frame.set_index("city")).schema.names[:2] == ["city", "height"]
    for same in (frame.set_index("city", drop=False), frame.sample(frac=1, random_state=0)):
        assert read(same).schema.names == list(frame)


def test_typed_cells_have_no_decimal_mark(read_text):
    data = read_text(column_of(["1,5", "2,25"]))
    assert read_new(data, with_x([Decimal("1.500"), None, "2,5"]))[0][::2, 0].tolist() == [1.5, 2.5]


def test_booleans_and_their_numbers(read_text, write):
    for training, later in [(["1", "0"], ["true", "FALSE"]), (["yes", "no"], ["1.0", "0.0"])]:
        data = read_text(column_of(training))
        for source in (write(column_of(later)), with_x([True, False]), with_x([1, 0])):
            assert read_new(data, source)[0][:2, 0].tolist() == [1, 0]
    with pytest.raises(InputError, match="'yes' is not a number"):
        read_new(read_text(column_of([2, 5])), with_x(["yes"]))
