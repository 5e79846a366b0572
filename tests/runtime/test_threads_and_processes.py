"""Kinfold gives the same scores from threads, workers, forked children and uncacheable installs."""

import multiprocessing
import subprocess
import sys

import joblib
import pytest
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from support import knn_grid, pipeline, table

import kinfold
from kinfold._threads import thread_count


def nested_scores():
    model = pipeline(StandardScaler(), kinfold.KNeighborsRegressor())
    search = kinfold.GridSearchCV(model, knn_grid(n_neighbors=[3, 9, 27]))
    return kinfold.cross_val_score(search, *table(n=1500)[:2]).tolist()


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_joblib_workers_use_one_thread_each_and_agree(backend):
    expected = nested_scores()
    parallel = joblib.Parallel(2, backend)
    assert parallel(joblib.delayed(nested_scores)() for _ in range(3)) == [expected] * 3
    assert parallel(joblib.delayed(thread_count)(None) for _ in range(2)) == [1, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_after_a_fork():
    expected = nested_scores()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(nested_scores).get(timeout=120) == expected


def test_a_joblib_backend_that_cannot_stream_results():
    X, y, _ = table()
    expected = kinfold.cross_val_score(Ridge(), X, y).tolist()
    with joblib.parallel_config("multiprocessing", n_jobs=2):
        assert kinfold.cross_val_score(Ridge(), X, y).tolist() == expected


@pytest.mark.slow
def test_kernels_run_where_no_cache_can_be_written():
    script = """
import tempfile, numpy as np
from unittest.mock import Mock
tempfile.TemporaryFile = Mock(side_effect=PermissionError)  # how Numba tries each folder
from kinfold.neighbors._shortlists import _place
placed = np.empty((1, 1), np.int64)
_place(np.array([[5.0]]), np.ones(1), 0.5, 9.0, placed)
print(placed[0, 0], _place.stats.cache_path)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout.split() == [b"2", b"None"]
