"""A real Dask cluster on loopback, with two worker processes, gives a local run's scores."""

import json
import os
import socket
import time

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream
from numpy.testing import assert_array_equal
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Lasso, Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor
from support import knn_grid, people, pipeline, table
from typer.testing import CliRunner

import kinfold
from kinfold.cli._app import app
from kinfold.runtime import _cluster, _session
from kinfold.scoring import BatchScores

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("cluster")]

KNN_GRID = knn_grid(n_neighbors=[3, 9, 27], weights=["uniform", "distance"], p=[1, 2])
JOBS = {
    "shared graph": (pipeline(StandardScaler(), kinfold.KNeighborsRegressor()), KNN_GRID),
    "search per split": (pipeline(PCA(2), kinfold.KNeighborsRegressor()), KNN_GRID),
    "shared sums": (pipeline(StandardScaler(), Ridge()), knn_grid(alpha=[0.1, 10.0])),
    "warm path": (pipeline(PCA(2), Lasso()), knn_grid(alpha=[0.1, 0.01])),
    "shared fit": (ExtraTreesRegressor(max_depth=2, random_state=0), {"n_estimators": [1, 2]}),
    "fit per candidate": (DecisionTreeRegressor(random_state=0), {"max_depth": [1, 2]}),
}


@pytest.fixture(scope="module")
def client():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        yield client


def nested(route, n=8000):
    X, y, _ = table(n=n)
    result = kinfold.evaluate(kinfold.GridSearchCV(*JOBS[route], cv=4, to_optimum=True), X, y, cv=5)
    assert result.route == route
    return np.concatenate(
        [result.split_scores, [result.optimism], result.predictions["prediction"]]
    )


@pytest.mark.parametrize("route", JOBS)
def test_work_spreads_and_scores_are_identical(client, route):
    with get_task_stream(client) as stream, joblib.parallel_config(backend="dask"):
        scores = nested(route)
    assert_array_equal(scores, nested(route))
    assert len({task["worker"] for task in stream.data}) == 2
    left = client.run(lambda dask_worker: [n for n in dask_worker.plugins if "kinfold" in n])
    assert not any(left.values())


@pytest.mark.parametrize("route", JOBS)
def test_the_table_is_sent_once(client, route, monkeypatch):
    sent, dumps = [], _cluster.Cluster._dumps

    def recording(cluster, value):
        sent.append(dumps(cluster, value))
        return sent[-1]

    monkeypatch.setattr(_cluster.Cluster, "_dumps", recording)
    with joblib.parallel_config(backend="dask"):
        nested(route, 1000)
    X, y, _ = table(n=1000)
    for value in (X[500, 0], y[500]):
        assert sum(value.tobytes() in message for message in sent) == 1


def test_a_worker_is_killed_midway(client, monkeypatch):
    expected, absorb, absorbed = nested("shared graph"), BatchScores.add, []
    victim = min(client.run(os.getpid).values())

    def killing(*arguments):
        absorbed.append(1)
        if len(absorbed) == 2:
            os.kill(victim, 9)
        absorb(*arguments)

    monkeypatch.setattr(BatchScores, "add", killing)
    with joblib.parallel_config(backend="dask"):
        assert_array_equal(nested("shared graph"), expected)
    assert len(absorbed) > 2
    # Dask starts another, but may not even have noticed the loss yet.
    deadline = time.monotonic() + 120
    while len(alive := client.run(os.getpid, on_error="ignore")) < 2:
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert victim not in alive.values()


def test_a_failing_candidate_is_reported_from_a_worker(client):
    X, y, _ = table()
    search = kinfold.GridSearchCV(Ridge(), {"alpha": [-1.0, 1.0]})
    with joblib.parallel_config(backend="dask"), pytest.warns(match="'alpha' parameter"):
        assert search.fit(X, y).best_params_ == {"alpha": 1.0}


@pytest.fixture
def tune(tmp_path):
    people().to_csv(tmp_path / "people.csv", index=False)
    command = ["tune", str(tmp_path / "people.csv"), "--target=size", "--repeats=1", "--json"]
    return lambda *flags: CliRunner().invoke(app, [*command, *flags], catch_exceptions=False)


def test_the_scheduler_flag(client, tune):
    with get_task_stream(client) as stream:
        remote = json.loads(tune("--scheduler", client.scheduler.address).stdout)
    assert stream.data
    assert remote | {"command": ""} == json.loads(tune().stdout) | {"command": ""}


def test_a_scheduler_that_does_not_answer(tune, monkeypatch):
    monkeypatch.setattr(_session, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        result = tune("--scheduler", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert (result.exit_code, "No Dask scheduler answers" in result.stderr) == (2, True)


def test_a_scheduler_that_stops_midway(tune, monkeypatch):
    settings = {"processes": False, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=1, protocol="tcp", **settings) as cluster:
        monkeypatch.setattr(BatchScores, "add", lambda *_: cluster.close())
        result = tune("--scheduler", cluster.scheduler_address)
    assert "scheduler has gone" in result.stderr
    assert result.exit_code == 2
