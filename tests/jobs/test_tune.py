import json
import zipfile
from base64 import b64decode
from pathlib import Path
from xml.etree import ElementTree

import naive
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import people

import kinfold
from kinfold import _tune

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUICK = {"folds": 3, "repeats": 1}


@pytest.fixture(scope="module")
def tuned():
    return kinfold.tune(people(), "size", **QUICK)


def test_the_default_pipeline_equals_a_naive_one_on_the_same_splits():
    frame = people(40)[["mass", "city", "height"]]
    frame.loc[3, "city"] = "unique"
    result = kinfold.tune(
        frame,
        "height",
        folds=3,
        repeats=1,
        k=[4],
        weights="distance",
        distance="manhattan",
        scoring="mse",
    )
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    prepare = make_column_transformer(
        (numbers, ["mass"]), (OneHotEncoder(handle_unknown="ignore", sparse_output=False), ["city"])
    )
    slow = make_pipeline(prepare, naive.Regressor(4, "distance", p=1))
    folds = ms.PredefinedSplit(result.evaluation.predictions.sort_values("row")["split"])
    scores = ms.cross_val_score(
        slow, frame, frame["height"], cv=folds, scoring="neg_mean_squared_error"
    )
    assert result.estimate == pytest.approx(-scores.mean())
    assert 0 < result.low < result.estimate < result.high
    assert result.evaluation.route == "shared graph"
    fresh = people(seed=1)
    assert_allclose(result.predict(fresh), clone(slow).fit(frame, frame["height"]).predict(fresh))


@pytest.mark.parametrize(
    "options",
    [
        {"search": "random"},
        {"search": "refined", "scoring": "log_loss"},
        {"search": "halving", "scoring": "roc_auc"},
        {"folds": "loo", "scoring": "f1"},
        {"scaling": "none", "distance": ["cosine", "chebyshev"], "drop": ["joined", "mass"]},
        {"scaling": "robust", "test_size": 0.25},
        {"time": "joined", "scoring": "balanced_accuracy"},
        {"group": "joined", "scaling": "minmax"},
    ],
)
def test_each_option_gives_a_sound_result(options):
    result = kinfold.tune(people(), "size", **QUICK | options).to_dict()
    assert 0 <= result["low"] < result["estimate"] < result["high"]
    assert (result["test"] or {}).get("n_rows") == (15 if "test_size" in options else None)
    assert result["approximate"] == ("time" in options)
    assert all(f"--{name.replace('_', '-')}" in result["command"] for name in options)


def test_the_default_grid_suits_the_table(tuned):
    curves = tuned.curves
    assert (curves["n_neighbors"].min(), curves["n_neighbors"].max()) == (1, 19)
    assert len(curves.groupby(["metric", "weights"])) == 6
    assert len(kinfold.tune(people(10), "height").curves) > 0
    with pytest.raises(ValueError, match="largest usable k is 26"):
        kinfold.tune(people(), "size", k=[27], **QUICK)


def test_rows_sorted_by_class_are_shuffled():
    assert kinfold.tune(people().sort_values("size"), "size", folds=2, repeats=1).estimate > 0.6


def test_groups_expose_a_model_that_only_recognises_subjects():
    rng, subject = np.random.default_rng(0), np.repeat(np.arange(30), 6)
    frame = pd.DataFrame(
        rng.normal(size=(30, 3))[subject] + rng.normal(0, 0.01, (180, 3)), columns=["a", "b", "y"]
    )
    assert kinfold.tune(frame, "y", scoring="r2", **QUICK).estimate > 0.9
    grouped = kinfold.tune(frame.assign(who=subject), "y", scoring="r2", group="who", **QUICK)
    assert grouped.estimate < 0.1
    assert grouped.best_params["n_neighbors"] > 6


def test_compare_says_when_knn_is_the_wrong_model(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 12))).assign(
        y=lambda f: f.sum(axis=1) + rng.normal(size=80)
    )
    result = kinfold.tune(frame, "y", compare=True, folds=5, repeats=1, out=tmp_path)
    assert result.to_dict()["comparison"]["linear model"]["minus_knn"]["high"] < 0
    assert "linear model did clearly better" in (tmp_path / "report.html").read_text("utf-8")


def test_predictions_match_columns_by_name_and_keep_label_types(tuned):
    fresh = people(seed=1)
    expected = tuned.predict(fresh)
    assert set(expected) == {"tall", "short"}
    shuffled = fresh.iloc[:, -2::-1].rename(columns=str.upper).assign(extra="x")
    assert_array_equal(tuned.predict(shuffled), expected)
    assert_allclose(tuned.model.predict_proba(fresh).sum(axis=1), 1)
    with pytest.raises(ValueError, match="needs the column 'mass'"):
        tuned.predict(fresh.drop(columns="mass"))
    assert kinfold.tune(people(), "member", **QUICK).predict(fresh).dtype == bool


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"mass": lambda f: f["mass"] / 1000}, "'mass' is far outside the training range"),
        ({"city": "Quito"}, "60 of 60 rows, 'city' has a category .* 'Quito' at row 0"),
        ({"city": np.nan}, "'city' is missing in every row"),
    ],
)
def test_rows_unlike_the_training_rows_are_warned_of(tuned, change, message):
    with pytest.warns(UserWarning, match=message):
        assert len(tuned.predict(people().assign(**change))) == 60


@pytest.mark.parametrize("weights", ["uniform", "distance", "gaussian"])
def test_explanations_add_up_to_the_prediction(weights):
    frame = people()[["city", "member", "height"]]  # so that most neighbours tie
    model = kinfold.tune(frame, "height", k=14, weights=weights, **QUICK).model
    found = model.explain(frame[:9])
    assert_array_equal(found["target"], frame["height"][found["training_line"]])
    assert_allclose(
        np.bincount(found["row"], found["target"] * found["weight"]), model.predict(frame[:9])
    )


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


def test_damaged_and_newer_model_files_are_refused(tuned, tmp_path):
    path = tmp_path / "m"
    tuned.model.save(path)
    whole = path.read_bytes()
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    for broken in (b"", whole[:-30], whole[:900] + bytes(20) + whole[920:]):
        path.write_bytes(broken)
        with pytest.raises(ValueError, match="damaged"):
            kinfold.load(path)
    for edit, message in (
        ({"version": 2}, "format version 2.*Upgrade"),
        ({"params": {}}, "damaged"),
    ):
        members["model.json"] = json.dumps(
            json.loads(members["model.json"]) | {"version": 1} | edit
        )
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        with pytest.raises(ValueError, match=message):
            kinfold.load(path)


def test_an_interrupted_run_leaves_earlier_output_whole(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    for name in _tune.OUTPUTS:
        (tmp_path / name).write_text("earlier")
    monkeypatch.setattr(_tune, "write_model_file", interrupt)
    with pytest.raises(KeyboardInterrupt):
        kinfold.tune(people(), "size", out=tmp_path, k=3, weights="uniform", **QUICK)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] * 3


def test_the_report_is_self_contained_and_keeps_text_as_text(tmp_path):
    nasty = "<script>$\\frac{$ 猫\x1b"
    frame = people().replace({"tall": nasty}).rename(columns={"size": "<img src=x>"})
    result = kinfold.tune(frame, "<img src=x>", out=tmp_path, **QUICK)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert f"&lt;img src=x&gt; correctly about {result.estimate:.1%} of the time" in page
    assert not any(text in page for text in ("<script", "<img src=x", "http:", "https:"))
    pictures = [part.partition('"')[0] for part in page.split("data:image/svg+xml;base64,")[1:]]
    assert len(pictures) == 7
    assert "<script>$\\frac{" in "".join(ElementTree.fromstring(b64decode(pictures[-1])).itertext())


def test_plots_draw_on_the_axes_given(tuned):
    ax = Figure().subplots()
    assert kinfold.plot_validation_curve(tuned, "euclidean", ax=ax) is ax
    uniform = tuned.curves.query("metric == 'euclidean' and weights == 'uniform'")
    assert_array_equal(
        [line.get_ydata() for line in ax.lines[:2]], uniform[["training", "validation"]].T
    )
    ax = kinfold.plot_predictions(tuned, ax=Figure().subplots())
    assert sum(int(text.get_text()) for text in ax.texts) == 60
