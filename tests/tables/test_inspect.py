"""`kinfold inspect`."""

import json
import subprocess
import sys
from dataclasses import asdict

import pytest
from support import people
from table_support import read
from typer.testing import CliRunner

from kinfold.cli._app import app


def inspect(path, *flags, code=0):
    result = CliRunner().invoke(app, ["inspect", str(path), *flags], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture
def path(write):
    frame = people().assign(row=range(60))
    text = frame.to_csv(index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    return write("# a note\n" + text)


def test_it_shows_each_decision_and_its_flag(path):
    lines = [" ".join(line.split()) for line in inspect(path).stdout.splitlines()]
    first = people().head(3)
    dates = " | ".join(first["joined"].astype(str))
    assert {
        "Separator ';' --separator CHAR",
        "Comment lines skipped 1 --keep-line N",
        "Decimal mark , --decimal . or ,",
        "Dates day-first --dates day-first or month-first",
        f"height number feature 0 {' | '.join(f'{h:g}' for h in first['height'])}",
        f"joined date feature 0 {dates} adds its month, weekday",
        "row number left out 0 0 | 1 | 2 a row counter",
    } <= set(lines)


def test_it_agrees_with_what_is_trained_on(path):
    found = json.loads(inspect(path, "--target", "size", "--group", "city", "--json").stdout)
    data = read(path, group="city")
    assert (found["reading"], found["task"]) == (data.facts, "classification")
    for column, note in zip(found["columns"], data.notes, strict=True):
        assert asdict(note).items() <= column.items()


def test_it_shows_the_one_reading(write):
    frame = people(600).assign(shop=[f"Shop {i % 150}" for i in range(599)] + ["shop 0"])
    path = write(frame.to_csv(index=False))
    found = json.loads(inspect(path, "--target", "size", "--json").stdout)
    columns = {column.pop("name"): column for column in found["columns"]}
    assert (columns["shop"]["role"], columns["shop"]["kind"]) == ("feature", "category")
    assert columns["shop"]["first_values"] == ["Shop 0", "Shop 1", "Shop 2"]
    assert columns["joined"]["note"] == "adds its month, weekday"
    assert [caveat["code"] for caveat in found["warnings"]] == ["spellings_merged"]
    used = [name for name, column in columns.items() if column["role"] == "feature"]
    assert used == [column.name for column in read(path).schema.columns]


def test_every_fault_is_listed_beside_the_other_columns(write):
    rows = "".join(f'"1,23{i % 7}",0{i % 9 + 1}/02/2024,\x1b[31m{"ab"[i % 2]}\n' for i in range(24))
    result = inspect(write("n,day,text\n" + rows), code=2)
    assert "--decimal" in result.stderr
    assert "--dates" in result.stderr
    assert result.stdout.count("unreadable") == 2
    assert "\\x1b[31ma" in result.stdout


def test_it_loads_no_model_code(path):
    code = (
        "import sys; from kinfold.cli._app import app;"
        f"app(['inspect', {str(path)!r}], standalone_mode=False);"
        "assert not {'numba', 'sklearn', 'scipy'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)
