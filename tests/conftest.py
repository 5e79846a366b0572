import os
from collections import defaultdict
from random import Random

import pytest
from sklearn import config_context
from threadpoolctl import threadpool_limits

from kinfold import _compiled

# Or what small jobs run on, here and in child processes, would depend on the tests that ran before.
os.environ["KINFOLD_SMALL_JOBS"] = "numpy"


@pytest.hookimpl(tryfirst=True)  # before -m chooses
def pytest_collection_modifyitems(items):
    """Of a test marked `sweep(n)`, all but a fixed sample of n cases are slow."""
    sweeps = defaultdict(list)
    for item in items:
        if marker := item.get_closest_marker("sweep"):
            sweeps[item.path, item.originalname, marker.args[0]].append(item)
    for (*_, n_quick), cases in sweeps.items():
        Random(0).shuffle(cases)
        for case in cases[n_quick:]:
            case.add_marker("slow")


@pytest.fixture(autouse=True, scope="session")
def _one_native_thread():
    """Test workers already fill the cores, and OpenMP's waiting threads would spin against them."""
    with threadpool_limits(1):
        yield


@pytest.fixture
def kernels(monkeypatch):
    """No job is small, so the kernels run."""
    monkeypatch.setattr(_compiled, "_SMALL_ROWS", 0)


@pytest.fixture(params=["plain", "kernels"])
def plain_and_kernels(request):
    if request.param == "kernels":
        request.getfixturevalue("kernels")


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield
