import errno
import re
from pathlib import Path

import naive
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as ms
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import f1_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from support import people

import kinfold
from kinfold._errors import InputError
from kinfold.columns import Encoders
from kinfold.jobs import _tune, terminal_lines
from kinfold.jobs._search_space import for_model, make_search
from kinfold.jobs._tune import edge_warnings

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
    assert "Linear model did clearly better" in (tmp_path / "report.html").read_text("utf-8")


def test_an_interrupted_run_leaves_earlier_output_whole(tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    for name in ("report.html", "result.json", "model.kinfold"):
        (tmp_path / name).write_text("earlier")
    monkeypatch.setattr(kinfold.Model, "save", interrupt)
    with pytest.raises(KeyboardInterrupt):
        kinfold.tune(
            people(), "size", out=tmp_path, overwrite=True, k=3, weights="uniform", **QUICK
        )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"] * 3


@pytest.mark.parametrize(
    ("search", "kind"),
    [
        ("grid", kinfold.GridSearchCV),
        ("random", kinfold.RandomizedSearchCV),
        ("guided", kinfold.GuidedSearchCV),
        ("refined", kinfold.RefinedSearchCV),
        ("halving", kinfold.HalvingGridSearchCV),
    ],
)
def test_each_search_gives_what_that_search_gives_when_fitted_split_by_split(
    search, kind, monkeypatch
):
    made = []
    monkeypatch.setattr(
        _tune, "make_search", lambda *a, **k: made.append(make_search(*a, **k)) or made[0]
    )
    frame = people()[["mass", "city", "height"]]
    result = kinfold.tune(frame, "height", search=search, scoring="mae", **QUICK)
    assert type(made[0]) is kind

    table = result.job.data.table
    X, y, errors = Encoders.plain(table).encode(table), frame["height"].to_numpy(), []
    for _, tested in result.evaluation.predictions.groupby("split")["row"]:
        train = np.setdiff1d(np.arange(60), tested)
        predicted = clone(made[0]).fit(X[train], y[train]).predict(X[tested])
        errors.append(np.abs(predicted - y[tested]).mean())
    assert result.estimate == pytest.approx(np.mean(errors))
    assert result.best_params == for_model(clone(made[0]).fit(X, y).best_params_)


def fraud():
    rng = np.random.default_rng(0)
    amount = rng.normal(size=200)
    return pd.DataFrame(
        {"amount": amount, "kind": np.where(amount + rng.normal(size=200) > 1.5, "fraud", "legit")}
    )


@pytest.mark.parametrize("asked", [None, "legit", "fraud", "FRAUD"])
def test_f1_names_its_class_and_warns_of_the_common_one(asked, tmp_path):
    frame, label = fraud(), (asked or "fraud").lower()
    result = kinfold.tune(frame, "kind", scoring="f1", positive=asked, k=[3, 5], **QUICK)
    scores = [
        f1_score(frame["kind"][part["row"]] == label, part["prediction"] == int(label == "legit"))
        for _, part in result.evaluation.predictions.groupby("split")
    ]
    assert result.estimate == pytest.approx(np.mean(scores))
    assert result.to_dict()["positive"] == label
    assert f"F1 for {label}" in str(result)
    assert ("pass positive='fraud'" in str(result)) == (label == "legit")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": [1000]}, "^k=1000 is more than"),
        ({"group": "city", "split": "shuffled"}, "^split='shuffled' takes the rows"),
        ({"test_size": 0.99}, "^test_size=0.99 leaves"),
        ({"scoring": "rmse"}, "^scoring='rmse' is not an option for classification"),
        ({"positive": "giant"}, "^positive='giant' is not a class"),
        ({"level": 1 - 1e-16}, "too near 1"),
    ],
)
def test_python_callers_are_answered_in_keywords(options, message):
    with pytest.raises(InputError, match=message):
        kinfold.tune(people(), "size", **options)


def test_a_misspelt_option_names_the_function_and_the_nearest_option(tuned):
    with pytest.raises(TypeError, match=r"^tune\(\) has no option 'fold'. Did you mean 'folds'"):
        kinfold.tune(people(), "size", fold=3)
    with pytest.raises(TypeError, match="Did you mean 'encoding'"):
        tuned.predict(people(), encodng="utf-8")


def test_the_order_of_distances_and_weights_does_not_choose_among_ties():
    frame = people()[["mass", "height"]]  # with one feature and one neighbour, all are the same
    names = {"distance": ["euclidean", "manhattan"], "weights": ["uniform", "distance"]}
    backwards = {option: values[::-1] for option, values in names.items()}
    for given in (names, backwards):
        chosen = kinfold.tune(frame, "height", k=1, **given, **QUICK).best_params
        assert chosen == {"metric": "euclidean", "n_neighbors": 1, "weights": "uniform"}


def test_the_edge_warning_is_about_the_chosen_k_and_says_how_to_go_further():
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["a", "b", "y"])
    result = kinfold.tune(noise, "y", k=[1, 2, 3], weights="uniform", **QUICK)
    [edge] = [caveat for caveat in result.warnings if caveat.code == "winner_on_edge"]
    assert "chosen k = 3 is the largest tried" in edge.message
    assert "Try k=[3, 6, 12]" in edge.message

    general = [kinfold.Caveat("winner_on_edge", "The best n_neighbors is 3")]
    assert list(edge_warnings(general, {"n_neighbors": 2}, result.curves, 100)) == []
    assert list(edge_warnings(general, {"n_neighbors": 3}, result.curves, largest_k=3)) == []


def test_compared_figures_add_up_and_the_gap_has_a_size():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(80, 8)))
    frame["y"] = 23_456 * (frame.sum(axis=1) + rng.normal(size=80))
    result = kinfold.tune(frame, "y", compare=True, folds=5, repeats=1)
    lines = dict(terminal_lines(result))

    def first_number(text):
        return float(text.split()[0].replace(",", ""))

    for rival in ("Constant guess", "Linear model", "Gradient boosting"):
        difference = first_number(lines[rival].partition("difference ")[2])
        assert first_number(lines["k-NN"]) + difference == first_number(lines[rival])
    gain = 1 - result.to_dict()["comparison"]["linear model"]["estimate"] / result.estimate
    assert f"its RMSE is {gain:.1%} lower" in str(result)


def test_a_full_disk_keeps_the_result_and_names_the_folder(tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(OSError, match=re.escape(tmp_path.name)) as caught:
        kinfold.tune(people(), "size", out=tmp_path, k=3, weights="uniform", **QUICK)
    assert caught.value.result.estimate > 0.6
