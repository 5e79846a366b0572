"""What release 0.1.0 computed, this code computes."""

import importlib.util
import json
from pathlib import Path

import pytest

RELEASE = Path(__file__).parent / "fixtures" / "release-0.1.0"
RESULTS = json.loads((RELEASE / "results.json").read_text("utf-8"))
_spec = importlib.util.spec_from_file_location("program", RELEASE / "program.py")
program = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(program)


def assert_holds(found, released, where=""):
    """A later release may add keys, and nothing else."""
    if isinstance(released, dict):
        assert released.keys() - found.keys() == set(), where
        for key, value in released.items():
            assert_holds(found[key], value, f"{where}/{key}")
    elif isinstance(released, list):
        assert len(found) == len(released), where
        for place, value in enumerate(released):
            assert_holds(found[place], value, f"{where}/{place}")
    elif isinstance(released, float):
        assert found == pytest.approx(released, rel=1e-7, abs=1e-9, nan_ok=True), where
    else:
        assert found == released, where


@pytest.mark.parametrize(
    "part",
    [
        pytest.param(part, marks=pytest.mark.slow if part is program.commands else ())
        for part in program.PARTS
    ],
    ids=lambda part: part.__name__,
)
def test_a_released_program_gets_its_results(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The commands' table has a wild cell, which `tune` now blanks: see the changelog.
    monkeypatch.setattr("kinfold.jobs._tune.without_wild_values", lambda X, _: X)
    assert_holds(program.plain(part()), RESULTS[part.__name__])
