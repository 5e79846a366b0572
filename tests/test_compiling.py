"""When kernels are compiled, and that users are told."""

import gc
import os
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

import kinfold
from kinfold import _compiled
from kinfold.jobs import compile_kernels

SEARCH = """
import numpy as np, kinfold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
X = np.random.default_rng(0).normal(size=(500, 10))
y = X[:, 0] > 0
model = make_pipeline(StandardScaler(), kinfold.KNeighborsClassifier())
search = kinfold.GridSearchCV(model, {"kneighborsclassifier__n_neighbors": range(1, 31)})
kinfold.evaluate(search, X, y)
search.fit(X, y).predict(X)
"""
KERNELS = """
import numpy as np, kinfold, numba
numba.njit(lambda: 1)()
print("not ours", file=__import__("sys").stderr)
from kinfold.neighbors._shortlists import _place
for dtype in (np.float32, np.float64):
    _place(np.ones((1, 1)), np.ones(1), 1.0, 1.0, np.empty((1, 1), dtype))
"""


def on_a_new_install(script, cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "KINFOLD_SMALL_JOBS": ""}
    command = [sys.executable, "-W", "error::UserWarning", "-c", script]
    return subprocess.run(command, env=environment, capture_output=True, check=True, text=True)


def test_a_small_job_compiles_nothing(tmp_path):
    assert on_a_new_install(SEARCH, tmp_path).stderr == ""
    assert not list(tmp_path.rglob("*.nb?"))


@pytest.mark.slow
def test_compiling_is_announced_once_and_only_kinfolds_own(tmp_path):
    first, second = on_a_new_install(KERNELS, tmp_path).stderr.splitlines()
    assert first == "not ours"
    assert "`kinfold compile`" in second
    assert on_a_new_install(KERNELS, tmp_path).stderr == "not ours\n"


@pytest.mark.slow
def test_compiling_ahead_leaves_no_kernel_out():
    compile_kernels()
    kernels = [
        kernel
        for kernel in gc.get_objects()
        if issubclass(type(kernel), Dispatcher) and kernel.py_func.__module__.startswith("kinfold.")
    ]
    assert len(kernels) > 20
    # What only other kernels call is cached inside them.
    inner = {name for kernel in kernels for name in kernel.py_func.__code__.co_names}
    left_out = {kernel.__name__ for kernel in kernels if not kernel.signatures}
    assert left_out <= inner | {"_difference"}
    assert sum(kernel.__name__ in ("scan", "walk") for kernel in kernels) == 12


def test_small_jobs_use_the_kernels_once_the_search_is_compiled(tmp_path, monkeypatch):
    def is_small():
        _compiled._small_jobs_use_kernels.cache_clear()
        return _compiled.is_small(100, 100)

    X = np.random.default_rng(0).normal(size=(1500, 9))
    kinfold.KNeighborsRegressor().fit(X, X[:, 0]).predict(X[:1])
    try:
        assert is_small()
        with monkeypatch.context() as as_for_users:
            as_for_users.delenv("KINFOLD_SMALL_JOBS")
            assert not is_small()
            as_for_users.setattr(numba.config, "CACHE_DIR", str(tmp_path))
            assert is_small()
    finally:
        _compiled._small_jobs_use_kernels.cache_clear()
