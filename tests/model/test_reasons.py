import csv
import io
import re
from itertools import combinations
from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import people
from typer.testing import CliRunner

import kinfold
from kinfold.cli._app import app

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def stones(n=300, seed=0):
    """Columns that act together, of which two go together."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 5)), columns=["carat", "width", "c", "d", "base"])
    frame["width"] = 0.9 * frame["carat"] + 0.3 * frame["width"]
    frame["cut"] = rng.integers(0, 2, n)
    logs = frame.eval("0.6 * carat + 0.5 * cut + 0.3 * c * (d > 0) + 0.1 * base")
    return frame.round(3), 1000 * np.exp(logs + rng.normal(0, 0.3, n))


def enumerated(predict, rows, background):
    """Shapley values by their definition, over every set of columns."""
    names, n = list(rows), rows.shape[1]
    sets = [frozenset(chosen) for size in range(n + 1) for chosen in combinations(names, size)]
    found = []
    for _, row in rows.iterrows():
        parts = [np.where(np.isin(names, list(chosen)), row, background) for chosen in sets]
        mixed = pd.DataFrame(np.vstack(parts), columns=names)
        worth = dict(zip(sets, predict(mixed).reshape(len(sets), -1).mean(axis=1), strict=True))
        found.append(
            [
                sum(
                    (worth[others | {name}] - worth[others]) / (n * comb(n - 1, len(others)))
                    for others in sets
                    if name not in others
                )
                for name in names
            ]
        )
    return np.array(found)


@pytest.mark.parametrize("classes", [False, True])
def test_reasons_sum_exactly_and_match_enumeration(classes):
    X, y = stones()
    if classes:
        model = kinfold.AutoClassifier("boosting", cv=2, n_jobs=1).fit(X, y > 2000).model_
    else:
        model = kinfold.AutoRegressor("boosting", cv=2, n_jobs=1).fit(X, y).model_

    def predict(rows):
        return model.predict_proba(rows)[True].to_numpy() if classes else model.predict(rows)

    new = stones(6, seed=1)[0].set_axis(list("abcdef"))
    reasons = model.reasons(new)
    assert list(reasons) == ["base", "carat", "width", "c", "d", "base (input)", "cut"]
    assert reasons.index.equals(new.index)
    assert_allclose(reasons.sum(axis=1), predict(new), rtol=1e-12, atol=1e-12)
    assert_allclose(model.reasons(new[3:4]), reasons[3:4], rtol=1e-9, atol=1e-12)
    # Against its own background, and against all the training rows, which that stands for.
    own = pd.DataFrame(model._profile.background, columns=list(X))
    for background, most in ((own, 0.1), (X[:100], 0.2)):
        exact = enumerated(predict, new, background)
        assert np.linalg.norm(reasons.iloc[:, 1:] - exact) < most * np.linalg.norm(exact)


def test_a_sum_of_many_columns_gets_its_own_terms_back():
    rng = np.random.default_rng(0)
    X, slopes = pd.DataFrame(rng.normal(size=(400, 30))).add_prefix("x"), rng.normal(size=30)
    model = kinfold.AutoRegressor("linear", cv=2).fit(X, X @ slopes).model_
    centres = model._profile.background.mean(axis=0)
    assert_allclose(centres, X.mean(), atol=0.05)
    assert_allclose(model.reasons(X[:5]).iloc[:, 1:], (X[:5] - centres) * slopes, atol=1e-3)


def test_a_model_with_no_rows_gives_the_same_reasons_and_stores_no_row(tmp_path):
    X, y = stones()
    model = kinfold.AutoRegressor("linear", cv=2).fit(X, y).model_
    model.save(tmp_path / "model")
    loaded = kinfold.load(tmp_path / "model")
    assert not loaded.holds_rows
    assert_allclose(loaded.reasons(X[:5]), model.reasons(X[:5]))
    background = pd.DataFrame(loaded._profile.background, columns=list(X))
    assert (background.to_numpy()[:, None] == X.to_numpy()).sum(axis=2).max() <= 4
    assert background["carat"].corr(background["width"]) > 0.7


def test_many_classes_dates_blanks_and_a_tuned_model():
    frame = people()
    for model in (
        kinfold.train(frame, "city", model="linear", folds=3).model,
        kinfold.tune(frame, "city", k=5, folds=3, repeats=1).model,
    ):
        reasons, chances = model.reasons(frame[:20]), model.predict_proba(frame[:20])
        assert list(reasons) == ["base", "height", "mass", "member", "joined", "size"]
        assert_allclose(reasons.sum(axis=1), chances.max(axis=1), atol=1e-12)


def test_the_command_gives_reasons_and_neighbours_in_words(tmp_path):
    frame, data = people(), str(tmp_path / "people.csv")
    frame.to_csv(data, index=False)
    model = kinfold.train(data, "size", model="linear", folds=3, keep_rows=True, out=tmp_path).model
    printed = CliRunner().invoke(app, ["predict", str(tmp_path), data, "--reasons", "--explain"])
    rows = list(csv.DictReader(io.StringIO(printed.stdout)))
    place = int(frame["height"].argmax())
    row, height = rows[place], frame["height"][place]
    size = re.fullmatch(rf"height {height:g}: ([+-]\d+) points", row["reason_1"])[1]
    assert int(size) == round(100 * model.reasons(data)["height"][place])
    assert row["neighbours"].startswith(f"line {place + 2}: tall (distance 0); ")
    assert row["neighbours_values"].startswith(f"line {place + 2}: height {height:g}, ")
    assert "weight" not in row["neighbours"]  # the model does not predict from these rows

    listed = model.explain(frame[:9])
    theirs = frame.iloc[listed["training_line"] - 2]
    assert listed["city"].tolist() == theirs["city"].tolist()
    assert listed["joined"].tolist() == theirs["joined"].astype(str).tolist()
    assert_allclose(listed["height"], theirs["height"])
