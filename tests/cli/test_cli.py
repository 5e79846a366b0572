import csv
import errno
import io
import json
import re
import shlex
import signal
import subprocess
import sys
from contextlib import nullcontext
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest
from support import people
from typer.testing import CliRunner

import kinfold
from kinfold._flags import READING, SEARCHES, TRAINING, TUNING
from kinfold.cli import _app
from kinfold.cli._app import app
from kinfold.jobs import TrainOptions, TuneOptions
from kinfold.runtime import Progress, _progress, _session
from kinfold.tables.schema import _new_rows

QUICK = "--folds 3 --repeats 1"


def run(command, code=0):
    result = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    people().to_csv("people.csv", index=False)
    return tmp_path


@pytest.mark.slow
def test_demo():
    result = json.loads(run("demo --json").stdout)
    assert 0.9 < result["low"] < result["estimate"] < result["high"] < 1
    assert (result["positive"], len(result["importance"])) == ("malignant", 30)


def test_tune_prints_what_it_saves_and_how_to_repeat_it(folder):
    flags = f"--drop joined --type member=category {QUICK}"
    flags += " --k 1-3,9 --weights uniform,gaussian --sigma 0.5,1"
    printed = json.loads(
        run(f"tune people.csv --target HEIGHT {flags} --seed 4 --out out --json").stdout
    )
    assert printed == json.loads((folder / "out/result.json").read_text())
    assert (printed["task"], printed["n_rows"], printed["scoring"]) == ("regression", 60, "rmse")
    assert 0 < printed["low"] < printed["estimate"] < printed["high"]
    assert json.loads(run(printed["command"].removeprefix("kinfold") + " --json").stdout) == printed
    assert "joined (as asked)" in run(printed["command"].removeprefix("kinfold")).stdout


def test_compare():
    assert "Gradient boosting" in run(f"compare people.csv --target size {QUICK}").stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("tune absent.csv --target size", "no file absent.csv"),
        ("tune people.csv --target weight", "no column 'weight'"),
        ("tune people.csv --target size --scoring rmse", "--scoring rmse is not an option"),
        ("tune people.csv --target size --search bayes", "--search bayes is not"),
        ("tune people.csv --target size --k many", "--k 1-30,50"),
        ("tune people.csv --target size --sigma 0", "--sigma 0.0 is not"),
        ("tune people.csv --target size --task regression", "Line 2, column 'size'"),
        ("tune people.csv --target size --group member", "at least 4 groups"),
        ("tune people.csv --target size --out people.csv/out", "not a writable folder"),
        ("tune people.csv --target size --k 1-99999999999999999999", "at most 100,000"),
        ("tune people.csv --target size --k 99999999999999999999", "--k 99999999999999999999 is"),
        ("tune people.csv --target size --level 0.9999999999999999", "too near 1"),
        ("tune people.csv --target size --folds 99999999999999999999", "too large"),
        ("tune people.csv --target size --repeats 99999999999999999999", "too large"),
        ("tune people.csv --target size --jobs 99999999999999999999", "too large"),
        ("tune people.csv --target size --jobs 0", "--jobs 0 is not valid"),
        ("tune people.csv --target size --sigma 1e300", "--sigma 1e+300 is not valid"),
        ("tune people.csv --target city --positive Lima", "one class of two, and there are 3"),
        ("predict people.csv people.csv", "not a Kinfold model"),
    ],
)
def test_bad_input_exits_with_2(command, message):
    result = run(command, code=2)
    assert message in result.stderr
    assert result.stdout == ""


def test_a_huge_seed_is_a_seed():
    assert "Chosen" in run(f"tune people.csv --target size --search random --seed {10**20}").stdout


def test_a_bugs_value_error_is_not_passed_off_as_bad_input(monkeypatch):
    monkeypatch.setattr(kinfold, "tune", lambda *_, **__: int("x"))
    assert "KINFOLD_TRACEBACK=1" in run("tune people.csv --target size", code=1).stderr
    monkeypatch.setenv("KINFOLD_TRACEBACK", "1")
    with pytest.raises(ValueError, match="invalid literal"):
        run("tune people.csv --target size")


def test_on_a_full_disk_the_result_is_printed_and_the_path_is_named(monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    run(f"tune people.csv --target size {QUICK} --k 3 --out model")
    monkeypatch.setattr(Path, "write_text", full)
    result = run(f"tune people.csv --target size {QUICK} --k 3 --out results", code=2)
    assert "95% interval" in result.stdout
    assert "Saved" not in result.stdout
    assert "results: No space left on device" in result.stderr
    monkeypatch.setattr("kinfold.model._predictions._added_columns", full)
    assert "p.csv: No space" in run("predict model people.csv --out p.csv", code=2).stderr


@pytest.mark.parametrize(
    ("function", "options", "flags"),
    [(kinfold.tune, TuneOptions, TUNING), (kinfold.train, TrainOptions, TRAINING)],
)
def test_the_flags_are_the_options_and_the_docstring_has_each(function, options, flags):
    keywords = {option.name for option in fields(options)}
    assert {flag.keyword for flag in READING + flags} == keywords
    documented = re.findall(r"^ *([\w, ]+) : ", function.__doc__, re.MULTILINE)
    assert keywords <= set(", ".join(documented).split(", "))


def test_predict_in_chunks_keeps_the_input_and_disarms_formulas(folder, monkeypatch):
    training = people().replace({"tall": "=1+1"})
    kinfold.tune(training, "size", folds=3, repeats=1).model.save("model")
    fresh = people(seed=1).drop(columns="size").assign(note="@SUM(A1)", change=-1.5)
    fresh.to_csv("fresh.csv", index=False)
    whole = run("predict model fresh.csv --proba --explain").stdout
    monkeypatch.setattr(_new_rows, "CHUNK_CELLS", 42)
    run("predict model fresh.csv --proba --explain --out p.csv")
    assert (folder / "p.csv").read_text("utf-8") == whole

    rows = list(csv.DictReader(io.StringIO(whole)))
    assert list(rows[0]) == [
        *fresh.columns,
        "prediction",
        "probability_=1+1",
        "probability_short",
        "neighbours",
        "neighbours_values",
    ]
    expected = kinfold.load("model").predict(fresh)
    assert [row["prediction"] for row in rows] == [label.replace("=", "'=") for label in expected]
    assert (rows[0]["note"], rows[0]["change"]) == ("'@SUM(A1)", "-1.5")

    (folder / "fresh.csv").write_text((folder / "fresh.csv").read_text("utf-8") + "1,2\n", "utf-8")
    assert "Line 62" in run("predict model fresh.csv --out p.csv", code=2).stderr
    assert (folder / "p.csv").read_text("utf-8") == whole
    assert "overwrite an input" in run("predict model fresh.csv --out fresh.csv", code=2).stderr


def test_without_a_header_the_target_may_be_absent():
    frame = people()[["size", "height", "mass"]]
    frame.to_csv("all.csv", header=False, index=False)
    frame.iloc[:, 1:].to_csv("features.csv", header=False, index=False)
    kinfold.tune("all.csv", 1, header=False, folds=3, repeats=1).model.save("model")
    outputs = [run(f"predict model {name}.csv").stdout.splitlines() for name in ("all", "features")]
    assert [line.partition(",")[2] for line in outputs[0]] == outputs[1]


def test_control_characters_do_not_reach_the_terminal():
    people().rename(columns={"mass": "[red]\x1b[2J"}).to_csv("people.csv", index=False)
    assert "[red]\\x1b[2J" in run(f"tune people.csv --target size {QUICK}").stdout


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "kinfold", "tune", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "pandas", "sklearn", "numba", "matplotlib"}


@pytest.mark.sweep(4)
@pytest.mark.parametrize(
    "command",
    [
        *(f"tune --search {search}" for search in SEARCHES),
        "tune --time joined --scoring roc_auc",
        "compare --k 3",
        "train --jobs 1",
        "train --jobs 2 --model boosting",
    ],
)
def test_progress_adds_up_to_the_whole_job_in_small_steps(monkeypatch, command):
    steps = []
    monkeypatch.setattr(_session, "show_progress", lambda _: nullcontext(Progress(steps.append)))
    run(f"{command} people.csv --target size {QUICK}")
    assert sum(steps) == pytest.approx(1)
    assert min(steps) >= -1e-12
    assert max(steps) < 0.6


@pytest.mark.parametrize("terminal", [True, False])
def test_the_bar_reaches_the_end_in_a_terminal_and_is_silent_when_piped(monkeypatch, terminal):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(_progress, "_REDRAW_SECONDS", 0)
    kinfold.tune(people(), "size", folds=3, repeats=1)
    if terminal:
        percents = list(map(int, re.findall(r"Tuning \[.*?\] +(\d+)%", stream.getvalue())))
        assert (np.diff(percents) >= 0).all()
        assert (percents[0], percents[-1]) == (0, 100)
        assert stream.getvalue().split("\r")[-2].isspace()
    else:
        assert stream.getvalue() == ""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGINT")
def test_ctrl_c_stops_a_search_that_would_take_many_minutes():
    script = """
import signal, numpy as np, kinfold
from kinfold.neighbors._brute import BruteForce
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without it
shortlist = BruteForce.shortlist
BruteForce.shortlist = lambda *args: (shortlist(*args), print(flush=True))[0]
X = np.random.default_rng(0).random((400_000, 30))
kinfold.cross_val_score(kinfold.KNeighborsRegressor(p=2.7), X, X[:, 0])
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


def test_predict_reads_numbers_and_codes_as_training_did(folder):
    rows = [f"{i}.000\t0{i % 2}\t{i}0,25" for i in range(1, 16)]
    (folder / "t.tsv").write_text("\n".join(["p\tcode\ty", *rows]))
    run(f"tune t.tsv --target y --decimal , --k 1 --weights uniform {QUICK} --out m")
    (folder / "new.tsv").write_text("p\tcode\n8.000\t0\n\t\n9.000\t1.0\n")
    result = run("predict m new.tsv")
    assert result.stdout.splitlines()[1:] == ["8.000,0,80.25", "9.000,1.0,90.25"]
    assert [line.split()[-1] for line in result.stderr.splitlines()] == ["[lines_skipped]"]
    assert "overwrite an input" in run("predict m new.tsv --out m/model.kinfold", code=2).stderr


def test_train_prints_what_it_saves_and_how_to_repeat_it(folder):
    flags = "--model linear --positive short --miss-cost 3 --folds 3"
    printed = json.loads(run(f"train people.csv --target size {flags} --out out --json").stdout)
    assert printed == json.loads((folder / "out/result.json").read_text("utf-8"))
    assert (printed["positive"], printed["threshold"]) == ("short", 0.25)
    assert list(printed["importance"][0]) == ["column", "estimate", "low", "high"]
    assert json.loads(run(printed["command"].removeprefix("kinfold") + " --json").stdout) == printed
    assert "--proba tells" in run("predict out people.csv --interval 0.9", code=2).stderr
    assert "--interval 90.0 is not" in run("predict out people.csv --interval 90", code=2).stderr


def test_a_training_split_with_one_class_is_explained_in_flags():
    frame = people().assign(size=["short"] * 40 + ["tall", "short"] * 10, day=range(60))
    frame.to_csv("people.csv", index=False)
    for command in ("compare", "train"):
        error = run(f"{command} people.csv --target size --time day --folds 3", code=2).stderr
        assert "all have the class 'short'" in error
        assert "--time" in error


def test_a_star_is_not_expanded_to_file_names_on_windows(monkeypatch):
    given = {}
    monkeypatch.setattr(_app, "app", lambda **settings: given.update(settings))
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    _app.main()
    assert given == {"windows_expand_args": False}
