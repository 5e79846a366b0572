"""What release 0.1.0 computed and pickled, this code computes and opens."""

import importlib.util
import json
import pickle
from pathlib import Path

import pytest
import sklearn
from sklearn.base import clone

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


@pytest.mark.parametrize("part", program.PARTS, ids=lambda part: part.__name__)
def test_a_released_program_gets_its_results(part, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert_holds(program.plain(part()), RESULTS[part.__name__])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
def test_released_pickles_open_whole():
    major, minor, *_ = sklearn.__version__.split(".")
    path = RELEASE / f"fitted-sklearn-{major}.{minor}.pickle"
    if not path.exists():
        pytest.skip("a pickle is promised only under the scikit-learn that wrote it")
    fitted = pickle.loads(path.read_bytes())
    describers = {"estimators": program.describe_estimator, "searches": program.describe_search}
    for kind, describe in describers.items():
        found = {name: describe(model) for name, model in fitted[kind].items()}
        assert_holds(program.plain(found), RESULTS[kind])
    for search in fitted["searches"].values():
        assert clone(search).fit(program.X, program.y).best_params_ == search.best_params_
        assert type(search).__name__ in search._repr_html_()
