"""Which route a candidate gets, what users are told, and what a job may hold in memory."""

import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.ensemble import BaggingRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from support import table

import kinfold
from kinfold.engine import _engine, force_route

KS = {"n_neighbors": range(1, 5)}


@pytest.mark.filterwarnings("error")
def test_a_pipeline_with_this_versions_defaults_is_on_the_graph():
    X, y, _ = table()
    for model in (
        make_pipeline(StandardScaler(), KNeighborsRegressor()),
        Pipeline([("kneighborsregressor", KNeighborsRegressor())]),
    ):
        search = kinfold.GridSearchCV(model, {"kneighborsregressor__n_neighbors": [1, 2]})
        assert search.fit(X, y).route_ == "shared graph"


def test_the_plan_can_be_printed_before_it_runs():
    X, y, _ = table()
    grid = {"n_neighbors": [1, 2, 0], "metric": ["cosine"]}
    assert kinfold.GridSearchCV(KNeighborsRegressor(), grid).plan(X, y).splitlines() == [
        "shared graph, 2 candidates: k-NN with no preprocessing",
        "fit per candidate, 1 candidate: a setting is not valid, and fitting says why",
    ]


def test_a_route_can_be_forced_unless_it_cannot_serve():
    X, y, _ = table()
    search, found = kinfold.GridSearchCV(KNeighborsRegressor(), KS), []
    for route in ("shared graph", "search per split", "fit per candidate"):
        with force_route(route):
            assert search.fit(X, y).route_ == route
        found.append(search.cv_results_["mean_test_score"])
    assert_allclose(found[1:], [found[0]] * 2)
    with force_route("shared sums"), pytest.raises(ValueError, match="cannot serve"):
        search.fit(X, y)


class Mine(KNeighborsRegressor):
    pass


@pytest.mark.parametrize(
    ("model", "path", "reason"),
    [
        (Mine(), "", "Mine is a subclass"),
        (BaggingRegressor(KNeighborsRegressor(), 1), "estimator__", "inside BaggingRegressor"),
        (Pipeline([("k", KNeighborsRegressor())], verbose=True), "k__", "reports on its own fit"),
    ],
)
def test_losing_the_neighbour_search_is_said_once_if_it_will_be_slow(
    model, path, reason, monkeypatch, recwarn
):
    X, y, _ = table()
    search = kinfold.GridSearchCV(model, {f"{path}n_neighbors": [1, 2]}, cv=2)
    search.fit(X, y)
    assert not recwarn.list
    monkeypatch.setattr(_engine, "_SLOW_SECONDS", 0.01)
    kinfold.cross_val_score(search, X, y, cv=3)
    [warning] = recwarn.list
    assert reason in str(warning.message)


def test_a_pooled_auc_of_many_classes_stays_within_the_budget():
    rng = np.random.default_rng(0)
    X, labels = rng.normal(size=(1200, 2)), np.r_[np.arange(1198) % 20, 20, 20]
    grid = {"n_neighbors": range(1, 61)}
    search = kinfold.GridSearchCV(kinfold.KNeighborsClassifier(), grid, scoring="roc_auc_ovr")
    with pytest.warns(UserWarning, match="least populated"):
        expected = search.fit(X, labels).cv_results_["mean_test_score"]
    assert search.pooled_ == ["score"]
    tracemalloc.start()
    with config_context(working_memory=4), pytest.warns(UserWarning, match="least populated"):
        search.fit(X, labels)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6 << 20  # the probabilities alone come to 12 MB
    assert_allclose(search.cv_results_["mean_test_score"], expected)


WITHOUT_THE_COMPILER = """
import kinfold, pytest
from sklearn.neighbors import KNeighborsRegressor
X, y = [[i] for i in range(10)], range(10)
search = kinfold.GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 3]}).fit(X, y)
assert "NUMBA_DISABLE_JIT" in search.route_reason_
with pytest.raises(ValueError, match="NUMBA_DISABLE_JIT"):
    kinfold.KNeighborsRegressor().fit(X, y)
"""


@pytest.mark.slow
def test_with_numbas_compiler_switched_off():
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    command = [sys.executable, "-c", WITHOUT_THE_COMPILER]
    assert subprocess.run(command, env=environment, check=False).returncode == 0
