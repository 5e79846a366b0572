import io
import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator
from support import people

import kinfold
from kinfold._errors import InputError

FIXTURES = Path(__file__).parents[1] / "fixtures"
RELEASE = FIXTURES / "release-2bfa043"
RESULTS = json.loads((RELEASE / "results.json").read_text("utf-8"))
QUICK = {"folds": 3, "repeats": 1}


@pytest.fixture(scope="module")
def tuned():
    return kinfold.tune(people(), "size", **QUICK)


def test_a_saved_model_predicts_the_same(tuned, tmp_path):
    tuned.model.save(tmp_path / "m")
    fresh = people(seed=1)
    assert (
        kinfold.load(tmp_path / "m").predict_proba(fresh).equals(tuned.model.predict_proba(fresh))
    )


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_version_1_model_files_still_open(task):
    expected = pd.read_csv(FIXTURES / "v1-predictions.csv")
    model = kinfold.load(FIXTURES / f"v1-{task}.kinfold")
    assert model.predict(expected).tolist() == pytest.approx(expected[task].tolist())


def assert_gives(model, stored, new):
    for name in ("params", "task", "target", "features", "classes", "positive", "threshold"):
        assert getattr(model, name) == stored[name]
    wanted = stored["predict"] if model.classes else pytest.approx(stored["predict"], rel=1e-9)
    assert model.predict(new).tolist() == wanted
    explained, expected = model.explain(new, limit=3), pd.DataFrame(stored["explain"])
    pd.testing.assert_frame_equal(
        explained[list(expected)].reset_index(drop=True), expected, check_dtype=False, rtol=1e-7
    )
    if "predict_proba" in stored:
        assert_allclose(model.predict_proba(new), pd.DataFrame(stored["predict_proba"]), atol=1e-9)
    if "predict_interval" in stored:
        assert_allclose(model.predict_interval(new, 0.8), pd.DataFrame(stored["predict_interval"]))


@pytest.mark.filterwarnings("ignore:In . of 16 rows")
@pytest.mark.parametrize("name", [name for name in RESULTS if name.endswith(".kinfold")])
def test_a_released_model_gives_its_results_and_again_once_saved_anew(name, tmp_path):
    model = kinfold.load(RELEASE / name)
    assert_gives(model, RESULTS[name], RELEASE / "new.csv")
    model.save(tmp_path / "m")
    assert_gives(kinfold.load(tmp_path / "m"), RESULTS[name], RELEASE / "new.csv")


@pytest.mark.filterwarnings("ignore:In . of 16 rows")
@pytest.mark.parametrize("name", ["numbers", "timed", "two", "several", "neighbours", "tuned"])
def test_a_model_of_version_3_gives_its_results(name):
    folder = FIXTURES / "model-v3"
    stored = json.loads((folder / "results.json").read_text("utf-8"))[name]
    model, new = kinfold.load(folder / f"{name}.kinfold"), folder / "new.csv"
    assert (model.params, model.features) == (stored.pop("params"), stored.pop("features"))
    for method, expected in stored.items():
        # The Gaussian process sums in single precision, in an order that depends on the machine.
        scale = np.abs(expected).max()
        assert_allclose(getattr(model, method)(new), expected, atol=1e-4 * scale, err_msg=method)


@pytest.mark.parametrize("name", ["blend", "boosting"])
def test_a_stored_model_of_series_gives_its_forecasts(name):
    folder = FIXTURES / "model-v3-series"
    stored = json.loads((folder / "results.json").read_text("utf-8"))[name]
    model = kinfold.load(folder / f"{name}.kinfold")
    for key, table in {"next": None, "after_later": folder / "later.csv"}.items():
        found = model.forecast(table)
        assert found["day"].astype(str).tolist() == stored[key]["day"]
        for column in ("prediction", "low", "high"):
            assert_allclose(found[column], stored[key][column], rtol=1e-4)


@pytest.mark.parametrize("name", ["v2-numbers-auto.kinfold", "v2-two-knn.kinfold"])
def test_loading_fits_nothing(name, tmp_path, monkeypatch):
    kinfold.load(RELEASE / name).save(tmp_path / "m")
    monkeypatch.delattr("kinfold.families.Preparation.fit")
    monkeypatch.delattr("kinfold.columns.Encoders.fit")
    monkeypatch.delattr(BaseEstimator, "_validate_params")  # every scikit-learn `fit` calls it
    found = kinfold.load(tmp_path / "m").predict(pd.read_csv(RELEASE / "new.csv")[3:])
    assert found.tolist() == pytest.approx(RESULTS[name]["predict"][3:])


def test_a_file_that_is_cut_or_scrambled_is_refused(tuned, tmp_path):
    path = tmp_path / "m"
    tuned.model.save(path)
    whole = path.read_bytes()
    for broken in (b"", whole[:-30], whole[:900] + bytes(20) + whole[920:]):
        path.write_bytes(broken)
        with pytest.raises(InputError, match="damaged"):
            kinfold.load(path)


def edited(path, keys, value):
    """Set a value in model.json, or change an array by a function."""
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    if callable(value):
        buffer = io.BytesIO()
        np.save(buffer, value(np.load(io.BytesIO(members[keys]))))
        members[keys] = buffer.getvalue()
    else:
        *parents, last = (int(key) if key.isdigit() else key for key in keys.split("."))
        holder = description = json.loads(members["model.json"])
        for key in parents:
            holder = holder[key]
        holder[last] = value
        members["model.json"] = json.dumps(description)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return path


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ("format", "other"),
        ("version", "one"),
        ("params", {}),
        ("params", []),
        ("params.n_neighbors", 241),
        ("params.metric", "precomputed"),
        ("params.weights", None),
        ("scaling", "log"),
        ("schema.columns", []),
        ("schema.features", []),
        ("schema.features.0.name", 7),
        ("schema.features.0.kind", "colour"),
        ("schema.features.2.categories", ["Lima"]),
        ("schema.classes", ["tall"]),
        ("schema.classes", [[1], [2]]),
        ("schema.task", "regression"),
        ("schema.missing", None),
        ("schema.dates", "year-last"),
        ("features.npy", lambda X: X[:, 1:]),
        ("features.npy", lambda X: X + np.inf),
        ("target.npy", lambda y: y + 1),
        ("target.npy", lambda y: y[:, None]),
        ("lines.npy", lambda lines: lines.astype(str)),
    ],
)
def test_an_edited_file_of_version_1_is_refused(tmp_path, keys, value):
    shutil.copy(RELEASE / "v1-two.kinfold", tmp_path / "m")
    with pytest.raises(InputError, match=r"^m is damaged"):
        kinfold.load(edited(tmp_path / "m", keys, value))


def test_a_newer_file_asks_for_an_upgrade(tuned, tmp_path):
    tuned.model.save(tmp_path / "m")
    with pytest.raises(InputError, match=r"format version 4.*Upgrade"):
        kinfold.load(edited(tmp_path / "m", "version", 4))


@pytest.mark.parametrize(
    ("version", "keys", "value"),
    [
        *((version, "version", 1) for version in (2, 3)),
        *((version, "digest", "") for version in (2, 3)),
        *((version, "schema.target", "mass") for version in (2, 3)),
        (2, "blend.families.boosting.share", 0.5),
        (2, "boosting/text.npy", lambda text: text[: len(text) // 2]),
        (2, "target.npy", lambda y: y + 1),
        (3, "blend.families.boosting.share", 0.5),
        (3, "blend/families/boosting/fitted/text.npy", lambda text: text[: len(text) // 2]),
        (3, "blend/ranges/ratios.npy", lambda ratios: ratios / 2),
    ],
)
def test_any_edit_to_a_later_version_is_refused(tmp_path, version, keys, value):
    path = shutil.copy(RELEASE / "v2-numbers-boosting.kinfold", tmp_path / "m")
    if version == 3:
        kinfold.load(path).save(path)
    assert kinfold.load(edited(path, "format", "kinfold-model")).task == "regression"
    with pytest.raises(InputError, match=r"^m is damaged"):
        kinfold.load(edited(path, keys, value))
