import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import people

import kinfold
from kinfold._errors import InputError

FIXTURES = Path(__file__).parents[1] / "fixtures"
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
        ("params.n_neighbors", 61),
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
def test_an_edited_file_is_refused(tuned, tmp_path, keys, value):
    tuned.model.save(tmp_path / "m")
    with pytest.raises(InputError, match=r"^m is damaged"):
        kinfold.load(edited(tmp_path / "m", keys, value))


def test_a_newer_file_asks_for_an_upgrade(tuned, tmp_path):
    tuned.model.save(tmp_path / "m")
    with pytest.raises(InputError, match=r"format version 3.*Upgrade"):
        kinfold.load(edited(tmp_path / "m", "version", 3))


@pytest.fixture(scope="module")
def trained():
    return kinfold.train(people(), "height", model="boosting", folds=2)


@pytest.mark.parametrize(
    ("keys", "value"),
    [
        ("version", 1),
        ("digest", ""),
        ("blend.families.boosting.share", 0.5),
        ("schema.target", "mass"),
        ("boosting/text.npy", lambda text: text[: len(text) // 2]),
        ("ranges/ratios.npy", lambda ratios: ratios / 2),
        ("target.npy", lambda y: y + 1),
    ],
)
def test_any_edit_to_a_blend_is_refused(trained, tmp_path, keys, value):
    trained.model.save(tmp_path / "m")
    assert kinfold.load(edited(tmp_path / "m", "format", "kinfold-model")).task == "regression"
    with pytest.raises(InputError, match=r"^m is damaged"):
        kinfold.load(edited(tmp_path / "m", keys, value))
